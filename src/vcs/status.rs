//! What git says about the files in a working tree.

use std::path::{Component, Path};

use super::git::{Repository, SUBMODULE_MODE};
use crate::common::error::{Context, Result};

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
    unwatched: Vec<Unwatched>,
}

/// A file that git has been told not to look at, so that `git status` shows no edit to it.
#[derive(Debug)]
struct Unwatched {
    path: String,
    /// Its mode, object and stage.
    about: String,
    /// It is marked `skip-worktree`, rather than only `assume-unchanged`.
    is_skipped: bool,
}

impl Repository {
    pub fn tracked(&self) -> Result<Tracked> {
        let mut tracked = Tracked::default();
        for entry in self.list(&["ls-files", "--stage", "-v", "-z"])? {
            let fields = entry.split_once(' ');
            let fields = fields.and_then(|(tag, rest)| Some((tag, rest.split_once('\t')?)));
            let Some((tag, (about, path))) = fields.filter(|(_, (_, path))| stays_inside(path))
            else {
                continue;
            };
            if about.starts_with(SUBMODULE_MODE) {
                tracked.submodules.push(path.to_owned());
                continue;
            }
            tracked.files.push(path.to_owned());
            // The tag is `S` for `skip-worktree`, and in lower case for `assume-unchanged`.
            if ["h", "s", "S"].contains(&tag) {
                tracked.unwatched.push(Unwatched {
                    path: path.to_owned(),
                    about: about.to_owned(),
                    is_skipped: tag != "h",
                });
            }
        }
        Ok(tracked)
    }

    /// Each path that is not as HEAD has it. A submodule or an ignored folder is one entry.
    pub fn status(&self, tracked: &Tracked) -> Result<Vec<(State, String)>> {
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
        let shown = entries.iter().filter_map(|entry| parse(entry));
        Ok(shown.chain(self.status_of(&tracked.unwatched)?).collect())
    }

    fn status_of(&self, unwatched: &[Unwatched]) -> Result<Vec<(State, String)>> {
        let is_there = |file: &&Unwatched| self.top.join(&file.path).symlink_metadata().is_ok();
        let (present, mut absent): (Vec<_>, Vec<_>) = unwatched.iter().partition(is_there);
        // That is how a sparse checkout leaves files out, and they are no part of a change.
        if !absent.is_empty() && self.is_sparse()? {
            absent.retain(|file| !file.is_skipped);
        }
        let deleted = absent.iter().map(|it| (State::Deleted, it.path.clone()));
        let modified = self.modified_among(&present)?.into_iter();
        let modified = modified.map(|path| (State::Modified, path));
        Ok(deleted.chain(modified).collect())
    }

    fn is_sparse(&self) -> Result<bool> {
        let setting = self.ask(&["config", "--type=bool", "core.sparseCheckout"])?;
        Ok(setting.is_some_and(|it| it == "true"))
    }

    /// Git compares the files through an index of our own, which has them without their marks.
    fn modified_among(&self, files: &[&Unwatched]) -> Result<Vec<String>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let folder = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
        let git = || {
            self.git()
                .env("GIT_INDEX_FILE", folder.path().join("index"))
                // The first would write to the repository, and the others would mark the files again.
                .setting("core.splitIndex", "false")
                .setting("core.ignoreStat", "false")
                .setting("core.sparseCheckout", "false")
        };
        let entry = |file: &&Unwatched| format!("{}\t{}\0", file.about, file.path);
        let entries: String = files.iter().map(entry).collect();
        git()
            .input(entries)
            .run(&["update-index", "-z", "--index-info"])?;
        git().list(&["ls-files", "--modified", "-z"])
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
