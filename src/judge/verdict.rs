//! The rule that turns runs with and without a fix into a verdict. It serves snippets and projects.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In order of precedence: the verdict on several tests is the least of theirs.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Rejected,
    BrokenTest,
    Killed,
    Decorative,
    NoAssertions,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

/// How a test failed, from the strongest evidence to the weakest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Assertion,
    Exception,
    Timeout,
    Memory,
    Crash,
    MissingName,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    /// The whole error, with its place.
    pub error: String,
    /// What happened, as a clause: "`assert f() == 0` fails: 1 != 0".
    pub clause: String,
}

/// What became of one test in one run.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Passed,
    /// Skipped, an expected failure, or absent from this run.
    Skipped(String),
    Failed(Failure),
    /// The run says nothing about the test, for this reason: a denial, say.
    Void(String),
}

impl Outcome {
    /// Whether the test passed, if it ran to a result.
    pub fn passed(&self) -> Option<bool> {
        match self {
            Self::Passed => Some(true),
            Self::Failed(_) => Some(false),
            Self::Skipped(_) | Self::Void(_) => None,
        }
    }
}

/// One test's results over all rounds so far.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub rounds: u32,
    /// The most that ran in one round with the fix.
    pub assertions: u64,
    passes_with_fix: u32,
    passes_without_fix: u32,
    kills: u32,
    void: Option<String>,
    failure_with_fix: Option<Failure>,
    failure_without_fix: Option<Failure>,
}

/// A verdict with its ground.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Finding<'a> {
    Void(&'a str),
    FailsWithFix(&'a Failure),
    /// It passed with the fix in some rounds and failed in another.
    FlakyWithFix(&'a Failure),
    /// It failed without the fix, but in fewer than half of the rounds.
    FlakyWithoutFix,
    Killed(&'a Failure),
    NoAssertions,
    PassesBothWays,
}

impl Finding<'_> {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Void(_) => Verdict::Rejected,
            Self::FailsWithFix(_) | Self::FlakyWithFix(_) | Self::FlakyWithoutFix => {
                Verdict::BrokenTest
            }
            Self::Killed(_) => Verdict::Killed,
            Self::NoAssertions => Verdict::NoAssertions,
            Self::PassesBothWays => Verdict::Decorative,
        }
    }

    pub fn killed_by(self) -> Option<Cause> {
        match self {
            Self::Killed(failure) => Some(failure.cause),
            _ => None,
        }
    }
}

impl Tally {
    pub fn record(&mut self, with_fix: &Outcome, without_fix: &Outcome, assertions: u64) {
        self.rounds += 1;
        self.assertions = self.assertions.max(assertions);
        self.passes_without_fix += u32::from(*without_fix == Outcome::Passed);
        for outcome in [with_fix, without_fix] {
            if let Outcome::Void(why) = outcome {
                self.void.get_or_insert_with(|| why.clone());
            }
        }
        match (with_fix, without_fix) {
            (Outcome::Failed(failure), _) => {
                self.failure_with_fix.get_or_insert_with(|| failure.clone());
            }
            (Outcome::Passed, Outcome::Failed(failure)) => {
                self.passes_with_fix += 1;
                self.kills += 1;
                self.failure_without_fix
                    .get_or_insert_with(|| failure.clone());
            }
            (Outcome::Passed, _) => self.passes_with_fix += 1,
            _ => {}
        }
    }

