//! One forked child: giving it its job, watching it, and clearing up after it.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest, Take};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep, timeout};

use crate::common::error::{Context, Error, Result};
use crate::common::text::brief;
use crate::judge::facts::{Stop, Total};
use crate::sandbox::kernel::usage::{self, Stat, Totals};
use crate::sandbox::output::Output;
use crate::sandbox::policy::Limits;
use crate::sandbox::results::stop_of;
use crate::sandbox::scratch;
use crate::sandbox::snippet::protocol::{Ending, Event, Run};
use crate::sandbox::snippet::template::Template;

const WATCH_INTERVAL: Duration = Duration::from_millis(20);
const MOST_EVENT_BYTES: u64 = 8 << 20;
/// A template that has not forked by then is stuck.
const START_LIMIT: Duration = Duration::from_secs(30);
/// Time spent waiting for a core is not held against a run, until it has taken this many times its limit.
const PATIENCE: u32 = 3;

pub struct Child {
    pub template: Arc<Template>,
    scratch: PathBuf,
    channel: BufReader<Take<UnixStream>>,
    /// The part of an event that has arrived.
    line: Vec<u8>,
    output: pipe::Receiver,
    process: Option<Process>,
}

struct Process {
    pid: i32,
    /// Readable once every thread has ended.
    handle: AsyncFd<OwnedFd>,
}

impl Child {
    /// One that rehearses answers sooner, at some cost in all.
    pub fn fork(template: Arc<Template>, rehearse: bool) -> Result<Self> {
        const DOING: &str = "cannot prepare a sandboxed run";
        let (channel, their_channel) = std::os::unix::net::UnixStream::pair().or_fail(DOING)?;
        let channel = channel
            .set_nonblocking(true)
            .and_then(|()| UnixStream::from_std(channel))
            .or_fail(DOING)?;
        let (their_output, output) = pipe::pipe().or_fail(DOING)?;
        let their_output = their_output.into_blocking_fd().or_fail(DOING)?;
        let scratch = template.setup.root.new_folder()?;
        let ruleset = template
            .setup
            .child_ruleset(&scratch)
            .inspect_err(|_| scratch::remove(&scratch))?;
        template.order_fork(
            &scratch,
            rehearse,
            [their_channel.into(), their_output, ruleset],
        );
        let channel = BufReader::new(channel.take(MOST_EVENT_BYTES));
        Ok(Self {
            template,
            scratch,
            channel,
            line: Vec::new(),
            output,
            process: None,
        })
    }

    /// `None` if something outside killed the child, which says nothing about the code.
    pub async fn run(&mut self, job: &[u8], limits: &Limits) -> Result<Option<Run>> {
        let Some(pid) = self.ready().await? else {
            return Ok(None);
        };
        if self
            .channel
            .get_mut()
            .get_mut()
            .write_all(job)
            .await
            .is_err()
        {
            return Ok(None);
        }
        let started = Instant::now();
        let mut events = Vec::new();
        let mut output = Output::new(limits.output_characters);
        let mut waited = Duration::ZERO;
        let (mut listening, mut printing) = (true, true);
        let mut tick = std::pin::pin!(sleep(WATCH_INTERVAL));
        let ending = loop {
            tokio::select! {
                biased;
                () = &mut tick => {
                    waited = waited.max(usage::time_kept_waiting(pid));
                    if let Some(stop) = self.check(pid, limits, started.elapsed(), waited)? {
                        break Ending::Stopped(stop);
                    }
                    tick.as_mut().reset(Instant::now() + WATCH_INTERVAL);
                }
                event = next_event(&mut self.channel, &mut self.line), if listening => match event {
                    Some(Event::Finished(finished)) => break Ending::Finished(finished),
                    Some(Event::Failed(cause)) => return Err(runner_failure(&cause)),
                    Some(event) => events.push(event),
                    None if self.channel.get_ref().limit() == 0 => break Ending::Stopped(Stop::Over(Total::Results)),
                    None => listening = false,
                },
                _ = self.output.readable(), if printing => {
                    printing = output.read_from(&self.output);
                    tokio::task::coop::consume_budget().await;
                }
                () = ended(&self.process), if !listening => match Stat::read(pid).filter(|_| self.template.is_alive()) {
                    Some(stat) if stat.exit_status != libc::SIGKILL => break Ending::Stopped(stop_of(stat.exit_status)),
                    _ => return Ok(None),
                },
            }
        };
        if printing {
            output.read_rest(&self.output);
        }
        let run = Run {
            events,
            ending,
            output: output.into_text(),
            elapsed: started.elapsed().saturating_sub(waited),
            address_space: 0,
        };
        if run.has_fault() {
            scratch::check_room(&self.scratch)?;
        }
        Ok(Some(run))
    }

