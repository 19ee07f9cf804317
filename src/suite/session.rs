//! Takes steps on one worker: it keeps the copy whole, holds runs to their time, and gathers what they report.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use crate::common::error::{Error, Result};
use crate::common::monitor::Cancel;
use crate::common::text::brief;
use crate::project::copy::{Overlay, ProjectCopy};
use crate::project::workspace::Workspace;
use crate::sandbox::project::protocol::{Event, Hold, Step, Warm};
use crate::sandbox::snippet::protocol::Ending;
use crate::sandbox::{Wait, Worker, crash};
use crate::suite::transcript::Transcript;

/// For a process that has been killed to be reported, and for an interpreter to start.
const PROMPTLY: Duration = Duration::from_secs(5);
const START_LIMIT: Duration = Duration::from_secs(120);

/// How long a run may take.
pub trait Patience {
    /// For a test, or for loading if that is `None`.
    fn wall_limit(&self, test: Option<&str>) -> Duration;

    /// Whether a run that has used its CPU allowance in these `while` loops should be ended now, rather than at the wall limit.
    fn gives_up_at(&self, _loops: &[(String, u32)]) -> bool {
        true
    }
}

impl Patience for Duration {
    fn wall_limit(&self, _: Option<&str>) -> Duration {
        *self
    }
}

pub struct Session<'a> {
    pub workspace: &'a Workspace<'a>,
    // The worker is dropped first, so that its copy is not in use when it goes.
    worker: Option<Worker>,
    copy: ProjectCopy,
    hash_seed: u32,
    /// The processes that wait for a step, outermost first. The first holds before pytest starts.
    holds: Vec<(Option<Hold>, i32)>,
    /// The last step may have left processes behind.
    may_have_strays: bool,
    pub cancel: Cancel,
}

impl<'a> Session<'a> {
    pub fn new(workspace: &'a Workspace<'a>, hash_seed: u32) -> Result<Self> {
        let (copy, cancel) = (
            ProjectCopy::new(workspace.jail.new_folder()?),
            workspace.cancel.clone(),
        );
        Ok(Self {
            workspace,
            worker: None,
            copy,
            hash_seed,
            holds: Vec::new(),
            may_have_strays: false,
            cancel,
        })
    }

    /// Where the next step will start from. `None` is before pytest has started.
    pub fn held_at(&self) -> Option<Hold> {
        self.holds.last().and_then(|(hold, _)| *hold)
    }

    /// Later steps run in an interpreter with this hash seed.
    pub fn reseed(&mut self, hash_seed: u32) {
        if std::mem::replace(&mut self.hash_seed, hash_seed) != hash_seed {
            self.discard();
        }
    }

    fn discard(&mut self) {
        (self.worker, self.holds) = (None, Vec::new());
        self.copy.disown();
    }

    /// Ends the holds beyond `hold`.
    pub fn return_to(&mut self, hold: Option<Hold>) -> Result<()> {
        let depth = self
            .holds
            .iter()
            .position(|(it, _)| *it == hold)
            .unwrap_or(0)
            + 1;
        if let Some(&(_, first_to_go)) = self.holds.get(depth) {
            self.holds.truncate(depth);
            self.copy.disown();
            self.end_the_run(first_to_go)?;
        }
        Ok(())
    }

    fn spared(&self) -> Vec<i32> {
        self.holds.iter().map(|(_, pid)| *pid).collect()
    }

    /// Kills all but the holders, and waits for the last of those to say that its `child` has ended.
    fn end_the_run(&mut self, child: i32) -> Result<()> {
        let (spared, deadline) = (self.spared(), Instant::now() + PROMPTLY);
        if let Some(worker) = &mut self.worker
            && worker.while_frozen(spared, || ()).1
        {
            while let Wait::Event(event) = worker.wait(deadline, &self.cancel)? {
                if matches!(*event, Event::Exited(pid, _) if pid == child) {
                    return Ok(());
                }
            }
        }
        self.discard();
        Ok(())
    }

    /// Puts the copy in the state that `overlay` describes, with an interpreter waiting beside it.
    fn prepare(&mut self, overlay: &Overlay) -> Result<()> {
        let (plan, spared) = (self.workspace.plan(), self.spared());
        if let Some(worker) = &mut self.worker {
            if !std::mem::take(&mut self.may_have_strays) && self.copy.rewrite(&plan, overlay) {
                return Ok(());
            }
            let copy = &mut self.copy;
            match worker.while_frozen(spared, || {
                if copy.matches(overlay) {
                    Ok(())
                } else {
                    copy.restore(&plan, overlay)
                }
            }) {
                (result, true) => return result,
                _ => self.discard(),
            }
        }
        self.copy.restore(&plan, overlay)?;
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
        let mut worker = self.workspace.jail.start(
            folder,
            &project,
            &project.join(&self.workspace.layout.folder),
            variables,
        )?;
        match worker.wait(Instant::now() + START_LIMIT, &self.cancel)? {
            Wait::Event(event) if let Event::Holding(pid) = *event => self.holds.push((None, pid)),
            _ => {
                return Err(Error::Failed(format!(
                    "Python does not start in the sandbox: {}",
                    brief(&worker.take_output(), 600)
                )));
            }
        }
        self.worker = Some(worker);
        Ok(())
    }

