use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn failed() -> Outcome {
    Outcome::Failed(Failure {
        cause: Cause::Assertion,
        error: String::new(),
        clause: "it fails".into(),
    })
}

fn outcome() -> impl Strategy<Value = Outcome> {
    prop_oneof![
        20 => Just(Outcome::Passed),
        4 => Just(failed()),
        2 => Just(Outcome::Skipped(String::new())),
        1 => Just(Outcome::Void("denied".into())),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_first_row_that_applies_is_the_verdict(
        rounds in prop::collection::vec((outcome(), prop_oneof![outcome(), Just(failed())]), 1..6),
        assertions in 0_u64..2,
    ) {
        let mut tally = Tally::default();
        rounds.iter().for_each(|(with, without)| tally.record(with, without, assertions));
        let kills = rounds.iter().filter(|round| **round == (Outcome::Passed, failed())).count();
        let wanted = if rounds.iter().any(|round| matches!(round, (Outcome::Void(_), _) | (_, Outcome::Void(_)))) {
            Verdict::Rejected
        } else if rounds.iter().any(|round| round.0 == failed()) || (kills > 0 && kills * 2 < rounds.len()) {
            Verdict::BrokenTest
        } else if kills > 0 {
            Verdict::Killed
        } else if assertions == 0 || rounds.iter().all(|round| round.0 != Outcome::Passed) {
            Verdict::NoAssertions
        } else {
            Verdict::Decorative
        };
        prop_assert_eq!(tally.finding().verdict(), wanted);
        prop_assert_eq!(tally.has_straight_kills(2), kills == rounds.len() && kills >= 2);
        prop_assert_eq!(tally.wavers(), kills > 0 && kills < rounds.len());
    }
}

#[test]
fn a_tenth_of_the_limit_is_too_close() {
    assert!(has_wide_margin(0.49, 5.0));
    assert!(!has_wide_margin(0.5, 5.0));
}

/// Each round is two letters, for the run with the fix and the one without: Passed, Failed, Skipped or Void, and
/// Timeout or Missing name for other failures.
fn record(rounds: &str, assertions: u64) -> Record {
    let failure = |cause| {
        Outcome::Failed(Failure {
            cause,
            error: String::new(),
            clause: "it fails.".into(),
        })
    };
    let outcome = |letter| match letter {
        b'P' => Outcome::Passed,
        b'F' => failure(Cause::Assertion),
        b'T' => failure(Cause::Timeout),
        b'M' => failure(Cause::MissingName),
        b'S' => Outcome::Skipped("no driver".into()),
        _ => Outcome::Void("Denied.".into()),
    };
    let mut record = Record::default();
    for round in rounds.split(' ').map(str::as_bytes) {
        record.add(&outcome(round[0]), &outcome(round[1]), assertions);
    }
    record
}

#[test]
fn each_finding_is_explained() {
    for (rounds, fix, start) in [
        ("PV", "fix", "Denied."),
        (
            "FF",
            "fix",
            "Fails even with the fix: it fails. Mend the test or the fix.",
        ),
        (
            "FP",
            "fix",
            "Fails even with the fix: it fails. It passes without the fix, so the fix breaks it or the two",
        ),
        (
            "FP",
            "change",
            "Fails even with the change: it fails. It passes without the change, so the change breaks it.",
        ),
        (
            "PF PP FF",
            "fix",
            "Is unreliable: with the fix it passed 2 of 3 rounds, and in another it fails.",
        ),
        (
            "PF PP PP",
            "fix",
            "Is unreliable: without the fix it failed only 1 of 3 rounds.",
        ),
        ("PF", "fix", "Passes with the fix. Without it, it fails."),
        (
            "PF PP",
            "fix",
            "Passes with the fix. Without it (in 1 of 2 rounds), it fails.",
        ),
        (
            "PM",
            "fix",
            "Passes with the fix. Without it, it fails, which is weak evidence",
        ),
        ("PP", "fix", "Passes without the fix too."),
        (
            "PS PS",
            "fix",
            "Passes with the fix, and is skipped without it.",
        ),
        ("SF", "fix", "Is skipped (no driver), so it checks nothing."),
    ] {
        let explained = record(rounds, 1).explain(fix);
        assert!(explained.starts_with(start), "{rounds}: {explained}");
    }
    assert_eq!(record("PP", 0).explain("fix"), "Runs no assertion.");
}

#[test]
fn a_side_has_passed_only_if_it_always_did() {
    let sides = |rounds| {
        Some(record(rounds, 1))
            .map(|it| (it.with_fix, it.without_fix))
            .unwrap()
    };
    assert_eq!(sides("PP PF SS"), (Some(true), Some(false)));
    assert_eq!(sides("FV PS"), (Some(false), None));
}

#[test]
fn only_a_kill_has_a_cause() {
    assert_eq!(
        ["PT", "TT", "PP"].map(|it| record(it, 1).tally.finding().killed_by()),
        [Some(Cause::Timeout), None, None]
    );
    assert_eq!(
        record("FF", 1).tally.finding().verdict().to_string(),
        "BROKEN_TEST"
    );
}

#[test]
fn further_rounds_cannot_mend_a_failure_with_the_fix_or_a_denial() {
    assert_eq!(
        ["FP", "PV", "PF", "SS"].map(|it| record(it, 1).tally.is_spoiled()),
        [true, true, false, false]
    );
}

#[test]
fn earlier_tests_may_prevent_a_steady_failure_but_not_a_hang() {
    assert_eq!(
        ["FF", "TF", "PF FF", "PF"].map(|it| record(it, 1).may_need_company()),
        [true, false, false, false]
    );
}
