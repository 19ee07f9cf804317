//! How a caller follows a long check, and stops it.

use std::sync::{Arc, RwLock};

pub use tokio_util::sync::CancellationToken as Cancel;

use super::error::Result;
use super::threads::off_thread;

/// The `tracing` target of the events that `--verbose` shows: one for each run of tests, at the
/// debug level, whose message is a whole sentence.
pub const RUN_EVENTS: &str = "claimcheck::run";

#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub stage: &'static str,
    pub done: usize,
    /// 0 if it is not known.
    pub total: usize,
}

/// How the caller follows and stops a long check.
#[derive(Clone)]
pub struct Monitor {
    pub cancel: Cancel,
    pub progress: Arc<dyn Fn(Progress) + Send + Sync>,
    /// Is told of a finding at once. The report will have it too.
    pub news: Arc<dyn Fn(&str) + Send + Sync>,
}

/// Each running check holds this for reading.
static RUNNING: RwLock<()> = RwLock::new(());

impl Monitor {
    pub fn quiet() -> Self {
        Self {
            cancel: Cancel::new(),
            progress: Arc::new(drop),
            news: Arc::new(|_| {}),
        }
    }

    /// Runs a check on a thread of its own. Dropping the future cancels it.
    pub async fn run<T: Send + 'static>(
        self,
        check: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _cancel_on_drop = self.cancel.clone().drop_guard();
        off_thread(move || {
            let _running = RUNNING.read();
            check(&self)
        })
        .await
    }

    /// Waits until every cancelled check has cleared up after itself.
    pub fn wait_for_all() {
        drop(RUNNING.write());
    }

    pub fn report(&self, stage: &'static str, done: usize, total: usize) {
        (self.progress)(Progress { stage, done, total });
    }
}
