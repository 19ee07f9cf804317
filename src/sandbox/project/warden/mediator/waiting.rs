//! Calls that block, such as `accept`. The warden never blocks, so it sets them aside and tries again.

use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::time::Instant;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags};

use super::call::{Call, field};
use super::listener::Reply;
use super::sockets::SocketId;
use crate::sandbox::kernel::usage;

/// What has come of trying a call that may block.
pub enum Progress {
    Done(Reply),
    Blocked(Wait),
}

pub struct Wait {
    pub socket: SocketId,
    /// As in the kernel, a blocked call keeps its socket open, even if another thread closes it.
    pub copy: Rc<OwnedFd>,
    pub until: Until,
    /// From `SO_RCVTIMEO` or `SO_SNDTIMEO`.
    pub deadline: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    Readable,
    Connected,
    /// The other side's queue has room. Nothing announces that, so the call is tried at every tick.
    Room,
}

pub struct BlockedCall<'a> {
    pub call: Call<'a>,
    pub wait: Wait,
    /// A signal for the whole process was pending at the last tick.
    saw_signal: bool,
}

/// Why a blocked call must end.
enum Interruption {
    /// The kernel has woken this thread for a signal.
    Certain,
    /// There is a signal that this thread could take, but the kernel may have chosen another.
    Possible,
}

impl<'a> BlockedCall<'a> {
    pub fn new(call: Call<'a>, wait: Wait) -> Self {
        Self {
            call,
            wait,
            saw_signal: false,
        }
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        let events = match self.wait.until {
            Until::Readable => PollFlags::POLLIN,
            Until::Connected => PollFlags::POLLOUT,
            Until::Room => return None,
        };
        Some(PollFd::new(self.wait.copy.as_fd(), events))
    }

    /// Ends the call if its time is up or a signal has come, and otherwise gives it back. The kernel
    /// holds back all but fatal signals until the warden answers, so the warden has to look for them.
    pub fn end_if_due(mut self) -> Option<Self> {
        self.call.check_waiting().ok()?;
        if self.wait.deadline.is_some_and(|it| it <= Instant::now()) {
            self.call.finish(Err(match self.wait.until {
                Until::Connected => Errno::EINPROGRESS,
                Until::Readable | Until::Room => Errno::EAGAIN,
            }));
            return None;
        }
        match self.interruption() {
            Some(Interruption::Certain) => self.call.restart_after_signal(),
            // No other thread has taken it for a whole tick.
            Some(Interruption::Possible) if self.saw_signal => self.call.finish(Err(Errno::EINTR)),
            interruption => {
                self.saw_signal = interruption.is_some();
                return Some(self);
            }
        }
        None
    }

    fn interruption(&self) -> Option<Interruption> {
        let status = self.call.read_proc_entry("status").ok()?;
        let signals = |name| u64::from_str_radix(field(&status, name)?, 16).ok();
        let unblocked = !signals("SigBlk")?;
        let for_thread = signals("SigPnd")? & unblocked != 0;
        let for_process = signals("ShdPnd")? & unblocked != 0;
        let is_alone = field(&status, "Threads")? == "1";
        // Once one thread has stopped, the kernel has woken all the others to stop too.
        let is_stopping = || !is_alone && usage::has_stopped_thread(self.call.thread);
        if for_thread || (for_process && is_alone) || is_stopping() {
            Some(Interruption::Certain)
        } else {
            for_process.then_some(Interruption::Possible)
        }
    }
}
