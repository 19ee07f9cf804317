//! Changes a file's mode, owner or times, which Landlock does not govern, inside the session's folder only.

use std::os::fd::OwnedFd;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat};

use super::call::Call;
use super::listener::{Answer, Reply};
use super::paths::{self, LastLink, Place, Territory};

/// How a call names a file: as the `*at` calls do, to which the older ones are reduced.
struct Target {
    descriptor: i32,
    /// Where the path is in the caller's memory. Without one, the descriptor is the file.
    path: Option<u64>,
    flags: i32,
}

impl Target {
    fn descriptor(call: &Call<'_>) -> Self {
        Self {
            descriptor: call.int(0),
            path: None,
            flags: 0,
        }
    }

    #[cfg(target_arch = "x86_64")]
    fn path(call: &Call<'_>, flags: i32) -> Self {
        Self {
            descriptor: libc::AT_FDCWD,
            path: Some(call.arguments[0]),
            flags,
        }
    }

    fn path_at(call: &Call<'_>, flags: i32) -> Self {
        Self {
            descriptor: call.int(0),
            path: Some(call.arguments[1]),
            flags,
        }
    }

    fn open(&self, call: &Call<'_>) -> nix::Result<OwnedFd> {
        let Some(address) = self.path else {
            return paths::open_descriptor(call, self.descriptor);
        };
        let path = call.read_path(address)?;
        if path.as_os_str().is_empty() && self.flags & libc::AT_EMPTY_PATH != 0 {
            return paths::open_descriptor(call, self.descriptor);
        }
        let last_link = match self.flags & libc::AT_SYMLINK_NOFOLLOW {
            0 => LastLink::Follow,
            _ => LastLink::Keep,
        };
        paths::open_path(call, self.descriptor, &path, last_link)
    }
}

/// `None` if the call is not one of these.
pub fn answer(call: &Call<'_>, territory: &Territory) -> Option<Answer> {
    let [_, second, third, fourth, ..] = call.arguments;
    let (target, change) = match call.number {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (Target::path(call, 0), Change::Mode(second)),
        libc::SYS_fchmod => (Target::descriptor(call), Change::Mode(second)),
        libc::SYS_fchmodat => (Target::path_at(call, 0), Change::Mode(third)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (Target::path(call, 0), Change::owner(second, third)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (
            Target::path(call, libc::AT_SYMLINK_NOFOLLOW),
            Change::owner(second, third),
        ),
        libc::SYS_fchown => (Target::descriptor(call), Change::owner(second, third)),
        libc::SYS_fchownat => (
            Target::path_at(call, call.int(4)),
            Change::owner(third, fourth),
        ),
        libc::SYS_utimensat if second == 0 => (Target::descriptor(call), Change::Times(third)),
        libc::SYS_utimensat => (Target::path_at(call, call.int(3)), Change::Times(third)),
        _ => return None,
    };
    let make_change = || {
        let file = target.open(call)?;
        if territory.place_of(&file)? != Place::Inside {
            return Err(Errno::EACCES);
        }
        change.apply(call, &file).map(|()| Reply::DONE)
    };
    Some(make_change())
}

enum Change {
    Mode(u64),
    Owner(Uid, Gid),
    /// Where the two times are in the caller's memory, or zero for now.
    Times(u64),
}

impl Change {
    fn owner(user: u64, group: u64) -> Self {
        Self::Owner(Uid::from_raw(user as u32), Gid::from_raw(group as u32))
    }

    fn apply(self, call: &Call<'_>, file: &OwnedFd) -> nix::Result<()> {
        let path = paths::path_to(file);
        match self {
            Self::Mode(mode) => {
                // Never the set-user or set-group bits.
                let mode = Mode::from_bits_truncate(mode as u32 & 0o1777);
                fchmodat(AT_FDCWD, &path, mode, FchmodatFlags::FollowSymlink)
            }
            // The warden has no capabilities, so even as root it cannot give a file away.
            Self::Owner(user, group) => {
                fchownat(file, "", Some(user), Some(group), AtFlags::AT_EMPTY_PATH)
            }
            Self::Times(address) => {
                let (accessed, modified) = read_times(call, address)?;
                let follow = UtimensatFlags::FollowSymlink;
                utimensat(AT_FDCWD, &path, &accessed, &modified, follow)
            }
        }
    }
}

fn read_times(call: &Call<'_>, address: u64) -> nix::Result<(TimeSpec, TimeSpec)> {
    if address == 0 {
        return Ok((TimeSpec::UTIME_NOW, TimeSpec::UTIME_NOW));
    }
    let words = call.read_words(address, 4)?;
    let time = |at: usize| TimeSpec::new(words[at] as i64, words[at + 1] as i64);
    Ok((time(0), time(2)))
}
