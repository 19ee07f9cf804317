//! Tells a project's tests from its code, and reads its settings.

use std::collections::BTreeSet;
use std::time::Duration;

use ignore::gitignore::Gitignore;
use serde::Deserialize;

use super::listing::{Listing, file_name, folders, is_beneath, join, parent, patterns};
use crate::error::{Context, Result};

/// Where pytest's settings can be. Each also marks a project's folder.
pub const SETTINGS_FILES: [&str; 7] =
    ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];
const TOOLING_FOLDERS: [&str; 9] =
    ["doc", "docs", "example", "examples", "bench", "benchmark", "benchmarks", "build", "dist"];
const TOOLING_FILES: [&str; 6] = ["setup.py", "noxfile.py", "toxfile.py", "tasks.py", "dodo.py", "versioneer.py"];
const RUNTIME_FOLDERS: [&str; 5] = ["templates", "bin", "sql", "locale", "locales"];
const PROSE: [&str; 4] = [".md", ".rst", ".pyi", "py.typed"];
const COMPILED: [&str; 11] = [".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90", ".go", ".cu"];

/// The least grave finding that makes `pr` fail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    Never,
    #[default]
    Error,
    Warning,
}

/// `[tool.claimcheck]` in `pyproject.toml`. A change can edit it, so nothing here touches the sandbox.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub fail_on: Option<FailOn>,
    pub budget: Option<f64>,
    pub min_score: Option<f64>,
    pub pytest_args: Vec<String>,
    /// Patterns of further files that belong to the tests.
    pub tests: Vec<String>,
    /// Patterns of files that are not to be mutated.
    pub exclude: Vec<String>,
}

impl Settings {
    pub fn budget(&self) -> Option<Duration> {
        self.budget.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
    }

    pub fn read(listing: &Listing, folder: &str) -> Result<Self> {
        let path = join(folder, "pyproject.toml");
        let table: toml::Table =
            listing.read_text(&path).unwrap_or_default().parse().or_refuse(format!("cannot read {path}"))?;
        let ours = table.get("tool").and_then(|tools| tools.get("claimcheck")).cloned();
        ours.map_or(Ok(Self::default()), toml::Value::try_into)
            .or_refuse(format!("[tool.claimcheck] in {path} is invalid"))
    }
}

/// The nearest folder at or above `start` that has a project's settings, else the top.
pub fn project_folder<'a>(listing: &Listing, start: &'a str) -> &'a str {
    let has_settings = |folder: &&str| {
        SETTINGS_FILES.iter().chain(&["setup.py"]).any(|name| listing.files.contains(&join(folder, name)))
    };
    std::iter::once(start).chain(folders(start)).find(has_settings).unwrap_or("")
}

pub struct Layout {
    /// The project's folder, in which pytest runs.
    pub folder: String,
    test_names: Gitignore,
    more_tests: Gitignore,
    excluded: Gitignore,
    /// Folders that hold only tests, with their helpers and data.
    test_folders: BTreeSet<String>,
    /// Named like a test, but with none in it.
    lookalikes: BTreeSet<String>,
}

impl Layout {
    /// `former` holds the files that a change has removed.
    pub fn new<'a>(
        listing: &'a Listing,
        folder: &str,
        settings: &Settings,
        former: impl Iterator<Item = &'a String>,
    ) -> Result<Self> {
        let names = ["test_*.py", "*_test.py", "tests.py"].map(String::from).into_iter().chain(pytest_setting(
            listing,
            folder,
            "python_files",
        ));
        let mut layout = Self {
            folder: folder.to_owned(),
            // `python_files = *.py` is for a folder of tests, and does not make all code a test.
            test_names: patterns("", names.filter(|name| name != "*.py").map(|name| format!("**/{name}")))?,
            more_tests: patterns(folder, &settings.tests)?,
            excluded: patterns(folder, &settings.exclude)?,
            test_folders: BTreeSet::new(),
            lookalikes: BTreeSet::new(),
        };
        let test_paths: Vec<_> = pytest_setting(listing, folder, "testpaths")
            .iter()
            .map(|path| join(folder, path.trim_start_matches("./")))
            .collect();
        let is_for_tests = |folder: &&str| {
            let name = file_name(folder);
            ["test", "testing", "spec", "specs"].contains(&name) || name.split(['_', '-']).any(|word| word == "tests")
        };
        let has_own_names = !pytest_setting(listing, folder, "python_functions").is_empty();
        let holds_tests = |text: String| {
            ["def test", "class Test", "TestCase", "pytest", "import *"].iter().any(|sign| text.contains(sign))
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
                .or_else(|| test_paths.iter().filter(|it| *it != folder).find(holds_no_code).cloned())
            {
                layout.test_folders.insert(tests);
            } else if !has_own_names && listing.read_text(module).is_some_and(|text| !holds_tests(text)) {
                layout.lookalikes.insert(module.clone());
            }
        }
        Ok(layout)
    }

    pub fn is_test_module(&self, path: &str) -> bool {
        path.ends_with(".py") && self.test_names.matched(path, false).is_ignore() && !self.lookalikes.contains(path)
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
            || (is_beneath(path, &self.folder) && self.more_tests.matched_path_or_any_parents(path, false).is_ignore())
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
                folders(path).any(|it| listing.is_package(it) || RUNTIME_FOLDERS.contains(&file_name(it)))
                    && !PROSE.iter().any(|ending| path.ends_with(ending))
            }
        };
        is_product && !self.is_test_file(path) && !folders(path).any(is_tooling)
    }

    pub fn may_mutate(&self, listing: &Listing, path: &str) -> bool {
        path.ends_with(".py")
            && is_beneath(path, &self.folder)
            && self.is_code(listing, path)
            && !self.excluded.matched_path_or_any_parents(path, false).is_ignore()
    }

    /// Source that is built before it runs, so that copying it back undoes nothing.
    pub fn is_compiled(&self, path: &str) -> bool {
        COMPILED.iter().any(|ending| path.ends_with(ending)) && !self.is_test_file(path)
    }
}

/// One of pytest's list settings, from the first file that has it.
fn pytest_setting(listing: &Listing, folder: &str, key: &str) -> Vec<String> {
    let in_file = |name: &str| {
        let text = listing.read_text(&join(folder, name))?;
        if !name.ends_with(".toml") {
            let mut lines = text.lines().skip_while(|line| line.split('=').next().map(str::trim_end) != Some(key));
            let first = lines.next()?.split_once('=')?.1;
            return Some(
                std::iter::once(first)
                    .chain(lines.take_while(|line| line.starts_with([' ', '\t'])))
                    .collect::<Vec<_>>()
                    .join(" "),
            );
        }
        let table = toml::Value::Table(text.parse().ok()?);
        let section = table.get("tool").unwrap_or(&table).get("pytest")?;
        match section.get("ini_options").unwrap_or(section).get(key)? {
            toml::Value::Array(values) => {
                Some(values.iter().filter_map(toml::Value::as_str).collect::<Vec<_>>().join(" "))
            }
            other => other.as_str().map(str::to_owned),
        }
    };
    SETTINGS_FILES.into_iter().find_map(in_file).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}
