//! Tries mutants on one worker. Every try is a fresh fork, so no mutant sees what another did.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::baseline::Baseline;
use super::site::{self, Site};
use crate::error::Result;
use crate::project::session::{Patience, Session};
use crate::project::transcript::Transcript;
use crate::sandbox::project_protocol::{Hold, Step};
use crate::sandbox::protocol::{Ending, Exception, Link, TestResult};
use crate::verdict::Cause;

/// The CPU seconds after which a test that usually takes `used` is looked at for an endless loop.
pub fn cpu_allowance(used: f64) -> f64 {
    (used * 10.0).max(0.1)
}

/// A test that is not in a `while` loop by then may only be slow, and gets this long as well.
const GRACE: Duration = Duration::from_secs(5);

const SPARE_SECONDS: f64 = 0.003;
const TRACING_SLOWDOWN: f64 = 5.0;

/// A failure under a mutant.
#[derive(Debug, Clone)]
pub struct Notice {
    /// `None` if the tests did not load.
    pub test: Option<String>,
    pub cause: Cause,
}

/// What a try showed. `None` means nothing: the tests need others before them, say, or the sandbox got in the way.
pub type Shown = Option<Vec<Notice>>;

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
        if site.mutant.function.is_none() || is_blind { Self::Import } else { Self::Swap }
    }
}

