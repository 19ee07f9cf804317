//! Turns facts into evidence. Only the code's own behaviour counts as a pass or a failure.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::facts::{Exception, Link, Observation, Outcome};
use super::failure::Failure;
use super::obstacles::{self, Withheld};
pub use super::rows::function_of;
use crate::common::text::brief;

/// What one run shows about one test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Evidence {
    Passed,
    Failed(Failure),
    Skipped(String),
    /// Something other than the code decided the result. It holds no [`Failure`], so it cannot make a kill.
    Unknown(Unknown),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unknown {
    /// The cause, then what to do about it.
    pub reason: String,
    /// The cause came from outside and may be gone, so the run is worth repeating.
    pub is_passing: bool,
}

/// What the judge may ask about the sources that a run was of.
pub trait Sources {
    /// The name that the user knows a file by.
    fn label(&self, file: &str) -> String;
    fn is_test(&self, file: &str) -> bool;
    /// The statement at a line of a test file.
    fn statement(&self, file: &str, line: u32) -> Option<String>;
    /// Names that the control defines and the variant does not.
    fn new_names(&self) -> &BTreeSet<String>;
    /// What to do about a module that is not installed. `None` if the code alone can be to blame,
    /// as when a mutant misspells a module's name.
    fn advice_on_missing_module(&self) -> Option<&'static str>;
    fn advice_on_denial(&self, denial: &Link) -> String;
    /// Whether the user has this, and the sandbox has kept it from the test.
    fn is_withheld(&self, thing: Withheld<'_>) -> bool;
    /// The file or folder that holds this module, if the sandbox has kept it from the test.
    fn withheld_module(&self, _module: &str) -> Option<String> {
        None
    }
}

impl Evidence {
    /// `other` is the same test on the other version of the code, if it has been run.
    pub fn of(seen: &Observation, other: Option<&Observation>, sources: &dyn Sources) -> Self {
        let passing_other = other.filter(|other| other.has_passed());
        if let Some(unknown) = obstacles::find(seen, passing_other, sources) {
            return Self::Unknown(unknown);
        }
        match &seen.outcome {
            Outcome::Passed => Self::Passed,
            Outcome::Skipped(why) => Self::Skipped(brief(why, 200)),
            Outcome::Raised(error) => Self::Failed(Failure::by_exception(error, sources)),
            Outcome::Stopped(stop) => Self::Failed(Failure::by_stop(*stop)),
            Outcome::NotCollected(error) => {
                let what = brief(&error.head().summary(), 200);
                let clause = format!(
                    "its file cannot be collected: {what}{}",
                    place_of(error, sources)
                );
                Self::Failed(Failure::by_absence(clause))
            }
            Outcome::Lacking(clause) => Self::Failed(Failure::by_absence(clause.clone())),
            Outcome::FrameworkFailed(words) => Self::Failed(Failure::of_framework(words)),
            Outcome::NotRun(why) => Self::Unknown(Unknown::lasting(why.clone())),
        }
    }

    /// Whether something from outside disturbed the run, so that it should be made again.
    pub fn is_disturbed(&self) -> bool {
        matches!(self, Self::Unknown(unknown) if unknown.is_passing)
    }
}

/// Whether something from outside cut a run short, so that it is worth making again.
pub fn is_disturbed(seen: &Observation) -> bool {
    seen.is_fault() && obstacles::disturbance(seen).is_some()
}

impl Unknown {
    pub(super) fn lasting(reason: String) -> Self {
        Self {
            reason,
            is_passing: false,
        }
    }
}

/// " (test_code line 2)", for the innermost of the user's frames.
pub fn place_of(error: &Exception, sources: &dyn Sources) -> String {
    match error.places.last() {
        Some((file, line)) => format!(" ({} line {line})", sources.label(file)),
        None => String::new(),
    }
}
