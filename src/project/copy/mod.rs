//! A worker's private copy of the project, which is put back as it should be before each run.
//!
//! Only `rewrite` may run while the worker's processes can. Elsewhere, they could swap a folder for a link.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nix::fcntl::OFlag;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use super::installs::Installs;
use super::listing::Listing;
use super::paths::{folders, open_without_links};
use crate::common::error::{Context, Error, Result};
use crate::sandbox::remove_tree;
use crate::vcs::git::Blob;

/// Files that differ from the checkout. `None` removes one.
pub type Overlay = BTreeMap<String, Option<Arc<Blob>>>;

/// Up to this many files, copying them all takes too little time to matter.
const SMALL_PROJECT: usize = 3_000;
const SMALL_FOLDER: usize = 20;

#[derive(Debug, Clone, PartialEq)]
enum Content {
    Folder,
    CopyOf(PathBuf),
    LinkTo(PathBuf),
    Given(Arc<Blob>),
}

impl Content {
    /// Fails for anything but a plain file.
    fn write_to(&self, file: &mut File) -> io::Result<()> {
        // An old time, so that any later write shows however coarse the clock is.
        let (length, is_executable, time) = match self {
            Self::Given(blob) => {
                file.write_all(&blob.bytes)?;
                (
                    blob.bytes.len() as u64,
                    blob.is_executable,
                    SystemTime::now() - Duration::from_secs(2),
                )
            }
            Self::CopyOf(source)
                if let Some(about) =
                    source.symlink_metadata().ok().filter(fs::Metadata::is_file) =>
            {
                (
                    io::copy(&mut open_without_links(source, OFlag::O_RDONLY)?, file)?,
                    about.mode() & 0o100 != 0,
                    about.modified()?,
                )
            }
            _ => return Err(io::ErrorKind::InvalidInput.into()),
        };
        file.set_len(length)?;
        file.set_permissions(Permissions::from_mode(if is_executable {
            0o755
        } else {
            0o644
        }))?;
        file.set_modified(time)
    }
}

/// The folders of a large project that can be linked to, read-only, instead of copied: those that
/// hold nothing hidden and none of `private`.
pub fn shareable<'a>(
    listing: &'a Listing,
    private: impl Iterator<Item = &'a String>,
) -> Vec<String> {
    if listing.files.len() <= SMALL_PROJECT {
        return Vec::new();
    }
    let own: HashSet<_> = listing
        .hidden
        .iter()
        .chain(listing.generated.keys())
        .chain(private)
        .flat_map(|path| folders(path))
        .collect();
    let mut sizes: BTreeMap<&str, usize> = BTreeMap::new();
    for folder in listing
        .files
        .iter()
        .filter_map(|file| folders(file).take_while(|it| !own.contains(it)).last())
    {
        *sizes.entry(folder).or_default() += 1;
    }
    let is_real = |folder: &str| {
        listing
            .top
            .join(folder)
            .canonicalize()
            .is_ok_and(|real| real == listing.top.join(folder))
    };
    sizes
        .into_iter()
        .filter(|&(folder, size)| size > SMALL_FOLDER && is_real(folder))
        .map(|(folder, _)| folder.to_owned())
        .collect()
}

pub struct ProjectCopy {
    /// It holds `project`, `names`, `home`, `tmp` and `cache`.
    pub folder: PathBuf,
    overlay: Option<Overlay>,
    /// What we have made, and how each looked then.
    made: HashMap<PathBuf, (Content, Stamp)>,
    /// What the process that holds the collected tests has made, and may still need.
    adopted: HashSet<PathBuf>,
    /// Tells when nothing has changed, without a look at every file. `None` where the system has no watches left.
    watch: Option<Inotify>,
    is_touched: bool,
}

/// A folder's times change with its entries, so only its mode is kept.
type Stamp = (u32, Option<(u64, u64, i64, i64, i64)>);

fn stamp(about: &fs::Metadata) -> Stamp {
    (
        about.mode(),
        (!about.is_dir()).then(|| {
            (
                about.ino(),
                about.len(),
                about.mtime(),
                about.ctime(),
                about.ctime_nsec(),
            )
        }),
    )
}

pub struct Plan<'a> {
    pub listing: &'a Listing,
    pub installs: &'a Installs,
    pub shared: &'a [String],
}

