//! Gives each mutant the status that plain pytest would: it kills cheaply, and confirms survivors on the whole suite.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use super::baseline::Baseline;
use super::lab::Lab;
use super::report::Status;
use super::rig::Way;
use super::site::{self, Site};
use super::{groups, likely};
use crate::common::error::Result;
use crate::common::monitor::Monitor;
use crate::judge::verdict::Cause;
use crate::suite::session::{Session, on_each};

#[derive(Debug, Clone, Default)]
pub struct Judged {
    pub status: Status,
    pub test: Option<String>,
    /// It is untried because the sandbox got in its way.
    pub is_denied: bool,
}

impl Judged {
    pub fn new(status: Status, test: Option<String>) -> Self {
        Self {
            status,
            test,
            is_denied: false,
        }
    }

    pub fn denied() -> Self {
        Self {
            is_denied: true,
            ..Self::default()
        }
    }

    pub fn noticed(cause: Cause, test: Option<String>) -> Self {
        Self::new(
            if cause == Cause::Timeout {
                Status::Timeout
            } else {
                Status::Killed
            },
            test,
        )
    }
}

struct Engine<'a> {
    baseline: &'a Baseline,
    monitor: &'a Monitor,
    sites: &'a [&'a Site],
    /// Set once for each of `sites`.
    judged: Vec<OnceLock<Judged>>,
    done: AtomicUsize,
}

/// Hands `tasks` to the sessions as each comes free. Cancellation ends the work without an error.
pub fn share_out<T: Send>(
    sessions: &mut [Session<'_>],
    baseline: &Baseline,
    tasks: impl IntoIterator<Item = T, IntoIter: Send>,
    work: impl Fn(&mut Lab<'_, '_>, T) -> Result<()> + Sync,
) -> Result<()> {
    let tasks = Mutex::new(tasks.into_iter());
    let drain = |_, session: &mut Session<'_>| {
        let cancel = session.cancel.clone();
        let mut lab = Lab::new(session, baseline);
        let mut next =
            std::iter::from_fn(|| tasks.lock().ok().filter(|_| !cancel.is_cancelled())?.next());
        next.try_for_each(|task| work(&mut lab, task))
            .or_else(|error| {
                if cancel.is_cancelled() {
                    Ok(())
                } else {
                    Err(error)
                }
            })
    };
    on_each(sessions, drain).map(drop)
}

/// In the order of `sites`. Those that cancellation leaves are `Untried`.
pub fn judge(
    sessions: &mut [Session<'_>],
    baseline: &Baseline,
    sites: &[&Site],
    monitor: &Monitor,
) -> Result<Vec<Judged>> {
    let engine = Engine::new(baseline, sites, monitor);
    for way in [Way::Swap, Way::Import] {
        let open = (0..sites.len()).filter(|&at| engine.judged[at].get().is_none());
        // What a swap cannot show is left open for an import.
        let suited = open.filter(|&at| Way::of(sites[at], baseline) <= way);
        let survivors = Mutex::new(Vec::new());
        // One worker takes a whole function, so that a test which has killed one mutant goes first for the
        // next, and the result does not depend on how the work is divided.
        share_out(
            sessions,
            baseline,
            site::by_unit(suited, |&at| sites[at]),
            |lab, unit| {
                let found = engine.hunt(lab, way, &unit)?;
                survivors
                    .lock()
                    .into_iter()
                    .for_each(|mut all| all.extend(&found));
                Ok(())
            },
        )?;
        let groups = groups::form(baseline, sites, survivors.into_inner().unwrap_or_default());
        share_out(sessions, baseline, groups, |lab, group| {
            engine.confirm(lab, way, &group)
        })?;
    }
    Ok(engine.results())
}

/// The same, with no shortcut: each mutant alone, in a pytest of its own.
pub fn judge_plainly(
    sessions: &mut [Session<'_>],
    baseline: &Baseline,
    sites: &[&Site],
    monitor: &Monitor,
) -> Result<Vec<Judged>> {
    let engine = Engine::new(baseline, sites, monitor);
    share_out(sessions, baseline, 0..sites.len(), |lab, at| {
        engine.confirm(lab, Way::Plain, &[at])
    })?;
    Ok(engine.results())
}

impl<'a> Engine<'a> {
    fn new(baseline: &'a Baseline, sites: &'a [&'a Site], monitor: &'a Monitor) -> Self {
        Self {
            baseline,
            monitor,
            sites,
            judged: vec![OnceLock::new(); sites.len()],
            done: 0.into(),
        }
    }

    fn results(self) -> Vec<Judged> {
        self.judged
            .into_iter()
            .map(|judged| judged.into_inner().unwrap_or_default())
            .collect()
    }

    /// Tries each of a unit's mutants on its likely killers. Returns those that can be confirmed along with others.
    fn hunt(&self, lab: &mut Lab<'_, '_>, way: Way, unit: &[usize]) -> Result<Vec<usize>> {
        let (mut killers, mut survivors) = (Vec::new(), Vec::new());
        for &at in unit {
            let likely = likely::killers(self.baseline, self.sites[at], &killers);
            let shown = match likely.tests[..] {
                [] => Some(Vec::new()),
                _ => lab.try_until_noticed(way, self.sites[at], &likely.tests)?,
            };
            match shown.as_deref() {
                Some([notice, ..]) => {
                    self.settle(at, Judged::noticed(notice.cause, notice.test.clone()))
                }
                Some([]) if likely.are_all => survivors.push(at),
                None if way == Way::Swap => {}
                _ => self.confirm(lab, way, &[at])?,
            }
            killers.extend(
                self.judged[at]
                    .get()
                    .and_then(|judged| self.baseline.position(judged.test.as_ref()?)),
            );
        }
        Ok(survivors)
    }

    fn confirm(&self, lab: &mut Lab<'_, '_>, way: Way, group: &[usize]) -> Result<()> {
        let sites: Vec<_> = group.iter().map(|&at| self.sites[at]).collect();
        match (lab.try_suite(way, &sites)?.as_deref(), group) {
            (Some([]), _) => {
                for (&at, site) in group.iter().zip(sites) {
                    let status = if self.baseline.is_run(site) {
                        Status::Survived
                    } else {
                        Status::Uncovered
                    };
                    self.settle(at, Judged::new(status, None));
                }
            }
            (Some([notice, ..]), &[only]) => {
                self.settle(only, Judged::noticed(notice.cause, notice.test.clone()))
            }
            (None, &[only]) => self.settle(only, Judged::denied()),
            (shown, _) => {
                let failed = shown
                    .and_then(|notices| self.baseline.position(notices.first()?.test.as_ref()?));
                for part in groups::split(self.baseline, self.sites, group, failed) {
                    self.confirm(lab, way, &part)?;
                }
            }
        }
        Ok(())
    }

    fn settle(&self, at: usize, judged: Judged) {
        self.judged[at].get_or_init(|| judged);
        self.monitor.report(
            "Trying mutants",
            self.done.fetch_add(1, Ordering::Relaxed) + 1,
            self.sites.len(),
        );
    }
}
