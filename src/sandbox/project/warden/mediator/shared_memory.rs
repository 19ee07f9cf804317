//! Shared memory that is private to the session: POSIX semaphores, `shm_open` and `memfd_create`.
//!
//! libc keeps the first two in `/dev/shm`, which the whole machine shares and Landlock keeps closed.
//! The warden puts `/dev/shm/NAME` at `shm.NAME` in the session's folder instead. A call about any
//! other path continues, and Landlock judges it as usual.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, open};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{Mode, fstat};
use nix::unistd::{linkat, unlink};

use super::call::Call;
use super::holdings::{Holdings, Item};
use super::listener::{Answer, OnExec, Reply};
use super::paths::path_to;

/// With fewer files than this, the regular clearing up is enough.
const FEW_FILES: usize = 128;

pub struct SharedMemory<'a> {
    folder: &'a Path,
    /// A handle on each file, by inode. The session may unlink a file and keep only a mapping, whose
    /// size `/proc` does not show. The watchdog measures it through this handle.
    files: HashMap<u64, OwnedFd>,
    release_at: usize,
    holdings: Holdings,
}

impl<'a> SharedMemory<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self {
            folder,
            files: HashMap::new(),
            release_at: FEW_FILES,
            holdings: Holdings::default(),
        }
    }

    /// `None` if the call is not one of these.
    pub fn answer(&mut self, call: &Call<'_>) -> Option<Answer> {
        let [first, second, _, fourth, ..] = call.arguments;
        Some(match call.number {
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => self.open(call, first, call.int(1), call.int(2)),
            libc::SYS_openat => self.open(call, second, call.int(2), call.int(3)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_link => self.link(call, first, second),
            libc::SYS_linkat => self.link(call, second, fourth),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_unlink => self.unlink(call, first),
            libc::SYS_unlinkat => self.unlink(call, second),
            libc::SYS_memfd_create => self.create_nameless(call, first, call.int(1)),
            _ => return None,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.files.is_empty()
    }

    /// Lets go of the files that the session no longer holds, or that were removed between runs.
    pub fn release_closed(&mut self) {
        let is_unlinked = |file: &OwnedFd| fstat(file).is_ok_and(|about| about.st_nlink == 0);
        let unlinked = self.files.iter().filter(|(_, file)| is_unlinked(file));
        let items = unlinked.map(|(inode, _)| Item::File(*inode));
        let closed = self.holdings.closed_among(items);
        self.files
            .retain(|inode, _| !closed.contains(&Item::File(*inode)));
        self.release_at = FEW_FILES.max(self.files.len() * 2);
    }

    /// Where the path at `address` is kept, if it names an entry of `/dev/shm`. The result is an
    /// entry of the session's folder itself, so no link of the session's lies on the way to it.
    fn private_path(&self, call: &Call<'_>, address: u64) -> Option<PathBuf> {
        let path = call.read_path(address).ok()?;
        if path.parent()? != Path::new("/dev/shm") {
            return None;
        }
        let mut name = OsString::from("shm.");
        name.push(path.file_name()?);
        Some(self.folder.join(name))
    }

    fn open(&mut self, call: &Call<'_>, path: u64, flags: i32, mode: i32) -> Answer {
        let Some(path) = self.private_path(call, path) else {
            return Ok(Reply::Continue);
        };
        let passed = OFlag::O_ACCMODE | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_TRUNC;
        // The session can put a link or a pipe there. The one must not be followed, nor the other waited for.
        let careful = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
        let own_flags = OFlag::from_bits_truncate(flags) & passed | careful;
        let file = open(&path, own_flags, call.creation_mode(mode as u32)?)?;
        if fstat(&file)?.st_mode & libc::S_IFMT != libc::S_IFREG {
            return Err(Errno::EINVAL);
        }
        self.hand_out(file, OnExec::from_flags(flags, libc::O_CLOEXEC))
    }

    /// `sem_open` fills a file under a temporary name, and then links it to its real one.
    fn link(&self, call: &Call<'_>, old: u64, new: u64) -> Answer {
        let (Some(old), Some(new)) = (self.private_path(call, old), self.private_path(call, new))
        else {
            return Ok(Reply::Continue);
        };
        linkat(AT_FDCWD, &old, AT_FDCWD, &new, AtFlags::empty()).map(|()| Reply::DONE)
    }

    fn unlink(&self, call: &Call<'_>, path: u64) -> Answer {
        match self.private_path(call, path) {
            Some(path) => unlink(&path).map(|()| Reply::DONE),
            None => Ok(Reply::Continue),
        }
    }

    fn create_nameless(&mut self, call: &Call<'_>, name: u64, flags: i32) -> Answer {
        let own_flags = MFdFlags::from_bits_retain(flags as u32);
        let file = memfd_create(&call.read_path(name)?, own_flags)?;
        self.hand_out(file, OnExec::from_flags(flags, libc::MFD_CLOEXEC as i32))
    }

    fn hand_out(&mut self, file: OwnedFd, on_exec: OnExec) -> Answer {
        if self.files.len() >= self.release_at {
            self.release_closed();
        }
        // A handle of its own, since a duplicate would keep the session's locks on the file alive.
        let handle = open(&path_to(&file), OFlag::O_PATH, Mode::empty())?;
        self.files.insert(fstat(&handle)?.st_ino, handle);
        Ok(Reply::Descriptor(file, on_exec))
    }
}
