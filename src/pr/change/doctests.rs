//! The two halves of a change, for a project whose doctests live among its code and documents.

use std::collections::BTreeSet;

use super::{Change, python_file, text_of};
use crate::project::copy::Overlay;
use crate::project::listing::Listing;
use crate::python::docstrings::with_doctests_of;

const DOCUMENTS: [&str; 3] = [".rst", ".md", ".txt"];

/// A changed file outside the tests that has examples in either version.
struct WithExamples<'a> {
    path: &'a String,
    old: Option<String>,
    new: Option<String>,
}

impl Change {
    fn with_examples(&self, listing: &Listing) -> impl Iterator<Item = WithExamples<'_>> {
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

    /// Today's tests on the old code.
    pub fn code_undone(&self, listing: &Listing) -> Overlay {
        let mut overlay = self.rest.clone();
        for WithExamples { path, old, new } in self.with_examples(listing) {
            if !path.ends_with(".py") && !self.code.contains(path) {
                overlay.remove(path);
            } else if let Some(text) = old
                .zip(new)
                .and_then(|(old, new)| with_doctests_of(&old, &new))
            {
                overlay.insert(
                    path.clone(),
                    Some(python_file(&text, self.rest[path].as_deref())),
                );
            }
        }
        overlay
    }

    /// The old tests on today's code.
    pub fn tests_undone(&self, listing: &Listing) -> Overlay {
        let mut overlay = self.tests.clone();
        for WithExamples { path, old, new } in self.with_examples(listing) {
            if !path.ends_with(".py") && !self.code.contains(path) {
                overlay.insert(path.clone(), self.rest[path].clone());
            } else if let Some(text) = old
                .zip(new)
                .and_then(|(old, new)| with_doctests_of(&new, &old))
            {
                overlay.insert(
                    path.clone(),
                    Some(python_file(&text, listing.blob(path).as_ref())),
                );
            }
        }
        overlay
    }
}
