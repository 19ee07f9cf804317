//! What became of a mutant.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::judge::verdict::Cause;
use crate::judge::{Conclusion, Failure};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Killed,
    Timeout,
    Survived,
    /// It survived, and no test ran its line.
    Uncovered,
    #[default]
    Untried,
}

impl Status {
    pub fn is_gap(self) -> bool {
        matches!(self, Self::Survived | Self::Uncovered)
    }
}

/// A status with its ground.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Judged {
    /// It holds the judge's [`Failure`], so nothing but a real failure can make one.
    Noticed {
        failure: Failure,
        /// `None` if the tests did not load, or the run failed after the last of them.
        test: Option<String>,
    },
    Survived,
    Uncovered,
    /// Something other than the code decided the runs, for this reason.
    Unknown(String),
    /// The budget ended, or the run was interrupted, before its turn.
    #[default]
    OutOfTime,
}

impl Judged {
    /// From the judge's conclusion on all the tests that could notice the mutant, taken as one.
    pub fn of(conclusion: Conclusion<'_>, test: Option<String>) -> Self {
        match conclusion {
            Conclusion::Killed(failure) => Self::Noticed {
                failure: failure.clone(),
                test,
            },
            Conclusion::Unknown(why) => Self::Unknown(why.to_owned()),
            Conclusion::FailsOnControl(failure) | Conclusion::FlakyOnControl(failure) => {
                Self::Unknown(format!(
                    "The tests fail without the mutant too: {}.",
                    failure.clause()
                ))
            }
            Conclusion::FlakyOnVariant | Conclusion::NoAssertions | Conclusion::PassesBothWays => {
                Self::Survived
            }
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Noticed { failure, .. } if failure.cause() == Cause::Timeout => Status::Timeout,
            Self::Noticed { .. } => Status::Killed,
            Self::Survived => Status::Survived,
            Self::Uncovered => Status::Uncovered,
            Self::Unknown(_) | Self::OutOfTime => Status::Untried,
        }
    }

    pub fn killer(&self) -> Option<&str> {
        match self {
            Self::Noticed { test, .. } => test.as_deref(),
            _ => None,
        }
    }
}

/// For `--verbose`.
impl fmt::Display for Judged {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Noticed { failure, test } => {
                write!(
                    out,
                    "noticed by {}: {}",
                    test.as_deref().unwrap_or("the run as a whole"),
                    failure.clause()
                )
            }
            Self::Survived => write!(out, "survived"),
            Self::Uncovered => write!(out, "uncovered"),
            Self::Unknown(why) => write!(out, "untried. {why}"),
            Self::OutOfTime => write!(out, "untried, for lack of time"),
        }
    }
}
