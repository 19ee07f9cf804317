//! Gives each mutant the status that plain pytest would: it kills cheaply, and confirms survivors strictly.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use super::baseline::Baseline;
use super::lab::{Lab, Notice, Way};
use super::report::Status;
use super::site::Site;
use crate::error::Result;
use crate::evidence::function_of;
use crate::project::session::{Session, on_each};
use crate::project::workspace::Control;
use crate::verdict::Cause;

/// Survivors are confirmed this many at a time, and the group is split if the suite then fails.
const GROUP: usize = 8;
/// A mutant that needs a fresh import is first tried on this many likely tests, if the suite has many more.
const SHORTLIST: usize = 30;

#[derive(Debug, Clone, Default)]
pub struct Judged {
    pub status: Status,
    pub test: Option<String>,
}

pub struct Engine<'a> {
    baseline: &'a Baseline,
    control: &'a Control,
    done: AtomicUsize,
}

struct Subject<'a> {
    site: &'a Site,
    judged: OnceLock<Judged>,
    standing: OnceLock<Standing>,
}

/// How far a mutant has survived on its own.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// Those that run it, so only a hidden path could still kill it.
    PassedItsTests,
    /// The whole suite, though hurried.
    PassedAll,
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
        let mut next = std::iter::from_fn(|| tasks.lock().ok().filter(|_| !cancel.is_cancelled())?.next());
        next.try_for_each(|task| work(&mut lab, task))
            .or_else(|error| if cancel.is_cancelled() { Ok(()) } else { Err(error) })
    };
    on_each(sessions, drain).map(drop)
}

impl Baseline {
    pub fn way_for(&self, site: &Site) -> Way {
        if site.mutant.function.is_none() || self.is_shared(site) || self.starts_threads {
            Way::OnDisk
        } else {
            Way::InMemory
        }
    }
}

impl<'a> Engine<'a> {
    pub fn new(baseline: &'a Baseline, control: &'a Control) -> Self {
        Self { baseline, control, done: AtomicUsize::new(0) }
    }

    /// In the order of `sites`. Those that cancellation leaves are `Untried`.
    pub fn judge(&self, sessions: &mut [Session<'_>], sites: &[&Site]) -> Result<Vec<Judged>> {
        let subjects: Vec<_> =
            sites.iter().map(|site| Subject { site, judged: OnceLock::new(), standing: OnceLock::new() }).collect();
        let settle = |subject: &Subject<'_>, judged| {
            subject.judged.get_or_init(|| judged);
            self.control.report("Trying mutants", self.done.fetch_add(1, Ordering::Relaxed) + 1, sites.len());
        };
        let open = || subjects.iter().filter(|subject| subject.judged.get().is_none());
        let everything: Vec<_> = (0..self.baseline.tests.len()).filter(|_| self.baseline.is_mostly_simple()).collect();
        for way in [Way::InMemory, Way::OnDisk] {
            // One worker takes a whole function, so that a test which has killed one mutant goes first for the
            // next, and the result does not depend on how the work is divided.
            let mut units: BTreeMap<_, Vec<_>> = BTreeMap::new();
            open().for_each(|subject| units.entry(subject.site.unit()).or_default().push(subject));
            let mut units: Vec<_> = units.into_values().collect();
            units.sort_by_key(|unit| std::cmp::Reverse(unit.len()));
            share_out(sessions, self.baseline, units, |lab, unit| {
                let mut killers = Vec::new();
                for subject in unit {
                    let (likely, is_fresh) = (self.likely_killers(subject.site, way, &killers), way == Way::OnDisk);
                    let is_exhaustive =
                        is_fresh && self.baseline.way_for(subject.site) == way && !everything.is_empty();
                    let lists =
                        [(&likely, Standing::PassedItsTests, !is_fresh), (&everything, Standing::PassedAll, true)];
                    for (tests, standing, counts) in
                        lists.into_iter().take(1 + usize::from(is_exhaustive)).filter(|list| !list.0.is_empty())
                    {
                        match lab.try_some(way, subject.site, tests, true)?.as_deref() {
                            Some([notice, ..]) => {
                                killers.extend(notice.test.as_deref().and_then(|id| self.baseline.position(id)));
                                settle(subject, killed(notice));
                                break;
                            }
                            Some([]) if counts => _ = subject.standing.set(standing),
                            _ => {}
                        }
                    }
                }
                Ok(())
            })?;
        }
        share_out(sessions, self.baseline, self.groups(open().collect()), |lab, group| {
            self.confirm(lab, &group, &settle)
        })?;
        Ok(subjects.into_iter().map(|subject| subject.judged.into_inner().unwrap_or_default()).collect())
    }

