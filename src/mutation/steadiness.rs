//! Checks that the tests which have killed mutants pass every time without one.
//!
//! A test can be flaky with no sign of it in its code. Repeating every kill often enough to show that
//! would be slow, so all the killers are repeated together, once, at the end.

use std::time::Duration;

use super::plan::{Plan, Start, Tests};
use super::runs::Runner;
use crate::common::error::Result;
use crate::judge::{self, Conclusion, Pair, Repeats, Round, Side, Sources};
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::OnFailure;
use crate::suite::record::TestId;
use crate::suite::sources::ProjectSources;

/// How hard to look for flakiness.
#[derive(Debug, Clone, Copy)]
pub enum Scrutiny {
    /// Nothing speaks against the tests, so the repeats stop once this much time is spent in them.
    Within(Duration),
    /// They have given cause for doubt, and get as many rounds as a changed test would.
    Full,
}

/// Those of `tests` that both pass and fail on the unchanged code.
pub fn unreliable(
    runner: &mut Runner<'_, '_>,
    tests: &[TestId],
    scrutiny: Scrutiny,
) -> Result<Vec<TestId>> {
    let workspace = runner.session.workspace;
    let luck = &workspace.policy.luck;
    let repeats = match scrutiny {
        Scrutiny::Within(time) => Repeats {
            most: luck.straight_kills,
            time,
            ..luck.repeats(1)
        },
        Scrutiny::Full => luck.repeats(luck.straight_kills),
    };
    let mut experiment = Experiment {
        runner,
        tests: Tests::Listed(tests.to_vec()),
        sources: ProjectSources::unchanged(workspace),
    };
    let comparison = futures_executor::block_on(judge::compare(&mut experiment, tests, repeats))?;
    let flaky = comparison
        .iter()
        .filter(|(_, tally)| matches!(tally.conclusion(), Conclusion::FlakyOnControl(_)));
    Ok(flaky.map(|(&test, _)| test).collect())
}

struct Experiment<'a, 'r, 'w> {
    runner: &'a mut Runner<'r, 'w>,
    /// Every round runs all of them, so that none can seem flaky because its predecessors differ.
    tests: Tests,
    sources: ProjectSources<'a>,
}

impl judge::Experiment for Experiment<'_, '_, '_> {
    type Test = TestId;

    async fn run(&mut self, _: judge::Request<'_, TestId>) -> Result<Vec<Round<TestId>>> {
        let record = self.runner.record;
        let start = if record.starts_threads {
            Start::Import
        } else {
            Start::Swap
        };
        let plan = Plan {
            on_failure: OnFailure::GoOn,
            ..Plan::new(
                "to see that the killers are steady",
                start,
                None,
                &self.tests,
            )
        };
        let ran = self.runner.run(plan)?.unwrap_or_default();
        let pair = |(id, control)| {
            Some(Pair {
                test: record.find(id)?,
                control,
                variant: None,
            })
        };
        let pairs = ran
            .observations(self.runner.session.workspace.policy.limits.memory)
            .filter_map(pair)
            .collect();
        Ok(vec![Round {
            pairs,
            elapsed: ran.time_in_tests(),
        }])
    }

    fn chance(&self, _: &TestId) -> Chance {
        Chance::Runtime
    }

    fn sources(&self, _: Side) -> &dyn Sources {
        &self.sources
    }
}
