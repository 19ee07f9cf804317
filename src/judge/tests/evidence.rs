//! The kinds of failure, and the words for each.

use std::time::Duration;

use super::*;
use crate::judge::facts::{Stop, Total, Usage};
use crate::judge::verdict::{Cause, Verdict};

#[track_caller]
fn failure_of(outcome: Outcome) -> (Cause, String) {
    match weigh(&Observation::of(outcome), None) {
        Evidence::Failed(failure) => (failure.cause(), failure.clause().to_owned()),
        other => panic!("not a failure: {other:?}"),
    }
}

fn in_test(link: Link) -> Outcome {
    Outcome::Raised(exception(link, &[("test.py", 1)]))
}

fn in_code(link: Link) -> Outcome {
    Outcome::Raised(exception(link, &[("test.py", 1), ("code.py", 7)]))
}

#[test]
fn a_pass_and_a_skip_are_what_they_seem() {
    assert_eq!(weigh(&passed(), None), Evidence::Passed);
    let skipped = Observation::of(Outcome::Skipped("later".into()));
    assert_eq!(weigh(&skipped, None), Evidence::Skipped("later".into()));
}

#[test]
fn each_failure_has_its_cause_and_its_clause() {
    let by_hand = |line| {
        Outcome::Raised(exception(
            Link {
                by_raise: true,
                ..link("ValueError", "")
            },
            &[("test.py", line)],
        ))
    };
    let in_passing = Outcome::Raised(exception(link("ValueError", ""), &[("test.py", 2)]));
    let limit = Duration::from_millis(5040);
    for (outcome, cause, clause) in [
        (
            in_test(link("AssertionError", "1 != 0.")),
            Cause::Assertion,
            "`assert f()` fails: 1 != 0",
        ),
        (
            in_test(link("Failed", "DID NOT RAISE")),
            Cause::Assertion,
            "`assert f()` fails: DID NOT RAISE",
        ),
        (
            in_test(link("AssertionError", "")),
            Cause::Assertion,
            "`assert f()` fails",
        ),
        (
            by_hand(2),
            Cause::Assertion,
            "`if wrong: raise ValueError` fails",
        ),
        (
            by_hand(1),
            Cause::Exception,
            "`assert f()` raises ValueError",
        ),
        (
            in_passing,
            Cause::Exception,
            "`if wrong: raise ValueError` raises ValueError",
        ),
        (
            in_code(link("AssertionError", "")),
            Cause::Exception,
            "`assert f()` raises AssertionError (code.py line 7)",
        ),
        (
            in_code(link("MemoryError", "")),
            Cause::Memory,
            "`assert f()` runs out of memory",
        ),
        (
            in_test(Link {
                by_raise: true,
                ..link("MemoryError", "")
            }),
            Cause::Exception,
            "`assert f()` raises MemoryError",
        ),
        (
            Outcome::Stopped(Stop::OutOfCpu(limit)),
            Cause::Timeout,
            "it is still running after 5s of CPU time",
        ),
        (
            Outcome::Stopped(Stop::OutOfTime(limit / 4)),
            Cause::Timeout,
            "it is still waiting after 1.3s",
        ),
        (
            Outcome::Stopped(Stop::Signal(libc::SIGSEGV)),
            Cause::Crash,
            "the interpreter was ended by SIGSEGV",
        ),
        (
            Outcome::Stopped(Stop::Exit(0)),
            Cause::Crash,
            "the interpreter exited in mid-run, with status 0",
        ),
        (
            Outcome::Lacking("no row".into()),
            Cause::MissingName,
            "no row",
        ),
        (
            Outcome::FrameworkFailed("status 1".into()),
            Cause::Exception,
            "status 1",
        ),
        (
            Outcome::NotCollected(exception(link("KeyError", "1"), &[("code.py", 2)])),
            Cause::MissingName,
            "its file cannot be collected: KeyError: 1 (code.py line 2)",
        ),
    ] {
        assert_eq!(failure_of(outcome), (cause, clause.to_owned()));
    }
}

#[test]
fn a_check_written_by_hand_shows_its_message_and_the_error_its_place() {
    let error = exception(
        Link {
            by_raise: true,
            ..link("ValueError", "wrong")
        },
        &[("test.py", 2)],
    );
    let Evidence::Failed(failure) = weigh(&Observation::of(Outcome::Raised(error)), None) else {
        panic!("not a failure")
    };
    assert_eq!(
        failure.clause(),
        "`if wrong: raise ValueError` raises ValueError: wrong"
    );
    assert_eq!(failure.error(), "ValueError: wrong (test.py line 2)");
}

#[test]
fn only_a_new_name_that_the_test_itself_lacks_is_a_missing_name() {
    for (class, message, is_missing) in [
        ("NameError", "name 'new' is not defined", true),
        (
            "AttributeError",
            "module 'code' has no attribute 'new'",
            true,
        ),
        (
            "TypeError",
            "f() got an unexpected keyword argument 'new'",
            true,
        ),
        ("ModuleNotFoundError", "No module named 'app.new'", true),
        (
            "FileNotFoundError",
            "No such file or directory: 'data/new.json'",
            true,
        ),
        ("ValueError", "bad <missing name 'new'>", true),
        ("NameError", "name 'old' is not defined", false),
        ("ValueError", "name 'new' is taken", false),
    ] {
        let is_weak = |outcome| failure_of(outcome).0 == Cause::MissingName;
        assert_eq!(
            is_weak(in_test(link(class, message))),
            is_missing,
            "{message}"
        );
        assert!(!is_weak(in_code(link(class, message))), "{message}");
    }
}

#[test]
fn passing_tests_taken_as_one_keep_all_their_assertions_and_denials_and_the_most_used() {
    let test = |assertions, seconds| {
        let time = Duration::from_secs(seconds);
        let mut test = Observation {
            assertions,
            usage: Usage {
                cpu: time,
                wall: time * 2,
                ..Usage::default()
            },
            ..passed()
        };
        test.hindrances
            .denials
            .push(exception(system_error(libc::EACCES), &[]));
        test
    };
    let all = Observation::of_passing(&[test(2, 3), test(3, 1)]);
    assert_eq!(
        (
            all.assertions,
            all.usage.cpu.as_secs(),
            all.usage.wall.as_secs()
        ),
        (5, 3, 6)
    );
    assert_eq!(all.hindrances.denials.len(), 2);
}

#[test]
fn the_words_for_verdicts_and_limits_are_those_of_the_reports() {
    assert_eq!(
        format!("{} {}", Verdict::BrokenTest, Total::Scratch),
        "BROKEN_TEST scratch"
    );
    let passing = [Verdict::Killed, Verdict::Decorative, Verdict::NoAssertions]
        .map(Verdict::passes_both_ways);
    assert_eq!(passing, [false, true, true]);
}

#[test]
fn a_flood_of_denials_is_cut_off() {
    let mut seen = passed();
    (0..1_000).for_each(|_| seen.hindrances.add_denial(Exception::default()));
    assert_eq!(seen.hindrances.denials.len(), 100);
}
