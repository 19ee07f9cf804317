//! The loop for luck, and what it concludes.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::common::error::Result;
use crate::judge::facts::Stop;
use crate::judge::verdict::{Cause, Verdict};
use crate::judge::{Comparison, Experiment, Pair, Repeats, Request, Round, Side, Tally, compare};
use crate::python::chance::Chance;

const REPEATS: Repeats = Repeats {
    least: 1,
    straight_kills: 9,
    most: 24,
    time: Duration::from_secs(100),
};

/// Each test's script has a word for each run, and starts over when it ends. A word is two letters, for
/// the control and the variant: Passed, Failed, Skipped, Denied, Interrupted, Missing name, or passed with
/// No assertion. `--` leaves the test out of that run. Each run takes a second.
struct Scripted<'a> {
    scripts: &'a [&'a str],
    chance: Chance,
    runs: usize,
    new_seeds: usize,
    sources: Sample,
}

fn observation(letter: u8) -> Observation {
    match letter {
        b'P' => passed(),
        b'N' => Observation::default(),
        b'F' => failed(),
        b'S' => Observation::of(Outcome::Skipped("no driver".into())),
        b'D' => raised(system_error(libc::EACCES)),
        b'I' => Observation::of(Outcome::Stopped(Stop::Signal(libc::SIGTERM))),
        _ => raised(link("NameError", "name 'new' is not defined")),
    }
}

impl Experiment for Scripted<'_> {
    type Test = usize;

    async fn run(&mut self, request: Request<'_, usize>) -> Result<Vec<Round<usize>>> {
        assert!(self.runs < 100, "the loop does not end");
        let mut pairs = Vec::new();
        for (test, script) in self.scripts.iter().enumerate() {
            let word = script.split(' ').cycle().nth(self.runs).unwrap().as_bytes();
            if word != b"--" {
                pairs.push(Pair {
                    test,
                    control: observation(word[0]),
                    variant: word.get(1).copied().map(observation),
                });
            }
        }
        self.runs += 1;
        self.new_seeds += usize::from(request.needs_new_seed);
        Ok(vec![Round {
            pairs,
            elapsed: Duration::from_secs(1),
        }])
    }

    fn chance(&self, _: &usize) -> Chance {
        self.chance
    }

    fn sources(&self, _: Side) -> &dyn Sources {
        &self.sources
    }
}

/// Only the first test is asked for by name.
fn conduct<'a>(
    scripts: &'a [&'a str],
    chance: Chance,
    repeats: Repeats,
) -> (Comparison<usize>, Scripted<'a>) {
    let mut experiment = Scripted {
        scripts,
        chance,
        runs: 0,
        new_seeds: 0,
        sources: Sample::default(),
    };
    let comparison = futures_executor::block_on(compare(&mut experiment, &[0], repeats)).unwrap();
    (comparison, experiment)
}

/// The tally of exactly the rounds in `script`.
fn tally(script: &str) -> Tally {
    let rounds = script.split(' ').count() as u32;
    let repeats = Repeats {
        least: rounds,
        most: rounds,
        ..REPEATS
    };
    conduct(&[script], Chance::None, repeats)
        .0
        .tally(&0)
        .clone()
}

#[test]
fn a_test_is_repeated_as_far_as_luck_requires() {
    use Chance::{None as Steady, Runtime as Chancy};
    for (script, chance, least, verdict, rounds) in [
        ("PF", Steady, 1, Verdict::Killed, 1),
        ("PF", Steady, 2, Verdict::Killed, 2),
        ("PF", Chancy, 1, Verdict::Killed, 9),
        ("PP", Steady, 1, Verdict::Decorative, 1),
        ("PP", Chancy, 1, Verdict::Decorative, 24),
        ("FF", Steady, 1, Verdict::BrokenTest, 1),
        ("FF", Chancy, 1, Verdict::BrokenTest, 5),
        ("PF FF", Chancy, 1, Verdict::BrokenTest, 2),
        ("PF PP", Steady, 2, Verdict::Killed, 24),
        ("PF PP PP", Steady, 2, Verdict::BrokenTest, 24),
        ("PD", Chancy, 2, Verdict::Rejected, 1),
        ("PF -- --", Chancy, 1, Verdict::BrokenTest, 24),
    ] {
        let (comparison, _) = conduct(&[script], chance, Repeats { least, ..REPEATS });
        let tally = comparison.tally(&0);
        assert_eq!(
            (tally.verdict(), tally.rounds, comparison.rounds),
            (verdict, rounds, rounds),
            "{script}"
        );
    }
}

