//! A snippet as an experiment for the judge: each round runs the fixed and the broken code at once.

use std::time::Duration;

use super::pairing::{TestId, Tests};
use super::prepare::{Snippet, Source};
use super::report::{RunReport, RunReports};
use super::runs::{LoadFault, Origin, Runs, SnippetSources};
use crate::common::error::Result;
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::brief;
use crate::judge::facts::Outcome;
use crate::judge::{self, Evidence, Pair, Round, Side, Sources};
use crate::python::chance::Chance;
use crate::sandbox::policy::Limits;
use crate::sandbox::snippet::protocol::{Job, TEST_FILE};
use crate::sandbox::{Flavour, Pool, Preloaded};

/// A version is resumed after a crash or a hang this often at most, and only until it has taken three time limits.
const MOST_RESUMPTIONS: usize = 20;

pub struct SnippetExperiment<'a> {
    pool: &'a Pool,
    limits: &'a Limits,
    pub snippet: &'a Snippet,
    fixed: SnippetSources<'a>,
    broken: SnippetSources<'a>,
    chance: Chance,
    pub tests: Tests,
    /// The round to show: one that fails with the fix, else the first that fails without it.
    pub shown: Option<RunReports>,
    /// Why one of the sources does not load.
    pub rejection: Option<String>,
    /// The modules that stood for the code.
    pub aliases: Vec<String>,
    pub longest_round: Duration,
}

impl judge::Experiment for SnippetExperiment<'_> {
    type Test = TestId;

    /// A snippet's tests cannot be told apart before it runs, so every round runs them all.
    async fn run(&mut self, request: judge::Request<'_, TestId>) -> Result<Vec<Round<TestId>>> {
        let (with_fix, without_fix) = self.run_both(request.rounds_done).await?;
        let elapsed = with_fix.elapsed.max(without_fix.elapsed);
        let fault_of =
            |runs: &Runs, sources| Some(Evidence::of(runs.first_fault()?.1, None, sources));
        let faults = (
            fault_of(&with_fix, &self.fixed),
            fault_of(&without_fix, &self.broken),
        );
        tracing::debug!(
            target: RUN_EVENTS,
            "Round {} of the snippet: with the fix {}; without it {}",
            request.rounds_done + 1,
            summary(faults.0.as_ref()),
            summary(faults.1.as_ref()),
        );
        if with_fix
            .disturbance()
            .or(without_fix.disturbance())
            .is_some()
        {
            return Ok(vec![Round {
                pairs: self.disturbed_pair(&with_fix, &without_fix),
                elapsed,
            }]);
        }

        self.show(RunReports {
            with_fix: RunReport::of(&with_fix, faults.0, self.limits),
            without_fix: RunReport::of(&without_fix, faults.1, self.limits),
        });
        let unloadable = [(&with_fix, &self.fixed), (&without_fix, &self.broken)]
            .into_iter()
            .find_map(|(runs, sources)| Some(why_unloadable(runs.load_fault.as_ref()?, sources)));
        if unloadable.is_some() {
            self.rejection = unloadable;
            return Ok(vec![Round {
                pairs: Vec::new(),
                elapsed,
            }]);
        }
        // Only luck can tell a program from itself, whether or not its source shows any.
        if self.snippet.is_unchanged()
            && with_fix.first_fault().is_none()
            && without_fix.first_fault().is_some()
        {
            self.chance = self.chance.max(Chance::Runtime);
        }
        let pairs = self.tests.pair_up(&with_fix, &without_fix);
        self.aliases = with_fix.finished.unwrap_or_default().aliases;
        self.longest_round = self.longest_round.max(elapsed);
        Ok(vec![Round { pairs, elapsed }])
    }

    fn chance(&self, _: &TestId) -> Chance {
        if self.rejection.is_some() {
            Chance::None
        } else {
            self.chance
        }
    }

    fn sources(&self, side: Side) -> &dyn Sources {
        match side {
            Side::Control => &self.fixed,
            Side::Variant => &self.broken,
        }
    }
}

impl<'a> SnippetExperiment<'a> {
    pub fn new(pool: &'a Pool, limits: &'a Limits, snippet: &'a Snippet, chance: Chance) -> Self {
        let sources = |code| SnippetSources {
            snippet,
            code,
            origin: Origin::User,
        };
        Self {
            pool,
            limits,
            snippet,
            fixed: sources(&snippet.fixed),
            broken: sources(&snippet.broken),
            chance,
            tests: Tests::default(),
            shown: None,
            rejection: None,
            aliases: Vec::new(),
            longest_round: Duration::ZERO,
        }
    }

