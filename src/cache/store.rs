//! The cache's file: named values on shelves, in SQLite so that several runs can share it.
//!
//! Nothing here fails. A value that cannot be read is missing, and one that cannot be written is lost.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::contents::digest_of;
use crate::common::monitor::RUN_EVENTS;

const FILE: &str = "cache-1.db";
pub const MOST_BYTES: u64 = 1 << 30;
/// How long to wait for another run's write.
const PATIENCE: Duration = Duration::from_secs(10);
/// Each value has a checksum, so a write that a power cut has torn costs nothing but that value.
const SCHEMA: &str = "
    PRAGMA synchronous = OFF;
    PRAGMA trusted_schema = OFF;
    CREATE TABLE IF NOT EXISTS shelves (shelf TEXT PRIMARY KEY, last_used REAL NOT NULL);
    CREATE TABLE IF NOT EXISTS entries (
        shelf TEXT NOT NULL, name TEXT NOT NULL, checksum TEXT NOT NULL, value BLOB NOT NULL,
        PRIMARY KEY (shelf, name)
    );";

pub struct Store {
    path: PathBuf,
    most_bytes: u64,
    connection: Mutex<Connection>,
}

/// A value that is ready to be written.
pub struct Entry {
    name: String,
    value: Vec<u8>,
}

impl Entry {
    pub fn new(name: impl Into<String>, value: &impl Serialize) -> Self {
        Self {
            name: name.into(),
            value: serde_json::to_vec(value).unwrap_or_default(),
        }
    }
}

impl Store {
    pub fn open(folder: &Path, most_bytes: u64) -> rusqlite::Result<Self> {
        let path = folder.join(FILE);
        let connection = match connect(&path) {
            Err(error) if is_damage(&error) => {
                discard(&path);
                connect(&path)
            }
            other => other,
        }?;
        Ok(Self {
            path,
            most_bytes,
            connection: Mutex::new(connection),
        })
    }

    pub fn get<T: DeserializeOwned>(&self, shelf: &str, name: &str) -> Option<T> {
        let found = self.between(shelf, name, name).pop();
        found.map(|(_, value)| value)
    }

    /// The values whose names start with `prefix`, each with the rest of its name.
    pub fn all<T: DeserializeOwned>(&self, shelf: &str, prefix: &str) -> Vec<(String, T)> {
        let mut found = self.between(shelf, prefix, &last_name_with(prefix));
        for (name, _) in &mut found {
            name.drain(..prefix.len());
        }
        found
    }

    fn between<T: DeserializeOwned>(&self, shelf: &str, from: &str, to: &str) -> Vec<(String, T)> {
        let found = self.with_connection(|connection| {
            let mut query = connection.prepare(
                "SELECT name, checksum, value FROM entries WHERE shelf = ? AND name BETWEEN ? AND ?",
            )?;
            let (mut rows, mut found) = (query.query([shelf, from, to])?, Vec::new());
            while let Some(row) = rows.next()? {
                let (name, sum): (String, String) = (row.get(0)?, row.get(1)?);
                let value = row.get_ref(2)?.as_bytes().unwrap_or_default();
                if sum == checksum(shelf, &name, value) {
                    found.extend(serde_json::from_slice(value).map(|value| (name, value)));
                }
            }
            Ok(found)
        });
        found.unwrap_or_default()
    }

    /// Writes all of `entries` or none, and marks the shelf as used. To make room, the shelves that have
    /// gone unused for longest are cleared.
    pub fn put(&self, shelf: &str, entries: &[Entry]) {
        self.with_connection(|connection| {
            let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            change.execute(
                "REPLACE INTO shelves SELECT ?, coalesce(max(last_used), 0) + 1 FROM shelves",
                [shelf],
            )?;
            for Entry { name, value } in entries {
                change
                    .prepare_cached("REPLACE INTO entries VALUES (?, ?, ?, ?)")?
                    .execute(params![shelf, name, checksum(shelf, name, value), value])?;
            }
            while bytes_in_use(&change)? > self.most_bytes && clear_oldest_shelf(&change)? {}
            change.commit()
        });
    }

