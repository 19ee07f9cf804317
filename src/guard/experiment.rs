//! Runs both sides, as many times as luck requires, and tallies each test.

use std::collections::BTreeSet;
use std::time::Duration;

use super::prepare::{Snippet, Source};
use super::reasons::Setting;
use super::report::{Report, RunReport, Runs, TestReport};
use super::side::Side;
use super::tally::Tests;
use super::{Request, reasons};
use crate::common::error::Result;
use crate::judge::verdict::{Finding, Tally};
use crate::python::chance::Chance;
use crate::python::changes;
use crate::sandbox::policy::Policy;
use crate::sandbox::snippet::protocol::{Ending, Job};
use crate::sandbox::{Flavour, Pool, Preloaded};

/// A side is resumed after a crash or a hang this often at most, and only until it has taken three time limits.
const MOST_RESUMPTIONS: usize = 20;
const ROUNDS_TO_BE_WRONG: u32 = 5;

pub struct Experiment<'a> {
    pool: &'a Pool,
    policy: &'a Policy,
    snippet: &'a Snippet,
    chance: Chance,
    tests: Tests,
    spent: Duration,
}

impl<'a> Experiment<'a> {
    pub fn new(pool: &'a Pool, policy: &'a Policy, snippet: &'a Snippet, chance: Chance) -> Self {
        Self {
            pool,
            policy,
            snippet,
            chance,
            tests: Tests::default(),
            spent: Duration::ZERO,
        }
    }

    pub async fn conduct(mut self, request: &Request) -> Result<Report> {
        let mut shown: Option<Runs> = None;
        loop {
            let [with_fix, without_fix] = self.round().await?;
            let runs = Runs {
                with_fix: RunReport::of(&with_fix),
                without_fix: RunReport::of(&without_fix),
            };
            if let Some(reason) = with_fix
                .unloadable
                .as_ref()
                .or(without_fix.unloadable.as_ref())
            {
                return Ok(Report::rejected(request, reason.clone())
                    .with_runs(runs, self.tests.rounds + 1));
            }
            self.tests.add_round(&with_fix, &without_fix);
            self.spent += with_fix.elapsed.max(without_fix.elapsed);
            // Show the round that decides: a failure with the fix, else the first failure without it.
            let runs = match shown {
                Some(earlier)
                    if runs.with_fix.ok && (!earlier.without_fix.ok || runs.without_fix.ok) =>
                {
                    earlier
                }
                _ => runs,
            };
            if self.is_settled() {
                return self
                    .report(request, runs, with_fix.finished.unwrap_or_default().aliases)
                    .await;
            }
            shown = Some(runs);
        }
    }

    fn flavour(&self, round: u32) -> Flavour {
        match (self.chance, self.snippet.preloaded) {
            (Chance::HashOrder, Preloaded::Pytest) => Flavour {
                preloaded: Preloaded::Pytest,
                hash_seed: Flavour::USUAL_SEED + round,
            },
            // A template for each seed is cheaper if it imports nothing that the snippet does not.
            (Chance::HashOrder, _) => Flavour {
                preloaded: Preloaded::Nothing,
                hash_seed: Flavour::USUAL_SEED + round,
            },
            (_, preloaded) => Flavour {
                preloaded,
                hash_seed: Flavour::USUAL_SEED,
            },
        }
    }

