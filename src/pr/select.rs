//! The first stage: collects the old and the new tests, and picks those that the change adds or alters.

use std::collections::BTreeSet;

use super::matching::{self, Selected, Version};
use super::report::{Skipped, TestReport};
use super::{Context, affected, data};
use crate::common::error::Result;
use crate::common::text::brief;
use crate::judge::evidence::place_of;
use crate::judge::facts::Outcome;
use crate::judge::verdict::Verdict;
use crate::judge::{Evidence, Sources};
use crate::project::copy::Overlay;
use crate::sandbox::project::protocol::{Collection, Item};
use crate::sandbox::results::LoadError;
use crate::suite::batch::Loader;
use crate::suite::comparison::Seats;
use crate::suite::record::Record;
use crate::suite::test_files::TestFiles;
use crate::suite::threads::both;
use crate::suite::transcript::Transcript;

pub struct Selection {
    pub versions: Versions,
    /// All the tests in the affected files, in order, as they are today and as the base has them.
    pub new_items: Vec<Item>,
    pub old_items: Vec<Item>,
    pub changed: Vec<Selected>,
    /// The old versions of the changed tests.
    pub replaced: Vec<Item>,
    /// A report on each test file that the change has left unable to load.
    pub unloadable: Vec<TestReport>,
    pub skipped_files: Vec<Skipped>,
    /// The record of the whole suite, if selecting has needed it.
    pub record: Option<Record>,
}

/// The test files that the change may affect, in both versions.
pub struct Versions {
    files: BTreeSet<String>,
    old: TestFiles,
    new: TestFiles,
    added_names: BTreeSet<String>,
    removed_names: BTreeSet<String>,
}

impl Versions {
    fn read(
        Context {
            workspace, change, ..
        }: Context<'_, '_>,
        files: BTreeSet<String>,
    ) -> Self {
        let (added_names, removed_names) = change.names(workspace.listing);
        Self {
            old: TestFiles::read(workspace, &files, &change.tests),
            new: TestFiles::read(workspace, &files, &Overlay::new()),
            files,
            added_names,
            removed_names,
        }
    }

    pub fn new_tests<'a>(&'a self, context: Context<'a, 'a>) -> Loader<'a> {
        Loader::new(
            context.workspace,
            &self.new,
            Some(&self.files),
            self.added_names.clone(),
        )
    }

    pub fn old_tests<'a>(&'a self, context: Context<'a, 'a>) -> Loader<'a> {
        Loader::new(
            context.workspace,
            &self.old,
            Some(&self.files),
            self.removed_names.clone(),
        )
    }
}

pub fn changed_tests(context: Context<'_, '_>, seats: &mut Seats<'_>) -> Result<Selection> {
    let mut versions = Versions::read(
        context,
        affected::files(context.workspace, context.change.tests.keys()),
    );
    let (mut record, mut data_users) = (None, data::Users::default());
    let changed_data = data::changed(context, &versions.new);
    if !changed_data.is_empty() {
        context
            .monitor
            .report("Finding the tests that use the changed data", 0, 0);
        let taken = Record::take(&mut Seats::new(context.workspace)?.into_sessions(), None)?;
        data_users = data::Users::find(context, &taken, &changed_data);
        versions = Versions::read(context, &versions.files | &data_users.files);
        record = Some(taken);
    }

    context.monitor.report("Collecting the tests", 0, 0);
    let (new, old) = collect_both(context, seats, &versions)?;
    let new_tests = versions.new_tests(context);
    let load_errors = seats
        .first
        .held
        .iter()
        .flat_map(|loaded| &loaded.load_errors);
    let unloadable = load_errors
        .filter(|error| {
            context.change.tests.contains_key(&error.file)
                || old.load_errors.iter().all(|it| it.file != error.file)
        })
        .map(|error| report_unloadable(error, &new_tests.sources()))
        .collect();
    let old_items = old_items(&old, &new.items, &versions.old);
    let matched = matching::changed_tests(
        Version::new(&versions.old, &old_items),
        Version::new(&versions.new, &new.items),
        &data_users,
    );
    Ok(Selection {
        skipped_files: skipped_files(context, &new),
        new_items: new.items,
        old_items,
        changed: matched.changed,
        replaced: matched.replaced,
        unloadable,
        record,
        versions,
    })
}

