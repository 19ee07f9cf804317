//! One entry of a copy: what it should hold, and how to tell that it still does.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nix::fcntl::OFlag;

use crate::common::monitor::Cancel;
use crate::project::paths::open_without_links;
use crate::vcs::git::Blob;

/// A large file is copied in pieces, so that cancelling takes effect between them.
const PIECE_BYTES: u64 = 32 << 20;

#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    Folder,
    CopyOf(PathBuf),
    LinkTo(PathBuf),
    Given(Arc<Blob>),
}

impl Content {
    /// `None` if there is nothing to copy, as for a file that a sparse checkout leaves out.
    pub fn create_at(&self, path: &Path, cancel: &Cancel) -> io::Result<Option<Stamp>> {
        stop_if_cancelled(cancel)?;
        match self {
            Self::Folder => fs::create_dir(path)?,
            Self::LinkTo(target) => symlink(target, path)?,
            Self::Given(blob) if blob.is_link => symlink(OsStr::from_bytes(&blob.bytes), path)?,
            Self::Given(_) => self.write_to(&mut File::create_new(path)?, cancel)?,
            Self::CopyOf(source) => match source.symlink_metadata() {
                Ok(about) if about.is_symlink() => symlink(source.read_link()?, path)?,
                Ok(about) if about.is_file() => {
                    self.write_to(&mut File::create_new(path)?, cancel)?
                }
                _ => return Ok(None),
            },
        }
        Ok(Some(Stamp::of(&path.symlink_metadata()?)))
    }

    /// Fails for anything but a regular file.
    pub fn write_to(&self, file: &mut File, cancel: &Cancel) -> io::Result<()> {
        match self {
            Self::Given(blob) => write_blob(blob, file),
            Self::CopyOf(source) => copy(source, file, cancel),
            Self::Folder | Self::LinkTo(_) => Err(io::ErrorKind::InvalidInput.into()),
        }
    }
}

fn stop_if_cancelled(cancel: &Cancel) -> io::Result<()> {
    match cancel.is_cancelled() {
        true => Err(io::Error::other("interrupted")),
        false => Ok(()),
    }
}

fn write_blob(blob: &Blob, file: &mut File) -> io::Result<()> {
    file.write_all(&blob.bytes)?;
    file.set_len(blob.bytes.len() as u64)?;
    file.set_permissions(permissions(blob.is_executable))?;
    // An old time, so that any later write shows however coarse the clock is.
    file.set_modified(SystemTime::now() - Duration::from_secs(2))
}

fn copy(source: &Path, file: &mut File, cancel: &Cancel) -> io::Result<()> {
    let source = open_without_links(source, OFlag::O_RDONLY)?;
    let about = source.metadata()?;
    if !about.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    while io::copy(&mut (&source).take(PIECE_BYTES), file)? == PIECE_BYTES {
        stop_if_cancelled(cancel)?;
    }
    file.set_len(about.len())?;
    file.set_permissions(permissions(about.mode() & 0o100 != 0))?;
    file.set_modified(about.modified()?)
}

fn permissions(is_executable: bool) -> Permissions {
    Permissions::from_mode(if is_executable { 0o755 } else { 0o644 })
}

/// Enough of an entry's metadata to tell whether it has been altered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stamp {
    /// A folder's times change with its entries, so they are left out.
    Folder { mode: u32 },
    File {
        mode: u32,
        inode: u64,
        length: u64,
        modified_seconds: i64,
        changed_seconds: i64,
        changed_nanoseconds: i64,
    },
}

impl Stamp {
    pub fn of(about: &Metadata) -> Self {
        let mode = about.mode();
        if about.is_dir() {
            return Self::Folder { mode };
        }
        Self::File {
            mode,
            inode: about.ino(),
            length: about.len(),
            modified_seconds: about.mtime(),
            changed_seconds: about.ctime(),
            changed_nanoseconds: about.ctime_nsec(),
        }
    }
}
