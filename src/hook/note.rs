//! The working tree as the assistant found it: a commit, and copies of the files that differed from it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tree::Tree;
use crate::cache::contents::{Known, digest_of};
use crate::common::error::{Context, Result};
use crate::pr::EarlierTree;
use crate::vcs::git::Blob;

/// Of a larger file, only the digest is kept. If it then changes, the commit's version stands in for it.
const MOST_FILE_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub struct Note {
    /// The folder that the assistant began in.
    pub start: PathBuf,
    /// The tree's fingerprint.
    pub contents: String,
    commit: Option<String>,
    files: BTreeMap<String, NotedFile>,
}

#[derive(Serialize, Deserialize)]
struct NotedFile {
    digest: String,
    kept: Kept,
}

#[derive(Serialize, Deserialize)]
enum Kept {
    Copy { is_link: bool, is_executable: bool },
    Absent,
    TooLarge,
}

impl Note {
    /// The copies go into `folder`.
    pub fn take(tree: &Tree, known: &mut Known, folder: &Path) -> Result<Self> {
        let mut files = BTreeMap::new();
        for (path, digest) in tree.digests(&tree.uncommitted, known) {
            let kept = keep(tree, path, folder)?;
            files.insert(path.clone(), NotedFile { digest, kept });
        }
        Ok(Self {
            start: tree.start.clone(),
            contents: tree.fingerprint(known),
            commit: tree.head.clone(),
            files,
        })
    }

    /// `tree` is the working tree as it is now, and `folder` has the copies.
    pub fn earlier_tree(&self, tree: &Tree, known: &Known, folder: &Path) -> Result<EarlierTree> {
        let mut earlier = EarlierTree {
            commit: self.commit.clone(),
            changed_since: Default::default(),
            untouched: Default::default(),
        };
        let today = tree.digests(self.files.keys(), &mut known.clone());
        for (path, noted) in &self.files {
            let blob = match noted.kept {
                _ if today[path] == noted.digest => {
                    earlier.untouched.insert(path.clone());
                    continue;
                }
                Kept::TooLarge => continue,
                Kept::Absent => None,
                Kept::Copy {
                    is_link,
                    is_executable,
                } => Some(Arc::new(Blob {
                    bytes: fs::read(copy_of(path, folder))
                        .or_fail(format!("cannot read the note of {path}"))?,
                    is_link,
                    is_executable,
                })),
            };
            earlier.changed_since.insert(path.clone(), blob);
        }
        Ok(earlier)
    }
}

fn keep(tree: &Tree, path: &str, folder: &Path) -> Result<Kept> {
    let about = tree.listing.top.join(path).symlink_metadata();
    if about.is_ok_and(|about| about.len() > MOST_FILE_BYTES) {
        return Ok(Kept::TooLarge);
    }
    let Some(blob) = tree.listing.blob(path) else {
        return Ok(Kept::Absent);
    };
    fs::write(copy_of(path, folder), blob.bytes)
        .or_fail(format!("cannot take a note of {path}"))?;
    Ok(Kept::Copy {
        is_link: blob.is_link,
        is_executable: blob.is_executable,
    })
}

fn copy_of(path: &str, folder: &Path) -> PathBuf {
    folder.join(digest_of([path]))
}
