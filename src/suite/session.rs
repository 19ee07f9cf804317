//! Takes steps on one worker. It keeps the copy as it should be, and knows which processes hold where.

use std::collections::HashSet;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::file_watch::FileWatch;
use super::follow::{Followed, Follower, Onlooker, Timeouts};
use super::transcript::{Ending, Transcript};
use crate::common::error::{Error, Result};
use crate::common::monitor::Cancel;
use crate::common::text::brief;
use crate::judge::facts::Stop;
use crate::project::copy::{Overlay, ProjectCopy};
use crate::project::workspace::Workspace;
use crate::sandbox::project::protocol::{
    Collect, Event, Files, Hold, Load, Order, Process, Step, Warm, Watch,
};
use crate::sandbox::results::Processes;
use crate::sandbox::{Wait, Worker, check_room};

/// The hash seed of every run whose results are compared by test id.
pub const USUAL_SEED: u32 = 1;
/// For a process that has been killed to be reported.
const PROMPTLY: Duration = Duration::from_secs(5);
const START_LIMIT: Duration = Duration::from_secs(120);
const START_ATTEMPTS: usize = 3;
const NO_START: &str = "Python does not start in the sandbox";

/// A process that waits for a step.
struct Holder {
    hold: Hold,
    pid: i32,
}

pub struct Session<'a> {
    pub workspace: &'a Workspace<'a>,
    // The worker is dropped first, so that its copy is not in use when it goes.
    worker: Option<Worker>,
    copy: ProjectCopy,
    hash_seed: u32,
    /// Each is the parent of the next.
    holders: Vec<Holder>,
    /// The last step may have left processes behind.
    may_have_strays: bool,
    /// The module that the latest [`Hold::BeforeModule`] was made for.
    next_module: String,
    /// The modules before which it has failed to hold.
    unreachable_modules: HashSet<String>,
    pub cancel: Cancel,
    pub onlooker: Option<Arc<dyn Onlooker>>,
}

impl<'a> Session<'a> {
    /// Nothing starts until the first step.
    pub fn new(workspace: &'a Workspace<'a>, hash_seed: u32) -> Result<Self> {
        Ok(Self {
            workspace,
            worker: None,
            copy: ProjectCopy::new(workspace.jail.new_folder()?),
            hash_seed,
            holders: Vec::new(),
            may_have_strays: false,
            next_module: String::new(),
            unreachable_modules: HashSet::new(),
            cancel: workspace.cancel.clone(),
            onlooker: None,
        })
    }

    /// Where the next step will start from.
    pub fn held_at(&self) -> Hold {
        self.holders
            .last()
            .map_or(Hold::Started, |holder| holder.hold)
    }

    /// Sees what is opened in the copy from now on.
    pub fn watch_files(&self) -> Option<FileWatch> {
        FileWatch::new(&self.copy.project())
    }

    /// The process that the next step will fork from.
    pub fn holder(&self) -> Option<i32> {
        self.holders.last().map(|holder| holder.pid)
    }

    /// Whether the last step may have written to the project's folder.
    pub fn has_written_to_the_project(&mut self) -> bool {
        self.copy.is_project_touched()
    }

    /// Later steps run in an interpreter with this hash seed.
    pub fn reseed(&mut self, hash_seed: u32) {
        if std::mem::replace(&mut self.hash_seed, hash_seed) != hash_seed {
            self.discard();
        }
    }

    /// Ends every hold, so that the next step can load other tests.
    pub fn start_over(&mut self) -> Result<()> {
        self.return_to(Hold::Started)
    }

    /// Ends the holds beyond `hold`.
    pub fn return_to(&mut self, hold: Hold) -> Result<()> {
        let kept = self
            .holders
            .iter()
            .take_while(|holder| holder.hold <= hold)
            .count();
        if let Some(first_to_go) = self.holders.get(kept).map(|holder| holder.pid) {
            self.holders.truncate(kept);
            self.copy.disown();
            self.end_the_run(first_to_go)?;
        }
        Ok(())
    }

