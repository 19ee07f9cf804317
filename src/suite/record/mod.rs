//! The record of the suite: what each test runs, reads, writes and opens on the unchanged code, and how
//! long it takes. Whatever must choose tests asks this, and nothing guesses.

mod draft;
mod reach;
mod renewal;
#[cfg(test)]
mod sample;
mod survey;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Index;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::session::Session;
use super::sources::ProjectSources;
use super::threads::on_each;
use crate::common::error::Result;
use crate::common::text::brief;
use crate::judge::facts::{Outcome, Usage};
use crate::judge::{Evidence, Sources};
use crate::sandbox::project::protocol::{Files, Item, Protocol, Summary, Warm};
use crate::sandbox::results::{Processes, Trace};
pub use draft::Draft;
pub use renewal::{Renewal, Renewed};
pub use survey::Scope;
use survey::Surveys;

/// A test's place in the record, which is also its place in the order of the suite.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestId(usize);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Test {
    pub item: Item,
    pub usage: Usage,
    pub trace: Trace,
    pub evidence: Evidence,
    /// It was denied something that it may get another time, whether or not it failed for that.
    pub was_denied: bool,
}

/// A test, or a whole file, that did not pass.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trouble {
    pub name: String,
    pub reason: String,
    /// It failed by itself. Otherwise something got in its way, and what it would have shown is unknown.
    pub is_its_own: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// All that were collected, whatever became of them.
    tests: Vec<Test>,
    pub troubles: Vec<Trouble>,
    /// The files that could not be collected.
    pub unloadable: BTreeSet<String>,
    #[serde(skip)]
    pub scope: Scope,
    /// The framework's exit status was 0, so another under a mutant means something.
    pub ends_well: bool,
    pub loading: Duration,
    /// Threads that loading starts do not survive a fork.
    pub starts_threads: bool,
    /// The quickest that gives every test its usual outcome.
    pub protocol: Protocol,
    pub summary: Summary,
    /// The files that anything, C code too, opened while the tests were loaded. `None` if that was not seen.
    pub opened_by_loading: Option<BTreeSet<String>>,

    // The rest follows from the fields above. `indexed` fills it in.
    #[serde(skip)]
    pub warm: Warm,
    #[serde(skip)]
    positions: HashMap<String, TestId>,
    /// The tests that run each line of each file.
    #[serde(skip)]
    coverage: HashMap<String, BTreeMap<u32, Vec<TestId>>>,
    /// The tests that change lasting state.
    #[serde(skip)]
    writers: Vec<TestId>,
    #[serde(skip)]
    unsound: BTreeSet<TestId>,
}

impl Test {
    /// Whether it passed or was skipped, so that a failure under a mutant means something.
    pub fn is_sound(&self) -> bool {
        matches!(self.evidence, Evidence::Passed | Evidence::Skipped(_))
    }

    /// Whether a later test may see what it has done.
    pub fn leaves_state(&self) -> bool {
        self.item.shares_a_fixture || self.trace.fills_a_cache || !self.trace.writes.is_empty()
    }

    pub fn may_run_anything(&self) -> bool {
        self.trace.processes == Processes::Untraced
    }
}

impl Trouble {
    fn of(name: &str, evidence: &Evidence) -> Option<Self> {
        let (reason, is_its_own) = match evidence {
            Evidence::Failed(failure) => (brief(failure.error(), 200), true),
            Evidence::Unknown(unknown) => (unknown.reason.clone(), false),
            Evidence::Passed | Evidence::Skipped(_) => return None,
        };
        Some(Self {
            name: name.to_owned(),
            reason,
            is_its_own,
        })
    }
}

impl Index<TestId> for Record {
    type Output = Test;

    fn index(&self, id: TestId) -> &Test {
        &self.tests[id.0]
    }
}

