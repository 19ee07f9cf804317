//! Finds the file that a call means, and says whether it is the session's.
//!
//! A file is opened first and judged afterwards, and the warden then acts on the open file. So a
//! link that is swapped after the check changes nothing.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, open, openat2};
use nix::sys::stat::Mode;

use super::call::{Call, errno};

/// What is meant by a path that ends in a symbolic link.
#[derive(Clone, Copy)]
pub enum LastLink {
    Follow,
    Keep,
}

/// The files that belong to a session, and those that it may read.
pub struct Territory {
    pub folder: PathBuf,
    pub readable: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The session's folder itself. Its entries are the session's, but its mode is the supervisor's.
    Folder,
    Inside,
    Readable,
    Outside,
}

impl Territory {
    /// Nothing can be moved or linked across the folder's edge, so the answer stays true.
    pub fn place_of(&self, file: &OwnedFd) -> nix::Result<Place> {
        let real = fs::read_link(path_to(file)).map_err(errno)?;
        Ok(if real == self.folder {
            Place::Folder
        } else if real.starts_with(&self.folder) {
            Place::Inside
        } else if self.readable.iter().any(|open| real.starts_with(open)) {
            Place::Readable
        } else {
            Place::Outside
        })
    }
}

/// A path by which the warden reaches exactly this open file.
pub fn path_to(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Opens what one of the caller's descriptors, or `AT_FDCWD`, stands for.
pub fn open_descriptor(call: &Call<'_>, descriptor: i32) -> nix::Result<OwnedFd> {
    let link = match descriptor {
        libc::AT_FDCWD => call.proc_entry("cwd"),
        _ => call.proc_entry(format_args!("fd/{descriptor}")),
    };
    let file = open(&link, OFlag::O_PATH, Mode::empty()).or(Err(Errno::EBADF))?;
    call.check_waiting()?;
    Ok(file)
}

/// Opens what the caller means by `path`, relative to its descriptor `start`.
pub fn open_path(
    call: &Call<'_>,
    start: i32,
    path: &Path,
    last_link: LastLink,
) -> nix::Result<OwnedFd> {
    if let Some(descriptor) = descriptor_named_by(path) {
        return open_descriptor(call, descriptor);
    }
    let flags = match last_link {
        LastLink::Follow => OFlag::O_PATH,
        LastLink::Keep => OFlag::O_PATH | OFlag::O_NOFOLLOW,
    };
    // Here, the links in /proc/self would lead to the warden's own files.
    let how = OpenHow::new()
        .flags(flags)
        .resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS);
    openat2(open_descriptor(call, start)?, path, how)
}

/// libc names an open file like this.
fn descriptor_named_by(path: &Path) -> Option<i32> {
    let name = path.strip_prefix("/proc/self/fd").ok()?;
    name.to_str()?.parse().ok()
}
