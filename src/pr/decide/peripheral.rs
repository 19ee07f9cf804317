//! The changed files that count as code, but for which nobody would write a test.

use std::collections::BTreeSet;

use crate::pr::change::Change;
use crate::project::layout::boilerplate::is_boilerplate;
use crate::project::layout::{Layout, is_a_document, is_asset};
use crate::project::listing::Listing;

#[derive(Debug, Clone, Default)]
pub struct Peripheral {
    /// Migrations, generated code, scaffolding, documents, translations and pictures.
    pub always: BTreeSet<String>,
    /// Named like a maintainer's scripts. If tests run one, it is more than that.
    pub unless_run: BTreeSet<String>,
}

impl Peripheral {
    pub fn of(change: &Change, listing: &Listing, layout: &Layout) -> Self {
        let files = || change.acting_differently.iter().cloned();
        let is_made_by_a_tool =
            |file: &String| file.ends_with(".py") && is_boilerplate(listing, file);
        Self {
            always: files()
                .filter(|file| {
                    is_asset(file) || is_a_document(listing, file) || is_made_by_a_tool(file)
                })
                .collect(),
            unless_run: files()
                .filter(|file| layout.is_named_like_a_script(listing, file))
                .collect(),
        }
    }

    pub fn contains(&self, file: &str, is_run: bool) -> bool {
        self.always.contains(file) || (!is_run && self.unless_run.contains(file))
    }
}
