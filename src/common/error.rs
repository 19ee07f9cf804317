//! The two ways a request ends without a result.

use std::fmt::Display;
use std::io;

use super::limits;

/// Each message gives the cause, then what to do about it.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The input is wrong, and the caller can mend it.
    #[error("{0}")]
    Refused(String),
    /// The input may be fine, but the work could not be done.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Says what could not be done, and why.
    pub fn failed(doing: impl Display, cause: impl Display) -> Self {
        explain(doing, cause, Self::Failed)
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Turns a library's error into an [`Error`] that says what was being done.
pub trait Context<T> {
    fn or_refuse(self, doing: impl Display) -> Result<T>;
    fn or_fail(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_refuse(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| explain(doing, cause, Error::Refused))
    }

    fn or_fail(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::failed(doing, cause))
    }
}

/// An error of the given `kind`, unless the cause is one of the system's limits. The input is not
/// to blame for that, even if claimcheck was reading it at the time.
fn explain(doing: impl Display, cause: impl Display, kind: fn(String) -> Error) -> Error {
    let message = format!("{doing}: {cause}");
    match limits::advice(&message) {
        Some(advice) => Error::Failed(format!("{message}. {advice}")),
        None => kind(message),
    }
}

/// Treats a write to a closed pipe as done: the reader has seen enough, as `head` has.
pub fn ignore_closed_pipe(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}
