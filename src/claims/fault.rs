//! What can go wrong with a claims file, and what that means to a user.

use std::path::Path;

use rusqlite::ErrorCode;

use crate::common::error::Error;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Request(#[from] Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error("it is not a claims database. Name another file with --db or CLAIMS_MCP_DB")]
    Foreign,
    #[error("it is in format {0}, from a newer version of claimcheck. Upgrade claimcheck")]
    Newer(i64),
    #[error("it is corrupt ({0}). Restore it from a backup")]
    Corrupt(String),
    #[error("it is locked by another writer. Try again")]
    Busy,
    #[error("it or its folder is read-only. Make both writable")]
    ReadOnly,
}

pub type FileResult<T> = Result<T, Fault>;

impl Fault {
    /// The error that the user sees, for the claims file at `path`.
    pub fn explain(self, path: &Path) -> Error {
        let cause = match self {
            Self::Request(error) => return error,
            Self::Sqlite(error) => explain_sqlite(&error),
            other => other.to_string(),
        };
        Error::failed(
            format_args!("cannot use the claims file {}", path.display()),
            cause,
        )
    }
}

fn explain_sqlite(error: &rusqlite::Error) -> String {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => format!("it is corrupt, or {}", Fault::Foreign),
        Some(ErrorCode::DatabaseCorrupt) => Fault::Corrupt(error.to_string()).to_string(),
        Some(ErrorCode::DatabaseBusy) => Fault::Busy.to_string(),
        Some(ErrorCode::ReadOnly) => Fault::ReadOnly.to_string(),
        Some(ErrorCode::DiskFull) => "the disk is full. Free some space and try again".into(),
        Some(ErrorCode::SystemIoFailure) => format!("{error}. Check whether the disk is full"),
        Some(ErrorCode::CannotOpen) => {
            "it cannot be opened. Check its permissions and its folder's, and `ulimit -n`".into()
        }
        _ => error.to_string(),
    }
}
