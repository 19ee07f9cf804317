//! Limits that claimcheck was started under, such as `ulimit -u`, and that a session inherits.
//!
//! A test that met one would fail or die as if by its own fault. So a session is ended shortly before.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::getuid;

use crate::sandbox::kernel::usage::{self, Stat};

/// More threads and processes than a test is likely to start between two looks of the watchdog.
pub const SPARE_TASKS: u64 = 32;
const SPARE_CPU: Duration = Duration::from_millis(500);

pub fn has_room_for_processes() -> bool {
    is_well_below_user_limit() && can_start_a_thread()
}

/// At `ulimit -t`, the kernel kills a process with a signal.
pub fn is_near_cpu_limit(process: &Stat) -> bool {
    getrlimit(Resource::RLIMIT_CPU)
        .is_ok_and(|(seconds, _)| process.cpu + SPARE_CPU >= Duration::from_secs(seconds))
}

/// `ulimit -u` counts every thread of the user's, on the whole machine.
fn is_well_below_user_limit() -> bool {
    let Ok((limit, _)) = getrlimit(Resource::RLIMIT_NPROC) else {
        return true;
    };
    let fits = |tasks: u64| tasks + SPARE_TASKS <= limit;
    // Counting the user's own is slow, and seldom needed.
    tasks_of_everyone().is_some_and(fits) || fits(tasks_of_user())
}

fn tasks_of_everyone() -> Option<u64> {
    // For example "0.20 0.18 0.12 1/80 11206", where there are 80.
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok()
}

fn tasks_of_user() -> u64 {
    let user = getuid().as_raw();
    let is_users =
        |pid: &i32| fs::metadata(format!("/proc/{pid}")).is_ok_and(|it| it.uid() == user);
    let processes = usage::process_ids().filter(is_users).filter_map(Stat::read);
    processes.map(|process| process.threads).sum()
}

/// This also finds a container's limit, although only once it has been reached.
fn can_start_a_thread() -> bool {
    let thread = std::thread::Builder::new().spawn(|| ());
    thread.is_ok_and(|thread| thread.join().is_ok())
}
