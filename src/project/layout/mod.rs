//! Tells a project's tests from its code.

use std::collections::BTreeSet;

use ignore::gitignore::Gitignore;

use super::listing::Listing;
use super::paths::{file_name, folders, is_beneath, join, parent, patterns};
use super::settings::{SETTINGS_FILES, Settings, pytest_setting};
use crate::common::error::Result;

const TOOLING_FOLDERS: [&str; 9] = [
    "doc",
    "docs",
    "example",
    "examples",
    "bench",
    "benchmark",
    "benchmarks",
    "build",
    "dist",
];
const TOOLING_FILES: [&str; 6] = [
    "setup.py",
    "noxfile.py",
    "toxfile.py",
    "tasks.py",
    "dodo.py",
    "versioneer.py",
];
const RUNTIME_FOLDERS: [&str; 5] = ["templates", "bin", "sql", "locale", "locales"];
const PROSE: [&str; 4] = [".md", ".rst", ".pyi", "py.typed"];
const COMPILED: [&str; 11] = [
    ".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90", ".go", ".cu",
];

pub struct Layout {
    /// The project's folder, in which pytest runs.
    pub folder: String,
    pub settings: Settings,
    test_names: Gitignore,
    more_tests: Gitignore,
    excluded: Gitignore,
    /// Folders that hold only tests, with their helpers and data.
    test_folders: BTreeSet<String>,
    /// Named like a test, but with none in it.
    lookalikes: BTreeSet<String>,
}

impl Layout {
    pub fn read(listing: &Listing, folder: &str) -> Result<Self> {
        Self::new(
            listing,
            folder,
            Settings::read(listing, folder)?,
            std::iter::empty(),
        )
    }

    /// `former` holds the files that a change has removed.
    pub fn new<'a>(
        listing: &'a Listing,
        folder: &str,
        settings: Settings,
        former: impl Iterator<Item = &'a String>,
    ) -> Result<Self> {
        let names = ["test_*.py", "*_test.py", "tests.py"]
            .map(String::from)
            .into_iter()
            .chain(pytest_setting(listing, folder, "python_files"));
        let mut layout = Self {
            folder: folder.to_owned(),
            // `python_files = *.py` is for a folder of tests, and does not make all code a test.
            test_names: patterns(
                "",
                names
                    .filter(|name| name != "*.py")
                    .map(|name| format!("**/{name}")),
            )?,
            more_tests: patterns(folder, &settings.tests)?,
            excluded: patterns(folder, &settings.exclude)?,
            test_folders: BTreeSet::new(),
            lookalikes: BTreeSet::new(),
            settings,
        };
        let test_paths: Vec<_> = pytest_setting(listing, folder, "testpaths")
            .iter()
            .map(|path| join(folder, path.trim_start_matches("./")))
            .collect();
        let is_for_tests = |folder: &&str| {
            let name = file_name(folder);
            ["test", "testing", "spec", "specs"].contains(&name)
                || name.split(['_', '-']).any(|word| word == "tests")
        };
        let has_own_names = !pytest_setting(listing, folder, "python_functions").is_empty();
        let holds_tests = |text: String| {
            ["def test", "class Test", "TestCase", "pytest", "import *"]
                .iter()
                .any(|sign| text.contains(sign))
        };
        let modules: Vec<_> = listing
            .files
            .iter()
            .chain(former)
            .filter(|file| file.ends_with(".py") && layout.is_test_module(file))
            .collect();
        for module in modules {
            let holds_no_code = |path: &&String| {
                let is_helper = |file: &String| {
                    !file.ends_with(".py")
                        || layout.is_test_module(file)
                        || ["conftest.py", "__init__.py"].contains(&file_name(file))
                };
                !layout.test_folders.contains(*path)
                    && is_beneath(module, path)
                    && listing.beneath(path).all(is_helper)
                    && !listing.is_package(path)
            };
            let around = folders(module).take_while(|it| *it != folder);
            if let Some(tests) = around
                .filter(is_for_tests)
                .map(str::to_owned)
                .next()
                .or_else(|| {
                    test_paths
                        .iter()
                        .filter(|it| *it != folder)
                        .find(holds_no_code)
                        .cloned()
                })
            {
                layout.test_folders.insert(tests);
            } else if !has_own_names
                && listing
                    .read_text(module)
                    .is_some_and(|text| !holds_tests(text))
            {
                layout.lookalikes.insert(module.clone());
            }
        }
        Ok(layout)
    }

    pub fn is_test_module(&self, path: &str) -> bool {
        path.ends_with(".py")
            && self.test_names.matched(path, false).is_ignore()
            && !self.lookalikes.contains(path)
    }

    pub fn is_settings(&self, path: &str) -> bool {
        SETTINGS_FILES.contains(&file_name(path)) && is_beneath(&self.folder, parent(path))
    }

    /// Tests, `conftest.py`, their helpers and data, and pytest's settings.
    pub fn is_test_file(&self, path: &str) -> bool {
        let is_for_tests = |folder: &str| {
            is_beneath(folder, &self.folder)
                && folder != self.folder
                && ["tests", "__snapshots__", "testdata", "test_data"].contains(&file_name(folder))
                || self.test_folders.contains(folder)
        };
        file_name(path) == "conftest.py"
            || self.is_settings(path)
            || folders(path).any(is_for_tests)
            || self.is_test_module(path)
            || (is_beneath(path, &self.folder)
                && self
                    .more_tests
                    .matched_path_or_any_parents(path, false)
                    .is_ignore())
    }

    /// Whether a file is part of the product, rather than its tests, documentation or tooling.
    pub fn is_code(&self, listing: &Listing, path: &str) -> bool {
        let is_tooling = |folder: &str| {
            let name = file_name(folder);
            is_beneath(folder, &self.folder)
                && folder != self.folder
                && !listing.is_package(parent(folder))
                && (name.starts_with('.') || TOOLING_FOLDERS.contains(&name))
        };
        let is_product = match path.ends_with(".py") {
            true => parent(path) != self.folder || !TOOLING_FILES.contains(&file_name(path)),
            false => {
                folders(path)
                    .any(|it| listing.is_package(it) || RUNTIME_FOLDERS.contains(&file_name(it)))
                    && !PROSE.iter().any(|ending| path.ends_with(ending))
            }
        };
        is_product && !self.is_test_file(path) && !folders(path).any(is_tooling)
    }

    pub fn may_mutate(&self, listing: &Listing, path: &str) -> bool {
        path.ends_with(".py")
            && is_beneath(path, &self.folder)
            && self.is_code(listing, path)
            && !self
                .excluded
                .matched_path_or_any_parents(path, false)
                .is_ignore()
    }

    /// Source that is built before it runs, so that copying it back undoes nothing.
    pub fn is_compiled(&self, path: &str) -> bool {
        COMPILED.iter().any(|ending| path.ends_with(ending)) && !self.is_test_file(path)
    }
}
