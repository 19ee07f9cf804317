//! `check_claim_shape`: whether an experiment could settle a claim. The rules are in `policies/shapes.toml`.

mod rules;

use std::collections::HashSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::rules::RULES;
use crate::common::error::{Error, Result};

const MOST_CHARACTERS: usize = 2_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Fix,
    Coverage,
    Behaviour,
    Performance,
    Security,
    Universal,
    Opinion,
    Unknown,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Request {
    /// The claim, in a sentence or two of English.
    pub claim: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub claim: String,
    pub shape: Shape,
    pub checkable_here: bool,
    pub reason: &'static str,
    /// The experiment that would settle the claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measurement: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<&'static str>,
    /// The arguments that the tool needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<&'static [&'static str]>,
    /// Each claim, if the text makes several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parts: Option<Vec<Part>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Part {
    pub claim: String,
    pub shape: Shape,
    pub checkable_here: bool,
}

impl Shape {
    fn measurement(self) -> Option<&'static str> {
        match self {
            Self::Fix => Some(
                "Run a test with and without the fix. It must pass with it and fail without it.",
            ),
            Self::Coverage => Some(
                "Run the tests on the code and on a broken version. They must pass on one and fail on the other.",
            ),
            Self::Behaviour => Some(
                "Assert the behaviour in a test, and run it on the code and on a version that lacks the behaviour.",
            ),
            _ => None,
        }
    }

    fn reason(self) -> &'static str {
        match self {
            Self::Fix => "A fix is shown by a test that fails without it.",
            Self::Coverage => {
                "Passing tests count only if they can also fail, and that can be tried."
            }
            Self::Behaviour => "It names a result for an input, which a test can assert.",
            Self::Performance => {
                "Timing needs a baseline and measured run-to-run variance, and claimcheck does not measure time."
            }
            Self::Security => {
                "No set of examples shows that every attack fails. Name one input and what must happen to it."
            }
            Self::Universal => {
                "Tests try examples, so they cannot show that something holds in every case. Name the cases that matter."
            }
            Self::Opinion => "It is a judgement, which no experiment settles.",
            Self::Unknown => {
                "It is not a claim that claimcheck can recognise. Say what was fixed, or what the code returns for an input."
            }
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

pub fn check(request: Request) -> Result<Report> {
    let Request { claim } = request;
    let length = claim.trim().chars().count();
    if length == 0 {
        return Err(Error::Refused("claim is empty".into()));
    }
    if length > MOST_CHARACTERS {
        return Err(Error::Refused(format!(
            "claim has {length} characters, over the limit of {MOST_CHARACTERS}"
        )));
    }
    let parts = RULES.parts(&claim);
    let deciding = parts
        .iter()
        .find(|part| !part.checkable_here)
        .or(parts.first());
    let shape = deciding.map_or(Shape::Unknown, |part| part.shape);
    let measurement = shape.measurement();
    Ok(Report {
        claim,
        shape,
        checkable_here: measurement.is_some(),
        reason: shape.reason(),
        measurement,
        tool: measurement.and(Some("verify_guard")),
        needs: measurement.and(Some(&["fixed_code", "broken_code", "test_code"][..])),
        parts: (parts.len() > 1).then_some(parts),
    })
}

/// Whether any sentence of `message`, which may be Markdown of any length, says that something is fixed or tested.
pub fn says_fixed_or_tested(message: &str) -> bool {
    let message = message.replace("**", "");
    let mut is_in_code = false;
    let prose = message.lines().filter(|line| {
        let is_fence = line.trim_start().starts_with("```");
        is_in_code ^= is_fence;
        !is_fence && !is_in_code
    });
    let is_decoration = |it: char| !it.is_alphanumeric() && !"`\"'_".contains(it);
    let mut seen = HashSet::new();
    prose
        .flat_map(|line| RULES.sentences(line.trim_start_matches(is_decoration)))
        .filter(|sentence| seen.insert(*sentence))
        .flat_map(|sentence| RULES.parts(sentence))
        .any(|part| RULES.says_fixed_or_tested(&part.claim))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_claim_in_a_message_is_enough() {
        let long = format!("{}The crash is fixed.", "I read the file. ".repeat(200));
        for message in [
            "I fixed the bug and the code is much cleaner",
            "## Summary\n\n- ✅ **Fixed** the off-by-one in `fee`.\n\nAnything else?",
            "1. Moved the threshold\n2. All tests pass",
            "I fixed the memory leak.",
            "I fixed the SQL injection.",
            "I fixed the bug in all three places.",
            "I fixed the bug where label never showed 1 min.",
            "I fixed label so it shows 1 min.",
            &long,
        ] {
            assert!(says_fixed_or_tested(message), "{message}");
        }
        for message in [
            "",
            "I moved the threshold. Shall I add a test?",
            "It is not fixed yet.",
            "I have not fixed the memory leak.",
            "I fixed the README.",
            "The log says:\n```\nFixed the bug.\n```",
        ] {
            assert!(!says_fixed_or_tested(message), "{message}");
        }
    }
}
