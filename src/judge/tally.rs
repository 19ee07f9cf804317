//! Adds up one test's evidence over all rounds, and concludes.

use super::evidence::Evidence;
use super::failure::Failure;
use super::verdict::{Cause, Verdict};

/// One test's results on one version of the code.
#[derive(Debug, Clone, Default)]
pub struct Results {
    pub(super) passes: u32,
    first_failure: Option<Failure>,
    /// Why it was skipped, if it ever was.
    pub skipped: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub rounds: u32,
    /// The most that ran in one round on the control.
    pub assertions: u64,
    pub control: Results,
    pub variant: Results,
    /// The rounds in which it passed on the control and failed on the variant.
    pub(super) kills: u32,
    unknown: Option<String>,
}

/// A verdict with its ground.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Conclusion<'a> {
    Unknown(&'a str),
    FailsOnControl(&'a Failure),
    /// It passed on the control in some rounds and failed in another.
    FlakyOnControl(&'a Failure),
    /// It failed on the variant, but in fewer than half of the rounds.
    FlakyOnVariant,
    Killed(&'a Failure),
    NoAssertions,
    PassesBothWays,
}

impl Conclusion<'_> {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Unknown(_) => Verdict::Rejected,
            Self::FailsOnControl(_) | Self::FlakyOnControl(_) | Self::FlakyOnVariant => {
                Verdict::BrokenTest
            }
            Self::Killed(_) => Verdict::Killed,
            Self::NoAssertions => Verdict::NoAssertions,
            Self::PassesBothWays => Verdict::Decorative,
        }
    }

    pub fn killed_by(self) -> Option<Cause> {
        match self {
            Self::Killed(failure) => Some(failure.cause()),
            _ => None,
        }
    }
}

impl Results {
    /// Whether it passed in every round in which it had a result. `None` if it had none.
    pub fn passed(&self) -> Option<bool> {
        match (&self.first_failure, self.passes) {
            (Some(_), _) => Some(false),
            (None, 0) => None,
            (None, _) => Some(true),
        }
    }

    fn add(&mut self, evidence: &Evidence) {
        match evidence {
            Evidence::Passed => self.passes += 1,
            Evidence::Failed(failure) => {
                _ = self.first_failure.get_or_insert_with(|| failure.clone())
            }
            Evidence::Skipped(why) => self.skipped = Some(why.clone()),
            Evidence::Unknown(_) => {}
        }
    }
}

impl Tally {
    /// `variant` is `None` if there is no variant to run.
    pub(super) fn add(&mut self, control: &Evidence, variant: Option<&Evidence>, assertions: u64) {
        self.rounds += 1;
        self.assertions = self.assertions.max(assertions);
        self.control.add(control);
        if let Some(variant) = variant {
            self.variant.add(variant);
        }
        if let (Evidence::Passed, Some(Evidence::Failed(_))) = (control, variant) {
            self.kills += 1;
        }
        if let (Evidence::Unknown(unknown), _) | (_, Some(Evidence::Unknown(unknown))) =
            (control, variant)
        {
            self.unknown.get_or_insert_with(|| unknown.reason.clone());
        }
    }

    /// Time has ended the rounds. The few that there were cannot tell a rare failure from a common one.
    pub(super) fn cut_short(&mut self) {
        if self.wavers() {
            self.unknown = Some(format!(
                "It notices the fault in only {} of {} rounds, and is too slow to run as often as it takes to rule out luck. Make it steady, or quicker.",
                self.kills, self.rounds
            ));
        }
    }

    pub fn conclusion(&self) -> Conclusion<'_> {
        if let Some(why) = &self.unknown {
            return Conclusion::Unknown(why);
        }
        match (&self.control.first_failure, &self.variant.first_failure) {
            (Some(failure), _) if self.control.passes > 0 => Conclusion::FlakyOnControl(failure),
            (Some(failure), _) => Conclusion::FailsOnControl(failure),
            (None, Some(failure)) if self.kills * 2 >= self.rounds => Conclusion::Killed(failure),
            _ if self.kills > 0 => Conclusion::FlakyOnVariant,
            _ if self.assertions == 0 || self.control.passes == 0 => Conclusion::NoAssertions,
            _ => Conclusion::PassesBothWays,
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.conclusion().verdict()
    }

    pub fn always_fails_on_variant(&self) -> bool {
        self.has_straight_kills(1)
    }

    /// Whether it has been killed in every round, and in at least `rounds` of them.
    pub(super) fn has_straight_kills(&self, rounds: u32) -> bool {
        self.kills == self.rounds && self.kills >= rounds
    }

    /// Whether it has failed on the variant in some rounds but not in all.
    pub(super) fn wavers(&self) -> bool {
        (1..self.rounds).contains(&self.kills)
    }
}
