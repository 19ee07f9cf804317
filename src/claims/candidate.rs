//! A claim that is stored if a run proves it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::claim::{Verification, stamp};
use super::file::Access;
use super::{Added, Assertion, Store};
use crate::common::error::{Error, Result};
use crate::judge::verdict::Verdict;
use crate::shape::{self, Shape};

/// A verdict is ready by the time that its claim is stored, so it waits only briefly for a locked file.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// What a run is meant to prove.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Subject {
    /// What the test shows, in a sentence. With `entity`, it is remembered if the verdict is KILLED.
    pub claim: Option<String>,
    /// What the claim is about, such as a function's name.
    pub entity: Option<String>,
}

/// What became of the claim.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Memory {
    pub stored: bool,
    pub reason: String,
    pub claim: Option<Added>,
}

/// A valid claim, waiting for its verdict.
pub struct Candidate {
    assertion: Assertion,
    /// A shape in it that no test can prove.
    unprovable: Option<Shape>,
}

impl Subject {
    /// Call this before the run, so that a mistake costs no experiment. `source` names the tool.
    pub fn candidate(self, source: &str) -> Result<Option<Candidate>> {
        let (claim, entity) = match (self.claim, self.entity) {
            (None, None) => return Ok(None),
            (Some(claim), Some(entity)) => (claim, entity),
            _ => {
                return Err(Error::Refused(
                    "claim and entity go together: give both, or neither".into(),
                ));
            }
        };
        let (kind, volatility, source) = ("fact".into(), "slow".into(), Some(source.into()));
        let assertion = Assertion {
            claim,
            entity,
            kind,
            volatility,
            confidence: 1.into(),
            source,
            ..Default::default()
        };
        assertion.check()?;
        let report = shape::check(shape::Request {
            claim: assertion.claim.clone(),
        })?;
        let mut shapes = report
            .parts
            .iter()
            .flatten()
            .map(|part| part.shape)
            .chain([report.shape]);
        let unprovable = shapes.find(|it| {
            matches!(
                it,
                Shape::Performance | Shape::Security | Shape::Universal | Shape::Opinion
            )
        });
        Ok(Some(Candidate {
            assertion,
            unprovable,
        }))
    }
}

impl Candidate {
    /// The verdict allows it, but the evidence falls short in the way that `why` says.
    pub fn unproved(why: &str) -> Memory {
        Memory {
            stored: false,
            reason: format!("The claim was not stored: {why}."),
            claim: None,
        }
    }

    /// Never fails: the verdict stands whatever becomes of the claim. Without an `experiment`, an earlier one is kept.
    pub async fn settle(
        self,
        store: Result<Store>,
        verdict: Verdict,
        digest: String,
        experiment: Option<Value>,
    ) -> Memory {
        let stored = async {
            if verdict != Verdict::Killed {
                return Err(Error::Refused(format!(
                    "the verdict is {verdict}, and only KILLED proves a claim"
                )));
            }
            if let Some(shape) = self.unprovable {
                return Err(Error::Refused(format!(
                    "the claim's shape is {shape}, which no test can prove"
                )));
            }
            let work = move |db: &_| {
                super::assert(db, self.assertion, |claim, now| {
                    claim.last_confirmed = Some(stamp(now));
                    claim.verification = Some(Verification {
                        verdict,
                        at: stamp(now),
                        digest,
                    });
                    claim.experiment = experiment.or(claim.experiment.take());
                })
            };
            store?
                .with_lock_timeout(LOCK_TIMEOUT)
                .transact(Access::Create, work)
                .await
        };
        match stored.await {
            Ok(added) => {
                let reason = format!("The claim is stored as {}.", added.claim.claim.id);
                Memory {
                    stored: true,
                    reason,
                    claim: Some(added),
                }
            }
            Err(why) => Self::unproved(&why.to_string()),
        }
    }
}
