//! Recalls claims for somebody on this machine, who may be in one of their projects.

use std::path::PathBuf;

use super::origin;
use crate::claims::{Page, Recalled, Search, Stale, StaleSearch, Store};
use crate::common::error::Result;
use crate::common::threads::off_thread;

/// Claims are compared with the code of the project that the search names, or else of the current folder.
pub async fn search(store: &Store, search: Search) -> Result<Page<Recalled>> {
    let project = search.project.clone().map(PathBuf::from);
    let scope = match project.clone() {
        Some(folder) => Some(off_thread(move || origin::scope(&folder)).await?),
        None => None,
    };
    let page = store.search_in(scope, search).await?;
    compared(page, project, |claim| claim).await
}

pub async fn stale(store: &Store, search: StaleSearch) -> Result<Page<Stale>> {
    compared(store.stale(search).await?, None, |row| &mut row.claim).await
}

async fn compared<Row: Send + 'static>(
    mut page: Page<Row>,
    folder: Option<PathBuf>,
    claim_of: fn(&mut Row) -> &mut Recalled,
) -> Result<Page<Row>> {
    if page
        .items
        .iter_mut()
        .all(|row| claim_of(row).origin.is_none())
    {
        return Ok(page);
    }
    off_thread(move || {
        let folder = folder.unwrap_or_else(|| ".".into());
        origin::compare_code(page.items.iter_mut().map(claim_of), &folder);
        Ok(page)
    })
    .await
}
