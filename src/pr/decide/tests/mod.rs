mod gaps;

use super::*;
use crate::pr::intent::{Declaration, Purpose};
use crate::pr::old_tests::{Fate, Revision, Silencing};
use crate::pr::parts::Content;
use crate::pr::report::{Against, PartStatus};
use crate::project::settings::FailOn;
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

fn casualty(fate: Fate) -> Casualty {
    Casualty {
        id: old(Decorative).id,
        file: "test.py".into(),
        line: 1,
        failure: "it fails".into(),
        fate,
    }
}

fn part(path: &str, status: PartStatus) -> Part {
    Part {
        content: Content::File {
            path: path.into(),
            lines: 1,
        },
        status,
        guard: None,
        needs_mutants: false,
        suggestion: None,
    }
}

fn with(tests: &[TestReport]) -> Facts {
    Facts {
        tests: tests.to_vec(),
        ..Facts::default()
    }
}

fn meant_as(purpose: Purpose) -> Circumstances {
    Circumstances {
        intent: Intent {
            author: Default::default(),
            purpose,
            refactor: None,
            intended: None,
            retires_something: false,
        },
        code_changed: true,
        dependencies_changed: false,
        doctests_changed: false,
        settings_changed: false,
    }
}

fn a_fix() -> Circumstances {
    meant_as(Purpose::Fix)
}

fn only_tests() -> Circumstances {
    Circumstances {
        code_changed: false,
        ..meant_as(Purpose::Unstated)
    }
}

fn all_findings(facts: &Facts, circumstances: &Circumstances) -> Vec<Finding> {
    findings::all(
        facts,
        &Shown::of(facts, &circumstances.intent),
        circumstances,
    )
}

fn found(facts: Facts, circumstances: Circumstances) -> String {
    let findings = all_findings(&facts, &circumstances);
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
        found(with(&[broken(true), new(Killed)]), a_fix()),
        "Warning Broken"
    );
    assert_eq!(
        found(with(&[broken(false), new(Killed)]), a_fix()),
        "Error Broken"
    );
    assert_eq!(found(with(&[broken(true)]), a_fix()), "Error Broken");
}

#[test]
fn a_fix_with_a_new_or_loosened_test_needs_a_guard() {
    assert_eq!(found(with(&[new(Decorative)]), a_fix()), "Error Unguarded");
    assert_eq!(found(with(&[new(Decorative), old(Killed)]), a_fix()), "");
    assert_eq!(found(with(&[old(Decorative)]), a_fix()), "");
    assert_eq!(found(with(&[new(Decorative)]), only_tests()), "");
    let loosening = Facts {
        casualties: vec![casualty(Fate::Weakened(Silencing::Loosened {
            through: Vec::new(),
        }))],
        ..with(&[old(NoAssertions), old(Decorative)])
    };
    assert_eq!(
        all_findings(&loosening, &a_fix())[1].test.as_deref(),
        Some("test_DECORATIVE")
    );
    assert_eq!(found(loosening, a_fix()), "Error Weakened, Error Unguarded");
}

#[test]
fn a_missing_guard_is_a_warning_where_there_may_be_a_reason() {
    for circumstances in [
        meant_as(Purpose::Harmless),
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
            found(with(&[new(NoAssertions)]), circumstances),
            "Warning Unguarded"
        );
    }
    let with_a_skip = Facts {
        skipped_a_new_test: true,
        ..with(&[new(Decorative)])
    };
    assert_eq!(found(with_a_skip, a_fix()), "Warning Unguarded");
    assert_eq!(
        found(with(&[new(Decorative), new(Rejected)]), a_fix()),
        "Warning Rejected, Warning Unguarded"
    );
    assert_eq!(
        found(with(&[new(Decorative), old(Rejected)]), a_fix()),
        "Error Unguarded, Warning Rejected"
    );
    let left_unjudged = TestReport {
        without_fix: Some(false),
        ..old(Rejected)
    };
    assert_eq!(
        found(with(&[new(Decorative), left_unjudged]), a_fix()),
        "Warning Rejected, Warning Unguarded"
    );
    let doctest = TestReport {
        is_doctest: true,
        ..new(Decorative)
    };
    assert_eq!(
        found(
            with(&[doctest]),
            Circumstances {
                doctests_changed: true,
                ..a_fix()
            }
        ),
        "Error Unguarded"
    );
}

