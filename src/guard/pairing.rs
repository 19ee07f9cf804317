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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::facts::Exception;
    use crate::sandbox::snippet::protocol::Finished;

    /// Each test is its id, its parameters, and whether it passes.
    fn cut_short(tests: &[(&str, &str, bool)]) -> Runs {
        let mut runs = Runs::default();
        for &(id, parameters, passes) in tests {
            let outcome = if passes {
                Outcome::Passed
            } else {
                Outcome::Raised(Exception::default())
            };
            runs.add_test(TestRun {
                id: id.into(),
                parameters: parameters.into(),
                seen: Observation::of(outcome),
                ..TestRun::default()
            });
        }
        runs
    }

    fn whole(tests: &[(&str, &str, bool)]) -> Runs {
        let mut runs = cut_short(tests);
        runs.finished = Some(Finished::default());
        runs
    }

    /// What became of each test without the fix.
    fn variants(with_fix: &Runs, without_fix: &Runs) -> Vec<&'static str> {
        let describe = |pair: Pair<TestId>| match pair.variant.unwrap().outcome {
            Outcome::Passed => "passed",
            Outcome::Skipped(_) => "absent",
            Outcome::NotRun(_) => "unreached",
            _ => "failed",
        };
        Tests::default()
            .pair_up(with_fix, without_fix)
            .into_iter()
            .map(describe)
            .collect()
    }

    #[test]
    fn a_row_is_known_by_its_parameters_on_the_other_side_and_in_the_next_round() {
        let in_order = whole(&[("t[0]", "a", true), ("t[1]", "b", true)]);
        let swapped = whole(&[("t[0]", "b", true), ("t[1]", "a", false)]);
        assert_eq!(variants(&in_order, &swapped), ["failed", "passed"]);

        let mut tests = Tests::default();
        let mut ids =
            |runs| Vec::from_iter(tests.pair_up(runs, runs).iter().map(|pair| pair.test.0));
        assert_eq!([ids(&in_order), ids(&swapped)], [[0, 1], [1, 0]]);
    }

    #[test]
    fn a_failing_row_stands_for_those_that_only_the_broken_code_has() {
        let others = whole(&[("t[y]", "y", true), ("t[z]", "z", false)]);
        assert_eq!(
            variants(&whole(&[("t[x]", "x", true)]), &others),
            ["failed"]
        );
    }

    #[test]
    fn a_missing_test_is_absent_only_if_the_run_could_have_reached_it() {
        let with_fix = whole(&[(TOP_LEVEL, "", true), ("t", "", true)]);
        for (without_fix, wanted) in [
            (whole(&[(TOP_LEVEL, "", true)]), "absent"),
            (whole(&[(TOP_LEVEL, "", false)]), "unreached"),
            (cut_short(&[(TOP_LEVEL, "", true)]), "unreached"),
        ] {
            assert_eq!(variants(&with_fix, &without_fix)[1], wanted);
        }
    }

    #[test]
    fn a_top_level_that_only_defines_tests_does_not_count() {
        let with_fix = whole(&[(TOP_LEVEL, "", true), ("t", "", true)]);
        for top_level_passes in [true, false] {
            let mut tests = Tests::default();
            let pairs = tests.pair_up(&with_fix, &whole(&[(TOP_LEVEL, "", top_level_passes)]));
            assert_eq!(tests[pairs[0].test].counts, !top_level_passes);
        }
    }
}
