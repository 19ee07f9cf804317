//! Picks the folders of a large project that its copies link to, read-only, instead of copying them.

use std::collections::{BTreeMap, HashSet};

use crate::project::listing::Listing;
use crate::project::paths::folders;

/// Up to this many files, copying them all takes too little time to matter.
const SMALL_PROJECT: usize = 3_000;
const SMALL_FOLDER: usize = 20;

/// The outermost folders that hold nothing hidden and none of `private`.
pub fn shareable<'a>(
    listing: &'a Listing,
    private: impl Iterator<Item = &'a String>,
) -> Vec<String> {
    if listing.files.len() <= SMALL_PROJECT {
        return Vec::new();
    }
    let unshared = listing
        .hidden
        .iter()
        .chain(listing.generated.keys())
        .chain(private);
    let copied: HashSet<_> = unshared.flat_map(|path| folders(path)).collect();
    let mut sizes: BTreeMap<&str, usize> = BTreeMap::new();
    for file in &listing.files {
        if let Some(outermost) = folders(file).take_while(|it| !copied.contains(it)).last() {
            *sizes.entry(outermost).or_default() += 1;
        }
    }
    sizes
        .into_iter()
        .filter(|&(folder, size)| size > SMALL_FOLDER && has_no_link(listing, folder))
        .map(|(folder, _)| folder.to_owned())
        .collect()
}

/// Sharing a link would open whatever it leads to.
fn has_no_link(listing: &Listing, folder: &str) -> bool {
    let path = listing.top.join(folder);
    path.canonicalize().is_ok_and(|real| real == path)
}
