//! Which test files a change may affect, going by their text alone.

use std::collections::BTreeSet;

use crate::project::copy::Overlay;
use crate::project::paths::{file_name, folders, is_beneath, parent};
use crate::project::workspace::Workspace;

/// The test files that `changed` ones may affect: themselves, those that mention them, and those beneath a conftest.
pub fn files(workspace: &Workspace<'_>, changed: &Overlay) -> BTreeSet<String> {
    let Workspace {
        listing, layout, ..
    } = workspace;
    let mut found: BTreeSet<_> = changed
        .keys()
        .filter(|path| !layout.is_settings(path))
        .cloned()
        .collect();
    let modules = listing
        .beneath(&layout.folder)
        .filter(|file| file.ends_with(".py") && layout.is_test_file(file));
    let mut others: Vec<_> = modules
        .filter(|file| !found.contains(*file))
        .map(|file| (file, listing.read_text(file).unwrap_or_default()))
        .collect();
    let mut pending: Vec<_> = found.iter().cloned().collect();
    while let Some(path) = pending.pop() {
        let words = match file_name(&path).strip_suffix(".py") {
            Some("__init__") => vec![
                format!("{} import", file_name(parent(&path))),
                "from . import".into(),
            ],
            Some(module) => vec![
                format!("{module} import"),
                format!("import {module}"),
                format!(".{module}"),
                format!(", {module}"),
            ],
            None => data_names(&path).into_iter().map(String::from).collect(),
        };
        let is_affected = |(file, text): &mut (&String, String)| {
            (file_name(&path) == "conftest.py" && is_beneath(file, parent(&path)))
                || words.iter().any(|word| text.contains(word))
                || (!path.ends_with(".py")
                    && path.contains(file_name(file).trim_end_matches(".py")))
        };
        for (file, _) in others.extract_if(.., is_affected) {
            found.insert(file.clone());
            pending.push(file.clone());
        }
    }
    found
}

/// What a test might call a data file, from the most telling to the least.
pub fn data_names(path: &str) -> Vec<&str> {
    let name = file_name(path);
    let around = folders(path)
        .map(file_name)
        .take_while(|folder| !["test", "tests", "testing"].contains(folder));
    [name, name.split('.').next().unwrap_or(name)]
        .into_iter()
        .chain(around)
        .filter(|word| word.len() > 1)
        .collect()
}
