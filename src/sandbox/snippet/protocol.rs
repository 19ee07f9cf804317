//! The messages between the supervisor and the runner: one JSON object a line. Once a job has
//! started, user code could have written any of them, so they are bounded and never trusted further
//! than for that run's own result.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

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
    /// A CPU limit below the policy's.
    #[serde(skip)]
    pub cpu: Option<Duration>,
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
    Unloadable {
        file: String,
        error: Exception,
    },
    Started(String),
    Ended(TestResult),
    Finished(Finished),
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct TestResult {
    pub id: String,
    pub assertions: u64,
    /// More than one, or any in a test that passed, means that something caught them.
    pub failed_assertions: u64,
    pub error: Option<Exception>,
    pub skipped: Option<String>,
    /// The top level failed only because a test that it called did.
    #[serde(default)]
    pub from_test: bool,
    /// The rest is reported only for a project's tests.
    #[serde(default)]
    pub cpu_seconds: f64,
    #[serde(default)]
    pub wall_seconds: f64,
    /// It started another process.
    #[serde(default)]
    pub spawned: bool,
    /// What it wrote to stderr, if it failed.
    #[serde(default)]
    pub stderr: String,
    /// The project's lines that it ran, if they were traced.
    #[serde(default)]
    pub lines: Lines,
}

/// Line numbers, by file.
pub type Lines = BTreeMap<String, BTreeSet<u32>>;

#[derive(Debug, Clone, Deserialize)]
pub struct Exception {
    /// The exception, then its causes, contexts and group members.
    pub chain: Vec<Link>,
    /// The frames in the user's own files, outermost first.
    pub places: Vec<(String, u32)>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Link {
    /// The class and its bases.
    pub types: Vec<String>,
    pub message: String,
    pub errno: Option<i32>,
    /// A `raise` statement made it, rather than the interpreter or a system call.
    pub by_raise: bool,
    /// The module that it was raised in, with the address family if that was making a socket.
    pub origin: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Finished {
    pub cpu_seconds: f64,
    /// The modules that stood for the code.
    pub aliases: Vec<String>,
    pub lines_run: BTreeSet<u32>,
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

impl std::fmt::Display for Total {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(out)
    }
}

/// How a run ended, as the supervisor saw it.
#[derive(Debug, Clone)]
pub enum Ending {
    Finished(Finished),
    OutOfCpu,
    OutOfTime,
    Over(Total),
    /// The interpreter stopped without reporting, in this way.
    Crashed(String),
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

impl Link {
    pub fn is(&self, class: &str) -> bool {
        self.types.iter().any(|name| name == class)
    }
}

impl Exception {
    /// Whether the interpreter ran out, whatever the code then made of that.
    pub fn is_out_of_memory(&self) -> bool {
        self.chain
            .iter()
            .any(|link| link.is("MemoryError") && !link.by_raise)
    }
}

impl Run {
    pub fn ran_out_of_memory(&self) -> bool {
        self.events.iter().any(
            |event| matches!(event, Event::Ended(TestResult { error: Some(error), .. }) if error.is_out_of_memory()),
        )
    }
}
