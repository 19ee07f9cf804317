//! The index: tables derived from the claims, so that a question never has to read all of them.

use rusqlite::{Connection, OptionalExtension};
use sha2::{Digest, Sha256};

use super::claim::Claim;
use super::conflict::stances;
use super::decay::Clock;
use super::fault::FileResult;
use super::rows::{self, execute};
use super::wording::fold;

/// The search index holds the text that starts at each character, up to this many characters of it.
const FRAGMENT: usize = 4;
/// More fragments than this narrow a search by less than they cost.
const MOST_FRAGMENTS_ASKED: usize = 8;

pub fn hash(text: &str) -> i64 {
    i64::from_be_bytes(
        *Sha256::digest(text)
            .first_chunk()
            .expect("a digest has 32 bytes"),
    )
}

/// In hex, so that the tokenizer and the query language see only letters and digits.
fn fragments(folded: &str) -> impl Iterator<Item = String> {
    let starts = folded.char_indices().map(|(at, _)| at);
    let ends = starts
        .clone()
        .skip(FRAGMENT)
        .chain(std::iter::repeat(folded.len()));
    starts
        .zip(ends)
        .map(|(start, end)| hex::encode(&folded[start..end]))
}

/// An FTS5 query that matches every claim that contains `folded`, and perhaps a few more.
pub fn candidates(folded: &str) -> String {
    let Some(last) = folded.chars().count().checked_sub(FRAGMENT) else {
        return format!("{}*", hex::encode(folded));
    };
    let step = last.div_ceil(MOST_FRAGMENTS_ASKED - 1).max(FRAGMENT - 1);
    let asked = fragments(folded)
        .take(last + 1)
        .enumerate()
        .filter(|(at, _)| at % step == 0 || *at == last);
    asked
        .map(|(_, fragment)| fragment)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Whether the index can find `folded` only as the start of its fragments.
pub fn is_short(folded: &str) -> bool {
    folded.chars().count() < FRAGMENT
}

/// Whether some text in this query from [`candidates`] is shorter than a fragment.
pub fn is_by_prefix(candidates: &str) -> bool {
    candidates.contains('*')
}

/// Whether some claims have changed since they were indexed.
pub fn is_behind(db: &Connection) -> FileResult<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM unindexed")?.exists([])?)
}

/// Another program's INSERT OR REPLACE can remove a row under another id, which no trigger reports.
pub fn take_in_outside_writes(db: &Connection) -> FileResult<()> {
    if !is_behind(db)? {
        return Ok(());
    }
    execute(
        db,
        "INSERT INTO unindexed SELECT id FROM entries EXCEPT SELECT id FROM claims",
        [],
    )?;
    catch_up(db)
}

/// Indexes what has changed. A row whose id is not text is left out, since nothing can name it.
pub fn catch_up(db: &Connection) -> FileResult<()> {
    let mut unindexed = db.prepare_cached("SELECT id FROM unindexed")?;
    let mut new_entries = Vec::new();
    for id in unindexed.query_map([], |row| Ok(row.get::<_, String>(0).ok()))? {
        let Some(id) = id? else { continue };
        new_entries.extend(reindex(db, &id, rows::by_id(db, &id)?.as_ref())?);
    }
    // These come last, in a row, because any other write in between makes FTS5 flush a segment.
    for entry in new_entries {
        let tokens = fragments(&searchable(&rows::by_entry(db, entry)?))
            .collect::<Vec<_>>()
            .join(" ");
        execute(
            db,
            "INSERT INTO fragments (rowid, tokens) VALUES (?, ?)",
            (entry, tokens),
        )?;
    }
    execute(db, "DELETE FROM unindexed", []).map(drop)
}

fn searchable(claim: &Claim) -> String {
    fold(&format!("{}\n{}", claim.entity, claim.claim))
}

/// Brings one claim's index up to date. `claim` is None if it has been deleted.
/// Returns the claim's entry if that is new, and so has no fragments yet.
fn reindex(db: &Connection, id: &str, claim: Option<&Claim>) -> FileResult<Option<i64>> {
    let text_hash = claim.map(|claim| hash(&searchable(claim)));
    let kept_entry = remove_outdated(db, id, text_hash)?;
    let Some(claim) = claim else { return Ok(None) };
    let clock = Clock::of(claim);
    let half_life = claim.is_active().then_some(clock.half_life);
    let row = (kept_entry, id, text_hash, half_life, clock.fresh_at);
    execute(db, "REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", row)?;
    let entry = db.last_insert_rowid();
    add_stances(db, entry, claim)?;
    Ok(kept_entry.is_none().then_some(entry))
}

/// Removes what the index holds on a claim. If the claim's text is the same, its entry and its
/// fragments stay, and the entry is returned.
fn remove_outdated(db: &Connection, id: &str, text_hash: Option<i64>) -> FileResult<Option<i64>> {
    let mut lookup = db.prepare_cached("SELECT entry, text_hash FROM entries WHERE id = ?")?;
    let known = lookup.query_row([id], |row| <(i64, i64)>::try_from(row));
    let Some((entry, indexed_hash)) = known.optional()? else {
        return Ok(None);
    };
    withdraw_stances(db, entry)?;
    if Some(indexed_hash) == text_hash {
        return Ok(Some(entry));
    }
    execute(db, "DELETE FROM fragments WHERE rowid = ?", [entry])?;
    execute(db, "DELETE FROM entries WHERE entry = ?", [entry])?;
    Ok(None)
}

fn add_stances(db: &Connection, entry: i64, claim: &Claim) -> FileResult<()> {
    for stance in stances(claim) {
        let (rule, topic) = (stance.rule as i64, hash(&stance.topic));
        let row = [rule, topic, hash(&stance.position), entry];
        execute(db, "INSERT INTO stances VALUES (?, ?, ?, ?)", row)?;
        if is_disputed(db, rule, topic)? {
            execute(
                db,
                "INSERT OR IGNORE INTO disputes VALUES (?, ?)",
                [rule, topic],
            )?;
        }
    }
    Ok(())
}

fn withdraw_stances(db: &Connection, entry: i64) -> FileResult<()> {
    let topics: Vec<(i64, i64)> = db
        .prepare_cached("SELECT rule, topic FROM stances WHERE entry = ?")?
        .query_map([entry], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    execute(db, "DELETE FROM stances WHERE entry = ?", [entry])?;
    for (rule, topic) in topics {
        if !is_disputed(db, rule, topic)? {
            execute(
                db,
                "DELETE FROM disputes WHERE rule = ? AND topic = ?",
                [rule, topic],
            )?;
        }
    }
    Ok(())
}

/// Whether claims take more than one position on the topic. The column for a position is `side`.
fn is_disputed(db: &Connection, rule: i64, topic: i64) -> FileResult<bool> {
    let sql = "SELECT 1 FROM stances WHERE rule = ?1 AND topic = ?2
        AND side > (SELECT min(side) FROM stances WHERE rule = ?1 AND topic = ?2)";
    Ok(db.prepare_cached(sql)?.exists([rule, topic])?)
}
