//! Notices a change to what the project needs installed. Copying files back does not undo that.

use super::text_of;
use crate::project::copy::Overlay;
use crate::project::listing::Listing;
use crate::project::paths::file_name;

/// Those of the `changed` files whose requirements differ from the base's.
pub fn changed(listing: &Listing, changed: &Overlay) -> Vec<String> {
    let mut files = Vec::new();
    for (path, old) in changed {
        let old = text_of(old.as_ref()).unwrap_or_default();
        let new = listing.read_text(path).unwrap_or_default();
        if requirements(path, &old) != requirements(path, &new) {
            files.push(path.clone());
        }
    }
    files
}

/// What a file says that the project needs in order to run.
fn requirements(path: &str, text: &str) -> Option<String> {
    let is_for_tools = path.contains("doc") || path.contains("test");
    match file_name(path) {
        "pyproject.toml" => toml_value(text, &["project", "dependencies"])
            .or_else(|| toml_value(text, &["tool", "poetry", "dependencies"])),
        "requirements.txt" if !is_for_tools => Some(text.to_owned()),
        "setup.py" | "setup.cfg" => install_requires(text).map(str::to_owned),
        _ => None,
    }
}

fn toml_value(text: &str, keys: &[&str]) -> Option<String> {
    let table = toml::Value::Table(text.parse().ok()?);
    let value = keys.iter().try_fold(&table, |table, key| table.get(key))?;
    Some(value.to_string())
}

/// The list ends at a bracket in `setup.py`, and at an empty line in `setup.cfg`.
fn install_requires(text: &str) -> Option<&str> {
    let (_, after) = text.split_once("install_requires")?;
    after.split_inclusive(']').next()?.split("\n\n").next()
}
