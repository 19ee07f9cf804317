//! The tests as they were, run on the new code. One that passed on the base and fails now is a *casualty*
//! of the change, and what has become of it today says which finding it is:
//!
//! | Today's version, on the old code | On the new code       | Fate                  |
//! |----------------------------------|-----------------------|-----------------------|
//! | (it is unchanged)                | fails                 | [`Fate::Regression`]  |
//! | fails                            | passes                | [`Fate::Expectation`] |
//! | passes, or does not run          | passes, or does not run | [`Fate::Weakened`], unless [`excuses`] has a reason |
//!
//! Since this is found by running, it does not matter how a test was silenced.

mod excuses;
mod fallen;
mod fates;
mod screening;
mod successors;

pub use screening::Screening;

use std::collections::{BTreeSet, HashMap};

use super::Context;
use super::change::Stranded;
use super::compare::Described;
use super::select::Selection;
use crate::common::error::Result;
use crate::judge::facts::Observation;
use crate::sandbox::project::protocol::Item;
use crate::suite::batch::{Batch, Observations};
use crate::suite::comparison::Seats;

#[derive(Debug, Clone)]
pub struct Casualty {
    pub id: String,
    /// Where to show it: at today's version, if there is one.
    pub file: String,
    pub line: u32,
    /// What happens to the old version on the new code, as a clause.
    pub failure: String,
    pub fate: Fate,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    Regression,
    /// It fails for want of a name, which was not retired, since the product still uses it.
    StillNeeded(Stranded),
    Expectation(Revision),
    Weakened(Silencing),
    /// It was failing already, and the change has silenced it rather than made it pass.
    StillWrong(Silencing),
    /// Something other than the code has decided one of its runs, for this reason.
    Unknown(String),
}

/// How a test has been brought into line with the new code, while still checking something.
#[derive(Debug, Clone, PartialEq)]
pub enum Revision {
    ExpectedValue,
    SetUp,
    /// This new guard has all of its inputs.
    Successor(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Silencing {
    Loosened {
        /// If the test's own text is as it was: the changed files of the tests that bear on it.
        through: Vec<String>,
    },
    Deleted,
    /// Skipped, expected to fail or deselected, for this reason.
    NotRun(String),
}

/// Old tests that did not pass in one run on the new code. That is no evidence yet.
#[derive(Default)]
struct Suspects {
    /// By id.
    seen: HashMap<String, Observation>,
    files: BTreeSet<String>,
    /// Those of `files` that could not be collected, so that all of their tests are suspects.
    unloadable: BTreeSet<String>,
}

impl Suspects {
    fn in_files(unloadable: BTreeSet<String>) -> Self {
        Self {
            files: unloadable.clone(),
            unloadable,
            ..Self::default()
        }
    }

    fn add(&mut self, test: &Item, ran: &Observations) {
        self.seen.insert(test.id.clone(), ran.of(test).clone());
        self.files.insert(test.file.clone());
    }
}

/// The casualties among the tests that the change edits or deletes.
pub fn edited(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    changed: &Described<'_>,
) -> Result<Vec<Casualty>> {
    if selection.replaced.is_empty() {
        return Ok(Vec::new());
    }
    context.monitor.report("Running their old versions", 0, 0);
    let (replaced, overlay): (Vec<_>, _) = (
        selection.replaced.iter().collect(),
        context.change.tests_undone(context.workspace.listing),
    );
    let batch = Batch::new(
        "of the base, on the new code",
        &overlay,
        &replaced,
        &selection.old_items,
    );
    let ran = selection.versions.old_tests(context).run(
        &mut seats.first.session,
        batch.within(screening::TEST_LIMIT),
        None,
    )?;
    let mut suspects = Suspects::default();
    for test in replaced.into_iter().filter(|test| ran.of(test).is_fault()) {
        suspects.add(test, &ran);
    }
    fates::find(context, seats, selection, changed, &suspects)
}
