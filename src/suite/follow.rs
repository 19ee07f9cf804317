//! Follows one step to its end: gathers its events into a transcript, and holds it to its time.

use std::time::{Duration, Instant};

use super::file_watch::FileWatch;
use super::transcript::{Ending, Stopped, Transcript};
use crate::common::error::Result;
use crate::common::monitor::Cancel;
use crate::judge::facts::{Hindrances, Stop};
use crate::sandbox::project::protocol::{Event, Order, Step};
use crate::sandbox::results::{EVERYTHING, Processes, TestResult, stop_of};
use crate::sandbox::{Wait, Worker};

/// How long a step may take. In each method, a `test` of `None` means loading.
pub trait Timeouts {
    fn cpu(&self, test: Option<&str>) -> Duration;

    fn wall(&self, test: Option<&str>) -> Duration;

    /// Whether a run that has used up its CPU time inside these `while` loops should be ended now,
    /// rather than at the wall limit.
    fn is_endless(&self, _loops: &[(String, u32)]) -> bool {
        true
    }
}

impl Timeouts for Duration {
    fn cpu(&self, _: Option<&str>) -> Duration {
        *self
    }

    fn wall(&self, _: Option<&str>) -> Duration {
        *self
    }
}

/// Is told of a session's work as it goes on.
pub trait Onlooker: Send + Sync {
    fn collected(&self, loaded: &Transcript);

    /// `pid` is the process that has run it.
    fn test_ended(&self, pid: i32, result: &TestResult);
}

/// What has become of the process that took the step.
pub enum Followed {
    Holds(i32),
    Exited,
    /// It is out of time, and must be killed.
    StillRuns(i32),
    /// A process that was holding has gone, so the worker is of no more use.
    WorkerLost,
}

pub struct Follower<'a> {
    worker: &'a mut Worker,
    timeouts: &'a dyn Timeouts,
    cancel: &'a Cancel,
    /// Set if the step watches files. The inner `None` means that the system would not.
    file_watch: Option<Option<FileWatch>>,
    onlooker: Option<&'a dyn Onlooker>,
    transcript: Transcript,
    pid: i32,
    test: Option<String>,
    /// What the running test has told of so far, for the case that it gives no result.
    hindrances: Hindrances,
    deadline: Instant,
    /// The time spent waiting for a core that has been given back so far.
    excused: Duration,
}

impl<'a> Follower<'a> {
    pub fn new(
        worker: &'a mut Worker,
        timeouts: &'a dyn Timeouts,
        cancel: &'a Cancel,
        file_watch: Option<Option<FileWatch>>,
        onlooker: Option<&'a dyn Onlooker>,
    ) -> Self {
        Self {
            worker,
            timeouts,
            cancel,
            file_watch,
            onlooker,
            transcript: Transcript::default(),
            pid: 0,
            test: None,
            hindrances: Hindrances::default(),
            deadline: Instant::now() + timeouts.wall(None),
            excused: Duration::ZERO,
        }
    }

    pub fn follow(mut self, order: Order<'_>) -> Result<(Transcript, Followed)> {
        let started = Instant::now();
        self.worker.take_output();
        self.worker.send(&order);
        loop {
            let followed = match self.worker.wait(self.deadline, self.cancel)? {
                Wait::Event(event) => self.on_event(*event),
                Wait::Deadline => self.on_deadline(),
                Wait::Gone(total) => {
                    self.stop(total.map_or(Stop::Signal(libc::SIGKILL), Stop::Over));
                    Some(Followed::WorkerLost)
                }
            };
            if let Some(followed) = followed {
                self.transcript.elapsed = started.elapsed();
                if let (Some(onlooker), Step::Collect { .. }) = (self.onlooker, order.step) {
                    onlooker.collected(&self.transcript);
                }
                return Ok((self.transcript, followed));
            }
        }
    }

    fn on_event(&mut self, event: Event) -> Option<Followed> {
        match event {
            Event::Running(pid) => self.pid = pid,
            Event::Holding(pid) => return Some(Followed::Holds(pid)),
            Event::Unloadable(error) => self.transcript.load_errors.push(*error),
            Event::Collected(collection) => self.transcript.collection = Some(collection),
            Event::Described(loaded) => self.transcript.loaded = Some(*loaded),
            Event::Started(id) => self.begin_test(id),
            Event::Ended(result) => self.end_test(*result),
            Event::Observed(observed) => self.transcript.observed.push(*observed),
            Event::Pausing(()) => self.worker.send(&()),
            Event::Denied(error) => self.hindrances.add_denial(error),
            Event::Signalling(()) => self.hindrances.has_sent_a_signal = true,
            Event::Slow(loops) if self.timeouts.is_endless(&loops) => {
                self.stop(Stop::OutOfCpu(self.timeouts.cpu(self.test.as_deref())));
                return Some(Followed::StillRuns(self.pid));
            }
            Event::Slow(_) => {}
            Event::Finished(summary) => self.transcript.ending = Ending::Finished(summary),
            Event::GaveUp(why) => {
                let printed = self.worker.take_output();
                self.transcript.ending =
                    Ending::GaveUp(format!("{}\n{why}", printed.trim()).trim().to_owned());
            }
            Event::Exited { pid, status } => {
                self.stop(stop_of(status));
                return Some(if pid == self.pid {
                    Followed::Exited
                } else {
                    Followed::WorkerLost
                });
            }
        }
        None
    }

    fn begin_test(&mut self, id: String) {
        if let Some(watch) = &self.file_watch {
            // Whatever has been opened since the last test ended is no test's.
            watch.as_ref().map(FileWatch::take);
            self.worker.send(&());
        }
        self.deadline = Instant::now() + self.timeouts.wall(Some(&id));
        self.test = Some(id);
        self.hindrances = Hindrances::default();
    }

    fn end_test(&mut self, mut result: TestResult) {
        match self.file_watch.as_ref().map(|watch| watch.as_ref()?.take()) {
            Some(Some(opened)) => {
                result.trace.files.extend(opened.files);
                // The watchdog opens every folder as it measures the copy. So this counts only where
                // Python's own account of what was listed cannot be whole.
                if result.trace.processes == Processes::Untraced {
                    result.trace.folders.extend(opened.folders);
                }
                if opened.has_changed {
                    result.trace.writes.insert(EVERYTHING.into());
                }
            }
            // Python's own opens are known all the same, but not those of another program.
            Some(None) => {
                result.trace.may_open_any_file = result.trace.processes == Processes::Untraced
            }
            None => {}
        }
        if let Some(onlooker) = self.onlooker {
            onlooker.test_ended(self.pid, &result);
        }
        self.transcript.results.push(result);
    }

    /// Time spent waiting for a core is given back, up to ten times the limit.
    fn on_deadline(&mut self) -> Option<Followed> {
        let limit = self.timeouts.wall(self.test.as_deref());
        let owed = Worker::time_kept_waiting(self.pid).saturating_sub(self.excused);
        if owed < Duration::from_millis(50) || self.excused > limit * 10 {
            self.stop(Stop::OutOfTime(limit));
            return Some(Followed::StillRuns(self.pid));
        }
        self.deadline = Instant::now() + owed;
        self.excused += owed;
        None
    }

    /// It changes nothing if the step has already said how it ended.
    fn stop(&mut self, stop: Stop) {
        if matches!(self.transcript.ending, Ending::Holding) {
            self.transcript.ending = Ending::Stopped(Stopped {
                test: self.test.take(),
                stop,
                hindrances: Box::new(std::mem::take(&mut self.hindrances)),
            });
            (self.transcript.collection, self.transcript.loaded) = (None, None);
        }
    }
}
