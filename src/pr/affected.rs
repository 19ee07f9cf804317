//! Which test files may use a changed Python file of the tests, going by their imports.

use std::collections::BTreeSet;

use crate::project::paths::{file_name, is_beneath, parent};
use crate::project::workspace::Workspace;

/// The `changed` test files, those that may import one of them, and those beneath a changed conftest.
/// It errs on the side of too many, since the tests in them are then compared one by one.
pub fn files<'a>(
    workspace: &Workspace<'_>,
    changed: impl IntoIterator<Item = &'a String>,
) -> BTreeSet<String> {
    let Workspace {
        listing, layout, ..
    } = workspace;
    let mut found: BTreeSet<_> = changed
        .into_iter()
        .filter(|path| !layout.is_settings(path))
        .cloned()
        .collect();
    let mut others: Vec<_> = listing
        .beneath(&layout.folder)
        .filter(|file| file.ends_with(".py") && layout.is_test_file(file) && !found.contains(*file))
        .map(|file| (file, listing.read_text(file).unwrap_or_default()))
        .collect();
    let mut pending: Vec<_> = found.iter().cloned().collect();
    while let Some(path) = pending.pop() {
        let imports = ways_to_import(&path);
        let is_affected = |(file, text): &mut (&String, String)| {
            (file_name(&path) == "conftest.py" && is_beneath(file, parent(&path)))
                || imports.iter().any(|words| text.contains(words))
        };
        for (file, _) in others.extract_if(.., is_affected) {
            found.insert(file.clone());
            pending.push(file.clone());
        }
    }
    found
}

/// Text of which any import of the file must hold one piece.
fn ways_to_import(path: &str) -> Vec<String> {
    match file_name(path).strip_suffix(".py") {
        Some("__init__") => vec![
            format!("{} import", file_name(parent(path))),
            "from . import".into(),
        ],
        Some(module) => vec![
            format!("{module} import"),
            format!("import {module}"),
            format!(".{module}"),
            format!(", {module}"),
        ],
        None => Vec::new(),
    }
}
