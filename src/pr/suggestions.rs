//! Looks for the test that each finding about a part or a gap asks for. It comes last, since no verdict depends on it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Context;
use super::decide::{Facts, Shown};
use super::intent::Intent;
use super::mutants::Mutants;
use super::old_tests::{Casualty, Fate};
use super::parts::Part;
use crate::judge::Evidence;
use crate::mutation::site::Site;
use crate::suggest::{self, Effort, Unnoticed};
use crate::suite::record::{Record, TestId};
use crate::suite::session::Session;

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

/// A finding, by its position among the parts or the gaps.
enum Wanting {
    Part(usize),
    Gap(usize),
}

pub fn add(
    context: Context<'_, '_>,
    sessions: &mut [Session<'_>],
    record: &Record,
    casualties: &[&Casualty],
    parts: &mut [Part],
    mutants: &mut Mutants,
) {
    if context.workspace.options.may_pass_secrets() {
        return;
    }
    let Some(objectors) = objectors(context, casualties, record) else {
        return;
    };
    let is_undisputed = |(wanting, _): &(Wanting, Unnoticed)| {
        let tests = match *wanting {
            Wanting::Part(at) => parts[at].reaching(record),
            Wanting::Gap(at) => {
                let site = mutants
                    .unnoticed
                    .iter()
                    .find(|it| it.id == mutants.gaps[at].id);
                site.map(|site| site.users(record)).unwrap_or_default()
            }
        };
        tests.is_disjoint(&objectors)
    };
    let (wanting, variants): (Vec<_>, Vec<_>) = shown(context, parts, mutants)
        .into_iter()
        .filter(is_undisputed)
        .take(MOST_SEARCHES)
        .unzip();
    let effort = Effort {
        patience: PATIENCE,
        monitor: context.monitor,
    };
    let found = suggest::for_project(sessions, record, &variants, "", effort);
    for (wanting, suggestion) in wanting.into_iter().zip(found) {
        match wanting {
            Wanting::Part(at) => parts[at].suggestion = suggestion,
            Wanting::Gap(at) => mutants.gaps[at].suggestion = suggestion,
        }
    }
}

/// A weakened test said that the code is wrong, so a test of what that code does today would pin the mistake.
/// `None` if such a test no longer runs, so that nobody can tell which code it was about.
fn objectors(
    context: Context<'_, '_>,
    casualties: &[&Casualty],
    record: &Record,
) -> Option<BTreeSet<TestId>> {
    let is_meant = Intent::of(&context.change.description).intended.is_some();
    let is_weakened = |it: &&&Casualty| matches!(it.fate, Fate::Weakened(_)) && !is_meant;
    let as_it_is_today = |it: &&Casualty| {
        let test = record.find(&it.id);
        test.filter(|&test| record[test].evidence == Evidence::Passed)
    };
    casualties
        .iter()
        .filter(is_weakened)
        .map(as_it_is_today)
        .collect()
}

/// The findings that a reader will see, each with the variant that a test would have to notice.
fn shown(context: Context<'_, '_>, parts: &[Part], mutants: &Mutants) -> Vec<(Wanting, Unnoticed)> {
    let facts = Facts {
        parts: parts.to_vec(),
        gaps: mutants.gaps.clone(),
        ..Facts::default()
    };
    let site_of = |id: &str| mutants.unnoticed.iter().find(|site| site.id == id);
    let shown = Shown::of(&facts, &Intent::of(&context.change.description));
    let gaps = shown.gaps.iter().filter_map(|gap| site_of(&gap.id));

    let of_part = |part: &Part| {
        // To undo new code only takes away a name, so its test must notice a mutant.
        if part.needs_mutants {
            let own = mutants.unnoticed.iter().find(|site| part.holds(site));
            return own.map(Site::unnoticed);
        }
        let place = part.places().into_iter().next()?;
        Some(Unnoticed {
            label: format!("the part at {}:{}", place.file, place.line),
            overlay: part.undone(context)?,
        })
    };
    let mut found = Vec::new();
    for (at, part) in facts.parts.iter().enumerate() {
        if shown.parts.iter().any(|it| std::ptr::eq(*it, part)) {
            found.extend(of_part(part).map(|variant| (Wanting::Part(at), variant)));
        }
    }
    for site in gaps {
        let position = mutants.gaps.iter().position(|gap| gap.id == site.id);
        found.extend(position.map(|at| (Wanting::Gap(at), site.unnoticed())));
    }
    found
}
