//! `claims recheck`: proves a project's stored claims again, and updates each.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::experiment::Experiment;
use super::origin;
use super::rerun::{self, Standing};
use crate::claims::Store;
use crate::claims::experiments::{Provable, Rerun};
use crate::common::digest;
use crate::common::error::{Error, Result};
use crate::common::monitor::Monitor;
use crate::judge::verdict::Verdict;
use crate::project::workspace::Options;
use crate::vcs::git::Repository;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Rechecked {
    pub id: String,
    pub claim: String,
    /// The claim's state now.
    pub state: String,
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
    /// Why the check could not run. The claim is then unchanged.
    pub error: Option<String>,
}

/// Runs the stored experiments of the project around `start`, for one claim or for all.
pub async fn recheck(
    start: PathBuf,
    id: Option<String>,
    store: Store,
    options: Options,
    monitor: Monitor,
) -> Result<Vec<Rechecked>> {
    let is_named = id.is_some();
    let claims = store.provable(id).await?;
    let place = start.clone();
    let here = Monitor::quiet()
        .run(move |_| origin::identity(&Repository::around(&place)?))
        .await?;
    let mut results = Vec::new();
    for Provable {
        id,
        claim,
        state,
        experiment: stored,
    } in claims
    {
        let experiment = stored
            .clone()
            .and_then(|it| serde_json::from_value::<Experiment>(it).ok());
        let (Some(stored), Some(experiment)) = (
            stored,
            experiment.filter(|it| it.project.matches(&here) && state != "retired"),
        ) else {
            match (is_named, state.as_str()) {
                (false, _) => continue,
                (true, "retired") => {
                    return Err(Error::Refused(format!("the claim {id} is retired")));
                }
                (true, _) => {
                    return Err(Error::Refused(format!(
                        "the claim {id} has no experiment on the project in {}",
                        start.display()
                    )));
                }
            }
        };
        let (start, options) = (start.clone(), options.clone());
        let own = Monitor {
            cancel: monitor.cancel.child_token(),
            ..monitor.clone()
        };
        results.push(
            match own
                .run(move |monitor| {
                    // This comes first, so that an edit during the run shows as a change afterwards.
                    let repository = Repository::around(&start)?;
                    let today =
                        origin::as_it_is(&repository, &experiment.folder, experiment.files())?;
                    Ok((rerun::run(&experiment, &start, &options, monitor)?, today))
                })
                .await
            {
                Ok((
                    Standing {
                        state: now,
                        verdict,
                        reason,
                    },
                    today,
                )) => {
                    let digest = digest::of_parts(&[&stored.to_string(), &verdict.to_string()]);
                    let state = store
                        .record_rerun(
                            id.clone(),
                            stored,
                            Rerun {
                                state: now,
                                reason: reason.clone(),
                                verdict,
                                digest,
                                origin: (now == "active").then_some(today),
                            },
                        )
                        .await?;
                    Rechecked {
                        id,
                        claim,
                        state,
                        verdict: Some(verdict),
                        reason: Some(reason),
                        error: None,
                    }
                }
                Err(error) => Rechecked {
                    id,
                    claim,
                    state,
                    verdict: None,
                    reason: None,
                    error: Some(error.to_string()),
                },
            },
        );
    }
    Ok(results)
}
