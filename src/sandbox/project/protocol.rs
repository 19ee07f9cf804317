//! The messages between the supervisor and the runner for a project: one JSON object a line.
//!
//! The interpreter imports the test framework and then *holds*: it waits for a [`Step`], forks, and
//! lets the child take it. The child can hold again further on, so work that many runs share is done once.
//!
//! ```text
//! Started --Configure--> BeforeImport --Collect--> Collected --Run--> exit
//!                                     \--CollectAndRun, CallBare or Observe--> exit
//!                                     \--ImportUpTo--> BeforeModule --CollectAndRun or CallBare--> exit
//!
//! BeforeImport or BeforeModule --Describe--> Described --Run--> exit
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};

use super::leftovers::{Leftovers, Loaded};
use crate::judge::facts::Exception;
use crate::judge::rows::Row;
use crate::sandbox::observing::{Observed, Task};
use crate::sandbox::results::{LoadError, TestResult, Trace, seconds};

/// A place where a process waits for a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    /// The framework is imported, and has read no settings yet.
    Started,
    /// It is configured, and about to load the first of the project's files.
    BeforeImport,
    /// It is in the middle of collecting, and about to load one module for the first time.
    BeforeModule,
    Collected,
    /// It has collected the tests, perhaps with a mutant, and is good for one run.
    Described,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Order<'a> {
    pub process: Process,
    pub step: &'a Step<'a>,
}

/// Which process takes a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Process {
    /// A fork of the one that holds, which goes on holding.
    Fork,
    /// The one that holds. That saves a fork, and keeps the threads that the project has started.
    Same,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Step<'a> {
    /// Read the settings, and hold before the first import. Only `files` may be collected later.
    Configure {
        load: &'a Load,
        files: Files<'a>,
    },
    /// Do now what every fork would repeat, and hold again.
    WarmUp {
        warm: &'a Warm,
    },
    /// Begin to collect, and hold just before `file` is loaded. Only pytest can narrow a collection from there.
    ImportUpTo {
        collect: Collect<'a>,
        file: &'a str,
    },
    /// Import the project, describe its tests, and hold.
    Collect {
        collect: Collect<'a>,
        detail: Detail,
    },
    /// Import the project, collect its tests, report all that has been [`Loaded`], and hold.
    Describe {
        collect: Collect<'a>,
    },
    /// Run collected tests, after putting a mutant into memory if there is one.
    Run {
        run: Run<'a>,
        swap: Option<&'a Swap>,
    },
    CollectAndRun {
        collect: Collect<'a>,
        run: Run<'a>,
    },
    /// Call tests as their functions are found, without making pytest's items. They must need
    /// [`Needs::Nothing`], be in one file and in its order, and be the first rows of each function.
    CallBare {
        collect: Collect<'a>,
        run: Run<'a>,
    },
    /// As `CollectAndRun`, with a task of the search for a missing test.
    Observe {
        collect: Collect<'a>,
        run: Run<'a>,
        task: &'a Task<'a>,
    },
}

/// The test files to collect. `None` is all that the framework finds.
pub type Files<'a> = Option<&'a BTreeSet<String>>;

/// How the project's files are loaded.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Load {
    /// The instrumented text of test files.
    pub instrumented: BTreeMap<String, String>,
    /// Names that get a stand-in if a test imports them and they are not there.
    pub new_names: BTreeSet<String>,
    /// For pytest, in place of the session's own.
    pub arguments: Option<Vec<String>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Collect<'a> {
    pub files: Files<'a>,
    /// If there are any, only the functions of these tests are made into items, which is quicker.
    pub only: Vec<&'a str>,
    #[serde(rename = "cpu_seconds", serialize_with = "as_seconds")]
    pub cpu: Duration,
    pub watch: Watch,
}

/// What to say of each collected test.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    /// Its function, classes, fixtures and parameters. Deselected tests are listed too.
    Ingredients,
    /// How much of the framework it needs.
    Needs,
}

