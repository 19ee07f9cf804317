//! The names that a change adds and takes away. A test that fails only for want of one shows little.

use std::collections::BTreeSet;

use super::{Change, text_of};
use crate::project::listing::Listing;
use crate::project::paths::{file_name, folders, module_name};
use crate::python::names::Names;
use crate::python::with_module;

impl Change {
    /// The names that the change adds to the code, and those that it takes away.
    pub fn names(&self, listing: &Listing) -> (BTreeSet<String>, BTreeSet<String>) {
        let (mut added, mut removed) = (BTreeSet::new(), BTreeSet::new());
        for (path, old) in &self.rest {
            if path.ends_with(".py") {
                let old = defined_by(path, text_of(old.as_ref()));
                let new = defined_by(path, listing.read_text(path));
                added.extend(&new - &old);
                removed.extend(&old - &new);
            } else if old.is_none() {
                // A test that cannot find a new data file is like one that cannot find a new name.
                added.insert(file_name(path).to_owned());
            }
            // A namespace package has no file of its own.
            let new_folders = folders(path).take_while(|it| self.is_new_folder(listing, it));
            added.extend(new_folders.map(|folder| file_name(folder).to_owned()));
        }
        (added, removed)
    }

    fn is_new_folder(&self, listing: &Listing, folder: &str) -> bool {
        let mut files = listing.beneath(folder);
        files.all(|file| self.rest.get(file) == Some(&None))
    }
}

/// The module's own name, and all that it defines. A module that does not exist has no `text`.
fn defined_by(path: &str, text: Option<String>) -> BTreeSet<String> {
    let Some(text) = text else {
        return BTreeSet::new();
    };
    let mut names = with_module(&text, |module| Names::of(module).defined).unwrap_or_default();
    names.insert(module_name(path).to_owned());
    names
}