#[test]
fn a_steady_guard_spares_the_other_tests_their_repeats() {
    assert_eq!(conduct(&["PP", "PF"], Chance::Runtime, REPEATS).0.rounds, 9);
}

#[test]
fn a_test_that_comes_late_was_not_killed_before() {
    let (comparison, _) = conduct(
        &["PP", "-- -- PF"],
        Chance::None,
        Repeats {
            least: 3,
            most: 3,
            ..REPEATS
        },
    );
    assert_eq!(
        comparison
            .iter()
            .map(|(_, tally)| tally.verdict())
            .collect::<Vec<_>>(),
        [Verdict::Decorative, Verdict::BrokenTest]
    );
}

#[test]
fn a_coin_toss_that_runs_out_of_time_is_no_kill() {
    let no_time = Repeats {
        time: Duration::ZERO,
        ..REPEATS
    };
    let verdict = |script| {
        conduct(&[script], Chance::Runtime, no_time)
            .0
            .tally(&0)
            .verdict()
    };
    assert_eq!(
        [verdict("PF PP"), verdict("PF")],
        [Verdict::Rejected, Verdict::Killed]
    );
}

#[test]
fn slow_tests_stop_repeating_but_never_before_the_second_round() {
    let rounds = |seconds, least| {
        conduct(
            &["PF"],
            Chance::Runtime,
            Repeats {
                time: Duration::from_secs(seconds),
                least,
                ..REPEATS
            },
        )
        .0
        .rounds
    };
    assert_eq!([rounds(0, 1), rounds(4, 1), rounds(0, 3)], [2, 4, 3]);
}

#[test]
fn later_rounds_get_new_seeds_if_sets_or_a_wavering_test_call_for_them() {
    let new_seeds = |script, chance| {
        conduct(&[script], chance, Repeats { most: 4, ..REPEATS })
            .1
            .new_seeds
    };
    assert_eq!(new_seeds("PF", Chance::HashOrder), 3);
    assert_eq!(new_seeds("PF", Chance::Runtime), 0);
    assert_eq!(new_seeds("PF PP", Chance::Runtime), 2);
}

#[test]
fn a_disturbed_round_is_run_again_but_not_for_ever() {
    for (script, verdict, runs) in [
        ("PI IP PP", Verdict::Decorative, 3),
        ("PI", Verdict::Rejected, 6),
    ] {
        let scripts = [script];
        let (comparison, experiment) = conduct(&scripts, Chance::None, REPEATS);
        assert_eq!(
            (
                comparison.tally(&0).verdict(),
                comparison.rounds,
                experiment.runs
            ),
            (verdict, 1, runs)
        );
    }
}

