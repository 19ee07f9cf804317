//! The facts that one step reported.

use std::fmt;
use std::time::Duration;

use crate::common::error::Error;
use crate::common::text::{brief, clip, count};
use crate::judge::facts::{Hindrances, Observation, Outcome, Stop};
use crate::judge::{Evidence, Sources};
use crate::sandbox::observing::Observed;
use crate::sandbox::project::leftovers::Loaded;
use crate::sandbox::project::protocol::{Collection, Summary};
use crate::sandbox::results::{LoadError, TestResult};

#[derive(Debug, Default)]
pub struct Transcript {
    pub load_errors: Vec<LoadError>,
    /// Set if the step now holds the collected tests.
    pub collection: Option<Collection>,
    /// Set if it holds them, and has described what loading has made.
    pub loaded: Option<Loaded>,
    pub results: Vec<TestResult>,
    pub observed: Vec<Observed>,
    pub ending: Ending,
    pub elapsed: Duration,
}

#[derive(Debug, Default)]
pub enum Ending {
    /// It waits for the next step.
    #[default]
    Holding,
    Finished(Box<Summary>),
    /// The framework would not go on, and said this.
    GaveUp(String),
    Stopped(Stopped),
}

#[derive(Debug)]
pub struct Stopped {
    /// `None` if no test had started.
    pub test: Option<String>,
    pub stop: Stop,
    pub hindrances: Box<Hindrances>,
}

/// The first thing that went wrong in a step.
#[derive(Debug)]
pub struct Fault {
    /// `None` if it was while loading, or at the end of the framework's session.
    pub test: Option<String>,
    pub seen: Observation,
}

impl Stopped {
    pub fn observation(&self) -> Observation {
        Observation {
            hindrances: Hindrances::clone(&self.hindrances),
            ..Observation::of(Outcome::Stopped(self.stop))
        }
    }
}

impl Transcript {
    pub fn summary(&self) -> Option<&Summary> {
        match &self.ending {
            Ending::Finished(summary) => Some(summary),
            _ => None,
        }
    }

    /// Each test that ran, the one in which the run was stopped included.
    pub fn observations(&self, memory_limit: u64) -> impl Iterator<Item = (&str, Observation)> {
        let memory = self.summary().map_or(0, |summary| summary.memory_bytes);
        let ended = self.results.iter().map(move |result| {
            let mut seen = result.observation();
            seen.usage.share_of_memory_limit = memory as f64 / memory_limit as f64;
            (result.id.as_str(), seen)
        });
        let stopped = match &self.ending {
            Ending::Stopped(stopped) => stopped
                .test
                .as_deref()
                .map(|test| (test, stopped.observation())),
            _ => None,
        };
        ended.chain(stopped)
    }

    /// It leaves out forking and loading, which a busy machine slows down far more than a quick test.
    pub fn time_in_tests(&self) -> Duration {
        match self.ending {
            Ending::Stopped(_) => self.elapsed,
            _ => self
                .results
                .iter()
                .map(|result| result.observation().usage.wall)
                .sum(),
        }
    }

    pub fn first_fault(&self) -> Option<Fault> {
        if let Some(error) = self.load_errors.first() {
            return Some(Fault {
                test: None,
                seen: error.observation(Outcome::Raised),
            });
        }
        match self.results.iter().find(|result| result.error.is_some()) {
            Some(result) => Some(Fault {
                test: Some(result.id.clone()),
                seen: result.observation(),
            }),
            None => self.fault_at_the_end(),
        }
    }

    /// What kept the step from ending as it should, if anything did.
    pub fn fault_at_the_end(&self) -> Option<Fault> {
        let outcome = match &self.ending {
            Ending::Stopped(stopped) => {
                return Some(Fault {
                    test: stopped.test.clone(),
                    seen: stopped.observation(),
                });
            }
            Ending::GaveUp(words) => {
                match self.load_errors.iter().find(|error| error.file.is_empty()) {
                    Some(error) => {
                        return Some(Fault {
                            test: None,
                            seen: error.observation(Outcome::Raised),
                        });
                    }
                    None => Outcome::FrameworkFailed(words.clone()),
                }
            }
            Ending::Finished(summary) if summary.exit_status != 0 => Outcome::FrameworkFailed(
                format!("the test run ends with status {}", summary.exit_status),
            ),
            Ending::Finished(_) | Ending::Holding => return None,
        };
        Some(Fault {
            test: None,
            seen: Observation::of(outcome),
        })
    }

    /// Whether something from outside cut the step short, so that it is worth taking again.
    pub fn is_disturbed(&self, sources: &dyn Sources) -> bool {
        let load_faults = self
            .load_errors
            .iter()
            .map(|error| error.observation(Outcome::Raised));
        let failed = self
            .results
            .iter()
            .filter(|result| result.error.is_some())
            .map(TestResult::observation);
        let mut faults = load_faults
            .chain(failed)
            .chain(self.fault_at_the_end().map(|fault| fault.seen));
        faults.any(|seen| Evidence::of(&seen, None, sources).is_disturbed())
    }

    /// For a step that should have collected or run the tests, and did not.
    pub fn why_not_loaded(&self, sources: &dyn Sources) -> String {
        let evidence = self
            .fault_at_the_end()
            .map(|fault| Evidence::of(&fault.seen, None, sources));
        match (evidence, &self.ending) {
            (Some(Evidence::Unknown(unknown)), _) => unknown.reason,
            (_, Ending::GaveUp(words)) => clip(words, 2_000).into_owned(),
            (Some(Evidence::Failed(failure)), _) => failure.clause().to_owned(),
            _ => "the runner reported nothing".into(),
        }
    }

    pub fn error(&self, sources: &dyn Sources) -> Error {
        Error::Failed(format!(
            "cannot collect the project's tests: {}",
            self.why_not_loaded(sources)
        ))
    }
}

/// For `--verbose`.
impl fmt::Display for Transcript {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.collection {
            Some(collection) => write!(out, "{} collected", count(collection.items.len(), "test"))?,
            None => write!(out, "{} ran", count(self.results.len(), "test"))?,
        }
        write!(out, " in {:.3} s", self.elapsed.as_secs_f64())?;
        let Some(Fault { test, seen }) = self.first_fault() else {
            return Ok(());
        };
        let what = match seen.outcome {
            Outcome::Raised(error) => error.head().summary(),
            Outcome::Stopped(stop) => stop.to_string(),
            Outcome::FrameworkFailed(words) => words,
            _ => String::new(),
        };
        write!(
            out,
            "; first fault in {}: {}",
            test.as_deref().unwrap_or("no test"),
            brief(&what, 160)
        )
    }
}
