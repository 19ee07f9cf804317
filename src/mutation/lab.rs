//! Tries mutants on one worker. Every try is a fresh fork, so no mutant sees what another did.

use std::collections::BTreeSet;
use std::time::Duration;

use super::baseline::Baseline;
use super::site::{self, Site};
use crate::error::Result;
use crate::project::copy::Overlay;
use crate::project::session::{Patience, Session, Transcript};
use crate::sandbox::project_protocol::{Hold, Load, Step, Swap};
use crate::sandbox::protocol::{Ending, Exception, Link};
use crate::verdict::Cause;

/// The CPU seconds after which a test that usually takes `used` is looked at for an endless loop.
pub fn cpu_allowance(used: f64) -> f64 {
    (used * 10.0).max(0.1)
}

/// A test that is not in a `while` loop by then may only be slow, and gets this long as well.
const GRACE: Duration = Duration::from_secs(5);

/// A failure under a mutant.
#[derive(Debug, Clone)]
pub struct Notice {
    /// `None` if the tests did not load.
    pub test: Option<String>,
    pub cause: Cause,
}

/// What a try showed. `None` means nothing: the tests need others before them, say, or the sandbox got in the way.
pub type Shown = Option<Vec<Notice>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// One function's code is replaced after the tests are collected. Quick, and blind to what has run by then.
    InMemory,
    /// The files are changed before the project is imported, as for plain pytest.
    OnDisk,
}

pub struct Lab<'a, 'w> {
    session: &'a mut Session<'w>,
    baseline: &'a Baseline,
    /// Whether these tests pass on the unchanged code, run this way and in this order.
    controls: Vec<(Way, Vec<usize>, bool)>,
    load: Load,
    is_set_up: bool,
}

struct Limits<'a> {
    baseline: &'a Baseline,
    sites: &'a [&'a Site],
}

impl Limits<'_> {
    fn cpu_seconds(&self, used: f64) -> f64 {
        cpu_allowance(used + self.baseline.summary.shared_seconds.clamp(0.0, 1e6))
    }
}

impl Patience for Limits<'_> {
    fn wall_limit(&self, test: Option<&str>) -> Duration {
        let known =
            test.and_then(|id| self.baseline.position(id)).map(|position| self.baseline.tests[position].wall_seconds);
        GRACE + Duration::from_secs_f64(self.cpu_seconds(known.unwrap_or(self.baseline.loading.as_secs_f64())))
    }

    fn gives_up_at(&self, loops: &[(String, u32)]) -> bool {
        let is_suspect =
            |site: &&Site| loops.iter().any(|(file, line)| *file != site.file.path || site.may_make_endless(*line));
        self.sites.iter().any(is_suspect)
    }
}

impl<'a, 'w> Lab<'a, 'w> {
    pub fn new(session: &'a mut Session<'w>, baseline: &'a Baseline) -> Self {
        Self {
            session,
            baseline,
            controls: Vec::new(),
            load: Load { warm: baseline.warmth(), ..Load::default() },
            is_set_up: false,
        }
    }

    /// Runs `tests` in that order, which counts only if they pass that way without the mutant.
    pub fn try_some(&mut self, way: Way, site: &Site, tests: &[usize], stop_at_failure: bool) -> Result<Shown> {
        let (mut notices, mut rest) = (Vec::new(), tests);
        while !rest.is_empty() {
            let Some(ran) = self.run(way, &[site], Some(rest), stop_at_failure)? else { return Ok(None) };
            let Some(found) = self.notices(&ran) else { return Ok(None) };
            let position = |notice: &Notice| {
                rest.iter().position(|&test| Some(&self.baseline.tests[test].id) == notice.test.as_ref())
            };
            let reached = found.last().and_then(position).map_or(0, |at| at + 1);
            // A failure to load is checked too, since a hurried run loads only some of the tests.
            if !found.is_empty() && !self.passes_unchanged(way, rest, reached)? {
                return Ok(None);
            }
            notices.extend(found);
            rest = if ran.cut.is_some() && reached > 0 && !stop_at_failure { &rest[reached..] } else { &[] };
        }
        Ok(Some(notices))
    }

    /// Runs the suite as plain pytest would, with all of `sites` on disk, up to the first failure.
    pub fn try_all(&mut self, sites: &[&Site]) -> Result<Shown> {
        Ok(self.run(Way::OnDisk, sites, None, true)?.and_then(|ran| self.notices(&ran)))
    }

