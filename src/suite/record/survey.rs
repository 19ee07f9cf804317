//! Runs the suite on the unchanged code, for the record.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crate::common::error::Result;
use crate::common::monitor::RUN_EVENTS;
use crate::judge::facts::Observation;
use crate::project::copy::Overlay;
use crate::project::workspace::Workspace;
use crate::python::temporaries;
use crate::sandbox::project::protocol::{
    Collect, Collection, Detail, Extent, Files, Hold, Load, Modules, Needs, Planned, Process,
    Protocol, Run, Step, Summary, SummaryKind, Watch,
};
use crate::sandbox::results::{LoadError, TestResult, Trace};
use crate::suite::session::Session;
use crate::suite::sources::ProjectSources;
use crate::suite::threads::{both, on_each};
use crate::suite::transcript::{Ending, Stopped, Transcript};

/// The suite is started again this often at most, if something from outside disturbs it.
const MOST_DISTURBANCES: usize = 4;

/// Which tests to load, and how.
#[derive(Debug, Default)]
pub struct Scope {
    /// The test files, if not all.
    pub files: Option<BTreeSet<String>>,
    pub load: Load,
}

impl Scope {
    pub fn new(
        Workspace {
            listing, layout, ..
        }: &Workspace<'_>,
        files: Files<'_>,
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

    /// From before the first import, collects the unchanged tests in a fork, which then holds them.
    pub fn collect(&self, session: &mut Session<'_>, watch: Watch) -> Result<Transcript> {
        let limit = session.workspace.policy.limits.wall;
        let collect = Collect {
            files: self.files.as_ref(),
            only: Vec::new(),
            cpu: limit,
            watch,
        };
        let step = Step::Collect {
            collect,
            detail: Detail::Needs,
        };
        Ok(session
            .take(Process::Fork, &step, &Overlay::new(), &limit)?
            .unwrap_or_default())
    }

    fn load_afresh(&self, session: &mut Session<'_>, watch: Watch) -> Result<Loading> {
        let configured = session.configure(&self.load, self.files.as_ref(), &Overlay::new())?;
        if session.held_at() == Hold::Started {
            return Ok(Loading {
                loaded: configured,
                opened: None,
            });
        }
        let files = (watch == Watch::Everything).then(|| session.watch_files());
        let mut loaded = self.collect(session, watch)?;
        loaded.elapsed += configured.elapsed;
        let opened = files.flatten().and_then(|files| files.take());
        Ok(Loading {
            loaded,
            opened: opened.map(|opened| opened.files),
        })
    }
}

struct Loading {
    loaded: Transcript,
    /// The files that were opened meanwhile, if they were watched.
    opened: Option<BTreeSet<String>>,
}

/// One session's run of the suite.
pub struct Survey {
    pub collection: Collection,
    pub load_errors: Vec<LoadError>,
    pub loading: Duration,
    pub seen: HashMap<String, Observation>,
    pub traces: HashMap<String, Trace>,
    pub summary: Summary,
    pub opened_by_loading: Option<BTreeSet<String>>,
}

/// Tracing slows tests down, and some notice it. So outcomes and times come from a plain run beside the traced one.
pub struct Surveys {
    pub traced: Survey,
    pub plain: Survey,
    pub protocol: Protocol,
}

/// What a run of the suite is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Outcomes and times.
    Plain,
    /// What each test uses.
    Traced,
    Both,
}

impl Role {
    fn watch(self) -> Watch {
        match self {
            Self::Plain => Watch::Outcomes,
            Self::Traced | Self::Both => Watch::Everything,
        }
    }

    fn modules(self) -> Modules {
        match self {
            Self::Traced => Modules::Watched,
            Self::Plain | Self::Both => Modules::Untouched,
        }
    }
}

