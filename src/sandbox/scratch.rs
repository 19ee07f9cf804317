//! The private folder that holds the runner and every run's scratch folder.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::common::error::{Context, Result};

const PREFIX: &str = "claimcheck-run-";

macro_rules! runner_files {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../../runner/", $name)))),*] };
}

const RUNNER: &[(&str, &str)] = &runner_files![
    "__init__.py",
    "common/__init__.py",
    "common/channel.py",
    "common/checks.py",
    "common/denials.py",
    "common/errors.py",
    "common/hindrances.py",
    "common/missing.py",
    "common/parameters.py",
    "common/pytest_reports.py",
    "common/results.py",
    "common/unittest_reports.py",
    "project/__init__.py",
    "project/definitions.py",
    "project/driver.py",
    "project/imports.py",
    "project/main.py",
    "project/steps.py",
    "project/swap.py",
    "project/warmth.py",
    "project/watch/__init__.py",
    "project/watch/calls.py",
    "project/watch/journal.py",
    "project/watch/lines.py",
    "project/watch/loops.py",
    "project/watch/observer.py",
    "project/watch/sensors.py",
    "project/watch/state.py",
    "project/watch/withheld.py",
    "project/with_pytest/__init__.py",
    "project/with_pytest/direct.py",
    "project/with_pytest/items.py",
    "project/with_pytest/plugin.py",
    "project/with_pytest/tests.py",
    "project/with_unittest/__init__.py",
    "project/with_unittest/cases.py",
    "project/with_unittest/command.py",
    "project/with_unittest/discovery.py",
    "project/with_unittest/fixtures.py",
    "project/with_unittest/manage.py",
    "project/with_unittest/tests.py",
    "snippet/__init__.py",
    "snippet/aliases.py",
    "snippet/run.py",
    "snippet/template.py",
    "snippet/with_pytest.py",
    "snippet/with_unittest.py",
    "startup/sitecustomize.py",
];

/// Removed when dropped. It stays locked meanwhile, which tells it from one that a killed process left.
pub struct Root {
    path: PathBuf,
    _lock: File,
}

impl Root {
    pub fn create() -> Result<Self> {
        let parent = std::env::temp_dir();
        let create = || {
            let path = private_folder(&parent.canonicalize()?, PREFIX)?;
            let root = Self {
                _lock: File::open(&path)?,
                path,
            };
            root._lock.lock()?;
            let package = root.runner().join("_claimcheck");
            for folder in [
                "common",
                "project/watch",
                "project/with_pytest",
                "project/with_unittest",
                "snippet",
                "startup",
            ] {
                fs::create_dir_all(package.join(folder))?;
            }
            RUNNER
                .iter()
                .try_for_each(|(name, source)| fs::write(package.join(name), source))?;
            io::Result::Ok(root)
        };
        let root = create().or_fail(format!(
            "cannot make a scratch folder in {}",
            parent.display()
        ))?;
        // Where no thread can be started, a later start clears up.
        let _ = std::thread::Builder::new().spawn(move || remove_abandoned(&parent));
        Ok(root)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder to put on Python's path, to import the runner as `_claimcheck`.
    pub fn runner(&self) -> PathBuf {
        self.path.join("runner")
    }

    pub fn new_folder(&self) -> Result<PathBuf> {
        private_folder(&self.path, "").or_fail(format!(
            "cannot make a scratch folder in {}",
            self.path.display()
        ))
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

fn private_folder(parent: &Path, prefix: &str) -> io::Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    Ok(builder
        .prefix(prefix)
        // Short, because the path of a Unix socket beneath it must fit in 107 bytes.
        .rand_bytes(4)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)?
        .keep())
}

fn remove_abandoned(parent: &Path) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        let is_old_and_ours = |about: fs::Metadata| {
            // A new one may be just about to be locked.
            let is_old = about
                .modified()
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > Duration::from_secs(2)));
            about.is_dir() && about.uid() == nix::unistd::geteuid().as_raw() && is_old
        };
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(is_old_and_ours)
            && let Ok(folder) = File::open(entry.path())
            && folder.try_lock().is_ok()
        {
            remove(&entry.path());
        }
    }
}

/// Removes a tree whose processes have ended, following no link.
pub fn remove(top: &Path) {
    if let Err(error) = fs::remove_dir(top).or_else(|_| remove_flattening(top))
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%error, path = %top.display(), "cannot remove a scratch folder");
    }
}

/// A run can leave folders without permissions, and nested past any limit on paths, descriptors or
/// stack. So each folder is opened up and moved to the top before it is emptied.
fn remove_flattening(top: &Path) -> io::Result<()> {
    let open_up = |folder: &Path| fs::set_permissions(folder, Permissions::from_mode(0o700));
    open_up(top)?;
    let yard = private_folder(top, "")?;
    let (mut pending, mut moved) = (vec![top.to_owned()], 0_u64);
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                fs::remove_file(entry.path())?;
            } else if entry.path() != yard {
                moved += 1;
                let place = yard.join(moved.to_string());
                open_up(&entry.path())?;
                fs::rename(entry.path(), &place)?;
                pending.push(place);
            }
        }
        if folder != top {
            fs::remove_dir(folder)?;
        }
    }
    fs::remove_dir(yard)?;
    fs::remove_dir(top)
}
