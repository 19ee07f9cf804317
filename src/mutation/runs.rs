//! Runs tests once, with a mutant in place. Every run is a fresh fork, so no mutant sees what another did.

use super::limits::Limits;
use super::plan::{Plan, Start, Tests};
use super::site::Site;
use crate::common::error::Result;
use crate::common::monitor::RUN_EVENTS;
use crate::project::copy::Overlay;
use crate::project::framework::Framework;
use crate::sandbox::project::leftovers::Loaded;
use crate::sandbox::project::protocol::{
    Collect, Extent, Hold, Needs, OnFailure, Process, Protocol, Step, Watch,
};
use crate::sandbox::results::Processes;
use crate::suite::follow::Timeouts;
use crate::suite::record::{Record, TestId};
use crate::suite::session::Session;
use crate::suite::transcript::{Ending, Transcript};

pub struct Runner<'a, 'w> {
    /// As taking the record has left it, or as another runner has, or before its first step.
    pub session: &'a mut Session<'w>,
    pub record: &'a Record,
}

impl Runner<'_, '_> {
    /// `None` if it cannot be run from that start.
    pub fn run(&mut self, plan: Plan<'_>) -> Result<Option<Transcript>> {
        let overlay = plan.overlay();
        // A hold is lost if the last mutant killed it.
        for _ in 0..2 {
            if let Some(mut ran) = self.run_once(plan, &overlay)? {
                tracing::debug!(target: RUN_EVENTS, "{plan}: {ran}");
                match &mut ran.ending {
                    // The swap itself has been refused.
                    Ending::GaveUp(_)
                        if plan.start == Start::Swap && ran.load_errors.is_empty() =>
                    {
                        return Ok(None);
                    }
                    Ending::Finished(summary) if !self.record.ends_well => summary.exit_status = 0,
                    _ => {}
                }
                return Ok(Some(ran));
            }
        }
        Ok(None)
    }

    fn run_once(&mut self, plan: Plan<'_>, overlay: &Overlay) -> Result<Option<Transcript>> {
        let (record, limits) = (
            self.record,
            Limits {
                record: self.record,
                plan,
            },
        );
        let run = limits.run();
        let (files, only) = match run.extent {
            Extent::Listed => {
                let files = limits
                    .tests()
                    .iter()
                    .map(|&test| record[test].item.file.clone())
                    .collect();
                (Some(files), run.tests.iter().map(|test| test.id).collect())
            }
            Extent::Suite { .. } => (record.scope.files.clone(), Vec::new()),
        };
        let collect = Collect {
            files: files.as_ref(),
            only,
            cpu: limits.cpu(None),
            watch: Watch::Outcomes,
        };
        match plan.start {
            Start::Swap if !self.reach(Hold::Collected)? => Ok(None),
            Start::Swap => {
                let swap = plan.mutant.and_then(Site::swap);
                let step = Step::Run {
                    run,
                    swap: swap.as_ref(),
                };
                self.session.take(Process::Fork, &step, overlay, &limits)
            }
            Start::Import if !self.reach_import_of(plan.mutant)? => Ok(None),
            Start::Import if can_call_bare(record, plan) => self.session.take(
                Process::Fork,
                &Step::CallBare { collect, run },
                overlay,
                &limits,
            ),
            Start::Import => self.session.take(
                Process::Fork,
                &Step::CollectAndRun { collect, run },
                overlay,
                &limits,
            ),
            Start::Fresh => {
                let configured =
                    self.session
                        .configure(&record.scope.load, files.as_ref(), overlay)?;
                if self.session.held_at() == Hold::Started {
                    return Ok(Some(configured));
                }
                self.session.take(
                    Process::Same,
                    &Step::CollectAndRun { collect, run },
                    overlay,
                    &limits,
                )
            }
        }
    }

