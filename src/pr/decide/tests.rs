use super::*;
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

fn a_fix() -> Facts {
    Facts {
        code_changed: true,
        claims_a_fix: true,
        ..Facts::default()
    }
}

fn with(tests: &[TestReport], facts: &Facts) -> Facts {
    Facts {
        tests: tests.to_vec(),
        ..facts.clone()
    }
}

fn findings(tests: &[TestReport], facts: &Facts) -> String {
    let findings = super::findings(&with(tests, facts));
    let words: Vec<_> = findings
        .iter()
        .map(|it| format!("{:?} {:?}", it.level, it.kind))
        .collect();
    words.join(", ")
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
    assert_eq!(findings(&[new(Decorative)], &Facts::default()), "");
    let loosening = Facts {
        loosened: vec![old(Decorative).id],
        ..a_fix()
    };
    let finding = &super::findings(&with(&[old(NoAssertions), old(Decorative)], &loosening))[0];
    assert_eq!(
        (finding.level, finding.test.as_deref()),
        (Level::Error, Some("test_DECORATIVE"))
    );
}

#[test]
fn a_missing_guard_is_a_warning_where_there_may_be_a_reason() {
    for facts in [
        Facts {
            claims_a_fix: false,
            ..a_fix()
        },
        Facts {
            skipped_a_new_test: true,
            ..a_fix()
        },
        Facts {
            dependencies_changed: true,
            ..a_fix()
        },
        Facts {
            doctests_changed: true,
            ..a_fix()
        },
    ] {
        assert_eq!(findings(&[new(NoAssertions)], &facts), "Warning Unguarded");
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
    let (only_tests, empty) = (Facts::default(), hollow(new(Decorative)));
    let with_settings = Facts {
        settings_changed: true,
        ..Facts::default()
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
    let verdict = |tests: &[TestReport]| super::verdict(&with(tests, &a_fix()));
    assert_eq!(
        verdict(&[old(Rejected), old(Decorative), old(Killed)]),
        Some(Killed)
    );
    assert_eq!(verdict(&[old(Rejected)]), Some(Rejected));
    assert_eq!(verdict(&[]), None);
}

#[test]
fn the_reason_counts_each_kind_of_test() {
    let reason = |tests: &[TestReport]| headline(&with(tests, &a_fix()));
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
    assert!(headline(&Facts { skipped, ..a_fix() }).starts_with("Every changed test was skipped"));
}

#[test]
fn the_line_of_failure_can_be_moved() {
    let fails = |facts: Facts| {
        let findings = super::findings(&facts);
        [FailOn::Never, FailOn::Error, FailOn::Warning]
            .map(|line| findings.iter().any(|it| it.fails(line)))
    };
    let unfinished = Facts {
        untried: 1,
        ..a_fix()
    };
    assert_eq!(findings(&[], &unfinished), "Note Incomplete");
    assert_eq!(fails(unfinished), [false, false, false]);
    assert_eq!(
        fails(with(&[old(Rejected)], &a_fix())),
        [false, false, true]
    );
    assert_eq!(
        fails(with(&[old(BrokenTest)], &a_fix())),
        [false, true, true]
    );
}
