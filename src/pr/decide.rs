//! The last stage: which results are errors and which are warnings. A check that cries wolf gets removed.
//!
//! Each kind of finding has one function here, and [`findings`] lists them.

use super::change::Change;
use super::report::{Against, Changed, Finding, Kind, Level, Report, Skipped, TestReport};
use crate::common::text::{count, list};
use crate::judge::rows::function_of;
use crate::judge::verdict::Verdict;
use crate::mutation::MutantReport;
use crate::project::settings::FailOn;

/// All that the earlier stages have learned.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub tests: Vec<TestReport>,
    pub skipped: Vec<Skipped>,
    /// A new test was skipped, and may be the guard.
    pub skipped_a_new_test: bool,
    /// The functions of old tests that fail on the new code.
    pub loosened: Vec<String>,
    pub gaps: Vec<MutantReport>,
    pub untried: usize,
    pub notes: Vec<String>,
    pub code_changed: bool,
    pub claims_a_fix: bool,
    pub dependencies_changed: bool,
    pub doctests_changed: bool,
    /// `pyproject.toml` or the like, which a test may be about.
    pub settings_changed: bool,
}

pub fn report(change: &Change, facts: Facts) -> Report {
    Report {
        verdict: verdict(&facts),
        reason: headline(&facts),
        base: change.base.clone(),
        findings: findings(&facts),
        tests: facts.tests,
        skipped: facts.skipped,
        gaps: facts.gaps,
        untried: facts.untried,
        changed: change
            .lines
            .iter()
            .map(|(file, lines)| Changed::new(file, lines))
            .collect(),
    }
}

/// The whole is rejected only if every test is.
fn verdict(facts: &Facts) -> Option<Verdict> {
    facts
        .tests
        .iter()
        .map(|test| test.verdict)
        .min_by_key(|&verdict| (verdict == Verdict::Rejected, verdict))
}

/// Errors first.
fn findings(facts: &Facts) -> Vec<Finding> {
    let mut findings: Vec<_> = facts
        .tests
        .iter()
        .filter_map(|test| about_a_test(facts, test))
        .collect();
    findings.extend(unguarded(facts));
    findings.extend(empty(facts));
    findings.extend(facts.gaps.iter().map(gap));
    findings.extend(incomplete(facts));
    findings.sort_by_key(|finding| finding.level);
    findings
}

impl Facts {
    fn has_guard(&self) -> bool {
        self.tests
            .iter()
            .any(|test| test.verdict == Verdict::Killed)
    }

    fn new_tests(&self) -> impl Iterator<Item = &TestReport> {
        self.tests.iter().filter(|test| test.new)
    }
}

fn about_a_test(facts: &Facts, test: &TestReport) -> Option<Finding> {
    let (level, kind) = match test.verdict {
        // It always passes with the change, as a test of a bug that shows only now and then does.
        Verdict::BrokenTest if test.with_fix == Some(true) && facts.has_guard() => {
            (Level::Warning, Kind::Broken)
        }
        Verdict::BrokenTest => (Level::Error, Kind::Broken),
        Verdict::Rejected => (Level::Warning, Kind::Rejected),
        _ if test.hollow => (Level::Warning, Kind::Hollow),
        _ => return None,
    };
    Some(Finding::new(level, kind, test.reason.clone()).about(test))
}

fn unguarded(facts: &Facts) -> Option<Finding> {
    if !facts.code_changed || facts.has_guard() {
        return None;
    }
    let is_loosened = |test: &&TestReport| {
        facts
            .loosened
            .iter()
            .any(|function| function == function_of(&test.id))
    };
    let passive = facts
        .new_tests()
        .find(|test| test.verdict.passes_both_ways());
    let suspect = passive.or(facts.tests.iter().find(is_loosened))?;
    let what = match &facts.loosened[..] {
        [] => "The code changed, but no test fails without the change.".to_owned(),
        loosened => format!(
            "The change loosens {}, whose old version fails on the new code, and no test fails without it.",
            list(loosened)
        ),
    };
    let advice = "Add a test that does. If behaviour is meant to stay the same, add the trailer `Claimcheck: refactor` to a commit.";
    let (level, more) = excuse_for_no_guard(facts)
        .map_or((Level::Error, advice), |excuse| (Level::Warning, excuse));
    Some(Finding::new(level, Kind::Unguarded, format!("{what} {more}")).about(suspect))
}

