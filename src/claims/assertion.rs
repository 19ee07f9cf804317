//! A claim as someone states it, and the checks that the tool, the command and import share.

use std::collections::HashSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::claim::{Claim, KINDS, VOLATILITIES, stamp};
use crate::common::error::{Error, Result};
use crate::common::text::brief;

pub const MOST_CLAIM_CHARACTERS: usize = 10_000;
const MOST_NAME_CHARACTERS: usize = 2_000;
const MOST_EVIDENCE_CHARACTERS: usize = 200_000;
const LAST_RANK: f64 = 1e9;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Assertion {
    /// One statement, such as "uses Redis".
    pub claim: String,
    /// What it is about.
    pub entity: String,
    #[schemars(extend("enum" = KINDS))]
    pub kind: String,
    /// Confidence halves every 365, 30 or 7 days.
    #[schemars(extend("enum" = VOLATILITIES))]
    pub volatility: String,
    #[schemars(with = "f64", range(min = 0, max = 1))]
    pub confidence: Value,
    /// Only for a priority. 1 comes first.
    #[schemars(with = "Option<u32>", range(min = 1))]
    pub asserted_rank: Option<Value>,
    /// Where it came from.
    pub source: Option<String>,
    /// Stands in for "declared". Unlike `source`, it leaves a known claim's source alone.
    #[serde(skip)]
    pub default_source: Option<&'static str>,
    /// What supports it.
    #[schemars(with = "Option<Vec<String>>")]
    pub evidence: Option<Vec<Value>>,
}

impl Assertion {
    pub fn check(&self) -> Result<()> {
        for (field, text, most) in [
            ("claim", &self.claim, MOST_CLAIM_CHARACTERS),
            ("entity", &self.entity, MOST_NAME_CHARACTERS),
        ] {
            if text.trim().is_empty() {
                return Err(Error::Refused(format!("{field} is empty")));
            }
            check_length(field, text, most)?;
        }
        check_choice("kind", &self.kind, &KINDS)?;
        check_choice("volatility", &self.volatility, &VOLATILITIES)?;
        check_fraction("confidence", &self.confidence)?;
        if let Some(rank) = &self.asserted_rank {
            self.check_rank(rank)?;
        }
        if let Some(source) = &self.source {
            check_length("source", source, MOST_NAME_CHARACTERS)?;
        }
        if let Some(evidence) = &self.evidence {
            check_evidence(&Value::Array(evidence.clone()).to_string())?;
        }
        Ok(())
    }

    fn check_rank(&self, rank: &Value) -> Result<()> {
        let is_valid = |rank: f64| rank.fract() == 0.0 && (1.0..=LAST_RANK).contains(&rank);
        if !rank.as_f64().is_some_and(is_valid) {
            let wanted = format!("a whole number from 1 to {LAST_RANK}");
            return Err(must_be("assertedRank", &wanted, rank));
        }
        if self.kind != "priority" {
            return Err(Error::Refused(format!(
                "assertedRank is only for a priority, and this is a {}",
                self.kind
            )));
        }
        Ok(())
    }

    /// The claim once this is asserted. A new one has no id yet.
    pub fn onto(self, earlier: Option<Claim>, now: Timestamp) -> Result<Claim> {
        let mut claim = match earlier {
            Some(mut claim) => {
                claim.confirm(now);
                claim
            }
            None => Claim {
                claim: self.claim,
                entity: self.entity,
                kind: self.kind,
                source: self.default_source.unwrap_or("declared").into(),
                evidence_json: "[]".into(),
                state: "active".into(),
                created_at: stamp(now),
                updated_at: stamp(now),
                ..Claim::default()
            },
        };
        (claim.volatility, claim.confidence) = (self.volatility, self.confidence);
        claim.asserted_rank = self.asserted_rank.unwrap_or(claim.asserted_rank);
        claim.source = self.source.unwrap_or(claim.source);
        add_evidence(&mut claim, self.evidence.unwrap_or_default())?;
        Ok(claim)
    }
}

/// claims-mcp stored any text as evidence, so text that is no JSON array counts as one item.
pub fn evidence_items(json: &str) -> Vec<Value> {
    serde_json::from_str(json).unwrap_or_else(|_| vec![json.into()])
}

pub fn add_evidence(claim: &mut Claim, more: Vec<Value>) -> Result<()> {
    if more.is_empty() {
        return Ok(());
    }
    let mut evidence = evidence_items(&claim.evidence_json);
    let mut known: HashSet<_> = evidence.iter().cloned().collect();
    evidence.extend(more.into_iter().filter(|item| known.insert(item.clone())));
    claim.evidence_json = Value::Array(evidence).to_string();
    check_evidence(&claim.evidence_json)
}

pub fn check_evidence(json: &str) -> Result<()> {
    check_length("evidence", json, MOST_EVIDENCE_CHARACTERS)
}

pub fn check_length(field: &str, text: &str, most: usize) -> Result<()> {
    match text.chars().count() {
        length if length > most => Err(Error::Refused(format!(
            "{field} has {length} characters, over the limit of {most}"
        ))),
        _ => Ok(()),
    }
}

pub fn check_choice(field: &str, given: &str, choices: &[&str]) -> Result<()> {
    if choices.contains(&given) {
        return Ok(());
    }
    let wanted = format!("one of {}", choices.join(", "));
    Err(must_be(field, &wanted, &given.into()))
}

pub fn check_fraction(field: &str, given: &Value) -> Result<f64> {
    let fraction = given.as_f64().filter(|number| (0.0..=1.0).contains(number));
    fraction.ok_or_else(|| must_be(field, "a number from 0 to 1", given))
}

pub fn must_be(field: &str, wanted: &str, given: &Value) -> Error {
    Error::Refused(format!(
        "{field} must be {wanted}, not {}",
        brief(&given.to_string(), 60)
    ))
}