    /// Of the values whose names start with `prefix`, keeps only the `most` that were written last.
    pub fn trim(&self, shelf: &str, prefix: &str, most: usize) {
        self.with_connection(|connection| {
            connection.execute(
                "DELETE FROM entries WHERE rowid IN (
                    SELECT rowid FROM entries WHERE shelf = ? AND name BETWEEN ? AND ?
                    ORDER BY rowid DESC LIMIT -1 OFFSET ?
                )",
                params![shelf, prefix, last_name_with(prefix), most as i64],
            )
        });
    }

    fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Option<T> {
        let locked = self.connection.lock();
        let mut connection = locked.unwrap_or_else(PoisonError::into_inner);
        let error = match work(&mut connection) {
            Ok(done) => return Some(done),
            Err(error) => error,
        };
        if is_damage(&error) {
            discard(&self.path);
            *connection = connect(&self.path).ok()?;
        } else {
            tracing::debug!(target: RUN_EVENTS, "Cache: {} cannot be used: {error}", self.path.display());
        }
        None
    }
}

fn last_name_with(prefix: &str) -> String {
    format!("{prefix}{}", char::MAX)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(PATIENCE)?;
    // It lets the file shrink, and can be set only while that is empty.
    if connection.pragma_query_value(None, "page_count", |row| row.get::<_, i64>(0))? == 0 {
        connection.pragma_update(None, "auto_vacuum", "FULL")?;
    }
    connection.execute_batch(SCHEMA)?;
    Ok(connection)
}

/// SQLite gives its plainest error for a table that is not as it should be.
fn is_damage(error: &rusqlite::Error) -> bool {
    use ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
    let code = error.sqlite_error_code();
    matches!(code, None | Some(DatabaseCorrupt | NotADatabase | Unknown))
}

fn discard(path: &Path) {
    tracing::debug!(target: RUN_EVENTS, "Cache: {} is damaged, and is dropped", path.display());
    // If these stay, the next attempt to use them fails and says so.
    let _ = std::fs::remove_file(path);
    let _ = std::fs::remove_file(path.with_extension("db-journal"));
}

fn checksum(shelf: &str, name: &str, value: &[u8]) -> String {
    digest_of([shelf.as_bytes(), name.as_bytes(), value])
}

fn bytes_in_use(connection: &Connection) -> rusqlite::Result<u64> {
    let query = "SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    connection.query_row(query, [], |row| row.get(0).map(i64::unsigned_abs))
}

/// Returns whether there was one.
fn clear_oldest_shelf(connection: &Connection) -> rusqlite::Result<bool> {
    let oldest = "shelf = (SELECT shelf FROM shelves ORDER BY last_used LIMIT 1)";
    connection.execute(&format!("DELETE FROM entries WHERE {oldest}"), [])?;
    Ok(connection.execute(&format!("DELETE FROM shelves WHERE {oldest}"), [])? > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shelf_that_has_gone_unused_for_longest_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 300_000).unwrap();
        let large = [Entry::new("value", &"x".repeat(100_000))];
        store.put("first", &large);
        store.put("second", &large);
        store.put("first", &[]);
        store.put("third", &large);
        let is_kept = |shelf| store.get::<String>(shelf, "value").is_some();
        assert_eq!(
            ["first", "second", "third"].map(is_kept),
            [true, false, true]
        );

        store.put("huge", &[Entry::new("value", &"x".repeat(400_000))]);
        assert!(!is_kept("huge"));
        assert!(store.path.metadata().unwrap().len() <= 300_000);
    }

    #[test]
    fn trimming_keeps_the_latest_of_one_kind() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), MOST_BYTES).unwrap();
        for name in ["other", "kind a", "kind b", "kind c", "kind a"] {
            store.put("shelf", &[Entry::new(name, &0)]);
        }
        store.trim("shelf", "kind ", 2);
        let names = store.all::<u8>("shelf", "").into_iter().map(|it| it.0);
        assert_eq!(Vec::from_iter(names), ["kind a", "kind c", "other"]);
    }

    #[test]
    fn damage_anywhere_in_the_file_loses_values_and_alters_none() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE);
        let value = "survived ".repeat(1_000);
        let open = || Store::open(folder.path(), MOST_BYTES).unwrap();
        open().put("shelf", &[Entry::new("name", &value)]);
        let whole = std::fs::read(&path).unwrap();
        for at in (0..whole.len()).step_by(499) {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            for bytes in [&damaged[..], &whole[..at]] {
                std::fs::write(&path, bytes).unwrap();
                let found = open().get::<String>("shelf", "name");
                assert!(found.is_none_or(|found| found == value), "byte {at}");
            }
        }
        let store = open();
        store.put("shelf", &[Entry::new("name", &value)]);
        assert_eq!(store.get("shelf", "name"), Some(value));
    }
}
