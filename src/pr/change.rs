//! What differs between the working tree and its base.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::intent::is_declared_harmless;
use crate::common::error::{Context, Error, Result};
use crate::common::text;
use crate::project::copy::Overlay;
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::paths::{file_name, is_beneath, join, parent, patterns};
use crate::project::settings::{SETTINGS_FILES, Settings, project_folder};
use crate::project::workspace::Options;
use crate::python::names::Names;
use crate::python::{self, changes, meaning, source};
use crate::vcs::base::{self, Base};
use crate::vcs::git::{Blob, Repository};

pub struct Change {
    pub base: Base,
    /// Each changed test file, as the base has it.
    pub tests: Overlay,
    /// Every other changed file, as the base has it. Laying this over the project undoes the change.
    pub rest: Overlay,
    /// Those of `rest` that can change what the product does.
    pub code: BTreeSet<String>,
    /// The lines of the Python among those that the base does not have.
    pub lines: BTreeMap<String, BTreeSet<u32>>,
    /// What was changed that copying files back cannot undo.
    pub compiled: Vec<String>,
    pub dependencies: Vec<String>,
    pub claims_a_fix: bool,
}

pub struct Found {
    pub change: Change,
    pub listing: Listing,
    pub layout: Layout,
}

pub fn text_of(blob: Option<&Arc<Blob>>) -> Option<String> {
    source::decode(&blob.filter(|blob| !blob.is_link)?.bytes).ok()
}

pub fn find(start: &Path, asked_base: Option<&str>, options: &Options) -> Result<Found> {
    let repository = Repository::around(start)?;
    let mut listing = Listing::of_repository(&repository)?;
    let start = listing
        .name_of(&start.canonicalize().or_fail("cannot find the project")?)
        .unwrap_or_default();
    let mut folder = project_folder(&listing, &start).to_owned();
    let base = base::find(&repository, asked_base)?;
    let committed = repository.list(&[
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        "--no-renames",
        &base.commit,
        "HEAD",
    ])?;
    let paths: Vec<_> = committed
        .into_iter()
        .chain(listing.uncommitted.iter().cloned())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    let blobs = repository.blobs(&base.commit, &paths)?;
    let mut before: Overlay = paths
        .into_iter()
        .zip(blobs)
        .map(|(path, blob)| (path, blob.map(Arc::new)))
        .collect();

    hide_what_the_base_ignores(&mut listing, &before)?;
    let is_new = |package: &str| {
        before
            .get(&join(package, "__init__.py"))
            .is_some_and(Option::is_none)
    };
    options.adjust(&mut listing, &start, is_new)?;
    before.retain(|path, old| match old {
        Some(old) => {
            !listing.hidden.contains(path)
                && listing
                    .read(path)
                    .is_none_or(|new| !is_same(&new, &old.bytes))
        }
        None => listing.files.contains(path),
    });

    if folder.is_empty() {
        folder = project_of_the_tests(&listing, &before)?;
    }
    let layout = Layout::new(
        &listing,
        &folder,
        Settings::read(&listing, &folder)?,
        before.keys(),
    )?;
    let dependencies = before.iter().filter(|(path, old)| {
        requirements(path, &text_of(old.as_ref()).unwrap_or_default())
            != requirements(path, &listing.read_text(path).unwrap_or_default())
    });
    let dependencies = dependencies.map(|(path, _)| path.clone()).collect();
    let (tests, rest): (Overlay, Overlay) = before
        .into_iter()
        .partition(|(path, _)| layout.is_test_file(path));
    let acts_differently = |path: &str, old: &Option<Arc<Blob>>| {
        let meaning = |text: Option<String>| {
            python::with_module(&text.unwrap_or_default(), |module| {
                meaning::fingerprint(module.body)
            })
            .ok()
        };
        !path.ends_with(".py")
            || meaning(text_of(old.as_ref()))
                .is_none_or(|old| Some(old) != meaning(listing.read_text(path)))
    };
    let code = rest
        .iter()
        .filter(|(path, old)| layout.is_code(&listing, path) && acts_differently(path, old));
    let code: BTreeSet<_> = code.map(|(path, _)| path.clone()).collect();
    let compiled = rest
        .keys()
        .filter(|path| layout.is_compiled(path) && is_beneath(path, &folder))
        .cloned()
        .collect();
    let is_unfinished = listing
        .uncommitted
        .iter()
        .any(|path| code.contains(path) || (tests.contains_key(path) && path.ends_with(".py")));
    let claims_a_fix = is_unfinished || !is_declared_harmless(&repository, &base)?;
    let lines = new_lines(&listing, &rest, &code);
    Ok(Found {
        change: Change {
            base,
            tests,
            rest,
            code,
            lines,
            compiled,
            dependencies,
            claims_a_fix,
        },
        listing,
        layout,
    })
}

fn new_lines(
    listing: &Listing,
    rest: &Overlay,
    code: &BTreeSet<String>,
) -> BTreeMap<String, BTreeSet<u32>> {
    let removed: Vec<_> = rest
        .iter()
        .filter(|(path, _)| !listing.files.contains(*path))
        .filter_map(|(_, old)| text_of(old.as_ref()))
        .collect();
    let changed = code
        .iter()
        .filter(|path| path.ends_with(".py"))
        .filter_map(|path| {
            let new = listing.read_text(path)?;
            // A file that is new may be an old one, moved.
            let olds = text_of(rest[path].as_ref()).map_or_else(
                || {
                    removed
                        .iter()
                        .take(20)
                        .cloned()
                        .chain([String::new()])
                        .collect()
                },
                |old| vec![old],
            );
            let all = new.lines().count();
            let closest = olds
                .iter()
                .map(|old| changes::changed_lines(old, &new))
                .min_by_key(BTreeSet::len)?;
            let is_moved = rest[path].is_some() || closest.len() * 2 < all;
            Some((
                path.clone(),
                if is_moved {
                    closest
                } else {
                    (1..=all as u32).collect()
                },
            ))
        });
    changed.collect()
}

