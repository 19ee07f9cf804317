//! What git says about the files in a working tree.

use std::path::{Component, Path};

use super::git::{Repository, SUBMODULE_MODE};
use crate::common::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It is tracked, and differs from HEAD.
    Modified,
    Deleted,
    Untracked,
    Ignored,
    /// An untracked folder with a `.git` of its own.
    OtherRepository,
}

/// The paths in the index.
#[derive(Debug, Default)]
pub struct Tracked {
    pub files: Vec<String>,
    pub submodules: Vec<String>,
}

impl Repository {
    pub fn tracked(&self) -> Result<Tracked> {
        let mut tracked = Tracked::default();
        for entry in self.list(&["ls-files", "--stage", "-z"])? {
            match entry.split_once('\t') {
                Some((_, path)) if !stays_inside(path) => {}
                Some((about, path)) if about.starts_with(SUBMODULE_MODE) => {
                    tracked.submodules.push(path.to_owned());
                }
                Some((_, path)) => tracked.files.push(path.to_owned()),
                None => {}
            }
        }
        Ok(tracked)
    }

    /// Each path that is not as HEAD has it. A submodule or an ignored folder is one entry.
    pub fn status(&self) -> Result<Vec<(State, String)>> {
        let entries = self.list(&[
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--ignored=matching",
            // To see if a submodule is dirty, git would run itself there.
            "--ignore-submodules=dirty",
            "--no-renames",
        ])?;
        Ok(entries.iter().filter_map(|entry| parse(entry)).collect())
    }
}

fn parse(entry: &str) -> Option<(State, String)> {
    let (code, path) = entry.split_at_checked(3)?;
    let state = match code {
        "!! " => State::Ignored,
        "?? " if path.ends_with('/') => State::OtherRepository,
        "?? " => State::Untracked,
        _ if code.contains('D') => State::Deleted,
        _ => State::Modified,
    };
    stays_inside(path).then(|| (state, path.trim_end_matches('/').to_owned()))
}

/// Git would not add `../secret` or `.git/config`, but it lists them from an index made by hand.
pub fn stays_inside(path: &str) -> bool {
    Path::new(path)
        .components()
        .all(|part| matches!(part, Component::Normal(name) if name != ".git"))
}