#[test]
fn only_a_fix_that_explains_nothing_makes_a_weakened_test_an_error() {
    let of = |fate, intent| {
        found(
            Facts {
                casualties: vec![casualty(fate)],
                ..with(&[new(Killed)])
            },
            Circumstances { intent, ..a_fix() },
        )
    };
    let (fix, deleted) = (a_fix().intent, || Fate::Weakened(Silencing::Deleted));
    let intended = Intent {
        intended: Some(Declaration::Label),
        ..fix
    };
    assert_eq!(of(deleted(), fix), "Error Weakened");
    assert_eq!(
        of(
            deleted(),
            Intent {
                purpose: Purpose::Unstated,
                ..fix
            }
        ),
        "Warning Weakened"
    );
    assert_eq!(
        of(
            deleted(),
            Intent {
                retires_something: true,
                ..fix
            }
        ),
        "Warning Weakened"
    );
    assert_eq!(of(deleted(), intended), "Warning Weakened, Note Declared");
    assert_eq!(
        of(Fate::Expectation(Revision::SetUp), fix),
        "Warning Expectation"
    );
    assert_eq!(
        of(
            Fate::Regression,
            Intent {
                purpose: Purpose::Harmless,
                ..intended
            }
        ),
        "Error Regression, Note Declared"
    );
}

#[test]
fn a_harmless_change_is_warned_only_of_parts_that_never_run_and_of_having_no_test() {
    let parts = [
        PartStatus::Guarded,
        PartStatus::Unguarded,
        PartStatus::Unrun,
        PartStatus::Unchecked,
    ]
    .map(|status| part(&format!("{status}.json"), status));
    let facts = |tests| Facts {
        parts: parts.to_vec(),
        no_existing_test_needs_it: true,
        ..with(tests)
    };
    let guard = [new(Killed)];
    assert_eq!(found(facts(&guard), a_fix()), "Warning Part, Warning Part");
    assert_eq!(
        found(facts(&[]), meant_as(Purpose::Harmless)),
        "Warning Untested, Warning Part"
    );
    assert_eq!(
        found(
            Facts {
                no_existing_test_needs_it: false,
                ..facts(&[])
            },
            meant_as(Purpose::Harmless)
        ),
        "Warning Part"
    );
}

#[test]
fn a_change_of_hollow_tests_alone_is_an_error() {
    let empty = || hollow(new(Decorative));
    assert_eq!(
        found(with(&[empty()]), only_tests()),
        "Error Empty, Warning Hollow"
    );
    assert_eq!(
        found(
            with(&[empty()]),
            Circumstances {
                settings_changed: true,
                ..only_tests()
            }
        ),
        "Warning Hollow, Warning Empty"
    );
    assert_eq!(
        found(with(&[empty(), new(Killed)]), only_tests()),
        "Warning Hollow"
    );
    assert_eq!(
        found(with(&[empty(), old(Killed)]), a_fix()),
        "Warning Hollow"
    );
}

#[test]
fn the_whole_is_rejected_only_if_every_test_is() {
    assert_eq!(
        with(&[old(Rejected), old(Decorative), old(Killed)]).verdict(),
        Some(Killed)
    );
    assert_eq!(with(&[old(Rejected)]).verdict(), Some(Rejected));
    assert_eq!(with(&[]).verdict(), None);
}

