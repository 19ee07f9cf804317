//! The handle on a claims file, which keeps database work off the runtime's thread.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::fault::{Fault, FileResult};
use super::file::{Access, File};
use crate::common::error::Result;
use crate::common::threads::off_thread;

const READERS: usize = 2;

/// Cheap to make and to clone. Nothing is created until the first write. While idle it holds at most one connection
/// and no thread, and dropping the last clone closes that.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    /// How long a call waits for other writers.
    lock_timeout: Duration,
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
        // SQLite gives some relative names, such as ":memory:", a meaning of their own.
        let path = std::path::absolute(path).unwrap_or_else(|_| Path::new(".").join(path));
        let (writing, reading) = (Semaphore::new(1).into(), Semaphore::new(READERS).into());
        Self {
            shared: Shared {
                path,
                idle: Mutex::default(),
                writing,
                reading,
            }
            .into(),
            lock_timeout: Duration::from_secs(60),
        }
    }

    pub(super) fn with_patience(self, lock_timeout: Duration) -> Self {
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
        let (shared, deadline) = (self.shared.clone(), Instant::now() + self.lock_timeout);
        let queue = if access == Access::Read {
            &shared.reading
        } else {
            &shared.writing
        };
        let Ok(turn) =
            tokio::time::timeout_at(deadline.into(), queue.clone().acquire_owned()).await
        else {
            return Err(Fault::Busy.explain(&shared.path));
        };
        off_thread(move || {
            let _turn = turn;
            shared
                .transact(access, deadline, work)
                .map_err(|fault| fault.explain(&shared.path))
        })
        .await
    }
}

impl Shared {
    fn transact<T>(
        &self,
        access: Access,
        deadline: Instant,
        work: impl FnOnce(&Connection) -> FileResult<T>,
    ) -> FileResult<T> {
        let swap = |file| {
            std::mem::replace(
                &mut *self.idle.lock().unwrap_or_else(PoisonError::into_inner),
                file,
            )
        };
        let file = match swap(None).filter(|file| file.is_at(&self.path)) {
            Some(file) => file,
            None => File::open(&self.path, access, deadline)?,
        };
        let answer = file.transact(access, deadline, work);
        if matches!(answer, Ok(_) | Err(Fault::Request(_))) {
            swap(Some(file));
        }
        answer
    }
}