    async fn ready(&mut self) -> Result<Option<i32>> {
        if self.process.is_none() {
            match timeout(START_LIMIT, next_event(&mut self.channel, &mut self.line)).await {
                Ok(Some(Event::Ready(pid))) => self.process = Process::open(pid),
                Ok(Some(Event::Failed(cause))) => return Err(runner_failure(&cause)),
                // It died before it could say who it was, so only the end of its template can clear it away.
                _ => self.template.kill(),
            }
        }
        Ok(self.process.as_ref().map(|process| process.pid))
    }

    fn check(
        &self,
        pid: i32,
        limits: &Limits,
        elapsed: Duration,
        waited: Duration,
    ) -> Result<Option<Stop>> {
        let Some(stat) = Stat::read(pid) else {
            return Ok(None);
        };
        let out_of_time = elapsed.saturating_sub(waited) >= limits.wall;
        Ok(if stat.cpu >= limits.cpu {
            Some(Stop::OutOfCpu(limits.cpu))
        } else if let Some(total) = Totals::of(limits).passed_by(std::iter::once(&stat)) {
            Some(Stop::Over(total))
        } else if usage::scratch_is_over(&self.scratch, &[pid], Totals::of(limits)) {
            Some(Stop::Over(Total::Scratch))
        } else if elapsed >= limits.wall * PATIENCE || (out_of_time && stat.state == 'T') {
            return Err(Error::Failed(
                "the machine is too busy to time this run, so there is no verdict. Try again"
                    .into(),
            ));
        } else {
            out_of_time.then_some(Stop::OutOfTime(limits.wall))
        })
    }

    /// The most address space that it has had beyond its template's.
    pub fn address_space(&self) -> u64 {
        let own = self
            .process
            .as_ref()
            .map_or(0, |process| usage::address_space(process.pid, "VmPeak:"));
        own.saturating_sub(usage::address_space(self.template.pid.as_raw(), "VmSize:"))
    }

    /// Ends the child, whatever state it is in, and removes all that it leaves.
    pub async fn retire(mut self) {
        let _ = self.ready().await;
        if let Some(process) = &self.process {
            process.kill();
            ended(&self.process).await;
            self.template.order_reap(process.pid);
        }
        if std::fs::remove_dir(&self.scratch).is_err() {
            // A full folder takes a while. `self` goes along, so that the root outlives the removal.
            let remove = move || {
                scratch::remove(&self.scratch);
                drop(self);
            };
            let _ = tokio::task::spawn_blocking(remove).await;
        }
    }
}

#[allow(unsafe_code)]
impl Process {
    /// By its handle, so that it cannot hit another process that has since been given its id.
    fn kill(&self) {
        let handle = self.handle.as_raw_fd();
        // SAFETY: the call takes a descriptor that we own, and a null pointer.
        unsafe {
            libc::syscall(
                libc::SYS_pidfd_send_signal,
                handle,
                libc::SIGKILL,
                0_usize,
                0,
            )
        };
    }

    fn open(pid: i32) -> Option<Self> {
        // SAFETY: the call takes only integers.
        let descriptor = unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) };
        let descriptor = i32::try_from(descriptor).ok().filter(|it| *it >= 0)?;
        // SAFETY: the call has returned a new descriptor, which nothing else owns.
        let handle = unsafe { OwnedFd::from_raw_fd(descriptor) };
        // SAFETY: the `AsyncFd` owns the descriptor, which so stays open and the same for its whole life.
        let handle = unsafe { AsyncFd::register_with_interest(handle, Interest::READABLE) }.ok()?;
        Some(Self { pid, handle })
    }
}

async fn ended(process: &Option<Process>) {
    if let Some(process) = process {
        let _ = process.handle.readable().await;
    }
}

/// `None` at the end of the stream. Lines that are no event are passed over. Safe to cancel.
async fn next_event(
    channel: &mut BufReader<Take<UnixStream>>,
    line: &mut Vec<u8>,
) -> Option<Event> {
    loop {
        channel
            .read_until(b'\n', line)
            .await
            .ok()
            .filter(|&length| length > 0)?;
        if let Ok(event) = serde_json::from_slice(&std::mem::take(line)) {
            return Some(event);
        }
    }
}

pub fn runner_failure(cause: &str) -> Error {
    Error::Failed(format!(
        "a run gave no result, because {}",
        brief(cause, 300)
    ))
}
