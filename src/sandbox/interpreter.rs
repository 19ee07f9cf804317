//! Finds the interpreter, and asks it where its files are.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use crate::common::error::{Context, Error, Result};
use crate::common::text::brief;
use crate::vcs::program;

const PROBE: &str = include_str!("../../runner/probe.py");
const ADVICE: &str =
    "Install Python 3.9 or later, or name an interpreter with --python or CLAIMCHECK_PYTHON";

/// What the user asked for with `--python` or `CLAIMCHECK_PYTHON`, if anything.
#[derive(Debug, Clone, Default)]
pub struct InterpreterChoice(pub Option<PathBuf>);

impl InterpreterChoice {
    /// The user's choice, else the active virtual or conda environment, else `nearby`, else `python3`.
    pub fn or_environment(&self, nearby: Option<PathBuf>) -> PathBuf {
        let in_environment =
            |folder: PathBuf| Some(folder.join("bin/python")).filter(|python| python.exists());
        let chosen = self
            .0
            .clone()
            .map(|path| in_environment(path.clone()).unwrap_or(path));
        // Most installs of conda activate `base` in every shell, so that is no choice.
        let is_base = std::env::var_os("CONDA_DEFAULT_ENV").is_some_and(|name| name == "base");
        let conda = std::env::var_os("CONDA_PREFIX").filter(|_| !is_base);
        chosen
            .or_else(|| {
                std::env::var_os("VIRTUAL_ENV")
                    .map(PathBuf::from)
                    .and_then(in_environment)
            })
            .or_else(|| conda.map(PathBuf::from).and_then(in_environment))
            .or_else(|| nearby.and_then(in_environment))
            .unwrap_or_else(|| "python3".into())
    }

    /// For snippets, the nearby environment is the one that claimcheck is installed in.
    pub fn for_snippets(&self) -> PathBuf {
        let home = std::env::current_exe()
            .ok()
            .and_then(|binary| Some(binary.parent()?.parent()?.to_owned()));
        self.or_environment(home.filter(|home| is_environment(home)))
    }
}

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
    /// Runs `command`, unconfined, so it must never come from a repository under test. A bare name is
    /// run in `folder`, where a shim such as pyenv's looks for the version.
    pub async fn probe(command: &Path, folder: Option<&Path>) -> Result<Self> {
        let doing = format!("cannot run the Python interpreter `{}`", command.display());
        let fail =
            |cause: &dyn std::fmt::Display| Error::Failed(format!("{doing}: {cause}. {ADVICE}"));
        let mut python = tokio::process::Command::from(program::unconfined(command));
        python
            .args(["-I", "-S", "-B", "-c", PROBE])
            .stdin(Stdio::null())
            .kill_on_drop(true);
        if let Some(folder) = folder.filter(|_| command.parent() == Some(Path::new(""))) {
            python.current_dir(folder);
        }
        let output = (tokio::time::timeout(Duration::from_secs(30), python.output()).await)
            .map_err(|_| fail(&"it did not answer in 30 seconds"))?
            .map_err(|cause| fail(&cause))?;

        let mut found = Self::default();
        for field in output.stdout.split(|&byte| byte == 0).skip(1) {
            let mut halves = field.splitn(2, |&byte| byte == b'=');
            let (key, value) = (
                halves.next().unwrap_or_default(),
                OsStr::from_bytes(halves.next().unwrap_or_default()),
            );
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
        if found.library.is_empty() {
            let said = brief(&String::from_utf8_lossy(&output.stderr), 200);
            return Err(fail(
                &format!(
                    "it does not answer as Python 3 does ({}) {said}",
                    output.status
                )
                .trim_end(),
            ));
        }
        let minor: u32 = found
            .version
            .split('.')
            .nth(1)
            .unwrap_or_default()
            .parse()
            .or_fail(&doing)?;
        if minor < 9 {
            return Err(fail(&format!("it is Python {}", found.version)));
        }
        Ok(found)
    }

    /// The installed version of a distribution, from the name of its metadata folder.
    pub fn installed_version(&self, distribution: &str) -> Option<String> {
        let names = self
            .packages
            .iter()
            .filter_map(|folder| folder.read_dir().ok())
            .flatten()
            .flatten();
        names
            .map(|entry| entry.file_name())
            .map(OsString::into_string)
            .find_map(|name| {
                let name = name.ok()?;
                let version = name.strip_prefix(distribution)?.strip_prefix('-')?;
                Some(
                    version
                        .strip_suffix(".dist-info")
                        .or(version.strip_suffix(".egg-info"))?
                        .to_owned(),
                )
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
