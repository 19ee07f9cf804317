//! Which of a checkout's files the tests get to see.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use super::paths::{file_name, folders, is_beneath, join, parent};
use crate::common::error::{Context, Result};
use crate::vcs::git::Repository;

/// A larger source file is generated, and is copied but not read.
const MOST_SOURCE_BYTES: u64 = 8 << 20;

#[derive(Debug, Clone, Default)]
pub struct Listing {
    pub top: PathBuf,
    /// Tracked files, and new ones that are not ignored.
    pub files: BTreeSet<String>,
    /// Ignored files that the project needs, with where to find each.
    pub generated: BTreeMap<String, PathBuf>,
    /// Files and folders that the tests must not see.
    pub hidden: BTreeSet<String>,
    /// Those that differ from HEAD.
    pub uncommitted: BTreeSet<String>,
    pub untracked: BTreeSet<String>,
}

fn is_dotted(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.'))
}

fn is_test_data(path: &str) -> bool {
    folders(path).any(|folder| file_name(folder) == "tests" && !is_dotted(folder))
        && !file_name(path).starts_with(".env")
}

impl Listing {
    pub fn is_executable(&self, path: &str) -> bool {
        self.top
            .join(path)
            .metadata()
            .is_ok_and(|about| about.permissions().mode() & 0o100 != 0)
    }

    pub fn of(top: &Path) -> Result<Self> {
        if top.join(".git").exists() {
            Self::of_repository(&Repository::around(top)?)
        } else {
            Self::of_folder(top)
        }
    }

