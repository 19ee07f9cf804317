//! Sends signals to the session's own processes only, where Landlock is too old to see to that.
#![allow(unsafe_code)]

use nix::errno::Errno;

use super::call::Call;
use super::listener::{Answer, Reply};
use crate::sandbox::kernel::usage::{Census, Stat};

/// `kill(target, signal)`
pub fn kill(call: &Call<'_>) -> Answer {
    let (target, signal) = (call.int(0), call.int(1));
    let own_group = Stat::read(call.thread).ok_or(Errno::ESRCH)?.group;
    let is_meant = |pid: i32, stat: &Stat| match target {
        1.. => pid == target,
        0 => stat.group == own_group,
        -1 => true,
        _ => stat.group == target.wrapping_neg(),
    };
    let is_a_stranger = target > 0 && Stat::read(target).is_some();
    let mut result = Err(if is_a_stranger {
        Errno::EPERM
    } else {
        Errno::ESRCH
    });
    for (pid, stat) in Census::default().descendants() {
        if is_meant(pid, &stat) {
            // SAFETY: the call takes only integers. nix's wrapper cannot send real-time signals.
            let sent = Errno::result(unsafe { libc::kill(pid, signal) });
            result = result.or(sent);
        }
    }
    result.map(|_| Reply::DONE)
}

/// `tgkill(process, thread, signal)`
pub fn kill_thread(call: &Call<'_>) -> Answer {
    let (process, thread, signal) = (call.int(0), call.int(1), call.int(2));
    if !Census::default().descendants().contains_key(&process) {
        return Err(Errno::EPERM);
    }
    // SAFETY: the call takes only integers, and the kernel checks that the thread is in that process.
    let status = unsafe { libc::syscall(libc::SYS_tgkill, process, thread, signal) };
    Errno::result(status).map(Reply::Value)
}
