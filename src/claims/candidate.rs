//! A claim that is stored if a run proves it.

use std::time::Duration;

use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::claim::{Verification, stamp};
use super::fault::FileResult;
use super::file::Access;
use super::{Added, Assertion, Provenance, Store, rows};
use crate::common::error::{Error, Result};
use crate::judge::verdict::Verdict;
use crate::shape::{self, Shape};

/// A verdict is ready by the time that its claim is stored, so it waits only briefly for a locked file.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// What a run is meant to prove.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Subject {
    /// What the test shows. With `entity`, it is remembered if proved.
    pub claim: Option<String>,
    /// What it is about, such as a function.
    pub entity: Option<String>,
}

/// What became of the claim.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Memory {
    pub stored: bool,
    pub reason: String,
    pub claim: Option<Added>,
}

/// What a run has found.
pub struct Proof {
    pub verdict: Verdict,
    pub digest: String,
    /// Where either is missing, that of an earlier proof is kept.
    pub experiment: Option<Value>,
    pub origin: Option<Provenance>,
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

    /// Never fails: the verdict stands whatever becomes of the claim.
    pub async fn settle(mut self, store: Result<Store>, proof: Proof) -> Memory {
        let Proof {
            verdict,
            digest,
            experiment,
            origin,
        } = proof;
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
                if let Some(origin) = &origin {
                    self.assertion.entity = entity_in(db, origin, &self.assertion)?;
                }
                super::assert(db, self.assertion, |claim, now| {
                    claim.last_confirmed = Some(stamp(now));
                    claim.verification = Some(Verification {
                        verdict,
                        at: stamp(now),
                        digest,
                        origin: origin.or_else(|| claim.verification.take()?.origin),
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
                let reason = format!("The claim is stored as {}.", added.claim.aged.claim.id);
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

/// A claim is known by its words alone. If another project has proved the same words, this proof must not
/// replace that one, so its entity gets the project's name, as in `parse (shop)`.
fn entity_in(db: &Connection, origin: &Provenance, assertion: &Assertion) -> FileResult<String> {
    let Assertion {
        entity,
        kind,
        claim,
        ..
    } = assertion;
    let sql = "SELECT * FROM whole_claims WHERE entity >= ?1 AND entity < ?1 || ' )'
        AND (entity = ?1 OR entity > ?1 || ' (') AND kind = ?2 AND claim = ?3";
    let namesakes = rows::all(db, sql, [entity, kind, claim])?;
    let is_ours = |claim: &&_| Provenance::of(claim).is_some_and(|it| it.is_same_project(origin));
    if let Some(ours) = namesakes.iter().find(is_ours) {
        return Ok(ours.entity.clone());
    }
    let path = origin.path();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let numbered = (2..).map(|number| format!("{entity} ({name} {number})"));
    let mut names = [entity.clone(), format!("{entity} ({name})")]
        .into_iter()
        .chain(numbered);
    let is_free = |name: &String| {
        namesakes
            .iter()
            .all(|it| it.entity != *name || Provenance::of(it).is_none())
    };
    Ok(names.find(is_free).expect("the names never end"))
}
