//! JUnit XML, for the test tab of a CI service: a suite for each file, and a case for each test or mutant.

use std::collections::{BTreeMap, HashMap};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::edit::Edit;
use super::escape::one_line;
use super::view::suggestion_in_plain_text;
use super::{CheckResult, of_pr};
use crate::common::error::{Context, Result};
use crate::common::text::printable;
use crate::mutation::{MutantReport, Status};
use crate::pr::report::{Finding, Kind, Level, PartReport, PartStatus, Report};
use crate::project::settings::FailOn;
use crate::suggest::Suggestion;

use crate::judge::verdict::Verdict;

/// How the case of a mutant that no test notices is shown.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    Fails,
    IsSkipped,
}

struct Case<'a> {
    file: &'a str,
    line: u32,
    name: String,
    status: TestCaseStatus,
    message: String,
    details: String,
}

impl Case<'_> {
    fn encode(mut self) -> TestCase {
        let file = one_line(self.file);
        let whole = printable(format!("{}\n{}", self.message, self.details).trim_end());
        self.status
            .set_message(printable(&self.message))
            .set_description(&whole);
        let mut case = TestCase::new(one_line(&self.name), self.status);
        case.set_classname(class_name(&file)).set_system_out(whole);
        case.extra.insert("file".into(), file.into());
        case.extra
            .insert("line".into(), self.line.to_string().into());
        case
    }
}

pub fn render(result: CheckResult) -> Result<String> {
    let (name, cases) = match result {
        CheckResult::Pr {
            report, fail_on, ..
        } => ("claimcheck pr", of_change(report, fail_on)),
        CheckResult::Mutation { report, .. } => (
            "claimcheck mutate",
            report
                .mutants
                .iter()
                .map(|it| mutant(it, Gap::Fails))
                .collect(),
        ),
    };
    let mut suites = BTreeMap::new();
    for case in cases {
        let suite = suites
            .entry(case.file)
            .or_insert_with(|| TestSuite::new(one_line(case.file)));
        suite.add_test_case(case.encode());
    }
    quick_junit::Report::new(name)
        .add_test_suites(suites.into_values())
        .to_string()
        .or_fail("cannot encode JUnit")
}

/// `tests/test_a.py` becomes `tests.test_a`, as in pytest's own reports. Jenkins takes whatever
/// follows the last dot for the name of the class.
fn class_name(file: &str) -> String {
    let module = std::path::Path::new(file).with_extension("");
    module.to_string_lossy().replace('/', ".")
}

/// A case fails only for a finding that fails the check, so that the tab agrees with the exit status.
fn of_change(report: &Report, fail_on: FailOn) -> Vec<Case<'_>> {
    let fails =
        |level| level == Level::Error || (level == Level::Warning && fail_on == FailOn::Warning);
    let mut findings: HashMap<_, Vec<_>> = HashMap::new();
    for finding in &report.findings {
        findings
            .entry(finding.test.as_deref())
            .or_default()
            .push(finding);
    }
    let tests = report.tests.iter().map(|test| {
        let own = findings
            .get(&Some(&*test.id))
            .map_or(&[][..], Vec::as_slice);
        let result = format!(
            "{} ({}): {}",
            of_pr::result(test).1,
            test.verdict,
            test.reason
        );
        let (status, message) = match own.iter().find(|finding| fails(finding.level)) {
            _ if report.verdict == Some(Verdict::Rejected) => {
                (TestCaseStatus::non_success(NonSuccessKind::Error), result)
            }
            Some(finding) => (failure(), finding.message.clone()),
            None if test.verdict == Verdict::Rejected => (TestCaseStatus::skipped(), result),
            None => (TestCaseStatus::success(), result),
        };
        let others = own
            .iter()
            .map(|finding| &*finding.message)
            .filter(|other| !message.contains(other));
        let details = others.collect::<Vec<_>>().join("\n");
        Case {
            file: &test.file,
            line: test.line,
            name: of_pr::name(&test.id).into(),
            status,
            message,
            details,
        }
    });
    let skipped = report.skipped.iter().map(|test| Case {
        file: &test.file,
        line: test.line,
        name: of_pr::name(&test.id).into(),
        status: TestCaseStatus::skipped(),
        message: test.reason.clone(),
        details: String::new(),
    });
    let gaps_fail = report
        .findings
        .iter()
        .any(|finding| finding.kind == Kind::Gap && fails(finding.level));
    let gap = if gaps_fail {
        Gap::Fails
    } else {
        Gap::IsSkipped
    };
    // A deleted or unchanged test has no case of its own yet, and nor has a place in the code.
    let has_no_case = |finding: &&Finding| {
        finding.kind != Kind::Gap
            && finding.kind != Kind::Part
            && !report
                .tests
                .iter()
                .any(|test| finding.test.as_ref() == Some(&test.id))
    };
    let others = report
        .findings
        .iter()
        .filter(has_no_case)
        .filter_map(|finding| other_finding(finding, fails(finding.level)));
    // A removal and the part after it start at one line, so each takes the next finding that is there.
    let mut unclaimed = Vec::from_iter(&report.findings);
    let parts = report.parts.chunk_by(|a, b| a.part == b.part).map(|rows| {
        let is_about_it = |finding: &mut &Finding| {
            finding.kind == Kind::Part
                && rows[0].status != PartStatus::Guarded
                && finding.file.as_ref() == Some(&rows[0].file)
                && finding.line == Some(rows[0].line)
        };
        let finding = unclaimed.extract_if(.., is_about_it).next();
        Case {
            details: suggested(finding.and_then(|it| it.suggestion.as_ref())),
            ..part(&rows[0], finding.filter(|finding| fails(finding.level)))
        }
    });
    tests
        .chain(skipped)
        .chain(others)
        .chain(parts)
        .chain(report.shown_gaps().map(|it| mutant(it, gap)))
        .collect()
}

