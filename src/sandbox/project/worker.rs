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
use crate::judge::facts::Total;
use crate::sandbox::kernel::mark::Mark;
use crate::sandbox::kernel::usage;
use crate::sandbox::output::Output;
use crate::sandbox::project::protocol::Event;
use crate::sandbox::project::warden;
use crate::sandbox::project::warden::messages::{Charge, Notice, Order};

const MOST_EVENT_BYTES: usize = 256 << 20;

/// What came of waiting for the runner.
pub enum Wait {
    Event(Box<Event>),
    Deadline,
    /// Every process has ended, because of this total or from outside. It says nothing about the tests.
    Gone(Option<Total>),
}

struct Ready {
    channel: bool,
    warden_has_ended: bool,
    output: bool,
}

/// Dropping it ends every process that it has started.
pub struct Worker {
    warden: Child,
    /// What its processes can be found by if the warden is killed. `None` once they have all ended.
    mark: Option<Mark>,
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
            mark: Some(charge.mark),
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
            let ready = self.poll(left);
            if ready.output {
                self.pipe.take_if(|pipe| self.output.read_rest(&*pipe) == 0);
            }
            // Without a warden, mediated calls fail. Whatever the tests report from then on is void.
            if ready.warden_has_ended && !self.end() {
                return self.why_gone();
            }
            if ready.channel {
                let mut buffer = [0; 1 << 16];
                match self.channel.read(&mut buffer) {
                    Ok(0) | Err(_) => return self.why_gone(),
                    Ok(length) => self.received.extend_from_slice(&buffer[..length]),
                }
            }
        }
    }

    /// Waits for at most `time`, and never so long that a cancellation is noticed late.
    fn poll(&self, time: Duration) -> Ready {
        let mut sources = vec![
            PollFd::new(self.channel.as_fd(), PollFlags::POLLIN),
            // With no event asked for, only a hang-up is reported.
            PollFd::new(self.control.get_ref().as_fd(), PollFlags::empty()),
        ];
        let pipe = self.pipe.as_ref().map(AsFd::as_fd);
        sources.extend(pipe.map(|pipe| PollFd::new(pipe, PollFlags::POLLIN)));
        let _ = poll(&mut sources, time.as_millis().min(50) as u8 + 1);
        let is_ready = |index: usize| sources.get(index).and_then(PollFd::any) == Some(true);
        Ready {
            channel: is_ready(0),
            warden_has_ended: is_ready(1),
            output: is_ready(2),
        }
    }

    fn notice(&mut self) -> Option<Notice> {
        let mut line = String::new();
        self.control.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    fn why_gone(&mut self) -> Result<Wait> {
        self.end();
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

    /// Whether neither a process nor any that it has started has a use for a core.
    pub fn is_asleep(pid: i32) -> bool {
        usage::is_asleep(pid)
    }

    /// Returns once every process has ended, with whether the warden saw to that in good order.
    fn end(&mut self) -> bool {
        let _ = self.control.get_ref().shutdown(std::net::Shutdown::Write);
        let is_orderly = self.warden.wait().is_ok_and(|status| status.success());
        if let Some(mark) = self.mark.take()
            && !is_orderly
        {
            mark.kill_bearers();
        }
        is_orderly
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}
