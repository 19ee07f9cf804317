//! The handle on a claims file, which keeps database work off the runtime's thread.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::fault::{Fault, FileResult};
use super::file::{Access, File};
use crate::common::error::{Error, Result};
use crate::common::threads::off_thread;

const READERS: usize = 2;

/// Cheap to make and to clone. Nothing is created until the first write. While idle it holds at most one connection
/// and no thread, and dropping the last clone closes that.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    /// How long a call waits for other writers.
    lock_timeout: Duration,
    audience: Audience,
}

/// Who reads the store's errors.
#[derive(Clone, Copy)]
enum Audience {
    /// The owner of the file, who is told its path.
    Owner,
    /// A caller of the HTTP service, who must not learn the server's paths.
    RemoteCaller,
}

struct Shared {
    path: PathBuf,
    idle: Mutex<Option<File>>,
    /// Calls queue here rather than on threads. Readers have their own queue, so a locked file does not stop them.
    writing: Arc<Semaphore>,
    reading: Arc<Semaphore>,
}

impl Store {
    pub fn new(path: &Path) -> Self {
        let shared = Shared {
            // SQLite gives some relative names, such as ":memory:", a meaning of their own.
            path: std::path::absolute(path).unwrap_or_else(|_| Path::new(".").join(path)),
            idle: Mutex::default(),
            writing: Semaphore::new(1).into(),
            reading: Semaphore::new(READERS).into(),
        };
        Self {
            shared: shared.into(),
            lock_timeout: Duration::from_secs(60),
            audience: Audience::Owner,
        }
    }

    /// Keeps the file's path out of errors, and sends it to the log instead.
    pub fn for_remote_caller(self) -> Self {
        Self {
            audience: Audience::RemoteCaller,
            ..self
        }
    }

    pub(super) fn with_lock_timeout(self, lock_timeout: Duration) -> Self {
        Self {
            lock_timeout,
            ..self
        }
    }

    /// Runs `work` in one transaction, on another thread. Once begun, it finishes even if the future is dropped.
    pub(super) async fn transact<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&Connection) -> FileResult<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared.clone();
        let deadline = Instant::now() + self.lock_timeout;
        let queue = match access {
            Access::Read => shared.reading.clone(),
            Access::Change | Access::Create => shared.writing.clone(),
        };
        let Ok(turn) = tokio::time::timeout_at(deadline.into(), queue.acquire_owned()).await else {
            return Err(self.explain(Fault::Busy));
        };
        let answer = off_thread(move || {
            let _turn = turn;
            Ok(shared.transact(access, deadline, work))
        });
        answer.await?.map_err(|fault| self.explain(fault))
    }

    fn explain(&self, fault: Fault) -> Error {
        let path = &self.shared.path;
        match (fault.explain(path), self.audience) {
            (Error::Failed(cause), Audience::RemoteCaller) => {
                tracing::warn!(cause, "a claims file cannot be used");
                // The names of SQLite's side files start with this path too.
                let shown = cause.replace(&path.display().to_string(), "on the server");
                Error::Failed(shown)
            }
            (error, _) => error,
        }
    }
}

impl Shared {
    fn transact<T>(
        &self,
        access: Access,
        deadline: Instant,
        work: impl FnOnce(&Connection) -> FileResult<T>,
    ) -> FileResult<T> {
        let file = match self.swap_idle(None).filter(|file| file.is_at(&self.path)) {
            Some(file) => file,
            None => File::open(&self.path, access, deadline)?,
        };
        let answer = file.transact(access, deadline, work);
        // After a fault in the file, the next call opens it afresh.
        if matches!(answer, Ok(_) | Err(Fault::Request(_))) {
            self.swap_idle(Some(file));
        }
        answer
    }

    /// Returns the file that was idle, so that it is closed outside the lock.
    fn swap_idle(&self, file: Option<File>) -> Option<File> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut *idle, file)
    }
}
