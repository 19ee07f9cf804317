//! What the working tree is compared with.

use std::collections::BTreeSet;

use super::base_files::BaseFiles;
use crate::common::error::Result;
use crate::project::copy::Overlay;
use crate::project::listing::Listing;
use crate::vcs::base::{self, Base};
use crate::vcs::git::Repository;

#[derive(Debug, Clone, Default)]
pub enum Baseline {
    /// The branch that a CI service names, else the default one.
    #[default]
    Usual,
    /// A branch or a commit.
    Named(String),
    Earlier(EarlierTree),
}

/// The working tree as it once was, with the work that was uncommitted then.
#[derive(Debug, Clone)]
pub struct EarlierTree {
    /// HEAD at that time, if the repository had a commit.
    pub commit: Option<String>,
    /// The files that differed from that commit and have changed since, as they were.
    pub changed_since: Overlay,
    /// The files that differed from it, and are still as they were.
    pub untouched: BTreeSet<String>,
}

impl From<Option<String>> for Baseline {
    fn from(name: Option<String>) -> Self {
        name.map_or(Self::Usual, Self::Named)
    }
}

impl Baseline {
    /// The base, and its version of each file that may be different today.
    pub(super) fn read(
        &self,
        repository: &Repository,
        listing: &Listing,
    ) -> Result<(Base, BaseFiles)> {
        let base = match self {
            Self::Usual => base::find(repository, None)?,
            Self::Named(name) => base::find(repository, Some(name))?,
            Self::Earlier(tree) => return tree.read(repository, listing),
        };
        let files = BaseFiles::read(repository, &base.commit, listing)?;
        Ok((base, files))
    }
}

impl EarlierTree {
    fn read(&self, repository: &Repository, listing: &Listing) -> Result<(Base, BaseFiles)> {
        let mut on_base = match &self.commit {
            Some(commit) => BaseFiles::read(repository, commit, listing)?,
            None => BaseFiles {
                files: listing.files.iter().map(|it| (it.clone(), None)).collect(),
                ..BaseFiles::default()
            },
        };
        on_base.files.extend(self.changed_since.clone());
        on_base.files.retain(|it, _| !self.untouched.contains(it));
        let base = Base {
            name: "the earlier working tree".into(),
            commit: self.commit.clone().unwrap_or_default(),
        };
        Ok((base, on_base))
    }
}
