//! The warden: a second claimcheck process that stands between the supervisor and a project's tests.
//!
//! Those may start processes and detach them. The warden is their subreaper, outside their Landlock
//! domain, so every one stays beneath it. It ends them all when the supervisor hangs up or dies.
//! Its stdin is the supervisor's control socket; its stdout and stderr are passed on to Python.

mod mediate;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::common::error::{Context, Result};
use crate::sandbox::kernel::confine::{self, Confinement};
use crate::sandbox::kernel::files::{self, Grant};
use crate::sandbox::kernel::syscalls::Filter;
use crate::sandbox::kernel::usage::{self, Census, Stat, Totals};
use crate::sandbox::snippet::protocol::Total;

/// The program name under which claimcheck is the warden.
pub const NAME: &str = "claimcheck-warden";
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// The first line on the control socket.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Charge {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub environment: BTreeMap<String, OsString>,
    pub working_folder: PathBuf,
    /// Everything that the run owns is beneath it.
    pub folder: PathBuf,
    pub read: Vec<PathBuf>,
    pub list: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub abi: u8,
    pub allow_tcp: bool,
    pub confinement: Confinement,
    pub mediated: Filter,
    pub totals: Totals,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Kill every process but the first interpreter and these, and stop those.
    Freeze {
        spare: Vec<i32>,
    },
    Thaw,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Notice {
    Frozen,
    /// Every process has been killed.
    Over(Total),
    Failed(String),
}

pub fn main() -> Result<()> {
    let control = UnixStream::from(
        std::io::stdin()
            .as_fd()
            .try_clone_to_owned()
            .or_fail("the warden has no input")?,
    );
    let result = keep(&control);
    freeze(&[]);
    if let Err(error) = &result {
        tell(&control, &Notice::Failed(error.to_string()));
    }
    result
}

fn tell(mut control: &UnixStream, notice: &Notice) {
    let _ = control.write_all(format!("{}\n", serde_json::json!(notice)).as_bytes());
}

fn keep(control: &UnixStream) -> Result<()> {
    const DOING: &str = "cannot start the project's sandbox";
    // Out of the terminal's reach: Ctrl-C is for the supervisor, whose hanging up then ends us in order.
    nix::unistd::setsid().or_fail(DOING)?;
    nix::sys::prctl::set_child_subreaper(true).or_fail(DOING)?;
    let mut lines = BufReader::new(control.try_clone().or_fail(DOING)?)
        .lines()
        .map_while(Result::ok);
    let charge: Charge = serde_json::from_str(&lines.next().unwrap_or_default()).or_fail(DOING)?;
    let grants: Vec<_> = (Grant::each(&charge.read, files::READ))
        .chain(Grant::each(&charge.list, files::LIST))
        .chain(Grant::each(
            charge.write.iter().chain([&charge.folder]),
            files::OWN,
        ))
        .collect();
    let ruleset = files::ruleset(charge.abi, &grants, charge.allow_tcp)?;
    drop(grants);
    // What the warden does for the run, it does with the run's own rights.
    confine::drop_privileges().or_fail(DOING)?;
    let (python, listener) = start(&charge, ruleset).or_fail(format!(
        "cannot start {} in the sandbox",
        charge.program.display()
    ))?;
    // With our copies closed, the supervisor sees the end of the channel when the run's have closed.
    let nothing = std::fs::File::open("/dev/null").or_fail(DOING)?;
    nix::unistd::dup2_stdout(&nothing)
        .and_then(|()| nix::unistd::dup2_stderr(&nothing))
        .or_fail(DOING)?;
    if let Some(listener) = listener {
        let folder = charge.folder.clone();
        std::thread::spawn(move || mediate::serve(&listener, &folder));
    }
    let (sender, orders) = mpsc::channel();
    std::thread::spawn(move || {
        lines
            .map_while(|line| serde_json::from_str(&line).ok())
            .try_for_each(|it| sender.send(it))
    });

    let (mut next_look, mut next_count) = (
        Instant::now() + WATCH_INTERVAL,
        Instant::now() + WATCH_INTERVAL * 10,
    );
    let (mut frozen, mut census) = (Vec::new(), Census::default());
    loop {
        match orders.recv_timeout(next_look.saturating_duration_since(Instant::now())) {
            Ok(Order::Freeze { spare }) => {
                frozen = freeze(&[&[python], &spare[..]].concat());
                tell(control, &Notice::Frozen);
            }
            Ok(Order::Thaw) => frozen.drain(..).for_each(|pid| send(pid, Signal::SIGCONT)),
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
        }
        if Instant::now() < next_look {
            continue;
        }
        reap();
        let processes = census.descendants();
        let mut passed = charge.totals.passed_by(processes.values());
        if Instant::now() >= next_count {
            let (started, pids): (_, Vec<_>) =
                (Instant::now(), processes.keys().copied().collect());
            passed = passed.or(usage::scratch_is_over(&charge.folder, &pids, charge.totals)
                .then_some(Total::Scratch));
            // A large copy takes long to count, so it is counted less often.
            next_count = Instant::now() + started.elapsed() * 50;
        }
        passed.inspect(|&total| tell(control, &Notice::Over(total)));
        if passed.is_some() || !processes.contains_key(&python) {
            return Ok(());
        }
        next_look = Instant::now() + WATCH_INTERVAL;
    }
}

