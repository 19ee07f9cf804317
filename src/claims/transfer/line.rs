//! One line of an import: its checks, and how it merges with what is known.

use std::collections::HashSet;

use jiff::Timestamp;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::claims::assertion::{
    add_evidence, check_choice, check_evidence, check_length, evidence_items, must_be,
};
use crate::claims::claim::{Claim, STATES, Verification, stamp, time};
use crate::claims::fault::FileResult;
use crate::claims::{Assertion, naming_fields, rows};
use crate::common::digest;
use crate::common::error::{Context, Error, Result};

/// A line of an export, or one with as little as `claim_add` takes.
#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    expecting = "an object with a claim's fields"
)]
pub struct Line {
    #[serde(flatten, deserialize_with = "naming_fields")]
    assertion: Assertion,
    id: Option<String>,
    evidence_json: Option<String>,
    state: Option<String>,
    state_reason: Option<String>,
    last_confirmed: Option<String>,
    created_at: Option<String>,
    updated_at: Option<String>,
    verification: Option<Verification>,
    experiment: Option<Value>,
    seal: Option<String>,
    #[serde(default)]
    legacy: bool,
    #[serde(default)]
    history: Vec<Claim>,
}

/// Ties what a run found to its claim. It is a checksum, which shows an edit, and not a signature.
pub fn seal(
    identity: [&str; 3],
    verification: &Option<Verification>,
    experiment: &Option<Value>,
) -> Option<String> {
    let mut sealed = json!([identity, verification, experiment]);
    sealed.sort_all_objects();
    (verification.is_some() || experiment.is_some())
        .then(|| digest::of_parts(&[&sealed.to_string()]))
}

