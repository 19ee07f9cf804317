//! The messages between the supervisor and the runner: one JSON object a line. Once a job has
//! started, user code could have written any of them, so they are bounded and never trusted further
//! than for that run's own result.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::judge::facts::{Exception, Stop};
use crate::python::mutants::pieces::{MutatedPiece, Source};
use crate::sandbox::observing::{Observed, Task};
use crate::sandbox::results::{LoadError, TestResult, seconds};

pub const CODE_FILE: &str = "code_under_test.py";
pub const TEST_FILE: &str = "test_code.py";
pub const TOP_LEVEL: &str = "(top level)";

/// One run of a snippet. The two sides' jobs differ only in `code`.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Job<'a> {
    pub code: &'a str,
    #[serde(flatten)]
    pub test: &'a PreparedTest,
    /// Tests that an earlier run has dealt with.
    pub skip: &'a [String],
    /// Whether to report which lines of the code ran.
    pub trace: bool,
    /// Whether to leave out the tests after one that fails.
    pub stop_at_failure: bool,
    /// Mutants to run in turn, in place of `code`.
    pub batch: Option<&'a Batch<'a>>,
    /// Set in the search for a missing test.
    pub task: Option<&'a Task<'a>>,
    /// A CPU limit below the policy's.
    #[serde(skip)]
    pub cpu: Option<Duration>,
}

#[derive(Debug, Serialize)]
pub struct Batch<'a> {
    /// The unchanged code.
    pub pieces: Vec<Source>,
    /// The real modules that the sources import. The batch ends early if a mutant changes one.
    pub libraries: &'a [&'a str],
    pub mutants: Vec<MutatedPiece>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct PreparedTest {
    /// With its assertions instrumented.
    pub test: String,
    pub plain_test: String,
    pub definitions: BTreeSet<String>,
    pub helpers: BTreeSet<String>,
    pub called_by_hand: Vec<(String, u32)>,
    pub aliases: BTreeMap<String, BTreeSet<String>>,
    /// The globals of both versions of the code.
    pub code_names: BTreeSet<String>,
    /// The packages that any of the sources imports.
    pub imports: BTreeSet<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The child is confined. It sends this, with its process id, before it reads a job.
    Ready(i32),
    /// The runner itself cannot go on, which is no evidence about the code.
    Failed(String),
    Unloadable(Box<LoadError>),
    Started(String),
    Ended(Box<TestResult>),
    Observed(Box<Observed>),
    /// The running test has met what may be a denial. It comes at once, in case the test never ends.
    Denied(Exception),
    /// The running test is about to send a signal.
    Signalling(()),
    /// In a batch, this follows the events of each mutant. Tests that pass are not reported there.
    MutantEnded(()),
    Finished(Finished),
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Finished {
    #[serde(rename = "cpu_seconds", deserialize_with = "seconds")]
    pub cpu: Duration,
    /// The modules that stood for the code.
    pub aliases: Vec<String>,
    pub lines_run: BTreeSet<u32>,
}

/// How a run ended, as the supervisor saw it.
#[derive(Debug, Clone)]
pub enum Ending {
    Finished(Finished),
    Stopped(Stop),
}

#[derive(Debug, Clone)]
pub struct Run {
    pub events: Vec<Event>,
    pub ending: Ending,
    pub output: String,
    /// Not counting time spent waiting for a core.
    pub elapsed: Duration,
    /// The most that it added to its template's, if any of the runs beside it ran out of memory.
    pub address_space: u64,
}

impl Run {
    pub fn has_fault(&self) -> bool {
        let is_fault = |event: &Event| match event {
            Event::Ended(result) => result.error.is_some(),
            other => matches!(other, Event::Unloadable(_)),
        };
        matches!(self.ending, Ending::Stopped(_)) || self.events.iter().any(is_fault)
    }

    pub fn ran_out_of_memory(&self) -> bool {
        let has_run_out = |result: &TestResult| {
            result
                .error
                .as_ref()
                .is_some_and(Exception::is_out_of_memory)
        };
        self.events
            .iter()
            .any(|event| matches!(event, Event::Ended(result) if has_run_out(result)))
    }
}
