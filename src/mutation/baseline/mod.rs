//! The suite on the unchanged code: what each test runs, and how long it takes.

mod reach;
mod survey;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::{Range, RangeInclusive};
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use crate::common::error::Result;
use crate::common::text::brief;
use crate::judge::evidence::function_of;
use crate::project::listing::Listing;
use crate::python;
use crate::python::state::{self, Keeper};
use crate::sandbox::project::protocol::{Summary, Warm};
use crate::sandbox::snippet::protocol::{Exception, Lines};
use crate::suite::session::{Session, on_each};
use crate::suite::transcript::advice_on_denial;
use survey::{Suite, Survey};

#[derive(Debug, Clone)]
pub struct Test {
    pub id: String,
    pub file: String,
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub lines: Lines,
    pub spawned: bool,
    pub is_bare: bool,
    /// A later test may see what it has done: it shares a fixture, or runs a function that keeps state.
    pub leaves_state: bool,
}

#[derive(Debug, Default)]
pub struct Baseline {
    /// Those that did not fail, in the order in which they run.
    pub tests: Vec<Test>,
    /// Each test or file that failed, with why.
    pub failures: Vec<String>,
    pub suite: Suite,
    /// Whether `tests` is all that pytest collects.
    pub is_whole: bool,
    /// pytest's exit status was 0, so another under a mutant means something.
    pub ends_well: bool,
    pub loading: Duration,
    /// Threads that loading starts do not survive a fork.
    pub starts_threads: bool,
    /// Simple tests can be run without pytest's hooks.
    pub direct: bool,
    pub summary: Summary,
    pub warm: Warm,
    /// For each way to try a mutant, how many of the suite's tests have been seen to pass that way.
    pub seen_passing: [AtomicUsize; 3],
    positions: HashMap<String, usize>,
    /// The tests that run each line of each file.
    coverage: HashMap<String, BTreeMap<u32, Vec<usize>>>,
    /// The lines of each file's functions that keep state.
    keepers: HashMap<String, Vec<RangeInclusive<u32>>>,
}

fn why(error: &Exception) -> String {
    let advice = error
        .chain
        .iter()
        .find(|link| link.is_denial())
        .map(advice_on_denial)
        .map(|it| format!(" (the sandbox denied it. {it})"));
    brief(&error.head().summary(), 200) + &advice.unwrap_or_default()
}

/// The standard library's modules that the suite loaded, and its patterns. Another's library might read
/// something that the project sets before it imports that.
fn warmth(summary: &Summary) -> Warm {
    let library = summary
        .modules
        .iter()
        .find(|(name, _)| name == "os")
        .and_then(|(_, file)| file.strip_suffix("os.py"));
    let is_standard = |file: &str| {
        library.is_some_and(|folder| file.starts_with(folder)) && !file.contains("-packages/")
    };
    let modules = summary
        .modules
        .iter()
        .filter(|(name, file)| is_standard(file) && !name.contains("__main__"));
    Warm {
        modules: modules.map(|(name, _)| name.clone()).collect(),
        patterns: summary.patterns.clone(),
    }
}

