//! Which of a checkout's files the tests get to see.

mod from_folder;
mod from_git;
mod generated;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use super::paths::{join, open_without_links};
use super::settings::{is_too_wide, workspace_top};
use crate::common::error::Result;
use crate::python::source;
use crate::vcs::git::{Blob, Repository};

/// A larger source file is generated, and is copied but not read.
const MOST_SOURCE_BYTES: u64 = 8 << 20;

/// The paths in it are relative to `top`.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// It has no link in it.
    pub top: PathBuf,
    /// Tracked files, and new ones that are not ignored.
    pub files: BTreeSet<String>,
    /// Ignored files that the project needs, with where to find each.
    pub generated: BTreeMap<String, PathBuf>,
    /// Files and folders that the tests must not see.
    pub hidden: BTreeSet<String>,
    /// Files that differ from HEAD, deleted ones included.
    pub uncommitted: BTreeSet<String>,
    pub untracked: BTreeSet<String>,
    /// The repository that the files were listed from, if there is one.
    pub repository: Option<Repository>,
    /// Those that are checked out, nested ones included.
    pub submodules: BTreeMap<String, Repository>,
}

impl Listing {
    /// The files that the project at `project` may need, and its folder among them.
    ///
    /// That is its whole repository, where it has one: settings, an environment and other packages
    /// may all lie outside its own folder.
    pub fn around(project: &Path) -> Result<(Self, String)> {
        let repository = Repository::find(project)?;
        if let Some(repository) = repository.filter(|it| it.top == project || !is_too_wide(&it.top))
        {
            let listing = Self::of_repository(&repository)?;
            let folder = listing.name_of(project).unwrap_or_default();
            // A repository that ignores the whole project has nothing to say about its files.
            if listing.beneath(&folder).next().is_some() {
                return Ok((listing, folder));
            }
        }
        let listing = from_folder::list(workspace_top(project).unwrap_or(project))?;
        let folder = listing.name_of(project).unwrap_or_default();
        Ok((listing, folder))
    }

    pub fn of_repository(repository: &Repository) -> Result<Self> {
        from_git::list(repository)
    }

    /// The name in this listing of an absolute path, if that is beneath the top.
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

    pub fn is_executable(&self, path: &str) -> bool {
        let about = self.top.join(path).metadata();
        about.is_ok_and(|about| about.permissions().mode() & 0o100 != 0)
    }

    /// A listed file or link, however large.
    pub fn blob(&self, path: &str) -> Option<Blob> {
        let target = self.top.join(self.files.get(path)?).read_link().ok();
        let is_link = target.is_some();
        let bytes = match target {
            Some(target) => target.into_os_string().into_vec(),
            None => self.read_at_most(path, u64::MAX)?,
        };
        Some(Blob {
            bytes,
            is_link,
            is_executable: !is_link && self.is_executable(path),
        })
    }

    /// A listed source file's bytes.
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.read_at_most(path, MOST_SOURCE_BYTES)
    }

    /// No link is followed, since a change could aim one at a secret.
    fn read_at_most(&self, path: &str, most_bytes: u64) -> Option<Vec<u8>> {
        let path = self.top.join(self.files.get(path)?);
        let mut file = open_without_links(&path, OFlag::O_RDONLY).ok()?;
        let about = file.metadata().ok()?;
        if !about.is_file() || about.len() > most_bytes {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    pub fn read_text(&self, path: &str) -> Option<String> {
        source::decode(&self.read(path)?).ok()
    }
}
