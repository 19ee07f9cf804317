//! Reads a project's settings: claimcheck's own, and those of pytest's that say what a test is.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::listing::Listing;
use super::paths::{folders, join};
use crate::common::error::{Context, Result};

/// Where pytest's settings can be.
pub const SETTINGS_FILES: [&str; 7] = [
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
];

/// The least grave finding that makes `pr` fail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    Never,
    #[default]
    Error,
    Warning,
}

/// `[tool.claimcheck]` in `pyproject.toml`. A change can edit it, so nothing here touches the sandbox.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub fail_on: Option<FailOn>,
    pub budget: Option<f64>,
    pub min_score: Option<f64>,
    pub pytest_args: Vec<String>,
    /// Patterns of further files that belong to the tests.
    pub tests: Vec<String>,
    /// Patterns of files that are not to be mutated.
    pub exclude: Vec<String>,
}

impl Settings {
    pub fn budget(&self) -> Option<Duration> {
        self.budget
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
    }

    pub fn read(listing: &Listing, folder: &str) -> Result<Self> {
        let path = join(folder, "pyproject.toml");
        let table: toml::Table = listing
            .read_text(&path)
            .unwrap_or_default()
            .parse()
            .or_refuse(format!("cannot read {path}"))?;
        let ours = table
            .get("tool")
            .and_then(|tools| tools.get("claimcheck"))
            .cloned();
        ours.map_or(Ok(Self::default()), toml::Value::try_into)
            .or_refuse(format!("[tool.claimcheck] in {path} is invalid"))
    }
}

/// The files that mark a project's folder.
fn markers() -> impl Iterator<Item = &'static str> {
    SETTINGS_FILES.into_iter().chain(["setup.py"])
}

/// The nearest folder at or above `start` that has a project's settings, else the top.
pub fn project_folder<'a>(listing: &Listing, start: &'a str) -> &'a str {
    let has_settings =
        |folder: &&str| markers().any(|name| listing.files.contains(&join(folder, name)));
    std::iter::once(start)
        .chain(folders(start))
        .find(has_settings)
        .unwrap_or("")
}

/// One of pytest's list settings, from the first file that has it.
pub fn pytest_setting(listing: &Listing, folder: &str, key: &str) -> Vec<String> {
    let in_file = |name: &str| {
        let text = listing.read_text(&join(folder, name))?;
        if !name.ends_with(".toml") {
            let mut lines = text
                .lines()
                .skip_while(|line| line.split('=').next().map(str::trim_end) != Some(key));
            let first = lines.next()?.split_once('=')?.1;
            return Some(
                std::iter::once(first)
                    .chain(lines.take_while(|line| line.starts_with([' ', '\t'])))
                    .collect::<Vec<_>>()
                    .join(" "),
            );
        }
        let table = toml::Value::Table(text.parse().ok()?);
        let section = table.get("tool").unwrap_or(&table).get("pytest")?;
        match section.get("ini_options").unwrap_or(section).get(key)? {
            toml::Value::Array(values) => Some(
                values
                    .iter()
                    .filter_map(toml::Value::as_str)
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
            other => other.as_str().map(str::to_owned),
        }
    };
    SETTINGS_FILES
        .into_iter()
        .find_map(in_file)
        .unwrap_or_default()
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

/// The nearest folder that has a project's settings or a repository.
pub fn project_top(start: &Path) -> Option<&Path> {
    let is_top = |folder: &&Path| {
        markers()
            .chain([".git"])
            .any(|name| folder.join(name).exists())
    };
    let is_too_wide = |folder: &Path| {
        std::env::home_dir().as_deref() == Some(folder) || folder == std::env::temp_dir()
    };
    start
        .ancestors()
        .take_while(|folder| !is_too_wide(folder))
        .find(is_top)
}
