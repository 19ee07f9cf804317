//! Which results are errors and which are warnings. A check that cries wolf gets removed.

use super::report::{Against, Finding, Kind, Level, Report, TestReport};
use crate::common::text::{count, list};
use crate::judge::verdict::Verdict;
use crate::project::settings::FailOn;

/// What the rules need to know besides each test's result.
#[derive(Debug, Clone, Default)]
pub struct Circumstances {
    pub code_changed: bool,
    pub claims_a_fix: bool,
    /// Old tests that fail on the new code.
    pub loosened: Vec<String>,
    /// A new test was skipped, and may be the guard.
    pub skipped_a_new_test: bool,
    pub dependencies_changed: bool,
    pub doctests_changed: bool,
    /// `pyproject.toml` or the like, which a test may be about.
    pub settings_changed: bool,
    pub notes: Vec<String>,
}

/// Fills in the verdict, the reason and the findings.
pub fn conclude(report: &mut Report, circumstances: &Circumstances) {
    let tests = &report.tests;
    let about = |test: &TestReport, level, kind, message| Finding {
        level,
        kind,
        message,
        file: Some(test.file.clone()),
        line: Some(test.line),
        test: Some(test.id.clone()),
    };
    let has = |verdict| tests.iter().any(|test| test.verdict == verdict);
    let mut findings = Vec::new();
    for test in tests {
        match test.verdict {
            // It always passes with the change, as a test of a bug that shows only now and then does.
            Verdict::BrokenTest if test.with_fix == Some(true) && has(Verdict::Killed) => {
                findings.push(about(
                    test,
                    Level::Warning,
                    Kind::Broken,
                    test.reason.clone(),
                ));
            }
            Verdict::BrokenTest => {
                findings.push(about(test, Level::Error, Kind::Broken, test.reason.clone()))
            }
            Verdict::Rejected => findings.push(about(
                test,
                Level::Warning,
                Kind::Rejected,
                test.reason.clone(),
            )),
            _ if test.hollow => findings.push(about(
                test,
                Level::Warning,
                Kind::Hollow,
                test.reason.clone(),
            )),
            _ => {}
        }
    }
    let new = || tests.iter().filter(|test| test.new);
    let loosened = tests
        .iter()
        .find(|test| circumstances.loosened.contains(&test.id))
        .or(tests.first())
        .filter(|_| !circumstances.loosened.is_empty());
    let suspect = new()
        .find(|test| matches!(test.verdict, Verdict::Decorative | Verdict::NoAssertions))
        .or(loosened);
    if let Some(test) = suspect.filter(|_| circumstances.code_changed && !has(Verdict::Killed)) {
        let excuse = if !circumstances.claims_a_fix {
            Some("The change claims no fix, so that may be right.")
        } else if circumstances.skipped_a_new_test
            || new().any(|test| test.verdict == Verdict::Rejected)
        {
            Some("A new test was skipped or could not be judged, and may be the guard.")
        } else if circumstances.dependencies_changed {
            Some("Dependencies changed too, which cannot be undone here.")
        } else if circumstances.doctests_changed {
            Some("A doctest changed too, which is not judged here and may be the guard.")
        } else {
            None
        };
        let what = match circumstances.loosened.is_empty() {
            true => "The code changed, but no test fails without the change.".to_owned(),
            false => format!(
                "The change loosens {}, whose old version fails on the new code, and no test fails without it.",
                list(&circumstances.loosened)
            ),
        };
        let advice = "Add a test that does. If behaviour is meant to stay the same, add the trailer `Claimcheck: refactor` to a commit.";
        let level = if excuse.is_some() {
            Level::Warning
        } else {
            Level::Error
        };
        findings.push(about(
            test,
            level,
            Kind::Unguarded,
            format!("{what} {}", excuse.unwrap_or(advice)),
        ));
    }
    if let Some(test) = new()
        .next()
        .filter(|_| !circumstances.code_changed && new().all(|test| test.hollow))
    {
        let message = "Only tests changed, and none of the new ones can notice a fault in the code. Assert on what the code returns or does.";
        let level = if circumstances.settings_changed {
            Level::Warning
        } else {
            Level::Error
        };
        findings.push(about(test, level, Kind::Empty, message.into()));
    }
    findings.extend(report.gaps.iter().map(|gap| Finding {
        level: Level::Warning,
        kind: Kind::Gap,
        message: gap.reason.clone().unwrap_or_default(),
        file: Some(gap.file.clone()),
        line: Some(gap.line),
        test: None,
    }));
    let untried = (report.untried > 0).then(|| {
        format!(
            "The budget left {} untried. Raise it with --budget.",
            count(report.untried, "mutant")
        )
    });
    findings.extend(
        circumstances
            .notes
            .iter()
            .cloned()
            .chain(untried)
            .map(|message| Finding {
                level: Level::Note,
                kind: Kind::Incomplete,
                message,
                file: None,
                line: None,
                test: None,
            }),
    );
    findings.sort_by_key(|finding| finding.level);
    report.verdict = tests
        .iter()
        .map(|test| test.verdict)
        .min_by_key(|&verdict| (verdict == Verdict::Rejected, verdict));
    report.reason = summary(report);
    report.findings = findings;
}

fn summary(report: &Report) -> String {
    let all = report.tests.len();
    let of = |is_counted: &dyn Fn(&TestReport) -> bool, one: &str, many: &str| {
        let number = report.tests.iter().filter(|test| is_counted(test)).count();
        (number > 0).then(|| {
            format!(
                "{number} of {} {}",
                count(all, "changed test"),
                if number == 1 { one } else { many }
            )
        })
    };
    let guards = |against| {
        move |test: &TestReport| test.verdict == Verdict::Killed && test.against == against
    };
    let clauses = [
        of(
            &|test| test.verdict == Verdict::BrokenTest,
            "is broken",
            "are broken",
        ),
        of(
            &guards(Against::Change),
            "fails without the change",
            "fail without the change",
        ),
        of(
            &guards(Against::Mutants),
            "notices faults put into the code",
            "notice faults put into the code",
        ),
        of(
            &|test| test.verdict == Verdict::Rejected,
            "could not be judged",
            "could not be judged",
        ),
    ];
    let clauses: Vec<_> = clauses.into_iter().flatten().collect();
    match report.tests.first() {
        None if report.skipped.is_empty() => {
            "The change adds or alters no test, so nothing was claimed.".into()
        }
        None => "Every changed test was skipped, so nothing was shown.".into(),
        Some(test) if clauses.is_empty() && test.against == Against::Mutants => {
            "No changed test notices a fault put into the code.".into()
        }
        Some(_) if clauses.is_empty() => "No changed test fails without the change.".into(),
        Some(_) => format!("{}.", clauses.join("; ")),
    }
}

impl Report {
    pub fn fails(&self, line: FailOn) -> bool {
        self.findings.iter().any(|finding| match line {
            FailOn::Never => false,
            FailOn::Error => finding.level == Level::Error,
            FailOn::Warning => finding.level <= Level::Warning,
        })
    }
}

#[cfg(test)]
mod tests;
