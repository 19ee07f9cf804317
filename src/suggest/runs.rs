//! Runs what a search asks for on a project. Each run is a new process that imports the project anew.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::draft::Draft;
use super::fault::Fault;
use super::search::{Subject, Trial};
use super::test_file::TestFile;
use crate::common::error::{Error, Result};
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::count;
use crate::judge::facts::{Observation, Outcome};
use crate::judge::verdict::Cause;
use crate::judge::{self, Conclusion, Pair, Round, Side, Sources};
use crate::project::copy::Overlay;
use crate::python::chance::{self, Chance};
use crate::python::encoding::Encoding;
use crate::python::with_module;
use crate::sandbox::observing::{Followed, Observed, Program, Seen, Task};
use crate::sandbox::project::protocol::{Collect, Hold, Load, Planned, Process, Run, Step, Watch};
use crate::suite::record::Record;
use crate::suite::session::{Session, USUAL_SEED};
use crate::suite::sources::ProjectSources;
use crate::suite::transcript::Transcript;
use crate::vcs::git::Blob;

/// For one test, on top of ten times what loading the suite takes.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Which of a worker's two interpreters to use.
#[derive(Clone, Copy, PartialEq)]
enum HashSeed {
    Usual,
    /// The second one, with this seed.
    Other(u32),
}

const SECOND_SEED: HashSeed = HashSeed::Other(USUAL_SEED + 1);

/// The sessions of one worker.
pub struct Sessions<'a, 'w> {
    usual: &'a mut Session<'w>,
    /// It is started only once there is a lead.
    other: Option<Session<'w>>,
    /// Until it is, `usual` may hold the tests as an earlier stage has loaded them.
    is_ours: bool,
    record: &'a Record,
}

/// Some tests of one file.
struct Order<'a> {
    file: &'a str,
    tests: &'a [&'a str],
    overlay: &'a Overlay,
    task: Option<&'a Task<'a>>,
}

impl<'a, 'w> Sessions<'a, 'w> {
    pub fn new(usual: &'a mut Session<'w>, record: &'a Record) -> Self {
        Self {
            usual,
            other: None,
            is_ours: false,
            record,
        }
    }

    /// Fails once the budget is spent.
    pub fn go_on(&self) -> Result<()> {
        match self.usual.cancel.is_cancelled() {
            true => Err(Error::Failed("interrupted".into())),
            false => Ok(()),
        }
    }

    /// The session, holding before the project's first import.
    fn ready(&mut self, seed: HashSeed) -> Result<&mut Session<'w>> {
        if !std::mem::replace(&mut self.is_ours, true) {
            self.usual.start_over()?;
        }
        let session = match (seed, &mut self.other) {
            (HashSeed::Usual, _) => &mut *self.usual,
            (HashSeed::Other(seed), Some(other)) => {
                other.reseed(seed);
                other
            }
            (HashSeed::Other(seed), vacant) => {
                let other = vacant.insert(Session::new(self.usual.workspace, seed)?);
                other.cancel = self.usual.cancel.clone();
                other
            }
        };
        if session.held_at() != Hold::BeforeImport {
            session.configure(
                &Load::default(),
                self.record.scope.files.as_ref(),
                &Overlay::new(),
            )?;
            session.warm_up(&self.record.warm)?;
        }
        Ok(session)
    }

    fn run(&mut self, seed: HashSeed, order: Order<'_>) -> Result<Transcript> {
        self.go_on()?;
        let cpu = TIME_LIMIT + self.record.loading * 10 + self.record.summary.shared_time;
        let files = BTreeSet::from([order.file.to_owned()]);
        let collect = Collect {
            files: Some(&files),
            only: order.tests.to_vec(),
            cpu,
            watch: Watch::Outcomes,
        };
        let run = Run::of(order.tests.iter().map(|&id| Planned { id, cpu }).collect());
        let step = match order.task {
            Some(task) => Step::Observe { collect, run, task },
            None => Step::CollectAndRun { collect, run },
        };
        let session = self.ready(seed)?;
        if session.held_at() != Hold::BeforeImport {
            return Err(Error::Failed("the tests do not load".into()));
        }
        Ok(session
            .take(Process::Fork, &step, order.overlay, &cpu)?
            .unwrap_or_default())
    }
}

/// One test file and one variant.
pub struct FileUnderTest<'s, 'a, 'w> {
    pub sessions: &'s mut Sessions<'a, 'w>,
    pub file: &'s TestFile,
    pub encoding: Encoding,
    pub variant: &'s Overlay,
    pub fault: &'s Fault,
    pub test_files: &'s BTreeSet<String>,
    /// The id of any test of the file.
    pub neighbour: &'s str,
    pub deadline: Instant,
}

