//! Recognises a claims file and migrates it, in one transaction: a kill leaves the old format or the new.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, MAIN_DB, OpenFlags, Transaction, TransactionBehavior};
use tempfile::TempPath;

use super::fault::{Fault, FileResult};
use super::index;

pub const SCHEMA: &str = include_str!("format1.sql");
const VERSION: i64 = 1;
const APPLICATION: i64 = 0x636c_6d73;
const COLUMNS: &str = "id claim entity kind volatility confidence asserted_rank source evidence_json last_confirmed \
    state created_at updated_at";

#[derive(PartialEq)]
enum Format {
    Empty,
    ClaimsMcp,
    Current,
}

pub fn version(db: &Connection) -> FileResult<i64> {
    match db
        .prepare_cached("PRAGMA user_version")?
        .query_row([], |row| row.get(0))?
    {
        version if version > VERSION => Err(Fault::Newer(version)),
        version => Ok(version),
    }
}

fn recognise(db: &Connection) -> FileResult<Format> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema),
        (SELECT group_concat(name, ' ') FROM pragma_table_info('claims'))
        FROM pragma_application_id, pragma_user_version";
    let (application, version, objects, columns): (i64, i64, i64, Option<String>) =
        db.query_row(sql, [], |row| row.try_into())?;
    let has_claims = columns.as_deref() == Some(COLUMNS);
    match (application, version) {
        (APPLICATION, VERSION) => Ok(Format::Current),
        (0, 0) if objects == 0 => Ok(Format::Empty),
        (0, 0) if has_claims => Ok(Format::ClaimsMcp),
        _ if version > VERSION && (application == APPLICATION || has_claims) => {
            Err(Fault::Newer(version))
        }
        _ => Err(Fault::Foreign),
    }
}

pub fn bring_up_to_date(db: &Connection, path: &Path) -> FileResult<()> {
    if recognise(db)? == Format::Current {
        return Ok(());
    }
    if db.is_readonly(MAIN_DB)? {
        return Err(Fault::ReadOnly);
    }
    let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    // Another process may have got the lock first.
    let backup = match recognise(db)? {
        Format::Current => return Ok(()),
        Format::Empty => None,
        Format::ClaimsMcp => Some(copy(path)?),
    };
    db.execute_batch(SCHEMA)?;
    index::catch_up(db)?;
    let backup = backup.map(|copy| keep(copy, path)).transpose()?;
    let committed = transaction.commit();
    // Otherwise each attempt on a nearly full disk would add a backup, and fill it further.
    if let Some(backup) = backup
        && committed.is_err()
        && matches!(recognise(db), Ok(Format::ClaimsMcp))
    {
        fs::remove_file(backup)?;
    }
    Ok(committed?)
}

/// A checked copy. The caller holds the write lock, so the temporary name is its own.
fn copy(path: &Path) -> FileResult<TempPath> {
    let source = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let integrity: String = source.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if integrity != "ok" {
        return Err(Fault::Corrupt(crate::common::text::brief(&integrity, 200)));
    }
    let copy = TempPath::try_from_path(path.with_added_extension("partial"))?;
    // A killed migration leaves these behind.
    for leftover in ["partial", "partial-journal"] {
        let _ = fs::remove_file(path.with_added_extension(leftover));
    }
    let file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&copy)?;
    source.execute(
        "VACUUM INTO CAST(? AS TEXT)",
        [copy.as_os_str().as_encoded_bytes()],
    )?;
    file.sync_all()?;
    Ok(copy)
}

/// Names the copy `FILE.bak`, or `FILE.2.bak` and so on, so that no earlier backup is lost.
fn keep(copy: TempPath, path: &Path) -> FileResult<PathBuf> {
    let numbered = (2..).map(|number| format!("{number}.bak"));
    let mut names = std::iter::once("bak".into())
        .chain(numbered)
        .map(|end| path.with_added_extension(end));
    let free = names
        .find(|name| name.symlink_metadata().is_err())
        .expect("the names never end");
    copy.persist(&free).map_err(std::io::Error::from)?;
    fs::File::open(path.parent().unwrap_or(path))?.sync_all()?;
    Ok(free)
}
