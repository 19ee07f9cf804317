//! The honest reasons for which an old test can fail on the new code and be gone or changed.

use std::collections::{BTreeSet, HashMap};

use super::{Revision, Silencing};
use crate::common::error::Result;
use crate::judge::verdict::Cause;
use crate::judge::{Failure, Raised};
use crate::pr::Context;
use crate::pr::compare::RanTest;
use crate::pr::matching::adds_columns;
use crate::pr::select::{Selection, Versions};
use crate::project::copy::Overlay;
use crate::python::test_edits;
use crate::sandbox::project::protocol::{Item, Watch};
use crate::suite::batch::{Batch, Loader, Observations};
use crate::suite::comparison::Seats;

/// Python's words for a call that no longer fits its function or class.
const CHANGED_SIGNATURE: [&str; 7] = [
    "positional argument",
    "keyword argument",
    "keyword-only argument",
    "positional-only argument",
    "multiple values for argument",
    "takes no arguments",
    "instantiate abstract class",
];
const DEPRECATION: [&str; 3] = ["Deprecat", "FutureWarning", "RemovedIn"];

/// Whether a test fails only because an interface was retired: a name removed, a signature changed, or a
/// deprecation warning that is new or gone.
pub fn is_about_an_interface(failure: &Failure) -> bool {
    failure.cause() == Cause::MissingName || failure.raised().is_some_and(tells_of_a_retirement)
}

fn tells_of_a_retirement(raised: &Raised) -> bool {
    let (class, message) = (raised.class.as_str(), &raised.message);
    // A call that goes wrong inside the code is a fault of the code's.
    let is_the_tests_call = raised.is_in_test;
    let names_a_deprecation = |text: &str| DEPRECATION.iter().any(|word| text.contains(word));
    match class {
        "TypeError" => {
            is_the_tests_call
                && CHANGED_SIGNATURE
                    .iter()
                    .any(|words| message.contains(words))
        }
        "ImportError" => is_the_tests_call,
        "Failed" | "AssertionError" => {
            (message.contains("DID NOT WARN") || message.contains("not triggered"))
                && names_a_deprecation(message)
        }
        _ => names_a_deprecation(class),
    }
}

/// Gathers the weakened tests that may have an excuse, so that they can all be run together.
pub struct Excuses<'a, 'w> {
    context: Context<'a, 'w>,
    versions: &'a Versions,
    old_items: &'a [Item],
    selection: &'a Selection,
    deleted: Vec<Item>,
    /// Old tests whose successors still have every assertion, with those successors.
    keeping_assertions: Vec<(Item, Item)>,
}

impl<'a, 'w> Excuses<'a, 'w> {
    pub fn new(
        context: Context<'a, 'w>,
        versions: &'a Versions,
        old_items: &'a [Item],
        selection: &'a Selection,
    ) -> Self {
        Self {
            context,
            versions,
            old_items,
            selection,
            deleted: Vec::new(),
            keeping_assertions: Vec::new(),
        }
    }

    pub fn consider(&mut self, old: &Item, silencing: &Silencing, successor: Option<&Item>) {
        match (silencing, successor) {
            (Silencing::Deleted, _) => self.deleted.push(old.clone()),
            (Silencing::Loosened { .. }, Some(new))
                if self.selection.judges(&new.id)
                    && self.selection.versions.keeps_assertions(old, new) =>
            {
                self.keeping_assertions.push((old.clone(), new.clone()));
            }
            _ => {}
        }
    }