impl Surveys {
    pub fn take(sessions: &mut [Session<'_>], scope: &Scope) -> Result<Self> {
        let direct = Self::take_with(sessions, scope, Protocol::Direct, &[]);
        let first = &mut sessions[0];
        if first.cancel.is_cancelled()
            || direct
                .as_ref()
                .is_ok_and(|surveys| surveys.plain.fails_with_hooks_too(first, scope))
        {
            return direct;
        }
        // Only the framework's own protocol can say that a test fails.
        let hooked = Self::take_with(sessions, scope, Protocol::Hooks, &[])?;
        let agree = direct.is_ok_and(|direct| direct.plain.failed() == hooked.plain.failed());
        Ok(Self {
            protocol: if agree {
                Protocol::Direct
            } else {
                Protocol::Hooks
            },
            ..hooked
        })
    }

    /// The traced run stands for the plain one too.
    pub fn of_one_run(traced: Survey, protocol: Protocol) -> Self {
        Self {
            plain: traced.outcomes(),
            traced,
            protocol,
        }
    }

    /// Runs all but the tests that are `left_out`.
    pub fn take_with(
        sessions: &mut [Session<'_>],
        scope: &Scope,
        protocol: Protocol,
        left_out: &[&String],
    ) -> Result<Self> {
        let [first, second, others @ ..] = sessions else {
            let only = Survey::take(&mut sessions[0], scope, Role::Both, protocol, left_out)?;
            return Ok(Self::of_one_run(only, protocol));
        };
        let surveys = || {
            both(
                || Survey::take(first, scope, Role::Traced, protocol, left_out),
                || Survey::take(second, scope, Role::Plain, protocol, left_out),
            )
        };
        let ready_the_others = || {
            on_each(others, |session| {
                scope.load_afresh(session, Watch::Outcomes)
            })
        };
        let (_, (traced, plain)) = both(ready_the_others, surveys)?;
        Ok(Self {
            traced,
            plain,
            protocol,
        })
    }
}

impl Survey {
    /// Runs every collected test, starting again without one that hangs or crashes.
    fn take(
        session: &mut Session<'_>,
        scope: &Scope,
        role: Role,
        protocol: Protocol,
        left_out: &[&String],
    ) -> Result<Self> {
        let sources = ProjectSources::unchanged(session.workspace);
        let mut stopped: HashMap<String, Observation> = HashMap::new();
        let mut disturbances = 0;
        loop {
            let Loading { mut loaded, opened } = scope.load_afresh(session, role.watch())?;
            let left_out = stopped.keys().chain(left_out.iter().copied());
            let ran = match &loaded.collection {
                Some(collection) => run_all(session, collection, left_out, role, protocol)?,
                None => std::mem::take(&mut loaded),
            };
            if (loaded.is_disturbed(&sources) || ran.is_disturbed(&sources))
                && disturbances < MOST_DISTURBANCES
            {
                disturbances += 1;
                continue;
            }
            let memory_limit = session.workspace.policy.limits.memory;
            let seen: Vec<_> = ran
                .observations(memory_limit)
                .map(|(id, seen)| (id.to_owned(), seen))
                .collect();
            match (ran.ending, loaded.collection) {
                (
                    Ending::Stopped(
                        ref it @ Stopped {
                            test: Some(ref test),
                            ..
                        },
                    ),
                    _,
                ) if !stopped.contains_key(test) => {
                    stopped.insert(test.clone(), it.observation());
                }
                (Ending::Finished(summary), Some(collection)) => {
                    return Ok(Self {
                        collection,
                        load_errors: loaded.load_errors,
                        loading: loaded.elapsed,
                        seen: seen.into_iter().chain(stopped).collect(),
                        traces: ran
                            .results
                            .into_iter()
                            .map(|result| (result.id, result.trace))
                            .collect(),
                        summary: *summary,
                        opened_by_loading: opened,
                    });
                }
                (ending, _) => return Err(Transcript { ending, ..ran }.error(&sources)),
            }
        }
    }

    fn outcomes(&self) -> Self {
        Self {
            collection: self.collection.clone(),
            load_errors: self.load_errors.clone(),
            loading: self.loading,
            seen: self.seen.clone(),
            traces: HashMap::new(),
            summary: Summary {
                exit_status: self.summary.exit_status,
                ..Summary::default()
            },
            opened_by_loading: None,
        }
    }

    fn failed(&self) -> BTreeSet<&String> {
        self.seen
            .iter()
            .filter(|(_, seen)| seen.is_fault())
            .map(|(id, _)| id)
            .collect()
    }

    /// Whether each test that failed without the framework's hooks fails in the same way with them.
    /// If so, the suite need not be run again.
    fn fails_with_hooks_too(&self, session: &mut Session<'_>, scope: &Scope) -> bool {
        let (failed, limit) = (self.failed(), session.workspace.policy.limits.wall);
        let in_doubt = self
            .collection
            .items
            .iter()
            .filter(|item| item.needs != Needs::Hooks && failed.contains(&item.id));
        let tests: Vec<_> = in_doubt
            .map(|item| Planned {
                id: &item.id,
                cpu: limit,
            })
            .collect();
        let count = tests.len();
        if count == 0 {
            return true;
        }
        if session.held_at() != Hold::Collected
            && scope.load_afresh(session, Watch::Outcomes).is_err()
        {
            return false;
        }
        let run = Run::of(tests);
        let Ok(Some(ran)) = session.take(
            Process::Fork,
            &Step::Run { run, swap: None },
            &Overlay::new(),
            &limit,
        ) else {
            return false;
        };
        tracing::debug!(target: RUN_EVENTS, "Running the tests that failed again, through the framework's hooks: {ran}");
        let is_alike = |result: &&TestResult| {
            let errors = result.error.as_ref().zip(self.seen[&result.id].exception());
            errors.is_some_and(|(now, before)| now.is_like(before))
        };
        ran.results
            .iter()
            .filter(|result| self.seen.contains_key(&result.id))
            .filter(is_alike)
            .count()
            == count
    }
}

fn run_all<'a>(
    session: &mut Session<'_>,
    collection: &Collection,
    left_out: impl Iterator<Item = &'a String>,
    role: Role,
    protocol: Protocol,
) -> Result<Transcript> {
    let limit = session.workspace.policy.limits.wall;
    let run = Run {
        extent: Extent::Suite {
            left_out: left_out.map(String::as_str).collect(),
            cpu: limit,
        },
        protocol,
        watch: role.watch(),
        modules: role.modules(),
        summary: SummaryKind::Full,
        ..Run::of(Vec::new())
    };
    let process = if collection.threads > 1 {
        Process::Same
    } else {
        Process::Fork
    };
    let ran = session
        .take(
            process,
            &Step::Run { run, swap: None },
            &Overlay::new(),
            &limit,
        )?
        .unwrap_or_default();
    let how = if role.watch() == Watch::Everything {
        "traced, to record what each test uses"
    } else {
        "plainly, to record outcomes and times"
    };
    tracing::debug!(target: RUN_EVENTS, "Running the suite {how}: {ran}");
    Ok(ran)
}
