//! Runs some tests on one version of a project, going on past any that hang or crash.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::follow::Timeouts;
use super::record::{Record, Test};
use super::session::Session;
use super::sources::ProjectSources;
use super::test_files::TestFiles;
use super::transcript::{Ending, Transcript};
use crate::common::error::{Error, Result};
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::{brief, count};
use crate::judge::facts::{Observation, Outcome, Usage};
use crate::judge::rows::{self, function_of};
use crate::project::copy::Overlay;
use crate::project::paths::is_beneath;
use crate::project::workspace::Workspace;
use crate::sandbox::project::protocol::{
    Collect, Collection, Detail, Files, Hold, Item, Load, OnFailure, Planned, Process, Run, Step,
    Summary, SummaryKind, Watch,
};
use crate::sandbox::results::Trace;

/// On the variant, a test gets ten times what it took on the control, and this much besides.
const SPARE_CPU: Duration = Duration::from_secs(5);
const SPARE_WALL: Duration = Duration::from_secs(10);
/// So a test that takes less than this is in time, whatever the control takes.
pub const LEAST_LIMIT: Duration = SPARE_CPU;
const MOST_RESUMPTIONS: usize = 50;
/// Loading is tried this often if something from outside disturbs it.
const LOAD_ATTEMPTS: usize = 4;

/// One version of the test files, ready to be collected and run.
#[derive(Clone)]
pub struct Loader<'a> {
    pub workspace: &'a Workspace<'a>,
    test_files: &'a TestFiles,
    pub files: Files<'a>,
    pub load: Load,
}

/// What to run, and on which files.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// For `--verbose`, such as "without the change".
    pub label: &'a str,
    pub overlay: &'a Overlay,
    pub tests: &'a [&'a Item],
    /// All the tests of the collection that `tests` come from, by which rows are found again.
    pub collected: &'a [Item],
    /// If this is the variant: the same tests on the control, from which the time limits follow.
    pub control: Option<&'a Observations>,
    /// Otherwise, a time limit for each test that is below the policy's.
    pub limit: Option<Duration>,
    pub on_failure: OnFailure,
    pub watch: Watch,
}

impl<'a> Batch<'a> {
    /// A plain run of all the tests, with the policy's time limit.
    pub fn new(
        label: &'a str,
        overlay: &'a Overlay,
        tests: &'a [&'a Item],
        collected: &'a [Item],
    ) -> Self {
        Self {
            label,
            overlay,
            tests,
            collected,
            control: None,
            limit: None,
            on_failure: OnFailure::GoOn,
            watch: Watch::Outcomes,
        }
    }

    pub fn within(self, limit: Duration) -> Self {
        Self {
            limit: Some(limit),
            ..self
        }
    }
}

#[derive(Debug, Default)]
pub struct Observations {
    /// By the ids that the tests were asked for under.
    seen: HashMap<String, Observation>,
    traces: HashMap<String, Trace>,
    /// Whether the framework got as far as collecting.
    pub has_loaded: bool,
    pub summary: Summary,
    loading: Duration,
}

impl Observations {
    /// The tests as the record has them, to stand as a control for time limits.
    pub fn from_record(record: &Record) -> Self {
        let seen = |test: &Test| {
            (
                test.item.id.clone(),
                Observation {
                    usage: test.usage,
                    ..Observation::default()
                },
            )
        };
        Self {
            seen: record.iter().map(|(_, test)| seen(test)).collect(),
            loading: record.loading,
            ..Self::default()
        }
    }

    /// `None` for a test that a run which stops at a failure has not reached.
    pub fn get(&self, test: &Item) -> Option<&Observation> {
        self.seen.get(&test.id)
    }

    pub fn trace(&self, test: &Item) -> Trace {
        self.traces.get(&test.id).cloned().unwrap_or_default()
    }

    /// Panics for a test that was not asked for.
    pub fn of(&self, test: &Item) -> &Observation {
        &self.seen[&test.id]
    }

