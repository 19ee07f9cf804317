//! A claim as it is stored. Its fields are loose, since claims-mcp stored whatever it was given.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::origin::Provenance;
use crate::judge::verdict::Verdict;

pub const KINDS: [&str; 4] = ["priority", "status", "fact", "relationship"];
pub const VOLATILITIES: [&str; 3] = ["stable", "slow", "volatile"];
pub const STATES: [&str; 4] = ["active", "stale", "contradicted", "retired"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub id: String,
    pub claim: String,
    pub entity: String,
    pub kind: String,
    pub volatility: String,
    /// At the last confirmation.
    #[schemars(extend("type" = ["number", "string"]))]
    pub confidence: Value,
    #[schemars(extend("type" = ["number", "string", "null"]))]
    pub asserted_rank: Value,
    pub source: String,
    /// A JSON array.
    pub evidence_json: String,
    pub last_confirmed: Option<String>,
    pub state: String,
    /// Why a run found the claim stale or contradicted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_reason: Option<String>,
    pub created_at: String,
    pub updated_at: String,
    pub verification: Option<Verification>,
    /// What it takes to repeat the verification. The memory looks inside only for an old claim's project.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub experiment: Option<Value>,
}

/// The last experiment on a claim.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    pub verdict: Verdict,
    pub at: String,
    pub digest: String,
    /// Set by a run on a project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub origin: Option<Provenance>,
}

impl Claim {
    pub fn is_active(&self) -> bool {
        self.state == "active"
    }

    pub fn rank(&self) -> Option<f64> {
        self.asserted_rank
            .as_f64()
            .filter(|_| self.kind == "priority")
    }

    pub fn confirm(&mut self, now: Timestamp) {
        self.last_confirmed = Some(stamp(now));
        self.set_state("active", now);
    }

    pub fn set_state(&mut self, state: &str, now: Timestamp) {
        (self.state, self.state_reason) = (state.into(), None);
        // Versions are ordered by this time, so it moves on even if the clock does not.
        let next = time(&self.updated_at)
            .and_then(|last| Timestamp::from_millisecond(last.as_millisecond() + 1).ok());
        self.updated_at = stamp(next.map_or(now, |next| next.max(now)));
    }
}

/// As `2027-01-02T07:20:27.981Z`.
pub fn stamp(time: Timestamp) -> String {
    format!("{time:.3}")
}

pub fn time(stamp: &str) -> Option<Timestamp> {
    stamp.parse().ok()
}

/// One version of a claim, and what made it.
#[derive(Debug, Serialize)]
pub struct Version {
    pub change: Change,
    #[serde(flatten)]
    pub claim: Claim,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    Verified,
    Confirmed,
    Retracted,
    Changed,
}

impl Change {
    pub fn between(before: Option<&Claim>, after: &Claim) -> Self {
        match before {
            None => Self::Added,
            Some(before) if before.verification != after.verification => Self::Verified,
            Some(_) if after.state == "retired" => Self::Retracted,
            Some(_) if after.is_active() && after.last_confirmed.is_some() => Self::Confirmed,
            Some(_) => Self::Changed,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}