impl Line {
    /// None for a blank line.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        let text = str::from_utf8(bytes)
            .or_refuse("not UTF-8")?
            .trim_start_matches('\u{FEFF}')
            .trim();
        if text.is_empty() {
            return Ok(None);
        }
        let value: Value = serde_json::from_str(text).map_err(|cause| {
            // The parser sees one line at a time, so its own line number would mislead.
            Error::Refused(
                format!("not valid JSON: {cause}").replace(" at line 1 column", " at column"),
            )
        })?;
        let mut line: Self = serde_path_to_error::deserialize(value).or_refuse("invalid claim")?;
        if !line.legacy {
            line.check_fields()?;
            line.respell_times()?;
        } else if line.assertion.confidence.is_null() {
            return Err(must_be("confidence", "a number", &Value::Null));
        }
        let Assertion {
            entity,
            kind,
            claim,
            ..
        } = &line.assertion;
        match seal([entity, kind, claim], &line.verification, &line.experiment) {
            Some(seal) if Some(&seal) != line.seal.as_ref() => Err(Error::Refused(
                "verification is not as it was exported, and only a run can write one. Remove it, and any experiment"
                    .into(),
            )),
            _ => Ok(Some(line)),
        }
    }

    fn check_fields(&self) -> Result<()> {
        self.assertion.check()?;
        check_length("id", self.id.as_deref().unwrap_or_default(), 200)?;
        check_choice("state", self.state.as_deref().unwrap_or("active"), &STATES)?;
        if let Some(json) = &self.evidence_json {
            check_evidence(json)?;
            serde_json::from_str::<Vec<Value>>(json)
                .or_refuse("evidenceJson must hold a JSON array")?;
        }
        Ok(())
    }

    /// Puts each time in UTC, to the millisecond. Returns whether that changed any.
    fn respell_times(&mut self) -> Result<bool> {
        let mut changed = false;
        for (field, given) in [
            ("lastConfirmed", &mut self.last_confirmed),
            ("createdAt", &mut self.created_at),
            ("updatedAt", &mut self.updated_at),
        ] {
            let Some(given) = given else { continue };
            let refusal = || {
                must_be(
                    field,
                    "a time such as 2027-01-02T07:20:27.981Z",
                    &given.as_str().into(),
                )
            };
            let usual = stamp(time(given).ok_or_else(refusal)?);
            changed |= usual != *given;
            *given = usual;
        }
        Ok(changed)
    }

    pub fn is_in_todays_form(&mut self) -> bool {
        self.check_fields().is_ok() && matches!(self.respell_times(), Ok(false))
    }

    /// A line with `updatedAt` is a whole version. One without is an assertion made now, on top of what is known.
    fn into_claim(mut self, known: Option<&Claim>) -> Result<Claim> {
        let (is_whole, evidence) = (self.updated_at.is_some(), self.assertion.evidence.take());
        let mut claim = self
            .assertion
            .onto(known.filter(|_| !is_whole).cloned(), Timestamp::now())?;
        match self.evidence_json {
            Some(json) if is_whole => claim.evidence_json = json,
            Some(json) => add_evidence(&mut claim, evidence_items(&json))?,
            None => {}
        }
        add_evidence(&mut claim, evidence.unwrap_or_default())?;
        let updated_at = self.updated_at.unwrap_or(claim.updated_at);
        Ok(Claim {
            id: known
                .map(|it| it.id.clone())
                .or(self.id)
                .unwrap_or_default(),
            state: self.state.unwrap_or(claim.state),
            state_reason: self.state_reason,
            last_confirmed: self.last_confirmed.or(claim.last_confirmed),
            created_at: self
                .created_at
                .or_else(|| Some(known?.created_at.clone()))
                .unwrap_or_else(|| updated_at.clone()),
            updated_at,
            // A copy that was never verified does not take away what a run found here.
            verification: self.verification.or_else(|| known?.verification.clone()),
            experiment: self.experiment.or_else(|| known?.experiment.clone()),
            ..claim
        })
    }

    /// Whether the line became the claim's current version. If it is older, it joins the history.
    pub fn store(mut self, db: &Connection) -> FileResult<bool> {
        let Assertion {
            entity,
            kind,
            claim,
            ..
        } = &self.assertion;
        let known = rows::by_identity(db, entity, kind, claim)?;
        let (mut theirs, verification) =
            (std::mem::take(&mut self.history), self.verification.clone());
        let experiment = self.experiment.clone();
        let claim = self.into_claim(known.as_ref())?;
        let (id, is_changed) = match known {
            None => (rows::insert(db, claim)?, true),
            Some(known) if time(&claim.updated_at) < time(&known.updated_at) => {
                theirs.push(Claim {
                    verification,
                    experiment,
                    ..claim
                });
                (known.id, false)
            }
            Some(known) if content(&claim) == content(&known) => (known.id, false),
            Some(known) => (rows::update(db, &claim).map(|()| known.id)?, true),
        };
        if !theirs.is_empty() {
            merge_history(db, &id, theirs)?;
        }
        Ok(is_changed)
    }
}

/// For comparing versions, in which a confidence of 1 is the same as 1.0.
fn content(version: &Claim) -> Value {
    json!(Claim {
        confidence: version.confidence.as_f64().into(),
        ..version.clone()
    })
}

/// Makes one history of a claim's own and another's, in order of time.
fn merge_history(db: &Connection, id: &str, theirs: Vec<Claim>) -> FileResult<()> {
    let mut theirs: Vec<_> = theirs
        .into_iter()
        .map(|version| Claim {
            id: id.into(),
            ..version
        })
        .collect();
    let ours = rows::versions(db, id, None)?;
    if !ours.is_empty() {
        let mut seen: HashSet<_> = ours
            .iter()
            .chain(&rows::by_id(db, id)?)
            .map(content)
            .collect();
        theirs.retain(|version| seen.insert(content(version)));
        if theirs.is_empty() {
            return Ok(());
        }
        theirs.splice(..0, ours);
        theirs.sort_by_cached_key(|version| time(&version.updated_at));
    }
    rows::replace_history(db, id, &theirs)
}
