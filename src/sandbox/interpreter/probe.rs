//! Runs `runner/probe.py` in a sandbox, with no network and nowhere to write but a scratch folder.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::installation;
use crate::common::error::{Context, Result};
use crate::common::programs;
use crate::common::text::brief;
use crate::sandbox::kernel::confine::Confinement;
use crate::sandbox::kernel::files::{self, Grant};
use crate::sandbox::policy::Policy;
use crate::sandbox::{kernel_support, remove_tree};

const SCRIPT: &str = include_str!("../../../runner/probe.py");
const MOST_OUTPUT_BYTES: u64 = 1 << 16;
const SHIM_HINT: &str =
    "If it is a shim, check that the version which the project names is installed";

/// What shims read to pick a version. Any other variable may hold a secret.
const PASSED_VARIABLES: [&str; 2] = ["HOME", "LD_LIBRARY_PATH"];
const PASSED_PREFIXES: [&str; 6] = ["PYENV_", "ASDF_", "MISE_", "RYE_", "UV_PYTHON", "XDG_"];

/// A program that should be a Python interpreter.
#[derive(Debug, Clone, Copy)]
pub enum Candidate<'a> {
    /// One that the user named or has on `PATH`. It may be a shim, such as pyenv's, which picks
    /// the version by the files in `folder`.
    OfTheUser {
        command: &'a Path,
        folder: Option<&'a Path>,
    },
    /// An environment that was found in the project, and so may be anybody's work.
    OfTheProject { environment: &'a Path },
}

pub struct Reply {
    pub status: ExitStatus,
    pub answer: Vec<u8>,
    /// The end of its error output, or a hint where that cannot be shown.
    pub complaint: String,
}

impl Candidate<'_> {
    pub fn command(self) -> PathBuf {
        match self {
            Self::OfTheUser { command, .. } => command.to_owned(),
            Self::OfTheProject { environment } => environment.join("bin/python"),
        }
    }

    /// The outer error is a failure to make the sandbox, and the inner one is the program's.
    pub(super) async fn ask(self) -> Result<io::Result<Reply>> {
        let policy = Policy::probe()?;
        let scratch = Scratch::create()?;
        let command = self.confined_command(&policy, &scratch.0)?;
        let reply = tokio::time::timeout(policy.limits.wall, self.run(command, &policy)).await;
        let seconds = policy.limits.wall.as_secs();
        let too_slow = || io::Error::other(format!("it did not answer in {seconds} seconds"));
        Ok(reply.unwrap_or_else(|_| Err(too_slow())))
    }

    fn confined_command(self, policy: &Policy, scratch: &Path) -> Result<Command> {
        let mut command = Command::new(self.command());
        command
            .args(["-I", "-S", "-B", "-c", SCRIPT])
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| is_passed(name)))
            .env("PATH", programs::search_path())
            .env("TMPDIR", scratch)
            .env("XDG_CACHE_HOME", scratch)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // A path with a slash in it is relative to the user's own folder.
        if let Self::OfTheUser {
            command: name,
            folder: Some(folder),
        } = self
            && is_bare_name(name)
        {
            command.current_dir(folder);
        }
        let readable = self.readable(policy);
        let writable = [&policy.paths.write[..], &[scratch.to_owned()]].concat();
        let grants: Vec<_> = Grant::each(&readable, files::READ)
            .chain(Grant::each(&writable, files::OWN))
            .collect();
        let abi = kernel_support()?.abi(policy);
        let ruleset = files::ruleset(abi, &grants, false)?;
        Confinement::new(policy, abi)?.attach_to(&mut command, ruleset);
        Ok(command)
    }

    fn readable(self, policy: &Policy) -> Vec<PathBuf> {
        let own = match self {
            Self::OfTheUser { .. } => all_but_devices(),
            Self::OfTheProject { environment } => installation::needed_to_start(environment),
        };
        [&policy.paths.read[..], &policy.paths.read_also, &own].concat()
    }

    async fn run(self, command: Command, policy: &Policy) -> io::Result<Reply> {
        let mut child = tokio::process::Command::from(command).spawn()?;
        let group = child.id().map(|id| Group(Pid::from_raw(id as i32)));
        let (answer, errors) =
            tokio::try_join!(read_all(child.stdout.take()), read_all(child.stderr.take()))?;
        // The group's id is ours until we have waited for its leader, so the killing comes first.
        drop(group);
        let complaint = match self {
            // A project can steer a shim to a program of its own, which could print any file.
            Self::OfTheUser { command, .. } if is_bare_name(command) => SHIM_HINT.into(),
            Self::OfTheUser { .. } => String::new(),
            Self::OfTheProject { .. } => brief(
                String::from_utf8_lossy(&errors).trim(),
                policy.limits.output_characters,
            ),
        };
        Ok(Reply {
            status: child.wait().await?,
            answer,
            complaint,
        })
    }
}

fn is_bare_name(command: &Path) -> bool {
    command.parent() == Some(Path::new(""))
}

fn is_passed(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_for_shims = PASSED_PREFIXES.iter().any(|it| name.starts_with(it));
    PASSED_VARIABLES.contains(&&*name) || (is_for_shims && !name.contains("TOKEN"))
}

/// Reading a device, such as the user's terminal, could take input that is meant for others.
fn all_but_devices() -> Vec<PathBuf> {
    let entries = Path::new("/").read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name() != "dev")
        .map(|entry| entry.path())
        .collect()
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

/// A process group, which is killed when this is dropped.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        // It fails only if the group is gone already.
        let _ = killpg(self.0, Signal::SIGKILL);
    }
}

/// Older versions of bash keep here-documents in temporary files.
struct Scratch(PathBuf);

impl Scratch {
    fn create() -> Result<Self> {
        let folder = tempfile::tempdir().or_fail(format!(
            "cannot make a scratch folder in {}",
            std::env::temp_dir().display()
        ))?;
        Ok(Self(folder.keep()))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove_tree(&self.0);
    }
}
