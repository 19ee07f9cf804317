//! Lists the files of a project that has no repository. Its `.gitignore` files still hold.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use super::Listing;
use crate::common::error::{Context, Result};
use crate::project::paths::entries;
use crate::project::settings::SETTINGS_FILES;

/// Whether the `.gitignore` files in the folders above the project count.
#[derive(PartialEq, Eq)]
enum RulesAbove {
    Obeyed,
    PassedOver,
}

pub fn list(top: &Path) -> Result<Listing> {
    let listing = walk(top, RulesAbove::Obeyed)?;
    // A rule such as `*` is about the project as a whole, and not about its secrets.
    match listing.files.iter().any(|file| file.ends_with(".py")) {
        true => Ok(listing),
        false => walk(top, RulesAbove::PassedOver),
    }
}

fn walk(top: &Path, rules_above: RulesAbove) -> Result<Listing> {
    let mut listing = Listing {
        top: top.into(),
        ..Listing::default()
    };
    let walk = WalkBuilder::new(top)
        .hidden(false)
        .parents(rules_above == RulesAbove::Obeyed)
        .require_git(false)
        .git_global(false)
        .filter_entry(is_part_of_the_project)
        .build();
    let mut folders = BTreeSet::from([top.to_owned()]);
    for entry in walk.skip(1) {
        let entry = entry.or_fail("cannot list the project")?;
        if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            folders.insert(entry.into_path());
        } else {
            listing.files.extend(listing.name_of(entry.path()));
        }
    }
    listing.hidden = passed_over(&listing, &folders);
    Ok(listing)
}

fn is_part_of_the_project(entry: &DirEntry) -> bool {
    let name = &*entry.file_name().to_string_lossy();
    (!name.starts_with('.') || SETTINGS_FILES.contains(&name))
        && !["__pycache__", "node_modules"].contains(&name)
        && !entry.path().join("pyvenv.cfg").exists()
}

/// The entries of the listed `folders` that the walk left out.
fn passed_over(listing: &Listing, folders: &BTreeSet<PathBuf>) -> BTreeSet<String> {
    folders
        .iter()
        .flat_map(|folder| entries(folder))
        .filter(|path| !folders.contains(path))
        .filter_map(|path| listing.name_of(&path))
        .filter(|name| !listing.files.contains(name))
        .collect()
}