    /// Starts the framework anew on the files that `overlay` describes. If it gets as far as the
    /// project's first import, the session holds there. Otherwise the transcript says why not.
    pub fn configure(
        &mut self,
        load: &Load,
        files: Files<'_>,
        overlay: &Overlay,
    ) -> Result<Transcript> {
        self.return_to(Hold::Started)?;
        let limit = self.workspace.policy.limits.wall;
        let transcript = self.take(
            Process::Fork,
            &Step::Configure { load, files },
            overlay,
            &limit,
        )?;
        transcript.ok_or_else(|| {
            Error::Failed("the interpreter has gone from the sandbox. Try again".into())
        })
    }

    /// The module that it is about to load, if it is held at [`Hold::BeforeModule`].
    pub fn next_module(&self) -> Option<&str> {
        (self.held_at() == Hold::BeforeModule).then_some(&self.next_module)
    }

    /// Goes on from [`Hold::BeforeImport`] to just before `file` is loaded. It stays where it is if that
    /// cannot be done, or if loading has written a file which a later run would have to find.
    pub fn import_up_to(&mut self, file: &str, files: Files<'_>) -> Result<()> {
        if self.unreachable_modules.contains(file) {
            return Ok(());
        }
        let (limit, unchanged) = (self.workspace.policy.limits.wall, Overlay::new());
        let collect = Collect {
            files,
            only: Vec::new(),
            cpu: limit,
            watch: Watch::Outcomes,
        };
        self.take(
            Process::Fork,
            &Step::ImportUpTo { collect, file },
            &unchanged,
            &limit,
        )?;
        if self.held_at() == Hold::BeforeModule && self.copy.matches(&unchanged) {
            self.next_module = file.to_owned();
            return Ok(());
        }
        self.unreachable_modules.insert(file.to_owned());
        self.return_to(Hold::BeforeImport)
    }

    /// Warms the process that the next step will fork from.
    pub fn warm_up(&mut self, warm: &Warm) -> Result<()> {
        if self.held_at() > Hold::Started {
            let limit = self.workspace.policy.limits.wall;
            self.take(
                Process::Same,
                &Step::WarmUp { warm },
                &Overlay::new(),
                &limit,
            )?;
        }
        Ok(())
    }

    /// `None` if the hold that the step was meant for is gone, so that it must be reached again.
    pub fn take(
        &mut self,
        process: Process,
        step: &Step<'_>,
        overlay: &Overlay,
        timeouts: &dyn Timeouts,
    ) -> Result<Option<Transcript>> {
        let from = self.held_at();
        // A process that goes on in place must find the files as it left them.
        if process == Process::Fork {
            self.prepare(overlay)?;
        }
        if self.held_at() != from {
            return Ok(None);
        }
        let Some(worker) = &mut self.worker else {
            return Ok(None);
        };
        if process == Process::Same {
            self.holders.pop();
        }
        let watches_files = step.run().is_some_and(|run| run.watch == Watch::Everything);
        let file_watch = watches_files.then(|| FileWatch::new(&self.copy.project()));
        let onlooker = self.onlooker.as_deref();
        let follower = Follower::new(worker, timeouts, &self.cancel, file_watch, onlooker);
        let (transcript, followed) = follower
            .follow(Order { process, step })
            .inspect_err(|_| self.discard())?;
        match followed {
            Followed::Holds(pid) => self
                .holders
                .extend(step.next_hold(from).map(|hold| Holder { hold, pid })),
            Followed::Exited => {}
            Followed::StillRuns(pid) => self.end_the_run(pid)?,
            Followed::WorkerLost => self.discard(),
        }
        self.after_step(process, &transcript, overlay);
        if transcript.first_fault().is_some() {
            check_room(&self.copy.folder)?;
        }
        Ok(Some(transcript))
    }

