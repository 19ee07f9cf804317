//! Keeps open the `/proc` entries of the threads that have lately made socket calls. Looking those up
//! anew would be much of the cost of each call.
//!
//! An open entry stays with its thread, and stops working when that ends. It never passes to another
//! thread that is given the same id.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, open};
use nix::sys::stat::{FileStat, Mode, fstatat};

use super::call::Call;
use super::memory::Memory;

const MOST_THREADS: usize = 16;

/// The newest first.
#[derive(Default)]
pub struct Callers(VecDeque<Caller>);

struct Caller {
    thread: i32,
    /// Its folder `fd`.
    descriptors: OwnedFd,
    memory: Memory,
}

impl Callers {
    /// What one of the caller's descriptors holds. The call then shares the caller's open memory.
    pub fn look_up(&mut self, call: &Call<'_>, descriptor: i32) -> nix::Result<FileStat> {
        let known = self.0.iter().find(|it| it.thread == call.thread);
        if let Some(Ok(about)) = known.map(|caller| caller.look_up(call, descriptor)) {
            return Ok(about);
        }
        self.0.retain(|caller| caller.thread != call.thread);
        self.0.truncate(MOST_THREADS - 1);
        self.0.push_front(Caller::open(call)?);
        self.0[0].look_up(call, descriptor)
    }
}

impl Caller {
    fn open(call: &Call<'_>) -> nix::Result<Self> {
        let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let descriptors = open(&call.proc_entry("fd"), flags, Mode::empty())?;
        call.check_waiting()?;
        Ok(Self {
            thread: call.thread,
            descriptors,
            memory: Memory::default(),
        })
    }

    fn look_up(&self, call: &Call<'_>, descriptor: i32) -> nix::Result<FileStat> {
        let name = descriptor.to_string();
        let about = fstatat(&self.descriptors, name.as_str(), AtFlags::empty());
        let about = about.or(Err(Errno::EBADF))?;
        // The lookup has shown that this thread lives, so the call is its own.
        call.share_memory(&self.memory);
        Ok(about)
    }
}
