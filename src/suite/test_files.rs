//! One version of the test files, read as far as is needed to fingerprint each test.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::RangeInclusive;

use crate::project::copy::Overlay;
use crate::project::paths::{folders, join, parent};
use crate::project::workspace::Workspace;
use crate::python::edits::Edits;
use crate::python::outline::{Definition, Import, Outline};
use crate::python::source;
use crate::python::{self, Module, changes, instrument, temporaries};
use crate::sandbox::project::protocol::Item;

pub struct File {
    text: String,
    instrumented: String,
    statements: Vec<RangeInclusive<u32>>,
    pub(super) outline: Outline,
}

#[derive(Default)]
pub struct TestFiles {
    pub(super) files: BTreeMap<String, File>,
    imported: BTreeSet<String>,
}

impl TestFiles {
    /// Reads `wanted`, the conftests above them and the test files that those import, with `overlay` laid over the project.
    pub fn read(workspace: &Workspace<'_>, wanted: &BTreeSet<String>, overlay: &Overlay) -> Self {
        let Workspace {
            listing,
            layout,
            policy,
            ..
        } = workspace;
        let all: BTreeSet<_> = listing
            .files
            .iter()
            .chain(overlay.keys())
            .filter(|it| it.ends_with(".py") && layout.is_test_file(it))
            .collect();
        let conftests = wanted
            .iter()
            .flat_map(|file| folders(file).chain([""]))
            .map(|folder| join(folder, "conftest.py"));
        let mut pending: Vec<_> = wanted
            .iter()
            .cloned()
            .chain(conftests)
            .filter(|file| all.contains(file))
            .collect();
        let (mut test_files, mut seen) = (Self::default(), HashSet::new());
        while let Some(path) = pending.pop() {
            let read = || {
                overlay.get(&path).map_or_else(
                    || listing.read_text(&path),
                    |old| source::decode(&old.as_ref()?.bytes).ok(),
                )
            };
            let Some(text) = seen.insert(path.clone()).then(read).flatten() else {
                continue;
            };
            let text = text.replace("\r\n", "\n").replace('\r', "\n");
            let file = python::with_module(&text, |module| {
                let (statements, outline) = (
                    changes::statement_lines(module),
                    Outline::of(module, &policy.luck),
                );
                let kept = temporaries::kept(&text)
                    .and_then(|kept| python::with_module(&kept, instrumented).ok());
                File {
                    text: text.clone(),
                    instrumented: kept.unwrap_or_else(|| instrumented(module)),
                    statements,
                    outline,
                }
            });
            // One that does not parse is for pytest to report.
            let Ok(file) = file else { continue };
            for (_, import) in &file.outline.imports {
                let places = [
                    resolve(all.iter().copied(), &path, import, None),
                    resolve(all.iter().copied(), &path, import, import.name.as_deref()),
                ];
                pending.extend(places.into_iter().flatten().cloned());
                test_files
                    .imported
                    .extend(places.into_iter().flatten().cloned());
            }
            test_files.files.insert(path, file);
        }
        test_files
    }

    /// Whether any of the files imports `path`.
    pub fn imports(&self, path: &str) -> bool {
        self.imported.contains(path)
    }

    /// The text of `path`, and then of the other files, in which its helpers may be.
    pub fn texts_from(&self, path: &str) -> Vec<&str> {
        let is_helper = |other: &&String| {
            *other != path && (self.imports(other) || other.ends_with("conftest.py"))
        };
        let paths = self
            .files
            .keys()
            .filter(|it| *it == path)
            .chain(self.files.keys().filter(is_helper));
        paths.map(|path| self.files[path].text.as_str()).collect()
    }

    pub fn instrumented(&self) -> BTreeMap<String, String> {
        self.files
            .iter()
            .map(|(path, file)| (path.clone(), file.instrumented.clone()))
            .collect()
    }

    /// Whether these differ from `old` only by new definitions and by the bodies of tests. The old
    /// tests are then those of today's that it defines, and need not be collected.
    pub fn extends(&self, old: &Self) -> bool {
        let is_kept = |name: &String, old: &Vec<Definition>, new: &Vec<Definition>| {
            let last = name.rsplit('.').next().unwrap_or(name);
            let is_test =
                last.starts_with("test_") || (last.ends_with("()") && last.contains("Test"));
            let is_alike = |(old, new): (&Definition, &Definition)| {
                (old.rows.fingerprint, &old.bases) == (new.rows.fingerprint, &new.bases)
                    && (old.code.fingerprint == new.code.fingerprint
                        || (is_test && old.is_function_or_class))
            };
            old.len() == new.len() && old.iter().zip(new).all(is_alike)
        };
        let keeps = |(path, old): (&String, &File)| {
            let (old, Some(new)) = (
                &old.outline.definitions,
                self.files.get(path).map(|it| &it.outline.definitions),
            ) else {
                return false;
            };
            old.iter()
                .all(|(name, parts)| new.get(name).is_some_and(|now| is_kept(name, parts, now)))
                && new
                    .keys()
                    .all(|name| old.contains_key(name) || !name.contains("pytest"))
        };
        old.files.iter().all(keeps)
    }

    pub fn defines(&self, item: &Item) -> bool {
        let has = |(file, name): &(String, String)| {
            self.files
                .get(file)
                .is_some_and(|it| it.outline.definitions.contains_key(name))
        };
        self.files.contains_key(&item.file)
            && item
                .function
                .iter()
                .chain(&item.classes)
                .all(|it| has(it) || it.1.contains('<'))
    }

    pub fn statement(&self, path: &str, line: u32) -> Option<String> {
        self.files
            .get(path)
            .and_then(|file| changes::statement_at(&file.text, &file.statements, line))
    }
}

fn instrumented(test: &Module<'_>) -> String {
    let mut edits = Edits::default();
    instrument::count_assertions(test, &mut edits);
    edits.apply(test.text)
}

/// The test file that an import in `from` refers to: its module, or with `submodule`, that module in it.
pub(super) fn resolve<'a>(
    files: impl Iterator<Item = &'a String>,
    from: &str,
    import: &Import,
    submodule: Option<&str>,
) -> Option<&'a String> {
    let module = join(
        &import.module.replace('.', "/"),
        submodule.unwrap_or_default(),
    );
    let package = (0..import.level).fold(from, |path, _| parent(path));
    let module = if import.level > 0 {
        join(package, &module)
    } else {
        module
    };
    let tails = [format!("{module}.py"), join(&module, "__init__.py")];
    let is_it = |file: &&String| {
        tails.iter().any(|tail| {
            file.strip_suffix(tail)
                .is_some_and(|root| root.is_empty() || (import.level == 0 && root.ends_with('/')))
        })
    };
    files.filter(is_it).max_by_key(|file| {
        file.bytes()
            .zip(from.bytes())
            .take_while(|(a, b)| a == b)
            .count()
    })
}
