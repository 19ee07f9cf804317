//! What one run of tests with a mutant is to be.

use std::collections::BTreeSet;
use std::fmt;

use super::site::Site;
use crate::common::text::count;
use crate::judge::facts::Usage;
use crate::project::copy::Overlay;
use crate::sandbox::project::protocol::{OnFailure, Watch};
use crate::suite::record::{Record, TestId};

/// Where a mutant's run starts from, from the quickest to the surest. The mutant is on disk in each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Start {
    /// From the collected tests, with its function's code or its default replaced. That is blind to what has run by then.
    Swap,
    /// From before the project's first import.
    Import,
    /// The framework starts anew, and nothing is left out.
    Fresh,
}

/// Which tests to run.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Tests {
    /// These, in this order.
    Listed(Vec<TestId>),
    /// What the framework itself would run, except for these.
    SuiteWithout(BTreeSet<TestId>),
}

/// One run.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    /// For `--verbose`.
    pub purpose: &'a str,
    pub start: Start,
    pub mutant: Option<&'a Site>,
    pub tests: &'a Tests,
    pub on_failure: OnFailure,
    pub watch: Watch,
    /// With [`Watch::Leftovers`] or [`Watch::FirstTest`], the tests that only set up state for the others.
    pub setting_up: &'a [TestId],
    /// The most that a test used when these same tests ran without a mutant, if they have.
    pub control_usage: Usage,
}

impl Start {
    /// The next that takes fewer shortcuts, if there is one.
    pub fn surer(self) -> Self {
        match self {
            Self::Swap => Self::Import,
            Self::Import | Self::Fresh => Self::Fresh,
        }
    }

    /// The quickest that can show all that `site` does.
    pub fn quickest_for(site: &Site, record: &Record) -> Self {
        if !site.acts_on_import(record) && !record.starts_threads && site.has_an_exact_swap() {
            Self::Swap
        } else {
            Self::Import
        }
    }
}

impl<'a> Plan<'a> {
    /// A plain run that stops at the first failure.
    pub fn new(purpose: &'a str, start: Start, mutant: Option<&'a Site>, tests: &'a Tests) -> Self {
        Self {
            purpose,
            start,
            mutant,
            tests,
            on_failure: OnFailure::Stop,
            watch: Watch::Outcomes,
            setting_up: &[],
            control_usage: Usage::default(),
        }
    }

    pub fn overlay(&self) -> Overlay {
        self.mutant.map(Site::overlay).unwrap_or_default()
    }
}

impl fmt::Display for Plan<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tests = match self.tests {
            Tests::Listed(tests) => count(tests.len(), "test"),
            Tests::SuiteWithout(_) => "the suite".into(),
        };
        let mutant = self.mutant.map_or("no mutant".into(), Site::to_string);
        let start = match self.start {
            Start::Swap => "from the collected tests",
            Start::Import => "on a new import",
            Start::Fresh => "from the very start",
        };
        write!(
            out,
            "Running {tests} {start} with {mutant}, {}",
            self.purpose
        )
    }
}