impl FileUnderTest<'_, '_, '_> {
    pub fn follow(&mut self, tests: &[&str], task: &Task<'_>) -> Result<Followed> {
        let order = Order {
            file: &self.file.path,
            tests,
            overlay: &Overlay::new(),
            task: Some(task),
        };
        let ran = self.sessions.run(HashSeed::Usual, order)?;
        tracing::debug!(target: RUN_EVENTS, "Following {} of {}: {ran}", count(tests.len(), "test"), self.file.path);
        Ok(Observed::followed(ran.observed))
    }

    fn id_of(&self, test: &Draft) -> String {
        let file = self.neighbour.split("::").next().unwrap_or_default();
        format!("{file}::{}", test.names().join("::"))
    }

    /// One version of the project, with `test` in the file.
    fn overlay(&self, side: Side, test: &Draft) -> Overlay {
        let blob = Blob {
            bytes: self
                .encoding
                .encode(&self.file.with(&[&test.code()]))
                .into_owned(),
            is_link: false,
            is_executable: self
                .sessions
                .usual
                .workspace
                .listing
                .is_executable(&self.file.path),
        };
        let mut overlay = match side {
            Side::Control => Overlay::new(),
            Side::Variant => self.variant.clone(),
        };
        overlay.insert(self.file.path.clone(), Some(Arc::new(blob)));
        overlay
    }

    /// Runs `test` after `earlier` ones. If one of those fails, that is the result.
    fn outcome(
        &mut self,
        seed: HashSeed,
        side: Side,
        earlier: &[&str],
        test: &Draft,
    ) -> Result<Observation> {
        let (id, overlay) = (self.id_of(test), self.overlay(side, test));
        let order = Order {
            file: &self.file.path,
            tests: &[earlier, &[&id]].concat(),
            overlay: &overlay,
            task: None,
        };
        let ran = self.sessions.run(seed, order)?;
        tracing::debug!(target: RUN_EVENTS, "Running the suggested {id} on the {side:?}: {ran}");
        let memory = self.sessions.usual.workspace.policy.limits.memory;
        let seen = ran
            .observations(memory)
            .find(|(test, seen)| *test == id || seen.is_fault());
        Ok(seen.map_or_else(
            || Observation::of(Outcome::NotRun("It did not load.".into())),
            |it| it.1,
        ))
    }
}

impl Subject for FileUnderTest<'_, '_, '_> {
    async fn run(&mut self, trial: Trial, scripts: &[Program]) -> Result<Vec<Seen>> {
        let (seed, side) = match trial {
            Trial::Control => (HashSeed::Usual, Side::Control),
            Trial::Variant => (HashSeed::Usual, Side::Variant),
            Trial::SecondControl => (SECOND_SEED, Side::Control),
        };
        let host = Draft::host(self.file);
        let (id, overlay) = (self.id_of(&host), self.overlay(side, &host));
        let task = Task::Run {
            scripts,
            watches_surroundings: trial == Trial::SecondControl,
        };
        let order = Order {
            file: &self.file.path,
            tests: &[&id],
            overlay: &overlay,
            task: Some(&task),
        };
        let ran = self.sessions.run(seed, order)?;
        tracing::debug!(target: RUN_EVENTS, "Running {} on the {trial:?}: {ran}", count(scripts.len(), "script"));
        Ok(Observed::scripts(ran.observed))
    }

    async fn is_guard(&mut self, test: &Draft) -> Result<bool> {
        let workspace = self.sessions.usual.workspace;
        let luck = &workspace.policy.luck;
        let chance_in =
            |text: &str| with_module(text, |it| chance::of(it.body, luck)).unwrap_or_default();
        // The search has seen whether the code reads a clock, but it cannot see the order of a set.
        let chance = match chance_in(&self.fault.function_text) {
            Chance::HashOrder => Chance::HashOrder,
            Chance::Runtime | Chance::None => chance_in(&test.code()),
        };
        let mut check = Check {
            chance,
            sources: ProjectSources::as_installed(workspace),
            subject: self,
            test,
        };
        let comparison = judge::compare(&mut check, &[()], luck.repeats(2)).await?;
        let conclusion = comparison.tally(&()).conclusion();
        Ok(matches!(conclusion, Conclusion::Killed(failure) if failure.cause() != Cause::Timeout))
    }

    fn is_code(&self, file: &str) -> bool {
        !self.test_files.contains(file)
    }

    fn is_out_of_time(&self) -> bool {
        Instant::now() > self.deadline
    }
}

/// A suggested test as an experiment for the judge.
struct Check<'c, 's, 'a, 'w> {
    subject: &'c mut FileUnderTest<'s, 'a, 'w>,
    test: &'c Draft,
    chance: Chance,
    sources: ProjectSources<'w>,
}

impl judge::Experiment for Check<'_, '_, '_, '_> {
    type Test = ();

    /// In the first round it runs alone. In the second it has another hash seed and comes
    /// after those tests of its file that leave something behind, as it will in the suite.
    async fn run(&mut self, request: judge::Request<'_, ()>) -> Result<Vec<Round<()>>> {
        let (started, record, file) = (
            Instant::now(),
            self.subject.sessions.record,
            self.subject.file,
        );
        let seed = match request.rounds_done {
            done if request.needs_new_seed => HashSeed::Other(USUAL_SEED + done),
            done if done.is_multiple_of(2) => HashSeed::Usual,
            _ => SECOND_SEED,
        };
        let of_file = record
            .iter()
            .map(|it| it.1)
            .filter(|it| it.item.file == file.path && it.is_sound());
        let earlier = of_file.filter(|it| request.rounds_done == 1 && !it.trace.writes.is_empty());
        let earlier: Vec<_> = earlier.map(|it| it.item.id.as_str()).collect();
        let control = self
            .subject
            .outcome(seed, Side::Control, &earlier, self.test)?;
        let variant = self
            .subject
            .outcome(seed, Side::Variant, &earlier, self.test)?;
        let pair = Pair {
            test: (),
            control,
            variant: Some(variant),
        };
        Ok(vec![Round {
            pairs: vec![pair],
            elapsed: started.elapsed(),
        }])
    }

    fn chance(&self, (): &()) -> Chance {
        self.chance
    }

    fn sources(&self, _: Side) -> &dyn Sources {
        &self.sources
    }
}