    pub fn set(&mut self, test: &Item, seen: Observation) {
        self.seen.insert(test.id.clone(), seen);
    }
}

/// The policy's limit for the control, and limits that follow from the control for the variant.
struct Limits<'a> {
    most: Duration,
    control: Option<&'a Observations>,
    /// The tests to run, by the ids that they have in this run.
    asked_as: HashMap<&'a str, &'a Item>,
}

impl Limits<'_> {
    fn limit(&self, test: Option<&str>, spare: Duration, part: fn(Usage) -> Duration) -> Duration {
        let Some(control) = self.control else {
            return self.most;
        };
        let seen = test.and_then(|test| control.seen.get(&self.asked_as.get(test)?.id));
        spare + seen.map_or(control.loading, |seen| part(seen.usage)) * 10
    }
}

impl Timeouts for Limits<'_> {
    fn cpu(&self, test: Option<&str>) -> Duration {
        self.limit(test, SPARE_CPU, |usage| usage.cpu)
    }

    fn wall(&self, test: Option<&str>) -> Duration {
        self.limit(test, SPARE_WALL, |usage| usage.wall)
    }
}

impl<'a> Loader<'a> {
    /// `new_names` get a stand-in where a version of the code lacks them.
    pub fn new(
        workspace: &'a Workspace<'a>,
        test_files: &'a TestFiles,
        files: Files<'a>,
        new_names: BTreeSet<String>,
    ) -> Self {
        Self {
            workspace,
            test_files,
            files,
            load: Load {
                instrumented: test_files.instrumented(),
                new_names,
                arguments: None,
            },
        }
    }

    /// The same, but loading `others` as they are on disk rather than from their instrumented text.
    pub fn leaving_alone(&self, others: &Overlay) -> Self {
        let mut loader = self.clone();
        loader
            .load
            .instrumented
            .retain(|path, _| !others.contains_key(path));
        loader
    }

