//! Runs tests once, with a mutant in place. Every run is a fresh fork, so no mutant sees what another did.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use super::site::Site;
use crate::common::error::Result;
use crate::common::monitor::RUN_EVENTS;
use crate::common::text::count;
use crate::judge::facts::Usage;
use crate::project::copy::Overlay;
use crate::project::framework::Framework;
use crate::sandbox::project::protocol::{
    Collect, Extent, Hold, Needs, OnFailure, Planned, Process, Protocol, Run, Step, SummaryKind,
    Watch,
};
use crate::sandbox::results::Processes;
use crate::suite::follow::Timeouts;
use crate::suite::record::{Record, TestId};
use crate::suite::session::Session;
use crate::suite::transcript::{Ending, Transcript};

/// A test that is not in a `while` loop when its CPU time is up may only be slow, and gets this long as well.
const GRACE: Duration = Duration::from_secs(5);
const TRACING_SLOWDOWN: u32 = 5;

/// The CPU time after which a test that usually takes `used` is looked at for an endless loop.
pub fn cpu_allowance(used: Duration) -> Duration {
    Duration::from_millis(100) + used * 10
}

/// Where a mutant's run starts from, from the quickest to the surest. The mutant is on disk in each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Start {
    /// From the collected tests, with its function's code or its default replaced. That is blind to what has run by then.
    Swap,
    /// From before the project's first import.
    Import,
    /// The framework starts anew, and nothing is left out.
    Fresh,
}

/// Which tests to run.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Tests {
    /// These, in this order.
    Listed(Vec<TestId>),
    /// What the framework itself would run, except for these.
    SuiteWithout(BTreeSet<TestId>),
}

/// One run.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    /// For `--verbose`.
    pub purpose: &'a str,
    pub start: Start,
    pub mutant: Option<&'a Site>,
    pub tests: &'a Tests,
    pub on_failure: OnFailure,
    pub watch: Watch,
    /// With [`Watch::Leftovers`], the tests that only set up state for the others.
    pub setting_up: &'a [TestId],
    /// The most that a test used when these same tests ran without a mutant, if they have.
    pub control_usage: Usage,
}

impl Start {
    /// The next that takes fewer shortcuts, if there is one.
    pub fn surer(self) -> Self {
        match self {
            Self::Swap => Self::Import,
            Self::Import | Self::Fresh => Self::Fresh,
        }
    }

    /// The quickest that can show all that `site` does.
    pub fn quickest_for(site: &Site, record: &Record) -> Self {
        if !site.acts_on_import(record) && !record.starts_threads && site.has_an_exact_swap() {
            Self::Swap
        } else {
            Self::Import
        }
    }
}

impl<'a> Plan<'a> {
    /// A plain run that stops at the first failure.
    pub fn new(purpose: &'a str, start: Start, mutant: Option<&'a Site>, tests: &'a Tests) -> Self {
        Self {
            purpose,
            start,
            mutant,
            tests,
            on_failure: OnFailure::Stop,
            watch: Watch::Outcomes,
            setting_up: &[],
            control_usage: Usage::default(),
        }
    }
}

impl fmt::Display for Plan<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tests = match self.tests {
            Tests::Listed(tests) => count(tests.len(), "test"),
            Tests::SuiteWithout(_) => "the suite".into(),
        };
        let mutant = self.mutant.map_or("no mutant".into(), Site::to_string);
        let start = match self.start {
            Start::Swap => "from the collected tests",
            Start::Import => "on a new import",
            Start::Fresh => "from the very start",
        };
        write!(
            out,
            "Running {tests} {start} with {mutant}, {}",
            self.purpose
        )
    }
}

pub struct Runner<'a, 'w> {
    /// As taking the record has left it, or as another runner has, or before its first step.
    pub session: &'a mut Session<'w>,
    pub record: &'a Record,
}

impl Runner<'_, '_> {
    /// `None` if it cannot be run from that start.
    pub fn run(&mut self, plan: Plan<'_>) -> Result<Option<Transcript>> {
        let overlay = plan.mutant.map(Site::overlay).unwrap_or_default();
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

    /// Brings the session as near to the loading of the mutant's file as it can. All that is imported
    /// before that file is the same for every mutant of it, and is often most of the work.
    fn reach_import_of(&mut self, mutant: Option<&Site>) -> Result<bool> {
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

/// A plan's tests with their time limits.
struct Limits<'a> {
    record: &'a Record,
    plan: Plan<'a>,
}

impl<'a> Limits<'a> {
    fn tests(&self) -> Vec<TestId> {
        match self.plan.tests {
            Tests::Listed(tests) => tests.clone(),
            Tests::SuiteWithout(left_out) => self
                .record
                .iter()
                .map(|(id, _)| id)
                .filter(|id| !left_out.contains(id))
                .collect(),
        }
    }

    fn run(&self) -> Run<'a> {
        let (record, plan) = (self.record, self.plan);
        let id_of = |test: &TestId| record[*test].item.id.as_str();
        let extent = match plan.tests {
            // A file that cannot be collected would stop every run of the whole suite.
            Tests::SuiteWithout(left_out) if record.unloadable.is_empty() => Extent::Suite {
                left_out: left_out.iter().map(id_of).collect(),
                cpu: self.cpu(None),
            },
            _ => Extent::Listed,
        };
        Run {
            tests: self
                .tests()
                .iter()
                .map(id_of)
                .map(|id| Planned {
                    id,
                    cpu: self.cpu(Some(id)),
                })
                .collect(),
            setting_up: plan.setting_up.iter().map(id_of).collect(),
            extent,
            on_failure: plan.on_failure,
            protocol: if plan.start == Start::Fresh {
                Protocol::Hooks
            } else {
                record.protocol
            },
            watch: plan.watch,
            summary: SummaryKind::Brief,
        }
    }

    fn allowance(&self, test: Option<&str>, part: fn(Usage) -> Duration) -> Duration {
        let recorded = match test.and_then(|id| self.record.find(id)) {
            Some(test) => part(self.record[test].usage),
            None => self.record.loading,
        };
        let is_traced = match (self.plan.watch, self.plan.tests) {
            (Watch::Outcomes, _) => false,
            (Watch::FirstTest, Tests::Listed(tests)) => {
                test.and_then(|id| self.record.find(id)).as_ref() == tests.first()
            }
            _ => true,
        };
        let slowdown = if is_traced { TRACING_SLOWDOWN } else { 1 };
        // Any test may be the first to need a shared fixture.
        let expected = recorded * slowdown + self.record.summary.shared_time;
        cpu_allowance(expected.max(part(self.plan.control_usage)))
    }
}

impl Timeouts for Limits<'_> {
    fn cpu(&self, test: Option<&str>) -> Duration {
        self.allowance(test, |usage| usage.cpu)
    }

    fn wall(&self, test: Option<&str>) -> Duration {
        GRACE + self.allowance(test, |usage| usage.wall)
    }

    /// Without a mutant nothing is endless: a test may only be slower in this order, as when it fills a cache.
    fn is_endless(&self, loops: &[(String, u32)]) -> bool {
        let is_suspect = |site: &Site| {
            loops
                .iter()
                .any(|(file, line)| *file != site.file.path || site.may_make_endless(*line))
        };
        self.plan.mutant.is_some_and(is_suspect)
    }
}
