//! Pairs each test's results on the two sides, over all rounds.

use std::collections::HashMap;

use super::side::Side;
use crate::judge::evidence::function_of;
use crate::judge::verdict::{Outcome, Record, Tally, Verdict};
use crate::sandbox::snippet::protocol::TOP_LEVEL;

#[derive(Default)]
pub struct Test {
    pub id: String,
    pub record: Record,
    /// An assertion failed without the fix, and something caught the error.
    pub swallowed: bool,
    /// The run without the fix never got to it.
    pub unreached: bool,
    /// The top level is a test only if it asserts, fails or stands alone.
    counts: bool,
}

impl Test {
    pub fn verdict(&self) -> Verdict {
        if self.unreached {
            Verdict::Rejected
        } else {
            self.record.tally.finding().verdict()
        }
    }
}

#[derive(Default)]
pub struct Tests {
    all: Vec<Test>,
    /// By function and position, since parameters can differ from round to round.
    positions: HashMap<(String, usize), usize>,
    pub rounds: u32,
}

impl Tests {
    pub fn add_round(&mut self, with_fix: &Side<'_>, without_fix: &Side<'_>) {
        self.rounds += 1;
        let mut cases_seen: HashMap<&str, usize> = HashMap::new();
        for seen in &with_fix.tests {
            let function = function_of(&seen.id);
            let case = cases_seen
                .entry(function)
                .and_modify(|cases| *cases += 1)
                .or_default();
            let position = *self
                .positions
                .entry((function.to_owned(), *case))
                .or_insert(self.all.len());
            if position == self.all.len() {
                self.all.push(Test {
                    id: seen.id.clone(),
                    ..Test::default()
                });
            }
            let (test, other) = (&mut self.all[position], without_fix.get(&seen.id));
            let counterpart = without_fix.counterpart(seen, with_fix);
            test.unreached |= counterpart.is_none() && seen.outcome == Outcome::Passed;
            let counterpart = counterpart.unwrap_or_else(|| Outcome::Skipped(String::new()));
            let is_fault =
                |outcome: &Outcome| matches!(outcome, Outcome::Failed(_) | Outcome::Void(_));
            test.counts |= seen.id != TOP_LEVEL
                || seen.assertions > 0
                || with_fix.tests.len() == 1
                || (is_fault(&seen.outcome) && !seen.from_test)
                || (is_fault(&counterpart) && !other.is_some_and(|it| it.from_test));
            test.swallowed |= other.is_some_and(|it| {
                it.outcome == Outcome::Passed && it.failed_assertions > seen.failed_assertions
            });
            test.record
                .add(&seen.outcome, &counterpart, seen.assertions);
        }
        // A case that chance brings into only some rounds has not been killed in the others.
        for tally in self.all.iter_mut().map(|test| &mut test.record.tally) {
            while tally.rounds < self.rounds {
                tally.record(&Outcome::Skipped(String::new()), &Outcome::Passed, 0);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Test> {
        self.all.iter().filter(|test| test.counts)
    }

    pub fn any(&self, holds: impl Fn(&Tally) -> bool) -> bool {
        self.all.iter().any(|test| holds(&test.record.tally))
    }

    /// The test whose verdict is the whole snippet's.
    pub fn deciding(&self) -> Option<&Test> {
        self.iter().min_by_key(|test| {
            let finding = test.record.tally.finding();
            (
                test.unreached,
                finding.verdict(),
                finding.killed_by(),
                !test.swallowed,
            )
        })
    }
}
