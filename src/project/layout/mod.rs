//! Tells a project's tests from its code.

pub mod boilerplate;
mod product;

pub use product::{is_a_document, is_asset};

use std::collections::BTreeSet;

use ignore::gitignore::Gitignore;

use super::framework::is_unittest_module;
use super::listing::Listing;
use super::paths::{file_name, folders, is_beneath, join, parent, patterns};
use super::pytest_settings::PytestSettings;
use super::settings::{SETTINGS_FILES, Settings};
use crate::common::error::Result;

const USUAL_TEST_NAMES: [&str; 3] = ["test_*.py", "*_test.py", "tests.py"];
/// These belong to the tests even if they hold no test module.
const TEST_DATA_FOLDERS: [&str; 4] = ["tests", "__snapshots__", "testdata", "test_data"];
const SIGNS_OF_A_TEST: [&str; 6] = [
    "def test",
    "class Test",
    "TestCase",
    "load_tests",
    "pytest",
    "import *",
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
    /// Tests that only unittest finds by their names, such as `testfees.py`.
    unittest_modules: BTreeSet<String>,
}

impl Layout {
    pub fn read(listing: &Listing, folder: &str) -> Result<Self> {
        let settings = Settings::read(listing, folder)?;
        Self::new(listing, folder, settings, std::iter::empty())
    }

    /// `former` holds the files that a change has removed.
    pub fn new<'a>(
        listing: &'a Listing,
        folder: &str,
        settings: Settings,
        former: impl Iterator<Item = &'a String>,
    ) -> Result<Self> {
        let pytest = PytestSettings::find(listing, folder);
        let mut layout = Self {
            folder: folder.to_owned(),
            test_names: test_names(&pytest)?,
            more_tests: patterns(folder, &settings.tests)?,
            excluded: patterns(folder, &settings.exclude)?,
            test_folders: BTreeSet::new(),
            lookalikes: BTreeSet::new(),
            unittest_modules: BTreeSet::new(),
            settings,
        };
        if !PytestSettings::exist(listing, folder) {
            let others = listing
                .beneath(folder)
                .filter(|it| !layout.is_test_module(it));
            let found = others.filter(|it| is_unittest_module(listing, it));
            layout.unittest_modules = found.cloned().collect();
        }
        let testpaths = layout.testpaths_without_code(listing, &pytest);
        for module in listing.files.iter().chain(former) {
            if !layout.is_test_module(module) {
                continue;
            }
            if let Some(tests) = layout.test_folder_around(module, &testpaths) {
                layout.test_folders.insert(tests.to_owned());
            } else if pytest.python_functions.is_empty() && holds_no_test(listing, module) {
                layout.lookalikes.insert(module.clone());
            }
        }
        Ok(layout)
    }

    /// `testpaths` often names the product's package too, for its doctests.
    fn testpaths_without_code(&self, listing: &Listing, pytest: &PytestSettings) -> Vec<String> {
        let is_for_tests = |file: &String| {
            !file.ends_with(".py")
                || self.is_test_module(file)
                || ["conftest.py", "__init__.py"].contains(&file_name(file))
        };
        let paths = pytest.testpaths.iter();
        paths
            .map(|path| join(&pytest.folder, path.trim_start_matches("./")))
            .filter(|path| !is_beneath(&self.folder, path) && !listing.is_package(path))
            .filter(|path| listing.beneath(path).all(is_for_tests))
            .collect()
    }

    fn test_folder_around<'a>(&self, module: &'a str, testpaths: &'a [String]) -> Option<&'a str> {
        let mut in_project = folders(module).take_while(|folder| *folder != self.folder);
        let by_name = in_project.find(|folder| is_named_for_tests(folder));
        let mut testpaths = testpaths.iter().map(String::as_str);
        by_name.or_else(|| testpaths.find(|path| is_beneath(module, path)))
    }

    pub fn is_test_module(&self, path: &str) -> bool {
        path.ends_with(".py")
            && (self.test_names.matched(path, false).is_ignore()
                || self.unittest_modules.contains(path))
            && !self.lookalikes.contains(path)
    }

    /// Whether pytest could take its settings from this file.
    pub fn is_settings(&self, path: &str) -> bool {
        SETTINGS_FILES.contains(&file_name(path)) && is_beneath(&self.folder, parent(path))
    }

    /// Tests, `conftest.py`, their helpers and data, and pytest's settings.
    pub fn is_test_file(&self, path: &str) -> bool {
        file_name(path) == "conftest.py"
            || self.is_settings(path)
            || folders(path).any(|folder| self.is_test_folder(folder))
            || self.is_test_module(path)
            || self.is_named_by(&self.more_tests, path)
    }

    fn is_test_folder(&self, folder: &str) -> bool {
        self.test_folders.contains(folder)
            || (self.is_inside(folder) && TEST_DATA_FOLDERS.contains(&file_name(folder)))
    }

    /// The names of the project's own folder, and of those above it, say nothing about its files.
    fn is_inside(&self, path: &str) -> bool {
        is_beneath(path, &self.folder) && path != self.folder
    }

    fn is_named_by(&self, patterns: &Gitignore, path: &str) -> bool {
        self.is_inside(path)
            && patterns
                .matched_path_or_any_parents(path, false)
                .is_ignore()
    }
}

