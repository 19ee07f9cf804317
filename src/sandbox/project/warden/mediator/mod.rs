//! Makes, on a session's behalf, the system calls that Landlock cannot judge.
//!
//! The policy marks those calls `mediate`, and the kernel then stops the calling thread and asks us.
//! Two rules keep this safe against a session whose other threads change things meanwhile:
//!
//! 1. The warden copies each argument once, checks the copy, and makes the call itself with the copy.
//! 2. It lets the kernel continue a call only if that call is harmless whatever its arguments are.
//!
//! One thread serves all calls, so there are no locks, and nothing here may block.

mod attributes;
mod call;
mod callers;
mod holdings;
mod listener;
mod memory;
mod paths;
mod shared_memory;
mod signals;
mod sockets;
mod terminals;
mod waiting;
mod watchers;

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use self::call::Call;
use self::listener::{Answer, Listener};
pub use self::paths::Territory;
use self::shared_memory::SharedMemory;
use self::sockets::{SocketId, Sockets};
use self::waiting::{BlockedCall, Progress, Until};
use self::watchers::Watchers;
use crate::sandbox::policy::Allowance;

/// How often blocked calls are checked for signals.
const TICK: Duration = Duration::from_millis(20);
/// How often the warden lets go of the sockets, and of the files, that the session has closed.
const TICKS_PER_SOCKET_RELEASE: u64 = 5;
const TICKS_PER_FILE_RELEASE: u64 = 25;

/// Answers calls until the session has no process left.
pub fn serve(listener: OwnedFd, territory: &Territory, allowed: &[Allowance]) -> nix::Result<()> {
    let listener = Listener::new(listener);
    let mut mediator = Mediator {
        listener: &listener,
        territory,
        sockets: Sockets::new(territory, allowed),
        shared_memory: SharedMemory::new(&territory.folder),
        watchers: Watchers::new(territory),
        blocked: Vec::new(),
        next_tick: Instant::now(),
        ticks: 0,
    };
    loop {
        let ready = mediator.wait()?;
        if ready.listener.contains(PollFlags::POLLHUP) {
            return Ok(());
        }
        mediator.attend_to(&ready);
    }
}

struct Mediator<'a> {
    listener: &'a Listener,
    territory: &'a Territory,
    sockets: Sockets<'a>,
    shared_memory: SharedMemory<'a>,
    watchers: Watchers<'a>,
    blocked: Vec<BlockedCall<'a>>,
    next_tick: Instant,
    ticks: u64,
}

/// What needs attention.
struct Ready {
    listener: PollFlags,
    sockets: Vec<SocketId>,
}

impl<'a> Mediator<'a> {
    fn wait(&self) -> nix::Result<Ready> {
        let of_calls = self
            .blocked
            .iter()
            .filter_map(|blocked| Some((blocked.wait.socket, blocked.interest()?)));
        let (ids, mut sources): (Vec<_>, Vec<_>) = self.sockets.interests().chain(of_calls).unzip();
        sources.push(PollFd::new(self.listener.as_fd(), PollFlags::POLLIN));
        match poll(&mut sources, self.time_until_tick()) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error),
        }
        let listener = sources.pop().and_then(|source| source.revents());
        let sockets = ids.into_iter().zip(sources);
        let sockets = sockets.filter(|(_, source)| source.any() != Some(false));
        Ok(Ready {
            listener: listener.unwrap_or(PollFlags::empty()),
            sockets: sockets.map(|(id, _)| id).collect(),
        })
    }

    fn time_until_tick(&self) -> PollTimeout {
        let holds_nothing =
            self.sockets.is_idle() && self.shared_memory.is_idle() && self.watchers.is_idle();
        if holds_nothing && self.blocked.is_empty() {
            return PollTimeout::NONE;
        }
        let left = self.next_tick.saturating_duration_since(Instant::now());
        PollTimeout::from(left.as_millis() as u16 + 1)
    }

    fn attend_to(&mut self, ready: &Ready) {
        for &socket in &ready.sockets {
            self.sockets.attend_to(socket);
        }
        self.retry(|blocked| ready.sockets.contains(&blocked.wait.socket));
        if ready.listener.contains(PollFlags::POLLIN)
            && let Some(notification) = self.listener.receive()
        {
            self.take_up(Call::new(self.listener, notification));
        }
        if Instant::now() >= self.next_tick {
            self.tick();
            self.next_tick = Instant::now() + TICK;
        }
    }

    fn take_up(&mut self, call: Call<'a>) {
        if let Some(answer) = self.answer_at_once(&call) {
            return call.finish(answer);
        }
        match self.sockets.answer(&call) {
            Ok(Progress::Blocked(wait)) => self.blocked.push(BlockedCall::new(call, wait)),
            Ok(Progress::Done(reply)) => call.finish(Ok(reply)),
            Err(error) => call.finish(Err(error)),
        }
    }

    /// `None` for the calls on sockets, which may block.
    fn answer_at_once(&mut self, call: &Call<'_>) -> Option<Answer> {
        match call.number {
            libc::SYS_kill => Some(signals::kill(call)),
            libc::SYS_tgkill => Some(signals::kill_thread(call)),
            libc::SYS_ioctl => Some(terminals::open_peer(call)),
            _ => attributes::answer(call, self.territory)
                .or_else(|| self.shared_memory.answer(call))
                .or_else(|| self.watchers.answer(call)),
        }
    }

    /// Tries again the blocked calls that `may_go_on` picks.
    fn retry(&mut self, may_go_on: impl Fn(&BlockedCall<'a>) -> bool) {
        let picked: Vec<_> = self.blocked.extract_if(.., |it| may_go_on(it)).collect();
        for mut blocked in picked {
            // A call that was withdrawn must not take a connection or a message from a later one.
            if blocked.call.check_waiting().is_err() {
                continue;
            }
            let answer = match self.sockets.answer_on(&blocked.call, blocked.wait.socket) {
                Ok(Progress::Blocked(wait)) => {
                    blocked.wait.until = wait.until;
                    self.blocked.push(blocked);
                    continue;
                }
                Ok(Progress::Done(reply)) => Ok(reply),
                Err(error) => Err(error),
            };
            // Our copy goes first, so that the socket closes as soon as the caller closes it.
            drop(blocked.wait);
            blocked.call.finish(answer);
        }
    }

    fn tick(&mut self) {
        self.sockets.relay_stalled();
        self.retry(|blocked| blocked.wait.until == Until::Room);
        let blocked = std::mem::take(&mut self.blocked).into_iter();
        self.blocked = blocked.filter_map(BlockedCall::end_if_due).collect();
        self.ticks += 1;
        if self.ticks.is_multiple_of(TICKS_PER_SOCKET_RELEASE) {
            self.sockets.release_closed();
        }
        if self.ticks.is_multiple_of(TICKS_PER_FILE_RELEASE) {
            self.shared_memory.release_closed();
            self.watchers.release_closed();
        }
    }
}
