//! Runs a claim's stored experiment on the project as it is now.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::experiment::{Experiment, Identity};
use crate::claims::Store;
use crate::claims::experiments::{Provable, Rerun};
use crate::common::digest;
use crate::common::error::{Context, Error, Result};
use crate::common::monitor::Monitor;
use crate::common::text::brief;
use crate::judge::evidence::function_of;
use crate::judge::verdict::Verdict;
use crate::pr::compare::Comparison;
use crate::pr::side::Tests;
use crate::pr::suite::Suite;
use crate::project::copy::Overlay;
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::workspace::{Options, Workspace};
use crate::suite::session::Session;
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
        .run(move |_| Ok(Identity::of(&Repository::around(&place)?)))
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
                .run(move |monitor| run(&experiment, &start, &options, monitor))
                .await
            {
                Ok((now, verdict, reason)) => {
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

/// The claim's new state, with the verdict and the reason behind it.
fn run(
    experiment: &Experiment,
    start: &Path,
    options: &Options,
    monitor: &Monitor,
) -> Result<(&'static str, Verdict, String)> {
    monitor.report("Proving a claim again", 0, 0);
    let mut listing = Listing::of_repository(&Repository::around(start)?)?;
    options.adjust(&mut listing, &experiment.folder, |_| false)?;
    let gone = || {
        Ok((
            "stale",
            Verdict::Rejected,
            "The tests that guarded it are gone.".to_owned(),
        ))
    };
    let files: BTreeSet<_> = experiment
        .tests
        .iter()
        .map(|test| test.file.clone())
        .filter(|file| listing.files.contains(file))
        .collect();
    if files.is_empty()
        || files
            .iter()
            .any(|file| !Path::new(file).starts_with(&experiment.folder))
    {
        return gone();
    }
    let layout = Layout::read(&listing, &experiment.folder)?;
    let workspace = Workspace::new(&listing, &layout, options, monitor)?;
    let suite = Suite::read(&workspace, &files, &Overlay::new());
    let tests = Tests::new(
        &workspace,
        &suite,
        Some(&files),
        experiment.new_names.clone(),
    );
    let mut sessions = [Session::new(&workspace, 1)?, Session::new(&workspace, 2)?];
    let loaded = tests.collect(&mut sessions[1], &Overlay::new())?;
    if let Some((file, error)) = loaded.uncollectable.first() {
        return Err(brief(&error.head().summary(), 300))
            .or_fail(format!("{file} cannot be collected"));
    }
    let collected = loaded
        .collection
        .clone()
        .ok_or_else(|| loaded.why_not_collected())?
        .items;
    // A new parameter row renumbers the others, so every row of a guarding function runs.
    let functions: BTreeSet<_> = experiment
        .tests
        .iter()
        .map(|test| function_of(&test.id))
        .collect();
    let judged: Vec<_> = collected
        .iter()
        .filter(|item| functions.contains(function_of(&item.id)))
        .map(|item| (item, suite.makeup(item).chance))
        .collect();
    let undo = experiment.undo(&listing);
    let comparison = Comparison {
        tests: &tests,
        undo: undo.as_ref().ok(),
        collected: &collected,
        judged,
    };
    let records = comparison.conduct(&mut sessions, vec![Default::default(), loaded])?;
    let results = comparison
        .judged
        .iter()
        .zip(&records)
        .map(|((item, _), record)| (record.tally.finding().verdict(), item, record));
    // A failure outweighs a denial elsewhere, since it may be the bug.
    let Some((verdict, item, record)) =
        results.min_by_key(|(verdict, _, record)| (record.with_fix != Some(false), *verdict))
    else {
        return gone();
    };
    let about = format!("{}: {}", item.id, record.explain("fix"));
    match (verdict, undo) {
        _ if record.with_fix == Some(false) => Ok((
            "contradicted",
            Verdict::BrokenTest,
            format!("The bug may be back. {about}"),
        )),
        (Verdict::Rejected, _) => Err(Error::Failed(about)),
        _ if record.with_fix.is_none() => Ok(("stale", verdict, about)),
        (_, Err(file)) => Ok((
            "stale",
            Verdict::Rejected,
            format!(
                "The tests pass, but the patch that undoes the fix no longer applies to {file}."
            ),
        )),
        (Verdict::Killed, _) => Ok(("active", verdict, about)),
        _ => Ok((
            "stale",
            verdict,
            format!("The tests no longer notice when the fix is undone. {about}"),
        )),
    }
}
