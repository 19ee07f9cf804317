//! Makes a repository that holds only what HEAD and the tags of another reach.
//!
//! Nothing else is taken: no configuration, which may hold credentials, and no hooks, stashes,
//! other branches or objects that nothing refers to.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::command::Git;
use super::git::Repository;
use crate::common::error::{Context, Result};
use crate::common::monitor::Cancel;

const SHA256_DIGITS: usize = 64;

pub struct Export {
    source: Repository,
    commit: String,
    /// The full name of the branch that is checked out, if one is.
    branch: Option<String>,
}

impl Export {
    /// `None` if `source` has no commit yet.
    pub fn of(source: &Repository) -> Result<Option<Self>> {
        let arguments = ["rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"];
        let answer = source.ask(&arguments)?.unwrap_or_default();
        let mut lines = answer.lines().map(str::to_owned);
        Ok(lines.next().map(|commit| Self {
            source: source.clone(),
            commit,
            branch: lines.next().filter(|name| name.starts_with("refs/heads/")),
        }))
    }

    /// The least configuration with which git can read the repository.
    pub fn config(&self) -> &'static str {
        match self.commit.len() {
            SHA256_DIGITS => {
                "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
            }
            _ => "[core]\n\trepositoryformatversion = 0\n",
        }
    }

    /// Writes a repository that knows its HEAD, and has no objects and no configuration.
    pub fn write_empty(&self, git_dir: &Path) -> io::Result<()> {
        fs::create_dir_all(git_dir.join("objects"))?;
        fs::create_dir_all(git_dir.join("refs"))?;
        // Files that only one side of a change has must not show as untracked on that side.
        write(&git_dir.join("info/exclude"), "*\n")?;
        let commit = format!("{}\n", self.commit);
        match &self.branch {
            Some(branch) => {
                write(&git_dir.join(branch), &commit)?;
                write(&git_dir.join("HEAD"), &format!("ref: {branch}\n"))
            }
            None => write(&git_dir.join("HEAD"), &commit),
        }
    }

    /// Completes the empty repository in `git_dir`. The work is done in `staging`, which can see
    /// all of the source's objects, so `git_dir` never holds more than it should.
    pub fn fill(&self, git_dir: &Path, staging: &Path, cancel: &Cancel) -> Result<()> {
        self.stage(staging)?;
        make_index(staging)?;
        // Deltas that exist are kept, and no time goes into looking for more. A partial clone
        // lacks some objects.
        let pack = [
            "pack-objects",
            "--all",
            "--quiet",
            "--window=0",
            "--missing=allow-any",
            "objects/pack/pack",
        ];
        git_in(staging).run_unless_cancelled(&pack, cancel)?;
        for part in ["objects/pack", "index", "packed-refs", "shallow"] {
            if staging.join(part).exists() {
                fs::rename(staging.join(part), git_dir.join(part)).or_fail(part)?;
            }
        }
        Ok(())
    }

    fn stage(&self, staging: &Path) -> Result<()> {
        let format = "--format=%(objectname) %(refname)";
        let tags = self
            .source
            .git()
            .run(&["for-each-ref", format, "refs/tags"])?;
        let objects = self.source_path("objects")?;
        let shallow = self.source_path("shallow")?;
        let write_all = || {
            self.write_empty(staging)?;
            write(&staging.join("config"), self.config())?;
            fs::create_dir(staging.join("objects/pack"))?;
            write(
                &staging.join("objects/info/alternates"),
                &objects.to_string_lossy(),
            )?;
            if shallow.is_file() {
                fs::copy(&shallow, staging.join("shallow"))?;
            }
            fs::write(staging.join("packed-refs"), &tags.stdout)
        };
        write_all().or_fail(staging.display())
    }

    /// A linked working tree keeps most of its `.git` elsewhere.
    fn source_path(&self, name: &str) -> Result<PathBuf> {
        let path = self.source.line(&["rev-parse", "--git-path", name])?;
        Ok(self.source.top.join(path))
    }
}

/// Every file is marked as unchanged, so that git finds each side of a change equally clean.
fn make_index(git_dir: &Path) -> Result<()> {
    git_in(git_dir).run(&["read-tree", "HEAD"])?;
    let files = git_in(git_dir).run(&["ls-files", "-z"])?.stdout;
    let mark = ["update-index", "--assume-unchanged", "-z", "--stdin"];
    git_in(git_dir).input(files).run(&mark).map(drop)
}

/// The user's own settings could choose formats that the git of the tests does not read.
fn git_in(git_dir: &Path) -> Git {
    Git::new(git_dir, git_dir)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}
