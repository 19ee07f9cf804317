//! The lists that the memory gives, and the questions about age and conflict.

use std::num::NonZeroU32;

use jiff::Timestamp;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::conflict::{Conflict, Rule, Standings, stances};
use super::decay::{Aged, Clock, HALF_LIVES};
use super::fault::FileResult;
use super::index::hash;
use super::origin::{Provenance, are_of_different_projects};
use super::rows::{self, by_entry};

/// The part of a list to return.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct Window {
    pub limit: Option<NonZeroU32>,
    pub offset: Option<u32>,
    /// The most items that the caller has room for. Unlike a limit, it does not change their order.
    #[serde(skip)]
    pub room: Option<NonZeroU32>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The offset of the next page, if more remain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
    /// The offset of this one. `None` for a list that cannot be asked for in pages.
    #[serde(skip)]
    pub start: Option<usize>,
}

impl Window {
    pub(super) fn start(self) -> usize {
        self.offset.unwrap_or(0) as usize
    }

    /// One more than the limit, to learn whether more remain.
    pub(super) fn wanted(self) -> usize {
        let most = self.limit.into_iter().chain(self.room).min();
        most.unwrap_or(NonZeroU32::MAX).get() as usize + 1
    }

    /// `items` start at the offset.
    pub(super) fn page<T>(self, items: impl Iterator<Item = FileResult<T>>) -> FileResult<Page<T>> {
        let mut items = items.take(self.wanted()).collect::<FileResult<Vec<_>>>()?;
        let more = items.len() == self.wanted() && items.pop().is_some();
        Ok(Page {
            next_offset: more.then_some(self.start() + items.len()),
            start: Some(self.start()),
            items,
        })
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Stale {
    pub claim: Recalled,
    pub decayed: f64,
    pub staleness: f64,
}

/// A claim as a reader gets it, with all that bears on whether to trust it.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recalled {
    #[serde(flatten)]
    pub aged: Aged,
    pub in_conflict: bool,
    /// The folder of the project that it was proved in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Known only to a reader in that project. The memory leaves it unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_changed: Option<bool>,
    #[serde(skip)]
    pub origin: Option<Provenance>,
}

impl Recalled {
    /// Leaves out the experiment and the digests of the code, which are long and of no use to a reader.
    pub(super) fn new(db: &Connection, mut claim: Claim, now: Timestamp) -> FileResult<Self> {
        let (origin, in_conflict) = (Provenance::of(&claim), is_in_conflict(db, &claim)?);
        claim.experiment = None;
        if let Some(verification) = &mut claim.verification {
            verification.origin = None;
        }
        Ok(Self {
            aged: Aged::new(claim, now),
            in_conflict,
            project: origin
                .as_ref()
                .map(|it| it.path().to_string_lossy().into_owned()),
            commit: origin.as_ref().and_then(|it| it.commit.clone()),
            code_changed: None,
            origin,
        })
    }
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
        let claim = Recalled::new(db, by_entry(db, entry)?, now)?;
        Ok(Stale {
            decayed: claim.aged.decayed,
            staleness: claim.aged.staleness,
            claim,
        })
    }))
}

/// A claim that takes another position than `claim` on the topic, and is not about another project.
fn rival(
    db: &Connection,
    claim: &Claim,
    rule: Rule,
    topic: i64,
    position: i64,
) -> FileResult<Option<Claim>> {
    let sql = "SELECT entry FROM stances WHERE rule = ?1 AND topic = ?2 AND side < ?3
        UNION ALL SELECT entry FROM stances WHERE rule = ?1 AND topic = ?2 AND side > ?3";
    let mut others = db.prepare_cached(sql)?;
    for entry in others.query_map([rule as i64, topic, position], |row| row.get(0))? {
        let other = by_entry(db, entry?)?;
        if !are_of_different_projects(claim, &other) {
            return Ok(Some(other));
        }
    }
    Ok(None)
}

/// The index rules out most claims, without their wording being read again.
fn is_in_conflict(db: &Connection, claim: &Claim) -> FileResult<bool> {
    let sql = "SELECT 1 FROM entries CROSS JOIN stances USING (entry) CROSS JOIN disputes USING (rule, topic) WHERE id = ?";
    Ok(db.prepare_cached(sql)?.exists([&claim.id])? && !conflicts_of(db, claim)?.is_empty())
}

pub fn conflicts_of(db: &Connection, claim: &Claim) -> FileResult<Vec<Conflict>> {
    let mut conflicts = Vec::new();
    for stance in stances(claim) {
        if let Some(rival) = rival(
            db,
            claim,
            stance.rule,
            hash(&stance.topic),
            hash(&stance.position),
        )? {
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
        match self {
            Self::RankDrop(conflict) => Ok(*conflict),
            Self::Dispute(dispute) => Ok(dispute
                .load(db)?
                .ok_or(rusqlite::Error::QueryReturnedNoRows)?),
        }
    }
}

impl Dispute {
    /// `None` if all of the claim's rivals are about other projects.
    fn load(&self, db: &Connection) -> FileResult<Option<Conflict>> {
        let claim = by_entry(db, self.entry)?;
        let rival = rival(db, &claim, self.rule, self.topic, self.position)?;
        Ok(rival.map(|rival| Conflict::between(self.rule, &claim, &rival)))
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
    let sql = "SELECT topic, side, entry, EXISTS (SELECT 1 FROM entries JOIN proofs USING (id) WHERE entry = stances.entry)
        FROM disputes CROSS JOIN stances USING (rule, topic) WHERE rule = ? ORDER BY 1, 2, 3";
    let mut parties = db.prepare_cached(sql)?;
    let mut found = Vec::new();
    for rule in Rule::BETWEEN_CLAIMS {
        for row in parties.query_map([rule as i64], |row| row.try_into())? {
            if found.len() == most {
                return Ok(found);
            }
            let (topic, position, entry, is_proved): (_, _, _, bool) = row?;
            let dispute = Dispute {
                rule,
                topic,
                position,
                entry,
            };
            if !is_proved || dispute.load(db)?.is_some() {
                found.push(Found::Dispute(dispute));
            }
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