    /// Goes on to `hold` on the unchanged code, with all the time that the policy allows.
    pub fn advance(&mut self, hold: Hold, step: &Step<'_>) -> Result<Transcript> {
        let limit = self.workspace.policy.limits.wall;
        let step = Step {
            hold: Some(hold),
            cpu_seconds: limit.as_secs_f64(),
            ..*step
        };
        Ok(self
            .take(&step, &Overlay::new(), &limit)?
            .unwrap_or_default())
    }

    /// Warms the process that the next step will fork from.
    pub fn warm_up(&mut self, warm: &Warm) -> Result<()> {
        let step = Step {
            in_place: true,
            warm: Some(warm),
            ..Step::default()
        };
        self.held_at()
            .map(|hold| self.advance(hold, &step))
            .transpose()
            .map(drop)
    }

    /// Takes a step from before pytest has started, which can always be reached.
    pub fn take_afresh(
        &mut self,
        step: &Step<'_>,
        overlay: &Overlay,
        patience: &dyn Patience,
    ) -> Result<Transcript> {
        self.return_to(None)?;
        Ok(self.take(step, overlay, patience)?.unwrap_or_default())
    }

    /// `None` if the hold that the step was meant for is gone, so that it must be reached again.
    pub fn take(
        &mut self,
        step: &Step<'_>,
        overlay: &Overlay,
        patience: &dyn Patience,
    ) -> Result<Option<Transcript>> {
        let from = self.held_at();
        // A step taken in place goes on with the files as loading has left them.
        if !step.in_place {
            self.prepare(overlay)?;
        }
        if self.held_at() != from || self.worker.is_none() {
            return Ok(None);
        }
        if step.in_place {
            self.holds.pop();
        }
        let started = Instant::now();
        let mut transcript = self
            .follow(step, patience)
            .inspect_err(|_| self.discard())?;
        transcript.elapsed = started.elapsed();
        self.may_have_strays |= transcript.results.iter().any(|result| result.spawned);
        if step.in_place && step.hold.is_none() {
            self.copy.disown();
        } else if transcript.collection.is_some() && !self.copy.matches(overlay) {
            self.copy.adopt();
        }
        Ok(Some(transcript))
    }

    fn follow(&mut self, step: &Step<'_>, patience: &dyn Patience) -> Result<Transcript> {
        let mut transcript = Transcript::default();
        let Some(worker) = &mut self.worker else {
            return Ok(transcript);
        };
        worker.take_output();
        worker.send(step);
        let (mut process, mut test, mut collection) = (0, None::<String>, None);
        let (mut deadline, mut excused) =
            (Instant::now() + patience.wall_limit(None), Duration::ZERO);
        let ending = loop {
            let event = match worker.wait(deadline, &self.cancel)? {
                Wait::Event(event) => *event,
                Wait::Deadline => {
                    // Time spent waiting for a core is given back.
                    let owed = Worker::time_kept_waiting(process).saturating_sub(excused);
                    if owed < Duration::from_millis(50)
                        || excused > patience.wall_limit(test.as_deref()) * 10
                    {
                        break Ending::OutOfTime;
                    }
                    (deadline, excused) = (Instant::now() + owed, excused + owed);
                    continue;
                }
                Wait::Gone(total) => {
                    transcript.cut = transcript
                        .summary
                        .is_none()
                        .then(|| (test, total.map_or(crash(libc::SIGKILL), Ending::Over)));
                    self.discard();
                    return Ok(transcript);
                }
            };
            match event {
                Event::Running(pid) => process = pid,
                Event::Holding(pid) => {
                    self.holds.push((step.hold, pid));
                    return Ok(Transcript {
                        collection,
                        ..transcript
                    });
                }
                Event::Uncollectable { file, error } => {
                    transcript.uncollectable.push((file, error))
                }
                Event::Collected(collected) => collection = Some(collected),
                Event::Started(id) => {
                    (deadline, test) = (Instant::now() + patience.wall_limit(Some(&id)), Some(id))
                }
                Event::Ended(result) => transcript.results.push(result),
                Event::Slow(frames) if patience.gives_up_at(&frames) => break Ending::OutOfCpu,
                Event::Slow(_) => {}
                Event::Finished(summary) => transcript.summary = Some(summary),
                Event::Failed(why) => {
                    transcript.refusal = Some(
                        format!("{}\n{why}", worker.take_output().trim())
                            .trim()
                            .to_owned(),
                    )
                }
                Event::Exited(pid, status) => {
                    let has_reported = transcript.summary.is_some() || transcript.refusal.is_some();
                    transcript.cut = (!has_reported).then(|| (test, crash(status)));
                    self.may_have_strays |= !has_reported;
                    // The run has killed its own holder.
                    if pid != process {
                        self.discard();
                    }
                    return Ok(transcript);
                }
            }
        };
        transcript.cut = transcript.summary.is_none().then_some((test, ending));
        self.end_the_run(process)?;
        Ok(transcript)
    }
}

/// Runs `work` on every session at once.
pub fn on_each<'a, T: Send>(
    sessions: &mut [Session<'a>],
    work: impl Fn(usize, &mut Session<'a>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = sessions
            .iter_mut()
            .enumerate()
            .map(|(index, session)| scope.spawn(move || work(index, session)))
            .collect();
        threads
            .into_iter()
            .map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}
