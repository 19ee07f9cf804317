//! Makes, on a run's behalf, the calls that Landlock cannot judge. The run's own call never goes
//! ahead, so changing its arguments after the check gains nothing.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, Timespec, Timestamps};
use rustix::io::Errno;

use crate::sandbox::kernel::usage::{self, Stat};

type Answer = Result<i64, Errno>;

pub fn serve(listener: &OwnedFd, folder: &Path) {
    loop {
        // SAFETY: the struct holds only integers, and the kernel wants it zeroed.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one such struct.
        if unsafe {
            libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_RECV,
                &raw mut notice,
            )
        } < 0
        {
            // The caller was interrupted, or the run has ended.
            std::thread::sleep(std::time::Duration::from_millis(1));
            continue;
        }
        let call = Call {
            listener,
            folder,
            id: notice.id,
            thread: notice.pid as i32,
            arguments: notice.data.args,
        };
        let (val, error) = call
            .answer(notice.data.nr.into())
            .map_or_else(|error| (0, -error.raw_os_error()), |value| (value, 0));
        let response = libc::seccomp_notif_resp {
            id: notice.id,
            val,
            error,
            flags: 0,
        };
        // SAFETY: this request reads one such struct. It fails harmlessly if the caller has gone.
        unsafe {
            libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &raw const response,
            )
        };
    }
}

struct Call<'a> {
    listener: &'a OwnedFd,
    folder: &'a Path,
    id: u64,
    thread: i32,
    arguments: [u64; 6],
}

fn errno(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::FAULT)
}

