//! Proof that a run loaded the project from its copy, and not from an installed one.

use std::path::Path;

use crate::common::error::{Error, Result};
use crate::project::listing::Listing;
use crate::sandbox::project::protocol::LoadedModule;

/// Fails if any of `files` was loaded only from installed packages, where changing it has no effect.
pub fn check<'a>(
    listing: &Listing,
    modules: &[LoadedModule],
    files: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    for file in files {
        if modules.iter().any(|module| module.file == *file) {
            continue;
        }
        if let Some(LoadedModule { name, file: loaded }) = modules
            .iter()
            .find(|it| is_installed_twin(listing, it, file))
        {
            return Err(Error::Failed(format!(
                "the tests import `{name}` from {loaded}, not from the project's {file}, so changing that file would show \
                 nothing. Install the project as editable, or remove the installed copy"
            )));
        }
    }
    Ok(())
}

fn is_installed_twin(listing: &Listing, module: &LoadedModule, file: &str) -> bool {
    let Some((_, installed_as)) = module
        .file
        .rsplit_once("-packages/")
        .filter(|_| module.file.starts_with('/'))
    else {
        return false;
    };
    // Inside another package, as `app/_vendor/six.py` is, the file has another import name.
    let root = file
        .strip_suffix(installed_as)
        .map(|root| root.trim_end_matches('/'));
    Path::new(file).ends_with(installed_as) && root.is_some_and(|root| !listing.is_package(root))
}
