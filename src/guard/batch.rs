//! Tries many mutants of a snippet in one process, which costs far less than a process for each.
//!
//! A batch only makes runs ahead of the judge. A mutant that it gives no result for runs alone.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Guard;
use super::mutant_experiment::{Control, flavour_for};
use super::prepare::Snippet;
use super::runs::Runs;
use crate::common::error::Result;
use crate::mutation::cpu_allowance;
use crate::mutation::site::Site;
use crate::python::chance::Chance;
use crate::python::mutants::pieces::Pieces;
use crate::python::top_package;
use crate::sandbox::Preloaded;
use crate::sandbox::snippet::protocol::{Batch, Ending, Event, Finished, Job, Run};

/// A batch has only one mutant's allowance of CPU time, so that an endless loop is soon stopped.
const MOST_MUTANTS: usize = 100;
/// With these, code can reach the system or any module, and no `import` shows it.
const REACHING_BUILTINS: [&str; 5] = ["open", "__import__", "eval", "exec", "__builtins__"];

/// The runs that have been made of each mutant, by its id.
pub type RunsAhead<'a> = HashMap<&'a str, VecDeque<Runs>>;

pub struct Batches<'a> {
    guard: &'a Guard,
    snippet: &'a Snippet,
    control: &'a Control,
    pieces: Pieces,
    libraries: Vec<&'a str>,
    deadline: Instant,
}

impl<'a> Batches<'a> {
    /// `None` if one run of this snippet could affect the next in a way that the runner cannot see.
    pub async fn of(
        guard: &'a Guard,
        snippet: &'a Snippet,
        control: &'a Control,
        deadline: Instant,
    ) -> Result<Option<Self>> {
        let interpreter = guard.interpreter().await?;
        let sources = [&snippet.fixed, &snippet.test];
        let libraries: Vec<_> = sources
            .iter()
            .flat_map(|source| &source.names.imports)
            .map(|(module, _)| module.as_str())
            .filter(|module| !snippet.stands_for_code(top_package(module), interpreter))
            .collect();
        let stateless = &guard.policy.batches.stateless_modules;
        let is_stateless = |module: &&str| stateless.iter().any(|it| it == module);
        let reaches_further = sources.iter().any(|source| {
            // `from unittest import mock` names only `unittest`, and a patch can outlive its test.
            source.text.contains("mock") || REACHING_BUILTINS.iter().any(|it| source.names.uses(it))
        });
        if snippet.preloaded == Preloaded::Pytest
            || reaches_further
            || !libraries.iter().all(is_stateless)
        {
            return Ok(None);
        }
        Ok(Pieces::of(&snippet.fixed.text).ok().map(|pieces| Self {
            guard,
            snippet,
            control,
            pieces,
            libraries,
            deadline,
        }))
    }

    /// Runs each mutant once. Where chance plays a part, a failure is repeated as the judge will ask.
    pub async fn run(&self, mut sites: Vec<&'a Site>) -> Result<RunsAhead<'a>> {
        let rounds = match self.control.chance {
            Chance::None => 1,
            _ => self.guard.policy.luck.straight_kills,
        };
        let mut ahead = RunsAhead::new();
        for _ in 0..rounds {
            let size = sites.len().div_ceil(2).clamp(1, MOST_MUTANTS);
            let batches: Vec<_> = sites.chunks(size).map(|it| self.run_all(it)).collect();
            let results: Vec<_> = stream::iter(batches).buffered(2).try_concat().await?;
            sites.clear();
            for (site, runs) in results {
                if runs.first_fault().is_some() {
                    sites.push(site);
                }
                ahead.entry(&site.id).or_default().push_back(runs);
            }
        }
        Ok(ahead)
    }

    /// When a process ends early, the mutant whose turn it was is left out, and another takes the rest.
    async fn run_all(&self, mut sites: &[&'a Site]) -> Result<Vec<(&'a Site, Runs)>> {
        let mut results = Vec::new();
        while !sites.is_empty() && Instant::now() < self.deadline {
            let run = self.run_in_one_process(sites).await?;
            let has_given_up = matches!(run.ending, Ending::Finished(_));
            let each = self.split(run);
            let done = each.len();
            results.extend(sites.iter().copied().zip(each));
            // The tests themselves leave a trace, so every process would end as soon.
            if has_given_up && done == 1 {
                break;
            }
            sites = sites.get(done + 1..).unwrap_or_default();
        }
        // How much memory a mutant had is known only if it ran alone.
        results.retain(|(_, runs)| !ran_out_of_memory(runs));
        Ok(results)
    }

    async fn run_in_one_process(&self, sites: &[&Site]) -> Result<Run> {
        let code = &self.snippet.fixed.text;
        let mutated = |site: &&Site| self.pieces.with(code, &site.mutant);
        let batch = Batch {
            pieces: self.pieces.sources(code),
            libraries: &self.libraries,
            mutants: sites.iter().map(mutated).collect(),
        };
        let job = Job {
            code,
            test: &self.snippet.prepared,
            skip: &[],
            trace: false,
            stop_at_failure: true,
            batch: Some(&batch),
            task: None,
            cpu: Some(cpu_allowance(self.control.seen.usage.cpu)),
        };
        let flavour = flavour_for(self.snippet);
        let [run] = self.guard.pool.run(flavour, [job]).await?;
        Ok(run)
    }

    /// The facts about each mutant whose tests came to an end.
    fn split(&self, whole: Run) -> Vec<Runs> {
        let is_end = |event: &Event| matches!(event, Event::MutantEnded(()));
        let ended = whole.events.iter().filter(|it| is_end(it)).count();
        let of_mutant = |events: &[Event]| {
            let run = Run {
                events: events.to_vec(),
                ending: Ending::Finished(Finished::default()),
                output: String::new(),
                elapsed: whole.elapsed / ended as u32,
                address_space: 0,
            };
            let mut runs = Runs::default();
            runs.add(run, &self.guard.policy.limits);
            runs
        };
        let parts = whole.events.split(is_end);
        parts.take(ended).map(of_mutant).collect()
    }
}

fn ran_out_of_memory(runs: &Runs) -> bool {
    let error = runs.first_fault().and_then(|(_, seen)| seen.exception());
    error.is_some_and(|error| error.is_out_of_memory())
}
