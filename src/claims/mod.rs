//! The memory: claims that age and conflict, in one SQLite file.

// What users ask for, besides the methods below.
mod candidate;
pub mod experiments;
mod transfer;

// Storage.
mod fault;
mod file;
mod format;
mod index;
mod query;
mod rows;
mod search;
mod store;

// Rules.
mod assertion;
mod claim;
mod conflict;
mod decay;
mod origin;
mod wording;

use jiff::Timestamp;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub use assertion::Assertion;
pub use candidate::{Candidate, Memory, Proof, Subject};
pub use claim::Version;
pub use conflict::Conflict;
pub use origin::{Identity, Provenance, Scope};
pub use query::{Page, Recalled, Stale, Window};
pub use store::Store;

use crate::common::error::{Error, Result};
use assertion::{MOST_CLAIM_CHARACTERS, check_choice, check_fraction, check_length};
use claim::{Change, Claim, STATES};
use conflict::{Observed, Standings};
use fault::FileResult;
use file::Access;

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Added {
    #[serde(flatten)]
    pub claim: Recalled,
    /// The state that it had, if it was already known.
    pub previous_state: Option<String>,
    /// The conflicts that it is now in.
    pub conflicts: Vec<Conflict>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Search {
    /// Words to find in a claim or its entity. Empty finds all.
    pub query: String,
    #[schemars(extend("enum" = STATES))]
    pub state: Option<String>,
    /// A folder: only the claims proved in its project.
    pub project: Option<String>,
    #[serde(flatten, deserialize_with = "naming_fields")]
    pub window: Window,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Confirmation {
    pub id: String,
    #[schemars(with = "Option<f64>", range(min = 0, max = 1))]
    pub confidence: Option<Value>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Retraction {
    pub id: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StaleSearch {
    /// The default, 0.5, is one half-life.
    #[schemars(with = "Option<f64>", range(min = 0, max = 1))]
    pub min_staleness: Option<Value>,
    #[serde(flatten, deserialize_with = "naming_fields")]
    pub window: Window,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ConflictSearch {
    pub observed: Option<Observed>,
    #[serde(flatten, deserialize_with = "naming_fields")]
    pub window: Window,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Done {
    ok: bool,
}

/// An error in a flattened struct would not otherwise say which field is wrong.
pub fn naming_fields<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    fields: D,
) -> Result<T, D::Error> {
    serde_path_to_error::deserialize(fields).map_err(serde::de::Error::custom)
}

impl Store {
    pub async fn add(&self, assertion: Assertion) -> Result<Added> {
        assertion.check()?;
        self.transact(Access::Create, |db| assert(db, assertion, |_, _| ()))
            .await
    }

    pub async fn confirm(&self, Confirmation { id, confidence }: Confirmation) -> Result<Done> {
        confidence
            .as_ref()
            .map(|given| check_fraction("confidence", given))
            .transpose()?;
        self.change(id, |claim, now| {
            claim.confidence = confidence.unwrap_or(claim.confidence.take());
            claim.confirm(now);
        })
        .await
    }

    pub async fn retract(&self, Retraction { id }: Retraction) -> Result<Done> {
        self.change(id, |claim, now| claim.set_state("retired", now))
            .await
    }

    async fn change(
        &self,
        id: String,
        edit: impl FnOnce(&mut Claim, Timestamp) + Send + 'static,
    ) -> Result<Done> {
        self.transact(Access::Change, move |db| {
            let mut claim = rows::by_id(db, &id)?.ok_or_else(|| no_claim(&id))?;
            edit(&mut claim, Timestamp::now());
            rows::update(db, &claim).map(|()| Done { ok: true })
        })
        .await
    }

    /// It looks at no folder, so a project is named by the path that its claims show.
    pub async fn search(&self, search: Search) -> Result<Page<Recalled>> {
        let scope = search.project.as_ref().map(|it| Scope::Path(it.into()));
        self.search_in(scope, search).await
    }

    /// `scope` is what the caller has made of the search's project.
    pub async fn search_in(&self, scope: Option<Scope>, search: Search) -> Result<Page<Recalled>> {
        let Search {
            query,
            state,
            window,
            ..
        } = search;
        check_length("query", &query, MOST_CLAIM_CHARACTERS)?;
        state
            .as_ref()
            .map(|state| check_choice("state", state, &STATES))
            .transpose()?;
        self.transact(Access::Read, move |db| {
            let criteria = search::Criteria {
                query: &wording::fold(&query),
                state: state.as_deref(),
                scope: scope.as_ref(),
            };
            search::find(db, &criteria, window, Timestamp::now())
        })
        .await
    }

    pub async fn stale(
        &self,
        StaleSearch {
            min_staleness,
            window,
        }: StaleSearch,
    ) -> Result<Page<Stale>> {
        let least =
            min_staleness.map_or(Ok(0.5), |given| check_fraction("minStaleness", &given))?;
        self.transact(Access::Read, move |db| {
            query::stale(db, least, window, Timestamp::now())
        })
        .await
    }

    pub async fn conflicts(
        &self,
        ConflictSearch { observed, window }: ConflictSearch,
    ) -> Result<Page<Conflict>> {
        self.transact(Access::Read, move |db| {
            query::conflicts(db, &Standings::new(&observed.unwrap_or_default()), window)
        })
        .await
    }

    /// Every version of a claim, oldest first.
    pub async fn history(&self, id: String) -> Result<Vec<Version>> {
        self.transact(Access::Read, move |db| {
            let mut versions: Vec<Version> = Vec::new();
            for claim in rows::versions(db, &id, rows::by_id(db, &id)?)? {
                versions.push(Version {
                    change: Change::between(versions.last().map(|it| &it.claim), &claim),
                    claim,
                });
            }
            if versions.is_empty() {
                Err(no_claim(&id).into())
            } else {
                Ok(versions)
            }
        })
        .await
    }
}

/// Adds or confirms a claim, with whatever `finish` puts on it.
fn assert(
    db: &Connection,
    assertion: Assertion,
    finish: impl FnOnce(&mut Claim, Timestamp),
) -> FileResult<Added> {
    let now = Timestamp::now();
    let earlier = rows::by_identity(db, &assertion.entity, &assertion.kind, &assertion.claim)?;
    let previous_state = earlier.as_ref().map(|claim| claim.state.clone());
    let mut claim = assertion.onto(earlier, now)?;
    finish(&mut claim, now);
    let id = match previous_state {
        Some(_) => rows::update(db, &claim).map(|()| claim.id)?,
        None => rows::insert(db, claim)?,
    };
    index::catch_up(db)?;
    let stored = rows::by_id(db, &id)?.ok_or_else(|| no_claim(&id))?;
    Ok(Added {
        conflicts: query::conflicts_of(db, &stored)?,
        claim: Recalled::new(db, stored, now)?,
        previous_state,
    })
}

fn no_claim(id: &str) -> Error {
    Error::Refused(format!("no claim {}", crate::common::text::clip(id, 200)))
}
