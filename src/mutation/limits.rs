//! How long each test of a run may take, going by what it took for the record.

use std::time::Duration;

use super::plan::{Plan, Start, Tests};
use super::site::Site;
use crate::judge::facts::Usage;
use crate::sandbox::project::protocol::{Extent, Planned, Protocol, Run, Watch};
use crate::suite::follow::Timeouts;
use crate::suite::record::{Record, TestId};

/// A test that is not in a `while` loop when its CPU time is up may only be slow, and gets this long as well.
const GRACE: Duration = Duration::from_secs(5);
const TRACING_SLOWDOWN: u32 = 5;

/// The CPU time after which a test that usually takes `used` is looked at for an endless loop.
pub fn cpu_allowance(used: Duration) -> Duration {
    Duration::from_millis(100) + used * 10
}

/// A plan's tests with their time limits.
pub struct Limits<'a> {
    pub record: &'a Record,
    pub plan: Plan<'a>,
}

impl<'a> Limits<'a> {
    pub fn tests(&self) -> Vec<TestId> {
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

    pub fn run(&self) -> Run<'a> {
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
        let planned = |id| Planned {
            id,
            cpu: self.cpu(Some(id)),
        };
        Run {
            setting_up: plan.setting_up.iter().map(id_of).collect(),
            extent,
            on_failure: plan.on_failure,
            protocol: if plan.start == Start::Fresh {
                Protocol::Hooks
            } else {
                record.protocol
            },
            watch: plan.watch,
            ..Run::of(self.tests().iter().map(id_of).map(planned).collect())
        }
    }

    fn allowance(&self, test: Option<&str>, part: fn(Usage) -> Duration) -> Duration {
        let test = test.and_then(|id| self.record.find(id));
        let recorded = test.map_or(self.record.loading, |it| part(self.record[it].usage));
        let is_traced = match (self.plan.watch, self.plan.tests) {
            (Watch::Outcomes, _) => false,
            (Watch::FirstTest, Tests::Listed(tests)) => {
                let mut traced = tests.iter().take(self.plan.setting_up.len() + 1);
                traced.any(|&it| Some(it) == test)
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