/// git may convert line ends on checkout.
fn is_same(checked_out: &[u8], stored: &[u8]) -> bool {
    checked_out == stored || checked_out.iter().filter(|&&byte| byte != b'\r').eq(stored)
}

/// A change must not be able to expose an ignored file by editing `.gitignore`.
fn hide_what_the_base_ignores(listing: &mut Listing, before: &Overlay) -> Result<()> {
    for (path, old) in before
        .iter()
        .filter(|(path, _)| file_name(path) == ".gitignore")
    {
        let lines = text_of(old.as_ref()).unwrap_or_default();
        let rules = patterns(
            parent(path),
            lines.lines().filter(|line| patterns("", [line]).is_ok()),
        )?;
        let is_ignored = |file: &&String| {
            is_beneath(file, parent(path))
                && rules.matched_path_or_any_parents(file, false).is_ignore()
        };
        let exposed: Vec<_> = listing
            .untracked
            .iter()
            .filter(is_ignored)
            .cloned()
            .collect();
        exposed.iter().for_each(|file| listing.hide(file));
    }
    Ok(())
}

/// From the top of a repository, the project is the one whose tests have changed.
fn project_of_the_tests(listing: &Listing, changed: &Overlay) -> Result<String> {
    let whole = Layout::new(listing, "", Settings::default(), changed.keys())?;
    let modules = changed
        .keys()
        .filter(|path| whole.is_test_module(path) && listing.files.contains(*path));
    // Settings among a project's tests are those of a fixture, or apply to those tests only.
    let project = |module| {
        let mut folder = project_folder(listing, parent(module));
        while !folder.is_empty() && whole.is_test_file(&join(folder, "x")) {
            folder = project_folder(listing, parent(folder));
        }
        folder
    };
    let projects: BTreeSet<_> = modules.map(|module| project(module)).collect();
    let top_has_settings = SETTINGS_FILES
        .iter()
        .any(|name| listing.files.contains(*name));
    match projects.iter().collect::<Vec<_>>()[..] {
        [only] => Ok((*only).to_owned()),
        [_, _, ..] if !top_has_settings && !projects.contains("") => Err(Error::Refused(format!(
            "the changed tests belong to several projects: {}. Run claimcheck in each",
            text::list(projects)
        ))),
        _ => Ok(String::new()),
    }
}

/// What a file says that the project needs in order to run.
fn requirements(path: &str, text: &str) -> String {
    let declared = |keys: &[&str]| {
        let table = toml::Value::Table(text.parse().ok()?);
        Some(
            keys.iter()
                .try_fold(&table, |table, key| table.get(key))?
                .to_string(),
        )
    };
    match file_name(path) {
        "pyproject.toml" => declared(&["project", "dependencies"])
            .or_else(|| declared(&["tool", "poetry", "dependencies"]))
            .unwrap_or_default(),
        "requirements.txt" if !path.contains("doc") && !path.contains("test") => text.to_owned(),
        "setup.py" | "setup.cfg" => {
            let after = text
                .split_once("install_requires")
                .map_or("", |(_, after)| after);
            after
                .split_inclusive(']')
                .next()
                .unwrap_or_default()
                .split("\n\n")
                .next()
                .unwrap_or_default()
                .to_owned()
        }
        _ => String::new(),
    }
}

impl Change {
    /// The names that the change adds to the code, and those that it takes away.
    pub fn names(&self, listing: &Listing) -> (BTreeSet<String>, BTreeSet<String>) {
        let (mut added, mut removed) = (BTreeSet::new(), BTreeSet::new());
        for (path, old) in self.rest.iter().filter(|(path, _)| path.ends_with(".py")) {
            let defined = |text: Option<String>| {
                let Some(text) = text else {
                    return BTreeSet::new();
                };
                let mut names = python::with_module(&text, |module| Names::of(module).defined)
                    .unwrap_or_default();
                names.extend(
                    path.trim_end_matches(".py")
                        .trim_end_matches("/__init__")
                        .rsplit('/')
                        .next()
                        .map(str::to_owned),
                );
                names
            };
            let (old, new) = (
                defined(text_of(old.as_ref())),
                defined(listing.read_text(path)),
            );
            added.extend(&new - &old);
            removed.extend(&old - &new);
        }
        // A namespace package has no file of its own.
        let is_new = |folder: &&str| {
            listing
                .beneath(folder)
                .all(|file| self.rest.get(file).is_some_and(Option::is_none))
        };
        let folders = self
            .rest
            .keys()
            .flat_map(|path| crate::project::paths::folders(path).take_while(is_new));
        added.extend(folders.map(|folder| file_name(folder).to_owned()));
        // A test that cannot find a new data file is no better off than one that cannot find a new name.
        let new_files = self
            .rest
            .iter()
            .filter(|(path, old)| old.is_none() && !path.ends_with(".py"));
        added.extend(new_files.map(|(path, _)| file_name(path).to_owned()));
        (added, removed)
    }

    /// Whether it adds or alters a doctest outside the test files. The base has no such test to run.
    pub fn touches_doctests(&self, listing: &Listing) -> bool {
        self.rest.iter().any(|(path, old)| {
            let (old, new) = (
                text_of(old.as_ref()).unwrap_or_default(),
                listing.read_text(path).unwrap_or_default(),
            );
            new.lines()
                .map(str::trim)
                .any(|line| line.starts_with(">>> ") && !old.contains(line))
        })
    }
}
