//! What a copy should hold.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::Overlay;
use super::content::Content;
use crate::common::error::{Error, Result};
use crate::common::monitor::Cancel;
use crate::project::history::History;
use crate::project::installs::Installs;
use crate::project::listing::Listing;
use crate::project::paths::folders;

pub struct Plan<'a> {
    pub listing: &'a Listing,
    pub installs: &'a Installs,
    /// Folders of the checkout to link to.
    pub shared: &'a [String],
    pub history: Option<&'a History>,
    pub cancel: &'a Cancel,
}

type Contents = BTreeMap<PathBuf, Content>;

impl Plan<'_> {
    pub(super) fn check_history(&self) -> Result<()> {
        self.history.map_or(Ok(()), History::check)
    }

    /// What the project's `file` should hold. `None` unless that is a regular file.
    pub(super) fn regular_file(&self, file: &str, overlay: &Overlay) -> Option<Content> {
        match overlay.get(file) {
            Some(Some(blob)) if !blob.is_link => Some(Content::Given(blob.clone())),
            None if self.listing.files.contains(file) => {
                Some(Content::CopyOf(self.listing.top.join(file)))
            }
            _ => None,
        }
    }

    /// Every entry of a copy in `folder`. Each folder sorts before what is in it.
    pub(super) fn contents(&self, folder: &Path, overlay: &Overlay) -> Result<Contents> {
        let project = folder.join("project");
        let mut contents = self.checkout(&project, overlay);
        for (file, blob) in overlay {
            let path = project.join(inside_the_project(file)?);
            match blob {
                Some(blob) => contents.insert(path, Content::Given(blob.clone())),
                None => contents.remove(&path),
            };
        }
        if let Some(history) = self.history {
            contents.insert(project.join(".git"), Content::LinkTo(history.git_dir()));
        }
        for (name, place) in &self.installs.names {
            let link = folder.join("names").join(inside_the_project(name)?);
            contents.insert(link, Content::LinkTo(project.join(place)));
        }
        for name in ["project", "home", "tmp", "cache"] {
            contents.insert(folder.join(name), Content::Folder);
        }
        // These replace any link of the same name, so that nothing is ever written through one.
        let parents = parents(&contents, folder);
        contents.extend(parents.into_iter().map(|parent| (parent, Content::Folder)));
        Ok(contents)
    }

    /// The checkout's own files. A shared folder in which `overlay` changes something is copied.
    fn checkout(&self, project: &Path, overlay: &Overlay) -> Contents {
        let Listing {
            top,
            files,
            generated,
            ..
        } = self.listing;
        let edited: HashSet<_> = overlay.keys().flat_map(|path| folders(path)).collect();
        let mut linked: HashSet<_> = self.shared.iter().map(String::as_str).collect();
        linked.retain(|folder| !edited.contains(folder));
        let is_copied =
            |file: &str| linked.is_empty() || !folders(file).any(|it| linked.contains(it));

        let mut contents = Contents::new();
        for (file, source) in self.installs.built.iter().chain(generated) {
            if is_copied(file) {
                contents.insert(project.join(file), Content::CopyOf(source.clone()));
            }
        }
        for file in files.iter().filter(|file| is_copied(file)) {
            contents.insert(project.join(file), Content::CopyOf(top.join(file)));
        }
        for folder in &linked {
            contents.insert(project.join(folder), Content::LinkTo(top.join(folder)));
        }
        contents
    }
}

fn inside_the_project(path: &str) -> Result<&str> {
    let mut parts = Path::new(path).components();
    match parts.all(|part| matches!(part, Component::Normal(_))) {
        true => Ok(path),
        false => Err(Error::Refused(format!(
            "the path {path} leads out of the project"
        ))),
    }
}

/// The folders between `top` and each of `contents`.
fn parents(contents: &Contents, top: &Path) -> Vec<PathBuf> {
    let mut parents = HashSet::new();
    for path in contents.keys() {
        for parent in path.ancestors().skip(1) {
            if parent == top || !parents.insert(parent) {
                break;
            }
        }
    }
    parents.into_iter().map(Path::to_owned).collect()
}
