//! Finds out which of the things that the warden handed out the session still holds.
//!
//! The warden keeps a copy of some descriptors, and is not told when the session closes its own.
//! So it looks in `/proc`. A wrong answer opens no way out: the warden refuses to act on a descriptor
//! that it has forgotten.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::call::field;
use crate::sandbox::kernel::usage::{self, Census};

/// Each is known by the number of an inode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Item {
    Socket(u64),
    File(u64),
    /// An inotify instance whose first watch is on this inode.
    Watcher(u64),
}

#[derive(Default)]
pub struct Holdings {
    census: Census,
    /// The link in `/proc` where each item was last seen. Looking there first saves most searches.
    last_seen: HashMap<Item, PathBuf>,
}

impl Holdings {
    pub fn note(&mut self, item: Item, link: PathBuf) {
        self.last_seen.insert(item, link);
    }

    pub fn forget(&mut self, item: Item) {
        self.last_seen.remove(&item);
    }

    /// Those of `items` that no process of the session has open or mapped any more.
    pub fn closed_among(&mut self, items: impl IntoIterator<Item = Item>) -> HashSet<Item> {
        let mut missing: HashSet<_> = items.into_iter().collect();
        missing.retain(|item| !self.is_where_last_seen(*item));
        // A descriptor can move while we search, as when a process forks and then closes its own.
        // The second search finds it in its new place.
        for _ in 0..2 {
            if !missing.is_empty() {
                self.search(&mut missing);
            }
        }
        missing.iter().for_each(|item| self.forget(*item));
        missing
    }

    fn is_where_last_seen(&self, item: Item) -> bool {
        let link = self.last_seen.get(&item);
        link.is_some_and(|link| item_at(link) == Some(item))
    }

    /// Takes out of `missing` whatever may still be held.
    fn search(&mut self, missing: &mut HashSet<Item>) {
        let wants_files = missing.iter().any(|item| matches!(item, Item::File(_)));
        let mut sockets = Vec::new();
        for pid in self.census.descendants().into_keys() {
            for link in usage::descriptors(pid) {
                let Some(item) = item_at(&link) else { continue };
                if missing.remove(&item) {
                    self.note(item, link.clone());
                }
                if matches!(item, Item::Socket(_)) {
                    sockets.push(link);
                }
            }
            if wants_files {
                for mapping in usage::unlinked_mappings(pid) {
                    missing.remove(&Item::File(mapping.inode));
                }
            }
        }
        // A descriptor that is on its way through a Unix socket is in no process, and could be any.
        if !missing.is_empty() && sockets.iter().any(|link| carries_descriptors(link)) {
            missing.clear();
        }
    }
}

/// What the descriptor behind a link such as `/proc/PID/fd/3` holds.
pub fn item_at(link: &Path) -> Option<Item> {
    let about = fs::metadata(link).ok()?;
    if about.file_type().is_socket() {
        Some(Item::Socket(about.ino()))
    } else if is_a_watcher(link) {
        let description = describe(link);
        let (_, first_watch) = description.split_once("inotify wd:1 ino:")?;
        let inode = first_watch.split(' ').next()?;
        u64::from_str_radix(inode, 16).ok().map(Item::Watcher)
    } else {
        Some(Item::File(about.ino()))
    }
}

pub fn is_a_watcher(link: &Path) -> bool {
    fs::read_link(link).is_ok_and(|target| target.as_os_str() == "anon_inode:inotify")
}

fn carries_descriptors(link: &Path) -> bool {
    field(&describe(link), "scm_fds").is_some_and(|count| count != "0")
}

fn describe(link: &Path) -> String {
    let path = link.to_string_lossy().replace("/fd/", "/fdinfo/");
    fs::read_to_string(path).unwrap_or_default()
}
