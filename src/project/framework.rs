//! Decides which framework finds and runs a project's tests.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::listing::Listing;
use super::paths::{and_above, file_name, folders, is_beneath, join, parent, relative_to};
use super::pytest_settings::PytestSettings;
use crate::common::error::{Error, Result};
use crate::sandbox::Interpreter;

/// The `framework` setting, for a project in which the choice that is made for it is wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FrameworkName {
    Pytest,
    Unittest,
    Django,
}

/// What the runner is told.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "name", rename_all = "lowercase")]
pub enum Framework {
    Pytest,
    Unittest {
        /// Discovery starts in each of these, which are relative to the project's folder.
        roots: Vec<String>,
        discovery: Discovery,
    },
    Django {
        /// Where `manage.py` is, relative to the project's folder.
        folder: String,
        discovery: Discovery,
    },
}

/// What unittest's discovery needs to know so as to load only some files, in any version of the project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Discovery {
    /// Those that hold tests today. Without the change, one may lack its `__init__.py`.
    packages: BTreeSet<String>,
    /// The modules that may add the doctests of any other file.
    doctest_loaders: Vec<String>,
}

impl Framework {
    pub fn choose(listing: &Listing, layout: &Layout, python: &Interpreter) -> Result<Self> {
        let tests = Tests::of(listing, layout);
        let is_pytest_itself = || {
            let mut files = listing.files.iter();
            files.any(|it| it.ends_with("_pytest/main.py"))
        };
        let has_pytest = python.provides("_pytest") || is_pytest_itself();
        let name = layout.settings.framework;
        match name.unwrap_or_else(|| tests.likeliest_framework(python, has_pytest)) {
            FrameworkName::Pytest if has_pytest => Ok(Self::Pytest),
            FrameworkName::Pytest => Err(not_installed("pytest", &python.how_to_get_pytest(), python)),
            FrameworkName::Unittest => Ok(Self::Unittest {
                roots: tests.discovery_roots(),
discovery: tests.discovery(),
            }),
            FrameworkName::Django if !python.provides("django") => Err(not_installed(
                "Django",
                "Install the project's requirements",
                python,
            )),
            FrameworkName::Django => match tests.django_folder() {
                Some(folder) => Ok(Self::Django {
                    folder: tests.relative(folder),
discovery: tests.discovery(),
                }),
                None => Err(Error::Failed(
                    "the `framework` setting is \"django\", but no folder above the tests has a manage.py".into(),
                )),
            },
        }
    }

    /// The arguments that keep a test from running.
    pub fn how_to_leave_out(&self) -> &'static str {
        match self {
            Self::Pytest => "deselect with `-- --deselect ID`",
            Self::Unittest { .. } => "name the other tests after `--`",
            Self::Django { .. } => "leave them out with `-- --exclude-tag TAG`",
        }
    }

    /// As the user would run it.
    pub fn command(&self) -> &'static str {
        match self {
            Self::Pytest => "pytest",
            Self::Unittest { .. } => "unittest",
            Self::Django { .. } => "manage.py test",
        }
    }
}

fn not_installed(what: &str, advice: &str, python: &Interpreter) -> Error {
    Error::Failed(format!(
        "{what} is not installed for {}. {advice}. If the project has an environment of its own, start claimcheck \
         with `--python ITS_FOLDER` instead",
        python.executable.display(),
    ))
}

/// The project's test modules.
struct Tests<'a> {
    listing: &'a Listing,
    folder: &'a str,
    modules: Vec<&'a str>,
}

impl<'a> Tests<'a> {
    fn of(listing: &'a Listing, layout: &'a Layout) -> Self {
        let files = listing.beneath(&layout.folder).map(String::as_str);
        Self {
            listing,
            folder: &layout.folder,
            modules: files.filter(|file| layout.is_test_module(file)).collect(),
        }
    }

    fn likeliest_framework(&self, python: &Interpreter, has_pytest: bool) -> FrameworkName {
        let has_settings = PytestSettings::exist(self.listing, self.folder);
        let has_conftest = || {
            let mut files = self.listing.beneath(self.folder);
            files.any(|file| file_name(file) == "conftest.py")
        };
        if self.django_folder().is_some() {
            // Without the plugin or a conftest, nothing would set Django up under pytest.
            let is_set_up = has_conftest() || (has_settings && python.provides("pytest_django"));
            return if (has_pytest && is_set_up) || self.need_pytest() {
                FrameworkName::Pytest
            } else {
                FrameworkName::Django
            };
        }
        let is_found_by_pytest =
            |module: &&str| file_name(module).starts_with("test_") || module.ends_with("_test.py");
        let suits_pytest =
            || has_settings || has_conftest() || self.modules.iter().any(is_found_by_pytest);
        if (has_pytest && suits_pytest()) || self.modules.is_empty() || self.need_pytest() {
            FrameworkName::Pytest
        } else {
            FrameworkName::Unittest
        }
    }

    /// Whether unittest would fail to load some module, or pass over all of its tests.
    fn need_pytest(&self) -> bool {
        let modules = self.modules.iter();
        modules
            .filter_map(|module| self.listing.read_text(module))
            .any(|text| is_written_for_pytest(&text))
    }