/// A seccomp filter holds for one thread and what it starts, so a thread of its own installs the
/// listener's. Where the kernel gives no listener, the mediated calls fail with `ENOSYS`.
fn start(charge: &Charge, ruleset: OwnedFd) -> std::io::Result<(i32, Option<OwnedFd>)> {
    let spawn = || {
        let listener = confine::listen(&charge.mediated);
        let mut confinement = charge.confinement.clone();
        if listener.is_err() {
            // With nobody listening, the kernel fails the calls that this filter hands on.
            confinement.precede_with(charge.mediated.clone());
        }
        let mut command = Command::new(&charge.program);
        command
            .args(&charge.arguments)
            .env_clear()
            .envs(&charge.environment)
            .current_dir(&charge.working_folder);
        command
            .stdin(std::io::stdout().as_fd().try_clone_to_owned()?)
            .stdout(std::io::stderr());
        confinement.attach_to(&mut command, ruleset);
        Ok((command.spawn()?.id() as i32, listener.ok()))
    };
    std::thread::scope(|scope| {
        scope
            .spawn(spawn)
            .join()
            .expect("starting a process does not panic")
    })
}

/// Whether this process can get a seccomp listener. Some WSL2 set-ups and container runtimes hold the only one.
pub fn can_mediate() -> bool {
    let allow_all = vec![u64::from(libc::BPF_RET) | u64::from(libc::SECCOMP_RET_ALLOW) << 32];
    let attempt = move || {
        confine::drop_privileges()
            .and_then(|()| confine::listen(&allow_all))
            .is_ok()
    };
    std::thread::spawn(attempt).join().unwrap_or(false)
}

fn send(pid: i32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid), signal);
}

/// Returns whether any child is left.
fn reap() -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL)) {
            Ok(WaitStatus::StillAlive) => return true,
            Err(nix::Error::ECHILD) => return false,
            _ => {}
        }
    }
}

/// Returns once only `spare` are left, all stopped, with those of them that exist.
fn freeze(spare: &[i32]) -> Vec<i32> {
    let mut were_still = false;
    while reap() {
        let processes = Census::default().descendants();
        let mut are_still = !spare.is_empty();
        for (&pid, stat) in &processes {
            let is_dead = |stat: &Stat| stat.state == 'Z' && stat.threads <= 1;
            if spare.contains(&pid) && !usage::is_stopped(pid) {
                send(pid, Signal::SIGSTOP);
                are_still = false;
            } else if !spare.contains(&pid) && !is_dead(stat) {
                // Its whole group, so that a process which keeps forking and exiting cannot stay ahead.
                let shares_group = |spared: &i32| {
                    processes
                        .get(spared)
                        .is_some_and(|it| it.group == stat.group)
                };
                send(
                    if spare.iter().any(shares_group) || stat.group == std::process::id() as i32 {
                        pid
                    } else {
                        -stat.group
                    },
                    Signal::SIGKILL,
                );
                send(pid, Signal::SIGKILL);
                are_still = false;
            }
        }
        // A listing takes time, and a process born during one can be missed. Two alike leave no room for that.
        if are_still && were_still {
            return spare
                .iter()
                .copied()
                .filter(|pid| processes.contains_key(pid))
                .collect();
        }
        if !are_still {
            std::thread::sleep(Duration::from_micros(200));
        }
        were_still = are_still;
    }
    Vec::new()
}
