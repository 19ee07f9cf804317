//! The working tree as it is now, and a quick way to tell that it is as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::cache::contents::{Known, Reader, digest_of};
use crate::common::error::{Context, Result};
use crate::project::listing::Listing;
use crate::project::paths::{entries, file_name, join};
use crate::project::settings::{SETTINGS_FILES, is_too_wide};
use crate::project::workspace::Options;
use crate::vcs::checkout::Checkout;
use crate::vcs::git::Repository;

pub struct Tree {
    /// The folder that the assistant works in.
    pub start: PathBuf,
    pub listing: Listing,
    /// `None` before the first commit.
    pub head: Option<String>,
    /// The paths that may not be as that commit has them.
    pub uncommitted: BTreeSet<String>,
}

impl Tree {
    /// `None` outside a repository.
    pub fn around(folder: &Path) -> Result<Option<Self>> {
        let start = folder
            .canonicalize()
            .or_fail(format!("cannot find {}", folder.display()))?;
        let Some(repository) = Repository::find(&start)? else {
            return Ok(None);
        };
        // A home folder may be a repository of settings, which is not that of everything beneath it.
        if repository.top != start && is_too_wide(&repository.top) {
            return Ok(None);
        }
        let listing = Listing::of_repository(&repository)?;
        let head = repository.commit("HEAD")?;
        let mut uncommitted = listing.uncommitted.clone();
        // A submodule that is at another commit is listed as one path.
        for (place, submodule) in &listing.submodules {
            if uncommitted.remove(place) {
                let files = moved_files(&repository, place, submodule)?;
                uncommitted
                    .extend(files.unwrap_or_else(|| listing.beneath(place).cloned().collect()));
            }
        }
        Ok(Some(Self {
            start,
            listing,
            head,
            uncommitted,
        }))
    }

    /// A stray script does not make it so, unless somebody is working on that.
    pub fn is_python(&self) -> bool {
        let is_python = |path: &String| path.ends_with(".py");
        let is_a_sign = |path: &String| {
            let name = file_name(path);
            name == "setup.py"
                || SETTINGS_FILES.contains(&name)
                || (is_python(path) && path.contains("test"))
        };
        let files = &self.listing.files;
        self.uncommitted.iter().any(is_python)
            || (files.iter().any(is_python) && files.iter().any(is_a_sign))
    }

    /// It changes when a file does, unless git ignores that. `known` spares reading the files again.
    pub fn fingerprint(&self, known: &mut Known) -> String {
        let files = self.digests(&self.uncommitted, known);
        let files = files.iter().flat_map(|(path, digest)| [*path, digest]);
        digest_of(self.head.iter().chain(files))
    }

    /// For each path, a digest of its kind, mode and content. `known` is brought up to date.
    pub fn digests<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a String>,
        known: &mut Known,
    ) -> BTreeMap<&'a String, String> {
        let mut reader = Reader::new(known, SystemTime::now());
        let mut digest = |name: &String| {
            let path = self.listing.top.join(name);
            match path.symlink_metadata() {
                Ok(about) if about.is_symlink() => format!("{:?}", path.read_link().ok()),
                Ok(about) => {
                    let is_executable = about.permissions().mode() & 0o100 != 0;
                    format!("{} {is_executable}", reader.digest(&path, &about))
                }
                Err(_) => "absent".into(),
            }
        };
        let digests = paths.into_iter().map(|it| (it, digest(it))).collect();
        *known = reader.learnt;
        digests
    }

    /// A digest of what else a check depends on. An assistant may mend a failing test by installing a
    /// package, which changes no file of the project.
    pub fn conditions(&self, budget: Duration, options: &Options) -> String {
        let chosen = options.python.by_the_user();
        let of_the_user = chosen.iter().filter_map(|it| it.ancestors().nth(2));
        let folders = self.start.ancestors();
        let of_the_project = folders
            .take_while(|folder| folder.starts_with(&self.listing.top))
            .map(|folder| folder.join(".venv"));
        let installed: Vec<_> = of_the_project
            .chain(of_the_user.map(Path::to_owned))
            .flat_map(|environment| entries(&environment.join("lib")))
            .filter_map(|python| {
                python
                    .join("site-packages")
                    .metadata()
                    .ok()?
                    .modified()
                    .ok()
            })
            .collect();
        let version = env!("CARGO_PKG_VERSION");
        digest_of([format!(
            "{version} {budget:?} {options:?} {chosen:?} {installed:?}"
        )])
    }
}

/// The files of the submodule at `place` that differ from the commit which HEAD records for it. `None` if
/// there is no such commit here.
fn moved_files(
    repository: &Repository,
    place: &str,
    submodule: &Repository,
) -> Result<Option<Vec<String>>> {
    let recorded =
        repository.ask(&["rev-parse", "--verify", "--quiet", &format!("HEAD:{place}")])?;
    let Some(commit) = recorded.map_or(Ok(None), |id| submodule.commit(&id))? else {
        return Ok(None);
    };
    let recorded = Checkout {
        repository: submodule,
        commit: &commit,
    };
    let paths = recorded.changed_paths()?;
    Ok(Some(paths.iter().map(|it| join(place, it)).collect()))
}