#[test]
fn each_conclusion_is_explained() {
    let fails = "Fails even with the fix: `assert f()` fails: 1 != 0.";
    for (script, fix, start) in [
        ("PD", "fix", "The sandbox denied".to_owned()),
        ("FF", "fix", format!("{fails} Mend the test or the fix.")),
        (
            "FP",
            "fix",
            format!("{fails} It passes without the fix, so the fix breaks it or the two"),
        ),
        (
            "FP",
            "change",
            format!("{fails} It passes without the fix, so the fix breaks it.")
                .replace("fix", "change"),
        ),
        (
            "PF PP FF",
            "fix",
            "Is unreliable: with the fix it passed 2 of 3 rounds, and in another `assert".into(),
        ),
        (
            "PF PP PP",
            "fix",
            "Is unreliable: without the fix it failed only 1 of 3 rounds.".into(),
        ),
        (
            "PF",
            "fix",
            "Passes with the fix. Without it, `assert f()` fails: 1 != 0.".into(),
        ),
        (
            "PF PP",
            "fix",
            "Passes with the fix. Without it (in 1 of 2 rounds), `assert".into(),
        ),
        ("PP", "fix", "Passes without the fix too.".into()),
        (
            "PS",
            "fix",
            "Passes with the fix, and is skipped without it.".into(),
        ),
        (
            "SF",
            "fix",
            "Is skipped (no driver), so it checks nothing.".into(),
        ),
        ("NP", "fix", "Runs no assertion.".into()),
    ] {
        let explained = tally(script).explain(fix);
        assert!(explained.starts_with(&start), "{script}: {explained}");
    }
    assert!(
        tally("PM")
            .explain("fix")
            .ends_with("weak evidence: it shows only that the name is new.")
    );
}

#[test]
fn a_side_has_passed_only_if_it_always_did() {
    let sides = |script| {
        (
            tally(script).control.passed(),
            tally(script).variant.passed(),
        )
    };
    assert_eq!(sides("PP PF SS"), (Some(true), Some(false)));
    assert_eq!(sides("F"), (Some(false), None));
}

#[test]
fn only_a_kill_has_a_cause() {
    let causes = ["PM", "FF", "PP"].map(|script| tally(script).conclusion().killed_by());
    assert_eq!(causes, [Some(Cause::MissingName), None, None]);
}

fn script(word: &'static str) -> impl Strategy<Value = String> {
    prop::collection::vec(word, 1..6).prop_map(|words| words.join(" "))
}

fn chance() -> impl Strategy<Value = Chance> {
    prop::sample::select(vec![Chance::None, Chance::Runtime, Chance::HashOrder])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_first_rule_that_applies_is_the_verdict(script in script("(P|P|P|P|P|F|S|D)(P|P|F|F|F|S|D)")) {
        let tally = tally(&script);
        let words: Vec<_> = script.split(' ').take(tally.rounds as usize).collect();
        let kills = words.iter().filter(|word| **word == "PF").count();
        let wanted = if words.iter().any(|word| word.contains('D')) {
            Verdict::Rejected
        } else if words.iter().any(|word| word.starts_with('F')) || (kills > 0 && kills * 2 < words.len()) {
            Verdict::BrokenTest
        } else if kills > 0 {
            Verdict::Killed
        } else if words.iter().all(|word| word.starts_with('S')) {
            Verdict::NoAssertions
        } else {
            Verdict::Decorative
        };
        prop_assert_eq!(tally.verdict(), wanted);
    }

    #[test]
    fn obstacles_alone_never_make_a_kill_or_a_broken_test(script in script("[PDI][PDI]"), chance in chance()) {
        let verdict = conduct(&[&script], chance, REPEATS).0.tally(&0).verdict();
        prop_assert!(matches!(verdict, Verdict::Decorative | Verdict::Rejected));
    }

    #[test]
    fn signals_from_outside_leave_the_verdict_or_give_none(
        word in "[PF][PF]",
        hits in prop::collection::vec(prop::option::of(0..2_usize), 1..8),
        chance in chance(),
    ) {
        let hit = |side: &Option<usize>| {
            let mut word = word.clone();
            side.inspect(|&side| word.replace_range(side..=side, "I"));
            word
        };
        let disturbed = hits.iter().map(hit).collect::<Vec<_>>().join(" ");
        let verdict = |script: &str| conduct(&[script], chance, REPEATS).0.tally(&0).verdict();
        prop_assert!([verdict(&word), Verdict::Rejected].contains(&verdict(&disturbed)));
    }
}
