//! The `.git` that the tests see. It is filled in only when a test first uses git.
//!
//! All copies link to one read-only repository. At first that holds no history, and its
//! configuration includes a named pipe. Git reads its configuration before anything else, so it
//! waits on the pipe. A thread of ours waits at the other end, fills the repository in, and closes
//! the pipe, which git takes for an empty file.
//!
//! That configuration is our own business, so `.git` itself has none. It lies in a second folder,
//! which git finds through `commondir`, as it does for a linked working tree.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::fcntl::OFlag;
use nix::sys::stat::Mode;

use super::paths::open_without_links;
use crate::common::error::{Context, Error, Result};
use crate::common::monitor::Cancel;
use crate::vcs::export::Export;
use crate::vcs::git::Repository;

const DOING: &str = "cannot give the tests the repository's history";

pub struct History {
    state: Arc<State>,
    thread: Option<JoinHandle<()>>,
}

struct State {
    folder: PathBuf,
    export: Export,
    /// Cancelled when the history is dropped.
    stop: Cancel,
    failure: OnceLock<Error>,
}

impl History {
    /// Offers the history of `repository` in `folder`. `None` if it has no commit.
    pub fn offer(repository: &Repository, folder: PathBuf) -> Result<Option<Self>> {
        let Some(export) = Export::of(repository)? else {
            return Ok(None);
        };
        let state = Arc::new(State {
            folder,
            export,
            stop: Cancel::new(),
            failure: OnceLock::new(),
        });
        state.prepare().or_fail(DOING)?;
        let served = state.clone();
        let thread = std::thread::Builder::new().spawn(move || served.serve());
        Ok(Some(Self {
            state,
            thread: Some(thread.or_fail(DOING)?),
        }))
    }

    pub fn git_dir(&self) -> PathBuf {
        self.state.git_dir()
    }

    /// What the tests must be able to read.
    pub fn readable(&self) -> [PathBuf; 3] {
        [
            self.state.git_dir(),
            self.state.common_dir(),
            self.state.pipe(),
        ]
    }

    /// Fails if a test asked for the history and did not get it, so that its result means nothing.
    pub fn check(&self) -> Result<()> {
        self.state.failure.get().cloned().map_or(Ok(()), Err)
    }
}

impl Drop for History {
    fn drop(&mut self) {
        self.state.stop.cancel();
        // The thread wakes when the pipe has a reader. Without one, waiting for it would never end.
        if let Ok(_reader) = open_without_links(&self.state.pipe(), OFlag::O_RDONLY)
            && let Some(thread) = self.thread.take()
        {
            let _ = thread.join();
        }
    }
}

impl State {
    fn git_dir(&self) -> PathBuf {
        self.folder.join("git")
    }

    fn common_dir(&self) -> PathBuf {
        self.folder.join("common")
    }

    fn pipe(&self) -> PathBuf {
        self.folder.join("pipe")
    }

    fn prepare(&self) -> std::io::Result<()> {
        nix::unistd::mkfifo(&self.pipe(), Mode::S_IRUSR | Mode::S_IWUSR)?;
        self.export.write_empty(&self.git_dir())?;
        fs::write(self.git_dir().join("commondir"), "../common\n")?;
        fs::create_dir(self.common_dir())?;
        for part in ["objects", "refs", "packed-refs", "shallow", "info"] {
            symlink(self.git_dir().join(part), self.common_dir().join(part))?;
        }
        self.set_config("[include]\n\tpath = ../pipe\n")
    }

    /// Replaces the file in one step, since git may be reading it.
    fn set_config(&self, more: &str) -> std::io::Result<()> {
        let draft = self.folder.join("config");
        fs::write(&draft, [self.export.config(), more].concat())?;
        fs::rename(draft, self.common_dir().join("config"))
    }

    fn serve(&self) {
        let mut is_filled = false;
        loop {
            // This blocks until somebody opens the pipe to read it.
            let writer = File::options().write(true).open(self.pipe());
            if self.stop.is_cancelled() {
                return;
            }
            if !is_filled && let Err(error) = self.fill().or_fail(DOING) {
                let _ = self.failure.set(error);
            }
            is_filled = true;
            drop(writer);
            // The readers must see the pipe closed before it is opened again. It is opened again
            // for a git that read the old configuration just before that was replaced.
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn fill(&self) -> Result<()> {
        let staging = self.folder.join("staging");
        self.export.fill(&self.git_dir(), &staging, &self.stop)?;
        self.set_config("").or_fail("config")
    }
}
