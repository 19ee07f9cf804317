//! Runs both sides, as many times as luck requires, and tallies each test.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::prepare::{Snippet, Source};
use super::report::{Report, RunReport, Runs, TestReport};
use super::side::{Side, function_of};
use super::{Request, reasons};
use crate::error::Result;
use crate::policy::Policy;
use crate::python::chance::Chance;
use crate::python::changes;
use crate::sandbox::protocol::{Ending, Job, TOP_LEVEL};
use crate::sandbox::{Flavour, Pool, Preloaded};
use crate::verdict::{Finding, Outcome, Tally, Verdict};

/// A side is resumed after a crash or a hang this often at most, and only until it has taken three time limits.
const MOST_RESUMPTIONS: usize = 20;

/// One test, over all rounds.
#[derive(Default)]
pub struct Record {
    pub id: String,
    pub tally: Tally,
    pub skipped: Option<String>,
    pub skipped_without_fix: bool,
    /// An assertion failed without the fix, and something caught the error.
    pub swallowed: bool,
    /// Too many tests before it hung or crashed.
    pub unreached: bool,
    /// The top level is a test only if it asserts, fails or stands alone.
    is_test: bool,
    with_fix: Option<bool>,
    without_fix: Option<bool>,
}

pub struct Experiment<'a> {
    pool: &'a Pool,
    policy: &'a Policy,
    snippet: &'a Snippet,
    chance: Chance,
    records: Vec<Record>,
    /// By function and position, since parameters can differ from round to round.
    positions: HashMap<(String, usize), usize>,
    rounds: u32,
    spent: Duration,
}

impl<'a> Experiment<'a> {
    pub fn new(pool: &'a Pool, policy: &'a Policy, snippet: &'a Snippet, chance: Chance) -> Self {
        Self {
            pool,
            policy,
            snippet,
            chance,
            records: Vec::new(),
            positions: HashMap::new(),
            rounds: 0,
            spent: Duration::ZERO,
        }
    }

    pub async fn conduct(mut self, request: &Request) -> Result<Report> {
        let mut shown: Option<Runs> = None;
        loop {
            let [with_fix, without_fix] = self.round().await?;
            let runs = Runs { with_fix: RunReport::of(&with_fix), without_fix: RunReport::of(&without_fix) };
            if let Some(reason) = with_fix.unloadable.as_ref().or(without_fix.unloadable.as_ref()) {
                return Ok(Report::rejected(request, reason.clone()).with_runs(runs, self.rounds + 1));
            }
            self.tally(&with_fix, &without_fix);
            // Show the round that decides: a failure with the fix, else the first failure without it.
            let runs = match shown {
                Some(earlier) if runs.with_fix.ok && (!earlier.without_fix.ok || runs.without_fix.ok) => earlier,
                _ => runs,
            };
            if self.is_settled() {
                return self.report(request, runs).await;
            }
            shown = Some(runs);
        }
    }

    fn flavour(&self, round: u32) -> Flavour {
        match (self.chance, self.snippet.preloaded) {
            (Chance::HashOrder, Preloaded::Pytest) => {
                Flavour { preloaded: Preloaded::Pytest, hash_seed: Flavour::USUAL_SEED + round }
            }
            // A template for each seed is cheaper if it imports nothing that the snippet does not.
            (Chance::HashOrder, _) => Flavour { preloaded: Preloaded::Nothing, hash_seed: Flavour::USUAL_SEED + round },
            (_, preloaded) => Flavour { preloaded, hash_seed: Flavour::USUAL_SEED },
        }
    }

