//! `claimcheck pr`: do the tests in a change guard it?
//!
//! It is a pipeline, and each stage returns a value: [`change`] finds what differs from the base,
//! [`select`] finds the tests that changed, [`compare`] has them judged with and without the change,
//! [`mutants`] tries what the base cannot show, and [`decide`] turns it all into findings.

mod affected;
pub mod change;
mod compare;
mod data;
mod decide;
mod intent;
mod matching;
mod mutants;
pub mod report;
mod select;
mod tried;

use std::path::PathBuf;
use std::time::Duration;

pub use report::Report;

use crate::common::error::Result;
use crate::common::monitor::{Monitor, RUN_EVENTS};
use crate::judge::verdict::Verdict;
use crate::project::copy;
use crate::project::workspace::{Options, Workspace};
use crate::suite::comparison::Seats;
use change::{Change, Found};
use decide::Facts;

const USUAL_BUDGET: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A folder in the project.
    pub start: PathBuf,
    pub base: Option<String>,
    /// For the mutation stage. Zero leaves it out.
    pub budget: Option<Duration>,
    pub options: Options,
}

pub struct Checked {
    pub report: Report,
    pub found: Found,
}

/// What every stage works on.
#[derive(Clone, Copy)]
struct Context<'a, 'w> {
    workspace: &'w Workspace<'w>,
    change: &'a Change,
    monitor: &'a Monitor,
}

pub fn check(request: &Request, monitor: &Monitor) -> Result<Checked> {
    monitor.report("Finding the change", 0, 0);
    let mut found = change::find(&request.start, request.base.as_deref(), &request.options)?;
    let changes_a_test = found
        .change
        .tests
        .keys()
        .any(|path| !found.layout.is_settings(path));
    let facts = if changes_a_test {
        gather_facts(&mut found, request, monitor)?
    } else {
        Facts::default()
    };
    Ok(Checked {
        report: decide::report(&found.change, facts),
        found,
    })
}

/// A large project's copies link to most of its folders. If a test then fails, it may have needed to
/// write there, so everything is run again on whole copies.
fn gather_facts(found: &mut Found, request: &Request, monitor: &Monitor) -> Result<Facts> {
    let Found {
        change,
        listing,
        layout,
    } = found;
    let budget = request
        .budget
        .or(layout.settings.budget())
        .unwrap_or(USUAL_BUDGET);
    let mut workspace = Workspace::new(listing, layout, &request.options, monitor)?;
    let test_files = affected::files(&workspace, change.tests.keys());
    workspace.share(copy::shareable(
        listing,
        change.rest.keys().chain(&test_files),
    ));
    let facts = run_stages(&workspace, change, budget, monitor);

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
        return run_stages(
            &Workspace::new(listing, layout, &request.options, monitor)?,
            change,
            budget,
            monitor,
        );
    }
    facts
}

fn run_stages<'w>(
    workspace: &'w Workspace<'w>,
    change: &mut Change,
    budget: Duration,
    monitor: &Monitor,
) -> Result<Facts> {
    let mut seats = Seats::new(workspace)?;
    let context = Context {
        workspace,
        change,
        monitor,
    };
    let mut selection = select::changed_tests(context, &mut seats)?;
    let record = selection.record.take();
    let compared = compare::with_and_without(context, &mut seats, &selection)?;

    // Whatever the tests import or read is code, whatever its name.
    change.count_as_code(workspace.listing, |path| compared.files_used.contains(path));
    let context = Context {
        workspace,
        change,
        monitor,
    };
    let described = compare::describe(context, &selection, &compared.tallies);
    let loosened = compare::loosened(context, &mut seats, &selection, &described)?;
    let mutated = mutants::stage(context, seats, record, &described.ran, budget)?;

    let tests = described
        .ran
        .into_iter()
        .zip(&mutated.by_test)
        .map(|(test, tried)| tried.revise(test.report));
    Ok(Facts {
        tests: selection.unloadable.iter().cloned().chain(tests).collect(),
        skipped_a_new_test: described.skipped_a_new_test || !selection.skipped_files.is_empty(),
        skipped: [selection.skipped_files.clone(), described.skipped].concat(),
        loosened,
        gaps: mutated.gaps,
        untried: mutated.untried,
        notes: mutated.notes,
        code_changed: change.has_code(),
        claims_a_fix: change.claims_a_fix,
        dependencies_changed: !change.dependencies.is_empty(),
        doctests_changed: change.touches_doctests(workspace.listing),
        settings_changed: change
            .tests
            .keys()
            .any(|path| workspace.layout.is_settings(path)),
    })
}
