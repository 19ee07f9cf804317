//! Runs the suite on the unchanged code, for the baseline.

use std::collections::{BTreeSet, HashSet};

use crate::common::error::Result;
use crate::project::copy::Overlay;
use crate::project::workspace::Workspace;
use crate::python::temporaries;
use crate::sandbox::project::protocol::{Hold, Load, Step};
use crate::suite::session::{Session, on_each};
use crate::suite::transcript::Transcript;

/// Which tests to load, and how.
#[derive(Debug, Default)]
pub struct Suite {
    /// The test files, if not all.
    pub files: Option<BTreeSet<String>>,
    pub load: Load,
}

impl Suite {
    pub fn new(
        Workspace {
            listing, layout, ..
        }: &Workspace<'_>,
        files: Option<&BTreeSet<String>>,
    ) -> Self {
        let modules = files
            .unwrap_or(&listing.files)
            .iter()
            .filter(|file| layout.is_test_module(file));
        let edited = modules
            .filter_map(|file| Some((file.clone(), temporaries::kept(&listing.read_text(file)?)?)));
        Self {
            files: files.cloned(),
            load: Load {
                instrumented: edited.collect(),
                ..Load::default()
            },
        }
    }
}

/// One session's run of the suite.
pub struct Survey {
    pub loaded: Transcript,
    pub ran: Transcript,
    /// Tests that hang or crash.
    pub stopped: Vec<String>,
}

impl Survey {
    /// A traced survey and a plain one, and whether simple tests can be run without pytest's hooks.
    pub fn all(sessions: &mut [Session<'_>], suite: &Suite) -> Result<([Self; 2], bool)> {
        match Self::both(sessions, suite, true) {
            Ok(surveys) if !surveys[1].has_failed_directly() => Ok((surveys, true)),
            // Only pytest's own protocol can say that the suite fails.
            doubtful => {
                let surveys = Self::both(sessions, suite, false)?;
                let agree = doubtful.is_ok_and(|[_, plain]| plain.failed().eq(surveys[1].failed()));
                Ok((surveys, agree))
            }
        }
    }

    /// Runs every collected test, starting again after one that hangs or crashes.
    fn take(session: &mut Session<'_>, suite: &Suite, trace: bool, direct: bool) -> Result<Self> {
        let limit = session.workspace.policy.limits.wall;
        let mut stopped = Vec::new();
        loop {
            let loaded = collect(session, suite, trace)?;
            let collection = loaded
                .collection
                .as_ref()
                .ok_or_else(|| loaded.why_not_collected())?;
            let ids = collection
                .items
                .iter()
                .map(|item| &item.id)
                .filter(|id| !stopped.contains(*id));
            let tests = &ids
                .map(|id| (id.as_str(), limit.as_secs_f64()))
                .collect::<Vec<_>>();
            let in_place = collection.threads > 1;
            let step = Step {
                in_place,
                tests,
                direct,
                measure: true,
                to_the_end: !trace,
                ..Step::default()
            };
            let ran = session
                .take(&step, &Overlay::new(), &limit)?
                .unwrap_or_default();
            match &ran.cut {
                Some((Some(test), _)) if !stopped.contains(test) => stopped.push(test.clone()),
                _ if ran.summary.is_none() => return Err(ran.why_not_collected()),
                _ => {
                    return Ok(Self {
                        loaded,
                        ran,
                        stopped,
                    });
                }
            }
        }
    }

    /// One session traces, and another does not: tracing slows tests down, and some notice it.
    fn both(sessions: &mut [Session<'_>], suite: &Suite, direct: bool) -> Result<[Self; 2]> {
        let surveys = on_each(sessions, |index, session| match index {
            0 | 1 => Self::take(session, suite, index == 0, direct).map(Some),
            _ => collect(session, suite, false).map(|_| None),
        })?;
        let surveys: Vec<_> = surveys.into_iter().flatten().collect();
        Ok(surveys
            .try_into()
            .ok()
            .expect("there are at least two sessions"))
    }

    fn failed(&self) -> impl Iterator<Item = &String> {
        self.ran
            .results
            .iter()
            .filter(|result| result.error.is_some())
            .map(|result| &result.id)
            .chain(&self.stopped)
    }

    pub fn ends_well(&self) -> bool {
        self.ran
            .summary
            .as_ref()
            .is_some_and(|summary| summary.exit_status == 0)
    }

    /// Whether a test that failed was run without pytest's hooks.
    fn has_failed_directly(&self) -> bool {
        let failed: HashSet<_> = self.failed().collect();
        self.loaded
            .collection
            .iter()
            .flat_map(|it| &it.items)
            .any(|item| item.is_simple && failed.contains(&item.id))
    }
}

/// Leaves `session` holding before the first import and after collection, as far as it gets.
fn collect(session: &mut Session<'_>, suite: &Suite, trace: bool) -> Result<Transcript> {
    let load = Load {
        trace,
        ..suite.load.clone()
    };
    let step = Step {
        load: Some(&load),
        files: suite.files.as_ref(),
        trace: true,
        ..Step::default()
    };
    session.return_to(None)?;
    let started = session.advance(Hold::BeforeImport, &step)?;
    if session.held_at().is_none() {
        return Ok(started);
    }
    let loaded = session.advance(Hold::Collected, &step)?;
    Ok(Transcript {
        elapsed: started.elapsed + loaded.elapsed,
        ..loaded
    })
}
