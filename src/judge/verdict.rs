//! The words in which results are given.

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

impl Verdict {
    /// Whether the test passes with and without the fix.
    pub fn passes_both_ways(self) -> bool {
        matches!(self, Self::Decorative | Self::NoAssertions)
    }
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
