//! Starts git so that it runs no program on a repository's say.
//!
//! A `.git` folder can arrive in an archive with any configuration, so each setting that names a
//! program is overridden here. Three more rules are for the callers:
//!
//! - Use only commands that write nothing to the user's repository, since writes run hooks.
//! - Never ask for a patch. External diffs and `textconv` run only to make one.
//! - Never let git enter a submodule. Open it as a repository of its own, which checks its filters.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use crate::common::error::{Context, Error, Result};
use crate::common::monitor::Cancel;
use crate::common::programs;
use crate::common::text::brief;

const SETTINGS: [&str; 4] = [
    // A committed folder can be laid out like a bare repository, with a configuration of its own.
    "safe.bareRepository=explicit",
    // Before git 2.35, `false` would be taken for the name of a program.
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    // Checking a signature runs `gpg.program`.
    "log.showSignature=false",
];

const VARIABLES: [(&str, &str); 4] = [
    // A partial clone fetches what it lacks, which runs `core.sshCommand` or a remote helper.
    ("GIT_NO_LAZY_FETCH", "1"),
    // That variable is new in git 2.45. This one stops the fetch in any version.
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("LC_ALL", "C"),
];

/// Git sets these for its hooks. They describe one repository, and would be wrong for a submodule.
const INHERITED_FROM_A_HOOK: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
];

/// One call of git.
pub struct Git {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    /// Git finds the repository in `folder` by itself, and does not look above it.
    pub fn discovering(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command
            .args(["--no-pager", "--no-optional-locks", "--literal-pathspecs"])
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .current_dir(folder)
            .envs(VARIABLES)
            .env("PATH", programs::search_path())
            .env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap_or(folder));
        for name in INHERITED_FROM_A_HOOK {
            command.env_remove(name);
        }
        Self {
            command,
            input: Vec::new(),
        }
    }

    /// Git uses exactly these folders, whatever the configuration says.
    pub fn new(git_dir: &Path, work_tree: &Path) -> Self {
        Self::discovering(work_tree)
            .env("GIT_DIR", git_dir)
            .env("GIT_WORK_TREE", work_tree)
    }

    pub fn setting(mut self, key: &str, value: &str) -> Self {
        self.command.arg("-c").arg(format!("{key}={value}"));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// What git wrote, if it succeeded.
    pub fn run(self, arguments: &[&str]) -> Result<Output> {
        succeeded(arguments, self.run_to_its_end(arguments)?)
    }

    /// For a question to which git says no by failing. A git that could not start, or that a signal
    /// has ended, has said nothing, and that is an error.
    pub fn ask(self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.run_to_its_end(arguments)?;
        if output.status.code().is_some_and(|code| code != 0) {
            return Ok(None);
        }
        Ok(Some(as_line(&succeeded(arguments, output)?)))
    }

    fn run_to_its_end(mut self, arguments: &[&str]) -> Result<Output> {
        let mut git = self
            .command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .or_fail("cannot run git")?;
        let stdin = git.stdin.take();
        // Git answers while it reads, so writing all the input first could fill both pipes.
        let output = std::thread::scope(|scope| {
            if let Some(mut stdin) = stdin.filter(|_| !self.input.is_empty()) {
                let input = &self.input;
                std::thread::Builder::new().spawn_scoped(scope, move || stdin.write_all(input))?;
            }
            git.wait_with_output()
        });
        output.or_fail("cannot run git")
    }

    /// For a command that may take long, reads no input and prints little.
    pub fn run_unless_cancelled(mut self, arguments: &[&str], cancel: &Cancel) -> Result<Output> {
        let mut run = || {
            self.command.args(arguments).stdin(Stdio::null());
            let mut git = self
                .command
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?;
            while git.try_wait()?.is_none() {
                if cancel.is_cancelled() {
                    git.kill()?;
                }
                std::thread::sleep(Duration::from_millis(5));
            }
            git.wait_with_output()
        };
        succeeded(arguments, run().or_fail("cannot run git")?)
    }

    /// The answer as text, without its last line end.
    pub fn line(self, arguments: &[&str]) -> Result<String> {
        Ok(as_line(&self.run(arguments)?))
    }

    /// The NUL-separated answer of a command that was given `-z`. A field that is not UTF-8 is
    /// left out: such a path cannot be a module or a test's id.
    pub fn list(self, arguments: &[&str]) -> Result<Vec<String>> {
        let answer = self.run(arguments)?.stdout;
        Ok(answer
            .split(|&byte| byte == 0)
            .filter(|field| !field.is_empty())
            .filter_map(|field| String::from_utf8(field.to_vec()).ok())
            .collect())
    }
}

fn as_line(output: &Output) -> String {
    let answer = String::from_utf8_lossy(&output.stdout);
    answer.trim_end_matches('\n').to_owned()
}

fn succeeded(arguments: &[&str], output: Output) -> Result<Output> {
    if output.status.success() {
        return Ok(output);
    }
    Err(Error::Failed(format!(
        "git {} failed ({}): {}",
        arguments[0],
        output.status,
        brief(&String::from_utf8_lossy(&output.stderr), 400)
    )))
}
