//! The questions that the memory answers.

use std::num::NonZeroU32;

use jiff::Timestamp;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::conflict::{Conflict, Rule, Standings, stances};
use super::decay::{Aged, Clock, HALF_LIVES};
use super::fault::FileResult;
use super::index::{self, hash};
use super::rows::{self, by_entry};
use super::wording::fold;

/// The part of a list to return.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct Window {
    /// The most items to return. Without it the list is whole, and may be long.
    pub limit: Option<NonZeroU32>,
    /// How many items to skip.
    pub offset: Option<u32>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The offset of the next page, if more remain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
}

impl Window {
    fn start(self) -> usize {
        self.offset.unwrap_or(0) as usize
    }

    /// One more than the limit, to learn whether more remain.
    fn wanted(self) -> usize {
        self.limit.unwrap_or(NonZeroU32::MAX).get() as usize + 1
    }

    /// `items` start at the offset.
    fn page<T>(self, items: impl Iterator<Item = FileResult<T>>) -> FileResult<Page<T>> {
        let mut items = items.take(self.wanted()).collect::<FileResult<Vec<_>>>()?;
        let more = items.len() == self.wanted() && items.pop().is_some();
        Ok(Page {
            next_offset: more.then_some(self.start() + items.len()),
            items,
        })
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Stale {
    pub claim: Aged,
    pub decayed: f64,
    pub staleness: f64,
}

/// Adds `holds(text, folded)`: whether `text` contains `folded`, in any letter case. Only our queries
/// use it. The schema does not, so other programs can still write to the file.
pub fn add_functions(db: &Connection) -> rusqlite::Result<()> {
    db.create_scalar_function("holds", 2, FunctionFlags::SQLITE_DETERMINISTIC, |call| {
        let text = String::from_utf8_lossy(call.get_raw(0).as_bytes()?);
        Ok(fold(&text).contains(call.get_raw(1).as_str()?))
    })
}

pub fn search(
    db: &Connection,
    query: &str,
    state: Option<&str>,
    window: Window,
    now: Timestamp,
) -> FileResult<Page<Aged>> {
    let (folded, limit, offset) = (fold(query), window.wanted() as i64, window.start() as i64);
    let rest = "(?1 IS NULL OR state = ?1) ORDER BY entity, kind, claim LIMIT ?2 + 0 OFFSET ?3 + 0";
    // SQLite compiles a statement anew for each value of a bare LIMIT parameter, hence the sums.
    let claims = if folded.is_empty() {
        rows::all(
            db,
            &format!("SELECT * FROM whole_claims WHERE {rest}"),
            (state, limit, offset),
        )?
    } else {
        let sql = format!(
            "SELECT whole_claims.* FROM fragments(?4) CROSS JOIN entries ON entry = fragments.rowid
            CROSS JOIN whole_claims USING (id) WHERE (holds(claim, ?5) OR holds(entity, ?5)) AND {rest}"
        );
        rows::all(
            db,
            &sql,
            (state, limit, offset, index::candidates(&folded), &folded),
        )?
    };
    window.page(claims.into_iter().map(|claim| Ok(Aged::new(claim, now))))
}

/// Among claims of one half-life the oldest are the stalest, so only the front of each list is read.
pub fn stale(
    db: &Connection,
    least: f64,
    window: Window,
    now: Timestamp,
) -> FileResult<Page<Stale>> {
    let mut oldest =
        db.prepare_cached("SELECT fresh_at, entry FROM entries WHERE half_life = ? ORDER BY 1, 2")?;
    let mut found = Vec::new();
    for half_life in HALF_LIVES {
        for row in oldest
            .query_map([half_life], |row| row.try_into())?
            .take(window.start() + window.wanted())
        {
            let (fresh_at, entry): (i64, i64) = row?;
            let clock = Clock {
                half_life,
                fresh_at,
            };
            if clock.staleness(now) < least {
                break;
            }
            found.push((clock.half_lives(now), entry));
        }
    }
    found.sort_by(|one, other| other.0.total_cmp(&one.0));
    window.page(found.into_iter().skip(window.start()).map(|(_, entry)| {
        let claim = Aged::new(by_entry(db, entry)?, now);
        Ok(Stale {
            decayed: claim.decayed,
            staleness: claim.staleness,
            claim,
        })
    }))
}

/// A claim that takes another position on the topic.
fn rival(db: &Connection, rule: Rule, topic: i64, position: i64) -> FileResult<Option<Claim>> {
    let sql =
        "SELECT whole_claims.* FROM entries JOIN whole_claims USING (id) WHERE entry = coalesce(
        (SELECT entry FROM stances WHERE rule = ?1 AND topic = ?2 AND side < ?3),
        (SELECT entry FROM stances WHERE rule = ?1 AND topic = ?2 AND side > ?3))";
    rows::one(db, sql, [rule as i64, topic, position])
}

pub fn conflicts_of(db: &Connection, claim: &Claim) -> FileResult<Vec<Conflict>> {
    let mut conflicts = Vec::new();
    for stance in stances(claim) {
        if let Some(rival) = rival(db, stance.rule, hash(&stance.topic), hash(&stance.position))? {
            conflicts.push(Conflict::between(stance.rule, claim, &rival));
        }
    }
    Ok(conflicts)
}

/// A conflict that has been found. A dispute's claims are loaded only if it falls in the window.
enum Found {
    Dispute(Dispute),
    RankDrop(Box<Conflict>),
}

/// One claim's part in a disputed topic.
struct Dispute {
    rule: Rule,
    topic: i64,
    position: i64,
    entry: i64,
}

impl Found {
    fn severity(&self) -> f64 {
        match self {
            Self::Dispute(dispute) => dispute.rule.severity(),
            Self::RankDrop(conflict) => conflict.severity,
        }
    }

