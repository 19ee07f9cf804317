//! Which files to mutate, and which of their mutants to try.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::report::Shard;
use super::site::{self, Site};
use crate::common::digest;
use crate::common::error::{Context, Error, Result};
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::paths::is_beneath;

/// The Python files beneath `paths`, which are relative to `start`. With no paths, all of the project's code.
pub fn files<'a>(
    listing: &'a Listing,
    layout: &Layout,
    start: &Path,
    paths: &[PathBuf],
) -> Result<BTreeSet<&'a String>> {
    let mut files = BTreeSet::new();
    if paths.is_empty() {
        files.extend(
            listing
                .files
                .iter()
                .filter(|file| layout.may_mutate(listing, file)),
        );
    }
    for path in paths {
        files.extend(named_by(listing, layout, start, path)?);
    }
    if files.is_empty() {
        return Err(Error::Refused(format!(
            "{} holds no Python code besides tests",
            project(listing, layout).display()
        )));
    }
    Ok(files)
}

fn project(listing: &Listing, layout: &Layout) -> PathBuf {
    // An empty folder would leave a slash at the end.
    listing.top.join(&layout.folder).components().collect()
}

/// What is named outright is mutated, even among examples or the tests' helpers.
fn named_by<'a>(
    listing: &'a Listing,
    layout: &Layout,
    start: &Path,
    path: &Path,
) -> Result<Vec<&'a String>> {
    let whole = start
        .join(path)
        .canonicalize()
        .or_refuse(format!("cannot read {}", path.display()))?;
    let name = listing
        .name_of(&whole)
        .filter(|name| is_beneath(name, &layout.folder));
    let name = name.ok_or_else(|| {
        Error::Refused(format!(
            "{} is outside the project in {}",
            path.display(),
            project(listing, layout).display()
        ))
    })?;
    let is_tooling_folder = !layout.is_code(listing, &format!("{name}/x.py"));
    let is_wanted = |file: &String| {
        (*file == name && !layout.is_test_module(file))
            || layout.may_mutate(listing, file)
            || (is_tooling_folder && !layout.is_test_file(file))
    };
    let found: Vec<_> = listing
        .files
        .iter()
        .filter(|file| file.ends_with(".py") && is_beneath(file, &name) && is_wanted(file))
        .collect();
    if found.is_empty() {
        return Err(Error::Refused(format!(
            "{} holds no Python code to mutate",
            path.display()
        )));
    }
    Ok(found)
}

/// The mutants whose ids start with one of `ids`, or all of them if there are no ids.
pub fn with_ids<'a>(all: &'a [Site], ids: &[String]) -> Result<Vec<&'a Site>> {
    if let Some(unknown) = ids
        .iter()
        .find(|id| all.iter().all(|site| !site.id.starts_with(*id)))
    {
        return Err(Error::Refused(format!(
            "no mutant has the id {unknown}. Its line may have changed since that run"
        )));
    }
    Ok(all
        .iter()
        .filter(|site| ids.is_empty() || ids.iter().any(|id| site.id.starts_with(id)))
        .collect())
}

/// Part `index` of `count`, from 1. Whole functions are dealt out, the largest first, each to the shard that has least.
pub fn shard(sites: Vec<&Site>, index: usize, count: usize) -> (Vec<&Site>, Shard) {
    let places: Vec<_> = sites
        .iter()
        .map(|site| format!("{}@{}", site.id, site.mutant.range.start))
        .collect();
    let digest = digest::of_parts(&places.iter().map(String::as_str).collect::<Vec<_>>());
    let units = site::by_unit(sites, |site| site);
    let mut shards = vec![Vec::new(); count.min(units.len())];
    for unit in units {
        let smallest = shards.iter_mut().min_by_key(|shard| shard.len());
        smallest
            .expect("there is a shard for each unit")
            .extend(unit);
    }
    (
        shards.into_iter().nth(index - 1).unwrap_or_default(),
        Shard {
            index,
            count,
            digest,
        },
    )
}