    fn likely_killers(&self, site: &Site, way: Way, killers: &[usize]) -> Vec<usize> {
        let baseline = self.baseline;
        let name = site.mutant.scope.rsplit('.').next().unwrap_or_default().trim_matches('_');
        let mut tests = match (way, baseline.way_for(site)) {
            (Way::InMemory, Way::OnDisk) => return Vec::new(),
            (Way::InMemory, _) => baseline.covering(site),
            // The mutant has yet to be seen by another process.
            (Way::OnDisk, Way::InMemory) => {
                (0..baseline.tests.len()).filter(|&test| baseline.tests[test].spawned).take(SHORTLIST).collect()
            }
            (Way::OnDisk, _) if baseline.tests.len() <= SHORTLIST * 2 => return Vec::new(),
            // The next entry of a table tends to fall to another row of the same test.
            (Way::OnDisk, _) if let (Some(&last), true) = (killers.last(), baseline.is_mostly_simple()) => {
                let function = |test: usize| function_of(&baseline.tests[test].id);
                return (0..baseline.tests.len()).filter(|&test| function(test) == function(last)).collect();
            }
            (Way::OnDisk, _) => {
                let mentions =
                    site.file.text.lines().zip(1..).filter(|(text, _)| !name.is_empty() && text.contains(name));
                let users = mentions.flat_map(|(_, line)| baseline.running(&site.file.path, line..=line));
                users.chain(baseline.covering(site)).chain(killers.iter().copied()).collect()
            }
        }
        .into_iter()
        .collect::<Vec<_>>();
        let lines_run = |test: usize| baseline.tests[test].lines.get(&site.file.path).map_or(0, |lines| lines.len());
        tests.sort_by_cached_key(|&test| {
            let last_kill = killers.iter().rposition(|&killer| killer == test);
            (
                std::cmp::Reverse(last_kill),
                !baseline.tests[test].id.contains(name),
                std::cmp::Reverse(lines_run(test)),
                test,
            )
        });
        if let Some(&first) = tests.first().filter(|_| baseline.way_for(site) == Way::OnDisk) {
            // Each further file would have to be collected.
            tests.retain(|&test| baseline.tests[test].file == baseline.tests[first].file);
            tests.truncate(SHORTLIST);
        }
        tests
    }

    fn is_uncovered(&self, site: &Site) -> bool {
        !self.baseline.is_shared(site) && self.baseline.covering(site).is_empty()
    }

    /// Mutants that cannot mask each other: each has survived alone, in a function of its own that keeps no
    /// state, or has passed every test alone, or is never reached at all. Any other mutant goes alone.
    fn groups<'s>(&self, subjects: Vec<&'s Subject<'s>>) -> Vec<Vec<&'s Subject<'s>>> {
        let spawns = self.baseline.spawns();
        let keeps_state = |site: &Site| site.mutant.function.as_ref().is_none_or(|function| function.keeps_state);
        let (unreached, reached): (Vec<_>, Vec<_>) = subjects
            .into_iter()
            .partition(|it| (!spawns && self.is_uncovered(it.site)) || it.standing.get() == Some(&Standing::PassedAll));
        let (sociable, alone): (Vec<_>, Vec<_>) = reached
            .into_iter()
            .partition(|it| (it.standing.get().is_some() && !keeps_state(it.site)) || self.is_uncovered(it.site));
        let mut groups: Vec<Vec<&Subject<'_>>> = Vec::new();
        let mut place = |subject: &'s Subject<'s>, fits: &dyn Fn(&[&Subject<'_>]) -> bool| match groups
            .iter_mut()
            .find(|group| fits(group))
        {
            Some(group) => group.push(subject),
            None => groups.push(vec![subject]),
        };
        for subject in sociable {
            place(subject, &|group| {
                group.len() < GROUP && group.iter().all(|other| other.site.unit() != subject.site.unit())
            });
        }
        for subject in unreached {
            let (file, range) = (&subject.site.file.path, &subject.site.mutant.range);
            let overlaps = |other: &Site| {
                other.file.path == *file
                    && other.mutant.range.start <= range.end
                    && range.start <= other.mutant.range.end
            };
            // Mutants that run can fail together where none fails alone, and a small group is quicker to split.
            let has_room = |group: &[&Subject<'_>]| group.len() < GROUP || subject.standing.get().is_none();
            place(subject, &|group| has_room(group) && !group.iter().rev().any(|other| overlaps(other.site)));
        }
        groups.into_iter().chain(alone.into_iter().map(|subject| vec![subject])).collect()
    }

    fn confirm(
        &self,
        lab: &mut Lab<'_, '_>,
        group: &[&Subject<'_>],
        settle: &impl Fn(&Subject<'_>, Judged),
    ) -> Result<()> {
        let sites: Vec<_> = group.iter().map(|subject| subject.site).collect();
        match (lab.try_all(&sites)?.as_deref(), group) {
            (Some([]), _) => {
                let status = |site| if self.is_uncovered(site) { Status::Uncovered } else { Status::Survived };
                group.iter().for_each(|subject| settle(subject, Judged { status: status(subject.site), test: None }));
            }
            (Some([notice, ..]), [only]) => settle(only, killed(notice)),
            (None, [only]) => settle(only, Judged::default()),
            _ => group.chunks(group.len().div_ceil(2)).try_for_each(|half| self.confirm(lab, half, settle))?,
        }
        Ok(())
    }
}

fn killed(notice: &Notice) -> Judged {
    Judged {
        status: if notice.cause == Cause::Timeout { Status::Timeout } else { Status::Killed },
        test: notice.test.clone(),
    }
}
