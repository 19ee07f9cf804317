//! The kernel's side of mediation: taking calls from a seccomp listener, and answering them.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::errno::Errno;

/// The kernel's name for one call, which no later call shares.
#[derive(Clone, Copy)]
pub struct CallId(u64);

/// A system call whose thread is waiting for our answer.
pub struct Notification {
    pub id: CallId,
    pub thread: i32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

/// Whether a descriptor stays open when its process runs another program.
#[derive(Clone, Copy)]
pub enum OnExec {
    Close,
    Keep,
}

impl OnExec {
    /// What `flags` ask for, given the call's own name for close-on-exec.
    pub fn from_flags(flags: i32, close_on_exec: i32) -> Self {
        if flags & close_on_exec == 0 {
            Self::Keep
        } else {
            Self::Close
        }
    }
}

/// How a call ends, if not with an error.
pub enum Reply {
    /// The call returns this number.
    Value(i64),
    /// The call returns a new descriptor for this file.
    Descriptor(OwnedFd, OnExec),
    /// The kernel makes the call itself. Another thread may have changed its memory or swapped its
    /// descriptor by then, so this is only for a call that is harmless with any of those.
    Continue,
}

impl Reply {
    pub const DONE: Self = Self::Value(0);
}

pub type Answer = nix::Result<Reply>;

pub struct Listener(OwnedFd);

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        const SET_FLAGS: libc::Ioctl = 0x4008_2104;
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // The caller and the warden then take turns on one core, which is several times faster than
        // waking another. Kernels before 6.6 refuse, and only lose the speed.
        // SAFETY: this request takes an integer.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
        Self(descriptor)
    }

    /// Takes the call that `poll` has announced. `None` if a signal has withdrawn it meanwhile.
    pub fn receive(&self) -> Option<Notification> {
        // SAFETY: the struct holds only integers, and the kernel wants it zeroed.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
        // SAFETY: this request writes one such struct.
        let status = unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut notice) };
        (status == 0).then_some(Notification {
            id: CallId(notice.id),
            thread: notice.pid as i32,
            number: notice.data.nr.into(),
            arguments: notice.data.args,
        })
    }

    /// Fails if the call's thread no longer waits for it.
    pub fn check_waiting(&self, call: CallId) -> nix::Result<()> {
        let request = libc::SECCOMP_IOCTL_NOTIF_ID_VALID;
        // SAFETY: this request reads one u64.
        let status = unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw const call.0) };
        Errno::result(status).map(drop)
    }

    pub fn answer(&self, call: CallId, answer: Answer) {
        match answer {
            Ok(Reply::Value(value)) => self.respond(call, value, 0, 0),
            Ok(Reply::Descriptor(file, on_exec)) => self.return_descriptor(call, file, on_exec),
            Ok(Reply::Continue) => self.respond(call, 0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE),
            Err(error) => self.respond(call, 0, error as i32, 0),
        }
    }

    /// Ends a call so that its thread can handle a signal, after which the kernel repeats the call or
    /// fails it with `EINTR`, as the handler asks. The kernel only does so if it has woken this very
    /// thread for the signal. Otherwise the program would see a meaningless error number.
    pub fn restart_after_signal(&self, call: CallId) {
        const ERESTARTSYS: i32 = 512;
        self.respond(call, 0, ERESTARTSYS, 0);
    }

    /// Gives the call's process a descriptor for `file`, and returns its number there.
    pub fn add_descriptor(
        &self,
        call: CallId,
        file: &OwnedFd,
        on_exec: OnExec,
    ) -> nix::Result<i32> {
        self.install(call, file, on_exec, 0)
    }

    fn return_descriptor(&self, call: CallId, file: OwnedFd, on_exec: OnExec) {
        match self.install(call, &file, on_exec, libc::SECCOMP_ADDFD_FLAG_SEND) {
            Ok(_) => {}
            // Linux 5.13 cannot add the descriptor and answer in one step.
            Err(Errno::EINVAL) => {
                let added = self.add_descriptor(call, &file, on_exec);
                self.answer(call, added.map(|number| Reply::Value(number.into())));
            }
            Err(error) => self.answer(call, Err(error)),
        }
    }

    fn install(
        &self,
        call: CallId,
        file: &OwnedFd,
        on_exec: OnExec,
        flags: libc::c_ulong,
    ) -> nix::Result<i32> {
        let addition = libc::seccomp_notif_addfd {
            id: call.0,
            flags: flags as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: match on_exec {
                OnExec::Close => libc::O_CLOEXEC as u32,
                OnExec::Keep => 0,
            },
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_ADDFD;
        // SAFETY: this request reads one such struct, and `file` is open until it returns.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw const addition) })
    }

    fn respond(&self, call: CallId, value: i64, error: i32, flags: libc::c_ulong) {
        let response = libc::seccomp_notif_resp {
            id: call.0,
            val: value,
            error: -error,
            flags: flags as u32,
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_SEND;
        // SAFETY: this request reads one such struct. It fails harmlessly if the caller has gone.
        unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw const response) };
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
