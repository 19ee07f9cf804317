//! `claimcheck pr`: is everything that a change does held by a test, and have the tests got weaker?
//!
//! It is a pipeline. [`change`] finds what differs from the base, [`select`] finds the tests that changed,
//! and [`compare`] has them judged with and without the change. [`old_tests`] runs the tests as they were
//! on the new code. Then, within the budget, [`whole`] brings in the rest of the suite, the change's
//! [`parts`] and its [`mutants`]. [`reading`] adds what the text alone shows, [`suggestions`] looks for the
//! missing tests, and [`decide`] turns it all into findings.

mod affected;
mod blind_spots;
pub mod change;
mod compare;
mod data;
mod decide;
pub mod diff;
mod existing_guards;
mod intent;
mod matching;
mod mutants;
mod noticing_less;
mod old_tests;
mod parts;
mod quick_first;
mod reading;
mod recording;
pub mod report;
mod reruns;
mod select;
mod still_failing;
mod strictness;
mod suggestions;
mod tried;
mod whole;

use std::path::PathBuf;
use std::thread::{Scope, scope};
use std::time::Duration;

pub use change::{Baseline, EarlierTree};
pub use intent::Author;
pub use report::Report;
pub use suggestions::Suggest;

use crate::cache::{Cache, Command};
use crate::common::error::Result;
use crate::common::monitor::{Monitor, RUN_EVENTS};
use crate::judge::verdict::Verdict;
use crate::project::copy;
use crate::project::origin::Origin;
use crate::project::settings::FailOn;
use crate::project::workspace::{Options, Workspace};
use crate::suite::comparison::Seats;
use change::{Change, Found};
use decide::{Circumstances, Facts, Peripheral};
use recording::Recording;
use select::Versions;
use strictness::Strictness;

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A folder in the project.
    pub start: PathBuf,
    pub base: Baseline,
    pub author: Author,
    /// For all that comes after the verdict on the changed tests. Zero leaves that out.
    pub budget: Option<Duration>,
    pub suggest: Suggest,
    pub options: Options,
}

pub struct Checked {
    pub report: Report,
    pub found: Found,
    /// What the settings ask for.
    pub fail_on: FailOn,
    /// Why the result does not prove the claim, if one was made and it does not.
    pub claim_shortfall: Option<String>,
}

impl Checked {
    /// The report, with what a page needs and an assistant does not.
    pub fn report_for_people(&self) -> Report {
        Report {
            origin: Some(Origin::of(&self.found.listing, &self.found.layout.folder)),
            diff: diff::of(&self.found),
            ..self.report.clone()
        }
    }

    /// The suggested tests, for `git apply`.
    pub fn patch(&self) -> Vec<u8> {
        let of_parts = self.report.findings.iter().flat_map(|it| &it.suggestion);
        let of_gaps = self.report.gaps.iter().flat_map(|it| &it.suggestion);
        crate::suggest::patch(&self.found.listing, "", of_parts.chain(of_gaps))
    }
}

/// How much to do after the verdict on the changed tests.
#[derive(Clone, Copy)]
struct Extent {
    budget: Duration,
    suggest: Suggest,
}

/// What every stage works on.
#[derive(Clone, Copy)]
struct Context<'a, 'w> {
    workspace: &'w Workspace<'w>,
    cache: &'a Cache<'w>,
    change: &'a Change,
    monitor: &'a Monitor,
}

/// `claimed` is what a claim that comes with the change is about, such as a function's name.
pub fn check(request: &Request, claimed: Option<&str>, monitor: &Monitor) -> Result<Checked> {
    monitor.report("Finding the change", 0, 0);
    let mut found = change::find(request)?;
    found.change.description.has_claim = claimed.is_some();
    let strictness = Strictness::of(&found);
    let budget = request.budget.unwrap_or(strictness.budget);
    let has_work = found.change.edits_a_test(&found.listing, &found.layout)
        || (found.change.may_affect_tests(&found.layout) && !budget.is_zero());
    let mut facts = if has_work {
        gather_facts(&mut found, request, budget, monitor)?
    } else {
        Facts {
            parts: parts::split(&found.change, &found.listing),
            peripheral: Peripheral::of(&found.change, &found.listing, &found.layout),
            ..Facts::default()
        }
    };
    facts.remarks.extend(reading::edits_to_our_settings(&found));
    facts.remarks.extend(reading::idle_marks(&found));
    let circumstances = Circumstances::of(&found);
    let report = decide::report(&found.change, &facts, &circumstances);
    let claim_shortfall =
        claimed.and_then(|entity| decide::claim_shortfall(&report, &facts.parts, entity));
    Ok(Checked {
        report,
        found,
        fail_on: strictness.fail_on,
        claim_shortfall,
    })
}

