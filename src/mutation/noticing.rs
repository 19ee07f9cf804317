//! Which mutants a single test notices.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use super::baseline::Baseline;
use super::engine::share_out;
use super::rig::Way;
use super::site::Site;
use crate::common::error::Result;
use crate::common::monitor::Monitor;
use crate::judge::verdict::Cause;
use crate::suite::session::Session;

pub struct Trial {
    /// Its position in the baseline.
    pub test: usize,
    /// The positions of the sites to try it on.
    pub mutants: BTreeSet<usize>,
    pub one_is_enough: bool,
    pub runs_code: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Noticed {
    /// By position among the sites, with how the test failed.
    pub mutants: BTreeMap<usize, Cause>,
    pub tried: usize,
    pub untried: usize,
    /// It may notice mutants that were no part of this trial.
    pub may_notice_others: bool,
    pub runs_code: bool,
}

#[derive(Default, Clone)]
struct Progress {
    noticed: BTreeMap<usize, Cause>,
    tried: BTreeSet<usize>,
    /// Tried as plain pytest would, which alone can show that a test notices nothing.
    confirmed: BTreeSet<usize>,
}

/// A result for each of `trials`.
pub fn try_each(
    sessions: &mut [Session<'_>],
    baseline: &Baseline,
    sites: &[Site],
    trials: &[Trial],
    monitor: &Monitor,
) -> Result<Vec<Noticed>> {
    let progress = Mutex::new(vec![Progress::default(); trials.len()]);
    let lock = || progress.lock().unwrap_or_else(PoisonError::into_inner);
    let mut order: Vec<_> = trials
        .iter()
        .flat_map(|trial| trial.mutants.iter().copied())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    // Ids are hashes, so whatever the budget allows is a fair sample.
    order.sort_by_key(|&at| &sites[at].id);
    for way in [Way::Swap, Way::Import] {
        let done = AtomicUsize::new(0);
        share_out(sessions, baseline, &order, |lab, &at| {
            let is_wanted = |index: &usize| {
                let (trial, known) = (&trials[*index], &lock()[*index]);
                let suits = way == Way::Import
                    || (Way::of(&sites[at], baseline) == way
                        && baseline.runs(trial.test, &sites[at]));
                let is_open =
                    known.noticed.is_empty() || !(trial.one_is_enough || known.tried.contains(&at));
                trial.mutants.contains(&at) && suits && is_open
            };
            let wanted: Vec<_> = (0..trials.len()).filter(is_wanted).collect();
            let tests: Vec<_> = wanted.iter().map(|&index| trials[index].test).collect();
            let shown = lab.try_each(way, &sites[at], &tests)?;
            monitor.report(
                "Trying the changed tests on mutants",
                done.fetch_add(1, Ordering::Relaxed) + 1,
                order.len(),
            );
            for (&index, notices) in wanted.iter().zip(shown.iter().cycle()) {
                let known = &mut lock()[index];
                let own = notices.iter().find(|notice| {
                    notice.test.as_ref() == Some(&baseline.tests[trials[index].test].id)
                });
                known.noticed.extend(own.map(|notice| (at, notice.cause)));
                // A mutant that breaks the import says nothing about any one test.
                known.tried.extend(
                    notices
                        .iter()
                        .all(|notice| notice.test.is_some())
                        .then_some(at),
                );
                known.confirmed.extend((way == Way::Import).then_some(at));
            }
            Ok(())
        })?;
    }
    let result = |(trial, known): (&Trial, &Progress)| {
        let untried = match known.noticed.is_empty() {
            true => trial.mutants.len() - known.confirmed.len(),
            false if trial.one_is_enough => 0,
            false => trial.mutants.len() - known.tried.union(&known.confirmed).count(),
        };
        Noticed {
            mutants: known.noticed.clone(),
            tried: known.tried.len(),
            untried,
            runs_code: trial.runs_code || !known.tried.is_empty(),
            may_notice_others: false,
        }
    };
    Ok(trials.iter().zip(lock().iter()).map(result).collect())
}
