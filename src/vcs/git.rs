//! Questions for the `git` command. None of them writes to the repository.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::common::error::{Context, Error, Result};
use crate::common::text::brief;
use crate::vcs::program;

pub struct Repository {
    pub top: PathBuf,
}

/// A file as a commit has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blob {
    pub bytes: Vec<u8>,
    pub is_link: bool,
    pub is_executable: bool,
}

fn fields(output: &[u8]) -> impl Iterator<Item = String> {
    // A path that is not UTF-8 cannot be a module or a test's id.
    output
        .split(|&byte| byte == 0)
        .filter(|field| !field.is_empty())
        .filter_map(|field| String::from_utf8(field.to_vec()).ok())
}

impl Repository {
    pub fn around(folder: &Path) -> Result<Self> {
        let top = Self { top: folder.into() }.line(&["rev-parse", "--show-toplevel"]).map_err(|error| {
            match error.to_string() {
                cause if cause.contains("not a git repository") => Error::Refused(format!(
                    "{} is not in a git repository. Run claimcheck in the project's checkout, or give a tool that folder as `path`",
                    folder.display()
                )),
                _ => error,
            }
        })?;
        Ok(Self {
            top: Path::new(&top)
                .canonicalize()
                .or_fail("cannot find the repository")?,
        })
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut git = program::unconfined("git");
        git.args(["--no-optional-locks", "--literal-pathspecs"])
            .args(arguments)
            .current_dir(&self.top)
            .env("LC_ALL", "C");
        let mut git = git
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .or_fail("cannot run git")?;
        let stdin = git.stdin.take();
        let output = std::thread::scope(|scope| {
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            git.wait_with_output().or_fail("cannot run git")
        })?;
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(Error::Failed(format!(
                "git {} failed: {}",
                arguments[0],
                brief(&String::from_utf8_lossy(&output.stderr), 400)
            ))),
        }
    }

    pub fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments, b"")?)
            .trim_end_matches('\n')
            .to_owned())
    }

    /// The NUL-separated answer of a command that was given `-z`.
    pub fn list(&self, arguments: &[&str]) -> Result<Vec<String>> {
        Ok(fields(&self.run(arguments, b"")?).collect())
    }

    pub fn commit(&self, name: &str) -> Option<String> {
        self.line(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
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
        let output = self.run(&["cat-file", "--batch=%(objectsize)"], wanted.as_bytes())?;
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