    /// By the old test's id.
    pub fn find(
        &self,
        seats: &mut Seats<'_>,
        tests: &[RanTest<'_>],
    ) -> Result<HashMap<String, Revision>> {
        let is_guard = |test: &&RanTest<'_>| test.report.is_guard() && !self.deleted.is_empty();
        let guards: Vec<_> = tests
            .iter()
            .filter(is_guard)
            .map(|test| &test.selected.item)
            .collect();
        if guards.is_empty() && self.keeping_assertions.is_empty() {
            return Ok(HashMap::new());
        }
        let Self {
            context,
            versions,
            old_items,
            selection,
            ..
        } = *self;
        let (old_kept, new_kept): (Vec<_>, Vec<_>) = self
            .keeping_assertions
            .iter()
            .map(|(old, new)| (old, new))
            .unzip();
        let all_old: Vec<_> = self
            .deleted
            .iter()
            .chain(old_kept.iter().copied())
            .collect();
        let all_new: Vec<_> = guards
            .iter()
            .copied()
            .chain(
                new_kept
                    .into_iter()
                    .filter(|new| guards.iter().all(|it| it.id != new.id)),
            )
            .collect();
        let (old_tests, new_tests) = (
            versions.old_tests(context),
            selection.versions.new_tests(context),
        );
        let on_base = calls(
            seats,
            &old_tests,
            &context.change.all_undone(),
            &all_old,
            old_items,
        )?;
        let on_new_code = calls(
            seats,
            &old_tests,
            &context.change.tests_undone(context.workspace.listing),
            &old_kept,
            old_items,
        )?;
        let today = calls(
            seats,
            &new_tests,
            &Overlay::new(),
            &all_new,
            &selection.new_items,
        )?;

        let mut excused = HashMap::new();
        for old in &self.deleted {
            let inputs = &on_base.trace(old).inputs;
            if let Some(guard) = guards
                .iter()
                .find(|guard| !inputs.is_empty() && inputs.is_subset(&today.trace(guard).inputs))
            {
                excused.insert(old.id.clone(), Revision::Successor(guard.id.clone()));
            }
        }
        for (old, new) in &self.keeping_assertions {
            // What it runs on only one version is the change itself, or the way to its failure.
            let essential: BTreeSet<_> =
                &on_base.trace(old).functions & &on_new_code.trace(old).functions;
            if on_base.of(old).has_passed()
                && today.of(new).has_passed()
                && essential.is_subset(&today.trace(new).functions)
                && today.of(new).assertions >= on_base.of(old).assertions
            {
                excused.insert(old.id.clone(), Revision::SetUp);
            }
        }
        Ok(excused)
    }
}

fn calls(
    seats: &mut Seats<'_>,
    loader: &Loader<'_>,
    overlay: &Overlay,
    tests: &[&Item],
    collected: &[Item],
) -> Result<Observations> {
    let batch = Batch {
        watch: Watch::Calls,
        ..Batch::new("to see what they call", overlay, tests, collected)
    };
    loader.run(&mut seats.first.session, batch, None)
}

impl Versions {
    /// Whether every assertion of `old` is still there and as sure to run, in its helpers too, with no new mark.
    pub fn keeps_assertions(&self, old: &Item, new: &Item) -> bool {
        let (Some((old_file, name)), Some((new_file, _))) = (&old.function, &new.function) else {
            return false;
        };
        (old.parameters == new.parameters || adds_columns(old, new))
            && matches!(
                test_edits::loss(
                    &self.old.texts_from(old_file),
                    &self.new.texts_from(new_file),
                    name
                ),
                Ok(None)
            )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_retired_name_signature_or_deprecation_is_about_an_interface() {
        let in_test = |class: &str, message: &str| Raised {
            class: class.into(),
            message: message.into(),
            is_in_test: true,
        };
        let in_code = |class, message| Raised {
            is_in_test: false,
            ..in_test(class, message)
        };
        let lacking = "f() missing 1 required positional argument: 'b'";
        let no_warning = |class| format!("DID NOT WARN. No warnings of type (<class '{class}'>,)");
        for raised in [
            in_test("TypeError", lacking),
            in_code("DeprecationWarning", "use g"),
            in_test("Failed", &no_warning("DeprecationWarning")),
        ] {
            assert!(tells_of_a_retirement(&raised), "{raised:?}");
        }
        for raised in [
            in_code("TypeError", lacking),
            in_test("TypeError", "unsupported operand"),
            in_test("Failed", &no_warning("UserWarning")),
            in_test("AssertionError", "'Deprecated' != 'x'"),
            in_test(
                "AttributeError",
                "'NoneType' object has no attribute 'size'",
            ),
        ] {
            assert!(!tells_of_a_retirement(&raised), "{raised:?}");
        }
    }
}