    pub fn flavour(&self, round: u32) -> Flavour {
        let (preloaded, seed_offset) = match (self.chance, self.snippet.preloaded) {
            (Chance::HashOrder, Preloaded::Pytest) => (Preloaded::Pytest, round),
            // A template for each seed is cheaper if it imports nothing that the snippet does not.
            (Chance::HashOrder, _) => (Preloaded::Nothing, round),
            (_, preloaded) => (preloaded, 0),
        };
        Flavour {
            preloaded,
            hash_seed: Flavour::USUAL_SEED + seed_offset,
        }
    }

    pub fn job<'b>(&'b self, code: &'b Source, skip: &'b [String]) -> Job<'b> {
        Job {
            code: &code.text,
            test: &self.snippet.prepared,
            skip,
            trace: false,
            stop_at_failure: false,
            batch: None,
            task: None,
            cpu: None,
        }
    }

    async fn run_both(&self, round: u32) -> Result<(Runs, Runs)> {
        let (Snippet { fixed, broken, .. }, flavour) = (self.snippet, self.flavour(round));
        if self.chance == Chance::HashOrder {
            self.pool.warm(flavour).await?;
            self.pool.warm(self.flavour(round + 1)).await?;
        }
        let [first_with_fix, first_without_fix] = self
            .pool
            .run(flavour, [self.job(fixed, &[]), self.job(broken, &[])])
            .await?;
        let (mut with_fix, mut without_fix) = (Runs::default(), Runs::default());
        with_fix.add(first_with_fix, self.limits);
        without_fix.add(first_without_fix, self.limits);
        self.resume(&mut with_fix, fixed, flavour).await?;
        self.resume(&mut without_fix, broken, flavour).await?;
        Ok((with_fix, without_fix))
    }

    async fn resume(&self, runs: &mut Runs, code: &Source, flavour: Flavour) -> Result<()> {
        for _ in 0..MOST_RESUMPTIONS {
            if !runs.can_resume() || runs.elapsed >= self.limits.cpu * 3 {
                break;
            }
            let done: Vec<_> = runs.tests.iter().map(|test| test.id.clone()).collect();
            let [run] = self.pool.run(flavour, [self.job(code, &done)]).await?;
            runs.add(run, self.limits);
        }
        Ok(())
    }

    /// A disturbed round may lack any of the tests, so only the disturbance is reported, as the top level's.
    fn disturbed_pair(&mut self, with_fix: &Runs, without_fix: &Runs) -> Vec<Pair<TestId>> {
        let fault = |runs: &Runs| runs.disturbance().cloned().unwrap_or_default();
        vec![Pair {
            test: self.tests.top_level(),
            control: fault(with_fix),
            variant: Some(fault(without_fix)),
        }]
    }

    fn show(&mut self, round: RunReports) {
        let says_more = self.shown.as_ref().is_none_or(|earlier| {
            !round.with_fix.ok
                || (earlier.with_fix.ok && earlier.without_fix.ok && !round.without_fix.ok)
        });
        if says_more {
            self.shown = Some(round);
        }
    }
}

fn summary(first_fault: Option<&Evidence>) -> &str {
    match first_fault {
        Some(Evidence::Failed(failure)) => failure.clause(),
        Some(Evidence::Unknown(unknown)) => &unknown.reason,
        _ => "it passes",
    }
}

/// A version that does not load says nothing about the test, so the request is rejected.
pub fn why_unloadable(fault: &LoadFault, sources: &SnippetSources<'_>) -> String {
    let name = sources.label(&fault.file);
    match (
        Evidence::of(&fault.seen, None, sources),
        &fault.seen.outcome,
    ) {
        (Evidence::Unknown(unknown), _) => unknown.reason,
        (_, Outcome::Raised(error)) => {
            let line = error
                .places
                .last()
                .map(|(_, line)| format!(" line {line}"))
                .unwrap_or_default();
            let (head, what) = (error.head(), brief(&error.head().summary(), 200));
            if head.is("SyntaxError") || fault.file == TEST_FILE {
                format!("{name}{line} does not compile: {what}.")
            } else {
                format!("{name}{line} fails before the test can start: {what}.")
            }
        }
        (evidence, _) => format!("{name} does not load: {}.", summary(Some(&evidence))),
    }
}