    /// From where [`Self::reach_import_of`] has left the session, loads all the tests, which it then holds.
    /// `None` if they do not load cleanly.
    pub fn describe_loading(&mut self, mutant: Option<&Site>) -> Result<Option<Loaded>> {
        self.drop_what_was_described()?;
        let tests = Tests::Listed(Vec::new());
        let purpose = "to describe what loading makes";
        let plan = Plan {
            watch: Watch::Leftovers,
            ..Plan::new(purpose, Start::Import, mutant, &tests)
        };
        let limits = Limits {
            record: self.record,
            plan,
        };
        let collect = Collect {
            files: self.record.scope.files.as_ref(),
            only: Vec::new(),
            cpu: limits.cpu(None),
            watch: plan.watch,
        };
        if ![Hold::BeforeImport, Hold::BeforeModule].contains(&self.session.held_at()) {
            return Ok(None);
        }
        let (step, overlay) = (Step::Describe { collect }, plan.overlay());
        let ran = self.session.take(Process::Fork, &step, &overlay, &limits)?;
        let ran = ran.unwrap_or_default();
        tracing::debug!(target: RUN_EVENTS, "{plan}: {ran}");
        let is_clean = ran.load_errors.is_empty() && !self.session.has_written_to_the_project();
        Ok(ran.loaded.filter(|_| is_clean))
    }

    /// It uses up the hold of [`Self::describe_loading`], which must have had the plan's mutant.
    pub fn run_what_was_described(&mut self, plan: Plan<'_>) -> Result<Option<Transcript>> {
        if self.session.held_at() != Hold::Described {
            return Ok(None);
        }
        let limits = Limits {
            record: self.record,
            plan,
        };
        let (run, overlay) = (limits.run(), plan.overlay());
        let step = Step::Run { run, swap: None };
        let ran = self.session.take(Process::Same, &step, &overlay, &limits)?;
        Ok(ran.inspect(|ran| tracing::debug!(target: RUN_EVENTS, "{plan}: {ran}")))
    }

    /// No other run may start from a process that has a mutant in it.
    pub fn drop_what_was_described(&mut self) -> Result<()> {
        self.session.return_to(Hold::Collected)
    }

    /// Brings the session as near to the loading of the mutant's file as it can. All that is imported
    /// before that file is the same for every mutant of it, and is often most of the work.
    pub fn reach_import_of(&mut self, mutant: Option<&Site>) -> Result<bool> {
        let file = mutant.map(|site| site.file.path.as_str());
        let next_module = self.session.next_module();
        if next_module.is_some_and(|next| file.is_none_or(|file| file == next)) {
            return Ok(true);
        } else if !self.reach(Hold::BeforeImport)? {
            return Ok(false);
        }
        if let Some(file) = file.filter(|file| self.can_pause_before(file)) {
            let tests = self.record.scope.files.as_ref();
            self.session.import_up_to(file, tests)?;
        }
        Ok(self.session.held_at() >= Hold::BeforeImport)
    }

    /// Whether collecting imports `file`, and nothing sees what it holds before that.
    fn can_pause_before(&self, file: &str) -> bool {
        let (record, shared) = (self.record, &self.record.summary.shared);
        let opened = record.opened_by_loading.as_ref();
        matches!(self.session.workspace.framework, Framework::Pytest)
            && opened.is_some_and(|opened| opened.contains(file))
            && !shared.sources_read.contains(file)
            && shared.processes == Processes::None
            && record.unloadable.is_empty()
    }

    /// Brings the session to `hold`, on the unchanged code and warm.
    fn reach(&mut self, hold: Hold) -> Result<bool> {
        let (session, Record { scope, warm, .. }) = (&mut *self.session, self.record);
        if session.held_at() == hold {
            return Ok(true);
        }
        session.return_to(Hold::BeforeImport)?;
        if session.held_at() == Hold::Started {
            session.configure(&scope.load, scope.files.as_ref(), &Overlay::new())?;
        }
        if session.held_at() == Hold::BeforeImport && hold == Hold::Collected {
            scope.collect(session, Watch::Outcomes)?;
        }
        session.warm_up(warm)?;
        Ok(session.held_at() == hold)
    }
}

/// Whether the tests are as [`Step::CallBare`] requires.
fn can_call_bare(record: &Record, plan: Plan<'_>) -> bool {
    let Tests::Listed(tests) = plan.tests else {
        return false;
    };
    let is_bare = |&test: &TestId| {
        record[test].item.needs == Needs::Nothing
            && record[test].item.file == record[tests[0]].item.file
    };
    let are_first_rows = |rows: &[TestId]| {
        record
            .rows(rows[0])
            .take(rows.len())
            .eq(rows.iter().copied())
    };
    record.protocol == Protocol::Direct
        && (plan.on_failure == OnFailure::Stop || tests.len() == 1)
        && tests.is_sorted()
        && tests.iter().all(is_bare)
        && tests
            .chunk_by(|&a, &b| record.are_rows_of_one_function(a, b))
            .all(are_first_rows)
}