impl ProjectCopy {
    pub fn new(folder: PathBuf) -> Self {
        let watch = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok();
        Self {
            folder,
            overlay: None,
            made: HashMap::new(),
            adopted: HashSet::new(),
            watch,
            is_touched: false,
        }
    }

    pub fn project(&self) -> PathBuf {
        self.folder.join("project")
    }

    pub fn matches(&mut self, overlay: &Overlay) -> bool {
        self.is_touched |= self
            .watch
            .as_ref()
            .is_none_or(|watch| watch.read_events().is_ok());
        !self.is_touched && self.overlay.as_ref() == Some(overlay)
    }

    /// From now on, keeps whatever else is there.
    pub fn adopt(&mut self) {
        let walk = ignore::WalkBuilder::new(&self.folder)
            .standard_filters(false)
            .build();
        self.adopted = walk
            .flatten()
            .map(ignore::DirEntry::into_path)
            .filter(|path| !self.made.contains_key(path))
            .collect();
    }

    pub fn disown(&mut self) {
        self.is_touched |= !std::mem::take(&mut self.adopted).is_empty();
    }

    /// Brings an untouched copy to `overlay` by writing over its files, if that is all it takes.
    pub fn rewrite(&mut self, plan: &Plan<'_>, overlay: &Overlay) -> bool {
        if self.matches(overlay) {
            return true;
        }
        let Some(old) = self.overlay.take().filter(|_| !self.is_touched) else {
            return false;
        };
        let differing = overlay
            .keys()
            .chain(old.keys().filter(|file| !overlay.contains_key(*file)));
        for file in differing.filter(|file| old.get(*file) != overlay.get(*file)) {
            let content = match overlay.get(file) {
                Some(Some(blob)) if !blob.is_link => Content::Given(blob.clone()),
                None if plan.listing.files.contains(file) => {
                    Content::CopyOf(plan.listing.top.join(file))
                }
                _ => return false,
            };
            if self
                .write_over(&self.project().join(file), content)
                .is_err()
            {
                return false;
            }
        }
        self.settle(overlay);
        true
    }

    /// It follows no link, and writes only to the very file that we made.
    fn write_over(&mut self, path: &Path, content: Content) -> io::Result<()> {
        let mut file = open_without_links(path, OFlag::O_WRONLY)?;
        if self.made.get(path).map(|(_, then)| *then) != Some(stamp(&file.metadata()?)) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        content.write_to(&mut file)?;
        self.made
            .insert(path.to_owned(), (content, stamp(&file.metadata()?)));
        Ok(())
    }

    /// Takes the copy to be as `overlay` describes. The changes seen until now were ours.
    fn settle(&mut self, overlay: &Overlay) {
        while self
            .watch
            .as_ref()
            .is_some_and(|watch| watch.read_events().is_ok())
        {}
        self.overlay = Some(overlay.clone());
    }

    pub fn restore(&mut self, plan: &Plan<'_>, overlay: &Overlay) -> Result<()> {
        self.matches(overlay);
        let wanted = self.wanted(plan, overlay)?;
        let mut restore = || {
            if std::mem::take(&mut self.is_touched) {
                let mut intact = HashSet::new();
                self.remove_damage(&self.folder.clone(), &mut intact)?;
                self.made.retain(|path, _| intact.contains(path));
            }
            let outdated = self
                .made
                .extract_if(|path, (content, _)| wanted.get(path) != Some(content));
            outdated.for_each(|(path, _)| remove(&path));
            for (path, content) in &wanted {
                if !self.made.contains_key(path) {
                    self.make(path, content).map_err(|error| {
                        io::Error::other(format!("{}: {error}", path.display()))
                    })?;
                }
            }
            io::Result::Ok(())
        };
        restore().or_fail("cannot copy the project")?;
        self.settle(overlay);
        Ok(())
    }

