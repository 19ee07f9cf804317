//! `find_gaps`: mutation testing for a snippet that has no broken version.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Guard;
use super::batch::{Batches, RunsAhead};
use super::mutant_experiment::{Control, MutantExperiment};
use super::prepare::Snippet;
use super::runs::Runs;
use crate::common::error::{Context, Error, Result};
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::{brief, count};
use crate::judge::Conclusion;
use crate::judge::verdict::Verdict;
use crate::mutation::report::Summary;
use crate::mutation::site::{self, Site};
use crate::mutation::{Judged, MutantReport, Status};
use crate::python::chance::Chance;
use crate::python::mutants;
use crate::sandbox::snippet::protocol::TOP_LEVEL;

/// After this long, the remaining mutants are left untried.
const BUDGET: Duration = Duration::from_secs(20);
/// Of the budget, this much at most goes to looking for the tests that the gaps lack.
const PATIENCE: Duration = Duration::from_millis(400);
/// A test that involves chance must pass this often on the unchanged code.
const STEADY_ROUNDS: u32 = 8;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Request {
    /// Python source that works.
    pub code: String,
    /// Its tests: plain asserts, test functions, unittest or pytest.
    pub test_code: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// KILLED if the tests notice any mutant. BROKEN_TEST if they fail as they are, REJECTED if that cannot be told.
    pub verdict: Verdict,
    pub reason: String,
    pub summary: Summary,
    /// The mutants that no test notices, each with the test to write.
    pub gaps: Vec<MutantReport>,
}

impl Report {
    fn without_mutants(verdict: Verdict, reason: String) -> Self {
        Self {
            verdict,
            reason,
            summary: Summary::default(),
            gaps: Vec::new(),
        }
    }
}

impl Guard {
    pub async fn find_gaps(&self, request: &Request) -> Result<Report> {
        let sources = [
            ("code", &request.code),
            ("code", &request.code),
            ("test_code", &request.test_code),
        ];
        let (snippet, chance) = match self.prepare(sources).await? {
            Ok(prepared) => prepared,
            Err(reason) => return Ok(Report::without_mutants(Verdict::Rejected, reason)),
        };
        let _slot = self
            .slots
            .acquire()
            .await
            .or_fail("the server is stopping")?;
        let control = match self.check_unchanged(&snippet, chance).await? {
            Ok(control) => control,
            Err(report) => return Ok(report),
        };
        let sites = site::of_text("code", snippet.fixed.text.clone(), false)
            .map_err(|problem| Error::Refused(problem.in_source("code")))?;
        let deadline = Instant::now() + BUDGET;
        let covered = sites.iter().filter(|site| control.runs(site)).collect();
        let mut ahead = match Batches::of(self, &snippet, &control, deadline).await? {
            Some(batches) => batches.run(covered).await?,
            None => RunsAhead::new(),
        };
        let report_on = |index: usize| {
            let site = &sites[index];
            let runs = ahead.remove(site.id.as_str()).unwrap_or_default();
            self.try_mutant(&snippet, &control, site, runs, deadline)
        };
        let mut all: Vec<_> = stream::iter(0..sites.len())
            .map(report_on)
            .buffered(2)
            .try_collect()
            .await?;
        let gaps = sites
            .iter()
            .zip(&mut all)
            .filter(|(_, it)| it.status.is_gap());
        let with_mutant = |site: &Site| mutants::apply(&site.file.text, &site.mutant);
        let (variants, gaps): (Vec<_>, Vec<_>) =
            gaps.map(|(site, gap)| (with_mutant(site), gap)).unzip();
        let found = self
            .suggest(&snippet, &variants, deadline.min(Instant::now() + PATIENCE))
            .await;
        for (gap, suggestion) in gaps.into_iter().zip(found) {
            gap.suggestion = suggestion;
        }
        Ok(conclude(all, control.seen.assertions))
    }

    /// The inner error is the report on tests that do not pass as they are.
    async fn check_unchanged(
        &self,
        snippet: &Snippet,
        chance: Chance,
    ) -> Result<Result<Control, Report>> {
        let mut experiment = MutantExperiment::without_mutant(self, snippet);
        let tally = experiment
            .judge(if chance == Chance::None {
                1
            } else {
                STEADY_ROUNDS
            })
            .await?;
        let (verdict, reason) = match (experiment.rejection.take(), tally.conclusion()) {
            (Some(why), _) => (Verdict::Rejected, why),
            (None, Conclusion::Unknown(why)) => (Verdict::Rejected, why.to_owned()),
            (None, Conclusion::FailsOnControl(failure) | Conclusion::FlakyOnControl(failure)) => {
                let test = brief(experiment.failed_test.as_deref().unwrap_or(TOP_LEVEL), 120);
                let reason = format!(
                    "`{test}` fails on the unchanged code: {}. Mend that first.",
                    failure.clause()
                );
                (Verdict::BrokenTest, reason)
            }
            (None, _) => return Ok(Ok(experiment.into_control(chance).await?)),
        };
        Ok(Err(Report::without_mutants(verdict, reason)))
    }

    async fn try_mutant(
        &self,
        snippet: &Snippet,
        control: &Control,
        site: &Site,
        runs_ahead: VecDeque<Runs>,
        deadline: Instant,
    ) -> Result<MutantReport> {
        let judged = if !control.runs(site) {
            Judged::Uncovered
        } else if runs_ahead.is_empty() && Instant::now() > deadline {
            Judged::OutOfTime
        } else {
            let mut experiment =
                MutantExperiment::of_mutant(self, snippet, control, site, runs_ahead);
            let tally = experiment.judge(1).await?;
            Judged::of(tally.conclusion(), experiment.failed_test)
        };
        tracing::debug!(target: RUN_EVENTS, "{site}: {judged}");
        Ok(MutantReport::new(site, judged))
    }
}

fn conclude(all: Vec<MutantReport>, assertions: u64) -> Report {
    let summary = Summary::of(&all);
    let why_untried = all
        .iter()
        .filter(|mutant| mutant.status == Status::Untried)
        .find_map(|mutant| mutant.reason.clone());
    let gaps: Vec<_> = all
        .into_iter()
        .filter(|mutant| mutant.status.is_gap())
        .collect();
    let verdict = match (summary.noticed(), assertions) {
        (1.., _) => Verdict::Killed,
        // Any of them might have been noticed.
        _ if summary.untried > 0 => Verdict::Rejected,
        (0, 0) => Verdict::NoAssertions,
        (0, _) => Verdict::Decorative,
    };
    let noticed = format!(
        "The tests notice {} of {}",
        summary.noticed(),
        count(summary.tried(), "mutant")
    );
    let untried = if summary.untried > 0 {
        format!(", and {} were not tried", summary.untried)
    } else {
        String::new()
    };
    let reason = match gaps.first() {
        None if summary.tried() + summary.untried == 0 => "The code has nothing to mutate.".into(),
        _ if let (Verdict::Rejected, Some(why)) = (verdict, why_untried) => {
            format!("{noticed}{untried}. {why}")
        }
        None => format!("{noticed}{untried}."),
        Some(gap) => {
            format!(
                "{noticed}{untried}. Start at line {}: {}",
                gap.line,
                gap.reason.as_deref().unwrap_or_default()
            )
        }
    };
    Report {
        verdict,
        reason,
        summary,
        gaps,
    }
}