#[test]
fn the_headline_puts_the_weakest_statement_first_and_owns_up_to_unfinished_work() {
    let by_mutants = TestReport {
        against: Against::Mutants,
        ..old(Killed)
    };
    let skipped = vec![Skipped {
        id: String::new(),
        file: String::new(),
        line: 1,
        reason: String::new(),
    }];
    let everything = Facts {
        casualties: vec![
            casualty(Fate::Regression),
            casualty(Fate::Weakened(Silencing::Deleted)),
        ],
        parts: [
            PartStatus::Guarded,
            PartStatus::Unrun,
            PartStatus::Unchecked,
        ]
        .map(|status| part("a.json", status))
        .to_vec(),
        unrun_tests: Unrun::Some(7),
        ..with(&[old(Killed)])
    };
    for (facts, wanted) in [
        (
            everything,
            "1 existing test fails with the change; 1 existing test is weakened; 1 of 3 changed parts is guarded; \
             1 of 3 changed parts was not checked; 1 of 1 judged test fails without the change; 7 unchanged tests were not run.",
        ),
        (
            with(&[
                old(BrokenTest),
                old(Killed),
                old(Killed),
                by_mutants,
                old(Rejected),
                old(Decorative),
            ]),
            "1 of 6 judged tests is broken; 2 of 6 judged tests fail without the change; \
             1 of 6 judged tests notices faults put into the code; 1 of 6 judged tests was rejected.",
        ),
        (
            with(&[hollow(old(Decorative))]),
            "No changed test notices a fault put into the code.",
        ),
        (
            with(&[old(Decorative)]),
            "No changed test fails without the change.",
        ),
        (with(&[]), "The change adds or alters no test."),
        (
            Facts {
                skipped,
                unrun_tests: Unrun::All,
                ..with(&[])
            },
            "Every changed test was skipped; the unchanged tests were not run.",
        ),
    ] {
        assert_eq!(headline::of(&facts), wanted);
    }
}

#[test]
fn the_line_of_failure_can_be_moved() {
    let fails = |facts: Facts| {
        let findings = all_findings(&facts, &a_fix());
        [FailOn::Never, FailOn::Error, FailOn::Warning]
            .map(|line| findings.iter().any(|it| it.fails(line)))
    };
    let unfinished = Facts {
        untried: 1,
        ..Facts::default()
    };
    assert_eq!(found(unfinished.clone(), a_fix()), "Note Incomplete");
    assert_eq!(fails(unfinished), [false, false, false]);
    assert_eq!(fails(with(&[old(Rejected)])), [false, false, true]);
    assert_eq!(fails(with(&[old(BrokenTest)])), [false, true, true]);
}

#[test]
fn many_unguarded_rewrites_share_one_warning() {
    let with_rewrites = |number| {
        let rewrite = |n| part(&format!("a{n}.csv"), PartStatus::Unguarded);
        let mut parts = Vec::from_iter((0..number).map(rewrite));
        parts.push(part("b.csv", PartStatus::Unrun));
        let facts = Facts {
            parts,
            ..Facts::default()
        };
        all_findings(&facts, &a_fix())
    };
    assert_eq!(with_rewrites(3).len(), 4);
    let [unrun, sweep] = &with_rewrites(4)[..] else {
        panic!("there should be two findings");
    };
    assert!(unrun.message.starts_with("No test runs"));
    assert!(sweep.message.starts_with("No test tells 4 rewritten parts"));
}

fn untested(parts: &[Part]) -> Facts {
    Facts {
        parts: parts.to_vec(),
        no_existing_test_needs_it: true,
        ..Facts::default()
    }
}

#[test]
fn a_rewrite_with_no_test_gets_its_own_warning_only_in_a_fix() {
    let facts = || untested(&[part("a.csv", PartStatus::Unguarded)]);
    assert_eq!(found(facts(), a_fix()), "Warning Untested, Warning Part");
    assert_eq!(
        found(facts(), meant_as(Purpose::Unstated)),
        "Warning Untested"
    );
}

#[test]
fn a_script_is_worth_a_test_only_if_tests_run_it() {
    let with_status = |status| {
        let mut facts = untested(&[part("scripts/a.sql", status)]);
        facts.peripheral.unless_run.insert("scripts/a.sql".into());
        found(facts, a_fix())
    };
    assert_eq!(with_status(PartStatus::Unrun), "");
    assert_eq!(
        with_status(PartStatus::Unguarded),
        "Warning Untested, Warning Part"
    );
}

#[test]
fn a_file_that_no_test_imports_gets_one_warning() {
    let text = "def f():\n    return 1\ndef g():\n    return 1\n";
    let mut facts = untested(&parts_of(text, &text.replace('1', "2"), PartStatus::Unrun));
    assert_eq!(
        found(facts.clone(), a_fix()),
        "Warning Untested, Warning Part, Warning Part"
    );
    facts.unloaded.insert("a.py".into());
    assert_eq!(found(facts, a_fix()), "Warning Untested, Warning Part");
}