    fn after_step(&mut self, process: Process, transcript: &Transcript, overlay: &Overlay) {
        self.may_have_strays |= matches!(transcript.ending, Ending::Stopped(_))
            || transcript
                .results
                .iter()
                .any(|result| result.trace.processes != Processes::None);
        if transcript.collection.is_some() {
            // What loading has written stays for as long as the collected tests are held.
            if !self.copy.matches(overlay) {
                self.copy.adopt();
            }
        } else if process == Process::Same && !matches!(transcript.ending, Ending::Holding) {
            self.copy.disown();
        }
    }

    fn discard(&mut self) {
        self.worker = None;
        self.holders.clear();
        self.copy.disown();
    }

    fn holder_pids(&self) -> Vec<i32> {
        self.holders.iter().map(|holder| holder.pid).collect()
    }

    /// Kills all but the holders, and waits for the last of those to say that its `child` has ended.
    fn end_the_run(&mut self, child: i32) -> Result<()> {
        let (spared, deadline) = (self.holder_pids(), Instant::now() + PROMPTLY);
        if let Some(worker) = &mut self.worker
            && let ((), true) = worker.while_frozen(spared, || ())
        {
            while let Wait::Event(event) = worker.wait(deadline, &self.cancel)? {
                if matches!(*event, Event::Exited { pid, .. } if pid == child) {
                    return Ok(());
                }
            }
        }
        self.discard();
        Ok(())
    }

    /// Puts the copy in the state that `overlay` describes, with an interpreter waiting beside it.
    fn prepare(&mut self, overlay: &Overlay) -> Result<()> {
        let (plan, spared) = (self.workspace.plan(), self.holder_pids());
        if let Some(worker) = &mut self.worker {
            if !std::mem::take(&mut self.may_have_strays) && self.copy.rewrite(&plan, overlay) {
                return Ok(());
            }
            let copy = &mut self.copy;
            let restore = || {
                if copy.matches(overlay) {
                    Ok(())
                } else {
                    copy.restore(&plan, overlay)
                }
            };
            let (restored, is_alive) = worker.while_frozen(spared, restore);
            if is_alive {
                return restored;
            }
            self.discard();
        }
        self.copy.restore(&plan, overlay)?;
        self.start_worker()
    }

    /// An interpreter that ends without a word was ended from outside, so another is started.
    fn start_worker(&mut self) -> Result<()> {
        for _ in 0..START_ATTEMPTS {
            let mut worker = self.spawn_worker()?;
            let why = match worker.wait(Instant::now() + START_LIMIT, &self.cancel)? {
                Wait::Event(event) if let Event::Holding(pid) = *event => {
                    self.holders.push(Holder {
                        hold: Hold::Started,
                        pid,
                    });
                    self.worker = Some(worker);
                    return Ok(());
                }
                Wait::Gone(Some(total)) => Stop::Over(total).to_string(),
                Wait::Deadline => Stop::OutOfTime(START_LIMIT).to_string(),
                _ => brief(&worker.take_output(), 600),
            };
            if !why.is_empty() {
                return Err(Error::failed(NO_START, why));
            }
        }
        let why = "it keeps being ended before it can say why. Check `ulimit -u` and the machine's free memory";
        Err(Error::failed(NO_START, why))
    }

    fn spawn_worker(&self) -> Result<Worker> {
        let (folder, project) = (&self.copy.folder, self.copy.project());
        let roots = self
            .workspace
            .installs
            .roots
            .iter()
            .map(|root| project.join(root).components().collect());
        let import_path = std::env::join_paths(std::iter::once(folder.join("names")).chain(roots))
            .unwrap_or_default();
        let variables: Vec<(_, OsString)> = vec![
            ("PYTHONPATH", import_path),
            ("PYTHONHASHSEED", self.hash_seed.to_string().into()),
            ("HOME", folder.join("home").into()),
            ("TMPDIR", folder.join("tmp").into()),
        ];
        let working_folder = project.join(&self.workspace.layout.folder);
        self.workspace
            .jail
            .start(folder, &project, &working_folder, variables)
    }
}