    fn load(self, db: &Connection) -> FileResult<Conflict> {
        let dispute = match self {
            Self::RankDrop(conflict) => return Ok(*conflict),
            Self::Dispute(dispute) => dispute,
        };
        let claim = by_entry(db, dispute.entry)?;
        let rival = rival(db, dispute.rule, dispute.topic, dispute.position)?;
        let rival = rival.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        Ok(Conflict::between(dispute.rule, &claim, &rival))
    }
}

/// Every conflict, the most severe first.
pub fn conflicts(
    db: &Connection,
    standings: &Standings,
    window: Window,
) -> FileResult<Page<Conflict>> {
    let mut found = disputes(db, window.start() + window.wanted())?;
    found.extend(rank_drops(db, standings)?);
    found.sort_by(|one, other| other.severity().total_cmp(&one.severity()));
    let in_window = found.into_iter().skip(window.start());
    window.page(in_window.map(|found| found.load(db)))
}

/// The `most` most severe disputes.
fn disputes(db: &Connection, most: usize) -> FileResult<Vec<Found>> {
    let sql = "SELECT topic, side, entry FROM disputes CROSS JOIN stances USING (rule, topic)
        WHERE rule = ? ORDER BY 1, 2, 3";
    let mut parties = db.prepare_cached(sql)?;
    let mut found = Vec::new();
    for rule in Rule::BETWEEN_CLAIMS {
        let rows = parties.query_map([rule as i64], |row| row.try_into())?;
        for row in rows.take(most - found.len()) {
            let (topic, position, entry) = row?;
            found.push(Found::Dispute(Dispute {
                rule,
                topic,
                position,
                entry,
            }));
        }
    }
    Ok(found)
}

fn rank_drops(db: &Connection, standings: &Standings) -> FileResult<Vec<Found>> {
    let sql = "SELECT whole_claims.* FROM stances JOIN entries USING (entry)
        JOIN whole_claims USING (id) WHERE rule = ? AND topic = ?";
    let mut found = Vec::new();
    for entity in standings.entities() {
        // Every ranked claim takes a stance on its entity under this rule.
        for claim in rows::all(db, sql, [Rule::RankConflict as i64, hash(entity)])? {
            if let Some(conflict) = standings.rank_drop(&claim) {
                found.push(Found::RankDrop(conflict.into()));
            }
        }
    }
    Ok(found)
}
