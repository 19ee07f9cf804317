//! Gets the base's version of each changed file, in the repository and in its submodules.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::common::error::{Error, Result};
use crate::project::copy::Overlay;
use crate::project::listing::Listing;
use crate::project::paths::{file_name, folders, join, relative_to};
use crate::vcs::checkout::{Checkout, Entries};
use crate::vcs::git::{Blob, Repository};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

#[derive(Default)]
pub struct BaseFiles {
    pub files: Overlay,
    /// Submodules that the change moves to another commit, but that are not checked out.
    pub absent_submodules: Vec<String>,
    /// Why `files` lacks a submodule that the base needs, if it does.
    pub incomplete: Option<Error>,
}

impl BaseFiles {
    /// Reads each file that may differ between `commit` and the working tree.
    pub fn read(repository: &Repository, commit: &str, listing: &Listing) -> Result<Self> {
        let mut found = Self::default();
        found.add_repository(Checkout { repository, commit }, "", listing)?;
        Ok(found)
    }

    /// Drops the files that turn out to be the same today, and those that the tests cannot see.
    pub fn keep_what_differs(&mut self, listing: &Listing) -> Result<()> {
        let tracks_modes = match &listing.repository {
            Some(repository) => repository.tracks_modes()?,
            None => false,
        };
        let mut differing = Overlay::new();
        for (path, mut old) in std::mem::take(&mut self.files) {
            let new = listing.blob(&path);
            if let (Some(old), Some(new)) = (&mut old, &new) {
                refuse_an_lfs_pointer(&path, old, new)?;
                if !tracks_modes {
                    Arc::make_mut(old).is_executable = new.is_executable;
                }
            }
            if old.as_deref() != new.as_ref() && !listing.hidden.contains(&path) {
                differing.insert(path, old);
            }
        }
        self.files = differing;
        Ok(())
    }

    /// `folder` is where the repository of `base` lies in `listing`.
    fn add_repository(
        &mut self,
        base: Checkout<'_>,
        folder: &str,
        listing: &Listing,
    ) -> Result<()> {
        let paths = paths_to_compare(base, folder, listing)?;
        let entries = base.entries(&Vec::from_iter(paths.iter().map(String::as_str)))?;
        // Each is taken to be new, until the base's version is found.
        for path in &paths {
            let path = join(folder, path);
            if listing.submodules.contains_key(&path) {
                self.mark_as_new(&path, &entries, folder, listing);
            } else {
                self.files.insert(path, None);
            }
        }
        self.add_entries(base, &entries, folder, listing)
    }

    /// Marks the files of the submodule at `path` as new, unless the base has a submodule there.
    fn mark_as_new(&mut self, path: &str, on_base: &Entries, folder: &str, listing: &Listing) {
        let entry = relative_to(path, folder).and_then(|path| on_base.get(path));
        if !entry.is_some_and(|entry| entry.is_submodule()) {
            let files = listing.beneath(path).map(|file| (file.clone(), None));
            self.files.extend(files);
        }
    }

    fn add_entries(
        &mut self,
        base: Checkout<'_>,
        entries: &Entries,
        folder: &str,
        listing: &Listing,
    ) -> Result<()> {
        for (path, blob) in base.files(entries)? {
            self.files.insert(join(folder, &path), Some(Arc::new(blob)));
        }
        for (path, entry) in entries.iter().filter(|(_, entry)| entry.is_submodule()) {
            let place = join(folder, path);
            if let Some(repository) = listing.submodules.get(&place) {
                let commit = &entry.object;
                self.add_submodule(Checkout { repository, commit }, &place, listing)?;
            } else if base.repository.tracked()?.submodules.contains(path) {
                self.absent_submodules.push(place);
            } else {
                let removed = base.repository.removed_submodule(path)?;
                self.add_removed_submodule(removed.as_ref(), &entry.object, &place, listing)?;
            }
        }
        Ok(())
    }

    fn add_submodule(&mut self, base: Checkout<'_>, place: &str, listing: &Listing) -> Result<()> {
        if base.repository.commit(base.commit)?.is_some() {
            return self.add_repository(base, place, listing);
        }
        self.incomplete = Some(Error::Failed(format!(
            "the change to the submodule {place} cannot be undone, because the base's commit of it \
             is not here. Run `git -C {place} fetch origin {}`",
            base.commit
        )));
        Ok(())
    }

    fn add_removed_submodule(
        &mut self,
        repository: Option<&Repository>,
        commit: &str,
        place: &str,
        listing: &Listing,
    ) -> Result<()> {
        if let Some(repository) = repository
            && repository.commit(commit)?.is_some()
        {
            let base = Checkout { repository, commit };
            return self.add_entries(base, &base.all_entries()?, place, listing);
        }
        self.incomplete = Some(Error::Failed(format!(
            "the removal of the submodule {place} cannot be undone, because its files are not \
                 here. Check out the base and run `git submodule update --init {place}` once"
        )));
        Ok(())
    }
}

/// What may differ in the repository at `folder`, relative to it. A submodule is one path.
fn paths_to_compare<'a>(
    base: Checkout<'_>,
    folder: &str,
    listing: &'a Listing,
) -> Result<BTreeSet<String>> {
    let own = |path: &'a String| in_repository(path, folder, listing);
    let mut paths = BTreeSet::from_iter(base.changed_paths()?);
    let candidates = listing.uncommitted.iter().chain(listing.submodules.keys());
    paths.extend(candidates.filter_map(own).map(str::to_owned));
    if paths.iter().any(|path| file_name(path) == ".gitattributes") {
        let files: Vec<_> = listing.beneath(folder).filter_map(own).collect();
        paths.extend(base.with_other_attributes(&files)?);
    }
    Ok(paths)
}

/// `path` relative to `folder`, if the repository there is the nearest one around it.
fn in_repository<'a>(path: &'a str, folder: &str, listing: &Listing) -> Option<&'a str> {
    let nearest = folders(path).find(|it| listing.submodules.contains_key(*it));
    relative_to(path, folder).filter(|_| nearest.unwrap_or_default() == folder)
}

/// Where Git LFS is not installed, or is told to skip downloads, git gives a pointer and no error.
fn refuse_an_lfs_pointer(path: &str, old: &Blob, new: &Blob) -> Result<()> {
    if old.bytes.starts_with(LFS_POINTER) && !new.bytes.starts_with(LFS_POINTER) {
        return Err(Error::Failed(format!(
            "git gives only a Git LFS pointer for the base's {path}. Run `git lfs install`, and \
             unset GIT_LFS_SKIP_SMUDGE"
        )));
    }
    Ok(())
}
