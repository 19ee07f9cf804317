//! Tells when nothing in a copy has changed, without a look at every file.

use std::path::Path;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

const CHANGES: AddWatchFlags = AddWatchFlags::IN_ALL_EVENTS
    .difference(AddWatchFlags::IN_ACCESS)
    .difference(AddWatchFlags::IN_OPEN)
    .difference(AddWatchFlags::IN_CLOSE_NOWRITE);
const WRITES: AddWatchFlags = AddWatchFlags::IN_MODIFY.union(AddWatchFlags::IN_CLOSE_WRITE);

/// It holds `None` where the system has no watches left. Anything may have changed then.
pub struct Watch(Option<Inotify>);

impl Watch {
    pub fn new() -> Self {
        Self(Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok())
    }

    pub fn add(&mut self, folder: &Path) {
        self.add_for(folder, CHANGES);
    }

    pub fn add_ignoring_writes(&mut self, folder: &Path) {
        self.add_for(folder, CHANGES - WRITES);
    }

    fn add_for(&mut self, folder: &Path, events: AddWatchFlags) {
        self.0
            .take_if(|watch| watch.add_watch(folder, events).is_err());
    }

    /// Each change is reported only once.
    pub fn may_have_changed(&self) -> bool {
        self.0
            .as_ref()
            .is_none_or(|watch| watch.read_events().is_ok())
    }

    pub fn forget_changes(&self) {
        if let Some(watch) = &self.0 {
            while watch.read_events().is_ok() {}
        }
    }
}
