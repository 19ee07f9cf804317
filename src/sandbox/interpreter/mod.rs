//! Finds the interpreter, and asks it where its files are.

mod choice;
mod installation;
mod probe;

use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

pub use choice::InterpreterChoice;
pub use probe::Candidate;

use crate::common::error::{Error, Result};

const ADVICE: &str =
    "Install Python 3.9 or later, or name an interpreter with --python or CLAIMCHECK_PYTHON";
const OLDEST: [u8; 3] = [3, 9, 0];

/// A virtual or conda environment holds nothing but what was installed in it.
pub fn is_environment(prefix: &Path) -> bool {
    ["pyvenv.cfg", "conda-meta"]
        .iter()
        .any(|mark| prefix.join(mark).exists())
}

#[derive(Debug, Clone, Default)]
pub struct Interpreter {
    pub executable: PathBuf,
    pub version: String,
    pub prefix: PathBuf,
    pub base_prefix: PathBuf,
    /// The standard library and its extension modules.
    pub library: Vec<PathBuf>,
    pub packages: Vec<PathBuf>,
}

impl Interpreter {
    /// Asks a program that the user chose. A bare name is run in `folder`, where a shim such as
    /// pyenv's looks for the version.
    pub async fn probe(command: &Path, folder: Option<&Path>) -> Result<Self> {
        Self::of(Candidate::OfTheUser { command, folder }).await
    }

    /// Asks `candidate`, in a sandbox, and checks its answer.
    pub async fn of(candidate: Candidate<'_>) -> Result<Self> {
        let fail = |cause: &dyn Display| {
            Error::Failed(format!(
                "cannot run the Python interpreter `{}`: {cause}. {ADVICE}",
                candidate.command().display()
            ))
        };
        let reply = candidate
            .ask()
            .await?
            .map_err(|cause| match cause.raw_os_error() {
                // The machine is short of something, and another interpreter would fare no better.
                Some(libc::EAGAIN | libc::EMFILE | libc::ENFILE | libc::ENOMEM) => {
                    Error::failed("cannot start Python", cause)
                }
                _ => fail(&cause),
            })?;
        if let Some(libc::SIGTERM | libc::SIGHUP | libc::SIGINT) = reply.status.signal() {
            return Err(Error::failed(
                "Python was ended from outside as it started",
                reply.status,
            ));
        }
        let claimed = Self::parse(&reply.answer);
        let Some(version) = version_numbers(&claimed.version) else {
            let cause = format!(
                "it does not answer as Python 3 does ({}). {}",
                reply.status, reply.complaint
            );
            return Err(fail(&cause.trim_end_matches(['.', ' '])));
        };
        if version < OLDEST {
            return Err(fail(&format!("it is Python {}", claimed.version)));
        }
        installation::verify(&claimed).ok_or_else(|| {
            fail(&"it names or links to files that are no part of a Python installation")
        })
    }

    /// Reads the fields that `runner/probe.py` prints.
    fn parse(answer: &[u8]) -> Self {
        let mut found = Self::default();
        // Whatever comes before the first field was printed by a shim.
        for field in answer.split(|&byte| byte == 0).skip(1) {
            let mut halves = field.splitn(2, |&byte| byte == b'=');
            let key = halves.next().unwrap_or_default();
            let value = OsStr::from_bytes(halves.next().unwrap_or_default());
            match key {
                b"version" => found.version = value.to_string_lossy().into_owned(),
                b"executable" => found.executable = value.into(),
                b"prefix" => found.prefix = value.into(),
                b"base_prefix" => found.base_prefix = value.into(),
                b"library" => found.library.push(value.into()),
                b"packages" => found.packages.push(value.into()),
                _ => {}
            }
        }
        found
    }

    /// The installed version of a distribution, from the name of its metadata folder.
    pub fn installed_version(&self, distribution: &str) -> Option<String> {
        let folders = self.packages.iter().flat_map(|folder| folder.read_dir());
        folders.flatten().flatten().find_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let rest = name.strip_prefix(distribution)?.strip_prefix('-')?;
            let version = rest.strip_suffix(".dist-info");
            Some(version.or(rest.strip_suffix(".egg-info"))?.to_owned())
        })
    }

    /// Whether a package or a source module of this name is there, in the standard library or not.
    pub fn provides(&self, package: &str) -> bool {
        holds(&self.library, package) || self.has_installed(package)
    }

    pub fn has_installed(&self, package: &str) -> bool {
        holds(&self.packages, package)
    }

    /// A sentence without its full stop.
    pub fn how_to_get_pytest(&self) -> String {
        let python = self.executable.display();
        // PEP 668: pip refuses to install into an interpreter that the system or uv manages.
        let is_managed = self
            .library
            .iter()
            .any(|folder| folder.join("EXTERNALLY-MANAGED").exists());
        if is_managed && self.prefix == self.base_prefix {
            format!(
                "Activate a virtual environment that has it, or install the system's package (such as python3-pytest) for {python}"
            )
        } else if self.provides("pip") {
            format!("Run `{python} -m pip install pytest`")
        } else {
            format!("Run `uv pip install --python {python} pytest`")
        }
    }
}

fn holds(folders: &[PathBuf], package: &str) -> bool {
    folders
        .iter()
        .map(|folder| folder.join(package))
        .any(|place| place.is_dir() || place.with_extension("py").is_file())
}

fn version_numbers(version: &str) -> Option<[u8; 3]> {
    let numbers: Option<Vec<u8>> = version.split('.').map(|it| it.parse().ok()).collect();
    numbers?.try_into().ok()
}