impl Baseline {
    /// Leaves each session where mutants are tried from.
    pub fn take(sessions: &mut [Session<'_>], files: Option<&BTreeSet<String>>) -> Result<Self> {
        let suite = Suite::new(sessions[0].workspace, files);
        let (surveys, direct) = Survey::all(sessions, &suite)?;
        let mut baseline = Self {
            suite,
            direct,
            ..Self::of(surveys)
        };
        baseline.find_state(sessions[0].workspace.listing);
        on_each(sessions, |_, session| session.warm_up(&baseline.warm))?;
        Ok(baseline)
    }

    fn of([traced, plain]: [Survey; 2]) -> Self {
        let ends_well = plain.ends_well();
        let Survey {
            loaded,
            ran,
            stopped,
        } = plain;
        let collection = loaded.collection.unwrap_or_default();
        let items: HashMap<_, _> = collection
            .items
            .iter()
            .map(|item| (&item.id, item))
            .collect();
        let mut lines: HashMap<_, _> = traced
            .ran
            .results
            .into_iter()
            .map(|result| (result.id, result.lines))
            .collect();
        let mut failures: Vec<_> = loaded
            .uncollectable
            .iter()
            .map(|(file, error)| format!("{file} cannot be collected: {}", why(error)))
            .collect();
        failures.extend(
            stopped
                .iter()
                .map(|test| format!("{test} hangs or crashes")),
        );
        let mut tests = Vec::new();
        for result in ran.results {
            let seconds = |seconds: f64| seconds.clamp(0.0, 1e6);
            match (&result.error, items.get(&result.id)) {
                (Some(error), _) => failures.push(format!("{} fails: {}", result.id, why(error))),
                (None, Some(item)) => tests.push(Test {
                    file: item.file.clone(),
                    is_bare: item.is_bare,
                    leaves_state: item.shares_a_fixture,
                    cpu_seconds: seconds(result.cpu_seconds),
                    wall_seconds: seconds(result.wall_seconds),
                    lines: lines.remove(&result.id).unwrap_or_default(),
                    spawned: result.spawned,
                    id: result.id,
                }),
                (None, None) => {}
            }
        }
        let summary = traced.ran.summary.unwrap_or_default();
        let (is_whole, warm, starts_threads) = (
            failures.is_empty(),
            warmth(&summary),
            collection.threads > 1,
        );
        Self {
            failures,
            is_whole,
            ends_well,
            loading: loaded.elapsed,
            starts_threads,
            summary,
            warm,
            ..Self::default()
        }
        .with_tests(tests)
    }

    fn find_state(&mut self, listing: &Listing) {
        let read = |file: &String| {
            let keepers = python::with_module(&listing.read_text(file)?, state::keepers).ok()?;
            let lasts = |keeper: &Keeper| {
                keeper
                    .made_at
                    .is_none_or(|line| self.is_shared_within(file, line..=line))
            };
            Some((
                file.clone(),
                keepers
                    .into_iter()
                    .filter(lasts)
                    .map(|keeper| keeper.body)
                    .collect(),
            ))
        };
        self.keepers = self.coverage.keys().filter_map(read).collect();
        let functions = self
            .keepers
            .iter()
            .flat_map(|(file, all)| all.iter().map(move |lines| (file, lines)));
        let tests: BTreeSet<_> = functions
            .flat_map(|(file, lines)| self.running(file, lines.clone()))
            .collect();
        tests
            .into_iter()
            .for_each(|test| self.tests[test].leaves_state = true);
    }

    fn with_tests(self, tests: Vec<Test>) -> Self {
        let mut coverage: HashMap<String, BTreeMap<u32, Vec<usize>>> = HashMap::new();
        for (position, test) in tests.iter().enumerate() {
            for (file, lines) in &test.lines {
                let of_file = coverage.entry(file.clone()).or_default();
                lines
                    .iter()
                    .for_each(|&line| of_file.entry(line).or_default().push(position));
            }
        }
        let positions = tests
            .iter()
            .enumerate()
            .map(|(position, test)| (test.id.clone(), position))
            .collect();
        Self {
            tests,
            positions,
            coverage,
            ..self
        }
    }

    pub fn without(mut self, ids: &HashSet<&str>) -> Self {
        let tests = std::mem::take(&mut self.tests)
            .into_iter()
            .filter(|test| !ids.contains(test.id.as_str()))
            .collect();
        Self {
            is_whole: false,
            seen_passing: Default::default(),
            ..self
        }
        .with_tests(tests)
    }

    /// The tests of the same function as `test`, which are next to it.
    pub fn rows(&self, test: usize) -> Range<usize> {
        let is_row = |other: &&Test| function_of(&other.id) == function_of(&self.tests[test].id);
        let (before, after) = self.tests.split_at(test);
        test - before.iter().rev().take_while(is_row).count()
            ..test + after.iter().take_while(is_row).count()
    }

    /// Whether `tests` are as a step's `bare` requires.
    pub fn can_call_bare(&self, tests: &[usize]) -> bool {
        let are_rows = |run: &[usize]| self.rows(run[0]).start == run[0];
        let is_bare = |&test: &usize| {
            self.tests[test].is_bare && self.tests[test].file == self.tests[tests[0]].file
        };
        self.direct
            && tests.is_sorted()
            && tests.iter().all(is_bare)
            && tests.chunk_by(|a, b| a + 1 == *b).all(are_rows)
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub fn spawns(&self) -> bool {
        self.summary.shared_spawned || self.tests.iter().any(|test| test.spawned)
    }
}