    pub fn finding(&self) -> Finding<'_> {
        if let Some(why) = &self.void {
            return Finding::Void(why);
        }
        match (&self.failure_with_fix, &self.failure_without_fix) {
            (Some(failure), _) if self.passes_with_fix > 0 => Finding::FlakyWithFix(failure),
            (Some(failure), _) => Finding::FailsWithFix(failure),
            (None, Some(failure)) if self.kills * 2 >= self.rounds => Finding::Killed(failure),
            (None, Some(_)) => Finding::FlakyWithoutFix,
            (None, None) if self.assertions == 0 || self.passes_with_fix == 0 => {
                Finding::NoAssertions
            }
            (None, None) => Finding::PassesBothWays,
        }
    }

    /// The finding in a sentence or two, whose subject is the test. `fix` is what to call the difference.
    fn explain(&self, fix: &str) -> String {
        let Self {
            rounds,
            kills,
            passes_with_fix: passes,
            ..
        } = self;
        let ended = |failure: &Failure| failure.clause.trim_end_matches('.').to_owned();
        const STEADY: &str = "Fix the seed, the clock or the order that it depends on.";
        match self.finding() {
            Finding::Void(why) => why.to_owned(),
            Finding::FailsWithFix(failure) => {
                let advice = match self.passes_without_fix {
                    0 => format!("Mend the test or the {fix}."),
                    _ if fix != "fix" => format!("It passes without the {fix}, so the {fix} breaks it."),
                    _ => "It passes without the fix, so the fix breaks it or the two versions are swapped.".into(),
                };
                format!("Fails even with the {fix}: {}. {advice}", ended(failure))
            }
            Finding::FlakyWithFix(failure) => {
                format!(
                    "Is unreliable: with the {fix} it passed {passes} of {rounds} rounds, and in another {}. {STEADY}",
                    ended(failure)
                )
            }
            Finding::FlakyWithoutFix => {
                format!(
                    "Is unreliable: without the {fix} it failed only {kills} of {rounds} rounds. {STEADY}"
                )
            }
            Finding::Killed(failure) => {
                let repeats = if *rounds > 1 {
                    format!(" (in {kills} of {rounds} rounds)")
                } else {
                    String::new()
                };
                let weak = match failure.cause {
                    Cause::MissingName => {
                        ", which is weak evidence: it shows only that the name is new"
                    }
                    _ => "",
                };
                format!(
                    "Passes with the {fix}. Without it{repeats}, {}{weak}.",
                    ended(failure)
                )
            }
            Finding::NoAssertions => "Runs no assertion.".into(),
            Finding::PassesBothWays => format!("Passes without the {fix} too."),
        }
    }

    /// Whether the test has already shown a fault that no further round could undo.
    pub fn is_spoiled(&self) -> bool {
        self.void.is_some() || self.failure_with_fix.is_some()
    }

    /// Whether it has been killed in every round, and in at least `rounds` of them.
    pub fn has_straight_kills(&self, rounds: u32) -> bool {
        self.kills == self.rounds && self.kills >= rounds
    }

    /// Whether it has failed without the fix in some rounds but not in all.
    pub fn wavers(&self) -> bool {
        self.kills > 0 && self.kills < self.rounds
    }
}

/// What a report says of one test.
#[derive(Debug, Clone, Default)]
pub struct Record {
    pub tally: Tally,
    /// Whether it passed in every round in which it had a result.
    pub with_fix: Option<bool>,
    pub without_fix: Option<bool>,
    /// Why it was skipped with the fix.
    pub skipped: Option<String>,
    pub skipped_without_fix: bool,
}

impl Record {
    pub fn add(&mut self, with_fix: &Outcome, without_fix: &Outcome, assertions: u64) {
        self.with_fix = self.with_fix.into_iter().chain(with_fix.passed()).min();
        self.without_fix = self
            .without_fix
            .into_iter()
            .chain(without_fix.passed())
            .min();
        if let Outcome::Skipped(why) = with_fix {
            self.skipped = Some(why.clone());
        }
        self.skipped_without_fix |= matches!(without_fix, Outcome::Skipped(_));
        self.tally.record(with_fix, without_fix, assertions);
    }

    /// Whether it fails with the fix in a way that an earlier test might have prevented, unlike a hang.
    pub fn may_need_company(&self) -> bool {
        matches!(self.tally.finding(), Finding::FailsWithFix(failure) if failure.cause != Cause::Timeout)
    }

    pub fn explain(&self, fix: &str) -> String {
        match (&self.skipped, self.tally.finding()) {
            (Some(why), Finding::NoAssertions) => {
                format!("Is skipped ({why}), so it checks nothing.")
            }
            (_, Finding::PassesBothWays) if self.skipped_without_fix => {
                format!(
                    "Passes with the {fix}, and is skipped without it. A skip is not a failure."
                )
            }
            _ => self.tally.explain(fix),
        }
    }
}

/// A limit hit without the fix is evidence only if the run with the fix used under a tenth of it.
pub fn has_wide_margin(used_with_fix: f64, limit: f64) -> bool {
    used_with_fix * 10.0 < limit
}

#[cfg(test)]
mod tests;
