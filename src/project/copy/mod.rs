//! A worker's private copy of the project, which is put back as it should be before each run.
//!
//! Only `rewrite` may run while the worker's processes can. Anywhere else, they could swap a folder
//! for a link, and have us write outside the copy.

mod content;
mod disposal;
mod plan;
mod sharing;
mod watch;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::fcntl::OFlag;

pub use plan::Plan;
pub use sharing::shareable;

use super::paths::open_without_links;
use crate::common::error::{Context, Result};
use crate::common::monitor::Cancel;
use crate::sandbox::remove_tree;
use crate::vcs::git::Blob;
use content::{Content, Stamp};
use watch::{Touched, Watch};

/// Files that differ from the checkout. `None` removes one.
pub type Overlay = BTreeMap<String, Option<Arc<Blob>>>;

/// A copy with this many entries can be removed in well under a second.
const QUICKLY_REMOVED: usize = 500;

pub struct ProjectCopy {
    /// It holds `project`, `names`, `home`, `tmp` and `cache`.
    pub folder: PathBuf,
    /// What the copy was last made to look like, if that succeeded.
    overlay: Option<Overlay>,
    made: HashMap<PathBuf, Made>,
    /// What the process that holds the collected tests has made, and may still need.
    adopted: HashSet<PathBuf>,
    watch: Watch,
    /// Where something other than us may have changed the copy.
    touched: Touched,
    /// That of the check which the copy was made for.
    cancel: Cancel,
}

/// A file, link or folder that we made.
struct Made {
    content: Content,
    /// How it looked then.
    stamp: Stamp,
}

