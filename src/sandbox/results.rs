//! What the runner reports of each test, for snippets and projects alike.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use crate::judge::facts::{Exception, Hindrances, Observation, Outcome, Stop, Usage};

/// In a trace's `writes`, state that any code may read without naming it.
pub const EVERYTHING: &str = "*";
/// In a trace's `writes`, the generator of Python's `random` module, once a test has seeded it.
pub const RANDOM: &str = "random";
/// In a trace's `globals_read`, the file of names that may have been read in any.
pub const ANY_FILE: &str = "*";
/// More than a run can really make, and few enough that a sum cannot overflow.
const MOST_ASSERTIONS: u64 = 1 << 40;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct TestResult {
    pub id: String,
    pub assertions: u64,
    /// More than one, or any in a test that passed, means that something caught them.
    pub failed_assertions: u64,
    pub error: Option<Exception>,
    pub skipped: Option<String>,
    pub hindrances: Hindrances,
    /// What it wrote to stderr, if it failed under pytest.
    pub stderr: String,
    /// For a snippet: its top level failed only because a test that it called did.
    pub from_test: bool,
    /// For a snippet: its row's parameters.
    pub parameters: String,
    /// The rest is reported only for a project's tests.
    #[serde(rename = "cpu_seconds", deserialize_with = "seconds")]
    pub cpu: Duration,
    #[serde(rename = "wall_seconds", deserialize_with = "seconds")]
    pub wall: Duration,
    pub trace: Trace,
}

/// What a test used. Only `processes` is known unless the run was traced.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// The project's lines that it ran, in its subprocesses too.
    pub lines: Lines,
    /// The globals, attributes and fixtures that its code names.
    pub reads: BTreeSet<String>,
    /// By file, the globals that it read from outside their modules, if those were watched.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub globals_read: BTreeMap<String, BTreeSet<String>>,
    /// The names through which the lasting state that it changed can be reached. `*` stands for state
    /// that needs no name, such as the environment or a file, and comes with a phrase that says which.
    pub writes: BTreeSet<String>,
    pub fills_a_cache: bool,
    /// As `writes`, for the caches that it filled with the project's own work. `*` stands for a module
    /// that it was the first to import.
    pub caches: BTreeSet<String>,
    /// The first line of each function whose defaults it looked at, as `inspect.signature` does.
    pub signatures_read: Lines,
    /// The first line of each function whose code it took as data, as a compiler such as numba does.
    pub code_read: Lines,
    /// The project's Python files that it read as text.
    pub sources_read: BTreeSet<String>,
    /// The project's files that it opened or looked for.
    pub files: BTreeSet<String>,
    /// Its opens could not all be seen.
    pub may_open_any_file: bool,
    /// The project's folders that it listed.
    pub folders: BTreeSet<String>,
    pub processes: Processes,
    /// If calls were watched: the project's functions that it ran, and the plain values that it passed to them.
    pub functions: BTreeSet<String>,
    pub inputs: BTreeSet<String>,
}

/// Line numbers, by file.
pub type Lines = BTreeMap<String, BTreeSet<u32>>;

pub fn has_any(all: &Lines, file: &str, lines: RangeInclusive<u32>) -> bool {
    !lines.is_empty()
        && all
            .get(file)
            .is_some_and(|of_file| of_file.range(lines).next().is_some())
}

/// The processes that a test started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Processes {
    #[default]
    None,
    /// Each of them has reported what it did.
    Traced,
    /// One has not, so the test may have run any of the code.
    Untraced,
}

/// A source or a test file raised an error as it was loaded.
#[derive(Debug, Clone, Deserialize)]
pub struct LoadError {
    /// For a project, it may be a folder, or empty if nothing could load.
    pub file: String,
    pub error: Exception,
    pub hindrances: Hindrances,
}

impl Trace {
    /// Adds the lines, names and files that `other` has used.
    pub fn add_uses(&mut self, other: Self) {
        for (file, lines) in other.lines {
            self.lines.entry(file).or_default().extend(lines);
        }
        for (file, names) in other.globals_read {
            self.globals_read.entry(file).or_default().extend(names);
        }
        self.reads.extend(other.reads);
        self.sources_read.extend(other.sources_read);
        self.files.extend(other.files);
        self.folders.extend(other.folders);
        self.may_open_any_file |= other.may_open_any_file;
        self.processes = self.processes.max(other.processes);
    }
}

impl TestResult {
    pub fn observation(&self) -> Observation {
        let outcome = match (&self.error, &self.skipped) {
            (Some(error), _) => Outcome::Raised(error.clone()),
            (None, Some(why)) => Outcome::Skipped(why.clone()),
            (None, None) => Outcome::Passed,
        };
        Observation {
            outcome,
            assertions: self.assertions.min(MOST_ASSERTIONS),
            hindrances: self.hindrances.clone(),
            subprocess_errors: (self.trace.processes != Processes::None)
                .then(|| self.stderr.clone()),
            usage: Usage {
                cpu: self.cpu,
                wall: self.wall,
                ..Usage::default()
            },
        }
    }
}

impl LoadError {
    /// `outcome` says what the error means for the test in question.
    pub fn observation(&self, outcome: fn(Exception) -> Outcome) -> Observation {
        Observation {
            hindrances: self.hindrances.clone(),
            ..Observation::of(outcome(self.error.clone()))
        }
    }
}

/// How a process ended, from its wait status.
pub fn stop_of(wait_status: i32) -> Stop {
    let status = ExitStatus::from_raw(wait_status);
    status
        .signal()
        .map_or(Stop::Exit(status.code().unwrap_or(-1)), Stop::Signal)
}

/// The number comes from inside the sandbox, so it is kept to a range that is safe to multiply.
pub(super) fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let seconds = f64::deserialize(input)?.clamp(0.0, 1e6);
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}