/// Today's tests, which the first seat then holds, and the transcript of collecting the old ones.
/// That is empty if the old tests need not be collected, and the second seat then holds today's too.
fn collect_both(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    versions: &Versions,
) -> Result<(Collection, Transcript)> {
    let Context {
        workspace, change, ..
    } = context;
    let (new_tests, old_tests) = (versions.new_tests(context), versions.old_tests(context));
    let (first, second) = (&mut seats.first, &mut seats.second);
    let only_modules_changed = versions
        .files
        .iter()
        .all(|file| change.tests.contains_key(file) && workspace.layout.is_test_module(file));
    let is_old_implied = only_modules_changed && versions.new.extends(&versions.old);
    let collect_new = |session| new_tests.collect(session, &Overlay::new(), "today's tests");
    let collect_old = |session| {
        old_tests.collect(
            session,
            &change.all_undone(),
            "the old tests, to see which have changed",
        )
    };

    let (new, other) = both(
        || collect_new(&mut first.session),
        || {
            if is_old_implied {
                new_tests.collect(&mut second.session, &Overlay::new(), "today's tests")
            } else {
                collect_old(&mut second.session)
            }
        },
    )?;
    let collection = new
        .collection
        .clone()
        .ok_or_else(|| new.error(&new_tests.sources()))?;
    first.held = Some(new);
    if !is_old_implied {
        return Ok((collection, other));
    }
    // Only a plain function in a test file can be found in the old files by its name.
    let is_foreign = |(file, name): &(String, String)| {
        name.contains('<') || !workspace.layout.is_test_file(file)
    };
    if collection.items.iter().any(|item| {
        item.function.is_none() || item.function.iter().chain(&item.classes).any(is_foreign)
    }) {
        return Ok((
            collection,
            old_tests.collect(&mut second.session, &change.all_undone(), "the old tests")?,
        ));
    }
    second.held = Some(other);
    Ok((collection, Transcript::default()))
}

/// Where the old tests were not collected, those of today's that the old files define stand in for them.
fn old_items(old: &Transcript, new_items: &[Item], old_files: &TestFiles) -> Vec<Item> {
    let was_missed = |item: &&Item| {
        old.collection.is_none() || old.load_errors.iter().any(|error| error.file == item.file)
    };
    let stand_ins = new_items
        .iter()
        .filter(was_missed)
        .filter(|item| old_files.defines(item));
    old.collection
        .iter()
        .flat_map(|collection| &collection.items)
        .chain(stand_ins)
        .cloned()
        .collect()
}

fn skipped_files(context: Context<'_, '_>, collection: &Collection) -> Vec<Skipped> {
    let changed = collection.skipped.iter().filter_map(|skipped| {
        let file = context
            .change
            .tests
            .keys()
            .find(|file| file.ends_with(&skipped.id))?;
        let reason = brief(skipped.reason.trim_start_matches("Skipped: "), 200);
        Some(Skipped {
            id: file.clone(),
            file: file.clone(),
            line: 1,
            reason,
        })
    });
    changed.collect()
}

fn report_unloadable(load_error: &LoadError, sources: &dyn Sources) -> TestReport {
    let LoadError { file, error, .. } = load_error;
    let (verdict, reason) =
        match Evidence::of(&load_error.observation(Outcome::Raised), None, sources) {
            Evidence::Unknown(unknown) => (Verdict::Rejected, unknown.reason),
            _ => {
                let what = brief(&error.head().summary(), 300);
                (
                    Verdict::BrokenTest,
                    format!(
                        "The file cannot be collected: {what}{}.",
                        place_of(error, sources)
                    ),
                )
            }
        };
    let line = error
        .places
        .iter()
        .rfind(|(place, _)| place == file)
        .map_or(1, |(_, line)| *line);
    TestReport {
        with_fix: Some(false),
        new: true,
        ..TestReport::new(file, file, line, verdict, reason)
    }
}
