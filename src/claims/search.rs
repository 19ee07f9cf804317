//! Finds claims by their words.
//!
//! Ranking every match would take as long as there are matches. So the index gives them in a rough order,
//! the closest kind first and within it the newest, and they are ranked a [`BATCH`] at a time.
//!
//! The index is slow to start from the newest, and slow on a short word that is common. A search for
//! something rare needs neither, so every search first tries to make a [`Shortlist`].

use std::cmp::Reverse;

use jiff::Timestamp;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use super::claim::Claim;
use super::decay::Aged;
use super::fault::FileResult;
use super::origin::{Provenance, Scope};
use super::query::{Page, Recalled, Window};
use super::wording::fold;
use super::{index, rows};

const BATCH: usize = 200;
/// How many of the latest claims are read before the index is asked for a short word.
const RECENT: i64 = 2_000;
/// A search with more candidates than this has no [`Shortlist`].
const MOST_SHORTLISTED: i64 = 1_000;
/// More words than this narrow a search by less than they cost.
const MOST_WORDS_ASKED: usize = 8;

/// How a claim holds a query, the closest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    IsTheEntity,
    AsTyped,
    EveryWord,
}

pub struct Criteria<'a> {
    /// It is [`fold`]ed.
    pub query: &'a str,
    pub state: Option<&'a str>,
    pub scope: Option<&'a Scope>,
}

/// All the entries that may match a query, as a JSON array.
#[derive(Debug, PartialEq)]
struct Shortlist(String);

impl Shortlist {
    /// `None` unless the query's longer words narrow the claims to a few.
    fn of(db: &Connection, query: &str) -> FileResult<Option<Self>> {
        let candidates = with_every_word(words(query).filter(|word| !index::is_short(word)));
        if candidates.is_empty() {
            return Ok(None);
        }
        let sql = "SELECT json_group_array(rowid), count(*) FROM (SELECT rowid FROM fragments(?1) LIMIT ?2 + 1)";
        let (entries, count): (String, i64) = db
            .prepare_cached(sql)?
            .query_row((candidates, MOST_SHORTLISTED), |row| row.try_into())?;
        Ok((count <= MOST_SHORTLISTED).then_some(Self(entries)))
    }
}

/// The punctuation of a question or a list is no part of a word, unless that is all there is to it.
fn words(query: &str) -> impl Iterator<Item = &str> {
    query.split_whitespace().map(|word| {
        match word.trim_end_matches([',', ';', ':', '.', '?', '!']) {
            "" => word,
            bare => bare,
        }
    })
}

/// A query for the index, which finds every claim that holds all of `words`, and perhaps a few more.
fn with_every_word<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let mut words = Vec::from_iter(words);
    words.sort_by_key(|word| Reverse(word.len()));
    words.truncate(MOST_WORDS_ASKED);
    Vec::from_iter(words.into_iter().map(index::candidates)).join(" ")
}

impl Closeness {
    /// All three are folded.
    fn of(query: &str, entity: &str, claim: &str) -> Option<Self> {
        let holds = |text: &str| entity.contains(text) || claim.contains(text);
        let has_words = !query.trim().is_empty();
        if entity == query {
            Some(Self::IsTheEntity)
        } else if holds(query) {
            Some(Self::AsTyped)
        } else {
            (has_words && words(query).all(holds)).then_some(Self::EveryWord)
        }
    }

    /// A query for the index, which finds every claim that is this close or closer, and perhaps a few more.
    fn candidates(self, query: &str) -> String {
        match self {
            // The index has a line end between the entity and the claim.
            Self::IsTheEntity => index::candidates(&format!("{query}\n")),
            Self::EveryWord if !query.trim().is_empty() => with_every_word(words(query)),
            Self::AsTyped | Self::EveryWord => index::candidates(query),
        }
    }
}

