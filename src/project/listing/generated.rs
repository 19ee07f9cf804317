//! Picks the ignored files that the tests get to see.
//!
//! A build leaves files that git ignores and Python needs, such as `_version.py`. Secrets are
//! ignored too, so only the kinds of file that Python itself loads are taken.

use std::path::Path;

use ignore::gitignore::Gitignore;
use ignore::{DirEntry, WalkBuilder};

use super::Listing;
use crate::project::paths::{file_name, folders, is_dotted};

/// Where an ignored file or folder lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    /// It is an `.egg-info` or `.dist-info` folder, or a file that builds make, ignored by itself.
    BuildProduct,
    Package,
    /// A package that the change itself made, perhaps to expose a `secrets.py`.
    NewPackage,
    Elsewhere,
}

impl Listing {
    /// Adds the ignored files that Python loads, and those that `include` names. `is_new` says
    /// whether a package was made by the change.
    pub fn add_generated(&mut self, include: &Gitignore, is_new: impl Fn(&str) -> bool) {
        for hidden in &self.hidden {
            let place = self.place_of(hidden, &is_new);
            if place == Place::Elsewhere && include.is_empty() {
                continue;
            }
            for file in regular_files(&self.top.join(hidden)) {
                let Some(name) = self.name_of(file.path()) else {
                    continue;
                };
                let is_included = include.matched_path_or_any_parents(&name, false);
                if is_loaded_by_python(&name, place) || is_included.is_ignore() {
                    self.generated.insert(name, file.into_path());
                }
            }
        }
    }

    fn place_of(&self, hidden: &str, is_new: impl Fn(&str) -> bool) -> Place {
        let is_a_built_file = || is_built(hidden) && self.top.join(hidden).is_file();
        if is_metadata(hidden) || is_a_built_file() {
            return Place::BuildProduct;
        }
        match folders(hidden).find(|folder| self.is_package(folder)) {
            Some(package) if is_new(package) => Place::NewPackage,
            Some(_) => Place::Package,
            None => Place::Elsewhere,
        }
    }
}

fn is_metadata(path: &str) -> bool {
    path.ends_with(".egg-info") || path.ends_with(".dist-info")
}

fn is_built(path: &str) -> bool {
    ["version.py", "_pb2.py", "_pb2_grpc.py", ".so", ".mo"]
        .iter()
        .any(|ending| path.ends_with(ending))
        || is_numbered_library(file_name(path))
        || folders(path).any(is_metadata)
}

fn is_loaded_by_python(path: &str, place: Place) -> bool {
    let is_loaded = match place {
        Place::BuildProduct => true,
        Place::Package => is_built(path) || path.ends_with(".py"),
        Place::NewPackage => is_built(path),
        Place::Elsewhere => false,
    };
    is_loaded && !is_dotted(path)
}

/// Such as `libfast.so.1.2`, which a compiled module may be linked to.
fn is_numbered_library(name: &str) -> bool {
    name.split_once(".so.")
        .is_some_and(|(_, version)| version.chars().all(|it| it.is_ascii_digit() || it == '.'))
}

/// The regular files at or beneath `start`. No link is followed.
fn regular_files(start: &Path) -> Vec<DirEntry> {
    // The walk would follow a link at its start.
    if start.is_symlink() || start.ends_with(".git") {
        return Vec::new();
    }
    WalkBuilder::new(start)
        .standard_filters(false)
        .filter_entry(|entry| entry.file_name() != "__pycache__" && entry.file_name() != ".git")
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_gives_only_what_python_loads() {
        let loaded = ["a/parser.py", "a/fast.abi3.so", "a/libz.so.1", "a/de/a.mo"];
        for path in loaded {
            assert!(is_loaded_by_python(path, Place::Package), "{path}");
            assert!(!is_loaded_by_python(path, Place::Elsewhere), "{path}");
        }
        for path in ["a/credentials.json", "a/old.pyc", "a/.x/b.py", "a/a.so.key"] {
            assert!(!is_loaded_by_python(path, Place::Package), "{path}");
        }
    }

    #[test]
    fn a_new_package_gives_only_what_builds_make() {
        assert!(is_loaded_by_python("a/_version.py", Place::NewPackage));
        assert!(!is_loaded_by_python("a/secrets.py", Place::NewPackage));
    }
}
