//! Where the suite cannot speak. A test that does not load, cannot run or is broken by the change may be
//! the very one that would notice a fault, so nothing that it could reach is called unguarded.

use std::collections::{BTreeSet, HashSet};

use super::Context;
use super::old_tests::Screening;
use super::select::Selection;
use crate::common::text::list;
use crate::project::listing::Listing;
use crate::project::paths::{and_above, folders, join, module_name, parent};
use crate::project::settings::SETTINGS_FILES;
use crate::suite::record::{Record, Trouble};

/// Code that uses one of these can run a module without naming it.
const ROUNDABOUT_WAYS: [&str; 19] = [
    "__import__",
    "importlib",
    "pkgutil",
    "pkg_resources",
    "runpy",
    "exec",
    "eval",
    "subprocess",
    "create_subprocess_exec",
    "create_subprocess_shell",
    "system",
    "popen",
    "pexpect",
    "pytester",
    "script_runner",
    "glob",
    "rglob",
    "django",
    "DJANGO_SETTINGS_MODULE",
];

pub struct BlindSpots {
    /// What the silent tests could reach. For a file that is not Python, that is never known.
    hidden: Reach,
    /// The part of that which tests in files that do not load could reach.
    hidden_by_files: Reach,
    /// Says why, unless a finding does.
    pub note: Option<String>,
}

#[derive(Debug, PartialEq)]
enum Reach {
    Nothing,
    Modules(BTreeSet<String>),
    Everything,
}

impl BlindSpots {
    /// For a record of only some test files.
    pub const EVERYWHERE: Self = Self {
        hidden: Reach::Everything,
        hidden_by_files: Reach::Everything,
        note: None,
    };

    pub fn find(
        context: Context<'_, '_>,
        record: &Record,
        selection: &Selection,
        screening: &Screening,
    ) -> Self {
        let listing = context.workspace.listing;
        let is_unloadable = |it: &&Trouble| {
            record.unloadable.contains(&it.name)
                && selection.unloadable.iter().all(|own| own.file != it.name)
        };
        let is_silent = |it: &&Trouble| !it.is_its_own || is_unloadable(it);
        let silent: Vec<_> = record.troubles.iter().filter(is_silent).collect();
        let file_of = |it: &Trouble| match record.find(&it.name) {
            Some(test) => record[test].item.file.clone(),
            None => it.name.clone(),
        };
        let unloadable = silent.iter().copied().filter(is_unloadable);
        let hidden = Reach::of(listing, silent.iter().copied().map(file_of));
        let code = &context.change.code;
        let affected: Vec<_> = code.iter().filter(|it| hidden.holds(it)).collect();
        let place = if affected.len() == code.len() {
            String::new()
        } else {
            format!(" in {}", list(&affected))
        };
        let note = silent.first().filter(|_| !affected.is_empty()).map(|first| {
            let names = list(silent.iter().map(|it| &it.name));
            format!(
                "No part is called unguarded and no gap is reported{place}, because {names} could not run, and might notice a fault. {}",
                first.reason
            )
        });
        Self {
            hidden: if screening.has_a_regression() {
                Reach::Everything
            } else {
                hidden
            },
            hidden_by_files: Reach::of(listing, unloadable.map(file_of)),
            note,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.hidden == Reach::Nothing
    }

    pub fn hides(&self, file: &str) -> bool {
        self.hidden.holds(file)
    }

    /// Whether a whole file of tests that may be about `file` is missing from the run.
    pub fn hides_the_tests_of(&self, file: &str) -> bool {
        self.hidden_by_files.holds(file)
    }
}

impl Reach {
    /// Follows every word that is a module's name, from the tests and all that sets them up. A test that
    /// was stopped has left no trace of what it would have run, so this goes by the text and errs on the
    /// side of too much: a name in a string or a comment counts too.
    fn of(listing: &Listing, test_files: impl Iterator<Item = String>) -> Self {
        let test_files: BTreeSet<_> = test_files.collect();
        if test_files.is_empty() {
            return Self::Nothing;
        }
        if !test_files.iter().all(|file| listing.files.contains(file)) {
            return Self::Everything;
        }
        let mut pending = Vec::new();
        for file in &test_files {
            let set_up = |folder| {
                let names = SETTINGS_FILES.iter().chain(&["conftest.py", "manage.py"]);
                names.map(move |name| join(folder, name))
            };
            pending.extend(and_above(parent(file)).flat_map(set_up));
        }
        pending.extend(test_files);
        let modules = listing.files.iter().chain(listing.generated.keys());
        let mut unnamed: Vec<_> = modules.filter(|it| it.ends_with(".py")).collect();
        let mut reached = BTreeSet::new();
        while let Some(file) = pending.pop() {
            if !reached.insert(file.clone()) {
                continue;
            }
            let text = listing.read_text(&file).unwrap_or_default();
            let is_a_gap = |it: char| !it.is_alphanumeric() && it != '_';
            let words: HashSet<_> = text.split(is_a_gap).collect();
            if ROUNDABOUT_WAYS.iter().any(|word| words.contains(word)) {
                return Self::Everything;
            }
            let named = unnamed.extract_if(.., |it| words.contains(module_name(it)));
            pending.extend(named.cloned());
            pending.extend(folders(&file).map(|package| join(package, "__init__.py")));
        }
        Self::Modules(reached)
    }

    fn holds(&self, file: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::Modules(modules) => !file.ends_with(".py") || modules.contains(file),
            Self::Everything => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::paths::file_name;
    use crate::project::sample::Sample;

    /// The product's files that a test with this text could reach.
    fn reached(test: &str, conftest: &str) -> String {
        let code = [
            ("app/__init__.py", ""),
            ("app/cart.py", "from . import fees"),
            ("app/fees.py", ""),
            ("app/mail.py", ""),
            ("app/rates.csv", ""),
        ];
        let tests = [("tests/test_a.py", test), ("conftest.py", conftest)];
        let project = Sample::new(&[&code[..], &tests].concat());
        let reach = Reach::of(&project.listing, ["tests/test_a.py".into()].into_iter());
        let files = code.iter().filter(|(file, _)| reach.holds(file));
        Vec::from_iter(files.map(|(file, _)| file_name(file))).join(" ")
    }

    #[test]
    fn a_test_reaches_what_it_or_its_set_up_names_and_any_data() {
        assert_eq!(reached("", ""), "rates.csv");
        assert_eq!(
            reached("import app.cart", ""),
            "__init__.py cart.py fees.py rates.csv"
        );
        assert_eq!(
            reached("", "patch('app.mail.send')"),
            "__init__.py mail.py rates.csv"
        );
    }

    #[test]
    fn a_test_that_can_run_code_without_naming_it_reaches_everything() {
        for test in ["import subprocess", "from django.test import Client"] {
            assert_eq!(
                reached(test, ""),
                "__init__.py cart.py fees.py mail.py rates.csv"
            );
        }
    }
}
