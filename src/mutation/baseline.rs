//! The suite on the unchanged code: what each test runs, and how long it takes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::site::Site;
use crate::error::Result;
use crate::project::copy::Overlay;
use crate::project::session::{Session, Transcript, advice_on_denial, on_each};
use crate::sandbox::project_protocol::{Hold, Load, Step, Summary, Warm};
use crate::sandbox::protocol::{Exception, Lines};
use crate::text::brief;

#[derive(Debug, Clone)]
pub struct Test {
    pub id: String,
    pub file: String,
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub lines: Lines,
    pub spawned: bool,
    pub is_simple: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Baseline {
    /// Those that did not fail, in the order in which they run.
    pub tests: Vec<Test>,
    /// Each test or file that failed, with why.
    pub failures: Vec<String>,
    /// The test files, if not all.
    pub files: Option<BTreeSet<String>>,
    /// Whether `tests` is all that pytest collects.
    pub is_whole: bool,
    /// pytest's exit status was 0, so another under a mutant means something.
    pub ends_well: bool,
    pub loading: Duration,
    /// Threads that loading starts do not survive a fork.
    pub starts_threads: bool,
    pub summary: Summary,
    positions: HashMap<String, usize>,
    /// The tests that run each line of each file.
    coverage: HashMap<String, BTreeMap<u32, Vec<usize>>>,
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

/// Runs every collected test, starting again after one that hangs or crashes.
fn run_all(
    session: &mut Session<'_>,
    files: Option<&BTreeSet<String>>,
    trace: bool,
) -> Result<(Transcript, Transcript, Vec<String>)> {
    let (load, nothing, limit) =
        (Load { describe: true, trace, ..Load::default() }, Overlay::new(), session.workspace.policy.limits.wall);
    let (cpu_seconds, mut stopped) = (limit.as_secs_f64(), Vec::new());
    loop {
        let step = Step { hold: Some(Hold::Collected), load: Some(&load), files, cpu_seconds, ..Step::default() };
        let loaded = session.take_afresh(&step, &nothing, &limit)?;
        let items = &loaded.collection.as_ref().ok_or_else(|| loaded.why_not_collected())?.items;
        let plan: Vec<_> = items
            .iter()
            .filter(|item| !stopped.contains(&item.id))
            .map(|item| (item.id.as_str(), cpu_seconds))
            .collect();
        let ran = session
            .take(&Step { in_place: true, tests: &plan, to_the_end: !trace, ..Step::default() }, &nothing, &limit)?
            .unwrap_or_default();
        match &ran.cut {
            Some((Some(test), _)) if !stopped.contains(test) => stopped.push(test.clone()),
            _ if ran.summary.is_none() => return Err(ran.why_not_collected()),
            _ => return Ok((loaded, ran, stopped)),
        }
    }
}

impl Baseline {
    /// One session traces, and another does not: tracing slows tests down, and some notice it.
    pub fn take(sessions: &mut [Session<'_>], files: Option<&BTreeSet<String>>) -> Result<Self> {
        let mut runs = on_each(sessions, |index, session| match index {
            0 | 1 => run_all(session, files, index == 0).map(Some),
            _ => session.warm().map(|()| None),
        })?;
        let (Some((_, traced, _)), Some((loaded, plain, stopped))) = (runs[0].take(), runs[1].take()) else {
            unreachable!("there are two sessions")
        };
        let collection = loaded.collection.unwrap_or_default();
        let items: HashMap<_, _> = collection.items.iter().map(|item| (&item.id, item)).collect();
        let mut lines: HashMap<_, _> = traced.results.into_iter().map(|result| (result.id, result.lines)).collect();
        let mut failures: Vec<_> = loaded
            .uncollectable
            .iter()
            .map(|(file, error)| format!("{file} cannot be collected: {}", why(error)))
            .collect();
        failures.extend(stopped.iter().map(|test| format!("{test} hangs or crashes")));
        let mut tests = Vec::new();
        for result in plain.results {
            let seconds = |seconds: f64| seconds.clamp(0.0, 1e6);
            match (&result.error, items.get(&result.id)) {
                (Some(error), _) => failures.push(format!("{} fails: {}", result.id, why(error))),
                (None, Some(item)) => tests.push(Test {
                    file: item.file.clone(),
                    is_simple: item.is_simple,
                    cpu_seconds: seconds(result.cpu_seconds),
                    wall_seconds: seconds(result.wall_seconds),
                    lines: lines.remove(&result.id).unwrap_or_default(),
                    spawned: result.spawned,
                    id: result.id,
                }),
                (None, None) => {}
            }
        }
        let (is_whole, files, summary) = (failures.is_empty(), files.cloned(), traced.summary.unwrap_or_default());
        let ends_well = plain.summary.is_some_and(|summary| summary.exit_status == 0);
        let starts_threads = collection.threads > 1;
        Ok(Self {
            failures,
            files,
            is_whole,
            ends_well,
            loading: loaded.elapsed,
            starts_threads,
            summary,
            ..Self::default()
        }
        .with_tests(tests))
    }

    fn with_tests(self, tests: Vec<Test>) -> Self {
        let mut coverage: HashMap<String, BTreeMap<u32, Vec<usize>>> = HashMap::new();
        for (position, test) in tests.iter().enumerate() {
            for (file, lines) in &test.lines {
                let of_file = coverage.entry(file.clone()).or_default();
                lines.iter().for_each(|&line| of_file.entry(line).or_default().push(position));
            }
        }
        let positions = tests.iter().enumerate().map(|(position, test)| (test.id.clone(), position)).collect();
        Self { tests, positions, coverage, ..self }
    }

    pub fn without(mut self, ids: &HashSet<&str>) -> Self {
        let tests =
            std::mem::take(&mut self.tests).into_iter().filter(|test| !ids.contains(test.id.as_str())).collect();
        Self { is_whole: false, ..self }.with_tests(tests)
    }

    /// Whether a hurried run of the whole suite costs little beside a strict one.
    pub fn is_mostly_simple(&self) -> bool {
        let cost = |test: &Test| test.wall_seconds;
        self.tests.iter().filter(|test| test.is_simple).count() * 10 >= self.tests.len() * 9
            && self.tests.iter().map(cost).sum::<f64>() < self.tests.len() as f64 * 0.005
    }

    /// The standard library's modules that the suite loaded, and its patterns. Another's library might read
    /// something that the project sets before it imports that.
    pub fn warmth(&self) -> Warm {
        let library =
            self.summary.modules.iter().find(|(name, _)| name == "os").and_then(|(_, file)| file.strip_suffix("os.py"));
        let is_standard =
            |file: &str| library.is_some_and(|folder| file.starts_with(folder)) && !file.contains("-packages/");
        let modules =
            self.summary.modules.iter().filter(|(name, file)| is_standard(file) && !name.contains("__main__"));
        Warm { modules: modules.map(|(name, _)| name.clone()).collect(), patterns: self.summary.patterns.clone() }
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub fn spawns(&self) -> bool {
        self.summary.shared_spawned || self.tests.iter().any(|test| test.spawned)
    }

    pub fn has_run(&self, file: &str) -> bool {
        self.coverage.contains_key(file) || self.summary.shared_lines.contains_key(file)
    }

    pub fn running(&self, file: &str, lines: std::ops::RangeInclusive<u32>) -> BTreeSet<usize> {
        self.coverage
            .get(file)
            .into_iter()
            .flat_map(|of_file| of_file.range(lines.clone()))
            .flat_map(|(_, tests)| tests)
            .copied()
            .collect()
    }

    pub fn covering(&self, site: &Site) -> BTreeSet<usize> {
        self.running(&site.file.path, site.mutant.statement.clone())
    }

    /// Whether the mutant's statement runs on import or in a shared fixture, so that its effect outlives any one test.
    pub fn is_shared(&self, site: &Site) -> bool {
        self.summary
            .shared_lines
            .get(&site.file.path)
            .is_some_and(|lines| lines.range(site.mutant.statement.clone()).next().is_some())
    }

    pub fn runs(&self, test: usize, site: &Site) -> bool {
        let lines = self.tests[test].lines.get(&site.file.path);
        lines.is_some_and(|lines| lines.range(site.mutant.statement.clone()).next().is_some())
    }

    /// Whether a mutant could affect a test that uses these `words`, in the test's own process.
    pub fn may_reach(&self, test: usize, site: &Site, words: &BTreeSet<String>) -> bool {
        // It may read a constant or a default, or get a result from a cache, without running the line.
        let is_named = site.mutant.scope.split('.').any(|name| words.contains(name));
        let is_hidden = self.is_shared(site) || site.mutant.function.as_ref().is_some_and(|it| it.keeps_state);
        self.runs(test, site) || (is_named && is_hidden)
    }
}