impl ProjectCopy {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            overlay: None,
            made: HashMap::new(),
            adopted: HashSet::new(),
            watch: Watch::new(),
            touched: Touched::Nowhere,
            cancel: Cancel::new(),
        }
    }

    pub fn project(&self) -> PathBuf {
        self.folder.join("project")
    }

    /// Whether the copy is, for certain, the checkout with `overlay` on top.
    pub fn matches(&mut self, overlay: &Overlay) -> bool {
        self.touched() == Touched::Nowhere && self.overlay.as_ref() == Some(overlay)
    }

    /// Whether anything may have written to the project's own folder since it was put in order.
    pub fn is_project_touched(&mut self) -> bool {
        self.touched() == Touched::Anywhere
    }

    fn touched(&mut self) -> Touched {
        self.touched = self.touched.max(self.watch.take());
        self.touched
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

    /// Lets the next `restore` remove what was adopted.
    pub fn disown(&mut self) {
        if !self.adopted.is_empty() {
            self.touched = Touched::Anywhere;
        }
        self.adopted.clear();
    }

    /// Brings an untouched copy to `overlay` by writing over its files, if that is all it takes.
    pub fn rewrite(&mut self, plan: &Plan<'_>, overlay: &Overlay) -> bool {
        // `restore` will report the failure.
        if plan.check_history().is_err() {
            self.touched = Touched::Anywhere;
        }
        if self.matches(overlay) {
            return true;
        }
        let Some(old) = self
            .overlay
            .take()
            .filter(|_| self.touched == Touched::Nowhere)
        else {
            return false;
        };
        let files: HashSet<_> = overlay.keys().chain(old.keys()).collect();
        for file in files {
            if old.get(file) == overlay.get(file) {
                continue;
            }
            let Some(content) = plan.regular_file(file, overlay) else {
                return false;
            };
            if self.write_over(file, content, plan.cancel).is_err() {
                return false;
            }
        }
        self.settle(overlay);
        true
    }

    /// It follows no link, and writes only to the very file that we made.
    fn write_over(&mut self, name: &str, content: Content, cancel: &Cancel) -> io::Result<()> {
        let path = self.project().join(name);
        let mut file = open_without_links(&path, OFlag::O_WRONLY)?;
        if !self.is_as_made(&path, Stamp::of(&file.metadata()?)) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        content.write_to(&mut file, cancel)?;
        let stamp = Stamp::of(&file.metadata()?);
        self.made.insert(path, Made { content, stamp });
        Ok(())
    }

    fn is_as_made(&self, path: &Path, stamp: Stamp) -> bool {
        self.made.get(path).is_some_and(|made| made.stamp == stamp)
    }

    /// Takes the copy to be as `overlay` describes. The changes seen until now were ours.
    fn settle(&mut self, overlay: &Overlay) {
        self.watch.take();
        self.overlay = Some(overlay.clone());
    }

    /// Brings the copy to `overlay`, whatever has been done to it.
    pub fn restore(&mut self, plan: &Plan<'_>, overlay: &Overlay) -> Result<()> {
        const DOING: &str = "cannot copy the project";
        self.cancel = plan.cancel.clone();
        plan.check_history()?;
        let wanted = plan.contents(&self.folder, overlay)?;
        self.overlay = None;
        if self.touched() != Touched::Nowhere {
            self.remove_damage().or_fail(DOING)?;
        }
        let is_outdated = |path: &PathBuf, made: &mut Made| wanted.get(path) != Some(&made.content);
        for (path, _) in self.made.extract_if(is_outdated) {
            remove(&path);
        }
        for (path, content) in wanted {
            if !self.made.contains_key(&path) {
                self.make(&path, content, plan.cancel)
                    .or_fail(format_args!("{DOING}: {}", path.display()))?;
            }
        }
        self.settle(overlay);
        Ok(())
    }

    /// Removes all that the tests have made or altered.
    fn remove_damage(&mut self) -> io::Result<()> {
        let cache = self.folder.join("cache");
        let mut intact = HashSet::new();
        let mut folders = vec![self.folder.clone()];
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir()? {
                let entry = entry?;
                let (path, about) = (entry.path(), entry.metadata()?);
                if self.is_as_made(&path, Stamp::of(&about)) {
                    if about.is_dir() && path != cache {
                        folders.push(path.clone());
                    }
                    intact.insert(path);
                } else if !self.adopted.contains(&path) {
                    remove(&path);
                }
            }
        }
        self.made.retain(|path, _| intact.contains(path));
        self.touched = Touched::Nowhere;
        Ok(())
    }

    fn make(&mut self, path: &Path, content: Content, cancel: &Cancel) -> io::Result<()> {
        if self.adopted.remove(path) {
            remove(path);
        }
        let Some(stamp) = content.create_at(path, cancel)? else {
            return Ok(());
        };
        if content == Content::Folder {
            self.watch_folder(path);
        }
        self.made.insert(path.to_owned(), Made { content, stamp });
        Ok(())
    }

    fn watch_folder(&mut self, path: &Path) {
        if path == self.folder.join("cache") {
            // The runner writes there all the time, so only its entry in its parent is watched.
            self.watch.add_elsewhere(&self.folder);
        } else if path == self.folder.join("tmp") {
            // pytest captures output in nameless files there. Any other is seen when it is made.
            self.watch.add_elsewhere_ignoring_writes(path);
        } else if path == self.folder.join("home") {
            self.watch.add_elsewhere(path);
        } else {
            self.watch.add_of_the_project(path);
        }
    }
}

impl Drop for ProjectCopy {
    /// Ordinarily, the copy goes with the scratch folder that holds it.
    fn drop(&mut self) {
        if self.cancel.is_cancelled()
            && self.made.len() > QUICKLY_REMOVED
            && let Err(error) = disposal::remove_in_the_background(&self.folder)
        {
            tracing::warn!(%error, "cannot remove a copy of the project in the background");
        }
    }
}

fn remove(path: &Path) {
    let is_folder = || path.symlink_metadata().is_ok_and(|about| about.is_dir());
    if std::fs::remove_file(path).is_err() && is_folder() {
        remove_tree(path);
    }
}
