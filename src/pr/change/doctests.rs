//! The examples in a change's code and documents.

use std::collections::BTreeSet;

use super::{Change, text_of};
use crate::project::listing::Listing;
use crate::python::docstrings::with_doctests_of;

const DOCUMENTS: [&str; 3] = [".rst", ".md", ".txt"];

/// A changed file outside the tests that has examples in either version.
pub(super) struct WithExamples<'a> {
    pub path: &'a String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Change {
    pub(super) fn with_examples(
        &self,
        listing: &Listing,
    ) -> impl Iterator<Item = WithExamples<'_>> {
        let may_have_examples = |path: &&String| {
            path.ends_with(".py") || DOCUMENTS.iter().any(|ending| path.ends_with(ending))
        };
        let files = self.rest.keys().filter(may_have_examples);
        let files = files.map(|path| WithExamples {
            path,
            old: text_of(self.rest[path].as_ref()),
            new: listing.read_text(path),
        });
        files.filter(|file| {
            [&file.old, &file.new]
                .into_iter()
                .flatten()
                .any(|text| text.contains(">>> "))
        })
    }

    /// The files outside the tests in which the change adds, alters or removes an example.
    pub fn with_new_doctests(&self, listing: &Listing) -> BTreeSet<String> {
        let differ = |file: &WithExamples<'_>| match (&file.old, &file.new) {
            (Some(old), Some(new)) if file.path.ends_with(".py") => {
                with_doctests_of(old, new).is_some()
                    || old.matches(">>> ").count() < new.matches(">>> ").count()
            }
            _ => true,
        };
        self.with_examples(listing)
            .filter(differ)
            .map(|file| file.path.clone())
            .collect()
    }
}
