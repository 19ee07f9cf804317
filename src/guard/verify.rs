//! `verify_guard`: has the judge compare the two versions of a snippet, and reports what it concludes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::experiment::SnippetExperiment;
use super::pairing::{Test, TestId};
use super::prepare::Snippet;
use super::reasons::{Missed, Setting};
use super::report::{Report, TestReport};
use super::{Guard, Request};
use crate::common::error::{Context, Result};
use crate::common::monitor::RUN_EVENTS;
use crate::judge::verdict::Verdict;
use crate::judge::{self, Comparison, Conclusion, Tally};
use crate::python::changes;
use crate::sandbox::snippet::protocol::{Ending, Job};

/// How long to look for a test that does guard the fix. Each run of the search repeats the tests, so slow ones get none.
const PATIENCE: Duration = Duration::from_secs(2);

impl Guard {
    /// Every verdict is `Ok`, `REJECTED` included. Dropping the future kills the runs.
    pub async fn verify(&self, request: &Request) -> Result<Report> {
        let sources = [
            ("fixed_code", &request.fixed_code),
            ("broken_code", &request.broken_code),
            ("test_code", &request.test_code),
        ];
        let (snippet, chance) = match self.prepare(sources).await? {
            Ok(prepared) => prepared,
            Err(reason) => return Ok(Report::rejected(request, reason)),
        };
        let _slot = self
            .slots
            .acquire()
            .await
            .or_fail("the server is stopping")?;
        let mut experiment =
            SnippetExperiment::new(&self.pool, &self.policy.limits, &snippet, chance);
        let comparison = judge::compare(&mut experiment, &[], self.policy.luck.repeats(1)).await?;
        let mut report = self.conclude(request, &experiment, &comparison).await?;
        if report.verdict == Verdict::Decorative
            && !snippet.is_unchanged()
            && experiment.longest_round < PATIENCE / 4
        {
            let (variants, deadline) = ([snippet.broken.text.clone()], Instant::now() + PATIENCE);
            report.suggestion = self
                .suggest(&snippet, &variants, deadline)
                .await
                .pop()
                .flatten();
        }
        Ok(report.with_runs(experiment.shown, comparison.rounds))
    }

    async fn conclude(
        &self,
        request: &Request,
        experiment: &SnippetExperiment<'_>,
        comparison: &Comparison<TestId>,
    ) -> Result<Report> {
        if let Some(reason) = &experiment.rejection {
            return Ok(Report::rejected(request, reason.clone()));
        }
        let tests: Vec<_> = comparison
            .iter()
            .map(|(&id, tally)| (&experiment.tests[id], tally))
            .filter(|(test, tally)| {
                test.counts || matches!(tally.conclusion(), Conclusion::Unknown(_))
            })
            .collect();
        // A test that was not reached decides only if no other can.
        let precedence = |(test, tally): &&(&Test, &Tally)| {
            (
                test.unreached,
                tally.verdict(),
                tally.conclusion().killed_by(),
                !test.swallowed,
            )
        };
        let Some(&(deciding, tally)) = tests.iter().min_by_key(precedence) else {
            return Ok(Report::rejected(
                request,
                "The run of test_code reported no result.".into(),
            ));
        };
        let missed = match tally.conclusion() {
            Conclusion::PassesBothWays => self.changed_lines_never_run(experiment).await?,
            _ => None,
        };
        let setting = Setting {
            snippet: experiment.snippet,
            tests: tests.len(),
            aliases: &experiment.aliases,
            missed,
        };
        Ok(Report {
            tests: tests
                .iter()
                .map(|(test, tally)| TestReport::of(&test.id, tally))
                .collect(),
            aliases: experiment.aliases.clone(),
            ..Report::new(request, tally.verdict(), setting.explain(deciding, tally))
        })
    }

    /// Runs once more, traced. A fix that only removes lines is looked for in the broken version.
    async fn changed_lines_never_run(
        &self,
        experiment: &SnippetExperiment<'_>,
    ) -> Result<Option<Missed>> {
        let Snippet { fixed, broken, .. } = experiment.snippet;
        // Tracing is many times slower.
        if experiment.snippet.is_unchanged()
            || experiment.longest_round > self.policy.limits.cpu / 50
        {
            return Ok(None);
        }
        for (code, other) in [(fixed, broken), (broken, fixed)] {
            let changed_lines = changes::changed_lines(&other.text, &code.text);
            let mut changed = code.statements.clone();
            changed.retain(|lines| changed_lines.range(lines.clone()).next().is_some());
            if changed.is_empty() {
                continue;
            }
            tracing::debug!(target: RUN_EVENTS, "Tracing {}, to see which changed lines run", code.name);
            let traced = Job {
                trace: true,
                ..experiment.job(code, &[])
            };
            let [run] = self.pool.run(experiment.flavour(0), [traced]).await?;
            let Ending::Finished(finished) = run.ending else {
                break;
            };
            changed.retain(|lines| finished.lines_run.range(lines.clone()).next().is_none());
            let lines: BTreeSet<_> = changed.iter().map(|lines| *lines.start()).collect();
            return Ok((!lines.is_empty()).then_some(Missed {
                source: code.name,
                lines,
            }));
        }
        Ok(None)
    }
}
