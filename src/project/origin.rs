//! Which project and commit a result is about.

use serde::{Deserialize, Serialize};

use super::listing::Listing;
use super::paths::join;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The name in `pyproject.toml`, else the folder's.
    pub project: String,
    /// HEAD. Null outside a repository.
    pub commit: Option<String>,
    /// The files that were checked differ from that commit.
    pub uncommitted: bool,
}

impl Origin {
    /// Of the project in `folder`. It only labels a result, so nothing here is an error.
    pub fn of(listing: &Listing, folder: &str) -> Self {
        let folder_name = || {
            let path = listing.top.join(folder);
            path.file_name().unwrap_or_default().display().to_string()
        };
        let repository = listing.repository.as_ref();
        Self {
            project: declared_name(listing, folder).unwrap_or_else(folder_name),
            commit: repository.and_then(|it| it.commit("HEAD").ok().flatten()),
            uncommitted: !listing.uncommitted.is_empty(),
        }
    }
}

fn declared_name(listing: &Listing, folder: &str) -> Option<String> {
    let text = listing.read_text(&join(folder, "pyproject.toml"))?;
    let pyproject: toml::Table = text.parse().ok()?;
    let poetry = || pyproject.get("tool")?.get("poetry");
    let name = pyproject.get("project").or_else(poetry)?.get("name")?;
    name.as_str().map(str::to_owned)
}
