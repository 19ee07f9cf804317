//! Which tests use a changed data file, according to the record of the suite.

use std::collections::{BTreeSet, HashSet};

use super::{Context, affected};
use crate::judge::rows::function_of;
use crate::project::paths::{file_name, is_beneath, parent};
use crate::python::changes::bound_at;
use crate::python::with_module;
use crate::sandbox::project::protocol::{ImportRead, Item};
use crate::suite::fingerprint::Fingerprint;
use crate::suite::record::{Record, TestId};
use crate::suite::test_files::TestFiles;

/// The changed files of the tests that are not code of theirs. A Python file is data too if no test
/// file imports it, as the samples of a formatter are.
pub fn changed<'a>(context: Context<'a, '_>, test_files: &TestFiles) -> Vec<&'a String> {
    let layout = context.workspace.layout;
    let is_data = |path: &&String| {
        let is_loaded_by_pytest = layout.is_test_module(path)
            || ["conftest.py", "__init__.py"].contains(&file_name(path));
        !layout.is_settings(path) && !is_loaded_by_pytest && !test_files.imports(path)
    };
    context.change.tests.keys().filter(is_data).collect()
}

#[derive(Default)]
pub struct Users {
    /// The test files that hold any of them.
    pub files: BTreeSet<String>,
    /// The tests that open a changed file as they run.
    ids: HashSet<String>,
    /// For those whose ids are new in every process, so that only their functions are known.
    functions: HashSet<String>,
    on_import: Vec<ReadOnImport>,
}

/// A changed file is read while the tests are collected.
struct ReadOnImport {
    /// The test files that may see what was read.
    files: BTreeSet<String>,
    /// The names that it is kept under. With none, any test in those files may depend on it.
    names: BTreeSet<String>,
}

impl Users {
    pub fn find(context: Context<'_, '_>, record: &Record, data: &[&String]) -> Self {
        let mut users = Self::default();
        for &path in data {
            for test in readers(context, record, path) {
                users.ids.insert(record[test].item.id.clone());
                users.files.insert(record[test].item.file.clone());
            }
            for read in &record.summary.import_reads {
                // Listing a folder can only add or remove rows, which comparing the collections shows.
                if read.path == *path
                    || (is_beneath(parent(path), &read.path) && !read.path.is_empty())
                {
                    let read_on_import = ReadOnImport::of(context, read);
                    users.files.extend(read_on_import.files.iter().cloned());
                    users
                        .on_import
                        .extend((read.path == *path && read.line > 0).then_some(read_on_import));
                }
            }
        }
        users
    }

    /// `collected` are the tests as another process has them.
    pub fn allow_for_new_ids(&mut self, collected: &[Item]) {
        let known: HashSet<_> = collected.iter().map(|test| &test.id).collect();
        let lost = self.ids.iter().filter(|id| !known.contains(id));
        self.functions = lost.map(|id| function_of(id).to_owned()).collect();
    }

    /// Whether the test opens a changed file.
    pub fn opens(&self, item: &Item) -> bool {
        self.ids.contains(&item.id) || self.functions.contains(function_of(&item.id))
    }

    /// Whether the test uses a value that was read from a changed file on import.
    pub fn uses_imported(&self, item: &Item, fingerprint: &Fingerprint) -> bool {
        let is_used = |read: &ReadOnImport| {
            read.names.is_empty() || !read.names.is_disjoint(&fingerprint.words)
        };
        self.on_import
            .iter()
            .any(|read| read.files.contains(&item.file) && is_used(read))
    }
}

fn readers(context: Context<'_, '_>, record: &Record, path: &str) -> BTreeSet<TestId> {
    let mut tests = record.readers(path, true);
    let exists = context.workspace.listing.files.contains(path);
    if !exists || context.change.tests[path].is_none() {
        // A test with an untraced process seems to list every folder whenever the watchdog measures the
        // copy. If it uses a file that is there, it is seen to open it.
        let listing_its_folder = record.readers(path, false).into_iter();
        tests.extend(
            listing_its_folder.filter(|&test| !(exists && record[test].may_run_anything())),
        );
    }
    tests
}

impl ReadOnImport {
    fn of(context: Context<'_, '_>, read: &ImportRead) -> Self {
        let text = context
            .workspace
            .listing
            .read_text(&read.file)
            .unwrap_or_default();
        Self {
            files: affected::files(context.workspace, [&read.file]),
            names: with_module(&text, |module| bound_at(module, read.line)).unwrap_or_default(),
        }
    }
}