    pub fn in_files<'b>(&self, files: &'b BTreeSet<String>) -> Loader<'b>
    where
        'a: 'b,
    {
        Loader {
            files: Some(files),
            ..self.clone()
        }
    }

    pub fn sources(&self) -> ProjectSources<'_> {
        ProjectSources::new(self.workspace, self.test_files, &self.load.new_names)
    }

    /// Leaves `session` holding the collected tests, if it got that far.
    pub fn collect(
        &self,
        session: &mut Session<'_>,
        overlay: &Overlay,
        label: &str,
    ) -> Result<Transcript> {
        let loaded = self.collect_only(session, overlay, &[], &self.limits(None))?;
        tracing::debug!(target: RUN_EVENTS, "Collecting {label}: {loaded}");
        Ok(loaded)
    }

    /// `held` is what `session` has already collected on the batch's files, if anything.
    pub fn run(
        &self,
        session: &mut Session<'_>,
        batch: Batch<'_>,
        mut held: Option<Transcript>,
    ) -> Result<Observations> {
        let mut found = Observations::default();
        let mut remaining = batch.tests.to_vec();
        for _ in 0..=MOST_RESUMPTIONS {
            if remaining.is_empty() {
                break;
            }
            let loaded = match held.take() {
                Some(loaded) => loaded,
                None => self.collect_for(session, batch, &remaining)?,
            };
            self.run_loaded(
                session,
                Batch {
                    tests: &remaining,
                    ..batch
                },
                &loaded,
                &mut found,
            )?;
            if batch.on_failure == OnFailure::Stop && found.seen.values().any(Observation::is_fault)
            {
                return Ok(found);
            }
            remaining.retain(|test| !found.seen.contains_key(&test.id));
        }
        for test in remaining {
            let why = "It was not run, because too many tests before it hung or crashed.";
            found.set(test, Observation::of(Outcome::NotRun(why.into())));
        }
        Ok(found)
    }

    fn limits<'b>(&self, control: Option<&'b Observations>) -> Limits<'b> {
        Limits {
            most: self.workspace.policy.limits.wall,
            control,
            asked_as: HashMap::new(),
        }
    }

    /// Collects enough to run `tests`, if they are there.
    fn collect_for(
        &self,
        session: &mut Session<'_>,
        batch: Batch<'_>,
        tests: &[&Item],
    ) -> Result<Transcript> {
        let limits = self.limits(batch.control);
        let named: Vec<_> = tests.iter().map(|test| test.id.as_str()).collect();
        let loaded = self.collect_only(session, batch.overlay, &named, &limits)?;
        let Some(collection) = &loaded.collection else {
            return Ok(loaded);
        };
        let functions: BTreeSet<_> = collection
            .items
            .iter()
            .map(|item| function_of(&item.id))
            .collect();
        let is_accounted_for = |test: &&Item| {
            functions.contains(function_of(&test.id))
                || loaded
                    .load_errors
                    .iter()
                    .any(|error| error.file == test.file)
        };
        if tests.iter().all(is_accounted_for) {
            return Ok(loaded);
        }
        // A plugin may give a test another name than its function's.
        self.collect_only(session, batch.overlay, &[], &limits)
    }

    fn collect_only(
        &self,
        session: &mut Session<'_>,
        overlay: &Overlay,
        only: &[&str],
        limits: &Limits<'_>,
    ) -> Result<Transcript> {
        let collect = Collect {
            files: self.files,
            only: only.to_vec(),
            cpu: limits.cpu(None),
            watch: Watch::Outcomes,
        };
        let step = Step::Collect {
            collect,
            detail: Detail::Ingredients,
        };
        let mut loaded = Transcript::default();
        for _ in 0..LOAD_ATTEMPTS {
            loaded = session.configure(&self.load, self.files, overlay)?;
            if session.held_at() == Hold::BeforeImport {
                loaded = session
                    .take(Process::Same, &step, overlay, limits)?
                    .unwrap_or(loaded);
            }
            if !loaded.is_disturbed(&self.sources()) {
                break;
            }
        }
        Ok(loaded)
    }

    /// Adds to `found` as many of the batch's tests as one run gets to.
    fn run_loaded(
        &self,
        session: &mut Session<'_>,
        batch: Batch<'_>,
        loaded: &Transcript,
        found: &mut Observations,
    ) -> Result<()> {
        let Some(collection) = &loaded.collection else {
            tracing::debug!(target: RUN_EVENTS, "Loading the tests {}: {loaded}", batch.label);
            let why = loaded.why_not_loaded(&self.sources());
            let why = format!(
                "The tests do not load {}, so nothing is shown: {}",
                batch.label,
                brief(&why, 600)
            );
            batch
                .tests
                .iter()
                .for_each(|test| found.set(test, Observation::of(Outcome::NotRun(why.clone()))));
            return Ok(());
        };
        (found.has_loaded, found.loading) = (true, loaded.elapsed);
        let (mut limits, mut ids) = (self.limits(batch.control), Vec::new());
        limits.most = batch.limit.unwrap_or(limits.most).min(limits.most);
        let present = present_ids(batch.collected, collection);
        for &test in batch.tests {
            match present.get(test.id.as_str()) {
                Some(item) if !item.is_deselected => {
                    limits.asked_as.insert(&item.id, test);
                    ids.push(item.id.as_str());
                }
                Some(_) => found.set(
                    test,
                    Observation::of(Outcome::Skipped("pytest's options deselect it".into())),
                ),
                None => found.set(test, absence(test, loaded, collection)),
            }
        }
        // Forking keeps the collected tests for another run, but would lose any thread that loading has started.
        let process = if batch.control.is_some() && collection.threads == 1 {
            Process::Fork
        } else {
            Process::Same
        };
        let Some(ran) = session.take(
            process,
            &run_step(&ids, &limits, batch),
            batch.overlay,
            &limits,
        )?
        else {
            return Ok(());
        };
        tracing::debug!(target: RUN_EVENTS, "Running {} {}: {ran}", count(ids.len(), "test"), batch.label);

        let mut has_failed = false;
        for (id, mut seen) in ran.observations(self.workspace.policy.limits.memory) {
            // What a failed test leaves half done can fail the next, which must not pass for a guard.
            let follows_a_failure = matches!(seen.outcome, Outcome::Raised(_))
                && std::mem::replace(&mut has_failed, true);
            if follows_a_failure && batch.control.is_some() {
                seen = self
                    .run_alone(session, batch, id, &limits, process)?
                    .filter(Observation::has_passed)
                    .unwrap_or(seen);
            }
            if let Some(test) = limits.asked_as.get(id) {
                found.set(test, seen);
            }
        }
        for result in &ran.results {
            if let Some(test) = limits
                .asked_as
                .get(result.id.as_str())
                .filter(|_| batch.watch != Watch::Outcomes)
            {
                found.traces.insert(test.id.clone(), result.trace.clone());
            }
        }
        match ran.ending {
            Ending::Finished(summary) => found.summary = *summary,
            Ending::GaveUp(_) if !ran.is_disturbed(&self.sources()) => {
                let why = ran.why_not_loaded(&self.sources());
                return Err(Error::Failed(format!(
                    "the test run stopped in the middle: {}",
                    brief(&why, 600)
                )));
            }
            _ => {}
        }
        Ok(())
    }

    fn run_alone(
        &self,
        session: &mut Session<'_>,
        batch: Batch<'_>,
        id: &str,
        limits: &Limits<'_>,
        process: Process,
    ) -> Result<Option<Observation>> {
        if session.held_at() != Hold::Collected
            && self
                .collect_only(session, batch.overlay, &[], limits)?
                .collection
                .is_none()
        {
            return Ok(None);
        }
        let Some(ran) = session.take(
            process,
            &run_step(&[id], limits, batch),
            batch.overlay,
            limits,
        )?
        else {
            return Ok(None);
        };
        tracing::debug!(target: RUN_EVENTS, "Running {id} alone {}, as it failed after another: {ran}", batch.label);
        Ok(ran
            .observations(self.workspace.policy.limits.memory)
            .next()
            .map(|(_, seen)| seen))
    }
}

