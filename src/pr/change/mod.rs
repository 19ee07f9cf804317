//! What differs between the working tree and its base.

mod base_files;
mod baseline;
mod behaviour;
mod dependencies;
mod doctests;
mod lines;
mod names;
mod overlays;
mod project;
mod stranded;

pub use baseline::{Baseline, EarlierTree};
pub use stranded::Stranded;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Request;
use super::intent::{Author, Description};
use crate::common::error::{Context, Result};
use crate::project::copy::Overlay;
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::paths::{file_name, is_beneath, join, parent, patterns};
use crate::project::settings::Settings;
use crate::python::encoding::Encoding;
use crate::python::source;
use crate::vcs::base::Base;
use crate::vcs::git::{Blob, Repository};
use base_files::BaseFiles;

pub struct Change {
    pub base: Base,
    /// Each changed test file, as the base has it.
    pub tests: Overlay,
    /// Every other changed file, as the base has it. Laying this over the project undoes the change.
    pub rest: Overlay,
    /// Those of `rest` that act differently for whoever uses them, whatever their names. Python in
    /// which only comments, layout, typing or an unread version number changed is not among them.
    pub acting_differently: BTreeSet<String>,
    /// Those of `acting_differently` that are part of the product, going by their names.
    pub code: BTreeSet<String>,
    /// The lines of the Python in `code` that the base does not have.
    pub lines: BTreeMap<String, BTreeSet<u32>>,
    /// Changed source that the tests can only use once it is built or installed, so that copying
    /// files back undoes nothing: C files, say, or a submodule that is not checked out.
    pub compiled: Vec<String>,
    /// The files in which the project's requirements changed.
    pub dependencies: Vec<String>,
    pub description: Description,
}

pub struct Found {
    pub change: Change,
    pub listing: Listing,
    pub layout: Layout,
}

/// A file's text. A link has none.
pub fn text_of(blob: Option<&Arc<Blob>>) -> Option<String> {
    source::decode(&blob.filter(|blob| !blob.is_link)?.bytes).ok()
}

/// A Python file with `text`, in the encoding that the text declares, and with the mode of the file that it replaces.
pub fn python_file(text: &str, replaced: Option<&Blob>) -> Arc<Blob> {
    let encoding = Encoding::of(text.as_bytes()).unwrap_or(Encoding::UTF_8);
    Arc::new(Blob {
        bytes: encoding.encode(text).into_owned(),
        is_link: false,
        is_executable: replaced.is_some_and(|it| it.is_executable),
    })
}

/// Finds the change to the project that `request` starts in.
pub fn find(request: &Request) -> Result<Found> {
    let Request { start, options, .. } = request;
    let repository = Repository::around(start)?;
    let mut listing = Listing::of_repository(&repository)?;
    let start = start.canonicalize().or_fail("cannot find the project")?;
    let start = listing.name_of(&start).unwrap_or_default();
    let (base, mut on_base) = request.base.read(&repository, &listing)?;

    hide_what_the_base_ignores(&mut listing, &on_base.files)?;
    let is_new = |package: &str| on_base.files.get(&join(package, "__init__.py")) == Some(&None);
    options.adjust(&mut listing, &start, is_new)?;
    on_base.keep_what_differs(&listing)?;

    let folder = project::folder(&listing, &start, &on_base.files)?;
    let old_settings = on_base.files.get(&join(&folder, "pyproject.toml"));
    let settings = match old_settings.filter(|_| request.author == Author::Assistant) {
        Some(old) => settings_in(old.as_ref()),
        None => Settings::read(&listing, &folder)?,
    };
    let layout = Layout::new(&listing, &folder, settings, on_base.files.keys())?;
    let mut change = Change::new(base, on_base, &listing, &layout)?;
    change.description = match request.author {
        Author::Person => Description {
            has_uncommitted_work: change.is_unfinished(&listing),
            ..Description::read(&repository, &change.base)?
        },
        author @ Author::Assistant => Description {
            author,
            ..Description::default()
        },
    };
    Ok(Found {
        change,
        listing,
        layout,
    })
}

