//! A mutant of a snippet as an experiment for the judge. All of the snippet's tests count as one,
//! since any of them may notice it.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::Guard;
use super::experiment::why_unloadable;
use super::prepare::Snippet;
use super::runs::{Origin, Runs, SnippetSources};
use crate::common::error::Result;
use crate::judge::facts::Observation;
use crate::judge::{self, MOST_DISTURBANCES, Pair, Round, Side, Sources, Tally};
use crate::mutation::cpu_allowance;
use crate::mutation::site::Site;
use crate::python::chance::Chance;
use crate::python::mutants;
use crate::sandbox::Flavour;
use crate::sandbox::snippet::protocol::Job;

/// The tests on the unchanged code, where they pass.
pub struct Control {
    pub seen: Observation,
    pub chance: Chance,
    /// `None` if tracing made the run too slow.
    lines_run: Option<BTreeSet<u32>>,
}

impl Control {
    pub fn runs(&self, site: &Site) -> bool {
        let statement = site.mutant.statement.clone();
        self.lines_run
            .as_ref()
            .is_none_or(|lines| lines.range(statement).next().is_some())
    }
}

pub struct MutantExperiment<'a> {
    guard: &'a Guard,
    unchanged: SnippetSources<'a>,
    mutated: SnippetSources<'a>,
    /// `None` while the unchanged code itself is being checked.
    mutant: Option<(&'a Site, &'a Control)>,
    /// Runs of the mutant that a batch has already made.
    runs_ahead: VecDeque<Runs>,
    /// The slowest run of the unchanged code so far.
    slowest: Observation,
    has_failed: bool,
    /// `None` if the failure came on import.
    pub failed_test: Option<String>,
    /// Why the unchanged code does not load.
    pub rejection: Option<String>,
}

impl judge::Experiment for MutantExperiment<'_> {
    type Test = ();

    async fn run(&mut self, _: judge::Request<'_, ()>) -> Result<Vec<Round<()>>> {
        let (runs, control, variant) = match self.mutant {
            Some((site, control)) => {
                let runs = match self.runs_ahead.pop_front() {
                    Some(runs) => runs,
                    None => self.run_mutant(site, control).await?,
                };
                let seen = as_one_test(&runs);
                (runs, control.seen.clone(), Some(seen))
            }
            None => {
                let runs = self.run_unchanged().await?;
                let seen = as_one_test(&runs);
                (runs, seen, None)
            }
        };
        if let Some((test, _)) = runs.first_fault() {
            (self.has_failed, self.failed_test) = (true, test.map(str::to_owned));
        }
        Ok(vec![Round {
            pairs: vec![Pair {
                test: (),
                control,
                variant,
            }],
            elapsed: runs.elapsed,
        }])
    }

    /// Only a kill is repeated. The control has been shown to be steady once, for all mutants.
    fn chance(&self, (): &()) -> Chance {
        match self.mutant {
            Some((_, control)) if self.has_failed => control.chance,
            _ => Chance::None,
        }
    }

    fn sources(&self, side: Side) -> &dyn Sources {
        match side {
            Side::Control => &self.unchanged,
            Side::Variant => &self.mutated,
        }
    }
}

impl<'a> MutantExperiment<'a> {
    pub fn without_mutant(guard: &'a Guard, snippet: &'a Snippet) -> Self {
        let sources = |origin| SnippetSources {
            snippet,
            code: &snippet.fixed,
            origin,
        };
        Self {
            guard,
            unchanged: sources(Origin::User),
            mutated: sources(Origin::Mutation),
            mutant: None,
            runs_ahead: VecDeque::new(),
            slowest: Observation::default(),
            has_failed: false,
            failed_test: None,
            rejection: None,
        }
    }

    pub fn of_mutant(
        guard: &'a Guard,
        snippet: &'a Snippet,
        control: &'a Control,
        site: &'a Site,
        runs_ahead: VecDeque<Runs>,
    ) -> Self {
        Self {
            runs_ahead,
            mutant: Some((site, control)),
            ..Self::without_mutant(guard, snippet)
        }
    }

    pub async fn judge(&mut self, least_rounds: u32) -> Result<Tally> {
        let repeats = self.guard.policy.luck.repeats(least_rounds);
        Ok(judge::compare(self, &[()], repeats)
            .await?
            .tally(&())
            .clone())
    }

    /// Runs the unchanged code once more, traced.
    pub async fn into_control(self, chance: Chance) -> Result<Control> {
        let code = &self.unchanged.snippet.fixed.text;
        let mut traced = self.run_code(code, None, true).await?;
        for _ in 0..MOST_DISTURBANCES {
            if traced.disturbance().is_none() {
                break;
            }
            traced = self.run_code(code, None, true).await?;
        }
        let is_whole = traced.first_fault().is_none();
        let lines_run = traced
            .finished
            .filter(|_| is_whole)
            .map(|finished| finished.lines_run);
        Ok(Control {
            seen: self.slowest,
            chance,
            lines_run,
        })
    }

    async fn run_unchanged(&mut self) -> Result<Runs> {
        let runs = self
            .run_code(&self.unchanged.snippet.fixed.text, None, false)
            .await?;
        self.rejection = runs
            .load_fault
            .as_ref()
            .map(|fault| why_unloadable(fault, &self.unchanged));
        let seen = as_one_test(&runs);
        if seen.has_passed() && seen.usage.cpu >= self.slowest.usage.cpu {
            self.slowest = seen;
        }
        Ok(runs)
    }

    async fn run_mutant(&self, site: &Site, control: &Control) -> Result<Runs> {
        // Only a `while` loop makes a mutant likelier to be endless than slow.
        let may_be_endless = site
            .file
            .loops
            .iter()
            .any(|lines| site.may_make_endless(*lines.start()));
        let cpu = may_be_endless.then(|| cpu_allowance(control.seen.usage.cpu));
        let code = mutants::apply(&self.unchanged.snippet.fixed.text, &site.mutant);
        self.run_code(&code, cpu, false).await
    }

    async fn run_code(&self, code: &str, cpu: Option<Duration>, trace: bool) -> Result<Runs> {
        let snippet = self.unchanged.snippet;
        let job = Job {
            code,
            test: &snippet.prepared,
            skip: &[],
            trace,
            stop_at_failure: true,
            batch: None,
            task: None,
            cpu,
        };
        let [run] = self.guard.pool.run(flavour_for(snippet), [job]).await?;
        let mut runs = Runs::default();
        runs.add(run, &self.guard.policy.limits);
        Ok(runs)
    }
}

pub fn flavour_for(snippet: &Snippet) -> Flavour {
    Flavour {
        preloaded: snippet.preloaded,
        hash_seed: Flavour::USUAL_SEED,
    }
}

fn as_one_test(runs: &Runs) -> Observation {
    match runs.first_fault() {
        Some((_, seen)) => seen.clone(),
        None => Observation::of_passing(runs.tests.iter().map(|test| &test.seen)),
    }
}
