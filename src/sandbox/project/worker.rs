//! One confined interpreter for a project, under its warden. It is driven from a thread of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use serde::Serialize;

use crate::common::error::{Context, Error, Result};
use crate::common::monitor::Cancel;
use crate::sandbox::kernel::usage;
use crate::sandbox::output::Output;
use crate::sandbox::project::protocol::Event;
use crate::sandbox::project::warden::{self, Charge, Notice, Order};
use crate::sandbox::snippet::protocol::Total;

const MOST_EVENT_BYTES: usize = 256 << 20;

/// What came of waiting for the runner.
pub enum Wait {
    Event(Box<Event>),
    Deadline,
    /// Every process has ended, because of this total or for no known reason.
    Gone(Option<Total>),
}

/// Dropping it ends every process that it has started.
pub struct Worker {
    warden: Child,
    control: BufReader<UnixStream>,
    channel: UnixStream,
    received: Vec<u8>,
    searched: usize,
    pipe: Option<std::io::PipeReader>,
    output: Output,
    characters: usize,
    /// The copy's path, which is taken out of messages, since it means nothing to their reader.
    copy: String,
}

/// If the other end has gone, the next wait says so.
fn send(mut socket: &UnixStream, message: &impl Serialize) {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    let _ = socket.write_all(&line);
}

impl Worker {
    /// `characters` bounds the output that is kept.
    pub(super) fn start(charge: &Charge, copy: &Path, characters: usize) -> Result<Self> {
        const DOING: &str = "cannot start the project's sandbox";
        let (control, their_control) = UnixStream::pair().or_fail(DOING)?;
        let (channel, their_channel) = UnixStream::pair().or_fail(DOING)?;
        let (pipe, their_output) = std::io::pipe().or_fail(DOING)?;
        fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).or_fail(DOING)?;
        // A run that never reads must not be able to block us.
        channel
            .set_write_timeout(Some(Duration::from_secs(60)))
            .or_fail(DOING)?;
        let warden = (Command::new("/proc/self/exe")
            .arg0(warden::NAME)
            .env_clear()
            .current_dir("/"))
        .stdin(OwnedFd::from(their_control))
        .stdout(OwnedFd::from(their_channel))
        .stderr(their_output)
        .spawn()
        .or_fail(DOING)?;
        send(&control, charge);
        let output = Output::new(characters);
        let (control, pipe) = (BufReader::new(control), Some(pipe));
        Ok(Self {
            warden,
            control,
            channel,
            received: Vec::new(),
            searched: 0,
            pipe,
            output,
            characters,
            copy: format!("{}/", copy.display()),
        })
    }

    pub fn send(&mut self, message: &impl Serialize) {
        send(&self.channel, message);
    }

    pub fn wait(&mut self, deadline: Instant, cancel: &Cancel) -> Result<Wait> {
        loop {
            while let Some(at) = self.received[self.searched..]
                .iter()
                .position(|&byte| byte == b'\n')
            {
                let line: Vec<_> = self
                    .received
                    .drain(..=std::mem::take(&mut self.searched) + at)
                    .collect();
                if let Ok(event) =
                    serde_json::from_str(&String::from_utf8_lossy(&line).replace(&self.copy, ""))
                {
                    return Ok(Wait::Event(event));
                }
            }
            self.searched = self.received.len();
            if cancel.is_cancelled() {
                return Err(Error::Failed("interrupted".into()));
            } else if self.received.len() > MOST_EVENT_BYTES {
                return Ok(Wait::Gone(Some(Total::Results)));
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(Wait::Deadline);
            };
            let sources = [self.channel.as_fd()]
                .into_iter()
                .chain(self.pipe.as_ref().map(AsFd::as_fd));
            let mut waiting: Vec<_> = sources
                .map(|source| PollFd::new(source, PollFlags::POLLIN))
                .collect();
            let _ = poll(&mut waiting, left.as_millis().min(50) as u8 + 1);
            let ready: Vec<_> = waiting
                .iter()
                .map(|source| source.any() == Some(true))
                .collect();
            if ready.get(1) == Some(&true) {
                self.pipe.take_if(|pipe| self.output.read_rest(&*pipe) == 0);
            }
            if ready[0] {
                let mut buffer = [0; 1 << 16];
                match self.channel.read(&mut buffer) {
                    Ok(0) | Err(_) => return self.why_gone(),
                    Ok(length) => self.received.extend_from_slice(&buffer[..length]),
                }
            }
        }
    }

    fn notice(&mut self) -> Option<Notice> {
        let mut line = String::new();
        self.control.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    fn why_gone(&mut self) -> Result<Wait> {
        let _ = self.control.get_ref().shutdown(std::net::Shutdown::Write);
        match self.notice() {
            Some(Notice::Failed(cause)) => Err(Error::Failed(cause)),
            Some(Notice::Over(total)) => Ok(Wait::Gone(Some(total))),
            _ => Ok(Wait::Gone(None)),
        }
    }

    /// Kills every process but the first and `spare`, and runs `work` while those are stopped, so
    /// that nothing can change the worker's folder under it. `false` means that the worker is gone.
    pub fn while_frozen<T>(&mut self, spare: Vec<i32>, work: impl FnOnce() -> T) -> (T, bool) {
        send(self.control.get_ref(), &Order::Freeze { spare });
        let is_alive = matches!(self.notice(), Some(Notice::Frozen));
        if !is_alive {
            self.end();
        }
        let result = work();
        send(self.control.get_ref(), &Order::Thaw);
        (result, is_alive)
    }

    /// What has been printed since this was last asked.
    pub fn take_output(&mut self) -> String {
        if let Some(pipe) = &self.pipe {
            self.output.read_rest(pipe);
        }
        std::mem::replace(&mut self.output, Output::new(self.characters))
            .into_text()
            .replace(&self.copy, "")
    }

    /// How long a process has been kept waiting for a core.
    pub fn time_kept_waiting(pid: i32) -> Duration {
        usage::time_kept_waiting(pid)
    }

    fn end(&mut self) {
        let _ = self.control.get_ref().shutdown(std::net::Shutdown::Both);
        let _ = self.warden.wait();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}
