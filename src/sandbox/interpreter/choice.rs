//! Which interpreter to use.

use std::path::{Path, PathBuf};

/// What the user asked for with `--python` or `CLAIMCHECK_PYTHON`, if anything.
#[derive(Debug, Clone, Default)]
pub struct InterpreterChoice(pub Option<PathBuf>);

impl InterpreterChoice {
    /// The interpreter that the user named, else that of the active virtual or conda environment.
    pub fn by_the_user(&self) -> Option<PathBuf> {
        match &self.0 {
            Some(named) => Some(python_in(named).unwrap_or_else(|| named.clone())),
            None => active("VIRTUAL_ENV").or_else(active_conda_environment),
        }
    }

    /// The user's choice, else the environment that claimcheck is installed in, else `python3`.
    pub fn for_snippets(&self) -> PathBuf {
        self.by_the_user()
            .or_else(beside_claimcheck)
            .unwrap_or_else(|| "python3".into())
    }
}

fn python_in(environment: &Path) -> Option<PathBuf> {
    Some(environment.join("bin/python")).filter(|python| python.exists())
}

fn active(variable: &str) -> Option<PathBuf> {
    python_in(Path::new(&std::env::var_os(variable)?))
}

fn active_conda_environment() -> Option<PathBuf> {
    // Most installs of conda activate `base` in every shell, so that is no choice.
    let is_base = std::env::var_os("CONDA_DEFAULT_ENV").is_some_and(|name| name == "base");
    active("CONDA_PREFIX").filter(|_| !is_base)
}

fn beside_claimcheck() -> Option<PathBuf> {
    let binary = std::env::current_exe().ok()?;
    let prefix = binary.parent()?.parent()?;
    python_in(prefix).filter(|_| super::is_environment(prefix))
}
