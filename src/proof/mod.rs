//! Joins the checks and the memory: it stores what a run has proved, and proves it again later.

mod experiment;
mod origin;
mod patch;
pub mod recall;
mod recheck;
mod rerun;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use recheck::{Rechecked, recheck};

use crate::claims::{Candidate, Memory, Proof, Store, Subject, naming_fields};
use crate::common::digest;
use crate::common::error::Result;
use crate::common::monitor::Monitor;
use crate::guard::{self, Guard};
use crate::judge::verdict::{Cause, Verdict};
use crate::pr::{self, Checked};
use experiment::Experiment;

const WEAK: &str = "the tests fail without the fix only because a name is new, which proves nothing about behaviour";

#[derive(Debug, Deserialize, JsonSchema)]
pub struct SnippetRequest {
    #[serde(flatten, deserialize_with = "naming_fields")]
    pub sources: guard::Request,
    #[serde(flatten, deserialize_with = "naming_fields")]
    pub subject: Subject,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SnippetReport {
    #[serde(flatten)]
    pub run: guard::Report,
    /// Present if a claim was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
}

/// `verify_guard`. A snippet's source is never stored, only its digest.
pub async fn of_snippet(
    guard: &Guard,
    store: Result<Store>,
    request: SnippetRequest,
) -> Result<SnippetReport> {
    let candidate = request.subject.candidate("verify_guard")?;
    let run = guard.verify(&request.sources).await?;
    let memory = match candidate {
        Some(_)
            if run.verdict == Verdict::Killed
                && run.strongest_kill() == Some(Cause::MissingName) =>
        {
            Some(Candidate::unproved(WEAK))
        }
        Some(candidate) => {
            let proof = Proof {
                verdict: run.verdict,
                digest: run.digest.clone(),
                experiment: None,
                origin: None,
            };
            Some(candidate.settle(store, proof).await)
        }
        None => None,
    };
    Ok(SnippetReport { run, memory })
}

/// The result of `pr` and `verify_changes`.
#[derive(Serialize, JsonSchema)]
pub struct ChangesReport {
    #[serde(flatten)]
    pub run: pr::Report,
    /// Present if a claim was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
}

/// `pr`, which also stores `subject` if the change proves it.
pub async fn of_changes(
    request: pr::Request,
    subject: Subject,
    store: Result<Store>,
    monitor: Monitor,
) -> Result<(Checked, Option<Memory>)> {
    let entity = subject.entity.clone();
    let candidate = subject.candidate("verify_changes")?;
    let (checked, origin, experiment) = monitor
        .run(move |monitor| {
            let checked = pr::check(&request, entity.as_deref(), monitor)?;
            let origin = match entity {
                Some(entity) => origin::of_change(&checked, &entity)?,
                None => None,
            };
            let project = origin.as_ref().map(|it| it.project.clone());
            let experiment = project.and_then(|it| Experiment::of(it, &checked));
            Ok((checked, origin, experiment))
        })
        .await?;
    let Some(candidate) = candidate else {
        return Ok((checked, None));
    };
    if let Some(why) = &checked.claim_shortfall {
        let memory = Candidate::unproved(why);
        return Ok((checked, Some(memory)));
    }
    let (verdict, experiment) = (
        checked.report.verdict.unwrap_or(Verdict::NoAssertions),
        experiment.map(|it| serde_json::json!(it)),
    );
    let evidence = experiment.as_ref().map_or_else(
        || serde_json::json!(checked.report.tests).to_string(),
        ToString::to_string,
    );
    let proof = Proof {
        verdict,
        digest: digest::of_parts(&[&evidence, &verdict.to_string()]),
        experiment,
        origin,
    };
    let memory = candidate.settle(store, proof).await;
    Ok((checked, Some(memory)))
}
