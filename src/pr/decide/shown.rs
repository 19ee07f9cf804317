//! Which parts and gaps get a warning. The result keeps them all, but a reader is asked for a test only
//! where one is worth writing, and only once for a line.

use std::collections::HashSet;

use super::Facts;
use crate::mutation::MutantReport;
use crate::pr::intent::{Intent, Purpose};
use crate::pr::parts::{Content, Part};
use crate::pr::report::PartStatus;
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
        let mut parts: Vec<_> = all
            .filter(|it| deserves_a_warning(it, facts, intent))
            .collect();
        parts.sort_by_key(|part| part.action() == Action::Rewrites);
        let mut said = HashSet::new();
        parts.retain(|part| said.insert(first_line(part)));
        let mut files = HashSet::new();
        parts.retain(|part| !is_unloaded(part, facts) || files.insert(first_line(part).0));
        let mut sweep = Vec::new();
        if parts
            .iter()
            .filter(|part| is_unguarded_rewrite(part))
            .count()
            > MOST_REWRITES
        {
            (sweep, parts) = parts
                .into_iter()
                .partition(|part| is_unguarded_rewrite(part));
        }
        let gaps = super::shown_gaps::of(facts, &parts);
        Self { parts, sweep, gaps }
    }
}

fn deserves_a_warning(part: &Part, facts: &Facts, intent: &Intent) -> bool {
    let lacks_a_test = match (part.status, intent.purpose) {
        (PartStatus::Guarded | PartStatus::Unchecked, _) => false,
        (PartStatus::Unrun, _) | (PartStatus::Unguarded, Purpose::Fix) => true,
        (PartStatus::Unguarded, Purpose::Harmless) => false,
        // Nobody tests that what was retired on purpose stays away.
        (PartStatus::Unguarded, Purpose::Unstated) if part.action() == Action::Removes => {
            let is_tidying = facts.has_no_test() && has_a_replacement(part, facts);
            !intent.retires_something && !is_tidying
        }
        // With no test and no word of a fix, a rewrite is most likely tidying, and `untested` says enough.
        (PartStatus::Unguarded, Purpose::Unstated) => {
            !(facts.has_no_test() && is_unguarded_rewrite(part))
        }
    };
    lacks_a_test && is_worth_a_test(part, facts)
}

/// Whether its function also gains or rewrites code, so that the removal is half of a rewrite.
fn has_a_replacement(removal: &Part, facts: &Facts) -> bool {
    let Content::Python(removed) = &removal.content else {
        return false;
    };
    let replaces_it = |other: &Part| {
        matches!(&other.content, Content::Python(it)
            if it.action != Action::Removes && !it.entities.is_disjoint(&removed.entities) && !it.is_cosmetic())
    };
    facts.parts.iter().any(replaces_it)
}

pub fn is_worth_a_test(part: &Part, facts: &Facts) -> bool {
    let is_peripheral = |place: &Place| {
        facts
            .peripheral
            .contains(&place.file, part.status != PartStatus::Unrun)
    };
    !part.places().iter().all(is_peripheral) && !is_cosmetic(part)
}

/// One warning says that of the whole file.
pub fn is_unloaded(part: &Part, facts: &Facts) -> bool {
    part.status == PartStatus::Unrun && facts.unloaded.contains(&first_line(part).0)
}

pub fn is_cosmetic(part: &Part) -> bool {
    matches!(&part.content, Content::Python(it) if it.is_cosmetic())
}

fn is_unguarded_rewrite(part: &Part) -> bool {
    part.status == PartStatus::Unguarded && part.action() == Action::Rewrites
}

pub fn first_line(part: &Part) -> (String, u32) {
    let place = part.places().swap_remove(0);
    (place.file, place.line)
}
