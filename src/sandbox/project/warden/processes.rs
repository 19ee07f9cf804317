//! Stops, continues and ends the session's processes, all of which are beneath the warden.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::sandbox::kernel::usage::{self, Census, Stat};

/// A process that takes longer than this to stop is stuck in the kernel.
const STOP_LIMIT: Duration = Duration::from_secs(30);

/// Collects the children that have ended, and returns whether any is left.
pub fn reap() -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL)) {
            Ok(WaitStatus::StillAlive) => return true,
            Err(nix::Error::ECHILD) => return false,
            _ => {}
        }
    }
}

/// Returns once no process is left.
pub fn kill_all() {
    while reap() {
        signal_once(&Census::default().descendants(), &[]);
        pause();
    }
}

/// Kills all but `spare`, and returns those of them that exist once they have all stopped.
/// `None` if one of them does not stop.
pub fn freeze(spare: &[i32]) -> Option<Vec<i32>> {
    let deadline = Instant::now() + STOP_LIMIT;
    let mut were_still = false;
    while reap() {
        let processes = Census::default().descendants();
        let are_still = signal_once(&processes, spare);
        // A listing takes time, and a process born during one can be missed. Two alike leave no room for that.
        if are_still && were_still {
            let existing = spare.iter().filter(|pid| processes.contains_key(pid));
            return Some(existing.copied().collect());
        }
        if Instant::now() > deadline {
            return None;
        }
        if !are_still {
            pause();
        }
        were_still = are_still;
    }
    Some(Vec::new())
}

pub fn thaw(frozen: Vec<i32>) {
    for pid in frozen {
        send(pid, Signal::SIGCONT);
    }
}

/// Tells `spare` to stop and the others to die. Returns whether they had all done so already.
fn signal_once(processes: &HashMap<i32, Stat>, spare: &[i32]) -> bool {
    let spared = spare.iter().filter_map(|pid| processes.get(pid));
    let mut spared_groups: Vec<_> = spared.map(|stat| stat.group).collect();
    spared_groups.push(std::process::id() as i32);
    let mut are_still = true;
    for (&pid, stat) in processes {
        if spare.contains(&pid) {
            if !usage::is_stopped(pid) {
                send(pid, Signal::SIGSTOP);
                are_still = false;
            }
        } else if !stat.has_ended() {
            // Its whole group, so that a process which keeps forking and exiting cannot stay ahead.
            if !spared_groups.contains(&stat.group) {
                send(-stat.group, Signal::SIGKILL);
            }
            send(pid, Signal::SIGKILL);
            are_still = false;
        }
    }
    are_still
}

fn send(pid: i32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid), signal);
}

fn pause() {
    std::thread::sleep(Duration::from_micros(200));
}
