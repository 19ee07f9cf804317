//! Export and import, as JSON Lines: one claim a line, with its history.

use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};

use jiff::Timestamp;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::assertion::{check_choice, check_evidence, check_length, must_be};
use super::claim::{Claim, STATES, Verification, time};
use super::file::{Access, Fault, Outcome};
use super::{Assertion, Store, naming_fields, off_thread, rows};
use crate::digest;
use crate::error::{Context, Error, Result};

/// A line holds a claim's whole history, so it may be far longer than any request.
const MOST_LINE_BYTES: u64 = 256 << 20;

#[derive(Serialize)]
struct Exported {
    #[serde(flatten)]
    claim: Claim,
    #[serde(skip_serializing_if = "Option::is_none")]
    seal: Option<String>,
    /// Marks a claim that claims-mcp stored and today's checks would refuse.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    legacy: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    history: Vec<Claim>,
}

/// A line of an export, or one with as little as `claim_add` takes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with a claim's fields")]
struct Line {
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

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub imported: usize,
    /// Claims that the memory already held, in the same version or a newer one.
    pub unchanged: usize,
}

/// Ties what a run found to its claim. It is a checksum, which shows an edit, and not a signature.
fn seal(identity: [&str; 3], verification: &Option<Verification>, experiment: &Option<Value>) -> Option<String> {
    let mut sealed = json!([identity, verification, experiment]);
    sealed.sort_all_objects();
    (verification.is_some() || experiment.is_some()).then(|| digest::of_parts(&[&sealed.to_string()]))
}

impl Store {
    pub async fn export(&self, output: impl Write + Send + 'static) -> Result<()> {
        self.transact(Access::Read, |db| {
            let (mut output, doing) = (BufWriter::new(output), "cannot write the export");
            let mut claims = db.prepare("SELECT * FROM whole_claims ORDER BY entity, kind, claim")?;
            for claim in claims.query_map([], rows::claim)? {
                let claim = claim?;
                let mut history = rows::versions(db, &claim.id, Some(claim.clone()))?;
                history.pop();
                let legacy = !Line::deserialize(json!(claim)).is_ok_and(|line| line.check_fields().is_ok());
                let seal = seal([&claim.entity, &claim.kind, &claim.claim], &claim.verification, &claim.experiment);
                serde_json::to_writer(&mut output, &Exported { claim, seal, legacy, history }).or_fail(doing)?;
                output.write_all(b"\n").or_fail(doing)?;
            }
            Ok(output.flush().or_fail(doing)?)
        })
        .await
    }

    /// All or nothing. The input is checked and set aside first, so that a slow pipe keeps no other writer waiting.
    pub async fn import(&self, input: impl Read + Send + 'static) -> Result<Imported> {
        let (copy, access) = off_thread(|| {
            let doing = "cannot set the input aside in a temporary file";
            let (mut copy, mut access) = (BufWriter::new(tempfile::tempfile().or_fail(doing)?), Access::Change);
            for (number, text) in (1..).zip(lines(input)) {
                let text = text.map_err(|error| on_line(number, error))?;
                if Line::parse(&text).map_err(|error| on_line(number, error))?.is_some() {
                    access = Access::Create;
                }
                copy.write_all(&text).or_fail(doing)?;
            }
            copy.rewind().or_fail(doing)?;
            Ok((copy.into_inner().or_fail(doing)?, access))
        })
        .await?;
        self.transact(access, |db| {
            let mut counts = Imported::default();
            for (number, text) in (1..).zip(lines(copy)) {
                match Line::parse(&text?)?.map(|line| line.store(db)) {
                    Some(Ok(true)) => counts.imported += 1,
                    Some(Ok(false)) => counts.unchanged += 1,
                    Some(Err(Fault::Request(error))) => return Err(on_line(number, error).into()),
                    Some(Err(fault)) => return Err(fault),
                    None => {}
                }
            }
            Ok(counts)
        })
        .await
    }
}

fn on_line(number: usize, error: Error) -> Error {
    Error::Refused(format!("line {number}: {error}. Nothing was imported"))
}

fn lines(input: impl Read) -> impl Iterator<Item = Result<Vec<u8>>> {
    let mut input = BufReader::new(input);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        match input.by_ref().take(MOST_LINE_BYTES + 1).read_until(b'\n', &mut line) {
            Ok(0) => None,
            Ok(length) if length as u64 > MOST_LINE_BYTES => {
                Some(Err(Error::Refused(format!("it is over the limit of {} MiB", MOST_LINE_BYTES >> 20))))
            }
            read => Some(read.map(|_| line).or_refuse("cannot read it")),
        }
    })
}

