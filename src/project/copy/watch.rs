//! Tells when nothing in a copy has changed, without a look at every file.

use std::collections::HashSet;
use std::path::Path;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

const CHANGES: AddWatchFlags = AddWatchFlags::IN_ALL_EVENTS
    .difference(AddWatchFlags::IN_ACCESS)
    .difference(AddWatchFlags::IN_OPEN)
    .difference(AddWatchFlags::IN_CLOSE_NOWRITE);
const WRITES: AddWatchFlags = AddWatchFlags::IN_MODIFY.union(AddWatchFlags::IN_CLOSE_WRITE);

pub struct Watch {
    /// `None` where the system has no watches left. Anything may have changed then.
    inotify: Option<Inotify>,
    /// The folders that are not the project's, such as the tests' home.
    elsewhere: HashSet<WatchDescriptor>,
}

/// Where something may have changed, from the narrowest to the widest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touched {
    Nowhere,
    OutsideTheProject,
    Anywhere,
}

impl Watch {
    pub fn new() -> Self {
        Self {
            inotify: Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok(),
            elsewhere: HashSet::new(),
        }
    }

    pub fn add_of_the_project(&mut self, folder: &Path) {
        self.add_for(folder, CHANGES);
    }

    pub fn add_elsewhere(&mut self, folder: &Path) {
        let added = self.add_for(folder, CHANGES);
        self.elsewhere.extend(added);
    }

    pub fn add_elsewhere_ignoring_writes(&mut self, folder: &Path) {
        let added = self.add_for(folder, CHANGES - WRITES);
        self.elsewhere.extend(added);
    }

    fn add_for(&mut self, folder: &Path, events: AddWatchFlags) -> Option<WatchDescriptor> {
        let added = self.inotify.as_ref()?.add_watch(folder, events).ok();
        self.inotify.take_if(|_| added.is_none());
        added
    }

    /// Each change is reported only once.
    pub fn take(&self) -> Touched {
        let Some(inotify) = &self.inotify else {
            return Touched::Anywhere;
        };
        let events = std::iter::from_fn(|| inotify.read_events().ok()).flatten();
        let places = events.map(|event| match self.elsewhere.contains(&event.wd) {
            true => Touched::OutsideTheProject,
            false => Touched::Anywhere,
        });
        places.max().unwrap_or(Touched::Nowhere)
    }
}
