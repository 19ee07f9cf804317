//! Sees which files of a copy are opened or changed, by anything: C code and other programs too.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

use crate::project::paths::join;

const CHANGES: AddWatchFlags = AddWatchFlags::IN_CREATE
    .union(AddWatchFlags::IN_MODIFY)
    .union(AddWatchFlags::IN_MOVE)
    .union(AddWatchFlags::IN_DELETE);
/// Python's own cache, which changes no test's result.
const BYTECODE: &str = "__pycache__";

pub struct FileWatch {
    inotify: Inotify,
    folders: HashMap<WatchDescriptor, String>,
}

/// Paths in the project.
#[derive(Debug, Default)]
pub struct Opened {
    pub files: BTreeSet<String>,
    pub folders: BTreeSet<String>,
    /// Something was made, written, moved or removed.
    pub has_changed: bool,
}

impl FileWatch {
    /// `None` if the system has no watches to spare.
    pub fn new(top: &Path) -> Option<Self> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
        let mut folders = HashMap::new();
        let walk = ignore::WalkBuilder::new(top)
            .standard_filters(false)
            .build();
        for entry in walk
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()))
        {
            let events = AddWatchFlags::IN_OPEN | CHANGES | AddWatchFlags::IN_DONT_FOLLOW;
            let name = entry
                .path()
                .strip_prefix(top)
                .ok()?
                .to_string_lossy()
                .into_owned();
            folders.insert(inotify.add_watch(entry.path(), events).ok()?, name);
        }
        Some(Self { inotify, folders })
    }

    /// What has been opened since the last call. `None` if that was more than the kernel would keep.
    pub fn take(&self) -> Option<Opened> {
        let (mut opened, mut is_whole) = (Opened::default(), true);
        for event in std::iter::from_fn(|| self.inotify.read_events().ok()).flatten() {
            is_whole &= !event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW);
            let (Some(folder), Some(name)) = (self.folders.get(&event.wd), event.name) else {
                continue;
            };
            let path = join(folder, &name.to_string_lossy());
            if event.mask.intersects(CHANGES) {
                opened.has_changed |= !path.contains(BYTECODE);
            } else if event.mask.contains(AddWatchFlags::IN_ISDIR) {
                opened.folders.insert(path);
            } else {
                opened.files.insert(path);
            }
        }
        is_whole.then_some(opened)
    }
}
