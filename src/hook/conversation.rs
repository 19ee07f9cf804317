//! What the hook remembers of one conversation in one repository. It is kept outside the checkout, where
//! neither the assistant's edits nor the project's tests reach.

use std::fs::{self, DirBuilder, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::assistant::Assistant;
use super::note::Note;
use super::rules::{Findings, History};
use super::tree::Tree;
use crate::cache::contents::{Known, digest_of};
use crate::cache::place;
use crate::common::error::{Context, Error, Result};
use crate::pr::EarlierTree;
use crate::project::paths::entries;

const STATE_FILE: &str = "state.json";
/// A conversation that has been quiet for this long is forgotten.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Conversation {
    pub state: State,
    folder: PathBuf,
    is_new: bool,
    /// Cursor does not wait for one event's hook before it sends the next.
    _lock: File,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    pub note: Option<Note>,
    pub digests: Known,
    pub last_check: Option<LastCheck>,
    pub last_reply: Option<String>,
    pub history: History,
}

/// It holds for as long as the tree's fingerprint and conditions are these.
#[derive(Serialize, Deserialize)]
pub struct LastCheck {
    pub contents: String,
    pub conditions: String,
    /// It followed no claim, so it may have left out the search for tests.
    pub was_unclaimed: bool,
    pub findings: Findings,
}

impl Conversation {
    pub fn open(assistant: Assistant, id: &str, checkout: &Path) -> Result<Self> {
        let assistant = assistant.to_string();
        let name = digest_of([
            assistant.as_bytes(),
            id.as_bytes(),
            checkout.as_os_str().as_bytes(),
        ]);
        let folder = all_conversations(checkout)?.join(name);
        let lock = || {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder)?;
            let lock = File::create(folder.join("lock"))?;
            lock.lock().map(|()| lock)
        };
        let lock = lock().or_fail(cannot_write(&folder))?;
        let saved = fs::read(folder.join(STATE_FILE)).ok();
        let state = saved
            .as_ref()
            .and_then(|it| serde_json::from_slice(it).ok());
        Ok(Self {
            state: state.unwrap_or_default(),
            folder,
            is_new: saved.is_none(),
            _lock: lock,
        })
    }

    /// Takes the note, unless the assistant has been at work already.
    pub fn begin(&mut self, tree: &Tree) -> Result<()> {
        if self.is_new {
            self.folder.parent().into_iter().for_each(forget_the_old);
            self.state.note = Some(Note::take(tree, &mut self.state.digests, &self.folder)?);
        }
        Ok(())
    }

    /// Where the assistant began and what it found there, if that was noted.
    pub fn beginning(&self, tree: &Tree) -> Result<Option<(PathBuf, EarlierTree)>> {
        let Some(note) = &self.state.note else {
            return Ok(None);
        };
        let start = Some(&note.start).filter(|it| it.is_dir());
        let earlier = note.earlier_tree(tree, &self.state.digests, &self.folder)?;
        Ok(Some((start.unwrap_or(&tree.start).clone(), earlier)))
    }

    pub fn save(&self) -> Result<()> {
        let save = || {
            let draft = self.folder.join("draft.json");
            fs::write(&draft, serde_json::to_vec(&self.state)?)?;
            fs::rename(draft, self.folder.join(STATE_FILE))
        };
        save().or_fail(cannot_write(&self.folder))
    }
}

fn cannot_write(folder: &Path) -> String {
    format!(
        "cannot keep its notes in {}, which XDG_STATE_HOME can move",
        folder.display()
    )
}

fn all_conversations(checkout: &Path) -> Result<PathBuf> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let in_home = || Some(std::env::home_dir()?.join(".local/state"));
    let Some(states) = named.filter(|it| it.is_absolute()).or_else(in_home) else {
        return Err(Error::Failed(
            "there is no home folder for its notes. Set XDG_STATE_HOME".into(),
        ));
    };
    let folder = states.join("claimcheck/conversations");
    place::resolve(&folder, checkout).or_fail(cannot_write(&folder))
}

/// Each save renames a file, and so renews the time of its folder.
fn forget_the_old(conversations: &Path) {
    for folder in entries(conversations) {
        let modified = folder.symlink_metadata().and_then(|about| about.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME)) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
