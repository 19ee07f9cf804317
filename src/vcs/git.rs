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
    pub fn was_checked_out_here(&self) -> bool {
        filters::was_checked_out_here(&self.git_dir, &self.top)
    }

    pub(super) fn git(&self) -> Git {
        let names = self.untrusted_filters.iter().map(String::as_str);
        names.fold(Git::new(&self.git_dir, &self.top), filters::switch_off)
    }

    pub fn line(&self, arguments: &[&str]) -> Result<String> {
        self.git().line(arguments)
    }

    /// The NUL-separated answer of a command that was given `-z`.
    pub fn list(&self, arguments: &[&str]) -> Result<Vec<String>> {
        self.git().list(arguments)
    }

    /// The id of the commit that `name` stands for, if there is one.
    pub fn commit(&self, name: &str) -> Option<String> {
        let commit = format!("{name}^{{commit}}");
        self.line(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &commit,
        ])
        .ok()
    }

    /// Each of `paths` as `commit` has it, or `None` if it has no such file.
    pub fn blobs(&self, commit: &str, paths: &[String]) -> Result<Vec<Option<Blob>>> {
        let mut entries = std::collections::HashMap::new();
        for some in paths.chunks(500) {
            let arguments: Vec<_> = ["ls-tree", "-z", "-r", commit, "--"]
                .into_iter()
                .chain(some.iter().map(String::as_str))
                .collect();
            for entry in self.list(&arguments)? {
                if let Some((about, path)) = entry.split_once('\t')
                    && let [mode, "blob", object] = about.split(' ').collect::<Vec<_>>()[..]
                {
                    entries.insert(path.to_owned(), (mode.to_owned(), object.to_owned()));
                }
            }
        }
        let wanted: String = paths
            .iter()
            .filter_map(|path| entries.get(path))
            .map(|(_, object)| format!("{object}\n"))
            .collect();
        let output = self
            .git()
            .input(wanted)
            .run(&["cat-file", "--batch=%(objectsize)"])?
            .stdout;
        let mut rest = &output[..];
        let mut next = |mode: &str| {
            let end = rest.iter().position(|&byte| byte == b'\n')?;
            let size: usize = std::str::from_utf8(&rest[..end]).ok()?.parse().ok()?;
            let bytes = rest.get(end + 1..end + 1 + size)?.to_vec();
            rest = rest.get(end + size + 2..)?;
            Some(Blob {
                bytes,
                is_link: mode == "120000",
                is_executable: mode == "100755",
            })
        };
        let missing =
            |path| Error::Failed(format!("git does not have {path} as it is in {commit}"));
        paths
            .iter()
            .map(|path| {
                entries
                    .get(path)
                    .map(|(mode, _)| next(mode).ok_or_else(|| missing(path)))
                    .transpose()
            })
            .collect()
    }
}