fn run_step<'a>(ids: &[&'a str], limits: &Limits<'_>, batch: Batch<'_>) -> Step<'a> {
    let planned = |&id| Planned {
        id,
        cpu: limits.cpu(Some(id)),
    };
    let run = Run {
        on_failure: batch.on_failure,
        watch: batch.watch,
        summary: if ids.len() > 1 || limits.asked_as.len() == 1 {
            SummaryKind::Full
        } else {
            SummaryKind::Brief
        },
        ..Run::of(ids.iter().map(planned).collect())
    };
    Step::Run { run, swap: None }
}

/// Each of the `reference` tests that `collection` has too, by its id in the reference.
fn present_ids<'a, 'b>(
    reference: &'a [Item],
    collection: &'b Collection,
) -> HashMap<&'a str, &'b Item> {
    let wanted: Vec<_> = reference.iter().map(Item::row).collect();
    let present: Vec<_> = collection.items.iter().map(Item::row).collect();
    let positions = reference.iter().zip(rows::find_again(&wanted, &present));
    positions
        .filter_map(|(test, position)| Some((test.id.as_str(), &collection.items[position?])))
        .collect()
}

/// Why `test` was not among those collected.
fn absence(test: &Item, loaded: &Transcript, collection: &Collection) -> Observation {
    if let Some(error) = loaded
        .load_errors
        .iter()
        .find(|error| is_beneath(&test.file, &error.file))
    {
        error.observation(Outcome::NotCollected)
    } else if test.doctest_line.is_some() {
        Observation::of(Outcome::Lacking(
            "what it is an example of does not exist".into(),
        ))
    } else if collection
        .items
        .iter()
        .any(|other| function_of(&other.id) == function_of(&test.id))
    {
        Observation::of(Outcome::Lacking(
            "the code does not provide this parameter".into(),
        ))
    } else {
        Observation::of(Outcome::Skipped("it is not collected".into()))
    }
}
