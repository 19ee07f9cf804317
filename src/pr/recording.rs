//! Takes the record of the whole suite on a thread of its own. It is the longest run that `pr` makes, so
//! it starts first, and the other stages work beside it.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{Builder, Scope};
use std::time::Duration;

use tokio_util::sync::DropGuard;

use crate::cache::Cache;
use crate::common::error::{Context, Error, Result};
use crate::common::monitor::Cancel;
use crate::project::workspace::Workspace;
use crate::suite::record::Record;
use crate::suite::session::{Session, USUAL_SEED};

const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(20);

pub struct Recorded<'w> {
    pub record: Record,
    /// It holds the recorded tests, collected and warm, unless the cache has had the whole record.
    pub session: Session<'w>,
}

/// Dropping it ends the run.
pub struct Recording<'w> {
    result: Receiver<Result<Recorded<'w>>>,
    recorded: Option<Recorded<'w>>,
    _stop: DropGuard,
}

impl<'w> Recording<'w> {
    pub fn start<'s>(
        scope: &'s Scope<'s, '_>,
        workspace: &'w Workspace<'w>,
        cache: &'s Cache<'_>,
    ) -> Result<Self>
    where
        'w: 's,
    {
        let mut session = Session::new(workspace, USUAL_SEED)?;
        session.cancel = workspace.cancel.child_token();
        let stop = session.cancel.clone().drop_guard();
        let (sender, result) = mpsc::channel();
        let take = move || {
            let taken = cache.record(std::slice::from_mut(&mut session));
            // Nobody is listening if the check has ended first.
            let _ = sender.send(taken.map(|record| Recorded { record, session }));
        };
        Builder::new()
            .spawn_scoped(scope, take)
            .or_fail("cannot start a thread")?;
        Ok(Self {
            result,
            recorded: None,
            _stop: stop,
        })
    }

    /// Waits for the record, and keeps it for [`Self::finish`].
    pub fn wait(&mut self, cancel: &Cancel) -> Result<&Record> {
        let recorded = self.receive(cancel)?;
        Ok(&self.recorded.insert(recorded).record)
    }

    /// From here on, `cancel` stops the session too.
    pub fn finish(mut self, cancel: &Cancel) -> Result<Recorded<'w>> {
        let mut recorded = self.receive(cancel)?;
        recorded.session.cancel = cancel.clone();
        Ok(recorded)
    }

    fn receive(&mut self, cancel: &Cancel) -> Result<Recorded<'w>> {
        if let Some(recorded) = self.recorded.take() {
            return Ok(recorded);
        }
        loop {
            match self.result.recv_timeout(CANCEL_CHECK_INTERVAL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) if !cancel.is_cancelled() => {}
                Err(_) => return Err(Error::Failed("interrupted".into())),
            }
        }
    }
}
