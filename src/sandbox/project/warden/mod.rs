//! The warden: a second claimcheck process that stands between the supervisor and a project's tests.
//!
//! Those may start processes and detach them. The warden is their subreaper, outside their Landlock
//! domain, so every one stays beneath it. It ends them all when the supervisor hangs up or dies.
//! Its stdin is the supervisor's control socket; its stdout and stderr are passed on to Python.
//!
//! It has three threads. One reads the supervisor's orders, one is the `mediator`, and the main one
//! carries the orders out and runs the `watchdog`.

mod inherited;
mod launch;
mod mediator;
pub(super) mod messages;
mod processes;
mod watchdog;

use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};

pub use self::launch::can_mediate;
use self::launch::launch;
use self::mediator::Territory;
use self::messages::{Charge, Notice, Order};
use self::watchdog::{End, Watchdog};
use crate::common::error::{Context, Error, Result};

/// The program name under which claimcheck is the warden.
pub const NAME: &str = "claimcheck-warden";
const STARTING: &str = "cannot start the project's sandbox";

pub fn main() -> Result<()> {
    let input = std::io::stdin().as_fd().try_clone_to_owned();
    let control = UnixStream::from(input.or_fail("the warden has no input")?);
    let result = run(&control);
    processes::kill_all();
    if let Err(error) = &result {
        tell(&control, &Notice::Failed(error.to_string()));
    }
    result
}

fn tell(mut control: &UnixStream, notice: &Notice) {
    let _ = control.write_all(format!("{}\n", serde_json::json!(notice)).as_bytes());
}

fn run(control: &UnixStream) -> Result<()> {
    let mut input = BufReader::new(control.try_clone().or_fail(STARTING)?);
    let mut line = String::new();
    input.read_line(&mut line).or_fail(STARTING)?;
    let charge: Charge = serde_json::from_str(&line).or_fail(STARTING)?;
    take_charge(&charge).or_fail(STARTING)?;
    if !inherited::has_room_for_processes() {
        let spare = inherited::SPARE_TASKS;
        return Err(Error::Failed(format!(
            "{STARTING}: there is no room for {spare} more processes and threads. Raise `ulimit -u`"
        )));
    }
    let launched = launch(&charge)?;
    close_channel().or_fail(STARTING)?;
    let mediator = launched.listener.map(|it| start_mediator(it, &charge));
    let mut mediator = mediator.transpose().or_fail(STARTING)?;
    let orders = read_orders(input).or_fail(STARTING)?;

    let mut watchdog = Watchdog::new(launched.python, &charge.folder, charge.totals);
    let mut frozen = Vec::new();
    loop {
        match orders.recv_timeout(watchdog.time_until_due()) {
            Ok(Order::Freeze { mut spare }) => {
                spare.push(launched.python);
                let Some(stopped) = processes::freeze(&spare) else {
                    return Ok(());
                };
                frozen = stopped;
                tell(control, &Notice::Frozen);
            }
            Ok(Order::Thaw) => processes::thaw(std::mem::take(&mut frozen)),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Some(finished) = mediator.take_if(|thread| thread.is_finished()) {
            check_mediator(finished)?;
        }
        if watchdog.time_until_due().is_zero()
            && let Some(end) = watchdog.look()
        {
            if let End::Over(total) = end {
                tell(control, &Notice::Over(total));
            }
            return Ok(());
        }
    }
}

fn take_charge(charge: &Charge) -> nix::Result<()> {
    // Out of the terminal's reach: Ctrl-C is for the supervisor, whose hanging up then ends us in order.
    nix::unistd::setsid()?;
    nix::sys::prctl::set_child_subreaper(true)?;
    charge.mark.apply();
    // The warden holds a copy of some of the descriptors of every process in the session.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)
}

/// With our copies closed, the supervisor sees the end of the channel when the session's have closed.
fn close_channel() -> std::io::Result<()> {
    let nothing = std::fs::File::open("/dev/null")?;
    nix::unistd::dup2_stdout(&nothing)?;
    Ok(nix::unistd::dup2_stderr(&nothing)?)
}

fn start_mediator(
    listener: OwnedFd,
    charge: &Charge,
) -> std::io::Result<JoinHandle<nix::Result<()>>> {
    let readable = charge.read.iter().flat_map(|path| path.canonicalize());
    let territory = Territory {
        folder: charge.folder.clone(),
        readable: readable.collect(),
    };
    let allowed = charge.allowed.clone();
    // A file that the warden makes for a process gets that process's umask, and no other.
    umask(Mode::empty());
    // The listener stays open even if the mediator fails. The session's calls then wait until it is
    // killed, instead of failing in ways that its tests would report as their own.
    std::mem::forget(listener.try_clone()?);
    thread::Builder::new().spawn(move || mediator::serve(listener, &territory, &allowed))
}

fn check_mediator(finished: JoinHandle<nix::Result<()>>) -> Result<()> {
    const STOPPED: &str = "the sandbox stopped making system calls for the tests";
    match finished.join() {
        Ok(result) => result.or_fail(STOPPED),
        Err(_) => Err(Error::Failed(format!(
            "{STOPPED}. This is a bug in claimcheck"
        ))),
    }
}

/// The channel closes when the supervisor hangs up.
fn read_orders(input: BufReader<UnixStream>) -> std::io::Result<Receiver<Order>> {
    let (sender, orders) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let lines = input.lines().map_while(Result::ok);
        let mut orders = lines.map_while(|line| serde_json::from_str(&line).ok());
        orders.try_for_each(|order| sender.send(order))
    })?;
    Ok(orders)
}