impl Record {
    /// Runs the tests in `files`. Each session is left holding them, collected and warm. With only one
    /// session, outcomes and times are those of the traced run.
    pub fn take(sessions: &mut [Session<'_>], files: Files<'_>) -> Result<Self> {
        Self::take_of(sessions, Scope::new(sessions[0].workspace, files))
    }

    pub fn take_of(sessions: &mut [Session<'_>], scope: Scope) -> Result<Self> {
        let sources = ProjectSources::as_installed(sessions[0].workspace);
        let record = Self::of(Surveys::take(sessions, &scope)?, scope, &sources);
        on_each(sessions, |session| session.warm_up(&record.warm))?;
        Ok(record)
    }

    fn of(
        Surveys {
            traced,
            plain,
            protocol,
        }: Surveys,
        scope: Scope,
        sources: &dyn Sources,
    ) -> Self {
        let mut traces = traced.traces;
        let mut tests = Vec::new();
        for item in plain.collection.items {
            let Some(seen) = plain.seen.get(&item.id) else {
                continue;
            };
            // A test whose id is new in every process, or that tracing has cut short, may run anything.
            let is_whole = traced
                .seen
                .get(&item.id)
                .is_some_and(|it| it.is_fault() == seen.is_fault());
            let mut trace = traces.remove(&item.id).unwrap_or_default();
            if !is_whole {
                trace.processes = Processes::Untraced;
            }
            let evidence = Evidence::of(seen, None, sources);
            tests.push(Test {
                item,
                usage: seen.usage,
                trace,
                evidence,
                was_denied: seen.hindrances.has_met_a_shortage(),
            });
        }
        let of_files = plain.load_errors.iter().filter_map(|error| {
            Trouble::of(
                &error.file,
                &Evidence::of(&error.observation(Outcome::Raised), None, sources),
            )
        });
        let of_tests = tests
            .iter()
            .filter_map(|test| Trouble::of(&test.item.id, &test.evidence));
        Self {
            troubles: of_files.chain(of_tests).collect(),
            unloadable: plain
                .load_errors
                .iter()
                .map(|error| error.file.clone())
                .collect(),
            scope,
            ends_well: plain.summary.exit_status == 0,
            loading: plain.loading,
            starts_threads: plain.collection.threads > 1,
            protocol,
            summary: traced.summary,
            opened_by_loading: traced.opened_by_loading,
            tests,
            ..Self::default()
        }
        .indexed()
    }

    /// A record that has been read back or altered answers no question until this is called.
    pub fn indexed(self) -> Self {
        let those = |holds: fn(&Test) -> bool| {
            let tests = self.iter().filter(move |(_, test)| holds(test));
            tests.map(|(id, _)| id)
        };
        let positions = self.iter().map(|(id, test)| (test.item.id.clone(), id));
        Self {
            warm: warmth(&self.summary),
            positions: positions.collect(),
            coverage: coverage(&self.tests),
            unsound: those(|test| !test.is_sound()).collect(),
            writers: those(|test| !test.trace.writes.is_empty()).collect(),
            ..self
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (TestId, &Test)> {
        (0..).map(TestId).zip(&self.tests)
    }

    pub fn find(&self, id: &str) -> Option<TestId> {
        self.positions.get(id).copied()
    }

    /// The tests that did not pass, and were not skipped.
    pub fn unsound(&self) -> &BTreeSet<TestId> {
        &self.unsound
    }

    /// Those whose results are unknown. Any of them might notice any mutant.
    pub fn obstructed(&self) -> Vec<&Trouble> {
        self.troubles
            .iter()
            .filter(|trouble| !trouble.is_its_own)
            .collect()
    }
}

fn coverage(tests: &[Test]) -> HashMap<String, BTreeMap<u32, Vec<TestId>>> {
    let mut coverage: HashMap<String, BTreeMap<u32, Vec<TestId>>> = HashMap::new();
    for (position, test) in tests.iter().enumerate() {
        for (file, lines) in &test.trace.lines {
            let of_file = coverage.entry(file.clone()).or_default();
            for &line in lines {
                of_file.entry(line).or_default().push(TestId(position));
            }
        }
    }
    coverage
}

/// The standard library's modules that the suite loaded, and its patterns. Other libraries are left
/// out, because one might read something that the project sets before it imports that library.
fn warmth(summary: &Summary) -> Warm {
    let library = summary
        .modules
        .iter()
        .find(|module| module.name == "os")
        .and_then(|os| os.file.strip_suffix("os.py"));
    let is_standard = |file: &str| {
        library.is_some_and(|folder| file.starts_with(folder)) && !file.contains("-packages/")
    };
    let modules = summary
        .modules
        .iter()
        .filter(|module| is_standard(&module.file) && !module.name.contains("__main__"));
    Warm {
        modules: modules.map(|module| module.name.clone()).collect(),
        patterns: summary.patterns.clone(),
    }
}
