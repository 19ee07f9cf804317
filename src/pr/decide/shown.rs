//! Which parts and gaps get a warning. The result keeps them all, but a reader is asked for a test only
//! where one is worth writing, and only once for a line.

use std::collections::HashSet;

use super::Facts;
use crate::mutation::{MutantReport, Status};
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

type Line = (String, u32);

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
        let gaps = gaps(facts, &parts);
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
            !intent.retires_something
        }
        // With no test and no word of a fix, a rewrite is most likely tidying, and `untested` says enough.
        (PartStatus::Unguarded, Purpose::Unstated) => {
            !(facts.has_no_test() && is_unguarded_rewrite(part))
        }
    };
    lacks_a_test && is_worth_a_test(part, facts)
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

fn is_cosmetic(part: &Part) -> bool {
    matches!(&part.content, Content::Python(it) if it.is_cosmetic())
}

fn is_unguarded_rewrite(part: &Part) -> bool {
    part.status == PartStatus::Unguarded && part.action() == Action::Rewrites
}

fn first_line(part: &Part) -> Line {
    let place = part.places().swap_remove(0);
    (place.file, place.line)
}

/// The first gap of each line about which no warning on one of `parts` speaks.
fn gaps<'a>(facts: &'a Facts, parts: &[&Part]) -> Vec<&'a MutantReport> {
    let lines_of =
        |place: Place| (place.line..=place.end_line).map(move |line| (place.file.clone(), line));
    let mut said: HashSet<Line> = parts.iter().map(|part| first_line(part)).collect();
    // Such a warning already says that every mutant in the part is missed.
    let whole = parts
        .iter()
        .filter(|it| it.status == PartStatus::Unrun || it.needs_mutants);
    said.extend(whole.flat_map(|it| it.places()).flat_map(lines_of));
    // What is missed in a line that was only restyled is no fault of this change's.
    let has_a_gap = |place: &Place| {
        facts
            .gaps
            .iter()
            .any(|gap| gap.file == place.file && (place.line..=place.end_line).contains(&gap.line))
    };
    let restyled = facts
        .parts
        .iter()
        .filter(|it| it.places().iter().any(has_a_gap) && is_cosmetic(it));
    said.extend(restyled.flat_map(Part::places).flat_map(lines_of));

    let unloaded = parts.iter().filter(|it| is_unloaded(it, facts));
    let unloaded: HashSet<_> = unloaded.map(|it| first_line(it).0).collect();
    let mut unrun = HashSet::new();
    let mut shown = Vec::new();
    for gap in &facts.gaps {
        let is_run = gap.status != Status::Uncovered;
        // The test that reaches one line will most likely reach the next.
        let follows_an_unrun_line = !is_run && unrun.contains(&(&gap.file, gap.line - 1));
        unrun.extend((!is_run).then_some((&gap.file, gap.line)));
        if !follows_an_unrun_line
            && !unloaded.contains(&gap.file)
            && !facts.peripheral.contains(&gap.file, is_run)
            && said.insert((gap.file.clone(), gap.line))
        {
            shown.push(gap);
        }
    }
    shown
}
