//! The versions of the project that the four runs need. A doctest is a test though it lives among the code
//! and documents, so a file that has one is undone in part.

use super::doctests::WithExamples;
use super::{Change, python_file};
use crate::project::copy::Overlay;
use crate::project::listing::Listing;
use crate::python::docstrings::with_doctests_of;

impl Change {
    /// The base itself: the old tests as well as the old code.
    pub fn all_undone(&self) -> Overlay {
        self.tests
            .clone()
            .into_iter()
            .chain(self.rest.clone())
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