fn test_names(pytest: &PytestSettings) -> Result<Gitignore> {
    let configured = pytest.python_files.iter().map(String::as_str);
    // `python_files = *.py` is for a folder of tests, and does not make all code a test.
    let names = USUAL_TEST_NAMES
        .into_iter()
        .chain(configured.filter(|name| *name != "*.py"));
    patterns("", names.map(|name| format!("**/{name}")))
}

fn is_named_for_tests(folder: &str) -> bool {
    let name = file_name(folder);
    ["test", "testing", "spec", "specs"].contains(&name)
        || name.split(['_', '-']).any(|word| word == "tests")
}

fn holds_no_test(listing: &Listing, module: &str) -> bool {
    let text = listing.read_text(module);
    text.is_some_and(|text| !SIGNS_OF_A_TEST.iter().any(|sign| text.contains(sign)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::sample::Sample;

    /// The files that count as the tests' own, in a project that lies in `folder`.
    fn test_files(folder: &str, files: &[(&str, &str)]) -> String {
        let project = Sample::new(files);
        let layout = Layout::read(&project.listing, folder).unwrap();
        let names = files.iter().map(|(name, _)| *name);
        Vec::from_iter(names.filter(|name| layout.is_test_file(name))).join(" ")
    }

    #[test]
    fn testing_is_a_folder_of_tests_only_if_it_holds_one() {
        let files = [
            ("a/testing/tools.py", ""),
            ("testing/tools.py", ""),
            ("testing/test_a.py", ""),
        ];
        assert_eq!(test_files("", &files), "testing/tools.py testing/test_a.py");
    }

    #[test]
    fn a_module_that_is_only_named_like_a_test_is_none() {
        let files = [
            ("a/ab_test.py", "def split(): pass"),
            ("a/test_a.py", "def test(): pass"),
        ];
        assert_eq!(test_files("", &files), "a/test_a.py");
    }

    #[test]
    fn testpaths_count_unless_they_hold_code() {
        let files = [
            ("pytest.ini", "[pytest]\ntestpaths = api/checks api/app"),
            ("api/checks/test_a.py", "def test(): pass"),
            ("api/checks/rows.csv", ""),
            ("api/app/test_b.py", "def test(): pass"),
            ("api/app/core.py", ""),
        ];
        let wanted = "pytest.ini api/checks/test_a.py api/checks/rows.csv api/app/test_b.py";
        assert_eq!(test_files("api", &files), wanted);
    }

    #[test]
    fn a_project_can_lie_in_a_folder_called_tests() {
        let files = [
            ("tests/demo/lib.py", ""),
            ("tests/demo/test_a.py", "def test(): pass"),
        ];
        assert_eq!(test_files("tests/demo", &files), "tests/demo/test_a.py");
    }
}
