//! `find_gaps`: mutation testing for a snippet that has no broken version.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Guard;
use super::prepare::Snippet;
use super::side::Side;
use crate::common::error::{Context, Error, Result};
use crate::common::text::{brief, count};
use crate::judge::verdict::{Outcome, Verdict};
use crate::mutation::report::Summary;
use crate::mutation::site::{self, Site};
use crate::mutation::{self, Judged, MutantReport, Status};
use crate::python::chance::Chance;
use crate::python::mutants;
use crate::sandbox::Flavour;
use crate::sandbox::snippet::protocol::Job;

/// After this long, the remaining mutants are left untried.
const BUDGET: Duration = Duration::from_secs(20);
/// A test that involves chance must pass this often on the unchanged code.
const STEADY_ROUNDS: usize = 8;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Request {
    /// Python source that works.
    pub code: String,
    /// Its tests: plain asserts, test functions, unittest or pytest.
    pub test_code: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// KILLED if the tests notice any mutant. BROKEN_TEST or REJECTED if none could be tried.
    pub verdict: Verdict,
    pub reason: String,
    pub summary: Summary,
    /// The mutants that no test notices, each with the test to write.
    pub gaps: Vec<MutantReport>,
}

impl Guard {
    pub async fn find_gaps(&self, request: &Request) -> Result<Report> {
        let without_mutants = |verdict, reason| {
            Ok(Report {
                verdict,
                reason,
                summary: Summary::default(),
                gaps: Vec::new(),
            })
        };
        let sources = [
            ("code", &request.code),
            ("code", &request.code),
            ("test_code", &request.test_code),
        ];
        let (snippet, chance) = match self.prepare(sources).await? {
            Ok(prepared) => prepared,
            Err(reason) => return without_mutants(Verdict::Rejected, reason),
        };
        let _slot = self
            .slots
            .acquire()
            .await
            .or_fail("the server is stopping")?;
        let (mut used, mut assertions) = (0.0_f64, 0);
        for _ in 0..if chance == Chance::None {
            1
        } else {
            STEADY_ROUNDS
        } {
            let side = self
                .try_code(&snippet, &snippet.fixed.text, None, false)
                .await?;
            match side.first_fault() {
                Some((_, Outcome::Void(why))) => return without_mutants(Verdict::Rejected, why),
                Some((test, Outcome::Failed(failure))) => {
                    let reason = format!(
                        "`{}` fails on the unchanged code: {}. Mend that first.",
                        brief(&test, 120),
                        failure.clause
                    );
                    return without_mutants(Verdict::BrokenTest, reason);
                }
                _ => {}
            }
            used = used.max(side.finished.as_ref().map_or(0.0, |it| it.cpu_seconds));
            assertions = side.tests.iter().map(|test| test.assertions).sum();
        }
        let traced = self
            .try_code(&snippet, &snippet.fixed.text, None, true)
            .await?
            .finished;
        let is_run = |site: &Site| {
            traced.as_ref().is_none_or(|it| {
                it.lines_run
                    .range(site.mutant.statement.clone())
                    .next()
                    .is_some()
            })
        };

        let sites = site::of_text("code", snippet.fixed.text.clone(), false)
            .map_err(|problem| Error::Refused(problem.in_source("code")))?;
        let (started, snippet) = (Instant::now(), &snippet);
        let judge = |index: usize| {
            let (site, is_run) = (&sites[index], is_run(&sites[index]));
            async move {
                // Only a `while` loop makes a mutant likelier to be endless than slow.
                let limit = (site
                    .file
                    .loops
                    .iter()
                    .any(|lines| site.may_make_endless(*lines.start())))
                .then(|| Duration::from_secs_f64(mutation::cpu_allowance(used)));
                let judged = match (is_run, started.elapsed() < BUDGET) {
                    (false, _) => Judged::new(Status::Uncovered, None),
                    (true, true) => judge(
                        &self
                            .try_code(
                                snippet,
                                &mutants::apply(&site.file.text, [&site.mutant]),
                                limit,
                                false,
                            )
                            .await?,
                    ),
                    (true, false) => Judged::default(),
                };
                Ok::<_, Error>(MutantReport::new(site, judged))
            }
        };
        let all: Vec<_> = stream::iter(0..sites.len())
            .map(judge)
            .buffered(2)
            .try_collect()
            .await?;
        Ok(conclude(all, assertions))
    }

    async fn try_code<'a>(
        &'a self,
        snippet: &'a Snippet,
        code: &str,
        cpu: Option<Duration>,
        trace: bool,
    ) -> Result<Side<'a>> {
        let flavour = Flavour {
            preloaded: snippet.preloaded,
            hash_seed: Flavour::USUAL_SEED,
        };
        let [run] = self
            .pool
            .run(
                flavour,
                [Job {
                    code,
                    test: &snippet.prepared,
                    skip: &[],
                    trace,
                    cpu,
                }],
            )
            .await?;
        let mut side = Side::new(snippet, &snippet.fixed, &self.policy.limits);
        side.absorb(run);
        Ok(side)
    }
}

fn judge(side: &Side<'_>) -> Judged {
    match side.first_fault() {
        None => Judged::new(Status::Survived, None),
        Some(_) if side.unloadable.is_some() => Judged::new(Status::Killed, None),
        Some((test, Outcome::Failed(failure))) => Judged::noticed(failure.cause, Some(test)),
        Some(_) => Judged::denied(),
    }
}

fn conclude(all: Vec<MutantReport>, assertions: u64) -> Report {
    let summary = Summary::of(&all);
    let gaps: Vec<_> = all
        .into_iter()
        .filter(|mutant| mutant.status.is_gap())
        .collect();
    let verdict = match (summary.noticed(), assertions) {
        (1.., _) => Verdict::Killed,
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
