//! Which gaps get a warning: those that the change brings, and one for each test that is missing.

use std::collections::HashSet;

use super::Facts;
use super::shown::{first_line, is_cosmetic, is_unloaded};
use crate::mutation::{MutantReport, Status};
use crate::pr::parts::Part;
use crate::python::gist::Caution;
use crate::python::mutants::{Fault, Mutant};
use crate::python::parts::Action;

#[derive(Clone, Copy)]
struct Gap<'a> {
    report: &'a MutantReport,
    mutant: &'a Mutant,
}

/// `warned` are the parts that have a warning. The gaps come in order of place.
pub fn of<'a>(facts: &'a Facts, warned: &[&Part], caution: Caution) -> Vec<&'a MutantReport> {
    let with_its_mutant = |report: &'a MutantReport| {
        let mutant = facts.gap_mutants.get(&report.id)?;
        Some(Gap { report, mutant })
    };
    let mut shown: Vec<_> = facts.gaps.iter().filter_map(with_its_mutant).collect();
    // What is missed in code that was only reformatted or restyled is no fault of this change's.
    let parts = facts.parts.iter();
    let acting: Vec<_> = parts
        .filter(|part| has_a_gap(part, facts) && !is_cosmetic(part, caution))
        .collect();
    shown.retain(|gap| {
        acting.iter().any(|part| holds(part, gap.report))
            && !gap.is_minor()
            && !facts.peripheral.contains(&gap.report.file, gap.is_run())
            && !warned
                .iter()
                .any(|part| speaks_for(part, gap.report, facts))
    });
    let worthwhile = shown.clone();
    shown.retain(|gap| !worthwhile.iter().any(|other| gap.follows_unrun(other)));

    shown.sort_by_key(|gap| (gap.statement(), gap.mutant.fault));
    shown.dedup_by_key(|gap| gap.statement());
    shown.dedup_by_key(|gap| (&gap.report.file, gap.report.line));
    let candidates = shown.clone();
    shown.retain(|gap| !candidates.iter().any(|other| gap.leads_to(other)));
    let mut edits = HashSet::new();
    shown.retain(|gap| edits.insert(gap.edit()));
    shown.iter().map(|gap| gap.report).collect()
}

fn has_a_gap(part: &Part, facts: &Facts) -> bool {
    facts.gaps.iter().any(|gap| holds(part, gap))
}

fn holds(part: &Part, gap: &MutantReport) -> bool {
    let mut places = part.places().into_iter();
    // A removal only borrows the line that follows it.
    part.action() != Action::Removes
        && places.any(|it| it.file == gap.file && (it.line..=it.end_line).contains(&gap.line))
}

/// Whether the warning on `part` already asks for a test of the code that `gap` is in.
fn speaks_for(part: &Part, gap: &MutantReport, facts: &Facts) -> bool {
    let (file, line) = first_line(part);
    holds(part, gap) || (file == gap.file && (line == gap.line || is_unloaded(part, facts)))
}

impl<'a> Gap<'a> {
    fn is_run(&self) -> bool {
        self.report.status != Status::Uncovered
    }

    /// That no test runs a line is worth saying whatever the fault, unless the line is only for a debugger.
    fn is_minor(&self) -> bool {
        (self.is_run() && self.mutant.fault.is_minor()) || self.mutant.scope.ends_with(".__repr__")
    }

    fn statement(&self) -> (&'a str, u32) {
        (&self.report.file, *self.mutant.statement.start())
    }

    fn is_just_before(&self, other: &Self) -> bool {
        (self.report.file.as_str(), self.mutant.statement.end() + 1) == other.statement()
    }

    /// The test that reaches one statement will most likely reach the next.
    fn follows_unrun(&self, other: &Self) -> bool {
        !self.is_run() && !other.is_run() && other.is_just_before(self)
    }

    /// Whether it is in the condition of a branch that no test takes or needs, of which `other` tells.
    fn leads_to(&self, other: &Self) -> bool {
        let opens_a_block = self.report.before.trim_end().ends_with(':');
        let is_needless = matches!(
            other.mutant.fault,
            Fault::MissingRaise | Fault::MissingCall | Fault::MissingAssignment
        );
        opens_a_block
            && self.is_run()
            && self.is_just_before(other)
            && (is_needless || !other.is_run())
    }

    /// Equal for the gaps of a file that leave out the same argument or method, or that edit copies of one line.
    fn edit(&self) -> [&'a str; 3] {
        let gap = self.report;
        match self.mutant.fault {
            Fault::MissingKeyword | Fault::MissingMethod => {
                [&gap.file, gap.from.trim_matches([',', ' ']), ""]
            }
            _ => [&gap.file, gap.before.trim(), gap.after.trim()],
        }
    }
}
