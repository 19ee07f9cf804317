//! Starts the session's interpreter, confined.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::thread;

use super::messages::Charge;
use crate::common::error::{Context, Result};
use crate::sandbox::kernel::confine;
use crate::sandbox::kernel::files::{self, Grant};
use crate::sandbox::policy::Allowance;

pub struct Launched {
    pub python: i32,
    /// Where the mediated calls arrive. `None` where the kernel gives no listener.
    pub listener: Option<OwnedFd>,
}

pub fn launch(charge: &Charge) -> Result<Launched> {
    // A rule holds for an inode, and /proc gives a file a new one whenever it has dropped out of the
    // kernel's cache. So these stay open for as long as the warden lives.
    let in_proc = charge.read.iter().filter(|path| path.starts_with("/proc"));
    Grant::each(in_proc, files::READ).for_each(std::mem::forget);
    let writable = charge.write.iter().chain([&charge.folder]);
    let grants: Vec<_> = Grant::each(&charge.read, files::READ)
        .chain(Grant::each(&charge.list, files::LIST))
        .chain(Grant::each(writable, files::OWN))
        .collect();
    let allow_tcp = charge.allowed.contains(&Allowance::Network);
    let ruleset = files::ruleset(charge.abi, &grants, allow_tcp)?;
    drop(grants);
    let doing = format!("cannot start {} in the sandbox", charge.program.display());
    // What the warden does for the session, it does with the session's own rights.
    confine::drop_privileges().or_fail(&doing)?;
    on_a_thread_of_its_own(|| spawn(charge, ruleset)).or_fail(&doing)
}

/// Whether this process can get a seccomp listener. Some WSL2 set-ups and container runtimes hold the only one.
pub fn can_mediate() -> bool {
    let allow_all = vec![u64::from(libc::BPF_RET) | u64::from(libc::SECCOMP_RET_ALLOW) << 32];
    let listen = || confine::drop_privileges().and_then(|()| confine::listen(&allow_all));
    on_a_thread_of_its_own(listen).is_ok()
}

/// A seccomp filter holds for the thread that installs it and for all that this thread starts, so
/// the warden's other threads stay free of it.
fn on_a_thread_of_its_own<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, work)?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn spawn(charge: &Charge, ruleset: OwnedFd) -> io::Result<Launched> {
    let (listener, confinement) = match confine::listen(&charge.mediated) {
        Ok(listener) => (Some(listener), &charge.with_listener),
        // Running short must not pass for a kernel that has no listener to give.
        Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
            return Err(error);
        }
        Err(_) => (None, &charge.without_listener),
    };
    let mut command = Command::new(&charge.program);
    command
        .args(&charge.arguments)
        .env_clear()
        .envs(&charge.environment)
        .current_dir(&charge.working_folder)
        .stdin(io::stdout().as_fd().try_clone_to_owned()?)
        .stdout(io::stderr());
    confinement.clone().attach_to(&mut command, ruleset);
    let python = command.spawn()?.id() as i32;
    Ok(Launched { python, listener })
}