impl Change {
    fn new(base: Base, on_base: BaseFiles, listing: &Listing, layout: &Layout) -> Result<Self> {
        let dependencies = dependencies::changed(listing, &on_base.files);
        let files = on_base.files.into_iter();
        let (tests, rest): (Overlay, Overlay) =
            files.partition(|(path, _)| layout.is_test_file(path));
        // If only documents changed, nothing is run on the base, so it need not be whole.
        let has_code = rest.keys().any(|path| layout.is_code(listing, path));
        if let Some(error) = on_base.incomplete.filter(|_| has_code || !tests.is_empty()) {
            return Err(error);
        }
        let acting_differently = behaviour::acting_differently(listing, layout, &rest);
        let compiled = rest.keys().filter(|path| layout.is_compiled(path));
        let mut compiled: Vec<_> = compiled.cloned().collect();
        compiled.extend(on_base.absent_submodules);
        compiled.retain(|path| is_beneath(path, &layout.folder));
        let mut change = Self {
            base,
            tests,
            rest,
            acting_differently,
            code: BTreeSet::new(),
            lines: BTreeMap::new(),
            compiled,
            dependencies,
            description: Description::default(),
        };
        change.count_as_code(listing, |path| layout.is_code(listing, path));
        Ok(change)
    }

    /// Adds to `code` and `lines` the files that act differently and that `is_code` accepts.
    pub fn count_as_code(&mut self, listing: &Listing, is_code: impl Fn(&str) -> bool) {
        let files = self.acting_differently.iter().filter(|path| is_code(path));
        self.code.extend(files.cloned());
        self.lines = lines::added(listing, &self.rest, &self.code);
    }

    pub fn has_code(&self) -> bool {
        !self.code.is_empty() || !self.compiled.is_empty()
    }

    /// The base's `[tool.claimcheck]`, if the change edits the file that holds it.
    pub fn old_settings(&self, layout: &Layout) -> Option<Settings> {
        let path = join(&layout.folder, "pyproject.toml");
        let old = self.tests.get(&path).or(self.rest.get(&path))?;
        Some(settings_in(old.as_ref()))
    }

    /// Work that is not committed has no message yet that could call it a refactoring.
    fn is_unfinished(&self, listing: &Listing) -> bool {
        let is_test = |path: &String| self.tests.contains_key(path) && path.ends_with(".py");
        let mut uncommitted = listing.uncommitted.iter();
        uncommitted.any(|path| self.code.contains(path) || is_test(path))
    }

    pub fn edits_a_test(&self, listing: &Listing, layout: &Layout) -> bool {
        self.tests.keys().any(|path| !layout.is_settings(path))
            || !self.with_new_doctests(listing).is_empty()
    }

    /// Whether it is worth running the suite. A file that does not look like code may still be imported or
    /// read by a test, but documents and a CI's settings hardly are.
    pub fn may_affect_tests(&self, layout: &Layout) -> bool {
        let is_prose = |path: &str| {
            path.starts_with('.')
                || [".md", ".rst", ".txt", ".pyi"]
                    .iter()
                    .any(|ending| path.ends_with(ending))
        };
        let is_in_project = |path: &&String| is_beneath(path, &layout.folder);
        self.code.iter().any(|path| is_in_project(&path))
            || self
                .acting_differently
                .iter()
                .filter(is_in_project)
                .any(|path| !is_prose(path))
    }
}

/// The base's file may be unreadable, and the change may be what mends it.
fn settings_in(pyproject: Option<&Arc<Blob>>) -> Settings {
    Settings::parse(&text_of(pyproject).unwrap_or_default(), "pyproject.toml").unwrap_or_default()
}

/// A change must not be able to expose an ignored file by editing `.gitignore`.
fn hide_what_the_base_ignores(listing: &mut Listing, on_base: &Overlay) -> Result<()> {
    for (path, old) in on_base {
        if file_name(path) != ".gitignore" {
            continue;
        }
        let (folder, text) = (parent(path), text_of(old.as_ref()).unwrap_or_default());
        let valid_lines = text.lines().filter(|line| patterns("", [line]).is_ok());
        let rules = patterns(folder, valid_lines)?;
        for file in listing.untracked.clone() {
            if is_beneath(&file, folder)
                && rules.matched_path_or_any_parents(&file, false).is_ignore()
            {
                listing.hide(&file);
            }
        }
    }
    Ok(())
}
