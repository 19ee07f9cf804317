//! What a run reports about a test, before anyone has said what it means.
//!
//! Most of it comes from inside the sandbox, where the code under test could have written it. It is
//! trusted no further than for that run's own result.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

const MOST_DENIALS: usize = 100;

/// One test in one run.
#[derive(Debug, Clone, Default)]
pub struct Observation {
    pub outcome: Outcome,
    pub assertions: u64,
    pub hindrances: Hindrances,
    /// What the test's subprocesses wrote to stderr. `None` if it started none.
    pub subprocess_errors: Option<String>,
    pub usage: Usage,
}

#[derive(Debug, Clone, Default)]
pub enum Outcome {
    #[default]
    Passed,
    /// Skipped, an expected failure, or not among the tests of this run.
    Skipped(String),
    Raised(Exception),
    /// The process ended, or was ended, in mid-test.
    Stopped(Stop),
    /// The test's file raised this when it was imported.
    NotCollected(Exception),
    /// The test needs something that this version lacks, such as one of its parameters. The text is a clause.
    Lacking(String),
    /// The test framework itself failed, and said this.
    FrameworkFailed(String),
    /// The test could not be run at all. The text says why, in whole sentences.
    NotRun(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stop {
    /// It used up this much CPU time.
    OutOfCpu(Duration),
    /// It was still going after this long.
    OutOfTime(Duration),
    Over(Total),
    Signal(i32),
    Exit(i32),
}

/// One of the watchdog's limits on a whole run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Total {
    Processes,
    Threads,
    Memory,
    Scratch,
    Results,
}

/// What a test used. Hitting a limit on the variant shows something only if the control was far from it.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub cpu: Duration,
    pub wall: Duration,
    /// From 0 to 1.
    pub share_of_memory_limit: f64,
}

/// What may have got in a test's way, other than the code itself.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Hindrances {
    /// Errors from the system during the test, whether or not something caught them.
    pub denials: Vec<Exception>,
    /// The same, during imports and the fixtures that tests share.
    pub denials_in_set_up: Vec<Exception>,
    /// Paths in the project that a failed test looked for and did not find.
    pub missed_files: Vec<String>,
    /// Variables that the project's code looked for and did not find.
    pub missed_variables: Vec<String>,
    /// The ports of the loopback that a failed test has connected to, or tried to.
    pub called_ports: Vec<u16>,
    /// The ports that the tests themselves have bound.
    pub bound_ports: Vec<u16>,
    /// The test has sent a signal, so one that arrives may be its own.
    pub has_sent_a_signal: bool,
    /// The signals that ended processes which a failed test started.
    pub subprocess_signals: Vec<i32>,
    /// What those that failed wrote to the test's own pipes.
    pub captured_errors: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Exception {
    /// The exception, then its causes, contexts and group members.
    pub chain: Vec<Link>,
    /// The file and line of each frame in the user's own files, outermost first.
    pub places: Vec<(String, u32)>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Link {
    /// The class and its bases.
    pub types: Vec<String>,
    pub message: String,
    pub errno: Option<i32>,
    /// The code made it on purpose, as `raise` does, rather than the interpreter or a system call.
    pub by_raise: bool,
    /// It was raised in a function that starts processes.
    pub while_forking: bool,
    /// The module that it was raised in, with the address family if that was making a socket.
    pub origin: String,
}

impl Observation {
    pub fn of(outcome: Outcome) -> Self {
        Self {
            outcome,
            ..Self::default()
        }
    }

    /// Several tests that have passed, taken as one.
    pub fn of_passing<'a>(tests: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for test in tests {
            all.assertions += test.assertions;
            all.usage.cpu = all.usage.cpu.max(test.usage.cpu);
            all.usage.wall = all.usage.wall.max(test.usage.wall);
            all.usage.share_of_memory_limit = test.usage.share_of_memory_limit;
            all.hindrances
                .denials
                .extend_from_slice(&test.hindrances.denials);
            all.hindrances
                .denials_in_set_up
                .clone_from(&test.hindrances.denials_in_set_up);
        }
        all
    }

    /// Whether anything went wrong, whatever the cause.
    pub fn is_fault(&self) -> bool {
        !matches!(self.outcome, Outcome::Passed | Outcome::Skipped(_))
    }

    pub fn has_passed(&self) -> bool {
        matches!(self.outcome, Outcome::Passed)
    }

    pub fn exception(&self) -> Option<&Exception> {
        match &self.outcome {
            Outcome::Raised(error) | Outcome::NotCollected(error) => Some(error),
            _ => None,
        }
    }
}

impl Hindrances {
    /// Whether the system was short of something. Any other denial follows from the policy, and so comes every time.
    pub fn has_met_a_shortage(&self) -> bool {
        use libc::{EAGAIN, EDQUOT, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC};
        let shortages = [EAGAIN, EDQUOT, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC];
        // A thread that cannot start raises an error with no number.
        self.denials.iter().map(Exception::head).any(|denial| {
            denial.is("RuntimeError") || denial.errno.is_some_and(|it| shortages.contains(&it))
        })
    }

    /// The runner sends only a few for each test, but the code under test could send any number.
    pub fn add_denial(&mut self, denial: Exception) {
        if self.denials.len() < MOST_DENIALS {
            self.denials.push(denial);
        }
    }
}

impl Link {
    pub fn is(&self, class: &str) -> bool {
        self.types.iter().any(|name| name == class)
    }

    /// "IndexError: list index out of range".
    pub fn summary(&self) -> String {
        let class = self.types.first().map_or("Exception", String::as_str);
        if self.message.is_empty() {
            class.to_owned()
        } else {
            format!("{class}: {}", self.message)
        }
    }
}

impl Exception {
    /// Whether both are of one class, and were raised at one place.
    pub fn is_like(&self, other: &Self) -> bool {
        self.head().types == other.head().types && self.places.last() == other.places.last()
    }

    pub fn head(&self) -> Link {
        self.chain.first().cloned().unwrap_or_default()
    }

    /// Whether the interpreter ran out, whatever the code then made of that.
    pub fn is_out_of_memory(&self) -> bool {
        self.chain
            .iter()
            .any(|link| link.is("MemoryError") && !link.by_raise)
    }

    /// The module whose import failed, if that is what this is.
    pub fn missing_module(&self) -> Option<&str> {
        let head = self
            .chain
            .first()
            .filter(|head| head.is("ModuleNotFoundError"))?;
        head.message
            .strip_prefix("No module named '")?
            .split('\'')
            .next()
    }
}

impl fmt::Display for Total {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

/// A clause, such as "it is still waiting after 10s".
impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::OutOfCpu(limit) => write!(
                out,
                "it is still running after {} of CPU time",
                seconds(limit)
            ),
            Self::OutOfTime(limit) => write!(out, "it is still waiting after {}", seconds(limit)),
            Self::Over(total) => write!(out, "it passed the sandbox's limit on {total}"),
            Self::Signal(number) => {
                write!(out, "the interpreter was ended by {}", signal_name(number))
            }
            Self::Exit(status) => write!(
                out,
                "the interpreter exited in mid-run, with status {status}"
            ),
        }
    }
}

pub(super) fn signal_name(number: i32) -> &'static str {
    nix::sys::signal::Signal::try_from(number).map_or("a signal", |signal| signal.as_str())
}

/// To a tenth of a second, since a limit that follows from a measurement differs from run to run.
fn seconds(time: Duration) -> String {
    format!("{}s", (time.as_secs_f64() * 10.0).round() / 10.0)
}