    pub fn of_repository(repository: &Repository) -> Result<Self> {
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--ignored=matching",
            "--no-renames",
        ];
        let (tracked, status) = std::thread::scope(|scope| {
            let tracked = scope
                .spawn(|| repository.list(&["ls-files", "-z", "--cached", "--recurse-submodules"]));
            let status = repository.list(&status);
            (
                tracked.join().expect("listing files does not panic"),
                status,
            )
        });
        let mut listing = Self {
            top: repository.top.clone(),
            files: tracked?.into_iter().collect(),
            ..Self::default()
        };
        let mut new = BTreeSet::new();
        for entry in status? {
            let (state, path) = entry.split_at(3);
            // A new dotfile is more likely to hold a secret than to belong to the change.
            if state == "!! "
                || (state == "?? "
                    && ((is_dotted(path) && !is_test_data(path)) || path.ends_with('/')))
            {
                listing.hidden.insert(path.trim_end_matches('/').to_owned());
                continue;
            } else if state == "?? " {
                new.insert(path.to_owned());
            } else if listing.top.join(path).symlink_metadata().is_err() || state.contains('D') {
                listing.files.remove(path);
            }
            listing.uncommitted.insert(path.to_owned());
        }
        let environments: Vec<_> = new
            .iter()
            .filter(|path| file_name(path) == "pyvenv.cfg")
            .map(|path| parent(path).to_owned())
            .collect();
        listing.files.extend(new.iter().cloned());
        listing.untracked = new.clone();
        let is_litter = |path: &String| {
            path.contains("__pycache__/")
                || environments.iter().any(|folder| is_beneath(path, folder))
        };
        new.iter()
            .filter(|path| is_litter(path))
            .for_each(|path| listing.hide(path));
        // What a submodule ignores is not listed, so none may be shared whole.
        let modules = listing.read_text(".gitmodules").unwrap_or_default();
        let modules = modules
            .lines()
            .filter_map(|line| line.trim().strip_prefix("path")?.trim().strip_prefix('='));
        let inside: Vec<_> = modules
            .flat_map(|module| {
                listing
                    .beneath(module.trim())
                    .map(|file| join(parent(file), ".git"))
            })
            .collect();
        listing.hidden.extend(inside);
        Ok(listing)
    }

    /// For a project that has no repository. `.gitignore` files still hold.
    fn of_folder(top: &Path) -> Result<Self> {
        let mut listing = Self {
            top: top.into(),
            ..Self::default()
        };
        let is_wanted = |entry: &ignore::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            (!name.starts_with('.') || name == ".pytest.ini" || name == ".pytest.toml")
                && !["__pycache__", "node_modules"].contains(&&*name)
                && !entry.path().join("pyvenv.cfg").exists()
        };
        let walk = ignore::WalkBuilder::new(top)
            .hidden(false)
            .parents(false)
            .require_git(false)
            .git_global(false)
            .filter_entry(is_wanted)
            .build();
        let mut folders = vec![top.to_owned()];
        for entry in walk.skip(1) {
            let entry = entry.or_fail("cannot list the project")?;
            match entry.file_type().is_some_and(|kind| kind.is_dir()) {
                true => folders.push(entry.into_path()),
                false => listing.files.extend(listing.name_of(entry.path())),
            }
        }
        let seen: BTreeSet<_> = folders.iter().collect();
        let entries = folders
            .iter()
            .flat_map(|folder| folder.read_dir())
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        listing.hidden = entries
            .filter(|path| !seen.contains(path))
            .filter_map(|path| listing.name_of(&path))
            .filter(|name| !listing.files.contains(name))
            .collect();
        Ok(listing)
    }

    pub fn name_of(&self, path: &Path) -> Option<String> {
        Some(path.strip_prefix(&self.top).ok()?.to_str()?.to_owned())
    }

    pub fn hide(&mut self, path: &str) {
        self.files.remove(path);
        self.generated.remove(path);
        self.uncommitted.remove(path);
        self.hidden.insert(path.to_owned());
    }

    pub fn beneath<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a String> + use<'a> {
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        self.files
            .range(prefix.clone()..)
            .take_while(move |file| file.starts_with(&prefix))
    }

    pub fn is_package(&self, folder: &str) -> bool {
        !folder.is_empty() && self.files.contains(&join(folder, "__init__.py"))
    }

    /// Adds the ignored files that a project needs: those in its packages, its metadata, compiled
    /// modules, and what `include` names. A package that `is_new` could have been made to expose a
    /// secret, so only what builds are known to make is taken from it.
    pub fn add_generated(&mut self, include: &Gitignore, is_new: impl Fn(&str) -> bool) {
        let mut generated = BTreeMap::new();
        for hidden in &self.hidden {
            let package = folders(hidden).find(|folder| self.is_package(folder));
            let is_metadata = hidden.ends_with(".egg-info") || hidden.ends_with(".dist-info");
            if package.is_none() && !is_metadata && !hidden.ends_with(".so") && include.is_empty() {
                continue;
            }
            let mut walk = ignore::WalkBuilder::new(self.top.join(hidden));
            walk.standard_filters(false).filter_entry(|entry| {
                entry.file_name() != "__pycache__" && entry.file_name() != ".git"
            });
            // The walk would follow a link at its start.
            let is_link = self.top.join(hidden).is_symlink();
            for entry in walk
                .build()
                .flatten()
                .filter(|entry| !is_link && entry.file_type().is_some_and(|kind| kind.is_file()))
            {
                let Some(name) = self.name_of(entry.path()) else {
                    continue;
                };
                let is_module = ["version.py", "_pb2.py", ".so", ".mo"]
                    .iter()
                    .any(|ending| name.ends_with(ending));
                let is_needed = is_metadata
                    || hidden.ends_with(".so")
                    || package.is_some_and(|it| is_module || !is_new(it));
                let is_litter = is_dotted(&name) || name.ends_with(".pyc");
                if (is_needed && !is_litter)
                    || include
                        .matched_path_or_any_parents(&name, false)
                        .is_ignore()
                {
                    generated.insert(name, entry.into_path());
                }
            }
        }
        self.generated.extend(generated);
    }

    /// A listed regular file's bytes. A link is not followed, since a change could aim it at a secret.
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        let mut options = std::fs::File::options();
        options
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let mut file = options.open(self.top.join(self.files.get(path)?)).ok()?;
        file.metadata()
            .ok()
            .filter(|about| about.is_file() && about.len() <= MOST_SOURCE_BYTES)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    pub fn read_text(&self, path: &str) -> Option<String> {
        crate::python::source::decode(&self.read(path)?).ok()
    }
}