/// Adds `closeness(query, entity, claim)`, which is null if the claim does not match. Only our queries use
/// it. The schema does not, so other programs can still write to the file.
pub fn add_functions(db: &Connection) -> rusqlite::Result<()> {
    db.create_scalar_function(
        "closeness",
        3,
        FunctionFlags::SQLITE_DETERMINISTIC,
        |call| {
            let folded = |at| {
                call.get_raw(at)
                    .as_bytes()
                    .map(|it| fold(&String::from_utf8_lossy(it)))
            };
            let closeness = Closeness::of(call.get_raw(0).as_str()?, &folded(1)?, &folded(2)?);
            Ok(closeness.map(|it| it as i64))
        },
    )
}

/// With a limit, the best come first. Otherwise the order is by entity, kind and text.
pub fn find(
    db: &Connection,
    criteria: &Criteria<'_>,
    window: Window,
    now: Timestamp,
) -> FileResult<Page<Recalled>> {
    let is_ranked = window.limit.is_some() && !criteria.query.is_empty();
    let claims = match criteria.scope {
        Some(scope) => {
            let mut claims = of_a_project(db, criteria, scope)?;
            if is_ranked {
                rank(&mut claims, criteria.query, now);
            }
            claims.into_iter().skip(window.start()).collect()
        }
        None if is_ranked => best(db, criteria, window, now)?,
        None => by_name(db, criteria, window)?,
    };
    window.page(claims.into_iter().map(|it| Recalled::new(db, it, now)))
}

/// Each proof took a run of tests, so there are few enough to read them all.
fn of_a_project(db: &Connection, criteria: &Criteria<'_>, scope: &Scope) -> FileResult<Vec<Claim>> {
    let sql = "SELECT whole_claims.* FROM proofs AS proved CROSS JOIN whole_claims USING (id)
        WHERE (?1 IS NULL OR state = ?1) AND closeness(?2, entity, claim) NOT NULL ORDER BY entity, kind, claim";
    let mut claims = rows::all(db, sql, (criteria.state, criteria.query))?;
    claims.retain(|claim| Provenance::of(claim).is_some_and(|origin| origin.is_in(scope)));
    Ok(claims)
}

fn by_name(db: &Connection, criteria: &Criteria<'_>, window: Window) -> FileResult<Vec<Claim>> {
    let Criteria { query, state, .. } = *criteria;
    let (limit, offset) = (window.wanted() as i64, window.start() as i64);
    // SQLite compiles a statement anew for each value of a bare LIMIT parameter, hence the sums.
    let rest = "(?1 IS NULL OR state = ?1) ORDER BY entity, kind, claim LIMIT ?2 + 0 OFFSET ?3 + 0";
    if query.is_empty() {
        let sql = format!("SELECT * FROM whole_claims WHERE {rest}");
        return rows::all(db, &sql, (state, limit, offset));
    }
    let (entries, candidates) = match Shortlist::of(db, query)? {
        Some(Shortlist(entries)) => (
            "json_each(?4) AS found CROSS JOIN entries ON entry = found.value",
            entries,
        ),
        None => (
            "fragments(?4) AS found CROSS JOIN entries ON entry = found.rowid",
            Closeness::EveryWord.candidates(query),
        ),
    };
    let sql = format!(
        "SELECT whole_claims.* FROM {entries} CROSS JOIN whole_claims ON whole_claims.id = entries.id
        WHERE closeness(?5, entity, claim) NOT NULL AND {rest}"
    );
    rows::all(db, &sql, (state, limit, offset, candidates, query))
}

/// The claims from the window's start on. It reads whole batches, so that pages of any size agree.
fn best(
    db: &Connection,
    criteria: &Criteria<'_>,
    window: Window,
    now: Timestamp,
) -> FileResult<Vec<Claim>> {
    let query = criteria.query;
    let first = window.start() / BATCH * BATCH;
    let end = (window.start() + window.wanted()).next_multiple_of(BATCH);
    let mut kinds = vec![Closeness::IsTheEntity, Closeness::AsTyped];
    if query.contains(char::is_whitespace) {
        kinds.push(Closeness::EveryWord);
    }
    let shortlist = Shortlist::of(db, query)?;
    let (mut claims, mut passed) = (Vec::new(), 0);
    for kind in kinds {
        latest(
            db,
            criteria,
            shortlist.as_ref(),
            kind,
            end - passed,
            |claim| {
                claims.extend((passed >= first).then_some(claim));
                passed += 1;
            },
        )?;
    }
    for batch in claims.chunks_mut(BATCH) {
        rank(batch, query, now);
    }
    Ok(claims.into_iter().skip(window.start() - first).collect())
}

