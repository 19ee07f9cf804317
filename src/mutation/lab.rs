//! Tries mutants on one worker, and believes a failure only if the same run passes without the mutant.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use super::baseline::Baseline;
use super::rig::{Rig, Scope, Way};
use super::site::Site;
use crate::common::error::Result;
use crate::judge::verdict::Cause;
use crate::sandbox::snippet::protocol::{Ending, Exception, Link, TestResult};
use crate::suite::session::Session;
use crate::suite::transcript::Transcript;

/// A control may go on for this long beyond the tests that it is needed for.
const SPARE_SECONDS: f64 = 0.003;

/// A failure under a mutant.
#[derive(Debug, Clone)]
pub struct Notice {
    /// `None` if the tests did not load.
    pub test: Option<String>,
    pub cause: Cause,
}

/// What a try showed. `None` means nothing: the tests need others before them, say, or the sandbox got in the way.
pub type Shown = Option<Vec<Notice>>;

pub struct Lab<'a, 'w> {
    rig: Rig<'a, 'w>,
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

impl<'a, 'w> Lab<'a, 'w> {
    pub fn new(session: &'a mut Session<'w>, baseline: &'a Baseline) -> Self {
        Self {
            rig: Rig { session, baseline },
            baseline,
            controls: BTreeMap::new(),
        }
    }

    /// Runs `tests` in that order, up to the first that fails.
    pub fn try_until_noticed(&mut self, way: Way, site: &Site, tests: &[usize]) -> Result<Shown> {
        let Some((notices, control)) = self.try_against_control(way, site, tests)? else {
            return Ok(None);
        };
        // In the suite, an earlier test may have done what the mutant keeps this one from doing.
        match control
            .company
            .filter(|company| *company != tests[..self.reached(tests, &notices)])
        {
            None => Ok(Some(notices)),
            Some(company) => {
                let again = self.try_against_control(way, site, &company)?;
                Ok(again
                    .map(|(notices, _)| notices)
                    .filter(|notices| !notices.is_empty()))
            }
        }
    }

    fn try_against_control(
        &mut self,
        way: Way,
        site: &Site,
        tests: &[usize],
    ) -> Result<Option<(Vec<Notice>, Control)>> {
        let Some(notices) = self.try_once(way, &[site], Scope::First(tests))? else {
            return Ok(None);
        };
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
            let Some(found) = self.try_once(way, &[site], Scope::Each(tests))? else {
                return Ok(None);
            };
            let reached = self.reached(tests, &found);
            if !found.is_empty() && self.control(way, tests, reached)?.is_none() {
                return Ok(None);
            }
            let was_cut = found
                .last()
                .is_some_and(|it| matches!(it.cause, Cause::Timeout | Cause::Crash));
            tests = if was_cut && reached > 0 {
                &tests[reached..]
            } else {
                &[]
            };
            notices.extend(found);
        }
        Ok(Some(notices))
    }

    /// Runs the suite with all of `sites`, up to the first failure, in the first way from `quickest` that shows anything.
    pub fn try_suite(&mut self, quickest: Way, sites: &[&Site]) -> Result<Shown> {
        // A process that loading has started may have run any of the code.
        let quickest = if self.baseline.summary.shared_spawned {
            quickest.max(Way::Import)
        } else {
            quickest
        };
        for way in [Way::Swap, Way::Import, Way::Plain]
            .into_iter()
            .filter(|&way| way >= quickest)
        {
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
        tests
            .iter()
            .position(|&test| Some(test) == last)
            .map_or(0, |at| at + 1)
    }

    /// A failure counts only if the same run passes without the mutant: here, the first `reached` of `tests`.
    fn control(&mut self, way: Way, tests: &[usize], reached: usize) -> Result<Option<Control>> {
        let needed = &tests[..reached];
        let after = self.controls.range((way, needed.to_vec())..);
        let mut longer =
            after.take_while(|((its_way, ran), _)| *its_way == way && ran.starts_with(needed));
        let of_last = |passed: &[Control], count: usize| {
            count
                .checked_sub(1)
                .map_or(Some(Control::default()), |last| passed.get(last).cloned())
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
        let ran = self.rig.run(way, &[], Scope::Control(tried))?;
        let of_test = |(&test, result): (&usize, &TestResult)| {
            (result.error.is_none() && result.id == self.baseline.tests[test].id).then(|| Control {
                company: self.baseline.company(test, &result.lines),
            })
        };
        let has_loaded = |ran: &Transcript| {
            ran.uncollectable.is_empty()
                && ran.refusal.is_none()
                && !matches!(ran.cut, Some((None, _)))
        };
        let passed = ran.filter(has_loaded);
        let passed: Option<Vec<_>> =
            passed.map(|ran| tried.iter().zip(&ran.results).map_while(of_test).collect());
        let control = passed.as_ref().and_then(|passed| of_last(passed, reached));
        self.controls.insert((way, tried.to_vec()), passed);
        Ok(control)
    }

    /// The same for the suite, which a warm or forked start could fail by itself.
    fn suite_passes_unchanged(&mut self, way: Way, notices: &[Notice]) -> Result<bool> {
        let known = &self.baseline.seen_passing[way as usize];
        let needed = self
            .position_of_last(notices)
            .map_or(usize::MAX, |position| position + 1);
        let passing = known.load(Ordering::Relaxed);
        if passing < needed {
            // Doubling keeps all these runs together within twice the suite.
            self.try_once(way, &[], Scope::Suite(needed.max(passing * 2)))?;
        }
        Ok(known.load(Ordering::Relaxed) >= needed)
    }

    fn try_once(&mut self, way: Way, sites: &[&Site], scope: Scope<'_>) -> Result<Shown> {
        let shown = self
            .rig
            .run(way, sites, scope)?
            .and_then(|ran| notices(&ran));
        if let (Scope::Suite(most), Some([])) = (scope, shown.as_deref()) {
            self.baseline.seen_passing[way as usize].fetch_max(most, Ordering::Relaxed);
        }
        Ok(shown)
    }
}

fn notices(ran: &Transcript) -> Shown {
    let cause = |error: &Exception| match error.head() {
        _ if error.chain.iter().any(Link::is_denial) => None,
        head if head.is("AssertionError") || head.is("Failed") => Some(Cause::Assertion),
        _ => Some(Cause::Exception),
    };
    let of_loading = ran.uncollectable.iter().map(|(_, error)| {
        Some(Notice {
            test: None,
            cause: cause(error)?,
        })
    });
    let of_tests = ran
        .results
        .iter()
        .filter_map(|it| Some((&it.id, it.error.as_ref()?)));
    let of_tests = of_tests.map(|(id, error)| {
        Some(Notice {
            test: Some(id.clone()),
            cause: cause(error)?,
        })
    });
    let ended_badly = ran
        .summary
        .as_ref()
        .is_some_and(|summary| summary.exit_status != 0);
    let of_refusal = (ran.refusal.is_some() || ended_badly).then_some(Some(Notice {
        test: None,
        cause: Cause::Exception,
    }));
    let of_cut = ran.cut.iter().map(|(test, ending)| {
        let cause = if matches!(ending, Ending::Crashed(_)) {
            Cause::Crash
        } else {
            Cause::Timeout
        };
        Some(Notice {
            test: test.clone(),
            cause,
        })
    });
    of_loading
        .chain(of_tests)
        .chain(of_refusal)
        .chain(of_cut)
        .collect()
}
