//! inotify, for files that the session may read. Landlock does not govern it, so a watch on any other
//! folder would show the names of the files in it.

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::fstat;

use super::call::{Call, errno};
use super::holdings::{self, Holdings, Item};
use super::listener::{Answer, OnExec, Reply};
use super::paths::{self, LastLink, Place, Territory};

/// To find out which instance a descriptor holds, the kernel must list all of its watches. From this many
/// on, that costs more than the watch that is to be added.
const MANY_WATCHES: i32 = 100;

struct Watcher {
    copy: Inotify,
    /// All inotify instances share one inode. So each is made to watch an empty file of its own,
    /// which `/proc` lists among its watches.
    _label: OwnedFd,
}

pub struct Watchers<'a> {
    territory: &'a Territory,
    watchers: HashMap<Item, Watcher>,
    holdings: Holdings,
    /// The instance that was last given a watch, if it has many, with the link in `/proc` that led to it.
    /// Should the session move another of its instances to that descriptor, the watch goes to the wrong
    /// one of its own.
    filling: Option<(PathBuf, Item)>,
}

impl<'a> Watchers<'a> {
    pub fn new(territory: &'a Territory) -> Self {
        Self {
            territory,
            watchers: HashMap::new(),
            holdings: Holdings::default(),
            filling: None,
        }
    }

    /// `None` if the call is not one of these.
    pub fn answer(&mut self, call: &Call<'_>) -> Option<Answer> {
        Some(match call.number {
            #[cfg(target_arch = "x86_64")]
            libc::SYS_inotify_init => self.create(0),
            libc::SYS_inotify_init1 => self.create(call.int(0)),
            libc::SYS_inotify_add_watch => self.add_watch(call),
            _ => return None,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.watchers.is_empty()
    }

    pub fn release_closed(&mut self) {
        let closed = self.holdings.closed_among(self.watchers.keys().copied());
        self.watchers.retain(|item, _| !closed.contains(item));
    }

    fn create(&mut self, flags: i32) -> Answer {
        // A user may have only 128 instances, on the whole machine.
        self.release_closed();
        self.filling = None;
        let copy = Inotify::init(InitFlags::from_bits_retain(flags))?;
        let label = memfd_create(c"label", MFdFlags::empty())?;
        copy.add_watch(&paths::path_to(&label), AddWatchFlags::IN_MOVE_SELF)?;
        let theirs = copy.as_fd().try_clone_to_owned().map_err(errno)?;
        let item = Item::Watcher(fstat(&label)?.st_ino);
        let watcher = Watcher {
            copy,
            _label: label,
        };
        self.watchers.insert(item, watcher);
        let on_exec = OnExec::from_flags(flags, libc::IN_CLOEXEC);
        Ok(Reply::Descriptor(theirs, on_exec))
    }

    /// `inotify_add_watch(instance, path, events)`
    fn add_watch(&mut self, call: &Call<'_>) -> Answer {
        let link = call.proc_entry(format_args!("fd/{}", call.int(0)));
        let item = match &self.filling {
            Some((last, item)) if *last == link && holdings::is_a_watcher(&link) => *item,
            _ => holdings::item_at(&link).ok_or(Errno::EBADF)?,
        };
        let watcher = self.watchers.get(&item).ok_or(Errno::EBADF)?;
        let mut events = AddWatchFlags::from_bits_retain(call.int(2) as u32);
        let last_link = if events.contains(AddWatchFlags::IN_DONT_FOLLOW) {
            LastLink::Keep
        } else {
            LastLink::Follow
        };
        // The warden's own path to the open file is a link, which must be followed.
        events.remove(AddWatchFlags::IN_DONT_FOLLOW);
        let path = call.read_path(call.arguments[1])?;
        let file = paths::open_path(call, libc::AT_FDCWD, &path, last_link)?;
        match self.territory.place_of(&file)? {
            Place::Folder | Place::Inside => {}
            // These would show which programs and modules others on the machine are using.
            Place::Readable => events.remove(
                AddWatchFlags::IN_ACCESS | AddWatchFlags::IN_OPEN | AddWatchFlags::IN_CLOSE_NOWRITE,
            ),
            Place::Outside => return Err(Errno::EACCES),
        }
        let watch = watcher.copy.add_watch(&paths::path_to(&file), events)?;
        self.filling = (watch.as_raw() >= MANY_WATCHES).then_some((link, item));
        Ok(Reply::Value(watch.as_raw().into()))
    }
}
