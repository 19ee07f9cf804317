//! The messages between the supervisor and the runner for a project, as `protocol` has for snippets.
//!
//! The interpreter imports pytest and then *holds*: it waits for a [`Step`], forks, and lets the child
//! take it. A child can hold again further on, so work that many runs share is done once.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::sandbox::snippet::protocol::{Exception, Lines, TestResult};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    /// pytest is configured, and about to load the first of the project's files.
    BeforeImport,
    Collected,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Step<'a> {
    /// Where to hold next. With `None`, it runs the tests and exits.
    pub hold: Option<Hold>,
    /// Take the step without forking, so that threads which the project has started live on.
    pub in_place: bool,
    /// For the step that starts pytest.
    pub load: Option<&'a Load>,
    /// What to do before holding, once tracing has ended.
    pub warm: Option<&'a Warm>,
    /// Collect only these files.
    pub files: Option<&'a BTreeSet<String>>,
    /// Collect only the classes and functions that `tests` names.
    pub collect_only_named: bool,
    /// The tests to run, in this order, each with its CPU seconds.
    pub tests: &'a [(&'a str, f64)],
    /// Run all that are collected, in pytest's order.
    pub also_unnamed: bool,
    /// CPU seconds for loading, and for each test that `tests` does not name.
    pub cpu_seconds: f64,
    pub stop_at_failure: bool,
    /// Let pytest end its session, which can still fail then.
    pub to_the_end: bool,
    /// Run simple tests without pytest's hooks.
    pub direct: bool,
    /// Call them as their functions are found, without making pytest's items. They must be bare, in one file, in
    /// its order, and the first rows of each function.
    pub bare: bool,
    /// Report the lines that each test runs. On the way to a hold, make that cheap for its forks.
    pub trace: bool,
    /// Report all of the [`Summary`].
    pub measure: bool,
    /// Functions whose code is to be replaced in memory.
    pub swaps: &'a [Swap],
}

/// How the project's files are loaded.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Load {
    /// The instrumented text of test files.
    pub instrumented: BTreeMap<String, String>,
    /// Names that get a stand-in if a test imports them and they are not there.
    pub new_names: BTreeSet<String>,
    /// Report each collected test's definitions and parameters.
    pub describe: bool,
    /// Report the lines that run, from the first import on.
    pub trace: bool,
}

/// Modules to import and patterns to compile, so that no run has to.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Warm {
    pub modules: Vec<String>,
    pub patterns: Vec<(String, u32)>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Swap {
    pub file: String,
    /// The outermost function around a mutant, with its classes' headers and on its own lines.
    pub source: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// This process now waits for a step.
    Holding(i32),
    /// This process has taken the step.
    Running(i32),
    /// A file or a folder could not be collected.
    Uncollectable {
        file: String,
        error: Exception,
    },
    Collected(Collection),
    Started(String),
    Ended(TestResult),
    /// The CPU allowance is used up. These are the `while` loops that the run is in.
    Slow(Vec<(String, u32)>),
    Finished(Summary),
    /// pytest ended before it had collected, or the runner cannot take the step.
    Failed(String),
    /// From a holder: this child of its has ended, with this wait status.
    Exited(i32, i32),
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Collection {
    pub items: Vec<Item>,
    /// Files that skip themselves whole, with the reason.
    pub skipped: Vec<(String, String)>,
    pub threads: u32,
}

/// A file and a qualified name in it.
pub type Definition = (String, String);

#[derive(Debug, Clone, Default, Deserialize)]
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
    /// It has the same outcome without pytest's hooks.
    pub is_simple: bool,
    /// It is simple, and a function that takes nothing but its parameters.
    pub is_bare: bool,
    /// One of its fixtures, other than pytest's own, outlives it.
    pub shares_a_fixture: bool,
    /// `-m`, `-k` or a plugin has left it out.
    pub is_deselected: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub memory_bytes: u64,
    /// pytest's own, if the run went to the end.
    pub exit_status: i32,
    /// Lines that ran on import or in a fixture that tests share, if they were traced.
    pub shared_lines: Lines,
    /// A process was started there.
    pub shared_spawned: bool,
    /// The time that those fixtures took.
    pub shared_seconds: f64,
    /// The regular expressions that were compiled, with their flags.
    pub patterns: Vec<(String, u32)>,
    /// Each module that was loaded, with its file: relative if in the copy, else absolute.
    pub modules: Vec<(String, String)>,
}
