//! The SQLite file: opening it, and its transactions.

use std::fs::{DirBuilder, Metadata, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, Transaction, TransactionBehavior};

use super::fault::{Fault, FileResult};
use super::{format, index, search};

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// Writes to claims that exist, so it needs no file where there is none.
    Change,
    Create,
}

pub struct File {
    db: Connection,
    /// None if the connection serves one call only: the file is read-only, or does not exist yet.
    identity: Option<FileId>,
}

#[derive(Clone, Copy, PartialEq)]
struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }
}

impl File {
    pub fn open(path: &Path, access: Access, deadline: Instant) -> FileResult<Self> {
        let Some(metadata) = find_or_create(path, access)? else {
            return Self::stand_in();
        };
        // SQLite would take a file of one byte for an empty one, and write over it.
        if !metadata.is_file() || metadata.len() == 1 {
            return Err(Fault::Foreign);
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db = Connection::open_with_flags(path, flags)?;
        let is_read_only = db.is_readonly(MAIN_DB)?;
        let has_log = has_log(path)?;
        if is_read_only && access != Access::Read {
            return Err(Fault::ReadOnly);
        }
        if is_read_only && !has_log {
            db = open_without_side_files(path)?;
        }
        // Closing would merge the log into the file. If the file proves unusable, it must stay untouched.
        db.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
        db.busy_timeout(deadline.saturating_duration_since(Instant::now()))?;
        db.set_prepared_statement_cache_capacity(48);
        db.execute_batch("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608")?;
        search::add_functions(&db)?;
        format::bring_up_to_date(&db, path)?;
        if is_read_only {
            return Ok(Self { db, identity: None });
        }
        db.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        use_write_ahead_log(&db, deadline)?;
        Ok(Self {
            db,
            identity: Some(FileId::of(&metadata)),
        })
    }

    /// An empty memory, which answers for a file that does not exist yet.
    fn stand_in() -> FileResult<Self> {
        let db = Connection::open_in_memory()?;
        db.execute_batch(format::SCHEMA)?;
        search::add_functions(&db)?;
        Ok(Self { db, identity: None })
    }

    /// False once the file has been deleted or replaced, when a write to it would be lost.
    pub fn is_at(&self, path: &Path) -> bool {
        path.metadata()
            .is_ok_and(|now| self.identity == Some(FileId::of(&now)))
    }

    /// Runs `work` in one transaction, with the index up to date before it and after it.
    pub fn transact<T>(
        &self,
        access: Access,
        deadline: Instant,
        work: impl FnOnce(&Connection) -> FileResult<T>,
    ) -> FileResult<T> {
        self.db
            .busy_timeout(deadline.saturating_duration_since(Instant::now()))?;
        if access != Access::Read {
            return self.write(work);
        }
        loop {
            let snapshot = self.begin(TransactionBehavior::Deferred)?;
            if !index::is_behind(&snapshot)? {
                return work(&snapshot);
            }
            // A transaction of its own, so that a slow reader never holds the write lock.
            drop(snapshot);
            self.write(|_| Ok(()))?;
        }
    }

    fn write<T>(&self, work: impl FnOnce(&Connection) -> FileResult<T>) -> FileResult<T> {
        let transaction = self.begin(TransactionBehavior::Immediate)?;
        index::take_in_outside_writes(&transaction)?;
        let answer = work(&transaction)?;
        index::catch_up(&transaction)?;
        transaction.commit()?;
        Ok(answer)
    }

    fn begin(&self, behavior: TransactionBehavior) -> FileResult<Transaction<'_>> {
        let transaction = Transaction::new_unchecked(&self.db, behavior)?;
        // A newer claimcheck may have migrated the file since it was opened.
        format::version(&transaction)?;
        Ok(transaction)
    }
}

/// None if there is no file, and `access` does not call for one.
fn find_or_create(path: &Path, access: Access) -> FileResult<Option<Metadata>> {
    // Closing any descriptor of a file drops all of this process's locks on it. So no thread may
    // open the database while another still holds the descriptor that created it.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();
    if !path.try_exists()? {
        if access != Access::Create {
            return Ok(None);
        }
        let folder = path.parent().unwrap_or(path);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        OpenOptions::new()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)?;
    }
    Ok(Some(path.metadata()?))
}

/// SQLite does not wait for the lock that this needs, so it is retried until the deadline.
fn use_write_ahead_log(db: &Connection, deadline: Instant) -> FileResult<()> {
    while let Err(error) = db.pragma_update(None, "journal_mode", "WAL") {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(2))
            }
            Some(ErrorCode::ReadOnly) => break,
            _ => return Err(error.into()),
        }
    }
    Ok(())
}

/// Whether some of the data may be in a file beside it.
fn has_log(path: &Path) -> FileResult<bool> {
    let real = path.canonicalize()?.into_os_string();
    Ok(["-wal", "-journal"].into_iter().any(|end| {
        let mut log = real.clone();
        log.push(end);
        Path::new(&log).exists()
    }))
}

/// The side files of a read-only file would be read-only too, and would refuse writes once the file allowed them.
fn open_without_side_files(path: &Path) -> FileResult<Connection> {
    let escaped: Vec<_> = path
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .map(|byte| format!("%{byte:02x}"))
        .collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Ok(Connection::open_with_flags(
        format!("file:{}?immutable=1", escaped.concat()),
        flags,
    )?)
}
