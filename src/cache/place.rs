//! Finds the cache's folder. Whoever can write there can decide a verdict, so that must be the user alone.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use crate::project::workspace::Workspace;

/// A missing home folder is not made.
pub fn usual() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let in_home = || {
        Some(
            std::env::home_dir()
                .filter(|it| it.is_dir())?
                .join(".cache"),
        )
    };
    let caches = named.filter(|it| it.is_absolute()).or_else(in_home)?;
    Some(caches.join("claimcheck"))
}

const STICKY: u32 = 0o1000;

/// Makes `folder` if need be. The error is a clause that says why it will not do.
pub fn prepare(folder: &Path, workspace: &Workspace<'_>) -> Result<PathBuf, String> {
    let top = &workspace.listing.top;
    let checkout = workspace
        .listing
        .repository
        .as_ref()
        .map_or(top, |it| &it.top);
    let real = resolve(folder, checkout)?;
    if workspace.jail.lets_in(&real) {
        return Err("the tests can read it".into());
    }
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&real);
    made.map_err(|error| format!("it cannot be made: {error}"))?;
    for folder in real.ancestors() {
        let about = folder.metadata().map_err(|error| error.to_string())?;
        // In a sticky folder such as /tmp, nobody can replace what another has made.
        let keeps_its_entries = folder != real && about.mode() & STICKY != 0;
        let is_for_others = about.mode() & 0o002 != 0
            || (about.mode() & 0o020 != 0 && about.gid() != nix::unistd::getegid().as_raw());
        let is_the_users = [0, nix::unistd::geteuid().as_raw()].contains(&about.uid());
        if (folder == real && !is_the_users) || (is_for_others && !keeps_its_entries) {
            return Err(format!("another user can write to {}", folder.display()));
        }
    }
    Ok(real)
}

/// `folder` without links, though it may not exist yet. A link in the checkout could lead anywhere, so
/// none is followed.
pub fn resolve(folder: &Path, checkout: &Path) -> Result<PathBuf, String> {
    const INSIDE: &str = "it is inside the project, which could then supply its own results";
    let folder = std::path::absolute(folder).map_err(|error| error.to_string())?;
    let mut real = PathBuf::new();
    for part in folder.components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        let next = real.join(part);
        if real.starts_with(checkout) && next.is_symlink() {
            return Err(INSIDE.into());
        }
        real = next.canonicalize().unwrap_or(next);
    }
    match real.starts_with(checkout) {
        true => Err(INSIDE.into()),
        false => Ok(real),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_path_into_or_through_the_checkout_will_do() {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let checkout = home.join("checkout");
        std::fs::create_dir(&checkout).unwrap();
        symlink(&checkout, home.join("in")).unwrap();
        symlink(&home, checkout.join("out")).unwrap();
        for inside in ["checkout", "in/a/b", "new/../checkout/a", "checkout/out/a"] {
            assert!(resolve(&home.join(inside), &checkout).is_err(), "{inside}");
        }
        let beside = resolve(&checkout.join("../cache"), &checkout);
        assert_eq!(beside, Ok(home.join("cache")));
    }
}