fn excuse_for_no_guard(facts: &Facts) -> Option<&'static str> {
    if !facts.claims_a_fix {
        Some("The change claims no fix, so that may be right.")
    } else if facts.skipped_a_new_test
        || facts
            .new_tests()
            .any(|test| test.verdict == Verdict::Rejected)
    {
        Some("A new test was skipped or could not be judged, and may be the guard.")
    } else if facts.dependencies_changed {
        Some("Dependencies changed too, which cannot be undone here.")
    } else if facts.doctests_changed {
        Some("A doctest changed too, which is not judged here and may be the guard.")
    } else {
        None
    }
}

fn empty(facts: &Facts) -> Option<Finding> {
    let first = facts.new_tests().next()?;
    if facts.code_changed || !facts.new_tests().all(|test| test.hollow) {
        return None;
    }
    let message = "Only tests changed, and none of the new ones can notice a fault in the code. Assert on what the code returns or does.";
    let level = if facts.settings_changed {
        Level::Warning
    } else {
        Level::Error
    };
    Some(Finding::new(level, Kind::Empty, message.into()).about(first))
}

fn gap(mutant: &MutantReport) -> Finding {
    Finding::new(
        Level::Warning,
        Kind::Gap,
        mutant.reason.clone().unwrap_or_default(),
    )
    .at(&mutant.file, mutant.line)
}

fn incomplete(facts: &Facts) -> impl Iterator<Item = Finding> {
    let untried = (facts.untried > 0).then(|| {
        format!(
            "The budget left {} untried. Raise it with --budget.",
            count(facts.untried, "mutant")
        )
    });
    facts
        .notes
        .iter()
        .cloned()
        .chain(untried)
        .map(|message| Finding::new(Level::Note, Kind::Incomplete, message))
}

fn headline(facts: &Facts) -> String {
    let all = count(facts.tests.len(), "changed test");
    let clause = |is_counted: &dyn Fn(&TestReport) -> bool, of_one: &str, of_many: &str| match facts
        .tests
        .iter()
        .filter(|test| is_counted(test))
        .count()
    {
        0 => None,
        1 => Some(format!("1 of {all} {of_one}")),
        number => Some(format!("{number} of {all} {of_many}")),
    };
    let guards =
        |test: &TestReport, against| test.verdict == Verdict::Killed && test.against == against;
    let clauses = [
        clause(
            &|test| test.verdict == Verdict::BrokenTest,
            "is broken",
            "are broken",
        ),
        clause(
            &|test| guards(test, Against::Change),
            "fails without the change",
            "fail without the change",
        ),
        clause(
            &|test| guards(test, Against::Mutants),
            "notices faults put into the code",
            "notice faults put into the code",
        ),
        clause(
            &|test| test.verdict == Verdict::Rejected,
            "could not be judged",
            "could not be judged",
        ),
    ];
    let clauses: Vec<_> = clauses.into_iter().flatten().collect();
    match facts.tests.first() {
        _ if !clauses.is_empty() => format!("{}.", clauses.join("; ")),
        None if facts.skipped.is_empty() => {
            "The change adds or alters no test, so nothing was claimed.".into()
        }
        None => "Every changed test was skipped, so nothing was shown.".into(),
        Some(test) if test.against == Against::Mutants => {
            "No changed test notices a fault put into the code.".into()
        }
        Some(_) => "No changed test fails without the change.".into(),
    }
}

impl Finding {
    fn fails(&self, line: FailOn) -> bool {
        match line {
            FailOn::Never => false,
            FailOn::Error => self.level == Level::Error,
            FailOn::Warning => self.level <= Level::Warning,
        }
    }
}

impl Report {
    pub fn fails(&self, line: FailOn) -> bool {
        self.findings.iter().any(|finding| finding.fails(line))
    }

    /// Whether a test has shown more than that a name is new.
    pub fn has_strong_guard(&self) -> bool {
        self.tests
            .iter()
            .any(|test| test.verdict == Verdict::Killed && !test.weak)
    }
}

#[cfg(test)]
mod tests;
