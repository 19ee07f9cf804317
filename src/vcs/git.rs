//! Finds a repository, and asks it questions. None of them writes to it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::command::Git;
use super::filters;
use crate::common::error::{Context, Error, Result};

pub(super) const SUBMODULE_MODE: &str = "160000";

#[derive(Debug, Clone)]
pub struct Repository {
    /// The top of the working tree, with links resolved.
    pub top: PathBuf,
    pub(super) git_dir: PathBuf,
    pub(super) untrusted_filters: BTreeSet<String>,
}

/// A file as a checkout of some commit gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blob {
    pub bytes: Vec<u8>,
    pub is_link: bool,
    pub is_executable: bool,
}

impl Repository {
    /// The repository whose working tree holds `folder`.
    pub fn around(folder: &Path) -> Result<Self> {
        Self::find(folder)?.ok_or_else(|| {
            Error::Refused(format!(
                "{} is not in a git repository. Run claimcheck in the project's checkout, or give a tool that folder as `path`",
                folder.display()
            ))
        })
    }

    /// As [`Self::around`], for a folder that need not be in a repository.
    pub fn find(folder: &Path) -> Result<Option<Self>> {
        let folder = folder
            .canonicalize()
            .or_fail(format!("cannot find {}", folder.display()))?;
        folder
            .ancestors()
            .find_map(|top| Self::at(top).transpose())
            .transpose()
    }

    /// The submodule at `path`, if it is checked out.
    pub fn submodule(&self, path: &str) -> Result<Option<Self>> {
        let top = self.top.join(path);
        match top.canonicalize() {
            Ok(real) if real == top => Self::at(&top),
            _ => Ok(None),
        }
    }

    /// What is left of a submodule that was removed from `path`: its objects, with no working tree.
    pub fn removed_submodule(&self, path: &str) -> Result<Option<Self>> {
        let git_dir = self.git_dir.join("modules").join(path);
        if !git_dir.join("HEAD").is_file() {
            return Ok(None);
        }
        Ok(Some(Self {
            top: self.top.clone(),
            untrusted_filters: filters::untrusted(&git_dir, &self.top)?,
            git_dir,
        }))
    }

    /// The repository whose `.git` is in `top`. No commit can hold that name, so a folder that was
    /// committed is never taken for a repository.
    fn at(top: &Path) -> Result<Option<Self>> {
        if !top.join(".git").exists() {
            return Ok(None);
        }
        // Git checks who owns a repository only when it finds the repository by itself.
        let answer = match Git::discovering(top).run(&["rev-parse", "--absolute-git-dir"]) {
            Ok(answer) => answer.stdout,
            Err(error) if error.to_string().contains("not a git repository") => return Ok(None),
            Err(error) => return Err(error),
        };
        let git_dir = Path::new(OsStr::from_bytes(
            answer.strip_suffix(b"\n").unwrap_or(&answer),
        ));
        // Beside a broken `.git`, git before 2.38 takes the folder itself for a bare repository.
        if git_dir == top {
            return Ok(None);
        }
        Ok(Some(Self {
            top: top.to_owned(),
            git_dir: git_dir.to_owned(),
            untrusted_filters: filters::untrusted(git_dir, top)?,
        }))
    }

    /// False for a repository that was unpacked or copied, until the user runs git in it.
    pub fn was_checked_out_here(&self) -> Result<bool> {
        filters::was_checked_out_here(&self.git_dir, &self.top)
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.line(&["rev-parse", "--is-shallow-repository"])? == "true")
    }

    /// False on a file system that cannot mark a file as executable.
    pub fn tracks_modes(&self) -> Result<bool> {
        let setting = self.ask(&["config", "--type=bool", "core.fileMode"])?;
        Ok(setting.is_none_or(|it| it != "false"))
    }

    pub(super) fn git(&self) -> Git {
        let names = self.untrusted_filters.iter().map(String::as_str);
        names.fold(Git::new(&self.git_dir, &self.top), filters::switch_off)
    }

    pub fn line(&self, arguments: &[&str]) -> Result<String> {
        self.git().line(arguments)
    }

    /// `None` if git says no.
    pub fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        self.git().ask(arguments)
    }

    /// The NUL-separated answer of a command that was given `-z`.
    pub fn list(&self, arguments: &[&str]) -> Result<Vec<String>> {
        self.git().list(arguments)
    }

    /// The id of the commit that `name` stands for, if there is one.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        let commit = format!("{name}^{{commit}}");
        self.ask(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &commit,
        ])
    }
}
