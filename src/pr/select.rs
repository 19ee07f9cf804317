//! The first stage: collects the old and the new tests, and picks those that the change adds or alters.

use std::collections::{BTreeSet, HashMap, HashSet};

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

/// If a changed fixture alters more tests than this, they are left to the run of the whole suite.
const MOST_CHANGED_BY_FIXTURE: usize = 50;

#[derive(Default)]
pub struct Selection {
    pub versions: Versions,
    /// All the tests in the affected files, in order, as they are today and as the base has them.
    pub new_items: Vec<Item>,
    pub old_items: Vec<Item>,
    pub changed: Vec<Selected>,
    /// The ids of tests whose fixtures have changed, and that are not judged one by one.
    pub deferred: HashSet<String>,
    /// The old tests that the change edits or deletes.
    pub replaced: Vec<Item>,
    /// By each old test's id, its position in `new_items`.
    successors: HashMap<String, Option<usize>>,
    /// A report on each test file that the change has left unable to load.
    pub unloadable: Vec<TestReport>,
    pub skipped_files: Vec<Skipped>,
}

impl Selection {
    /// Today's version of an old test. One in a file that the change does not affect is its own.
    pub fn successor_of<'a>(&'a self, old: &'a Item) -> Option<&'a Item> {
        match self.successors.get(&old.id) {
            Some(position) => position.map(|position| &self.new_items[position]),
            None => Some(old),
        }
    }

    pub fn judges(&self, id: &str) -> bool {
        self.changed.iter().any(|test| test.item.id == id)
    }

    pub fn replaces(&self, id: &str) -> bool {
        self.replaced.iter().any(|test| test.id == id)
    }
}

/// Some test files, in both versions.
#[derive(Default)]
pub struct Versions {
    pub files: BTreeSet<String>,
    pub old: TestFiles,
    pub new: TestFiles,
    added_names: BTreeSet<String>,
    removed_names: BTreeSet<String>,
}

impl Versions {
    pub fn read(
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

    /// The test files that the change edits, and those that may use them.
    pub fn of_the_change(context: Context<'_, '_>) -> Self {
        let (workspace, change) = (context.workspace, context.change);
        let files = &affected::files(workspace, change.tests.keys())
            | &change.with_new_doctests(workspace.listing);
        Self::read(context, files)
    }

    pub fn new_tests<'a>(&'a self, context: Context<'a, 'a>) -> Loader<'a> {
        Loader::new(
            context.workspace,
            &self.new,
            Some(&self.files),
            self.added_names.clone(),
        )
    }

    pub fn as_unchanged(&self, item: &Item) -> Selected {
        Selected {
            item: item.clone(),
            fingerprint: self.new.fingerprint(item),
            is_new: false,
            is_changed_by_fixture: false,
        }
    }

    pub fn old_tests<'a>(&'a self, context: Context<'a, 'a>) -> Loader<'a> {
        let loader = Loader::new(
            context.workspace,
            &self.old,
            Some(&self.files),
            self.removed_names.clone(),
        );
        with_old_arguments(loader, context)
    }
}

/// The old tests run with the base's `pytest-args`, so that a change cannot leave one out unnoticed.
pub fn with_old_arguments<'a>(mut loader: Loader<'a>, context: Context<'_, '_>) -> Loader<'a> {
    let workspace = context.workspace;
    let old = context.change.old_settings(workspace.layout);
    loader.load.arguments =
        old.map(|it| [it.pytest_args, workspace.options.test_arguments.clone()].concat());
    loader
}

/// `record` is needed if the tests' data has changed.
pub fn changed_tests(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    mut versions: Versions,
    record: Option<&Record>,
) -> Result<Selection> {
    if versions.files.is_empty() {
        return Ok(Selection {
            versions,
            ..Selection::default()
        });
    }
    let mut data_users = data::Users::default();
    if let Some(record) = record {
        data_users = data::Users::find(context, record, &data::changed(context, &versions.new));
        versions = Versions::read(context, &versions.files | &data_users.files);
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
    data_users.allow_for_new_ids(&new.items);
    let old_items = old_items(&old, &new.items, &versions.old);
    let matched = matching::changed_tests(
        Version::new(&versions.old, &old_items),
        Version::new(&versions.new, &new.items),
        &data_users,
        context.change.description.author,
    );
    let matching::Matched {
        mut changed,
        mut replaced,
        successors,
    } = matched;
    let mut deferred = HashSet::new();
    if changed
        .iter()
        .filter(|test| test.is_changed_by_fixture)
        .count()
        > MOST_CHANGED_BY_FIXTURE
    {
        deferred = changed
            .extract_if(.., |test| test.is_changed_by_fixture)
            .map(|test| test.item.id)
            .collect();
        replaced.retain(|test| !deferred.contains(&test.id));
    }
    let skipped_files = skipped_files(context, &new);
    let new_items = new.items;
    Ok(Selection {
        versions,
        new_items,
        old_items,
        changed,
        deferred,
        replaced,
        successors,
        unloadable,
        skipped_files,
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