/// Hands over the `most` latest claims that are just this close.
fn latest(
    db: &Connection,
    criteria: &Criteria<'_>,
    shortlist: Option<&Shortlist>,
    closeness: Closeness,
    mut most: usize,
    mut take: impl FnMut(Claim),
) -> FileResult<()> {
    let Criteria { query, state, .. } = *criteria;
    let candidates = match shortlist {
        Some(Shortlist(entries)) => entries.clone(),
        None => closeness.candidates(query),
    };
    let mut read = |entries: &str, bound: i64| -> FileResult<()> {
        let sql = format!(
            "SELECT whole_claims.* FROM {entries} AND closeness(?3, entity, claim) = ?4
            AND (?5 IS NULL OR state = ?5) ORDER BY found.rowid DESC LIMIT ?6 + 0"
        );
        if most > 0 {
            let wanted = (
                &candidates,
                bound,
                query,
                closeness as i64,
                state,
                most as i64,
            );
            for claim in db.prepare_cached(&sql)?.query_map(wanted, rows::claim)? {
                take(claim?);
                most -= 1;
            }
        }
        Ok(())
    };
    if shortlist.is_some() {
        let listed = "entries AS found CROSS JOIN whole_claims USING (id)
            WHERE entry IN (SELECT value FROM json_each(?1)) AND entry <= ?2";
        return read(listed, i64::MAX);
    }
    // For a short word, the index gathers every match before it gives the first. If there are many, the
    // latest claims hold enough of them.
    let mut last_unread = i64::MAX;
    if index::is_by_prefix(&candidates) {
        let mut last = db.prepare_cached("SELECT coalesce(max(entry), 0) FROM entries")?;
        last_unread = last.query_row([], |row| row.get::<_, i64>(0))? - RECENT;
        read(
            "entries AS found CROSS JOIN whole_claims USING (id) WHERE entry > ?2",
            last_unread,
        )?;
    }
    let indexed = "fragments(?1) AS found CROSS JOIN entries ON entry = found.rowid
        CROSS JOIN whole_claims USING (id) WHERE found.rowid <= ?2";
    read(indexed, last_unread)
}

/// Claims that tie keep their order.
fn rank(claims: &mut [Claim], query: &str, now: Timestamp) {
    claims.sort_by_cached_key(|claim| {
        let (entity, text) = (fold(&claim.entity), fold(&claim.claim));
        let is_whole = |word| has_whole_word(&entity, word) || has_whole_word(&text, word);
        // In tenths, so that the order does not change from one page to the next as the claims fade.
        let confidence = (Aged::confidence(claim, now) * 10.0).round() as u8;
        (
            !claim.is_active(),
            !words(query).all(is_whole),
            Closeness::of(query, &entity, &text),
            Reverse(confidence),
        )
    });
}

/// "cat" is a whole word of "a cat", and not of "concatenate".
fn has_whole_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::claims::format;

    #[test]
    fn a_rare_word_makes_a_shortlist_whatever_words_stand_beside_it() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(format::SCHEMA).unwrap();
        let fill = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n <= ?)
            INSERT INTO fragments (rowid, tokens) SELECT n, iif(n = 7, ?, ?) FROM numbers";
        let [rare, common] = ["item rare", "item"].map(|it| with_every_word(it.split(' ')));
        db.execute(fill, (MOST_SHORTLISTED, rare, common)).unwrap();
        let shortlist = |query| Shortlist::of(&db, query).unwrap();
        assert_eq!(shortlist("the rare item"), Some(Shortlist("[7]".into())));
        assert_eq!([shortlist("the item"), shortlist("the")], [None, None]);
    }
}
