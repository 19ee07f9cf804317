//! The record of the first tests, while the rest of the suite still runs.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::survey::{Survey, Surveys};
use super::{Record, Scope};
use crate::project::workspace::Workspace;
use crate::sandbox::Worker;
use crate::sandbox::project::protocol::{Collection, Protocol};
use crate::sandbox::results::TestResult;
use crate::suite::follow::Onlooker;
use crate::suite::sources::ProjectSources;
use crate::suite::transcript::Transcript;

/// It looks on at the session that makes the traced run.
#[derive(Default)]
pub struct Draft(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    Loading,
    Running(Box<Run>),
    /// Some tests do not load, or the suite has been started again.
    Spoiled,
}

struct Run {
    collection: Collection,
    loading: Duration,
    /// Those of the first tests of the collection, in its order.
    results: Vec<TestResult>,
    pid: i32,
    last_result: Instant,
}

impl Onlooker for Draft {
    fn collected(&self, loaded: &Transcript) {
        let mut state = self.state();
        *state = match (&*state, &loaded.collection) {
            (State::Loading, Some(collection)) if loaded.load_errors.is_empty() => {
                State::Running(Box::new(Run {
                    collection: collection.clone(),
                    loading: loaded.elapsed,
                    results: Vec::new(),
                    pid: 0,
                    last_result: Instant::now(),
                }))
            }
            _ => State::Spoiled,
        };
    }

    fn test_ended(&self, pid: i32, result: &TestResult) {
        if let State::Running(run) = &mut *self.state()
            && let Some(next) = run.collection.items.get(run.results.len())
            && next.id == result.id
        {
            run.results.push(result.clone());
            (run.pid, run.last_result) = (pid, Instant::now());
        }
    }
}

impl Draft {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many tests it has.
    pub fn length(&self) -> usize {
        match &*self.state() {
            State::Running(run) => run.results.len(),
            State::Loading | State::Spoiled => 0,
        }
    }

    /// Whether one test has been running for `time`, and is now waiting for something other than a core.
    pub fn has_been_waiting(&self, time: Duration) -> bool {
        match &*self.state() {
            State::Running(run) => run.last_result.elapsed() > time && Worker::is_asleep(run.pid),
            State::Loading | State::Spoiled => false,
        }
    }

    /// Its outcomes and times are those of the traced run, and it knows nothing of shared fixtures. So what
    /// is found with it must be checked against the whole record.
    pub fn record(&self, workspace: &Workspace<'_>) -> Option<Record> {
        let State::Running(run) = &*self.state() else {
            return None;
        };
        let summary = *run.collection.summary.clone()?;
        let results = run.results.iter();
        let traced = Survey {
            collection: run.collection.clone(),
            load_errors: Vec::new(),
            loading: run.loading,
            seen: (results.clone().map(|it| (it.id.clone(), it.observation()))).collect(),
            traces: (results.map(|it| (it.id.clone(), it.trace.clone()))).collect(),
            opened_by_loading: Some(summary.files.clone()),
            summary,
        };
        let surveys = Surveys::of_one_run(traced, Protocol::Direct);
        let sources = ProjectSources::as_installed(workspace);
        Some(Record::of(surveys, Scope::new(workspace, None), &sources))
    }

    /// Whether `whole` begins with the same run of the same tests, so that a test's id means the same in both.
    pub fn is_borne_out_by(&self, whole: &Record) -> bool {
        let State::Running(run) = &*self.state() else {
            return false;
        };
        let mut pairs = run.results.iter().zip(&whole.tests);
        whole.protocol == Protocol::Direct
            && run.results.len() <= whole.tests.len()
            && pairs.all(|(ours, theirs)| {
                ours.id == theirs.item.id && ours.error.is_none() == theirs.is_sound()
            })
    }
}