impl Call<'_> {
    fn answer(&self, number: libc::c_long) -> Answer {
        let [a, b, c, d, ..] = self.arguments;
        match number {
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => change_mode(self.target(libc::AT_FDCWD, Some(a), true)?, b),
            libc::SYS_fchmod => change_mode(self.target(a as i32, None, true)?, b),
            libc::SYS_fchmodat => change_mode(self.target(a as i32, Some(b), true)?, c),
            libc::SYS_utimensat => {
                let follow = d as i32 & libc::AT_SYMLINK_NOFOLLOW == 0;
                self.change_times(self.target(a as i32, (b != 0).then_some(b), follow)?, c)
            }
            libc::SYS_kill => self.kill(a as i32, b as i32),
            libc::SYS_tgkill => {
                own_processes()
                    .any(|(pid, _)| pid == a as i32)
                    .then_some(())
                    .ok_or(Errno::PERM)?;
                // SAFETY: the call takes only integers, and the kernel checks that the thread is in that process.
                status(unsafe { libc::syscall(libc::SYS_tgkill, a as i32, b as i32, c as i32) })
            }
            libc::SYS_ioctl => self.open_terminal_peer(a as i32, c as u32),
            _ => Err(Errno::NOSYS),
        }
    }

    /// As many of `length` bytes as are mapped.
    fn read(&self, address: u64, length: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; length];
        let memory = File::open(format!("/proc/{}/mem", self.thread)).map_err(errno)?;
        let read = memory
            .read_at(&mut bytes, address)
            .map_err(|_| Errno::FAULT)?;
        bytes.truncate(read);
        Ok(bytes)
    }

    /// Opens what the run means by a descriptor and a path, if that is beneath its folder.
    fn target(&self, descriptor: i32, path: Option<u64>, follow: bool) -> Result<OwnedFd, Errno> {
        let path = path
            .map(|address| self.read(address, libc::PATH_MAX as usize))
            .transpose()?;
        let path = path.as_deref().map(|bytes| {
            Path::new(OsStr::from_bytes(
                bytes.split(|&it| it == 0).next().unwrap_or_default(),
            ))
        });
        // libc names an open file like this.
        let named = path.and_then(|path| {
            path.strip_prefix("/proc/self/fd")
                .ok()?
                .to_str()?
                .parse()
                .ok()
        });
        let (descriptor, path) = named.map_or((descriptor, path), |named| (named, None));
        let start = match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread),
            _ => format!("/proc/{}/fd/{descriptor}", self.thread),
        };
        let mut file =
            rustix::fs::open(start, OFlags::PATH, Mode::empty()).map_err(|_| Errno::BADF)?;
        if let Some(path) = path {
            let flags = if follow {
                OFlags::PATH
            } else {
                OFlags::PATH | OFlags::NOFOLLOW
            };
            file = rustix::fs::openat2(
                &file,
                path,
                flags,
                Mode::empty(),
                ResolveFlags::NO_MAGICLINKS,
            )?;
        }
        // Had the caller died meanwhile, its id could have passed to another process.
        let request = libc::SECCOMP_IOCTL_NOTIF_ID_VALID;
        // SAFETY: this request reads one u64.
        let result = unsafe { libc::ioctl(self.listener.as_raw_fd(), request, &raw const self.id) };
        status(result.into())?;
        // Nothing can be moved or linked across the folder's edge, so this stays true.
        let real = fs::read_link(own_link(&file)).map_err(errno)?;
        if real.starts_with(self.folder) && real != self.folder {
            Ok(file)
        } else {
            Err(Errno::ACCESS)
        }
    }

    fn change_times(&self, file: OwnedFd, address: u64) -> Answer {
        let now = [0, libc::UTIME_NOW, 0, libc::UTIME_NOW];
        let numbers: [i64; 4] = if address == 0 {
            now
        } else {
            let bytes = self.read(address, 32)?;
            let numbers: Vec<_> = bytes
                .as_chunks()
                .0
                .iter()
                .map(|&chunk| i64::from_ne_bytes(chunk))
                .collect();
            numbers.try_into().map_err(|_| Errno::FAULT)?
        };
        let time = |at: usize| Timespec {
            tv_sec: numbers[at],
            tv_nsec: numbers[at + 1],
        };
        let times = Timestamps {
            last_access: time(0),
            last_modification: time(2),
        };
        rustix::fs::utimensat(CWD, own_link(&file), &times, AtFlags::empty()).map(|()| 0)
    }

    fn kill(&self, target: i32, signal: i32) -> Answer {
        let group = if target == 0 {
            Stat::read(self.thread).ok_or(Errno::SRCH)?.group
        } else {
            target.wrapping_neg()
        };
        let matching = own_processes().filter(|(pid, stat)| {
            if target > 0 {
                *pid == target
            } else {
                target == -1 || stat.group == group
            }
        });
        // SAFETY: the call takes only integers.
        let results: Vec<_> = matching
            .map(|(pid, _)| status(unsafe { libc::kill(pid, signal) }.into()))
            .collect();
        let nobody = if target > 0 && Stat::read(target).is_some() {
            Errno::PERM
        } else {
            Errno::SRCH
        };
        results.into_iter().next().unwrap_or(Err(nobody))
    }

    fn open_terminal_peer(&self, master: i32, flags: u32) -> Answer {
        let about =
            fs::read_to_string(format!("/proc/{}/fdinfo/{master}", self.thread)).map_err(errno)?;
        let index: u32 = about
            .lines()
            .find_map(|line| line.strip_prefix("tty-index:")?.trim().parse().ok())
            .ok_or(Errno::NOTTY)?;
        let peer = rustix::fs::open(
            format!("/dev/pts/{index}"),
            OFlags::RDWR | OFlags::NOCTTY,
            Mode::empty(),
        )?;
        // Had the run closed its master meanwhile, the number could have passed to someone else's terminal.
        if fs::read_to_string(format!("/proc/{}/fdinfo/{master}", self.thread)).map_err(errno)?
            != about
        {
            return Err(Errno::IO);
        }
        let (srcfd, newfd_flags) = (peer.as_raw_fd() as u32, flags & libc::O_CLOEXEC as u32);
        let request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: 0,
            srcfd,
            newfd: 0,
            newfd_flags,
        };
        // SAFETY: this request reads one such struct, and `peer` is open until it returns.
        status(
            unsafe {
                libc::ioctl(
                    self.listener.as_raw_fd(),
                    libc::SECCOMP_IOCTL_NOTIF_ADDFD,
                    &raw const request,
                )
            }
            .into(),
        )
    }
}

fn own_processes() -> impl Iterator<Item = (i32, Stat)> {
    usage::Census::default().descendants().into_iter()
}

fn own_link(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Never the set-user or set-group bits.
fn change_mode(file: OwnedFd, mode: u64) -> Answer {
    rustix::fs::chmod(
        own_link(&file),
        Mode::from_bits_truncate(mode as u32 & 0o1777),
    )
    .map(|()| 0)
}

fn status(result: libc::c_long) -> Answer {
    if result < 0 {
        Err(errno(std::io::Error::last_os_error()))
    } else {
        Ok(result)
    }
}
