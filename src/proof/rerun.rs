//! Runs one stored experiment on the project as it is now.

use std::collections::BTreeSet;
use std::path::Path;

use super::experiment::Experiment;
use crate::common::error::{Context, Error, Result};
use crate::common::monitor::Monitor;
use crate::common::text::brief;
use crate::judge::Tally;
use crate::judge::rows::function_of;
use crate::judge::verdict::Verdict;
use crate::project::copy::Overlay;
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::workspace::{Options, Workspace};
use crate::suite::batch::Loader;
use crate::suite::comparison::{Comparison, Seats, Version};
use crate::suite::test_files::TestFiles;
use crate::vcs::git::Repository;

/// What the claim becomes, with the verdict and the reason behind it.
pub struct Standing {
    pub state: &'static str,
    pub verdict: Verdict,
    pub reason: String,
}

impl Standing {
    fn stale(verdict: Verdict, reason: String) -> Self {
        Self {
            state: "stale",
            verdict,
            reason,
        }
    }

    fn of_missing_tests() -> Self {
        Self::stale(
            Verdict::Rejected,
            "The tests that guarded it are gone.".into(),
        )
    }
}

/// An error means that the check could not run, and the claim must stay as it is.
pub fn run(
    experiment: &Experiment,
    start: &Path,
    options: &Options,
    monitor: &Monitor,
) -> Result<Standing> {
    monitor.report("Proving a claim again", 0, 0);
    let mut listing = Listing::of_repository(&Repository::around(start)?)?;
    options.adjust(&mut listing, &experiment.folder, |_| false)?;
    let files = experiment.tests.iter().map(|test| test.file.clone());
    let files: BTreeSet<_> = files.filter(|file| listing.files.contains(file)).collect();
    if files.is_empty()
        || files
            .iter()
            .any(|file| !Path::new(file).starts_with(&experiment.folder))
    {
        return Ok(Standing::of_missing_tests());
    }
    let layout = Layout::read(&listing, &experiment.folder)?;
    let workspace = Workspace::new(&listing, &layout, options, monitor)?;
    let undo = experiment.undo(&listing);
    let results = judge_guards(&workspace, experiment, &files, undo.as_ref().ok())?;
    // A failure outweighs a denial elsewhere, since it may be the bug.
    let precedence =
        |(_, tally): &&(String, Tally)| (tally.control.passed() != Some(false), tally.verdict());
    match results.iter().min_by_key(precedence) {
        Some((test, tally)) => standing(test, tally, undo.err()),
        None => Ok(Standing::of_missing_tests()),
    }
}

/// Each guarding test's id, with its tally.
fn judge_guards<'w>(
    workspace: &'w Workspace<'w>,
    experiment: &Experiment,
    files: &BTreeSet<String>,
    undo: Option<&Overlay>,
) -> Result<Vec<(String, Tally)>> {
    let test_files = TestFiles::read(workspace, files, &Overlay::new());
    let loader = Loader::new(
        workspace,
        &test_files,
        Some(files),
        experiment.new_names.clone(),
    );
    let mut seats = Seats::new(workspace)?;
    let loaded = loader.collect(
        &mut seats.first.session,
        &Overlay::new(),
        "the tests that guard the claim",
    )?;
    let collected = loaded
        .collection
        .clone()
        .ok_or_else(|| loaded.error(&loader.sources()))?
        .items;
    if let Some(first) = loaded.load_errors.first() {
        return Err(brief(&first.error.head().summary(), 300))
            .or_fail(format!("{} cannot be collected", first.file));
    }
    seats.first.held = Some(loaded);
    // A new parameter row renumbers the others, so every row of a guarding function runs.
    let functions: BTreeSet<_> = experiment
        .tests
        .iter()
        .map(|test| function_of(&test.id))
        .collect();
    let guards = collected
        .iter()
        .filter(|item| functions.contains(function_of(&item.id)));
    let nothing = Overlay::new();
    let variant = Version::other("with the fix undone", undo.unwrap_or(&nothing));
    let comparison = Comparison {
        judged: guards
            .clone()
            .map(|item| (item, test_files.fingerprint(item).chance))
            .collect(),
        ..Comparison::new(
            &loader,
            Version::as_it_is("as the project is"),
            variant,
            &collected,
        )
    };
    Ok(guards
        .map(|item| item.id.clone())
        .zip(comparison.conduct(&mut seats.both())?.tallies)
        .collect())
}

/// `unpatched` is a file to which the patch that undoes the fix no longer applies.
fn standing(test: &str, tally: &Tally, unpatched: Option<&str>) -> Result<Standing> {
    let (verdict, about) = (tally.verdict(), format!("{test}: {}", tally.explain("fix")));
    Ok(match (tally.control.passed(), unpatched) {
        (Some(false), _) => Standing {
            state: "contradicted",
            verdict: Verdict::BrokenTest,
            reason: format!("The bug may be back. {about}"),
        },
        _ if verdict == Verdict::Rejected => return Err(Error::Failed(about)),
        (None, _) => Standing::stale(verdict, about),
        (_, Some(file)) => {
            let reason = format!(
                "The tests pass, but the patch that undoes the fix no longer applies to {file}."
            );
            Standing::stale(Verdict::Rejected, reason)
        }
        _ if verdict == Verdict::Killed => Standing {
            state: "active",
            verdict,
            reason: about,
        },
        _ => Standing::stale(
            verdict,
            format!("The tests no longer notice when the fix is undone. {about}"),
        ),
    })
}
