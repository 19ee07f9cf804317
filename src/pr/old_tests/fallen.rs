//! Puts the suspects before the judge, to find the old tests that really do not pass on the new code.

use std::collections::HashSet;

use super::{Suspects, excuses};
use crate::common::error::Result;
use crate::judge::facts::{Exception, Observation};
use crate::judge::rows::function_of;
use crate::judge::{Conclusion, Tally};
use crate::pr::Context;
use crate::pr::select::{Selection, Versions};
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::Item;
use crate::suite::batch::Batch;
use crate::suite::comparison::{Comparison, Retry, Seats, Version};

/// An old test that does not pass on the new code.
pub struct Fallen<'a> {
    pub test: &'a Item,
    /// As a clause.
    pub failure: String,
    pub why: Why,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Why {
    /// The code behaves differently.
    Behaviour,
    /// Something that it used has been retired.
    Interface,
    /// It fails on the base too. That is of interest only if the change edits it.
    WasFailing,
}

impl<'a> Fallen<'a> {
    pub fn of(test: &'a Item, tally: &Tally) -> Option<Self> {
        let (failure, why) = match (tally.conclusion(), &tally.variant.skipped) {
            // One that passes now and then on the new code is flaky.
            (Conclusion::Killed(failure), _) if tally.always_fails_on_variant() => {
                let is_retired = excuses::is_about_an_interface(failure);
                (
                    failure.clause().to_owned(),
                    if is_retired {
                        Why::Interface
                    } else {
                        Why::Behaviour
                    },
                )
            }
            (Conclusion::FailsOnControl(failure), _)
                if tally.variant.passed() != Some(true)
                    && !excuses::is_about_an_interface(failure) =>
            {
                (failure.clause().to_owned(), Why::WasFailing)
            }
            (Conclusion::PassesBothWays, Some(why)) if tally.variant.passed().is_none() => {
                (format!("it is skipped ({why})"), Why::Behaviour)
            }
            _ => return None,
        };
        Some(Self { test, failure, why })
    }
}

/// Here the base is the control, and the change is the fault that the old tests may notice.
pub(super) fn judge(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    versions: &Versions,
    old_items: &[Item],
    suspects: &Suspects,
) -> Result<Vec<(Item, Tally)>> {
    let (loader, base) = (versions.old_tests(context), context.change.all_undone());
    // A row whose id is new in every process is known only by its function.
    let ids: HashSet<_> = old_items.iter().map(|test| &test.id).collect();
    let functions: HashSet<_> = suspects
        .seen
        .keys()
        .filter(|id| !ids.contains(id))
        .map(|id| function_of(id))
        .collect();
    let is_suspect = |test: &&Item| {
        suspects.seen.contains_key(&test.id)
            || suspects.unloadable.contains(&test.file)
            || functions.contains(function_of(&test.id))
    };
    let mut tests: Vec<_> = old_items.iter().filter(is_suspect).collect();

    // Most suspects in a real suite fail or skip on the base too, and one run shows that.
    let held = seats.first.held.take();
    let on_base = loader.run(
        &mut seats.first.session,
        Batch::new("of the base, on the old code", &base, &tests, old_items),
        held,
    )?;
    tests.retain(|test| {
        let was_failing = selection.replaces(&test.id) && on_base.of(test).exception().is_some();
        was_failing || may_pass_on_base(on_base.of(test), suspects.seen.get(&test.id))
    });

    let new_code = context.change.tests_undone(context.workspace.listing);
    // A flaky test must never be called a regression, so an unedited one gets all the rounds.
    let chance = |test: &Item| {
        if selection.replaces(&test.id) {
            versions.old.fingerprint(test).chance
        } else {
            Chance::Runtime
        }
    };
    let comparison = Comparison {
        judged: tests.iter().map(|&test| (test, chance(test))).collect(),
        retry: Retry::UnlessKilled,
        ..Comparison::new(
            &loader,
            Version::other("of the base, on the old code", &base),
            Version::other("of the base, on the new code", &new_code),
            old_items,
        )
    };
    let tallies = comparison.conduct(&mut seats.both())?.tallies;
    Ok(tests.into_iter().cloned().zip(tallies).collect())
}

/// One that fails in another way on the base, when run alone, may only need the tests before it.
fn may_pass_on_base(on_base: &Observation, on_new_code: Option<&Observation>) -> bool {
    let kind = |error: &Exception| (error.head().types, error.places.first().cloned());
    match (
        on_base.exception(),
        on_new_code.and_then(Observation::exception),
    ) {
        (Some(alone), Some(in_suite)) => kind(alone) != kind(in_suite),
        _ => on_base.has_passed(),
    }
}