/// `None` for a note, which has no place.
fn other_finding(finding: &Finding, fails: bool) -> Option<Case<'_>> {
    let title = of_pr::title(finding.kind);
    Some(Case {
        file: finding.file.as_deref()?,
        line: finding.line?,
        name: finding.test.as_deref().map_or(title.to_owned(), |id| {
            format!("{title}: {}", of_pr::name(id))
        }),
        status: if fails {
            failure()
        } else {
            TestCaseStatus::skipped()
        },
        message: finding.message.clone(),
        details: suggested(finding.suggestion.as_ref()),
    })
}

/// `failing` is the finding about it, if that fails the check.
fn part<'a>(part: &'a PartReport, failing: Option<&Finding>) -> Case<'a> {
    let (status, message) = match (failing, &part.test) {
        (Some(finding), _) => (failure(), finding.message.clone()),
        (None, Some(test)) => (TestCaseStatus::success(), format!("Guarded by {test}.")),
        (None, None) => (
            TestCaseStatus::skipped(),
            format!("Its status is {}.", part.status),
        ),
    };
    Case {
        file: &part.file,
        line: part.line,
        name: format!("part {} of the change", part.part),
        status,
        message,
        details: String::new(),
    }
}

fn suggested(test: Option<&Suggestion>) -> String {
    test.map(suggestion_in_plain_text).unwrap_or_default()
}

fn failure() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Failure)
}

fn mutant(mutant: &MutantReport, gap: Gap) -> Case<'_> {
    let reason = mutant.reason.clone().unwrap_or_default();
    let (status, message) = match (mutant.status, &mutant.test) {
        (Status::Survived | Status::Uncovered, _) if gap == Gap::Fails => (failure(), reason),
        (Status::Survived | Status::Uncovered, _) => (TestCaseStatus::skipped(), reason),
        (Status::Untried, _) => (TestCaseStatus::skipped(), "Not tried.".into()),
        (Status::Killed | Status::Timeout, Some(test)) => {
            (TestCaseStatus::success(), format!("Noticed by {test}."))
        }
        (Status::Killed | Status::Timeout, None) => (TestCaseStatus::success(), "Noticed.".into()),
    };
    let edit = Edit::of(mutant);
    // No line number: CI services follow a case from run to run by its name.
    let name = format!("mutant {}: {} → {}", edit.id, edit.from, edit.to);
    Case {
        file: &mutant.file,
        line: mutant.line,
        name,
        status,
        message,
        details: format!("{}\n{}", edit.diff(), suggested(mutant.suggestion.as_ref())),
    }
}
