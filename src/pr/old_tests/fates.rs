//! Puts the suspects before the judge, and finds what has become of each casualty today.

use std::collections::{HashMap, HashSet};

use super::excuses::{self, Excuses};
use super::{Casualty, Fate, Revision, Silencing, Suspects};
use crate::common::error::Result;
use crate::judge::facts::{Exception, Observation};
use crate::judge::rows::function_of;
use crate::judge::{Conclusion, Failure, Tally};
use crate::pr::Context;
use crate::pr::compare::RanTest;
use crate::pr::select::{Selection, Versions};
use crate::project::copy::Overlay;
use crate::python::chance::Chance;
use crate::sandbox::project::protocol::Item;
use crate::suite::batch::Batch;
use crate::suite::comparison::{Comparison, Retry, Seats, Version};

/// An old test that does not pass on the new code.
struct Fallen {
    test: Item,
    failure: String,
    /// It fails only because something that it used has been retired.
    is_about_an_interface: bool,
    /// It fails on the base too. That is of interest only if the change edits it.
    was_failing: bool,
}

/// Today's version of an old test.
struct Successor {
    test: Item,
    line: u32,
    tally: Tally,
}

pub(super) fn find(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    tests: &[RanTest<'_>],
    suspects: &Suspects,
) -> Result<Vec<Casualty>> {
    if suspects.files.is_empty() {
        return Ok(Vec::new());
    }
    let versions = Versions::read(context, suspects.files.clone());
    let base = context.change.all_undone();
    let old_items = seats.first.collect(
        &versions.old_tests(context),
        &base,
        "the old tests that fail on the new code",
    )?;
    let judged = judge(context, seats, selection, &versions, &old_items, suspects)?;
    let fallen = judged
        .iter()
        .filter_map(|(test, tally)| Fallen::of(context, test, tally))
        .filter(|it| !it.was_failing || selection.replaces(&it.test.id));
    // If neither its file nor any setting has changed, the old test is today's test.
    let has_new_settings = context
        .change
        .tests
        .keys()
        .any(|path| context.workspace.layout.is_settings(path));
    let (unchanged, fallen): (Vec<_>, Vec<_>) = fallen
        .partition(|it| !has_new_settings && !selection.versions.files.contains(&it.test.file));
    let mut successors = find_successors(context, seats, selection, &fallen)?;

    let line_of = |test: &Item| versions.old.fingerprint(test).line.unwrap_or(1);
    let regression = |Fallen { test, failure, .. }| Casualty {
        line: line_of(&test),
        id: test.id,
        file: test.file,
        failure,
        fate: Fate::Regression,
    };
    let mut casualties: Vec<_> = unchanged.into_iter().map(regression).collect();
    let passing_on_base = judged
        .iter()
        .filter(|(_, tally)| tally.control.passed() == Some(true));
    casualties.extend(passing_on_base.filter_map(|(test, tally)| {
        let Conclusion::Unknown(why) = tally.conclusion() else {
            return None;
        };
        Some(Casualty {
            id: test.id.clone(),
            file: test.file.clone(),
            line: line_of(test),
            failure: "it does not pass".into(),
            fate: Fate::Unknown(why.into()),
        })
    }));
    let mut excuses = Excuses::new(context, &versions, &old_items, selection);
    for Fallen {
        test,
        failure,
        is_about_an_interface,
        was_failing,
    } in &fallen
    {
        let successor = successors.remove(&test.id);
        let fate = match fate_of(successor.as_ref(), selection) {
            Some(Fate::Weakened(silencing)) if *was_failing && !is_about_an_interface => {
                Fate::StillWrong(silencing)
            }
            _ if *was_failing => continue,
            Some(Fate::Regression) => Fate::Regression,
            Some(fate) if !is_about_an_interface => fate,
            _ => continue,
        };
        if let Fate::Weakened(silencing) = &fate {
            excuses.consider(test, silencing, successor.as_ref().map(|it| &it.test));
        }
        // The old version may fail only in a set-up that has since been mended.
        let failure = match successor.as_ref().map(|it| it.tally.conclusion()) {
            Some(Conclusion::FailsOnControl(today)) => today.clause().to_owned(),
            _ => failure.clone(),
        };
        let (file, line) = match successor {
            Some(successor) => (successor.test.file, successor.line),
            None => (test.file.clone(), line_of(test)),
        };
        casualties.push(Casualty {
            id: test.id.clone(),
            file,
            line,
            failure,
            fate,
        });
    }
    let mut excused = excuses.find(seats, tests)?;
    for casualty in &mut casualties {
        if let Some(revision) = excused.remove(&casualty.id) {
            casualty.fate = Fate::Expectation(revision);
        }
    }
    Ok(casualties)
}

/// `None` if another finding already covers today's version, or it is flaky.
fn fate_of(successor: Option<&Successor>, selection: &Selection) -> Option<Fate> {
    let Some(Successor { test, tally, .. }) = successor else {
        return Some(Fate::Weakened(Silencing::Deleted));
    };
    match (tally.conclusion(), &tally.control.skipped) {
        (Conclusion::FailsOnControl(_), _) => {
            (!selection.judges(&test.id)).then_some(Fate::Regression)
        }
        (Conclusion::Unknown(why), _) => {
            (!selection.judges(&test.id)).then(|| Fate::Unknown(why.into()))
        }
        (Conclusion::FlakyOnControl(_) | Conclusion::FlakyOnVariant, _) => None,
        (Conclusion::Killed(_), _) => Some(Fate::Expectation(Revision::ExpectedValue)),
        (_, Some(why)) => Some(Fate::Weakened(Silencing::NotRun(why.clone()))),
        (_, None) => Some(Fate::Weakened(Silencing::Loosened)),
    }
}

/// Here the base is the control, and the change is the fault that the old tests may notice.
fn judge(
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

impl Fallen {
    fn of(context: Context<'_, '_>, test: &Item, tally: &Tally) -> Option<Self> {
        let describe = |failure: &Failure| {
            let is_test_file = |file: &str| context.workspace.layout.is_test_file(file);
            (
                failure.clause().to_owned(),
                excuses::is_about_an_interface(failure.cause(), failure.error(), is_test_file),
            )
        };
        let (failure, is_about_an_interface) = match (tally.conclusion(), &tally.variant.skipped) {
            // One that passes now and then on the new code is flaky.
            (Conclusion::Killed(failure), _) if tally.always_fails_on_variant() => {
                describe(failure)
            }
            (Conclusion::FailsOnControl(failure), _) if tally.variant.passed() != Some(true) => {
                describe(failure)
            }
            (Conclusion::PassesBothWays, Some(why)) if tally.variant.passed().is_none() => {
                (format!("it is skipped ({why})"), false)
            }
            _ => return None,
        };
        Some(Self {
            test: test.clone(),
            failure,
            is_about_an_interface,
            was_failing: tally.control.passed() == Some(false),
        })
    }
}

/// By the old test's id. Each is run with and without the change, as a changed test is.
fn find_successors(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    fallen: &[Fallen],
) -> Result<HashMap<String, Successor>> {
    let pairs: Vec<_> = fallen
        .iter()
        .filter_map(|it| Some((&it.test, selection.successor_of(&it.test)?)))
        .collect();
    let old_ids: HashMap<_, _> = pairs.iter().map(|(old, new)| (&new.id, &old.id)).collect();
    let files = pairs
        .iter()
        .map(|(_, new)| new.file.clone())
        .filter(|file| context.workspace.listing.files.contains(file));
    let versions = Versions::read(context, files.collect());
    if versions.files.is_empty() {
        return Ok(HashMap::new());
    }
    let loader = versions.new_tests(context);
    let mut collected =
        seats
            .first
            .collect(&loader, &Overlay::new(), "today's versions of those tests")?;
    // The tests of a file that no longer loads are still there, and fail.
    let fails_to_load = |file: &String| {
        seats.first.held.iter().any(|loaded| {
            let has_an_error = loaded.load_errors.iter().any(|error| error.file == *file);
            loaded.collection.is_none()
                || (has_an_error && !context.change.tests.contains_key(file))
        })
    };
    let in_unloadable = pairs
        .iter()
        .map(|&(_, new)| new)
        .filter(|test| fails_to_load(&test.file));
    collected.extend(in_unloadable.cloned());

    let tests: Vec<_> = collected
        .iter()
        .filter(|test| old_ids.contains_key(&test.id))
        .collect();
    let undone = context.change.code_undone(context.workspace.listing);
    let comparison = Comparison {
        judged: tests.iter().map(|&test| (test, Chance::None)).collect(),
        // An unedited test has just been seen to fail in the suite, after its predecessors.
        retry: if tests.iter().any(|test| selection.judges(&test.id)) {
            Retry::IfItFailsAlone
        } else {
            Retry::Never
        },
        ..Comparison::new(
            &loader,
            Version::as_it_is("of today, with the change"),
            Version::other("of today, without the change", &undone),
            &collected,
        )
    };
    let tallies = comparison.conduct(&mut seats.both())?.tallies;
    let successor = |(test, tally): (&Item, Tally)| {
        let line = versions.new.fingerprint(test).line.unwrap_or(1);
        (
            old_ids[&test.id].clone(),
            Successor {
                test: test.clone(),
                line,
                tally,
            },
        )
    };
    Ok(tests.into_iter().zip(tallies).map(successor).collect())
}