/// A large project's copies link to most of its folders. If a test then fails, it may have needed to
/// write there, so everything is run again on whole copies.
fn gather_facts(
    found: &mut Found,
    request: &Request,
    budget: Duration,
    monitor: &Monitor,
) -> Result<Facts> {
    let Found {
        change,
        listing,
        layout,
    } = found;
    let mut workspace = Workspace::new(listing, layout, &request.options, monitor)?;
    let test_files = affected::files(&workspace, change.tests.keys());
    workspace.share(copy::shareable(
        listing,
        change.rest.keys().chain(&test_files),
    ));
    let extent = Extent {
        budget,
        suggest: request.suggest,
    };
    let facts = run_in(&workspace, change, extent, monitor);

    let has_trouble = |facts: &Facts| {
        facts
            .tests
            .iter()
            .any(|test| matches!(test.verdict, Verdict::BrokenTest | Verdict::Rejected))
    };
    if workspace.is_sharing()
        && !monitor.cancel.is_cancelled()
        && facts.as_ref().map_or(true, has_trouble)
    {
        tracing::debug!(target: RUN_EVENTS, "Starting again on whole copies, in case a test must write to a linked folder");
        let workspace = Workspace::new(listing, layout, &request.options, monitor)?;
        return run_in(&workspace, change, extent, monitor);
    }
    facts
}

fn run_in(
    workspace: &Workspace<'_>,
    change: &mut Change,
    extent: Extent,
    monitor: &Monitor,
) -> Result<Facts> {
    // The changed tests never come from the cache, and with no budget there is nothing else.
    let cache = match extent.budget.is_zero() {
        true => Cache::default(),
        false => Cache::open(workspace, Command::Pr)?,
    };
    scope(|threads| run_stages(threads, workspace, &cache, change, extent, monitor))
}

fn run_stages<'s, 'w: 's>(
    threads: &'s Scope<'s, '_>,
    workspace: &'w Workspace<'w>,
    cache: &'s Cache<'w>,
    change: &mut Change,
    extent: Extent,
    monitor: &Monitor,
) -> Result<Facts> {
    let mut seats = Seats::new(workspace)?;
    let context = Context {
        workspace,
        cache,
        change,
        monitor,
    };
    let versions = Versions::of_the_change(context);
    let has_data_changed = !data::changed(context, &versions.new).is_empty();
    let (mut recording, mut record) = (None, None);
    if has_data_changed || !extent.budget.is_zero() {
        let started = recording.insert(Recording::start(threads, workspace, cache)?);
        if has_data_changed {
            monitor.report("Finding the tests that use the changed data", 0, 0);
            record = Some(started.wait(&monitor.cancel)?);
        }
    }
    let selection = select::changed_tests(context, &mut seats, versions, record)?;
    let compared = compare::with_and_without(context, &mut seats, &selection)?;

    // Whatever the tests import or read is code, whatever its name.
    change.count_as_code(workspace.listing, |path| compared.files_used.contains(path));
    let context = Context {
        workspace,
        cache,
        change,
        monitor,
    };
    let described = compare::describe(context, &selection, &compared.tallies);
    let of_edited_tests = old_tests::edited(context, &mut seats, &selection, &described)?;
    let (whole, remainder) = whole::judge(
        context,
        seats,
        recording,
        &selection,
        &described,
        extent.budget,
    )?;

    let remarks = reading::remarks(context, &selection, &whole.existing.guards);
    let revised = described
        .ran
        .iter()
        .zip(&whole.mutants.by_test)
        .map(|(test, tried)| tried.revise(test.report.clone()));
    let tests = selection
        .unloadable
        .iter()
        .cloned()
        .chain(revised)
        .chain(whole.existing.guards)
        .chain(whole.broken_by_a_fixture);
    let mut facts = Facts {
        peripheral: Peripheral::of(change, workspace.listing, workspace.layout),
        tests: tests.collect(),
        skipped: [selection.skipped_files.clone(), described.skipped].concat(),
        skipped_a_new_test: described.skipped_a_new_test || !selection.skipped_files.is_empty(),
        no_existing_test_needs_it: whole.existing.none_needs_the_change,
        casualties: [of_edited_tests, whole.screening.casualties].concat(),
        unrun_tests: whole.screening.left,
        remarks: [
            remarks,
            Vec::from_iter(whole.still_failing),
            whole.noticing_less,
        ]
        .concat(),
        parts: whole.parts,
        unloaded: whole.unloaded,
        gaps: whole.mutants.gaps,
        gap_mutants: whole
            .mutants
            .unnoticed
            .iter()
            .map(|it| (it.id.clone(), it.mutant.clone()))
            .collect(),
        untried: whole.mutants.untried,
        notes: [whole.notes, whole.mutants.notes].concat(),
    };
    let wants_suggestions = extent.suggest == Suggest::Always || !described.ran.is_empty();
    if let Some(remainder) = remainder.filter(|_| wants_suggestions) {
        suggestions::add(context, remainder, &whole.mutants.unnoticed, &mut facts)?;
    }
    Ok(facts)
}
