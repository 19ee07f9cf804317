//! Which parts and gaps get a warning. The result keeps them all, but a reader is asked for a test only
//! where one is worth writing, and only once for a statement.

use std::collections::HashSet;

use super::{Facts, shown_gaps};
use crate::mutation::MutantReport;
use crate::pr::intent::{Intent, Purpose};
use crate::pr::parts::{Content, Part};
use crate::pr::report::PartStatus;
use crate::python::gist::Caution;
use crate::python::parts::{Action, Place};

/// More unguarded rewrites than this are most often one mechanical sweep, so they share a warning.
const MOST_REWRITES: usize = 3;

pub struct Shown<'a> {
    /// Each has a warning. Additions and deletions come first, since a rewrite in place is often meant to
    /// change nothing.
    pub parts: Vec<&'a Part>,
    /// These share one.
    pub sweep: Vec<&'a Part>,
    pub gaps: Vec<&'a MutantReport>,
}

impl<'a> Shown<'a> {
    pub fn of(facts: &'a Facts, intent: &Intent) -> Self {
        let all = facts.parts.iter();
        let mut parts = Vec::from_iter(all.filter(|it| deserves_a_warning(it, facts, intent)));
        let warned = parts.clone();
        let gaps = shown_gaps::of(facts, &warned, caution_for(intent));

        parts.retain(|part| !warned.iter().any(|other| follows_unrun(part, other)));
        // In a fix, the removal may be the half that has no test.
        if intent.purpose != Purpose::Fix {
            parts.retain(|part| !warned.iter().any(|other| is_replaced_by(part, other)));
        }
        parts.sort_by_key(|part| part.action() == Action::Rewrites);
        let mut said = HashSet::new();
        parts.retain(|part| said.insert(first_line(part)));
        let mut files = HashSet::new();
        parts.retain(|part| !is_unloaded(part, facts) || files.insert(first_line(part).0));
        let mut sweep = Vec::new();
        let rewrites = parts.iter().filter(|part| is_unguarded_rewrite(part));
        if rewrites.count() > MOST_REWRITES {
            (sweep, parts) = parts
                .into_iter()
                .partition(|part| is_unguarded_rewrite(part));
        }
        Self { parts, sweep, gaps }
    }
}

fn deserves_a_warning(part: &Part, facts: &Facts, intent: &Intent) -> bool {
    let lacks_a_test = match (part.status, intent.purpose) {
        (PartStatus::Guarded | PartStatus::Unchecked, _) => false,
        (PartStatus::Unrun, _) | (PartStatus::Unguarded, Purpose::Fix) => true,
        (PartStatus::Unguarded, Purpose::Harmless) => false,
        (PartStatus::Unguarded, Purpose::Unstated) => match part.action() {
            Action::Adds => true,
            // Nobody tests that what was retired on purpose stays away.
            Action::Removes => !intent.retires_something,
            // With no test and no word of a fix, it is most likely tidying, and `untested` says enough.
            Action::Rewrites => !facts.has_no_test(),
        },
    };
    lacks_a_test && is_worth_a_test(part, facts, caution_for(intent))
}

fn caution_for(intent: &Intent) -> Caution {
    match intent.purpose {
        Purpose::Fix => Caution::Strict,
        Purpose::Harmless | Purpose::Unstated => Caution::Lenient,
    }
}

/// The test that reaches one statement will most likely reach the next.
fn follows_unrun(part: &Part, other: &Part) -> bool {
    if [part.status, other.status] != [PartStatus::Unrun; 2] {
        return false;
    }
    let before = other.places().swap_remove(0);
    (before.file, before.end_line + 1) == first_line(part)
}

/// Whether `other` adds or rewrites code in the function that `part` removes from, so that the two are
/// most likely one rewrite.
fn is_replaced_by(part: &Part, other: &Part) -> bool {
    let (Content::Python(part), Content::Python(other)) = (&part.content, &other.content) else {
        return false;
    };
    part.action == Action::Removes
        && other.action != Action::Removes
        && !part.entities.is_disjoint(&other.entities)
}

pub fn is_worth_a_test(part: &Part, facts: &Facts, caution: Caution) -> bool {
    let is_peripheral = |place: &Place| {
        facts
            .peripheral
            .contains(&place.file, part.status != PartStatus::Unrun)
    };
    !part.places().iter().all(is_peripheral) && !is_cosmetic(part, caution)
}

/// One warning says that of the whole file.
pub fn is_unloaded(part: &Part, facts: &Facts) -> bool {
    part.status == PartStatus::Unrun && facts.unloaded.contains(&first_line(part).0)
}

pub fn is_cosmetic(part: &Part, caution: Caution) -> bool {
    matches!(&part.content, Content::Python(it) if it.is_cosmetic(caution))
}

fn is_unguarded_rewrite(part: &Part) -> bool {
    part.status == PartStatus::Unguarded && part.action() == Action::Rewrites
}

pub fn first_line(part: &Part) -> (String, u32) {
    let place = part.places().swap_remove(0);
    (place.file, place.line)
}
