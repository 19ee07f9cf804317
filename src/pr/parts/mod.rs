//! The parts of a change, and whether a test holds each. [`crate::python::parts`] splits the Python.

mod undoing;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use undoing::{Known, try_undoing};

use super::Context;
use super::blind_spots::BlindSpots;
use super::change::{Change, python_file, text_of};
use super::report::{Against, PartStatus, TestReport};
use crate::mutation::site::Site;
use crate::project::copy::Overlay;
use crate::project::listing::Listing;
use crate::python::parts::{self as python_parts, Action, ChangedFile, Place};
use crate::suggest::Suggestion;
use crate::suite::record::{Record, TestId};

#[derive(Debug, Clone)]
pub struct Part {
    pub content: Content,
    pub status: PartStatus,
    /// The test that guards it.
    pub guard: Option<String>,
    /// Undoing it only takes away a name, so a test must notice one of its mutants.
    pub needs_mutants: bool,
    /// A test that would guard it.
    pub suggestion: Option<Suggestion>,
}

#[derive(Debug, Clone)]
pub enum Content {
    Python(Arc<python_parts::Part>),
    /// A file that is not Python, taken whole.
    File {
        path: String,
        lines: u32,
    },
}

/// The parts of the files that count as code so far.
pub fn split(change: &Change, listing: &Listing) -> Vec<Part> {
    let compiled = change
        .compiled
        .iter()
        .filter(|path| change.rest.contains_key(*path));
    split_files(
        change,
        listing,
        &change.code.iter().chain(compiled).collect(),
    )
}

/// Adds the parts of the other changed files that any test turns out to import or read.
pub fn add_files_in_use(
    parts: &mut Vec<Part>,
    Context {
        workspace, change, ..
    }: Context<'_, '_>,
    record: &Record,
) {
    let is_used = |path: &&String| {
        record.summary.files.contains(*path)
            || !record
                .readers(path, workspace.listing.files.contains(*path))
                .is_empty()
    };
    // A document with examples in it is one of the tests.
    let is_test = |path: &&String| {
        !path.ends_with(".py") && record.iter().any(|(_, test)| test.item.file == **path)
    };
    let others = change
        .acting_differently
        .difference(&change.code)
        .filter(|path| !change.compiled.contains(path));
    parts.extend(split_files(
        change,
        workspace.listing,
        &others
            .filter(|path| is_used(path) && !is_test(path))
            .collect(),
    ));
    // Nobody can test that a definition which nothing uses has gone.
    parts.retain(|part| !(part.removes_a_name() && part.reaching(record).is_empty()));
}

fn split_files(change: &Change, listing: &Listing, paths: &BTreeSet<&String>) -> Vec<Part> {
    let (python, others): (Vec<&String>, Vec<&String>) =
        paths.iter().partition(|path| path.ends_with(".py"));
    let texts: Vec<_> = python
        .iter()
        .map(|path| {
            (
                text_of(change.rest[*path].as_ref()),
                listing.read_text(path),
            )
        })
        .collect();
    let files: Vec<_> = python
        .iter()
        .zip(&texts)
        .map(|(path, (old, new))| ChangedFile {
            path,
            old: old.as_deref(),
            new: new.as_deref(),
        })
        .collect();
    let of_python = python_parts::split(&files)
        .into_iter()
        .map(|part| Content::Python(Arc::new(part)));
    let of_others = others.into_iter().map(|path| {
        let lines = listing
            .read_text(path)
            .map_or(1, |text| text.lines().count().max(1));
        Content::File {
            path: path.clone(),
            lines: lines as u32,
        }
    });
    of_python.chain(of_others).map(Part::new).collect()
}

/// To undo the only part is to undo the change, so a guard of the change guards it.
pub fn guard_the_only_part<'a>(
    parts: &mut [Part],
    tests: impl IntoIterator<Item = &'a TestReport>,
) {
    let guard = tests
        .into_iter()
        .find(|test| test.is_guard() && test.against == Against::Change);
    if let ([only], Some(guard)) = (parts, guard)
        && only.status == PartStatus::Unchecked
    {
        only.guard_with(&guard.id);
    }
}

