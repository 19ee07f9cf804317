//! What a test is made of: its own code, and the helpers and fixtures that it leads to.

use std::collections::{BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::test_files::{TestFiles, resolve};
use crate::project::paths::{folders, join};
use crate::python::chance::Chance;
use crate::python::outline::{Definition, Part};
use crate::sandbox::project::protocol::Item;

/// What pytest, unittest and Django call for a test, without the test naming them.
const SET_UP: [&str; 20] = [
    "setUp",
    "tearDown",
    "setUpClass",
    "tearDownClass",
    "setUpTestData",
    "asyncSetUp",
    "asyncTearDown",
    "setup_method",
    "teardown_method",
    "setup_class",
    "teardown_class",
    "setup",
    "teardown",
    "setUpModule",
    "tearDownModule",
    "setup_module",
    "teardown_module",
    "setup_function",
    "teardown_function",
    "pytestmark",
];

/// All that a test is made of.
#[derive(Debug, Clone, Default)]
pub struct Fingerprint {
    /// Of its code, helpers and fixtures. Not of its name, place or parameters.
    pub code: u64,
    /// The same, without the fixtures and set-up that it does not name in its own file.
    pub own_code: u64,
    /// Of what gives it its parameters.
    pub rows: u64,
    pub strings: BTreeSet<String>,
    /// The names and attributes that it uses.
    pub words: BTreeSet<String>,
    pub chance: Chance,
    pub line: Option<u32>,
    pub ignored: bool,
}

impl TestFiles {
    pub fn fingerprint(&self, item: &Item) -> Fingerprint {
        let mut walk = Walk {
            test_files: self,
            item,
            seen: HashSet::new(),
            code: Vec::new(),
            rows: Vec::new(),
            fingerprint: Fingerprint::default(),
        };
        for (file, name) in item.function.iter().chain(&item.classes) {
            walk.definition(file, name);
        }
        let own_code = combine(walk.code.clone());
        for (file, name) in &item.fixtures {
            walk.definition(file, name);
        }
        for name in SET_UP {
            walk.member(name, false);
            walk.name(&item.file, name, false, &BTreeSet::new());
        }
        let own = |(file, name): &(String, String)| {
            self.files.get(file)?.outline.definitions.get(name)?.last()
        };
        let is_here = |place: &&(String, String)| place.0 == item.file;
        let Walk {
            code,
            rows,
            fingerprint,
            ..
        } = walk;
        Fingerprint {
            code: combine(code),
            own_code,
            rows: combine(rows),
            line: item
                .function
                .iter()
                .chain(&item.classes)
                .filter(is_here)
                .find_map(own)
                .map(|it| it.line)
                .or(item.doctest_line),
            ignored: item
                .function
                .iter()
                .chain(item.classes.first())
                .filter_map(own)
                .any(|it| it.ignored),
            ..fingerprint
        }
    }
}

fn combine(mut fingerprints: Vec<u64>) -> u64 {
    fingerprints.sort_unstable();
    fingerprints.dedup();
    let mut hasher = DefaultHasher::new();
    fingerprints.hash(&mut hasher);
    hasher.finish()
}

struct Walk<'a> {
    test_files: &'a TestFiles,
    item: &'a Item,
    seen: HashSet<(String, String, bool)>,
    code: Vec<u64>,
    rows: Vec<u64>,
    fingerprint: Fingerprint,
}

impl Walk<'_> {
    /// A function made by another is as good as its maker.
    fn definition(&mut self, file: &str, name: &str) {
        let maker = name.split(".<locals>").next().unwrap_or(name);
        self.name(file, maker, false, &BTreeSet::new());
    }

    /// `attributes` are those that the code which uses the name also uses, in case it names a module.
    fn name(&mut self, path: &str, name: &str, for_rows: bool, attributes: &BTreeSet<String>) {
        let test_files = self.test_files;
        let Some(file) = test_files.files.get(path) else {
            return;
        };
        let is_first = self
            .seen
            .insert((path.to_owned(), name.to_owned(), for_rows));
        for Definition { code, rows, .. } in file
            .outline
            .definitions
            .get(name)
            .into_iter()
            .flatten()
            .filter(|_| is_first)
        {
            self.part(path, code, for_rows);
            self.part(path, rows, true);
        }
        let bare = name.trim_end_matches("()");
        for (bound, import) in file
            .outline
            .imports
            .iter()
            .filter(|(bound, _)| bound == bare || bound == "*")
        {
            let original = import.name.as_deref().filter(|_| bound != "*");
            let as_module =
                resolve(test_files.files.keys(), path, import, original).filter(|_| bound != "*");
            if let Some(module) = as_module {
                attributes.iter().for_each(|attribute| {
                    self.helper(module, attribute, for_rows, &BTreeSet::new())
                });
            } else if let Some(module) =
                resolve(test_files.files.keys(), path, import, None).filter(|_| is_first)
            {
                self.helper(module, original.unwrap_or(bare), for_rows, attributes);
            }
        }
    }

    fn helper(&mut self, path: &str, name: &str, for_rows: bool, attributes: &BTreeSet<String>) {
        let is_own_class = self
            .item
            .classes
            .iter()
            .any(|(file, class)| file == path && class == name);
        self.name(path, name, for_rows, attributes);
        if !is_own_class {
            self.name(path, &format!("{name}()"), for_rows, &BTreeSet::new());
        }
    }

    /// What `self.name` could be.
    fn member(&mut self, name: &str, for_rows: bool) {
        for (path, class) in &self.item.classes {
            self.helper(path, &format!("{class}.{name}"), for_rows, &BTreeSet::new());
        }
    }

    fn part(&mut self, path: &str, part: &Part, for_rows: bool) {
        if !part.is_present {
            return;
        }
        if for_rows {
            &mut self.rows
        } else {
            &mut self.code
        }
        .push(part.fingerprint);
        self.fingerprint.chance = self.fingerprint.chance.max(part.chance);
        self.fingerprint
            .strings
            .extend(part.strings.iter().cloned());
        self.fingerprint
            .words
            .extend(part.names.iter().chain(&part.attributes).cloned());
        for name in &part.names {
            self.helper(path, name, for_rows, &part.attributes);
        }
        if part.attributes.contains("getfixturevalue") {
            let homes: Vec<_> = folders(&self.item.file)
                .chain([""])
                .map(|folder| join(folder, "conftest.py"))
                .chain([path.to_owned()])
                .collect();
            for (home, fixture) in homes
                .iter()
                .flat_map(|home| part.strings.iter().map(move |name| (home, name)))
            {
                self.name(home, fixture, for_rows, &BTreeSet::new());
            }
        }
        // A decorator in a class sees the class's names bare.
        for name in part
            .attributes
            .iter()
            .chain(part.names.iter().filter(|_| for_rows))
        {
            self.member(name, for_rows);
        }
    }
}