    /// Whether the first `reached` of `tests` pass without a mutant.
    fn passes_unchanged(&mut self, way: Way, tests: &[usize], reached: usize) -> Result<bool> {
        let needed = &tests[..reached];
        if let Some((_, _, passes)) = self.controls.iter().find(|(its_way, ran, passes)| {
            *its_way == way && if *passes { ran.starts_with(needed) } else { ran == needed }
        }) {
            return Ok(*passes);
        }
        // Simple tests are cheap, and the next mutant may get further along the same list.
        let free = tests[reached..]
            .iter()
            .take_while(|&&test| way == Way::OnDisk && self.baseline.tests[test].is_simple)
            .count();
        for tried in [&tests[..reached + free], needed].into_iter().skip(usize::from(free == 0)) {
            let passes = self
                .run(way, &[], Some(tried), true)?
                .and_then(|ran| self.notices(&ran))
                .is_some_and(|it| it.is_empty());
            self.controls.push((way, tried.to_vec(), passes));
            if passes {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Brings the session to where runs of this kind fork from.
    fn reach(&mut self, way: Way) -> Result<bool> {
        let (nothing, limit) = (Overlay::new(), self.session.workspace.policy.limits.wall);
        let step = Step {
            load: Some(&self.load),
            files: self.baseline.files.as_ref(),
            cpu_seconds: limit.as_secs_f64(),
            ..Step::default()
        };
        if !std::mem::replace(&mut self.is_set_up, true) {
            self.session.return_to(None)?;
        }
        if self.session.held_at().is_none() {
            self.session.take_afresh(&Step { hold: Some(Hold::BeforeImport), ..step }, &nothing, &limit)?;
        }
        match (way, self.session.held_at()) {
            (Way::InMemory, Some(Hold::BeforeImport)) => {
                drop(self.session.take(&Step { hold: Some(Hold::Collected), ..step }, &nothing, &limit)?)
            }
            (Way::OnDisk, _) => self.session.return_to(Some(Hold::BeforeImport))?,
            _ => {}
        }
        Ok(self.session.held_at() == Some(if way == Way::InMemory { Hold::Collected } else { Hold::BeforeImport }))
    }

    fn run(
        &mut self,
        way: Way,
        sites: &[&Site],
        tests: Option<&[usize]>,
        stop_at_failure: bool,
    ) -> Result<Option<Transcript>> {
        let baseline = self.baseline;
        let limits = Limits { baseline, sites };
        let everything: Vec<_> = (0..if tests.is_none() { baseline.tests.len() } else { 0 }).collect();
        let chosen = || tests.unwrap_or(&everything).iter().map(|&test| &baseline.tests[test]);
        let plan: Vec<_> = chosen().map(|test| (test.id.as_str(), limits.cpu_seconds(test.cpu_seconds))).collect();
        let files: Option<BTreeSet<_>> = (way == Way::OnDisk && (tests.is_some() || !baseline.is_whole))
            .then(|| chosen().map(|test| test.file.clone()).collect());
        let swap = sites.first().filter(|_| way == Way::InMemory).and_then(|site| {
            Some(Swap { file: site.file.path.clone(), source: site.mutant.in_function(&site.file.text)? })
        });
        let step = Step {
            tests: &plan,
            // A mutant can change a test's parameters, and so its id.
            also_unnamed: tests.is_none() && baseline.is_whole,
            to_the_end: tests.is_none() && baseline.is_whole && baseline.ends_well,
            files: files.as_ref(),
            cpu_seconds: limits.cpu_seconds(baseline.loading.as_secs_f64()),
            hurried: tests.is_some(),
            swap: swap.as_ref(),
            stop_at_failure,
            ..Step::default()
        };
        let overlay = if way == Way::OnDisk { site::overlay(sites) } else { Overlay::new() };
        // A hold is lost if the last mutant killed it.
        for _ in 0..2 {
            if self.reach(way)?
                && let Some(ran) = self.session.take(&step, &overlay, &limits)?
            {
                if chosen().any(|test| test.spawned) {
                    self.session.expect_strays();
                }
                return Ok((way == Way::OnDisk || ran.refusal.is_none()).then_some(ran));
            }
        }
        Ok(None)
    }

    fn notices(&self, ran: &Transcript) -> Shown {
        let cause = |error: &Exception| match error.head() {
            _ if error.chain.iter().any(Link::is_denial) => None,
            head if head.is("AssertionError") || head.is("Failed") => Some(Cause::Assertion),
            _ => Some(Cause::Exception),
        };
        let of_loading = ran.uncollectable.iter().map(|(_, error)| Some(Notice { test: None, cause: cause(error)? }));
        let of_tests = ran.results.iter().filter_map(|it| Some((&it.id, it.error.as_ref()?)));
        let of_tests = of_tests.map(|(id, error)| Some(Notice { test: Some(id.clone()), cause: cause(error)? }));
        let ended_badly = ran.summary.as_ref().is_some_and(|summary| summary.exit_status != 0);
        let of_refusal =
            (ran.refusal.is_some() || ended_badly).then_some(Some(Notice { test: None, cause: Cause::Exception }));
        let of_cut = ran.cut.iter().map(|(test, ending)| {
            let cause = if matches!(ending, Ending::Crashed(_)) { Cause::Crash } else { Cause::Timeout };
            Some(Notice { test: test.clone(), cause })
        });
        of_loading.chain(of_tests).chain(of_refusal).chain(of_cut).collect()
    }
}