#[derive(Clone, Copy)]
enum Scope<'a> {
    /// These tests, in this order, up to the first that fails.
    First(&'a [usize]),
    /// The same, traced.
    Control(&'a [usize]),
    Each(&'a [usize]),
    /// What plain pytest would run, up to the first failure or this many tests.
    Suite(usize),
}

pub struct Lab<'a, 'w> {
    session: &'a mut Session<'w>,
    baseline: &'a Baseline,
    /// Of these tests, run this way and in this order on the unchanged code, those up to the first that failed.
    /// `None` if they did not load.
    controls: BTreeMap<(Way, Vec<usize>), Option<Vec<Control>>>,
}

/// A test that has passed on the unchanged code.
#[derive(Clone, Default)]
struct Control {
    /// If it ran other lines than in the suite: see [`Baseline::company`].
    company: Option<Vec<usize>>,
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
        let known =
            test.and_then(|id| self.baseline.position(id)).map(|position| self.baseline.tests[position].wall_seconds);
        GRACE + Duration::from_secs_f64(self.cpu_seconds(known.unwrap_or(self.baseline.loading.as_secs_f64())))
    }

    fn gives_up_at(&self, loops: &[(String, u32)]) -> bool {
        let is_suspect =
            |site: &&Site| loops.iter().any(|(file, line)| *file != site.file.path || site.may_make_endless(*line));
        // A test that is this slow in this order without a mutant must not count against one.
        self.sites.iter().any(is_suspect) || (self.sites.is_empty() && !loops.is_empty())
    }
}

impl<'a, 'w> Lab<'a, 'w> {
    /// `session` is as taking `baseline` has left it, or as another lab has.
    pub fn new(session: &'a mut Session<'w>, baseline: &'a Baseline) -> Self {
        Self { session, baseline, controls: BTreeMap::new() }
    }

    /// Runs `tests` in that order, up to the first that fails.
    pub fn try_until_noticed(&mut self, way: Way, site: &Site, tests: &[usize]) -> Result<Shown> {
        let Some((notices, control)) = self.try_against_control(way, site, tests)? else { return Ok(None) };
        // In the suite, an earlier test may have done what the mutant keeps this one from doing.
        match control.company.filter(|company| *company != tests[..self.reached(tests, &notices)]) {
            None => Ok(Some(notices)),
            Some(company) => {
                let again = self.try_against_control(way, site, &company)?;
                Ok(again.map(|(notices, _)| notices).filter(|notices| !notices.is_empty()))
            }
        }
    }

    fn try_against_control(
        &mut self,
        way: Way,
        site: &Site,
        tests: &[usize],
    ) -> Result<Option<(Vec<Notice>, Control)>> {
        let Some(notices) = self.try_once(way, &[site], Scope::First(tests))? else { return Ok(None) };
        let control = match notices.is_empty() {
            true => Some(Control::default()),
            false => self.control(way, tests, self.reached(tests, &notices))?,
        };
        Ok(control.map(|control| (notices, control)))
    }

    /// Runs all of `tests`, going on past any that hangs or crashes.
    pub fn try_each(&mut self, way: Way, site: &Site, mut tests: &[usize]) -> Result<Shown> {
        let mut notices = Vec::new();
        while !tests.is_empty() {
            let Some(found) = self.try_once(way, &[site], Scope::Each(tests))? else { return Ok(None) };
            let reached = self.reached(tests, &found);
            if !found.is_empty() && self.control(way, tests, reached)?.is_none() {
                return Ok(None);
            }
            let was_cut = found.last().is_some_and(|it| matches!(it.cause, Cause::Timeout | Cause::Crash));
            tests = if was_cut && reached > 0 { &tests[reached..] } else { &[] };
            notices.extend(found);
        }
        Ok(Some(notices))
    }

    /// Runs the suite with all of `sites`, up to the first failure, in the first way from `quickest` that shows anything.
    pub fn try_suite(&mut self, quickest: Way, sites: &[&Site]) -> Result<Shown> {
        // A process that loading has started may have run any of the code.
        let quickest = if self.baseline.summary.shared_spawned { quickest.max(Way::Import) } else { quickest };
        for way in [Way::Swap, Way::Import, Way::Plain].into_iter().filter(|&way| way >= quickest) {
            // The failure of a group is laid on nobody yet, so it needs no control.
            if let Some(notices) = self.try_once(way, sites, Scope::Suite(usize::MAX))?
                && (notices.is_empty()
                    || sites.len() > 1
                    || way == Way::Plain
                    || self.suite_passes_unchanged(way, &notices)?)
            {
                return Ok(Some(notices));
            }
        }
        Ok(None)
    }

    fn position_of_last(&self, notices: &[Notice]) -> Option<usize> {
        self.baseline.position(notices.last()?.test.as_ref()?)
    }

    /// How many of `tests` there are, up to the last that has noticed something.
    fn reached(&self, tests: &[usize], notices: &[Notice]) -> usize {
        let last = self.position_of_last(notices);
        tests.iter().position(|&test| Some(test) == last).map_or(0, |at| at + 1)
    }

    /// A failure counts only if the same run passes without the mutant: here, the first `reached` of `tests`.
    fn control(&mut self, way: Way, tests: &[usize], reached: usize) -> Result<Option<Control>> {
        let needed = &tests[..reached];
        let after = self.controls.range((way, needed.to_vec())..);
        let mut longer = after.take_while(|((its_way, ran), _)| *its_way == way && ran.starts_with(needed));
        let of_last = |passed: &[Control], count: usize| {
            count.checked_sub(1).map_or(Some(Control::default()), |last| passed.get(last).cloned())
        };
        if let Some((_, passed)) = longer.next() {
            return Ok(passed.as_ref().and_then(|passed| of_last(passed, reached)));
        }
        // The next mutant may get further along the same list, and a few quick tests cost less than an import.
        let mut spare = if way == Way::Swap { 0.0 } else { SPARE_SECONDS };
        let is_free = |&&test: &&usize| {
            spare -= self.baseline.tests[test].wall_seconds;
            spare > 0.0
        };
        let tried = &tests[..reached + tests[reached..].iter().take_while(is_free).count()];
        let ran = self.run(way, &[], Scope::Control(tried))?;
        let of_test = |(&test, result): (&usize, &TestResult)| {
            (result.error.is_none() && result.id == self.baseline.tests[test].id)
                .then(|| Control { company: self.baseline.company(test, &result.lines) })
        };
        let passed = ran.filter(|ran| ran.uncollectable.is_empty() && ran.refusal.is_none());
        let passed: Option<Vec<_>> = passed.map(|ran| tried.iter().zip(&ran.results).map_while(of_test).collect());
        let control = passed.as_ref().and_then(|passed| of_last(passed, reached));
        self.controls.insert((way, tried.to_vec()), passed);
        Ok(control)
    }

    /// The same for the suite, which a warm or forked start could fail by itself.
    fn suite_passes_unchanged(&mut self, way: Way, notices: &[Notice]) -> Result<bool> {
        let known = &self.baseline.seen_passing[way as usize];
        let needed = self.position_of_last(notices).map_or(usize::MAX, |position| position + 1);
        let passing = known.load(Ordering::Relaxed);
        if passing < needed {
            // Doubling keeps all these runs together within twice the suite.
            self.try_once(way, &[], Scope::Suite(needed.max(passing * 2)))?;
        }
        Ok(known.load(Ordering::Relaxed) >= needed)
    }

    /// Brings the session to where runs of this kind fork from.
    fn reach(&mut self, way: Way) -> Result<bool> {
        let Self { session, baseline, .. } = self;
        let wanted = match way {
            Way::Swap => Some(Hold::Collected),
            Way::Import => Some(Hold::BeforeImport),
            Way::Plain => None,
        };
        if session.held_at() > wanted {
            session.return_to(wanted)?;
            session.warm_up(&baseline.warm)?;
        }
        let (load, files, warm) = (Some(&baseline.suite.load), baseline.suite.files.as_ref(), Some(&baseline.warm));
        for (from, to) in [(None, Hold::BeforeImport), (Some(Hold::BeforeImport), Hold::Collected)] {
            if session.held_at() == from && from < wanted {
                session.advance(to, &Step { load, files, warm, trace: true, ..Step::default() })?;
            }
        }
        Ok(session.held_at() == wanted)
    }

    fn try_once(&mut self, way: Way, sites: &[&Site], scope: Scope<'_>) -> Result<Shown> {
        let shown = self.run(way, sites, scope)?.and_then(|ran| notices(&ran));
        if let (Scope::Suite(most), Some([])) = (scope, shown.as_deref()) {
            self.baseline.seen_passing[way as usize].fetch_max(most, Ordering::Relaxed);
        }
        Ok(shown)
    }

    /// `None` if it cannot be run this way.
    fn run(&mut self, way: Way, sites: &[&Site], scope: Scope<'_>) -> Result<Option<Transcript>> {
        let baseline = self.baseline;
        let limits = Limits {
            baseline,
            sites,
            slowdown: if matches!(scope, Scope::Control(_)) { TRACING_SLOWDOWN } else { 1.0 },
        };
        let tests: Vec<_> = match scope {
            Scope::First(tests) | Scope::Control(tests) | Scope::Each(tests) => {
                tests.iter().map(|&test| &baseline.tests[test]).collect()
            }
            Scope::Suite(most) => baseline.tests.iter().take(most).collect(),
        };
        let collects_all = matches!(scope, Scope::Suite(_)) && baseline.is_whole;
        let is_whole = collects_all && matches!(scope, Scope::Suite(most) if most > tests.len());
        let plan: Vec<_> = tests.iter().map(|test| (test.id.as_str(), limits.cpu_seconds(test.cpu_seconds))).collect();
        let files: Option<BTreeSet<_>> =
            (way != Way::Swap && !collects_all).then(|| tests.iter().map(|test| test.file.clone()).collect());
        let Some(swaps) = (if way == Way::Swap { site::swaps(sites) } else { Some(Vec::new()) }) else {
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
}

fn notices(ran: &Transcript) -> Shown {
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
