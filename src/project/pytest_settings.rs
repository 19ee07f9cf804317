//! Those of pytest's settings that say what a test is.
//!
//! They are needed before any interpreter has started, and even where none will. So they are found
//! and read here by pytest's own rules, which `tests/pr/pytest_settings.rs` compares with pytest.

use super::listing::Listing;
use super::paths::{and_above, join};
use super::settings::SETTINGS_FILES;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct PytestSettings {
    /// Where the file lies. `testpaths` are relative to it.
    pub folder: String,
    pub python_files: Vec<String>,
    pub python_functions: Vec<String>,
    pub testpaths: Vec<String>,
}

impl PytestSettings {
    /// What pytest uses when it is run in `folder`: the nearest file that has a section for it.
    /// Files are never merged.
    pub fn find(listing: &Listing, folder: &str) -> Self {
        for folder in and_above(folder) {
            for name in SETTINGS_FILES {
                let text = listing.read_text(&join(folder, name));
                if let Some(section) = text.and_then(|text| section(name, &text)) {
                    return Self {
                        folder: folder.to_owned(),
                        python_files: list(&section, "python_files"),
                        python_functions: list(&section, "python_functions"),
                        testpaths: list(&section, "testpaths"),
                    };
                }
            }
        }
        Self::default()
    }

    pub fn exist(listing: &Listing, folder: &str) -> bool {
        let has_section = |folder, name| {
            let text = listing.read_text(&join(folder, name));
            text.is_some_and(|text| section(name, &text).is_some())
        };
        and_above(folder).any(|folder| SETTINGS_FILES.iter().any(|name| has_section(folder, name)))
    }
}

/// Pytest's section of the file called `name`. A file that is named for pytest counts even without.
fn section(name: &str, text: &str) -> Option<toml::Table> {
    match name {
        "pytest.toml" | ".pytest.toml" => Some(toml_table(text, &["pytest"]).unwrap_or_default()),
        "pytest.ini" | ".pytest.ini" => Some(ini_section(text, "pytest").unwrap_or_default()),
        "pyproject.toml" => toml_table(text, &["tool", "pytest", "ini_options"])
            .or_else(|| toml_table(text, &["tool", "pytest"]).filter(|it| !it.is_empty())),
        "tox.ini" => ini_section(text, "pytest"),
        "setup.cfg" => ini_section(text, "tool:pytest"),
        _ => None,
    }
}

pub fn toml_table(text: &str, keys: &[&str]) -> Option<toml::Table> {
    let file: toml::Table = text.parse().ok()?;
    let table = keys
        .iter()
        .try_fold(&file, |table, key| table.get(*key)?.as_table());
    table.cloned()
}

fn ini_section(text: &str, name: &str) -> Option<toml::Table> {
    let mut lines = text.lines().filter(|line| {
        let line = line.trim_start();
        !line.is_empty() && !line.starts_with(['#', ';'])
    });
    lines.find(|line| heading(line) == Some(name))?;
    let mut entries: Vec<(&str, String)> = Vec::new();
    for line in lines.take_while(|line| heading(line).is_none()) {
        if let Some((_, value)) = entries.last_mut().filter(|_| line.starts_with([' ', '\t'])) {
            value.push_str(line);
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            entries.push((key.trim(), value.to_owned()));
        }
    }
    let entries = entries.into_iter();
    Some(
        entries
            .map(|(key, value)| (key.to_owned(), value.into()))
            .collect(),
    )
}

fn heading(line: &str) -> Option<&str> {
    let without_comment = line.split(['#', ';']).next()?.trim_end();
    without_comment.strip_prefix('[')?.strip_suffix(']')
}

/// An array, or a string that is split as a shell would split it.
fn list(section: &toml::Table, key: &str) -> Vec<String> {
    match section.get(key) {
        Some(toml::Value::Array(values)) => {
            let values = values.iter().filter_map(toml::Value::as_str);
            values.map(str::to_owned).collect()
        }
        Some(toml::Value::String(words)) => shlex::split(words).unwrap_or_default(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::sample::Sample;

    fn python_files(files: &[(&str, &str)]) -> String {
        let settings = PytestSettings::find(&Sample::new(files).listing, "api");
        settings.python_files.join(",")
    }

    #[test]
    fn every_way_to_write_a_list_is_read() {
        let ways = [
            ("setup.cfg", "[tool:pytest]\npython_files: a.py b.py"),
            (
                "tox.ini",
                "[pytest] # ours\npython_files =\n  a.py\n  # c.py\n\n  'b.py'\nx = y",
            ),
            (
                "pyproject.toml",
                "[tool.pytest.ini_options]\npython_files = 'a.py b.py'",
            ),
            (
                "pyproject.toml",
                "[tool.pytest]\npython_files = ['a.py', 'b.py']",
            ),
            ("pytest.toml", "[pytest]\npython_files = ['a.py', 'b.py']"),
        ];
        for way in ways {
            assert_eq!(python_files(&[way]), "a.py,b.py", "{way:?}");
        }
    }

    #[test]
    fn only_the_nearest_file_with_a_section_counts() {
        let above = ("pytest.ini", "[pytest]\npython_files = a.py");
        let without_section = ("api/setup.cfg", "[flake8]\npython_files = b.py");
        assert_eq!(python_files(&[above, without_section]), "a.py");
        assert_eq!(python_files(&[above, ("api/pytest.ini", "")]), "");
    }
}