    fn job<'b>(&'b self, code: &'b Source, skip: &'b [String]) -> Job<'b> {
        Job { code: &code.text, test: &self.snippet.prepared, skip, trace: false }
    }

    async fn round(&self) -> Result<[Side<'a>; 2]> {
        let (snippet, limits, flavour) = (self.snippet, &self.policy.limits, self.flavour(self.rounds));
        if self.chance == Chance::HashOrder {
            self.pool.warm(flavour).await?;
            self.pool.warm(self.flavour(self.rounds + 1)).await?;
        }
        let mut sides = [&snippet.fixed, &snippet.broken].map(|code| Side::new(snippet, code, limits));
        let runs = self.pool.run(flavour, [self.job(&snippet.fixed, &[]), self.job(&snippet.broken, &[])]).await?;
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

    fn tally(&mut self, with_fix: &Side<'_>, without_fix: &Side<'_>) {
        self.rounds += 1;
        self.spent += with_fix.elapsed.max(without_fix.elapsed);
        let mut cases_seen: HashMap<&str, usize> = HashMap::new();
        for test in &with_fix.tests {
            let case = cases_seen.entry(function_of(&test.id)).and_modify(|seen| *seen += 1).or_default();
            let position =
                *self.positions.entry((function_of(&test.id).to_owned(), *case)).or_insert(self.records.len());
            if position == self.records.len() {
                self.records.push(Record { id: test.id.clone(), ..Record::default() });
            }
            let record = &mut self.records[position];
            let other = without_fix.get(&test.id);
            let counterpart = without_fix.counterpart(&test.id, with_fix);
            record.unreached |= counterpart.is_none() && test.outcome == Outcome::Passed;
            let counterpart = counterpart.unwrap_or_else(|| Outcome::Skipped(String::new()));

            let fails_itself = |outcome: &Outcome, from_test: bool| {
                matches!(outcome, Outcome::Failed(_) | Outcome::Void(_)) && !from_test
            };
            record.is_test |= test.id != TOP_LEVEL
                || test.assertions > 0
                || with_fix.tests.len() == 1
                || fails_itself(&test.outcome, test.from_test)
                || fails_itself(&counterpart, other.is_some_and(|it| it.from_test));
            record.swallowed |=
                other.is_some_and(|it| it.outcome == Outcome::Passed && it.failed_assertions > test.failed_assertions);
            record.skipped_without_fix |= matches!(counterpart, Outcome::Skipped(_));
            if let Outcome::Skipped(why) = &test.outcome {
                record.skipped = Some(why.clone());
            }
            record.with_fix = both(record.with_fix, test.outcome.passed());
            record.without_fix = both(record.without_fix, counterpart.passed());
            record.tally.record(&test.outcome, &counterpart, test.assertions);
        }
        // A case that chance brings into only some rounds has not been killed in the others.
        for record in self.records.iter_mut().filter(|record| record.tally.rounds < self.rounds) {
            while record.tally.rounds < self.rounds {
                record.tally.record(&Outcome::Skipped(String::new()), &Outcome::Passed, 0);
            }
        }
    }

    fn is_settled(&mut self) -> bool {
        let (luck, tallies) = (&self.policy.luck, || self.records.iter().map(|record| &record.tally));
        // Only luck can tell a program from itself, whether or not its source shows any.
        if self.snippet.is_unchanged() && tallies().any(|tally| tally.has_straight_kills(1)) {
            self.chance = self.chance.max(Chance::Runtime);
        }
        self.chance == Chance::None
            || tallies().any(Tally::is_spoiled)
            || (tallies().any(|tally| tally.has_straight_kills(luck.straight_kills)) && !tallies().any(Tally::wavers))
            || self.rounds >= luck.most_rounds
            || (self.rounds >= 2 && self.spent >= luck.budget)
    }

    async fn report(mut self, request: &Request, runs: Runs) -> Result<Report> {
        self.records.retain(|record| record.is_test);
        let deciding = self.records.iter().min_by_key(|record| {
            let finding = record.tally.finding();
            (record.unreached, finding.verdict(), finding.killed_by(), !record.swallowed)
        });
        let Some(deciding) = deciding else {
            return Ok(Report::rejected(request, "The run of test_code reported no result.".into())
                .with_runs(runs, self.rounds));
        };
        let missed = match deciding.tally.finding() {
            Finding::PassesBothWays if !self.snippet.is_unchanged() => self.changed_lines_never_run().await?,
            _ => None,
        };
        let reason = reasons::overall(self.snippet, deciding, self.records.len(), missed);
        let tests = self.records.iter().map(|record| TestReport {
            id: record.id.clone(),
            verdict: verdict_of(record),
            killed_by: record.tally.finding().killed_by(),
            with_fix: record.with_fix,
            without_fix: record.without_fix,
            assertions_run: record.tally.assertions,
            reason: reasons::for_test(record),
        });
        Ok(Report {
            tests: tests.collect(),
            ..Report::new(request, verdict_of(deciding), reason).with_runs(runs, self.rounds)
        })
    }

    /// Runs once more, traced. A fix that only removes lines is looked for in the broken version.
    async fn changed_lines_never_run(&self) -> Result<Option<reasons::Missed>> {
        let Snippet { fixed, broken, .. } = self.snippet;
        // Tracing is many times slower.
        if self.spent / self.rounds > self.policy.limits.cpu / 50 {
            return Ok(None);
        }
        for (code, other) in [(fixed, broken), (broken, fixed)] {
            let changed = changes::changed_lines(&other.text, &code.text);
            let changed: Vec<_> =
                code.statements.iter().filter(|&lines| changed.range(lines.clone()).next().is_some()).collect();
            if changed.is_empty() {
                continue;
            }
            let [run] = self.pool.run(self.flavour(0), [Job { trace: true, ..self.job(code, &[]) }]).await?;
            let Ending::Finished(finished) = run.ending else { break };
            let never_run = changed.iter().filter(|&&lines| finished.lines_run.range(lines.clone()).next().is_none());
            let lines: BTreeSet<_> = never_run.map(|lines| *lines.start()).collect();
            return Ok((!lines.is_empty()).then_some(reasons::Missed { source: code.name, lines }));
        }
        Ok(None)
    }
}

fn verdict_of(record: &Record) -> Verdict {
    if record.unreached { Verdict::Rejected } else { record.tally.finding().verdict() }
}

/// Whether a test has passed in every round in which it had a result.
fn both(so_far: Option<bool>, now: Option<bool>) -> Option<bool> {
    so_far.into_iter().chain(now).min()
}
