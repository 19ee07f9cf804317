//! One version of the test files, read as far as is needed to fingerprint each test.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;

use super::change::text_of;
use crate::project::copy::Overlay;
use crate::project::listing::{file_name, folders, is_beneath, join, parent};
use crate::project::workspace::Workspace;
use crate::python::chance::Chance;
use crate::python::edits::Edits;
use crate::python::outline::{Definition, Import, Outline, Part};
use crate::python::{self, changes, instrument};
use crate::sandbox::project_protocol::Item;

/// What pytest and unittest call for a test, without the test naming them.
const SET_UP: [&str; 19] = [
    "setUp",
    "tearDown",
    "setUpClass",
    "tearDownClass",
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

pub struct File {
    text: String,
    instrumented: String,
    statements: Vec<RangeInclusive<u32>>,
    outline: Outline,
}

#[derive(Default)]
pub struct Suite {
    files: BTreeMap<String, File>,
}

/// All that a test is made of.
#[derive(Debug, Clone, Default)]
pub struct Makeup {
    /// Of its code, helpers and fixtures. Not of its name, place or parameters.
    pub code: u64,
    /// Of what gives it its parameters.
    pub rows: u64,
    pub strings: BTreeSet<String>,
    /// The names and attributes that it uses.
    pub words: BTreeSet<String>,
    pub chance: Chance,
    pub line: Option<u32>,
    pub ignored: bool,
}

/// The test files that `changed` ones may affect: themselves, those that mention them, and those beneath a conftest.
pub fn affected(workspace: &Workspace<'_>, changed: &Overlay) -> BTreeSet<String> {
    let Workspace { listing, layout, .. } = workspace;
    let mut found: BTreeSet<_> = changed.keys().filter(|path| !layout.is_settings(path)).cloned().collect();
    let modules = listing.beneath(&layout.folder).filter(|file| file.ends_with(".py") && layout.is_test_file(file));
    let mut others: Vec<_> = modules
        .filter(|file| !found.contains(*file))
        .map(|file| (file, listing.read_text(file).unwrap_or_default()))
        .collect();
    let mut pending: Vec<_> = found.iter().cloned().collect();
    while let Some(path) = pending.pop() {
        let words = match file_name(&path).strip_suffix(".py") {
            Some("__init__") => vec![format!("{} import", file_name(parent(&path))), "from . import".into()],
            Some(module) => vec![
                format!("{module} import"),
                format!("import {module}"),
                format!(".{module}"),
                format!(", {module}"),
            ],
            None => data_names(&path).into_iter().map(String::from).collect(),
        };
        let is_affected = |(file, text): &mut (&String, String)| {
            (file_name(&path) == "conftest.py" && is_beneath(file, parent(&path)))
                || words.iter().any(|word| text.contains(word))
                || (!path.ends_with(".py") && path.contains(file_name(file).trim_end_matches(".py")))
        };
        for (file, _) in others.extract_if(.., is_affected) {
            found.insert(file.clone());
            pending.push(file.clone());
        }
    }
    found
}

/// What a test might call a data file, from the most telling to the least.
pub fn data_names(path: &str) -> Vec<&str> {
    let name = file_name(path);
    let around = folders(path).map(file_name).take_while(|folder| !["test", "tests", "testing"].contains(folder));
    [name, name.split('.').next().unwrap_or(name)].into_iter().chain(around).filter(|word| word.len() > 1).collect()
}

impl Suite {
    /// Reads `wanted`, the conftests above them and the test files that those import, with `overlay` laid over the project.
    pub fn read(workspace: &Workspace<'_>, wanted: &BTreeSet<String>, overlay: &Overlay) -> Self {
        let Workspace { listing, layout, policy, .. } = workspace;
        let all: BTreeSet<_> = listing
            .files
            .iter()
            .chain(overlay.keys())
            .filter(|it| it.ends_with(".py") && layout.is_test_file(it))
            .collect();
        let conftests =
            wanted.iter().flat_map(|file| folders(file).chain([""])).map(|folder| join(folder, "conftest.py"));
        let mut pending: Vec<_> = wanted.iter().cloned().chain(conftests).filter(|file| all.contains(file)).collect();
        let (mut suite, mut seen) = (Self::default(), HashSet::new());
        while let Some(path) = pending.pop() {
            let read = || overlay.get(&path).map_or_else(|| listing.read_text(&path), |old| text_of(old.as_ref()));
            let Some(text) = seen.insert(path.clone()).then(read).flatten() else { continue };
            let text = text.replace("\r\n", "\n").replace('\r', "\n");
            let file = python::with_module(&text, |module| {
                let mut edits = Edits::default();
                instrument::count_assertions(module, &mut edits);
                let (statements, outline) = (changes::statement_lines(module), Outline::of(module, &policy.luck));
                File { text: text.clone(), instrumented: edits.apply(&text), statements, outline }
            });
            // One that does not parse is for pytest to report.
            let Ok(file) = file else { continue };
            for (_, import) in &file.outline.imports {
                let places = [
                    resolve(all.iter().copied(), &path, import, None),
                    resolve(all.iter().copied(), &path, import, import.name.as_deref()),
                ];
                pending.extend(places.into_iter().flatten().cloned());
            }
            suite.files.insert(path, file);
        }
        suite
    }

    pub fn instrumented(&self) -> BTreeMap<String, String> {
        self.files.iter().map(|(path, file)| (path.clone(), file.instrumented.clone())).collect()
    }

    /// Whether this suite differs from `old` only by new definitions and by the bodies of tests. The old
    /// tests are then those of today's that it defines, and need not be collected.
    pub fn extends(&self, old: &Self) -> bool {
        let is_kept = |name: &String, old: &Vec<Definition>, new: &Vec<Definition>| {
            let last = name.rsplit('.').next().unwrap_or(name);
            let is_test = last.starts_with("test_") || (last.ends_with("()") && last.contains("Test"));
            let is_alike = |(old, new): (&Definition, &Definition)| {
                (old.rows.fingerprint, &old.bases) == (new.rows.fingerprint, &new.bases)
                    && (old.code.fingerprint == new.code.fingerprint || (is_test && old.is_function_or_class))
            };
            old.len() == new.len() && old.iter().zip(new).all(is_alike)
        };
        let keeps = |(path, old): (&String, &File)| {
            let (old, Some(new)) = (&old.outline.definitions, self.files.get(path).map(|it| &it.outline.definitions))
            else {
                return false;
            };
            old.iter().all(|(name, parts)| new.get(name).is_some_and(|now| is_kept(name, parts, now)))
                && new.keys().all(|name| old.contains_key(name) || !name.contains("pytest"))
        };
        old.files.iter().all(keeps)
    }

    pub fn defines(&self, item: &Item) -> bool {
        let has = |(file, name): &(String, String)| {
            self.files.get(file).is_some_and(|it| it.outline.definitions.contains_key(name))
        };
        self.files.contains_key(&item.file)
            && item.function.iter().chain(&item.classes).all(|it| has(it) || it.1.contains('<'))
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    pub fn statement(&self, path: &str, line: u32) -> Option<String> {
        self.files.get(path).and_then(|file| changes::statement_at(&file.text, &file.statements, line))
    }

    pub fn makeup(&self, item: &Item) -> Makeup {
        let mut walk = Walk {
            suite: self,
            item,
            seen: HashSet::new(),
            code: Vec::new(),
            rows: Vec::new(),
            makeup: Makeup::default(),
        };
        for (file, name) in item.function.iter().chain(&item.classes).chain(&item.fixtures) {
            // A function made by another is as good as its maker.
            walk.name(file, name.split(".<locals>").next().unwrap_or(name), false, &BTreeSet::new());
        }
        for name in SET_UP {
            walk.member(name, false);
            walk.name(&item.file, name, false, &BTreeSet::new());
        }
        let own = |(file, name): &(String, String)| self.files.get(file)?.outline.definitions.get(name)?.last();
        let is_here = |place: &&(String, String)| place.0 == item.file;
        let Walk { code, rows, makeup, .. } = walk;
        Makeup {
            code: combine(code),
            rows: combine(rows),
            line: item.function.iter().chain(&item.classes).filter(is_here).find_map(own).map(|it| it.line),
            ignored: item.function.iter().chain(item.classes.first()).filter_map(own).any(|it| it.ignored),
            ..makeup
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

/// The test file that an import in `from` refers to: its module, or with `submodule`, that module in it.
fn resolve<'a>(
    files: impl Iterator<Item = &'a String>,
    from: &str,
    import: &Import,
    submodule: Option<&str>,
) -> Option<&'a String> {
    let module = join(&import.module.replace('.', "/"), submodule.unwrap_or_default());
    let package = (0..import.level).fold(from, |path, _| parent(path));
    let module = if import.level > 0 { join(package, &module) } else { module };
    let tails = [format!("{module}.py"), join(&module, "__init__.py")];
    let is_it = |file: &&String| {
        tails.iter().any(|tail| {
            file.strip_suffix(tail).is_some_and(|root| root.is_empty() || (import.level == 0 && root.ends_with('/')))
        })
    };
    files.filter(is_it).max_by_key(|file| file.bytes().zip(from.bytes()).take_while(|(a, b)| a == b).count())
}

struct Walk<'a> {
    suite: &'a Suite,
    item: &'a Item,
    seen: HashSet<(String, String, bool)>,
    code: Vec<u64>,
    rows: Vec<u64>,
    makeup: Makeup,
}

impl Walk<'_> {
    /// `attributes` are those that the code which uses the name also uses, in case it names a module.
    fn name(&mut self, path: &str, name: &str, for_rows: bool, attributes: &BTreeSet<String>) {
        let suite = self.suite;
        let Some(file) = suite.files.get(path) else { return };
        let is_first = self.seen.insert((path.to_owned(), name.to_owned(), for_rows));
        for Definition { code, rows, .. } in
            file.outline.definitions.get(name).into_iter().flatten().filter(|_| is_first)
        {
            self.part(path, code, for_rows);
            self.part(path, rows, true);
        }
        let bare = name.trim_end_matches("()");
        for (bound, import) in file.outline.imports.iter().filter(|(bound, _)| bound == bare || bound == "*") {
            let original = import.name.as_deref().filter(|_| bound != "*");
            let as_module = resolve(suite.files.keys(), path, import, original).filter(|_| bound != "*");
            if let Some(module) = as_module {
                attributes.iter().for_each(|attribute| self.helper(module, attribute, for_rows, &BTreeSet::new()));
            } else if let Some(module) = resolve(suite.files.keys(), path, import, None).filter(|_| is_first) {
                self.helper(module, original.unwrap_or(bare), for_rows, attributes);
            }
        }
    }

    fn helper(&mut self, path: &str, name: &str, for_rows: bool, attributes: &BTreeSet<String>) {
        let is_own_class = self.item.classes.iter().any(|(file, class)| file == path && class == name);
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
        if for_rows { &mut self.rows } else { &mut self.code }.push(part.fingerprint);
        self.makeup.chance = self.makeup.chance.max(part.chance);
        self.makeup.strings.extend(part.strings.iter().cloned());
        self.makeup.words.extend(part.names.iter().chain(&part.attributes).cloned());
        for name in &part.names {
            self.helper(path, name, for_rows, &part.attributes);
        }
        if part.attributes.contains("getfixturevalue") {
            let homes: Vec<_> = folders(&self.item.file)
                .chain([""])
                .map(|folder| join(folder, "conftest.py"))
                .chain([path.to_owned()])
                .collect();
            for (home, fixture) in homes.iter().flat_map(|home| part.strings.iter().map(move |name| (home, name))) {
                self.name(home, fixture, for_rows, &BTreeSet::new());
            }
        }
        // A decorator in a class sees the class's names bare.
        for name in part.attributes.iter().chain(part.names.iter().filter(|_| for_rows)) {
            self.member(name, for_rows);
        }
    }
}