#[derive(Debug, Clone, Serialize)]
pub struct Run<'a> {
    pub tests: Vec<Planned<'a>>,
    /// With [`Watch::Leftovers`] or [`Watch::FirstTest`], those of them that only set up state for the others.
    pub setting_up: Vec<&'a str>,
    pub extent: Extent<'a>,
    pub on_failure: OnFailure,
    pub protocol: Protocol,
    pub watch: Watch,
    pub modules: Modules,
    pub summary: SummaryKind,
}

/// Whether the project's modules are to report which of their globals are read.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Modules {
    Untouched,
    /// It changes their class, which a test could notice.
    Watched,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Planned<'a> {
    pub id: &'a str,
    /// After this much, the runner reports [`Event::Slow`].
    #[serde(rename = "cpu_seconds", serialize_with = "as_seconds")]
    pub cpu: Duration,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent<'a> {
    /// The planned tests, in that order.
    Listed,
    /// What the framework itself would run, to the end of its session. A mutant can change a test's
    /// id, so that includes tests which are not planned: those get `cpu`.
    Suite {
        left_out: Vec<&'a str>,
        #[serde(rename = "cpu_seconds", serialize_with = "as_seconds")]
        cpu: Duration,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    Stop,
    GoOn,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// Every test goes through the framework's hooks.
    #[default]
    Hooks,
    /// Tests that do not need the hooks are called without them, which is several times quicker.
    Direct,
}

/// What to report of each test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Watch {
    /// Each test's result, with what may have hindered it.
    Outcomes,
    /// That, the project's functions that it runs, and the values that it passes to them.
    Calls,
    /// Its result, the lines that it runs, and the names and files that it uses.
    Lines,
    /// As `Lines` up to the first test that does more than set up state, and as `Outcomes` for the
    /// rest. If that test fails, it is run and reported a second time.
    FirstTest,
    /// As `Lines`, and the state that it writes. After each [`Event::Started`], the runner waits for a line in reply.
    Everything,
    /// Its result and its lines. The summary then has the [`Leftovers`] of the run, if every test has passed.
    Leftovers,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SummaryKind {
    /// Only the exit status and the memory used.
    Brief,
    Full,
}

/// Modules to import and patterns to compile, so that no run has to.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Warm {
    pub modules: Vec<String>,
    pub patterns: Vec<(String, u32)>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Swap {
    Code {
        file: String,
        /// The outermost function around a mutant, with its classes' headers and on its own lines.
        source: String,
    },
    Default {
        file: String,
        /// The function's first, which may be a decorator's.
        line: u32,
        parameter: String,
        /// The source of a literal.
        value: String,
    },
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// This process now waits for a step.
    Holding(i32),
    /// This process has taken the step.
    Running(i32),
    Unloadable(Box<LoadError>),
    Collected(Collection),
    Described(Box<Loaded>),
    Started(String),
    Ended(Box<TestResult>),
    Observed(Box<Observed>),
    /// With [`Watch::Everything`], the last test has ended, and the runner waits for a line in reply.
    Pausing(()),
    /// The running test has met what may be a denial. It comes at once, in case the test never ends.
    Denied(Exception),
    /// The running test is about to send a signal.
    Signalling(()),
    /// The CPU allowance is used up. These are the file and line of each `while` that the run is in.
    Slow(Vec<(String, u32)>),
    Finished(Box<Summary>),
    /// The framework ended before it had collected, or the runner cannot take the step.
    GaveUp(String),
    /// From a process that holds: its child has ended, with this wait status.
    Exited {
        pid: i32,
        status: i32,
    },
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Collection {
    pub items: Vec<Item>,
    pub skipped: Vec<SkippedFile>,
    pub threads: u32,
    /// With [`Watch::Everything`], that of the loading.
    #[serde(default)]
    pub summary: Option<Box<Summary>>,
}

/// A test file that skips itself whole.
#[derive(Debug, Clone, Deserialize)]
pub struct SkippedFile {
    pub id: String,
    pub reason: String,
}

/// A file and a qualified name in it.
pub type Definition = (String, String);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    pub id: String,
    pub file: String,
    /// The test function. `None` for doctests and other plugins' items.
    pub function: Option<Definition>,
    /// Its class and that one's bases.
    pub classes: Vec<Definition>,
    pub fixtures: Vec<Definition>,
    /// Its parameters, written the same way in every process.
    pub parameters: String,
    /// For a doctest, which has no function: where its text starts.
    #[serde(rename = "line")]
    pub doctest_line: Option<u32>,
    /// `-m`, `-k` or a plugin has left it out.
    pub is_deselected: bool,
    pub needs: Needs,
    /// One of its fixtures, other than pytest's own, outlives it.
    pub shares_a_fixture: bool,
}