    /// The outermost folder with Django's `manage.py` that holds every test. A library's example
    /// site has one too, but the library's tests lie outside it.
    fn django_folder(&self) -> Option<&'a str> {
        let is_djangos = |file: &&String| {
            let text = self.listing.read_text(file).unwrap_or_default();
            text.contains("execute_from_command_line") || text.contains("DJANGO_")
        };
        let scripts = self.listing.beneath(self.folder);
        scripts
            .filter(|file| file_name(file) == "manage.py")
            .filter(is_djangos)
            .map(|file| parent(file))
            .filter(|folder| self.modules.iter().all(|it| is_beneath(it, folder)))
            .min_by_key(|folder| folder.len())
    }

    /// Discovery enters only packages. So a project whose `tests` folder is none runs
    /// `python -m unittest discover -s tests`, and one with its tests beneath `src` names that.
    fn discovery_roots(&self) -> Vec<String> {
        let root_of = |module: &&'a str| {
            and_above(parent(module))
                .find(|folder| *folder == self.folder || !self.listing.is_package(folder))
        };
        let all: BTreeSet<_> = self.modules.iter().filter_map(root_of).collect();
        // Scripts among the examples or the docs may be named like tests too.
        let is_usual = |root: &&str| {
            let is_in = |name| is_beneath(root, &join(self.folder, name));
            *root == self.folder || ["tests", "test", "src"].into_iter().any(is_in)
        };
        let mut roots: Vec<_> = all.iter().copied().filter(is_usual).collect();
        if roots.is_empty() {
            roots.extend(all);
        }
        roots.into_iter().map(|root| self.relative(root)).collect()
    }

    fn discovery(&self) -> Discovery {
        let around = self.modules.iter().flat_map(|module| folders(module));
        let packages = around.filter(|folder| self.listing.is_package(folder));
        let files = self.listing.beneath(self.folder).map(String::as_str);
        let package_files = files.filter(|file| file_name(file) == "__init__.py");
        let loads_doctests = |file: &&str| {
            let text = self.listing.read_text(file).unwrap_or_default();
            text.contains("load_tests") && text.contains("doctest")
        };
        let loaders = self.modules.iter().copied().chain(package_files);
        Discovery {
            packages: packages.map(str::to_owned).collect(),
            doctest_loaders: loaders.filter(loads_doctests).map(str::to_owned).collect(),
        }
    }

    fn relative(&self, folder: &str) -> String {
        let beneath = relative_to(folder, self.folder).filter(|it| !it.is_empty());
        beneath.unwrap_or(".").to_owned()
    }
}

fn is_written_for_pytest(text: &str) -> bool {
    let has_line = |starts: &[&str]| {
        let mut lines = text.lines();
        lines.any(|line| starts.iter().any(|start| line.starts_with(start)))
    };
    let is_plain_class = |line: &str| line.starts_with("class Test") && !line.contains('(');
    let has_plain_tests =
        has_line(&["def test", "async def test"]) || text.lines().any(is_plain_class);
    let mentions_unittest = ["unittest", "TestCase", "load_tests"].iter().any(|word| {
        text.replace("unittest.mock", "")
            .replace("unittest import mock", "")
            .contains(word)
    });
    has_line(&["import pytest", "from pytest "]) || (has_plain_tests && !mentions_unittest)
}

/// Whether unittest's usual pattern, `test*.py`, finds tests in a file.
pub(super) fn is_unittest_module(listing: &Listing, path: &str) -> bool {
    let is_test = |line: &str| {
        let line = line.trim_start().trim_start_matches("async ");
        (line.starts_with("def test") && line.contains("(self"))
            || line.starts_with("def load_tests(")
    };
    file_name(path).starts_with("test")
        && path.ends_with(".py")
        && listing
            .read_text(path)
            .is_some_and(|text| text.lines().any(is_test))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::sample::Sample;

    const CASE: &str = "class A(TestCase):\n    def test(self): pass";

    fn with_tests<T>(files: &[(&str, &str)], look: impl Fn(&Tests<'_>) -> T) -> T {
        let listing = &Sample::new(files).listing;
        look(&Tests::of(listing, &Layout::read(listing, "").unwrap()))
    }

    #[test]
    fn discovery_starts_where_the_packages_do() {
        let roots = |files: &[_]| with_tests(files, |tests| tests.discovery_roots().join(" "));
        let package = [("app/__init__.py", ""), ("app/tests.py", CASE)];
        assert_eq!(roots(&package), ".");
        let folders = [("tests/test_a.py", CASE), ("examples/test_b.py", CASE)];
        assert_eq!(roots(&folders), "tests");
        assert_eq!(roots(&[package, folders].concat()), ". tests");
        assert_eq!(roots(&[("checks/testall.py", CASE)]), "checks");
    }

    #[test]
    fn an_example_site_does_not_make_a_django_project() {
        let manage = ("site/manage.py", "execute_from_command_line()");
        let is_django =
            |test| with_tests(&[manage, (test, CASE)], |it| it.django_folder().is_some());
        assert!(is_django("site/shop/tests.py"));
        assert!(!is_django("tests/test_a.py"));
    }

    #[test]
    fn plain_functions_and_classes_need_pytest() {
        assert!(is_written_for_pytest(
            "from unittest import mock\ndef test(): pass"
        ));
        assert!(is_written_for_pytest(
            "class TestA:\n    def test(self): pass"
        ));
        assert!(!is_written_for_pytest(
            "import unittest\ndef test_suite(): pass"
        ));
    }
}
