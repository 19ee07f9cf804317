//! A conclusion in words.

use super::tally::{Conclusion, Tally};
use super::verdict::Cause;

const MAKE_IT_STEADY: &str = "Fix the seed, the clock or the order that it depends on.";

impl Tally {
    /// A sentence or two whose subject is the test. `fix` is what to call the difference between the
    /// two versions: "fix" or "change".
    pub fn explain(&self, fix: &str) -> String {
        let Self { rounds, kills, .. } = self;
        match self.conclusion() {
            Conclusion::Unknown(why) => why.to_owned(),
            Conclusion::FailsOnControl(failure) => {
                format!(
                    "Fails even with the {fix}: {}. {}",
                    failure.clause(),
                    self.advice_on_failure(fix)
                )
            }
            Conclusion::FlakyOnControl(failure) => format!(
                "Is unreliable: with the {fix} it passed {} of {rounds} rounds, and in another {}. {MAKE_IT_STEADY}",
                self.control.passes,
                failure.clause()
            ),
            Conclusion::FlakyOnVariant => {
                format!(
                    "Is unreliable: without the {fix} it failed only {kills} of {rounds} rounds. {MAKE_IT_STEADY}"
                )
            }
            Conclusion::Killed(failure) => {
                let repeats = match rounds {
                    1 => String::new(),
                    _ => format!(" (in {kills} of {rounds} rounds)"),
                };
                let weak = match failure.cause() {
                    Cause::MissingName => {
                        ", which is weak evidence: it shows only that the name is new"
                    }
                    _ => "",
                };
                format!(
                    "Passes with the {fix}. Without it{repeats}, {}{weak}.",
                    failure.clause()
                )
            }
            Conclusion::NoAssertions => match &self.control.skipped {
                Some(why) => format!("Is skipped ({why}), so it checks nothing."),
                None => "Runs no assertion.".into(),
            },
            Conclusion::PassesBothWays => match self.variant.skipped {
                Some(_) => format!(
                    "Passes with the {fix}, and is skipped without it. A skip is not a failure."
                ),
                None => format!("Passes without the {fix} too."),
            },
        }
    }

    fn advice_on_failure(&self, fix: &str) -> String {
        match (self.variant.passes, fix) {
            (0, _) => format!("Mend the test or the {fix}."),
            // The user has named the two versions of a snippet by hand.
            (_, "fix") => {
                "It passes without the fix, so the fix breaks it or the two versions are swapped."
                    .into()
            }
            _ => format!("It passes without the {fix}, so the {fix} breaks it."),
        }
    }
}
