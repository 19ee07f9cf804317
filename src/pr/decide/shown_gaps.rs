//! Which gaps get a warning: those that the change brings, and one for each test that is missing.

use std::collections::HashSet;

use super::Facts;
use super::shown::{first_line, is_cosmetic, is_unloaded};
use crate::mutation::{MutantReport, Status};
use crate::pr::parts::Part;
use crate::pr::report::PartStatus;

/// `warned` are the parts that have a warning of their own.
pub fn of<'a>(facts: &'a Facts, warned: &[&Part]) -> Vec<&'a MutantReport> {
    let with_gaps = facts
        .parts
        .iter()
        .filter(|part| facts.gaps.iter().any(|gap| holds(part, gap)));
    // What is missed in code that was only reformatted or restyled is no fault of this change's.
    let acting: Vec<_> = with_gaps.filter(|part| !is_cosmetic(part)).collect();
    let unrun = facts.gaps.iter().filter(|gap| !is_run(gap));
    let unrun: HashSet<_> = unrun.map(|gap| (&gap.file, gap.line)).collect();
    // The test that reaches one line will most likely reach the next.
    let follows_an_unrun_line =
        |gap: &MutantReport| !is_run(gap) && unrun.contains(&(&gap.file, gap.line - 1));

    let mut shown: Vec<_> = facts.gaps.iter().collect();
    shown.retain(|gap| {
        acting.iter().any(|part| holds(part, gap))
            && !facts.peripheral.contains(&gap.file, is_run(gap))
            && !warned.iter().any(|part| speaks_for(part, gap, facts))
            && !follows_an_unrun_line(gap)
    });
    shown.dedup_by_key(|gap| (&gap.file, gap.line));
    let all = shown.clone();
    shown.retain(|gap| !all.iter().any(|other| leads_to(gap, other)));
    let mut edits = HashSet::new();
    shown.retain(|gap| edits.insert(edit(gap)));
    shown
}

fn is_run(gap: &MutantReport) -> bool {
    gap.status != Status::Uncovered
}

fn holds(part: &Part, gap: &MutantReport) -> bool {
    let mut places = part.places().into_iter();
    places.any(|it| it.file == gap.file && (it.line..=it.end_line).contains(&gap.line))
}

/// Whether the warning on `part` already asks for the test that `gap` needs.
fn speaks_for(part: &Part, gap: &MutantReport, facts: &Facts) -> bool {
    let (file, line) = first_line(part);
    // Such a warning says that every mutant in the part is missed.
    let misses_all = part.status == PartStatus::Unrun || part.needs_mutants;
    (file == gap.file && (line == gap.line || is_unloaded(part, facts)))
        || ((misses_all || !is_run(gap)) && holds(part, gap))
}

/// Whether `gap` is in the condition of a branch that no test takes, of which `other` tells.
fn leads_to(gap: &MutantReport, other: &MutantReport) -> bool {
    let opens_a_block = gap.before.trim_end().ends_with(':');
    opens_a_block
        && is_run(gap)
        && !is_run(other)
        && (&gap.file, gap.line + 1) == (&other.file, other.line)
}

/// Equal for the gaps of a file that leave out the same argument or method, or that edit copies of one line.
fn edit(gap: &MutantReport) -> [&str; 3] {
    if gap.to.trim().is_empty() {
        [&gap.file, gap.from.trim_matches([',', ' ']), ""]
    } else {
        [&gap.file, gap.before.trim(), gap.after.trim()]
    }
}
