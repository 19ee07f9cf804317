//! Pairs each of a snippet's tests on the fixed code with itself on the broken code, and knows it
//! again in the next round.

use super::runs::{Runs, TestRun};
use crate::judge::Pair;
use crate::judge::facts::{Observation, Outcome};
use crate::judge::rows::{self, Row, function_of};
use crate::sandbox::snippet::protocol::TOP_LEVEL;

/// A position in [`Tests`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TestId(usize);

/// What is known of a test besides its results.
#[derive(Default)]
pub struct Test {
    pub id: String,
    parameters: String,
    /// An assertion failed without the fix, and something caught the error.
    pub swallowed: bool,
    /// The run without the fix never got to it.
    pub unreached: bool,
    /// The top level is a test only if it asserts, fails or stands alone.
    pub counts: bool,
}

/// Every test that any round has shown.
#[derive(Default)]
pub struct Tests(Vec<Test>);

impl std::ops::Index<TestId> for Tests {
    type Output = Test;

    fn index(&self, id: TestId) -> &Test {
        &self.0[id.0]
    }
}

impl Tests {
    pub fn pair_up(&mut self, with_fix: &Runs, without_fix: &Runs) -> Vec<Pair<TestId>> {
        let fixed_rows: Vec<_> = with_fix.tests.iter().map(TestRun::row).collect();
        let broken_rows: Vec<_> = without_fix.tests.iter().map(TestRun::row).collect();
        let known_rows: Vec<_> = self
            .0
            .iter()
            .map(|it| Row {
                id: &it.id,
                parameters: &it.parameters,
            })
            .collect();
        let known = rows::find_again(&fixed_rows, &known_rows);
        let twins = rows::find_again(&fixed_rows, &broken_rows);

        let mut pairs = Vec::new();
        for ((fixed, known), twin) in with_fix.tests.iter().zip(known).zip(twins) {
            let id = known.map_or_else(|| self.add(fixed), TestId);
            let broken = twin
                .map(|at| &without_fix.tests[at])
                .or_else(|| other_row(fixed, with_fix, without_fix));
            let variant = broken
                .map(|it| it.seen.clone())
                .or_else(|| absence(fixed, without_fix));

            let test = &mut self.0[id.0];
            test.unreached |= variant.is_none();
            test.counts |= fixed.id != TOP_LEVEL
                || fixed.seen.assertions > 0
                || with_fix.tests.len() == 1
                || has_own_fault(fixed)
                || broken.is_some_and(has_own_fault);
            test.swallowed |= broken.is_some_and(|it| {
                it.seen.has_passed() && it.failed_assertions > fixed.failed_assertions
            });

            let unreached = "Was not reached without the fix, because of the failures before it. Run it alone to judge it.";
            let variant =
                variant.unwrap_or_else(|| Observation::of(Outcome::NotRun(unreached.into())));
            pairs.push(Pair {
                test: id,
                control: fixed.seen.clone(),
                variant: Some(variant),
            });
        }
        pairs
    }

    pub fn top_level(&mut self) -> TestId {
        let known = self.0.iter().position(|test| test.id == TOP_LEVEL);
        known.map_or_else(
            || {
                self.add(&TestRun {
                    id: TOP_LEVEL.into(),
                    ..TestRun::default()
                })
            },
            TestId,
        )
    }

    fn add(&mut self, run: &TestRun) -> TestId {
        self.0.push(Test {
            id: run.id.clone(),
            parameters: run.parameters.clone(),
            ..Test::default()
        });
        TestId(self.0.len() - 1)
    }
}

fn has_own_fault(test: &TestRun) -> bool {
    test.seen.is_fault() && !test.from_test
}

/// Parameters can come from the code, so the broken version may have other rows. A failing one stands for them.
fn other_row<'a>(fixed: &TestRun, with_fix: &Runs, without_fix: &'a Runs) -> Option<&'a TestRun> {
    let is_other_row = |it: &&TestRun| {
        function_of(&it.id) == function_of(&fixed.id) && with_fix.get(&it.id).is_none()
    };
    without_fix
        .tests
        .iter()
        .filter(is_other_row)
        .min_by_key(|it| it.seen.has_passed())
}

/// What it means that a test is missing without the fix. `None` if it matters, and the run may just not have got that far.
fn absence(fixed: &TestRun, without_fix: &Runs) -> Option<Observation> {
    let top_level_failed = without_fix
        .get(TOP_LEVEL)
        .is_some_and(|top| top.seen.is_fault());
    let ran_to_the_end = without_fix.finished.is_some() && !top_level_failed;
    (ran_to_the_end || !fixed.seen.has_passed())
        .then(|| Observation::of(Outcome::Skipped("it does not exist without the fix".into())))
}
