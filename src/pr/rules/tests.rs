use super::super::report::Skipped;
use super::*;
use crate::vcs::base::Base;
use Verdict::*;

fn old(verdict: Verdict) -> TestReport {
    TestReport::new(
        &format!("test_{verdict}"),
        "test.py",
        1,
        verdict,
        String::new(),
    )
}

fn new(verdict: Verdict) -> TestReport {
    TestReport {
        new: true,
        ..old(verdict)
    }
}

fn hollow(test: TestReport) -> TestReport {
    TestReport {
        hollow: true,
        against: Against::Mutants,
        ..test
    }
}

fn a_fix() -> Circumstances {
    Circumstances {
        code_changed: true,
        claims_a_fix: true,
        ..Circumstances::default()
    }
}

fn empty() -> Report {
    Report::new(
        Base {
            name: "main".into(),
            commit: String::new(),
        },
        Vec::new(),
    )
}

fn concluded(mut report: Report, circumstances: &Circumstances) -> Report {
    conclude(&mut report, circumstances);
    report
}

fn of(tests: &[TestReport], circumstances: &Circumstances) -> Report {
    concluded(
        Report {
            tests: tests.to_vec(),
            ..empty()
        },
        circumstances,
    )
}

fn findings(tests: &[TestReport], circumstances: &Circumstances) -> String {
    let findings = of(tests, circumstances).findings;
    findings
        .iter()
        .map(|it| format!("{:?} {:?}", it.level, it.kind))
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn a_broken_test_is_an_error_unless_it_only_wavers_on_the_base_beside_a_guard() {
    let broken = |with_fix| TestReport {
        with_fix: Some(with_fix),
        ..old(BrokenTest)
    };
    assert_eq!(
        findings(&[broken(true), new(Killed)], &a_fix()),
        "Warning Broken"
    );
    assert_eq!(
        findings(&[broken(false), new(Killed)], &a_fix()),
        "Error Broken"
    );
    assert_eq!(findings(&[broken(true)], &a_fix()), "Error Broken");
}

#[test]
fn a_fix_with_a_new_or_loosened_test_needs_a_guard() {
    assert_eq!(findings(&[new(Decorative)], &a_fix()), "Error Unguarded");
    assert_eq!(findings(&[new(Decorative), old(Killed)], &a_fix()), "");
    assert_eq!(findings(&[old(Decorative)], &a_fix()), "");
    assert_eq!(findings(&[new(Decorative)], &Circumstances::default()), "");
    let loosening = Circumstances {
        loosened: vec![old(Decorative).id],
        ..a_fix()
    };
    let finding = &of(&[old(NoAssertions), old(Decorative)], &loosening).findings[0];
    assert_eq!(
        (finding.level, finding.test.as_deref()),
        (Level::Error, Some("test_DECORATIVE"))
    );
}

#[test]
fn a_missing_guard_is_a_warning_where_there_may_be_a_reason() {
    for circumstances in [
        Circumstances {
            claims_a_fix: false,
            ..a_fix()
        },
        Circumstances {
            skipped_a_new_test: true,
            ..a_fix()
        },
        Circumstances {
            dependencies_changed: true,
            ..a_fix()
        },
        Circumstances {
            doctests_changed: true,
            ..a_fix()
        },
    ] {
        assert_eq!(
            findings(&[new(NoAssertions)], &circumstances),
            "Warning Unguarded"
        );
    }
    assert_eq!(
        findings(&[new(Decorative), new(Rejected)], &a_fix()),
        "Warning Rejected, Warning Unguarded"
    );
    assert_eq!(
        findings(&[new(Decorative), old(Rejected)], &a_fix()),
        "Error Unguarded, Warning Rejected"
    );
}

#[test]
fn a_change_of_hollow_tests_alone_is_an_error() {
    let (only_tests, empty) = (Circumstances::default(), hollow(new(Decorative)));
    let with_settings = Circumstances {
        settings_changed: true,
        ..Circumstances::default()
    };
    let alone = std::slice::from_ref(&empty);
    assert_eq!(findings(alone, &only_tests), "Error Empty, Warning Hollow");
    assert_eq!(
        findings(alone, &with_settings),
        "Warning Hollow, Warning Empty"
    );
    assert_eq!(
        findings(&[empty.clone(), new(Killed)], &only_tests),
        "Warning Hollow"
    );
    assert_eq!(findings(&[empty, old(Killed)], &a_fix()), "Warning Hollow");
}

#[test]
fn the_whole_is_rejected_only_if_every_test_is() {
    let verdict = |tests: &[TestReport]| of(tests, &a_fix()).verdict;
    assert_eq!(
        verdict(&[old(Rejected), old(Decorative), old(Killed)]),
        Some(Killed)
    );
    assert_eq!(verdict(&[old(Rejected)]), Some(Rejected));
    assert_eq!(verdict(&[]), None);
}

#[test]
fn the_reason_counts_each_kind_of_test() {
    let reason = |tests: &[TestReport]| of(tests, &a_fix()).reason;
    let by_mutants = TestReport {
        against: Against::Mutants,
        ..old(Killed)
    };
    assert_eq!(
        reason(&[
            old(BrokenTest),
            old(Killed),
            old(Killed),
            by_mutants,
            old(Rejected),
            old(Decorative)
        ]),
        "1 of 6 changed tests is broken; 2 of 6 changed tests fail without the change; \
         1 of 6 changed tests notices faults put into the code; 1 of 6 changed tests could not be judged."
    );
    assert_eq!(
        reason(&[hollow(old(Decorative))]),
        "No changed test notices a fault put into the code."
    );
    assert_eq!(
        reason(&[old(Decorative)]),
        "No changed test fails without the change."
    );
    assert_eq!(
        reason(&[]),
        "The change adds or alters no test, so nothing was claimed."
    );
    let skipped = vec![Skipped {
        id: String::new(),
        file: String::new(),
        line: 1,
        reason: String::new(),
    }];
    assert!(
        concluded(Report { skipped, ..empty() }, &a_fix())
            .reason
            .starts_with("Every changed test was skipped")
    );
}

#[test]
fn the_line_of_failure_can_be_moved() {
    let fails = |report: Report| {
        [FailOn::Never, FailOn::Error, FailOn::Warning].map(|line| report.fails(line))
    };
    let unfinished = concluded(
        Report {
            untried: 1,
            ..empty()
        },
        &a_fix(),
    );
    assert_eq!(unfinished.findings[0].kind, Kind::Incomplete);
    assert_eq!(fails(unfinished), [false, false, false]);
    assert_eq!(fails(of(&[old(Rejected)], &a_fix())), [false, false, true]);
    assert_eq!(fails(of(&[old(BrokenTest)], &a_fix())), [false, true, true]);
}
