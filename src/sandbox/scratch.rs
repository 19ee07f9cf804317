//! The private folder that holds the runner and every run's scratch folder.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::common::error::{Context, Error, Result};

const PREFIX: &str = "claimcheck-run-";
/// With less room than this, a test may have failed for lack of it.
const LEAST_FREE_BYTES: u64 = 64 << 10;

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
    "common/signals.py",
    "common/unittest_reports.py",
    "observe/__init__.py",
    "observe/calls.py",
    "observe/fixtures.py",
    "observe/scripts.py",
    "observe/tasks.py",
    "observe/uses.py",
    "observe/values.py",
    "observe/visits.py",
    "project/__init__.py",
    "project/bytecode.py",
    "project/children.py",
    "project/definitions.py",
    "project/driver.py",
    "project/identity.py",
    "project/imports.py",
    "project/kinds.py",
    "project/leftovers/__init__.py",
    "project/leftovers/changes.py",
    "project/leftovers/files.py",
    "project/leftovers/heap.py",
    "project/leftovers/hidden.py",
    "project/leftovers/loading.py",
    "project/leftovers/looks.py",
    "project/leftovers/sets.py",
    "project/main.py",
    "project/steps.py",
    "project/seeding.py",
    "project/swap.py",
    "project/warmth.py",
    "project/watch/__init__.py",
    "project/watch/calls.py",
    "project/watch/children.py",
    "project/watch/journal.py",
    "project/watch/lines.py",
    "project/watch/loops.py",
    "project/watch/modules.py",
    "project/watch/observer.py",
    "project/watch/sensors.py",
    "project/watch/settings.py",
    "project/watch/state.py",
    "project/watch/trace.py",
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
    "snippet/batch.py",
    "snippet/job.py",
    "snippet/run.py",
    "snippet/template.py",
    "snippet/with_pytest.py",
    "snippet/with_unittest.py",
    "startup/sitecustomize.py",
];

/// What a runner is for. Only the files that it needs are written.
#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    Snippets,
    Projects,
}

impl Purpose {
    fn needs(self, file: &str) -> bool {
        match self {
            Self::Snippets => !file.starts_with("project/") && !file.starts_with("startup/"),
            Self::Projects => !file.starts_with("snippet/"),
        }
    }
}

/// Removed when dropped. It stays locked meanwhile, which tells it from one that a killed process left.
pub struct Root {
    path: PathBuf,
    _lock: File,
}

impl Root {
    pub fn create(purpose: Purpose) -> Result<Self> {
        let parent = std::env::temp_dir();
        let create = || {
            let path = private_folder(&parent.canonicalize()?, PREFIX)?;
            let root = Self {
                _lock: File::open(&path)?,
                path,
            };
            root._lock.lock()?;
            write_runner(&root.runner().join("_claimcheck"), purpose)?;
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

fn write_runner(package: &Path, purpose: Purpose) -> io::Result<()> {
    let mut last_folder = PathBuf::new();
    for (name, source) in RUNNER.iter().filter(|(name, _)| purpose.needs(name)) {
        let path = package.join(name);
        if let Some(folder) = path.parent().filter(|folder| *folder != last_folder) {
            fs::create_dir_all(folder)?;
            last_folder = folder.to_owned();
        }
        fs::write(path, source)?;
    }
    Ok(())
}

/// Fails if the disk that holds `folder` is full. That can fail a test in ways that show no trace of it.
pub fn check_room(folder: &Path) -> Result<()> {
    let disk = nix::sys::statvfs::statvfs(folder).or_fail("cannot find the temporary folder")?;
    let free_bytes = disk.blocks_available() * disk.fragment_size();
    // Some file systems do not count their blocks or their files, and report none at all.
    let has_no_blocks = disk.blocks() > 0 && free_bytes < LEAST_FREE_BYTES;
    let has_no_inodes = disk.files() > 0 && disk.files_available() == 0;
    if has_no_blocks || has_no_inodes {
        return Err(Error::Failed(format!(
            "the temporary folder {} is full, so a failing test shows nothing. Free some space, or set TMPDIR",
            std::env::temp_dir().display()
        )));
    }
    Ok(())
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
