//! Looks for the test that each finding about a part or a gap asks for. It comes last, since no verdict depends on it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Context;
use super::decide::{Facts, Shown};
use super::intent::Intent;
use super::old_tests::{Casualty, Fate};
use super::parts::Part;
use super::whole::Remainder;
use crate::common::error::Result;
use crate::judge::Evidence;
use crate::mutation::site::Site;
use crate::suggest::{self, Effort, Suggestion, Unnoticed};
use crate::suite::record::{Record, TestId};
use crate::suite::threads::within_budget;

/// Someone is waiting for `pr`, and reads only so many findings.
const MOST_SEARCHES: usize = 10;
const PATIENCE: Duration = Duration::from_secs(2);

/// When the search is worth its time.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Suggest {
    #[default]
    Always,
    /// The reader is shown a test only beside an error, and no error asks for one unless tests have changed.
    IfTestsChanged,
}

/// A finding that asks for a test.
enum Wanting<'a> {
    Part(Part),
    Gap(&'a Site),
}

/// `unnoticed` has the sites of the gaps, and of the mutants that no test notices in new parts.
pub fn add(
    context: Context<'_, '_>,
    mut remainder: Remainder<'_>,
    unnoticed: &[Site],
    facts: &mut Facts,
) -> Result<()> {
    let (record, intent) = (&remainder.record, Intent::of(&context.change.description));
    let Some(objectors) = objectors(&facts.casualties, &intent, record) else {
        return Ok(());
    };
    let (wanting, variants): (Vec<_>, Vec<_>) = shown(facts, &intent, unnoticed)
        .into_iter()
        .filter(|it| it.tests(record).is_disjoint(&objectors))
        .filter_map(|it| it.variant(context, unnoticed).map(|variant| (it, variant)))
        .take(MOST_SEARCHES)
        .unzip();
    if wanting.is_empty() || context.workspace.options.may_pass_secrets() {
        return Ok(());
    }
    let effort = Effort {
        patience: PATIENCE,
        monitor: context.monitor,
    };
    let (workspace, budget) = (remainder.sessions[0].workspace, Some(remainder.budget));
    within_budget(workspace, &mut remainder.sessions, budget, |sessions| {
        let found = suggest::for_project(sessions, record, &variants, "", effort);
        for (wanting, suggestion) in wanting.iter().zip(found) {
            wanting.receive(suggestion, facts);
        }
        Ok(())
    })?;
    Ok(())
}

/// A weakened test said that the code is wrong, so a test of what that code does today would pin the mistake.
/// `None` if such a test no longer runs, so that nobody can tell which code it was about.
fn objectors(
    casualties: &[Casualty],
    intent: &Intent,
    record: &Record,
) -> Option<BTreeSet<TestId>> {
    let objects =
        |it: &&Casualty| matches!(it.fate, Fate::Weakened(_)) && intent.intended.is_none();
    let as_it_is_today = |it: &Casualty| {
        let test = record.find(&it.id);
        test.filter(|&test| record[test].evidence == Evidence::Passed)
    };
    let weakened = casualties.iter().filter(objects);
    weakened.map(as_it_is_today).collect()
}

/// The findings that a reader will see, in the order in which they are shown.
fn shown<'a>(facts: &Facts, intent: &Intent, unnoticed: &'a [Site]) -> Vec<Wanting<'a>> {
    let shown = Shown::of(facts, intent);
    let site_of = |id: &str| unnoticed.iter().find(|site| site.id == id);
    let parts = shown.parts.into_iter().cloned().map(Wanting::Part);
    let sites = shown.gaps.iter().filter_map(|gap| site_of(&gap.id));
    parts.chain(sites.map(Wanting::Gap)).collect()
}

impl Wanting<'_> {
    /// Those that can reach its code.
    fn tests(&self, record: &Record) -> BTreeSet<TestId> {
        match self {
            Self::Part(part) => part.reaching(record),
            Self::Gap(site) => site.users(record),
        }
    }

    /// What a test would have to notice.
    fn variant(&self, context: Context<'_, '_>, unnoticed: &[Site]) -> Option<Unnoticed> {
        match self {
            Self::Gap(site) => Some(site.unnoticed()),
            // To undo new code only takes away a name, so its test must notice a mutant.
            Self::Part(part) if part.needs_mutants => {
                let own = unnoticed.iter().find(|site| part.holds(site));
                own.map(Site::unnoticed)
            }
            Self::Part(part) => {
                let place = part.places().into_iter().next()?;
                Some(Unnoticed {
                    label: format!("the part at {}:{}", place.file, place.line),
                    overlay: part.undone(context)?,
                })
            }
        }
    }

    fn receive(&self, suggestion: Option<Suggestion>, facts: &mut Facts) {
        let slot = match self {
            Self::Part(part) => {
                let is_it =
                    |it: &&mut Part| it.action() == part.action() && it.places() == part.places();
                let own = facts.parts.iter_mut().find(is_it);
                own.map(|it| &mut it.suggestion)
            }
            Self::Gap(site) => {
                let own = facts.gaps.iter_mut().find(|gap| gap.id == site.id);
                own.map(|it| &mut it.suggestion)
            }
        };
        if let Some(slot) = slot {
            *slot = suggestion;
        }
    }
}
