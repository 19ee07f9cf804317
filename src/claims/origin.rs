//! Where a claim was proved: its project, and the code as it was then. All of this is stored in the claims
//! file, so fields may be added but never changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::claim::Claim;

/// Tells one repository from another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub path: PathBuf,
    pub first_commits: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub project: Identity,
    /// The project's folder in its repository.
    pub folder: String,
    /// What was checked out. The fix itself may not have been committed yet.
    #[serde(default)]
    pub commit: Option<String>,
    /// A digest of each file that the claim is about, by its path in the repository.
    #[serde(default)]
    pub code: BTreeMap<String, String>,
}

/// The project that a search keeps to.
#[derive(Debug, Clone)]
pub enum Scope {
    /// A folder in a repository on this machine. It takes in the projects above and beneath it.
    Folder {
        repository: Identity,
        folder: String,
    },
    /// A project's path, just as its claims show it.
    Path(PathBuf),
}

impl Identity {
    /// A clone elsewhere is the same repository, and so is a shallow one in the same place.
    pub fn matches(&self, other: &Self) -> bool {
        let mut commits = self.first_commits.iter();
        self.path == other.path || commits.any(|commit| other.first_commits.contains(commit))
    }
}

impl Provenance {
    /// `None` for a claim that was not proved on a project.
    pub fn of(claim: &Claim) -> Option<Self> {
        let recorded = claim.verification.as_ref().and_then(|it| it.origin.clone());
        // Version 0.1.0 named the project only in the experiment, under the same keys.
        recorded.or_else(|| Self::deserialize(claim.experiment.as_ref()?).ok())
    }

    pub fn path(&self) -> PathBuf {
        self.project.path.join(&self.folder).components().collect()
    }

    pub fn is_same_project(&self, other: &Self) -> bool {
        self.project.matches(&other.project) && self.folder == other.folder
    }

    pub fn is_in(&self, scope: &Scope) -> bool {
        match scope {
            Scope::Path(path) => self.path() == *path,
            Scope::Folder { repository, folder } => {
                let (ours, theirs) = (Path::new(&self.folder), Path::new(folder));
                self.project.matches(repository)
                    && (ours.starts_with(theirs) || theirs.starts_with(ours))
            }
        }
    }
}

/// `parse` in one project is not `parse` in another. A claim with no project may be about either.
pub fn are_of_different_projects(one: &Claim, other: &Claim) -> bool {
    let origins = Provenance::of(one).zip(Provenance::of(other));
    origins.is_some_and(|(one, other)| !one.is_same_project(&other))
}