impl Line {
    /// None for a blank line.
    fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        let text = str::from_utf8(bytes).or_refuse("not UTF-8")?.trim_start_matches('\u{FEFF}').trim();
        if text.is_empty() {
            return Ok(None);
        }
        let value: Value = serde_json::from_str(text).map_err(|cause| {
            // The parser sees one line at a time, so its own line number would mislead.
            Error::Refused(format!("not valid JSON: {cause}").replace(" at line 1 column", " at column"))
        })?;
        let line: Self = serde_path_to_error::deserialize(value).or_refuse("invalid claim")?;
        if !line.legacy {
            line.check_fields()?;
        }
        let Assertion { entity, kind, claim, .. } = &line.assertion;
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
            serde_json::from_str::<Vec<Value>>(json).or_refuse("evidenceJson must hold a JSON array")?;
        }
        for (field, stamp) in
            [("lastConfirmed", &self.last_confirmed), ("createdAt", &self.created_at), ("updatedAt", &self.updated_at)]
        {
            if let Some(stamp) = stamp.as_deref().filter(|stamp| time(stamp).is_none()) {
                return Err(must_be(field, "a time such as 2027-01-02T07:20:27.981Z", &stamp.into()));
            }
        }
        Ok(())
    }

    /// Whether the line became the claim's current version. If it is older, it joins the history.
    fn store(self, db: &Connection) -> Outcome<bool> {
        let Assertion { entity, kind, claim, .. } = &self.assertion;
        let known = rows::by_identity(db, entity, kind, claim)?;
        // A line with no date of its own is an assertion made now. One with a date is a whole version.
        let mut claim = self.assertion.onto(known.clone().filter(|_| self.updated_at.is_none()), Timestamp::now())?;
        claim.id = self.id.unwrap_or_default();
        claim.evidence_json = self.evidence_json.unwrap_or(claim.evidence_json);
        (claim.state, claim.state_reason) = (self.state.unwrap_or(claim.state), self.state_reason);
        claim.last_confirmed = self.last_confirmed.or(claim.last_confirmed);
        claim.created_at = self.created_at.unwrap_or(claim.created_at);
        claim.updated_at = self.updated_at.unwrap_or(claim.updated_at);
        claim.verification = self.verification.or(claim.verification);
        claim.experiment = self.experiment.or(claim.experiment);

        let mut versions = self.history;
        let Some(known) = known else {
            let id = rows::insert(db, claim)?;
            if !versions.is_empty() {
                versions.iter_mut().for_each(|version| version.id.clone_from(&id));
                rows::replace_history(db, &id, &merged(rows::versions(db, &id, None)?, versions))?;
            }
            return Ok(true);
        };
        claim.id.clone_from(&known.id);
        let current = match time(&claim.updated_at) >= time(&known.updated_at) {
            // A copy that was never verified does not take away what a run found here.
            true => Claim {
                verification: claim.verification.clone().or(known.verification.clone()),
                experiment: claim.experiment.clone().or(known.experiment.clone()),
                ..claim
            },
            false => {
                versions.push(claim);
                known.clone()
            }
        };
        versions.iter_mut().for_each(|version| version.id.clone_from(&known.id));
        let is_changed = content(&current) != content(&known);
        let mut earlier = merged(rows::versions(db, &current.id, Some(known))?, versions);
        earlier.retain(|version| content(version) != content(&current));
        if is_changed {
            rows::update(db, &current)?;
        }
        rows::replace_history(db, &current.id, &earlier)?;
        Ok(is_changed)
    }
}

/// For comparing versions, in which a confidence of 1 is the same as 1.0.
fn content(version: &Claim) -> Value {
    json!(Claim { confidence: version.confidence.as_f64().into(), ..version.clone() })
}

/// Two histories of one claim as one, in order of time.
fn merged(mut ours: Vec<Claim>, theirs: Vec<Claim>) -> Vec<Claim> {
    if ours.is_empty() {
        return theirs;
    }
    let mut seen: std::collections::HashSet<_> = ours.iter().map(content).collect();
    ours.extend(theirs.into_iter().filter(|version| seen.insert(content(version))));
    ours.sort_by_cached_key(|version| time(&version.updated_at));
    ours
}
