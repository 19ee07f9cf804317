//! What mutants have shown about one changed test, and what that makes of its verdict.

use super::report::{Against, MutantTally, TestReport};
use crate::common::text::count;
use crate::judge::verdict::{Cause, Verdict};
use crate::mutation::noticing::Noticed;

/// The default is a test that has not been tried.
#[derive(Debug, Clone, Default)]
pub struct Tried {
    pub noticed: Noticed,
    /// Every mutant that could judge it has been tried, or it has noticed one.
    is_complete: bool,
    /// It notices no mutant beyond those either.
    misses_all_others: bool,
    runs_code: bool,
    /// It notices a mutant that the older tests miss. `None` if that is not known.
    pub catches_new: Option<bool>,
}

impl Tried {
    /// `beyond` is about the mutants that it reaches but is not judged by.
    pub fn new(noticed: Noticed, beyond: &Noticed, runs_code: bool) -> Self {
        Self {
            is_complete: noticed.untried == 0 || !noticed.mutants.is_empty(),
            misses_all_others: beyond.mutants.is_empty() && beyond.untried == 0,
            runs_code: runs_code || noticed.tried > 0,
            catches_new: None,
            noticed,
        }
    }

    pub fn left_for_lack_of_time(&self) -> usize {
        if self.noticed.obstacle.is_some() {
            0
        } else {
            self.noticed.untried
        }
    }

    pub fn revise(&self, mut test: TestReport) -> TestReport {
        let has_nothing_to_try = self.is_complete && self.noticed.tried == 0;
        match test.against {
            Against::Change => {}
            // All that it shows is that a name is new.
            Against::Mutants if test.verdict == Verdict::Killed && has_nothing_to_try => {
                test.weak = true;
                test.against = Against::Change;
            }
            Against::Mutants => self.judge(&mut test),
        }
        test.hollow = test.verdict.passes_both_ways() && self.shows_it_hollow();
        if test.hollow && self.runs_code {
            test.reason = "Is hollow: it notices no fault put into the code that it runs. Assert on what that code returns or does.".into();
        } else if test.hollow {
            test.reason = "Is hollow: it runs none of the project's code. Call the code, and assert on the result.".into();
        }
        test
    }

    /// That is never concluded from a sample, or from code that has no mutants.
    fn shows_it_hollow(&self) -> bool {
        self.is_complete
            && self.noticed.mutants.is_empty()
            && self.misses_all_others
            && (self.noticed.tried > 0 || !self.runs_code)
    }

    fn judge(&self, test: &mut TestReport) {
        let (noticed, tried) = (self.noticed.mutants.len(), self.noticed.tried);
        let strongest = self.noticed.mutants.values().copied().min();
        let tally = MutantTally {
            noticed,
            tried,
            only_by_crashing: strongest.is_some_and(|cause| cause != Cause::Assertion),
            catches_new: self.catches_new.filter(|_| noticed > 0),
        };
        let passive = if test.assertions_run == 0 {
            Verdict::NoAssertions
        } else {
            Verdict::Decorative
        };
        (test.verdict, test.reason) = if noticed > 0 {
            (Verdict::Killed, describe_kills(tally))
        } else if !self.is_complete {
            let advice = self
                .noticed
                .obstacle
                .as_deref()
                .unwrap_or("Raise --budget.");
            let reason = format!(
                "Only mutants can judge it, and not all could be tried (it noticed none of {tried}). {advice}"
            );
            (Verdict::Rejected, reason)
        } else if tried == 0 {
            (
                passive,
                "The code that it runs has no mutant to try it on.".into(),
            )
        } else {
            (
                passive,
                format!(
                    "Needs a name that the change adds, but notices no fault in the changed lines ({tried} tried)."
                ),
            )
        };
        test.killed_by = strongest;
        test.mutants = Some(tally);
    }
}

fn describe_kills(tally: MutantTally) -> String {
    let how = if tally.only_by_crashing {
        ", but only by crashing"
    } else {
        ""
    };
    let novelty = match tally.catches_new {
        Some(true) => " The older tests miss some of those.",
        Some(false) => " The older tests notice those too.",
        None => "",
    };
    format!(
        "Notices {} of {} of the code that it runs{how}.{novelty}",
        tally.noticed,
        count(tally.tried, "mutant")
    )
}
