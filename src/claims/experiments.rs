//! The claims that can be proved again, and what a new run makes of them.

use jiff::Timestamp;
use serde_json::Value;

use super::claim::{Verification, stamp};
use super::file::Access;
use super::{Provenance, Store, no_claim, rows};
use crate::common::error::Result;
use crate::judge::verdict::Verdict;

pub struct Provable {
    pub id: String,
    pub claim: String,
    pub state: String,
    pub experiment: Option<Value>,
}

/// What a run found.
pub struct Rerun {
    pub state: &'static str,
    pub reason: String,
    pub verdict: Verdict,
    pub digest: String,
    /// The project as it is now, if the claim still holds there.
    pub origin: Option<Provenance>,
}

impl Store {
    /// The claim with this id, or else all that have an experiment and are not retired.
    pub async fn provable(&self, id: Option<String>) -> Result<Vec<Provable>> {
        const ALL: &str = "SELECT * FROM whole_claims WHERE id IN (SELECT id FROM proofs WHERE experiment IS NOT NULL) \
                           AND state != 'retired' ORDER BY entity, claim";
        self.transact(Access::Read, move |db| {
            let claims = match id {
                Some(id) => vec![rows::by_id(db, &id)?.ok_or_else(|| no_claim(&id))?],
                None => rows::all(db, ALL, [])?,
            };
            Ok(claims
                .into_iter()
                .map(|it| Provable {
                    id: it.id,
                    claim: it.claim,
                    state: it.state,
                    experiment: it.experiment,
                })
                .collect())
        })
        .await
    }

    /// Returns the claim's state. One that was retired or proved anew during the run is left alone.
    pub async fn record_rerun(
        &self,
        id: String,
        experiment: Value,
        rerun: Rerun,
    ) -> Result<String> {
        self.transact(Access::Change, move |db| {
            let (mut claim, now) = (
                rows::by_id(db, &id)?.ok_or_else(|| no_claim(&id))?,
                Timestamp::now(),
            );
            if claim.state != "retired" && claim.experiment == Some(experiment) {
                if rerun.state == "active" {
                    claim.confirm(now);
                } else {
                    claim.set_state(rerun.state, now);
                    claim.state_reason = Some(rerun.reason);
                }
                claim.verification = Some(Verification {
                    verdict: rerun.verdict,
                    at: stamp(now),
                    digest: rerun.digest,
                    origin: rerun.origin.or_else(|| claim.verification.take()?.origin),
                });
                rows::update(db, &claim)?;
            }
            Ok(claim.state)
        })
        .await
    }
}
