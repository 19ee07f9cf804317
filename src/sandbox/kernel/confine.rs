//! Starts a process that is confined before its first instruction.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use crate::common::error::{Error, Result};
use crate::sandbox::kernel::syscalls::{self, Filter, Listener};
use crate::sandbox::policy::{Limits, Policy};

#[derive(Debug, Clone, Copy)]
pub struct KernelSupport {
    pub landlock_abi: u8,
}

impl KernelSupport {
    /// The Landlock version that runs under `policy` use.
    pub fn abi(self, policy: &Policy) -> u8 {
        self.landlock_abi.min(policy.landlock_abi).min(6)
    }
}

/// Fails, saying what is missing, unless the kernel offers both Landlock and seccomp.
pub fn kernel_support() -> Result<KernelSupport> {
    const LANDLOCK_CREATE_RULESET_VERSION: libc::c_ulong = 1;
    // SAFETY: with a null pointer and this flag, the call only returns a number.
    let abi = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0_usize,
            0_usize,
            LANDLOCK_CREATE_RULESET_VERSION,
        )
    };
    if abi < 1 {
        let cause = io::Error::last_os_error();
        return Err(Error::Failed(format!(
            "Landlock is not available ({cause}), and claimcheck never runs code unconfined. It needs Linux 5.13 or \
             later with `landlock` in the kernel's `lsm=` list, and in a container a seccomp profile that allows it"
        )));
    }
    let action = libc::SECCOMP_RET_ERRNO;
    // SAFETY: the call reads one u32 through the pointer, which is valid until it returns.
    if unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_GET_ACTION_AVAIL,
            0,
            &raw const action,
        )
    } != 0
    {
        let cause = io::Error::last_os_error();
        return Err(Error::Failed(format!(
            "seccomp filters are not available ({cause}), and claimcheck never runs code unconfined. It needs a \
             kernel built with CONFIG_SECCOMP_FILTER"
        )));
    }
    Ok(KernelSupport {
        landlock_abi: abi.try_into().unwrap_or(u8::MAX),
    })
}

/// The limits and filters of a new process, made beforehand because it may not allocate.
#[derive(Clone, Serialize, Deserialize)]
pub struct Confinement {
    filters: Vec<Filter>,
    memory: u64,
    file: u64,
    descriptors: u64,
}

impl Confinement {
    /// For a process that no warden listens to.
    pub fn new(policy: &Policy, abi: u8) -> Result<Self> {
        Self::build(policy, abi, Listener::Absent)
    }

    /// It lets the mediated calls through, so the process must also be under [`syscalls::for_listener`].
    pub fn with_listener(policy: &Policy, abi: u8) -> Result<Self> {
        Self::build(policy, abi, Listener::Present)
    }

    fn build(policy: &Policy, abi: u8, listener: Listener) -> Result<Self> {
        let Limits {
            memory,
            file,
            descriptors,
            ..
        } = policy.limits;
        Ok(Self {
            filters: syscalls::for_interpreter(policy, abi, listener)?,
            memory,
            file,
            descriptors,
        })
    }

    /// If any step fails, `command` fails to spawn.
    pub fn attach_to(self, command: &mut Command, ruleset: OwnedFd) {
        // SAFETY: `enter` makes only system calls. It neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || self.enter(&ruleset)) };
    }

    fn enter(&self, ruleset: &OwnedFd) -> io::Result<()> {
        // Its own session: no terminal, and one process group to kill.
        nix::unistd::setsid()?;
        // SAFETY: this only marks descriptors to be closed on exec, including any that we inherited.
        check(unsafe {
            libc::syscall(
                libc::SYS_close_range,
                3,
                u32::MAX,
                libc::CLOSE_RANGE_CLOEXEC,
            )
        })?;
        let limits = [
            (Resource::RLIMIT_AS, self.memory),
            (Resource::RLIMIT_FSIZE, self.file),
            (Resource::RLIMIT_NOFILE, self.descriptors),
            (Resource::RLIMIT_CORE, 0),
        ];
        for (resource, limit) in limits {
            let limit = limit.min(getrlimit(resource)?.1);
            setrlimit(resource, limit, limit)?;
        }
        drop_privileges()?;
        // SAFETY: the call takes a descriptor that we own, and no pointer.
        check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
        self.filters
            .iter()
            .try_for_each(|filter| install(filter, 0).map(drop))
    }
}

/// For this thread and all that it starts. Exec cannot bring them back, even for root.
pub fn drop_privileges() -> io::Result<()> {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    const THIS_THREAD: u32 = 0;
    nix::sys::prctl::set_no_new_privs()?;
    let header = [CAPABILITY_VERSION_3, THIS_THREAD];
    // The effective, permitted and inheritable sets, each in two halves.
    let no_capabilities = [0_u32; 6];
    // SAFETY: both arrays have the layout that this version of the call reads.
    check(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), no_capabilities.as_ptr()) })
        .map(drop)
}

/// Installs `filter` on this thread, and returns the descriptor on which its mediated calls arrive.
pub fn listen(filter: &Filter) -> io::Result<OwnedFd> {
    // With this flag, only a fatal signal interrupts a call that the listener has taken up.
    // Without it, a call can fail with EINTR although it was made. Linux 5.19 added it.
    let uninterrupted = libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let descriptor = match install(filter, listener | uninterrupted) {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => install(filter, listener)?,
        result => result?,
    };
    // SAFETY: asked for a listener, the call returns a new descriptor that nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}

fn install(filter: &Filter, flags: libc::c_ulong) -> io::Result<libc::c_long> {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut().cast(),
    };
    // SAFETY: `program` points at `len` instructions in the kernel's layout, and the kernel copies them.
    check(unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &raw const program,
        )
    })
}

fn check(status: libc::c_long) -> io::Result<libc::c_long> {
    if status < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(status)
    }
}