/// How much of the framework a test needs in order to have its usual outcome.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Needs {
    #[default]
    Hooks,
    Fixtures,
    /// It is a function that takes only its parameters.
    Nothing,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub memory_bytes: u64,
    /// The framework's own, if the run went to the end of its session.
    pub exit_status: i32,
    /// What ran on import, or in a fixture that tests share.
    pub shared: Trace,
    /// The part of that which came after loading. It is known if every one of the [`Modules`] was watched.
    pub shared_after_loading: Option<Trace>,
    /// The time that those fixtures took.
    #[serde(rename = "shared_seconds", deserialize_with = "seconds")]
    #[serde(serialize_with = "as_seconds")]
    pub shared_time: Duration,
    /// Every file of the project that Python opened or looked for.
    pub files: BTreeSet<String>,
    pub import_reads: Vec<ImportRead>,
    /// The regular expressions that were compiled, with their flags.
    pub patterns: Vec<(String, u32)>,
    pub modules: Vec<LoadedModule>,
    #[serde(skip_serializing)]
    pub leftovers: Option<Leftovers>,
}

/// A data file or a folder that was read while the tests were being collected.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ImportRead {
    pub path: String,
    /// The Python file that read it.
    pub file: String,
    /// The line of the top-level statement that did, or 0 if a hook did on that file's behalf.
    pub line: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LoadedModule {
    pub name: String,
    /// Relative if it is in the copy, else absolute.
    pub file: String,
}

impl Item {
    pub fn row(&self) -> Row<'_> {
        Row {
            id: &self.id,
            parameters: &self.parameters,
        }
    }
}

impl<'a> Run<'a> {
    /// These tests, in this order and through the framework's hooks, for their outcomes alone.
    pub fn of(tests: Vec<Planned<'a>>) -> Self {
        Self {
            tests,
            setting_up: Vec::new(),
            extent: Extent::Listed,
            on_failure: OnFailure::GoOn,
            protocol: Protocol::Hooks,
            watch: Watch::Outcomes,
            modules: Modules::Untouched,
            summary: SummaryKind::Brief,
        }
    }
}

impl Step<'_> {
    /// Where a process that takes this step from `from` holds next, if all goes well.
    pub fn next_hold(&self, from: Hold) -> Option<Hold> {
        match self {
            Self::Configure { .. } => Some(Hold::BeforeImport),
            Self::WarmUp { .. } => Some(from),
            Self::ImportUpTo { .. } => Some(Hold::BeforeModule),
            Self::Collect { .. } => Some(Hold::Collected),
            Self::Describe { .. } => Some(Hold::Described),
            Self::Run { .. }
            | Self::CollectAndRun { .. }
            | Self::CallBare { .. }
            | Self::Observe { .. } => None,
        }
    }

    pub fn run(&self) -> Option<&Run<'_>> {
        match self {
            Self::Run { run, .. }
            | Self::CollectAndRun { run, .. }
            | Self::CallBare { run, .. }
            | Self::Observe { run, .. } => Some(run),
            Self::Configure { .. }
            | Self::WarmUp { .. }
            | Self::ImportUpTo { .. }
            | Self::Collect { .. }
            | Self::Describe { .. } => None,
        }
    }
}

fn as_seconds<S: Serializer>(time: &Duration, output: S) -> Result<S::Ok, S::Error> {
    output.serialize_f64(time.as_secs_f64())
}
