//! Picks the project to check, in a repository that may hold several.

use std::collections::BTreeSet;

use crate::common::error::{Error, Result};
use crate::common::text;
use crate::project::copy::Overlay;
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::paths::{join, parent};
use crate::project::settings::{SETTINGS_FILES, Settings, project_folder};

/// The project around `start`. From the top of a repository, it is the one whose tests changed.
pub fn folder(listing: &Listing, start: &str, changed: &Overlay) -> Result<String> {
    match project_folder(listing, start) {
        "" => of_the_changed_tests(listing, changed),
        folder => Ok(folder.to_owned()),
    }
}

fn of_the_changed_tests(listing: &Listing, changed: &Overlay) -> Result<String> {
    let whole = Layout::new(listing, "", Settings::default(), changed.keys())?;
    let projects: BTreeSet<_> = changed
        .keys()
        .filter(|path| whole.is_test_module(path) && listing.files.contains(*path))
        .map(|module| of_test_module(listing, &whole, module))
        .collect();
    let top_has_settings = SETTINGS_FILES.iter().any(|it| listing.files.contains(*it));
    match Vec::from_iter(&projects)[..] {
        [only] => Ok((*only).to_owned()),
        [_, _, ..] if !top_has_settings && !projects.contains("") => Err(Error::Refused(format!(
            "the changed tests belong to several projects: {}. Run claimcheck in each",
            text::list(projects)
        ))),
        _ => Ok(String::new()),
    }
}

/// Settings that lie among a project's tests are those of a fixture, or apply to those tests only.
fn of_test_module<'a>(listing: &Listing, whole: &Layout, module: &'a str) -> &'a str {
    let mut folder = project_folder(listing, parent(module));
    while !folder.is_empty() && whole.is_test_file(&join(folder, "any")) {
        folder = project_folder(listing, parent(folder));
    }
    folder
}