    fn wanted(&self, plan: &Plan<'_>, overlay: &Overlay) -> Result<BTreeMap<PathBuf, Content>> {
        if let Some(path) = overlay.keys().find(|path| {
            !Path::new(path)
                .components()
                .all(|it| matches!(it, Component::Normal(_)))
        }) {
            return Err(Error::Refused(format!(
                "the path {path} leads out of the project"
            )));
        }
        let (
            project,
            Plan {
                listing,
                installs,
                shared,
            },
        ) = (self.project(), plan);
        let edited: HashSet<_> = overlay.keys().flat_map(|path| folders(path)).collect();
        let shared: HashSet<_> = shared
            .iter()
            .map(String::as_str)
            .filter(|folder| !edited.contains(folder))
            .collect();
        let copied = listing
            .files
            .iter()
            .filter(|file| shared.is_empty() || !folders(file).any(|it| shared.contains(it)));
        let generated = installs
            .built
            .iter()
            .chain(&listing.generated)
            .filter(|(file, _)| !folders(file).any(|it| shared.contains(it)));
        let mut wanted: BTreeMap<_, _> = (generated
            .map(|(file, source)| (project.join(file), Content::CopyOf(source.clone()))))
        .chain(copied.map(|file| (project.join(file), Content::CopyOf(listing.top.join(file)))))
        .chain(shared.iter().map(|folder| {
            (
                project.join(folder),
                Content::LinkTo(listing.top.join(folder)),
            )
        }))
        .chain(installs.names.iter().map(|(name, place)| {
            (
                self.folder.join("names").join(name),
                Content::LinkTo(project.join(place)),
            )
        }))
        .chain(
            ["project", "home", "tmp", "cache"]
                .map(|name| (self.folder.join(name), Content::Folder)),
        )
        .collect();
        for (file, blob) in overlay {
            match blob {
                Some(blob) => wanted.insert(project.join(file), Content::Given(blob.clone())),
                None => wanted.remove(&project.join(file)),
            };
        }
        // These go in last, so that nothing is ever written through a link.
        let parents: HashSet<_> = wanted
            .keys()
            .flat_map(|path| path.ancestors().skip(1).take_while(|it| *it != self.folder))
            .collect();
        let parents: Vec<_> = parents
            .into_iter()
            .map(|parent| (parent.to_owned(), Content::Folder))
            .collect();
        wanted.extend(parents);
        Ok(wanted)
    }

    fn remove_damage(&self, folder: &Path, intact: &mut HashSet<PathBuf>) -> io::Result<()> {
        for entry in folder.read_dir()? {
            let (entry, cache) = (entry?, self.folder.join("cache"));
            let (path, about) = (entry.path(), entry.metadata()?);
            if self
                .made
                .get(&path)
                .is_some_and(|(_, then)| *then == stamp(&about))
            {
                if about.is_dir() && path != cache {
                    self.remove_damage(&path, intact)?;
                }
                intact.insert(path);
            } else if !self.adopted.contains(&path) {
                remove(&path);
            }
        }
        Ok(())
    }

    fn make(&mut self, path: &Path, content: &Content) -> io::Result<()> {
        if self.adopted.remove(path) {
            remove(path);
        }
        match content {
            Content::Folder => {
                fs::create_dir(path)?;
                self.watch_folder(path);
            }
            Content::LinkTo(target) => symlink(target, path)?,
            Content::Given(blob) if blob.is_link => {
                symlink(&*String::from_utf8_lossy(&blob.bytes), path)?
            }
            Content::Given(_) => content.write_to(&mut File::create_new(path)?)?,
            Content::CopyOf(source) => match source.symlink_metadata() {
                Ok(about) if about.is_symlink() => symlink(source.read_link()?, path)?,
                Ok(about) if about.is_file() => content.write_to(&mut File::create_new(path)?)?,
                // A sparse checkout or an empty submodule.
                _ => return Ok(()),
            },
        }
        self.made.insert(
            path.to_owned(),
            (content.clone(), stamp(&path.symlink_metadata()?)),
        );
        Ok(())
    }

    fn watch_folder(&mut self, path: &Path) {
        let changes = AddWatchFlags::IN_ALL_EVENTS
            - AddWatchFlags::IN_ACCESS
            - AddWatchFlags::IN_OPEN
            - AddWatchFlags::IN_CLOSE_NOWRITE;
        // pytest captures output in nameless files there. Any other would be seen when it is made.
        let writes = AddWatchFlags::IN_MODIFY | AddWatchFlags::IN_CLOSE_WRITE;
        let changes = if path == self.folder.join("tmp") {
            changes - writes
        } else {
            changes
        };
        // The runner writes to the cache all the time, so of that only the entry in its parent is watched.
        let watched = if path == self.folder.join("cache") {
            &self.folder
        } else {
            path
        };
        self.watch
            .take_if(|watch| watch.add_watch(watched, changes).is_err());
    }
}

fn remove(path: &Path) {
    if fs::remove_file(path).is_err() && path.symlink_metadata().is_ok_and(|about| about.is_dir()) {
        remove_tree(path);
    }
}
