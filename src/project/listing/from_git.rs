//! Lists the files of a repository and of its submodules.

use super::Listing;
use crate::common::error::Result;
use crate::project::paths::{file_name, folders, is_beneath, is_dotted, join, parent};
use crate::project::settings::SETTINGS_FILES;
use crate::vcs::git::Repository;
use crate::vcs::status::State;

pub fn list(repository: &Repository) -> Result<Listing> {
    let mut listing = Listing {
        top: repository.top.clone(),
        repository: Some(repository.clone()),
        ..Listing::default()
    };
    add_repository(&mut listing, repository, "")?;
    hide_untracked_litter(&mut listing);
    Ok(listing)
}

/// `folder` is where `repository` lies in the listing.
fn add_repository(listing: &mut Listing, repository: &Repository, folder: &str) -> Result<()> {
    let tracked = repository.tracked()?;
    let files = tracked.files.iter().map(|file| join(folder, file));
    listing.files.extend(files);
    for (state, path) in repository.status(&tracked)? {
        add_entry(listing, state, join(folder, &path));
    }
    for path in &tracked.submodules {
        if let Some(submodule) = repository.submodule(path)? {
            let folder = join(folder, path);
            add_repository(listing, &submodule, &folder)?;
            listing.hidden.insert(join(&folder, ".git"));
            listing.submodules.insert(folder, submodule);
        }
    }
    Ok(())
}

fn add_entry(listing: &mut Listing, state: State, path: String) {
    match state {
        State::Ignored | State::OtherRepository => {
            listing.hidden.insert(path);
        }
        State::Untracked if may_hold_a_secret(&path) => {
            listing.hidden.insert(path);
        }
        State::Untracked => {
            listing.files.insert(path.clone());
            listing.untracked.insert(path.clone());
            listing.uncommitted.insert(path);
        }
        State::Deleted => {
            listing.files.remove(&path);
            listing.uncommitted.insert(path);
        }
        State::Modified => {
            listing.uncommitted.insert(path);
        }
    }
}

/// A new dotfile is more likely to hold a secret than to belong to the change, unless it is among
/// the tests' data or is pytest's settings.
fn may_hold_a_secret(path: &str) -> bool {
    let is_tests = |folder| file_name(folder) == "tests" && !is_dotted(folder);
    let is_test_data = folders(path).any(is_tests) && !file_name(path).starts_with(".env");
    let is_settings = SETTINGS_FILES.contains(&file_name(path)) && !is_dotted(parent(path));
    is_dotted(path) && !is_test_data && !is_settings
}

/// Bytecode and virtual environments are no part of a project, even if it forgets to ignore them.
fn hide_untracked_litter(listing: &mut Listing) {
    let untracked = listing.untracked.clone();
    let environments: Vec<_> = untracked
        .iter()
        .filter(|path| file_name(path) == "pyvenv.cfg")
        .map(|path| parent(path))
        .collect();
    for path in &untracked {
        let is_in_environment = environments.iter().any(|folder| is_beneath(path, folder));
        if is_in_environment || path.contains("__pycache__/") {
            listing.hide(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_dotfiles_are_secret_unless_they_serve_the_tests() {
        for path in [".env", "app/.netrc", ".aws/credentials", "tests/.env.local"] {
            assert!(may_hold_a_secret(path), "{path}");
        }
        for path in ["app/core.py", "tests/data/.hidden", "api/.pytest.ini"] {
            assert!(!may_hold_a_secret(path), "{path}");
        }
    }
}
