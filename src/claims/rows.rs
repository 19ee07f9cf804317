//! Claims to and from the tables that hold them.

use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, params_from_iter};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::claim::Claim;
use super::fault::FileResult;

/// Reads the columns of `whole_claims`, whatever a program has put in them.
pub fn claim(row: &Row<'_>) -> rusqlite::Result<Claim> {
    let value = |column| row.get_ref(column).map(as_json);
    let optional = |column| value(column).map(as_text);
    let text = |column| optional(column).map(Option::unwrap_or_default);
    let state = text(10)?;
    Ok(Claim {
        id: text(0)?,
        claim: text(1)?,
        entity: text(2)?,
        kind: text(3)?,
        volatility: text(4)?,
        confidence: value(5)?,
        asserted_rank: value(6)?,
        source: text(7)?,
        evidence_json: text(8)?,
        last_confirmed: optional(9)?,
        created_at: text(11)?,
        updated_at: text(12)?,
        verification: optional(13)?.and_then(|json| serde_json::from_str(&json).ok()),
        experiment: optional(14)?.and_then(|json| serde_json::from_str(&json).ok()),
        // claims-mcp changes the state without clearing its reason.
        state_reason: optional(15)?.filter(|_| matches!(state.as_str(), "stale" | "contradicted")),
        state,
    })
}

fn as_json(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) if number.is_finite() => number.into(),
        ValueRef::Real(number) => number.to_string().into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}

fn as_text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        number => Some(number.to_string()),
    }
}

/// How many of [`cells`] belong to the table `claims`.
const CLAIM_COLUMNS: usize = 13;

/// The reverse of [`claim`]: the columns of `claims`, then those of `proofs`.
fn cells(claim: &Claim) -> [Cell; 16] {
    let text = |text: &String| Cell::Text(text.clone());
    let number = |value: &Value| match value {
        Value::Null => Cell::Null,
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().into(), Cell::Integer),
        Value::String(other) => text(other),
        other => Cell::Text(other.to_string()),
    };
    [
        text(&claim.id),
        text(&claim.claim),
        text(&claim.entity),
        text(&claim.kind),
        text(&claim.volatility),
        number(&claim.confidence),
        number(&claim.asserted_rank),
        text(&claim.source),
        text(&claim.evidence_json),
        claim.last_confirmed.clone().into(),
        text(&claim.state),
        text(&claim.created_at),
        text(&claim.updated_at),
        claim
            .verification
            .as_ref()
            .map(|verification| serde_json::json!(verification).to_string())
            .into(),
        claim.experiment.as_ref().map(Value::to_string).into(),
        claim.state_reason.clone().into(),
    ]
}

pub fn one(db: &Connection, sql: &str, parameters: impl Params) -> FileResult<Option<Claim>> {
    Ok(db
        .prepare_cached(sql)?
        .query_row(parameters, claim)
        .optional()?)
}

pub fn all(db: &Connection, sql: &str, parameters: impl Params) -> FileResult<Vec<Claim>> {
    Ok(db
        .prepare_cached(sql)?
        .query_map(parameters, claim)?
        .collect::<Result<_, _>>()?)
}

pub fn execute(db: &Connection, sql: &str, parameters: impl Params) -> FileResult<usize> {
    Ok(db.prepare_cached(sql)?.execute(parameters)?)
}

pub fn by_id(db: &Connection, id: &str) -> FileResult<Option<Claim>> {
    one(db, "SELECT * FROM whole_claims WHERE id = ?", [id])
}

pub fn by_identity(
    db: &Connection,
    entity: &str,
    kind: &str,
    claim: &str,
) -> FileResult<Option<Claim>> {
    one(
        db,
        "SELECT * FROM whole_claims WHERE entity = ? AND kind = ? AND claim = ?",
        [entity, kind, claim],
    )
}

pub fn by_entry(db: &Connection, entry: i64) -> FileResult<Claim> {
    let sql = "SELECT whole_claims.* FROM entries JOIN whole_claims USING (id) WHERE entry = ?";
    Ok(db.prepare_cached(sql)?.query_row([entry], claim)?)
}

/// Stores a new identity, under the id that it has if that is free, and returns the id.
pub fn insert(db: &Connection, mut claim: Claim) -> FileResult<String> {
    let mut hashed = format!("{}:{}:{}", claim.entity, claim.kind, claim.claim).into_bytes();
    while claim.id.is_empty() || by_id(db, &claim.id)?.is_some() {
        let digest = Sha256::digest(&hashed);
        (claim.id, hashed) = (format!("cl_{}", hex::encode(&digest[..8])), digest.to_vec());
    }
    let cells = cells(&claim);
    execute(
        db,
        "INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params_from_iter(&cells[..CLAIM_COLUMNS]),
    )?;
    if claim.verification.is_some() {
        save_proof(db, &cells)?;
    }
    Ok(claim.id)
}

/// A trigger keeps the version that this replaces. It reads the old proof, so the new one is saved after.
pub fn update(db: &Connection, claim: &Claim) -> FileResult<()> {
    let cells = cells(claim);
    let sql = "UPDATE claims SET volatility = ?5, confidence = ?6, asserted_rank = ?7, source = ?8, evidence_json = ?9,
        last_confirmed = ?10, state = ?11, created_at = ?12, updated_at = ?13 WHERE id = ?1";
    execute(db, sql, params_from_iter(&cells[..CLAIM_COLUMNS]))?;
    save_proof(db, &cells)
}

fn save_proof(db: &Connection, cells: &[Cell; 16]) -> FileResult<()> {
    let [id, .., verification, experiment, reason] = cells;
    match verification {
        Cell::Null => execute(db, "DELETE FROM proofs WHERE id = ?", [id])?,
        _ => execute(
            db,
            "REPLACE INTO proofs VALUES (?, ?, ?, ?)",
            [id, verification, experiment, reason],
        )?,
    };
    Ok(())
}

/// Every version of a claim, oldest first, ending with `current`.
pub fn versions(db: &Connection, id: &str, current: Option<Claim>) -> FileResult<Vec<Claim>> {
    let mut versions = all(
        db,
        "SELECT * FROM history WHERE id = ? ORDER BY sequence",
        [id],
    )?;
    versions.extend(current);
    // An upsert by another program fires two triggers.
    versions.dedup();
    Ok(versions)
}

pub fn replace_history(db: &Connection, id: &str, earlier: &[Claim]) -> FileResult<()> {
    execute(db, "DELETE FROM history WHERE id = ?", [id])?;
    for version in earlier {
        let sql =
            "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)";
        execute(db, sql, params_from_iter(cells(version)))?;
    }
    Ok(())
}