    fn job<'b>(&'b self, code: &'b Source, skip: &'b [String]) -> Job<'b> {
        Job {
            code: &code.text,
            test: &self.snippet.prepared,
            skip,
            trace: false,
            cpu: None,
        }
    }

    async fn round(&self) -> Result<[Side<'a>; 2]> {
        let (snippet, limits, flavour) = (
            self.snippet,
            &self.policy.limits,
            self.flavour(self.tests.rounds),
        );
        if self.chance == Chance::HashOrder {
            self.pool.warm(flavour).await?;
            self.pool.warm(self.flavour(self.tests.rounds + 1)).await?;
        }
        let mut sides =
            [&snippet.fixed, &snippet.broken].map(|code| Side::new(snippet, code, limits));
        let runs = self
            .pool
            .run(
                flavour,
                [
                    self.job(&snippet.fixed, &[]),
                    self.job(&snippet.broken, &[]),
                ],
            )
            .await?;
        for (side, run) in sides.iter_mut().zip(runs) {
            side.absorb(run);
            for _ in 0..MOST_RESUMPTIONS {
                if !side.can_resume() || side.elapsed >= limits.cpu * 3 {
                    break;
                }
                let done: Vec<_> = side.tests.iter().map(|test| test.id.clone()).collect();
                let [run] = self.pool.run(flavour, [self.job(side.code, &done)]).await?;
                side.absorb(run);
            }
        }
        Ok(sides)
    }

    fn is_settled(&mut self) -> bool {
        let (luck, tests) = (&self.policy.luck, &self.tests);
        // Only luck can tell a program from itself, whether or not its source shows any.
        if self.snippet.is_unchanged() && tests.any(|tally| tally.has_straight_kills(1)) {
            self.chance = self.chance.max(Chance::Runtime);
        }
        // A few more rounds tell a test that is wrong from one that is unreliable.
        let is_plainly_spoiled = |tally: &Tally| {
            tally.is_spoiled()
                && (tests.rounds >= ROUNDS_TO_BE_WRONG
                    || !matches!(tally.finding(), Finding::FailsWithFix(_)))
        };
        self.chance == Chance::None
            || tests.any(is_plainly_spoiled)
            || (tests.any(|tally| tally.has_straight_kills(luck.straight_kills))
                && !tests.any(Tally::wavers))
            || tests.rounds >= luck.most_rounds
            || (tests.rounds >= 2 && self.spent >= luck.budget)
    }

    async fn report(&self, request: &Request, runs: Runs, aliases: Vec<String>) -> Result<Report> {
        let Some(deciding) = self.tests.deciding() else {
            let reason = "The run of test_code reported no result.".into();
            return Ok(Report::rejected(request, reason).with_runs(runs, self.tests.rounds));
        };
        let missed = match deciding.record.tally.finding() {
            Finding::PassesBothWays if !self.snippet.is_unchanged() => {
                self.changed_lines_never_run().await?
            }
            _ => None,
        };
        let reason = Setting {
            snippet: self.snippet,
            tests: self.tests.iter().count(),
            aliases: &aliases,
            missed,
        }
        .explain(deciding);
        let tests = self.tests.iter().map(|test| TestReport {
            id: test.id.clone(),
            verdict: test.verdict(),
            killed_by: test.record.tally.finding().killed_by(),
            with_fix: test.record.with_fix,
            without_fix: test.record.without_fix,
            assertions_run: test.record.tally.assertions,
            reason: reasons::for_test(test),
        });
        let report =
            Report::new(request, deciding.verdict(), reason).with_runs(runs, self.tests.rounds);
        Ok(Report {
            tests: tests.collect(),
            aliases,
            ..report
        })
    }

    /// Runs once more, traced. A fix that only removes lines is looked for in the broken version.
    async fn changed_lines_never_run(&self) -> Result<Option<reasons::Missed>> {
        let Snippet { fixed, broken, .. } = self.snippet;
        // Tracing is many times slower.
        if self.spent / self.tests.rounds > self.policy.limits.cpu / 50 {
            return Ok(None);
        }
        for (code, other) in [(fixed, broken), (broken, fixed)] {
            let changed = changes::changed_lines(&other.text, &code.text);
            let changed: Vec<_> = code
                .statements
                .iter()
                .filter(|&lines| changed.range(lines.clone()).next().is_some())
                .collect();
            if changed.is_empty() {
                continue;
            }
            let [run] = self
                .pool
                .run(
                    self.flavour(0),
                    [Job {
                        trace: true,
                        ..self.job(code, &[])
                    }],
                )
                .await?;
            let Ending::Finished(finished) = run.ending else {
                break;
            };
            let never_run = changed
                .iter()
                .filter(|&&lines| finished.lines_run.range(lines.clone()).next().is_none());
            let lines: BTreeSet<_> = never_run.map(|lines| *lines.start()).collect();
            return Ok((!lines.is_empty()).then_some(reasons::Missed {
                source: code.name,
                lines,
            }));
        }
        Ok(None)
    }
}
