//! An edited test that still passes everywhere may all the same notice less than it did. Both versions are
//! tried on the mutants of the code that the old one runs.

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use super::report::{Finding, Kind, Level};
use super::select::Selection;
use crate::common::error::Result;
use crate::judge::Evidence;
use crate::judge::rows::function_of;
use crate::mutation::noticing::{self, Aim, Task};
use crate::mutation::site::{self, MutantId, Site};
use crate::sandbox::project::protocol::Item;
use crate::suite::record::{Record, Scope, TestId};
use crate::suite::session::Session;

/// One mutant that is now missed is proof enough, so a sample will do.
const MOST_MUTANTS: usize = 40;
const MOST_TESTS: usize = 20;

/// `record` is of today's suite.
pub fn find(
    context: Context<'_, '_>,
    sessions: &mut [Session<'_>],
    selection: &Selection,
    record: &Record,
) -> Result<Vec<Finding>> {
    let has_lost_an_assertion = |old: &&Item| {
        let new = selection.successor_of(old).filter(|new| {
            record
                .find(&new.id)
                .is_some_and(|test| record[test].evidence == Evidence::Passed)
        });
        new.is_some_and(|new| {
            new.function.is_some() && !selection.versions.keeps_assertions(old, new)
        })
    };
    let edited: Vec<_> = selection
        .replaced
        .iter()
        .filter(has_lost_an_assertion)
        .take(MOST_TESTS)
        .collect();
    if edited.is_empty() {
        return Ok(Vec::new());
    }
    context.monitor.report(
        "Trying the old versions of the edited tests on mutants",
        0,
        0,
    );
    // The runner loads test files from the text that it is given, so the old ones need not be on disk.
    let files = edited.iter().map(|test| test.file.clone()).collect();
    let old_record = Record::take_of(
        sessions,
        Scope {
            files: Some(files),
            load: selection.versions.old_tests(context).load,
        },
    )?;
    let workspace = context.workspace;
    let run_files = workspace.listing.files.iter().filter(|file| {
        old_record.has_run(file) && workspace.layout.may_mutate(workspace.listing, file)
    });
    let (sites, _) = site::read_all(workspace.listing, run_files);

    let still_passing = edited
        .iter()
        .filter_map(|test| old_record.find(&test.id))
        .filter(|&test| old_record[test].evidence == Evidence::Passed);
    let old_tasks: Vec<_> = still_passing
        .map(|test| Task {
            test,
            mutants: sample(&sites, test, &old_record),
            aim: Aim::CountAll,
        })
        .collect();
    let by_old = noticing::try_each(sessions, &old_record, &sites, &old_tasks, context.monitor)?;

    // An assertion may have moved to another of the changed tests, so a mutant counts only if all of them miss it.
    sessions.iter_mut().try_for_each(Session::start_over)?;
    let once_noticed: BTreeSet<_> = by_old
        .iter()
        .flat_map(|noticed| noticed.mutants.keys().copied())
        .collect();
    let changed = selection
        .changed
        .iter()
        .filter_map(|test| record.find(&test.item.id))
        .filter(|&test| record[test].is_sound());
    let reached_by = |test| {
        once_noticed
            .iter()
            .copied()
            .filter(|mutant| sites[mutant.0].may_affect(test, &BTreeSet::new(), record))
            .collect()
    };
    let new_tasks: Vec<_> = changed
        .map(|test| Task {
            test,
            mutants: reached_by(test),
            aim: Aim::CountAll,
        })
        .collect();
    let by_new = noticing::try_each(sessions, record, &sites, &new_tasks, context.monitor)?;
    if by_new.iter().any(|noticed| noticed.untried > 0) {
        return Ok(Vec::new());
    }

    let mut findings = BTreeMap::new();
    for (task, noticed) in old_tasks.iter().zip(&by_old) {
        let id = &old_record[task.test].item.id;
        let missed = noticed
            .mutants
            .keys()
            .find(|mutant| by_new.iter().all(|new| !new.mutants.contains_key(mutant)));
        if let (Some(missed), Some(test)) = (
            missed,
            selection.changed.iter().find(|test| test.item.id == *id),
        ) {
            let finding = Finding::new(Level::Warning, Kind::Weakened, describe(&sites[missed.0]));
            findings
                .entry(function_of(id))
                .or_insert(finding.about_test(id, &test.item.file, test.line()));
        }
    }
    Ok(findings.into_values().collect())
}

/// Ids are hashes, so the first by id are a fair sample.
fn sample(sites: &[Site], test: TestId, record: &Record) -> BTreeSet<MutantId> {
    let mut run: Vec<_> = (0..sites.len())
        .map(MutantId)
        .filter(|mutant| sites[mutant.0].is_run_by(test, record))
        .collect();
    run.sort_by_key(|mutant| &sites[mutant.0].id);
    run.into_iter().take(MOST_MUTANTS).collect()
}

fn describe(site: &Site) -> String {
    format!(
        "This test notices less than it did. Its old version fails when {} at {}:{}, and no changed test does now. Put the stricter assertion back.",
        site.edit_in_words(),
        site.file.path,
        site.mutant.line
    )
}
