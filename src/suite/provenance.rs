//! Proof that a run loaded the project from its copy, and not from an installed one.

use std::path::Path;

use crate::common::error::{Error, Result};
use crate::project::listing::Listing;

/// Fails if any of `files` was loaded only from installed packages, where changing it has no effect.
pub fn check<'a>(
    listing: &Listing,
    modules: &[(String, String)],
    files: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    for file in files
        .into_iter()
        .filter(|file| !modules.iter().any(|(_, loaded)| loaded == *file))
    {
        let is_twin = |(_, loaded): &&(String, String)| {
            let Some((_, installed_as)) = loaded
                .rsplit_once("-packages/")
                .filter(|_| loaded.starts_with('/'))
            else {
                return false;
            };
            // Inside another package, as `app/_vendor/six.py` is, the file has another import name.
            let root = file
                .strip_suffix(installed_as)
                .map(|root| root.trim_end_matches('/'));
            Path::new(file).ends_with(installed_as)
                && root.is_some_and(|root| !listing.is_package(root))
        };
        if let Some((name, loaded)) = modules.iter().find(is_twin) {
            return Err(Error::Failed(format!(
                "the tests import `{name}` from {loaded}, not from the project's {file}, so changing that file would show \
                 nothing. Install the project as editable, or remove the installed copy"
            )));
        }
    }
    Ok(())
}
