//! Runs tests once, with some mutants in place. Every run is a fresh fork, so no mutant sees what another did.

use std::collections::BTreeSet;
use std::time::Duration;

use super::baseline::Baseline;
use super::site::{self, Site};
use crate::common::error::Result;
use crate::sandbox::project::protocol::{Hold, Step};
use crate::suite::session::{Patience, Session};
use crate::suite::transcript::Transcript;

/// The CPU seconds after which a test that usually takes `used` is looked at for an endless loop.
pub fn cpu_allowance(used: f64) -> f64 {
    (used * 10.0).max(0.1)
}

/// A test that is not in a `while` loop by then may only be slow, and gets this long as well.
const GRACE: Duration = Duration::from_secs(5);
const TRACING_SLOWDOWN: f64 = 5.0;

/// How a mutant comes to run, from the quickest to the surest. It is on disk in each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// Its function's code is replaced after the tests are collected, which is blind to what has run by then.
    Swap,
    /// The project is imported anew, in a pytest that has started.
    Import,
    /// pytest starts anew, and nothing is left out.
    Plain,
}

impl Way {
    /// The quickest that can show all that `site` does.
    pub fn of(site: &Site, baseline: &Baseline) -> Self {
        let is_blind = baseline.is_shared(site) || baseline.starts_threads;
        if site.mutant.function.is_none() || is_blind {
            Self::Import
        } else {
            Self::Swap
        }
    }
}

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// These tests, in this order, up to the first that fails.
    First(&'a [usize]),
    /// The same, traced.
    Control(&'a [usize]),
    /// All of these, in this order.
    Each(&'a [usize]),
    /// What plain pytest would run, up to the first failure or this many tests.
    Suite(usize),
}

struct Limits<'a> {
    baseline: &'a Baseline,
    sites: &'a [&'a Site],
    slowdown: f64,
}

impl Limits<'_> {
    fn cpu_seconds(&self, used: f64) -> f64 {
        cpu_allowance(used * self.slowdown + self.baseline.summary.shared_seconds.clamp(0.0, 1e6))
    }
}

impl Patience for Limits<'_> {
    fn wall_limit(&self, test: Option<&str>) -> Duration {
        let known = test
            .and_then(|id| self.baseline.position(id))
            .map(|position| self.baseline.tests[position].wall_seconds);
        GRACE
            + Duration::from_secs_f64(
                self.cpu_seconds(known.unwrap_or(self.baseline.loading.as_secs_f64())),
            )
    }

    fn gives_up_at(&self, loops: &[(String, u32)]) -> bool {
        let is_suspect = |site: &&Site| {
            loops
                .iter()
                .any(|(file, line)| *file != site.file.path || site.may_make_endless(*line))
        };
        // A test that is this slow in this order without a mutant must not count against one.
        self.sites.iter().any(is_suspect) || (self.sites.is_empty() && !loops.is_empty())
    }
}

pub struct Rig<'a, 'w> {
    /// As taking the baseline has left it, or as another rig has.
    pub session: &'a mut Session<'w>,
    pub baseline: &'a Baseline,
}

impl Rig<'_, '_> {
    /// `None` if it cannot be run this way.
    pub fn run(
        &mut self,
        way: Way,
        sites: &[&Site],
        scope: Scope<'_>,
    ) -> Result<Option<Transcript>> {
        let baseline = self.baseline;
        let limits = Limits {
            baseline,
            sites,
            slowdown: if matches!(scope, Scope::Control(_)) {
                TRACING_SLOWDOWN
            } else {
                1.0
            },
        };
        let tests: Vec<_> = match scope {
            Scope::First(tests) | Scope::Control(tests) | Scope::Each(tests) => {
                tests.iter().map(|&test| &baseline.tests[test]).collect()
            }
            Scope::Suite(most) => baseline.tests.iter().take(most).collect(),
        };
        let collects_all = matches!(scope, Scope::Suite(_)) && baseline.is_whole;
        let is_whole = collects_all && matches!(scope, Scope::Suite(most) if most > tests.len());
        let plan: Vec<_> = tests
            .iter()
            .map(|test| (test.id.as_str(), limits.cpu_seconds(test.cpu_seconds)))
            .collect();
        let files: Option<BTreeSet<_>> = (way != Way::Swap && !collects_all)
            .then(|| tests.iter().map(|test| test.file.clone()).collect());
        let Some(swaps) = (if way == Way::Swap {
            site::swaps(sites)
        } else {
            Some(Vec::new())
        }) else {
            return Ok(None);
        };
        let step = Step {
            load: (way == Way::Plain).then_some(&baseline.suite.load),
            files: files.as_ref().or(baseline.suite.files.as_ref()),
            collect_only_named: !matches!(scope, Scope::Suite(_)),
            tests: &plan,
            // A mutant can change a test's parameters, and so its id.
            also_unnamed: is_whole,
            cpu_seconds: limits.cpu_seconds(baseline.loading.as_secs_f64()),
            stop_at_failure: !matches!(scope, Scope::Each(_)),
            to_the_end: is_whole && baseline.ends_well,
            direct: baseline.direct && way != Way::Plain,
            bare: way == Way::Import
                && matches!(scope, Scope::First(tests) | Scope::Control(tests) if baseline.can_call_bare(tests)),
            trace: matches!(scope, Scope::Control(_)),
            swaps: &swaps,
            ..Step::default()
        };
        let overlay = site::overlay(sites);
        // A hold is lost if the last mutant killed it.
        for _ in 0..2 {
            if self.reach(way)?
                && let Some(ran) = self.session.take(&step, &overlay, &limits)?
            {
                return Ok((way != Way::Swap || ran.refusal.is_none()).then_some(ran));
            }
        }
        Ok(None)
    }

    /// Brings the session to where runs of this kind fork from.
    fn reach(&mut self, way: Way) -> Result<bool> {
        let Self {
            session, baseline, ..
        } = self;
        let wanted = match way {
            Way::Swap => Some(Hold::Collected),
            Way::Import => Some(Hold::BeforeImport),
            Way::Plain => None,
        };
        if session.held_at() > wanted {
            session.return_to(wanted)?;
            session.warm_up(&baseline.warm)?;
        }
        let (load, files, warm) = (
            Some(&baseline.suite.load),
            baseline.suite.files.as_ref(),
            Some(&baseline.warm),
        );
        for (from, to) in [
            (None, Hold::BeforeImport),
            (Some(Hold::BeforeImport), Hold::Collected),
        ] {
            if session.held_at() == from && from < wanted {
                session.advance(
                    to,
                    &Step {
                        load,
                        files,
                        warm,
                        trace: true,
                        ..Step::default()
                    },
                )?;
            }
        }
        Ok(session.held_at() == wanted)
    }
}