impl Part {
    fn new(content: Content) -> Self {
        let needs_mutants = matches!(&content, Content::Python(part) if part.is_wholly_new);
        Self {
            content,
            status: PartStatus::Unchecked,
            guard: None,
            needs_mutants,
            suggestion: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.status == PartStatus::Unchecked
    }

    pub fn is_hidden_by(&self, blind_spots: &BlindSpots) -> bool {
        self.places().iter().any(|it| blind_spots.hides(&it.file))
    }

    pub fn guard_with(&mut self, test: &str) {
        self.status = PartStatus::Guarded;
        self.guard = Some(test.to_owned());
    }

    /// Its own statements come first.
    pub fn places(&self) -> Vec<Place> {
        match &self.content {
            Content::Python(part) => part.places.clone(),
            Content::File { path, lines } => vec![Place {
                file: path.clone(),
                line: 1,
                end_line: *lines,
            }],
        }
    }

    pub fn action(&self) -> Action {
        match &self.content {
            Content::Python(part) => part.action,
            Content::File { .. } => Action::Rewrites,
        }
    }

    pub fn holds(&self, site: &Site) -> bool {
        let Content::Python(part) = &self.content else {
            return false;
        };
        let is_at = |place: &Place| {
            place.file == site.file.path
                && (place.line..=place.end_line).contains(&site.mutant.line)
        };
        part.action != Action::Removes && part.places.iter().any(is_at)
    }

    /// Whether it lies in the function, class, module or file that `entity` names. Any run of a dotted
    /// name's pieces will do, so `total`, `Cart.total` and `shop.cart` all name `Cart.total` in shop/cart.py.
    pub fn is_in(&self, entity: &str) -> bool {
        let dotted = |text: &str| {
            format!(
                ".{}.",
                text.replace(".py", "")
                    .replace("::", ".")
                    .replace(['/', ':'], ".")
                    .trim_end_matches("()")
            )
        };
        let mut names: Vec<_> = self
            .places()
            .iter()
            .map(|place| dotted(&place.file))
            .collect();
        if let Content::Python(part) = &self.content {
            names.extend(
                part.entities
                    .iter()
                    .map(|it| dotted(&format!("{}.{}", it.file.replace("/__init__", ""), it.name))),
            );
        }
        names
            .iter()
            .any(|name| name.contains(&dotted(entity.trim())))
    }

    fn removes_a_name(&self) -> bool {
        matches!(&self.content, Content::Python(part)
            if part.action == Action::Removes && !part.on_import.is_empty() && part.on_import.iter().all(|effect| !effect.names.is_empty()))
    }

    /// The tests that run it, read a name that it binds, or open its file.
    pub fn reaching(&self, record: &Record) -> BTreeSet<TestId> {
        let mut tests: BTreeSet<_> = record
            .iter()
            .filter(|(_, test)| test.may_run_anything())
            .map(|(id, _)| id)
            .collect();
        tests.extend(self.seen_to_reach(record));
        tests
    }

    pub fn seen_to_reach(&self, record: &Record) -> BTreeSet<TestId> {
        match &self.content {
            Content::Python(part) => {
                let names: Vec<_> = part
                    .on_import
                    .iter()
                    .flat_map(|effect| &effect.names)
                    .map(String::as_str)
                    .collect();
                let running = part
                    .reached_at
                    .iter()
                    .flat_map(|place| record.running(&place.file, place.line..=place.end_line));
                running.chain(record.reading(&names)).collect()
            }
            Content::File { path, .. } => record.readers(path, false),
        }
    }

    /// Whether it acts on import or in a shared fixture, where any test may see the effect.
    fn is_shared(&self, record: &Record) -> bool {
        match &self.content {
            Content::Python(part) => {
                part.on_import
                    .iter()
                    .any(|effect| record.has_run(&effect.file))
                    || part
                        .reached_at
                        .iter()
                        .any(|place| record.is_shared(&place.file, place.line..=place.end_line))
            }
            Content::File { path, .. } => record.summary.shared.files.contains(path),
        }
    }

    /// Its status if no test can tell it from what was there before.
    pub fn status_without_a_guard(&self, record: &Record) -> PartStatus {
        if self.is_shared(record) || !self.seen_to_reach(record).is_empty() {
            PartStatus::Unguarded
        } else {
            PartStatus::Unrun
        }
    }

    /// The project with this part alone undone. `None` if that cannot be done by copying files.
    pub fn undone(
        &self,
        Context {
            workspace, change, ..
        }: Context<'_, '_>,
    ) -> Option<Overlay> {
        match &self.content {
            Content::Python(part) => {
                let blob = |file: &python_parts::UndoneFile| {
                    let today = workspace.listing.blob(&file.path);
                    Some(python_file(file.text.as_ref()?, today.as_ref()))
                };
                Some(
                    part.undo()
                        .ok()?
                        .iter()
                        .map(|file| (file.path.clone(), blob(file)))
                        .collect(),
                )
            }
            Content::File { path, .. } if change.compiled.contains(path) => None,
            Content::File { path, .. } => Some([(path.clone(), change.rest[path].clone())].into()),
        }
    }
}