#[test]
fn a_removal_that_the_change_announces_needs_no_test_unless_it_is_a_fix() {
    let (old, new) = ("def f():\n    g()\n    h()\n", "def f():\n    h()\n");
    let when = |purpose, retires_something| {
        let mut circumstances = meant_as(purpose);
        circumstances.intent.retires_something = retires_something;
        let parts = parts_of(old, new, PartStatus::Unguarded);
        found(
            Facts {
                parts,
                ..Facts::default()
            },
            circumstances,
        )
    };
    assert_eq!(when(Purpose::Unstated, true), "");
    assert_eq!(when(Purpose::Unstated, false), "Warning Part");
    assert_eq!(when(Purpose::Fix, true), "Warning Part");
}

/// The parts of a change to `a.py`.
fn parts_of(old: &str, new: &str, status: PartStatus) -> Vec<Part> {
    let parts = crate::python::parts::split(&[crate::python::parts::ChangedFile {
        path: "a.py",
        old: Some(old),
        new: Some(new),
    }]);
    let with_status = |it| Part {
        content: Content::Python(std::sync::Arc::new(it)),
        ..part("", status)
    };
    parts.into_iter().map(with_status).collect()
}

#[test]
fn a_removal_is_half_of_a_rewrite_if_its_function_gains_other_code() {
    let old = "def f():\n    g()\n    h()\n    h()\n";
    let new = "def f():\n    h()\n    h()\n    k()\n";
    let facts = || untested(&parts_of(old, new, PartStatus::Unguarded));
    assert_eq!(
        found(facts(), meant_as(Purpose::Unstated)),
        "Warning Untested, Warning Part"
    );
    assert_eq!(
        found(facts(), a_fix()),
        "Warning Untested, Warning Part, Warning Part"
    );
}

#[test]
fn a_removal_keeps_its_warning_beside_an_addition_that_has_a_test() {
    let old = "def f(user):\n    check(user)\n    h()\n    h()\n";
    let new = "def f(user):\n    h()\n    h()\n    k()\n";
    let mut facts = with(&[self::new(Killed)]);
    facts.parts = parts_of(old, new, PartStatus::Unguarded);
    facts.parts[1].status = PartStatus::Guarded;
    assert_eq!(facts.parts[0].action(), Action::Removes);
    assert_eq!(found(facts, meant_as(Purpose::Unstated)), "Warning Part");
}

#[test]
fn an_unguarded_rewrite_has_a_warning_though_no_mutant_of_it_survives() {
    let old = "def f(user):\n    return user.name\n";
    let mut facts = with(&[self::new(Killed)]);
    facts.parts = parts_of(old, &old.replace("name", "email"), PartStatus::Unguarded);
    assert_eq!(found(facts, meant_as(Purpose::Unstated)), "Warning Part");
}

#[test]
fn neighbouring_parts_that_no_test_runs_share_a_warning() {
    let old = "def f(a):\n    g(1)\n    h(1)\n    a()\n    k(1)\n";
    let facts = Facts {
        parts: parts_of(old, &old.replace('1', "2"), PartStatus::Unrun),
        ..Facts::default()
    };
    assert_eq!(facts.parts.len(), 3);
    assert_eq!(found(facts, a_fix()), "Warning Part, Warning Part");
}

#[test]
fn to_format_one_value_in_another_way_is_style_unless_it_is_in_a_fix() {
    let old = "def f(a):\n    raise E('no %r' % a)\n";
    let new = "def f(a):\n    raise E(f'no {a!r}')\n";
    let facts = || untested(&parts_of(old, new, PartStatus::Unrun));
    assert_eq!(found(facts(), a_fix()), "Warning Untested, Warning Part");
    assert_eq!(
        found(facts(), meant_as(Purpose::Unstated)),
        "Warning Untested"
    );
}

#[test]
fn tests_whose_old_versions_fail_alike_share_an_expectation_warning() {
    let revised = |id: &str, failure: &str| Casualty {
        id: id.into(),
        failure: failure.into(),
        ..casualty(Fate::Expectation(Revision::ExpectedValue))
    };
    let facts = Facts {
        casualties: vec![
            revised("a", "6 != 5"),
            revised("b", "7 != 5"),
            revised("c", "6 != 5"),
        ],
        ..Facts::default()
    };
    let [shared, _] = &all_findings(&facts, &a_fix())[..] else {
        panic!("there should be two findings");
    };
    assert!(shared.message.ends_with("6 != 5. The same goes for c."));
}
