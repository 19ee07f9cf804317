//! The last stage, which is pure: it turns what the others have learned into a report.

mod claim;
mod findings;
mod headline;
mod peripheral;
mod shown;
mod shown_gaps;

pub use claim::claim_shortfall;
pub use peripheral::Peripheral;
pub use shown::Shown;

use std::collections::{BTreeMap, BTreeSet};

use super::change::{Change, Found};
use super::intent::Intent;
use super::old_tests::Casualty;
use super::parts::Part;
use super::report::{Changed, Finding, PartReport, Report, Skipped, TestReport, Unrun};
use crate::judge::verdict::Verdict;
use crate::mutation::MutantReport;
use crate::python::mutants::Mutant;
use crate::python::parts::Action;

/// All that the earlier stages have learned.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub tests: Vec<TestReport>,
    pub skipped: Vec<Skipped>,
    /// A new test was skipped, and may be the guard.
    pub skipped_a_new_test: bool,
    /// Every unchanged test that reaches the change has been seen to pass without it.
    pub no_existing_test_needs_it: bool,
    pub casualties: Vec<Casualty>,
    pub unrun_tests: Unrun,
    pub parts: Vec<Part>,
    pub gaps: Vec<MutantReport>,
    /// The mutant of each gap, by its id.
    pub gap_mutants: BTreeMap<String, Mutant>,
    pub peripheral: Peripheral,
    /// The changed modules that no test so much as imports.
    pub unloaded: BTreeSet<String>,
    pub untried: usize,
    /// Warnings whose level depends on nothing else.
    pub remarks: Vec<Finding>,
    pub notes: Vec<String>,
}

/// What is known of the change without running anything.
#[derive(Debug, Clone, Copy)]
pub struct Circumstances {
    pub intent: Intent,
    pub code_changed: bool,
    pub dependencies_changed: bool,
    pub doctests_changed: bool,
    /// `pyproject.toml` or the like, which a test may be about.
    pub settings_changed: bool,
}

impl Circumstances {
    pub fn of(
        Found {
            change,
            listing,
            layout,
        }: &Found,
    ) -> Self {
        Self {
            intent: Intent::of(&change.description),
            code_changed: change.has_code(),
            dependencies_changed: !change.dependencies.is_empty(),
            doctests_changed: !change.with_new_doctests(listing).is_empty(),
            settings_changed: change.tests.keys().any(|path| layout.is_settings(path)),
        }
    }
}

pub fn report(change: &Change, facts: &Facts, circumstances: &Circumstances) -> Report {
    let shown = Shown::of(facts, &circumstances.intent);
    Report {
        verdict: facts.verdict(),
        reason: headline::of(facts),
        base: change.base.clone(),
        findings: findings::all(facts, &shown, circumstances),
        tests: facts.tests.clone(),
        skipped: facts.skipped.clone(),
        parts: facts
            .parts
            .iter()
            .zip(1..)
            .flat_map(|(part, number)| rows_of(part, number))
            .collect(),
        gaps: facts.gaps.clone(),
        quiet_gaps: &ids(&facts.gaps) - &ids(shown.gaps),
        untried: facts.untried,
        changed: change
            .lines
            .iter()
            .map(|(file, lines)| Changed::new(file, lines))
            .collect(),
        origin: None,
        diff: Vec::new(),
    }
}

fn ids<'a>(mutants: impl IntoIterator<Item = &'a MutantReport>) -> BTreeSet<String> {
    mutants.into_iter().map(|it| it.id.clone()).collect()
}

fn rows_of(part: &Part, number: usize) -> impl Iterator<Item = PartReport> {
    part.places().into_iter().map(move |place| PartReport {
        part: number,
        file: place.file,
        line: place.line,
        end_line: place.end_line,
        removes: part.action() == Action::Removes,
        status: part.status,
        test: part.guard.clone(),
    })
}

impl Facts {
    /// The whole is rejected only if every test is.
    fn verdict(&self) -> Option<Verdict> {
        self.tests
            .iter()
            .map(|test| test.verdict)
            .min_by_key(|&verdict| (verdict == Verdict::Rejected, verdict))
    }

    /// The change adds or alters no test, and no existing one needs it.
    fn has_no_test(&self) -> bool {
        self.tests.is_empty() && self.skipped.is_empty() && self.no_existing_test_needs_it
    }

    fn has_guard(&self) -> bool {
        self.tests.iter().any(TestReport::is_guard)
    }

    fn new_tests(&self) -> impl Iterator<Item = &TestReport> {
        self.tests.iter().filter(|test| test.new)
    }
}

#[cfg(test)]
mod tests;
