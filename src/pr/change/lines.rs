//! The lines of Python that a change adds.

use std::collections::{BTreeMap, BTreeSet};

use super::text_of;
use crate::project::copy::Overlay;
use crate::project::listing::Listing;
use crate::python::changes::changed_lines;

/// Each new file is compared with this many removed ones, to see if it was only moved.
const MOST_ORIGINS: usize = 20;

/// For each Python file in `code`, the lines that the base does not have.
pub fn added(
    listing: &Listing,
    on_base: &Overlay,
    code: &BTreeSet<String>,
) -> BTreeMap<String, BTreeSet<u32>> {
    let removed: Vec<_> = on_base
        .iter()
        .filter(|(path, _)| !listing.files.contains(*path))
        .filter_map(|(_, old)| text_of(old.as_ref()))
        .take(MOST_ORIGINS)
        .collect();
    let mut added = BTreeMap::new();
    for path in code.iter().filter(|path| path.ends_with(".py")) {
        let Some(new) = listing.read_text(path) else {
            continue;
        };
        let lines = match text_of(on_base[path].as_ref()) {
            Some(old) => changed_lines(&old, &new),
            None => of_new_file(&new, &removed),
        };
        added.insert(path.clone(), lines);
    }
    added
}

/// A new file that has more than half of its lines from a removed one is that file, moved.
fn of_new_file(text: &str, removed: &[String]) -> BTreeSet<u32> {
    let length = text.lines().count();
    removed
        .iter()
        .map(|old| changed_lines(old, text))
        .min_by_key(BTreeSet::len)
        .filter(|lines| lines.len() * 2 < length)
        .unwrap_or_else(|| (1..=length as u32).collect())
}
