//! The second stage: has the changed tests judged with and without the change.

use std::collections::{BTreeSet, HashMap};

use super::Context;
use super::change::text_of;
use super::matching::Selected;
use super::report::{Against, Skipped, TestReport};
use super::select::Selection;
use crate::common::error::Result;
use crate::common::text::list;
use crate::judge::verdict::{Cause, Verdict};
use crate::judge::{Conclusion, Tally};
use crate::project::copy::Overlay;
use crate::project::paths::file_name;
use crate::python::chance::{self, Chance};
use crate::python::{Module, changes, statements_in_scope, with_module};
use crate::sandbox::policy::Luck;
use crate::suite::comparison::{Compared, Comparison, Seats, Version};

/// A changed test that has run.
pub struct RanTest<'a> {
    pub selected: &'a Selected,
    pub report: TestReport,
}

#[derive(Default)]
pub struct Described<'a> {
    pub ran: Vec<RanTest<'a>>,
    pub skipped: Vec<Skipped>,
    /// A new test was skipped on either side, and may be the guard.
    pub skipped_a_new_test: bool,
    /// Of every changed test, by its id.
    pub tallies: HashMap<&'a str, (&'a Selected, &'a Tally)>,
}

pub fn with_and_without(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
) -> Result<Compared> {
    context.monitor.report("Running the changed tests", 0, 0);
    let of_code = chance_in_the_change(context);
    let (loader, undone) = (
        selection.versions.new_tests(context),
        context.change.code_undone(context.workspace.listing),
    );
    let (control, variant) = (
        Version::as_it_is("with the change"),
        Version::other("without the change", &undone),
    );
    let comparison = Comparison {
        older_set_ups: &older_set_ups(context),
        judged: selection
            .changed
            .iter()
            .map(|test| (&test.item, test.fingerprint.chance.max(of_code)))
            .collect(),
        ..Comparison::new(&loader, control, variant, &selection.new_items)
    };
    comparison.conduct(&mut seats.both())
}

/// What to take back, from the least to the most, if the base does not load with today's tests.
fn older_set_ups(
    Context {
        workspace, change, ..
    }: Context<'_, '_>,
) -> Vec<Overlay> {
    let those = |is_wanted: &dyn Fn(&str) -> bool| -> Overlay {
        change
            .tests
            .clone()
            .into_iter()
            .filter(|(path, _)| is_wanted(path))
            .collect()
    };
    let settings = those(&|path| workspace.layout.is_settings(path));
    let conftests = those(&|path| file_name(path) == "conftest.py");
    let both = settings
        .clone()
        .into_iter()
        .chain(conftests.clone())
        .collect();
    match (settings.is_empty(), conftests.is_empty()) {
        (true, true) => Vec::new(),
        (false, false) => vec![settings, conftests, both],
        _ => vec![both],
    }
}

/// The part that chance may play in the functions that the change touches.
fn chance_in_the_change(
    Context {
        workspace, change, ..
    }: Context<'_, '_>,
) -> Chance {
    let mut most = Chance::None;
    for path in change
        .acting_differently
        .iter()
        .filter(|path| path.ends_with(".py"))
    {
        let old = text_of(change.rest[path].as_ref()).unwrap_or_default();
        let new = workspace.listing.read_text(path).unwrap_or_default();
        for (text, other) in [(&old, &new), (&new, &old)] {
            let lines = changes::changed_lines(other, text);
            most = most.max(
                with_module(text, |module| {
                    chance_at(module, &lines, &workspace.policy.luck)
                })
                .unwrap_or_default(),
            );
        }
    }
    most
}

/// In the functions, methods and other top-level statements that hold any of `lines`.
fn chance_at(module: &Module<'_>, lines: &BTreeSet<u32>, luck: &Luck) -> Chance {
    let members =
        statements_in_scope(module.body)
            .into_iter()
            .flat_map(|statement| match statement.as_class_def_stmt() {
                Some(class) => &class.body,
                None => std::slice::from_ref(statement),
            });
    let touched = members.filter(|member| lines.range(module.lines(member)).next().is_some());
    touched
        .map(|member| chance::of(std::slice::from_ref(member), luck))
        .max()
        .unwrap_or_default()
}

pub fn describe<'a>(
    context: Context<'_, '_>,
    selection: &'a Selection,
    tallies: &'a [Tally],
) -> Described<'a> {
    let mut described = Described::default();
    for (selected, tally) in selection.changed.iter().zip(tallies) {
        described
            .tallies
            .insert(&selected.item.id, (selected, tally));
        // A shared fixture has changed, and makes no difference to this test.
        if selected.is_changed_by_fixture && tally.verdict().passes_both_ways() {
            continue;
        }
        let never_ran = tally.control.passed().is_none()
            && !matches!(tally.conclusion(), Conclusion::Unknown(_));
        let skipped = tally.control.skipped.clone().filter(|_| never_ran);
        described.skipped_a_new_test |=
            selected.is_new && (skipped.is_some() || tally.variant.skipped.is_some());
        match skipped {
            Some(reason) => described.skipped.push(Skipped {
                id: selected.item.id.clone(),
                file: selected.item.file.clone(),
                line: selected.line(),
                reason,
            }),
            None => described.ran.push(RanTest {
                selected,
                report: report_on(context, selected, tally),
            }),
        }
    }
    described
}

pub fn report_on(
    Context { change, .. }: Context<'_, '_>,
    test: &Selected,
    tally: &Tally,
) -> TestReport {
    let not_undone = match (&change.compiled[..], change.code.is_empty()) {
        ([], true) => &change.dependencies[..],
        (compiled, _) => compiled,
    };
    let (verdict, reason) = if tally.verdict().passes_both_ways() && !not_undone.is_empty() {
        let files = list(not_undone);
        let reason = format!(
            "It passes, but the change to {files} cannot be undone by copying files, so there is nothing to compare with."
        );
        (Verdict::Rejected, reason)
    } else {
        (tally.verdict(), tally.explain("change"))
    };
    // A test of a new name fails on the base whatever it asserts, and a change of tests alone has no broken version.
    let killed_by = tally.conclusion().killed_by();
    let needs_mutants = killed_by == Some(Cause::MissingName)
        || (verdict.passes_both_ways() && change.code.is_empty());
    TestReport {
        against: if needs_mutants {
            Against::Mutants
        } else {
            Against::Change
        },
        killed_by,
        with_fix: tally.control.passed(),
        without_fix: tally.variant.passed(),
        assertions_run: tally.assertions,
        rounds: tally.rounds,
        new: test.is_new,
        is_doctest: test.item.doctest_line.is_some(),
        ..TestReport::new(&test.item.id, &test.item.file, test.line(), verdict, reason)
    }
}
