//! Reads claimcheck's settings for a project, and finds the folder that they apply to.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::framework::FrameworkName;
use super::listing::Listing;
use super::paths::{and_above, join};
use super::pytest_settings::toml_table;
use crate::common::error::{Context, Result};

/// Where pytest's settings can be, in the order in which it looks.
pub const SETTINGS_FILES: [&str; 7] = [
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
];

/// The least grave finding that makes `pr` fail. They are in order of strictness.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, clap::ValueEnum,
)]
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
    pub framework: Option<FrameworkName>,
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
        Self::parse(&listing.read_text(&path).unwrap_or_default(), &path)
    }

    /// `path` is for messages.
    pub fn parse(pyproject: &str, path: &str) -> Result<Self> {
        let table: toml::Table = pyproject.parse().or_refuse(format!("cannot read {path}"))?;
        let ours = table
            .get("tool")
            .and_then(|tools| tools.get("claimcheck"))
            .cloned();
        ours.map_or(Ok(Self::default()), toml::Value::try_into)
            // The key is on a line of its own, which a one-line report would lose.
            .map_err(|error| error.to_string().trim().replace('\n', " "))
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
    and_above(start).find(has_settings).unwrap_or("")
}

/// The nearest folder that has a project's settings or a repository.
pub fn project_top(start: &Path) -> Option<&Path> {
    let is_top = |folder: &&Path| {
        markers()
            .chain([".git"])
            .any(|name| folder.join(name).exists())
    };
    folders_from(start).find(is_top)
}

/// The top of the uv workspace that `project` lies in.
pub fn workspace_top(project: &Path) -> Option<&Path> {
    let declares_one = |folder: &&Path| {
        let text = std::fs::read_to_string(folder.join("pyproject.toml")).unwrap_or_default();
        toml_table(&text, &["tool", "uv", "workspace"]).is_some()
    };
    folders_from(project).find(declares_one)
}

fn folders_from(start: &Path) -> impl Iterator<Item = &Path> {
    start.ancestors().take_while(|folder| !is_too_wide(folder))
}

/// Whether `folder` holds much besides any one project, whatever settings or `.git` it has.
pub fn is_too_wide(folder: &Path) -> bool {
    std::env::home_dir().as_deref() == Some(folder) || folder == std::env::temp_dir()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::sample::Sample;

    #[test]
    fn a_project_reaches_up_to_the_nearest_settings() {
        let listing = &Sample::new(&[("a/setup.py", ""), ("a/b/tox.ini", "")]).listing;
        let folders = ["a/b/c", "a/b", "a/c", "c"].map(|start| project_folder(listing, start));
        assert_eq!(folders, ["a/b", "a/b", "a", ""]);
    }

    #[test]
    fn an_error_names_the_setting() {
        let error =
            Settings::parse("[tool.claimcheck]\nbudget = '0'", "pyproject.toml").unwrap_err();
        assert!(error.to_string().ends_with("in `budget`"), "{error}");
    }

    #[test]
    fn a_budget_that_is_no_duration_is_passed_over() {
        let budget = |text| {
            let project = Sample::new(&[("pyproject.toml", text)]);
            Settings::read(&project.listing, "").unwrap().budget()
        };
        assert_eq!(
            budget("tool.claimcheck.budget = 2"),
            Some(Duration::from_secs(2))
        );
        assert_eq!(budget("tool.claimcheck.budget = -1"), None);
    }
}
