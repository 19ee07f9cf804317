//! What the runner reports of the state that loading has made, and that tests have left behind.
//!
//! Its digests can be compared only with those of another fork of the same process.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::sandbox::results::{Lines, Trace};

/// What some tests have left behind for those that were skipped between and after them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Leftovers {
    pub looks: Vec<Look>,
    /// What could not be read, as a clause.
    pub doubt: Option<String>,
    /// What the tests that meet the mutant have used.
    pub trace: Trace,
    /// What ran in shared fixtures, and in the tests that only set up state. The looks leave out what that has changed.
    pub lines_of_set_up: Lines,
    /// The positions in [`Loaded::globals`] of those whose objects the changed state refers to.
    pub globals_met: BTreeSet<usize>,
}

/// A digest of all the state that has changed since the look before.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Look {
    /// The test that has just run.
    pub after: String,
    pub digest: String,
}

/// All that importing the project and collecting its tests has made.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Loaded {
    /// Their ids, in order.
    pub tests: Vec<String>,
    pub globals: Vec<Global>,
    /// A digest of the libraries with all that they lead to, the settings of the process and the shared folders.
    pub rest: String,
    /// The names that the project's hooks for its test framework have used, their own included,
    /// and those of its fixtures.
    pub names_for_the_framework: BTreeSet<String>,
    /// What could not be read, as a clause.
    pub doubt: Option<String>,
}

/// A global of one of the project's modules.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Global {
    pub module: String,
    pub file: String,
    pub name: String,
    /// It covers the objects that this global is the first to lead to.
    pub digest: String,
    /// The positions of the globals that the other objects belong to.
    pub leads_to: Vec<usize>,
}
