//! What mutants add: verdicts for the tests that the base cannot judge, hollow tests, gaps, and guards for
//! code that is wholly new.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Context;
use super::blind_spots::BlindSpots;
use super::compare::RanTest;
use super::parts::Part;
use super::report::{Against, PartStatus};
use super::tried::Tried;
use crate::common::error::{Error, Result};
use crate::judge::rows::function_of;
use crate::judge::verdict::Cause;
use crate::mutation::cached;
use crate::mutation::engine::{self, Job};
use crate::mutation::noticing::{self, Aim, Task};
use crate::mutation::site::{self, MutantId, Site};
use crate::mutation::{Judged, MutantReport, Status};
use crate::suite::record::{Record, TestId};
use crate::suite::session::Session;

/// Each row of a parametrized test costs runs of its own. So where no verdict depends on it, only the
/// first rows are tried on mutants.
const MOST_ROWS: usize = 30;

#[derive(Default)]
pub struct Mutants {
    /// One for each changed test that has run.
    pub by_test: Vec<Tried>,
    /// In order of place. Of those on one line, the one that tells most comes first.
    pub gaps: Vec<MutantReport>,
    /// The sites of the gaps, and of the mutants that no test notices in new parts.
    pub unnoticed: Vec<Site>,
    /// The mutants that there was no time for.
    pub untried: usize,
    pub notes: Vec<String>,
    /// The mutants of the code that the changed tests run. A [`MutantId`] in `by_test` is a position here.
    sites: Vec<Site>,
    files_read: BTreeSet<String>,
    reports_gaps: bool,
}

/// How far to try the changed tests.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    /// Only the tests whose verdict depends on it, and only until each notices something.
    Verdicts,
    /// Also count what those notice, and find out if the others are hollow.
    Everything,
}

impl Mutants {
    pub fn new(tests: &[RanTest<'_>]) -> Self {
        // Where no test has changed, the findings about parts say all that gaps would.
        Self {
            by_test: vec![Tried::default(); tests.len()],
            reports_gaps: !tests.is_empty(),
            ..Self::default()
        }
    }

    /// It is `error`, not the budget, that has kept the tests from being tried.
    pub fn blame(&mut self, error: &Error) {
        for tried in &mut self.by_test {
            tried
                .noticed
                .obstacle
                .get_or_insert_with(|| format!("{error}."));
        }
    }

    pub fn give_verdicts(
        &mut self,
        context: Context<'_, '_>,
        sessions: &mut [Session<'_>],
        record: &Record,
        tests: &[RanTest<'_>],
    ) -> Result<()> {
        self.try_tests(context, sessions, record, tests, Depth::Verdicts)
    }

    pub fn try_changed_tests(
        &mut self,
        context: Context<'_, '_>,
        sessions: &mut [Session<'_>],
        record: &Record,
        tests: &[RanTest<'_>],
    ) -> Result<()> {
        self.try_tests(context, sessions, record, tests, Depth::Everything)
    }

    fn try_tests(
        &mut self,
        context: Context<'_, '_>,
        sessions: &mut [Session<'_>],
        record: &Record,
        tests: &[RanTest<'_>],
        depth: Depth,
    ) -> Result<()> {
        let mut chosen = Vec::new();
        let mut rows = HashMap::new();
        for (position, test) in tests
            .iter()
            .enumerate()
            .filter(|(position, test)| depth.takes(test, &self.by_test[*position]))
            .filter(|(_, test)| {
                let taken = rows.entry(function_of(&test.report.id)).or_insert(0);
                *taken += 1;
                depth == Depth::Verdicts || *taken <= MOST_ROWS
            })
            .collect::<Vec<_>>()
        {
            match record
                .find(&test.report.id)
                .filter(|&id| record[id].is_sound())
            {
                // To show that such a test is hollow would take every mutant of the project.
                Some(id)
                    if record[id].may_run_anything() && test.report.against == Against::Change => {}
                Some(id) => chosen.push((position, id)),
                None => {
                    self.by_test[position].noticed.obstacle =
                        Some("It does not pass when its file is run again.".into())
                }
            }
        }
        self.read_sites(context, record, chosen.iter().map(|&(_, id)| id).collect());
        let (judging, beyond): (Vec<_>, Vec<_>) = chosen
            .iter()
            .map(|&(position, id)| self.tasks_for(context, &tests[position], id, record, depth))
            .unzip();
        let tasks: Vec<_> = judging.into_iter().chain(beyond).collect();
        let results = noticing::try_each(sessions, record, &self.sites, &tasks, context.monitor)?;
        let (judging, beyond) = results.split_at(chosen.len());
        for ((&(position, id), noticed), beyond) in chosen.iter().zip(judging).zip(beyond) {
            let is_code = |file: &String| !context.workspace.layout.is_test_file(file);
            let runs_code =
                record[id].may_run_anything() || record[id].trace.lines.keys().any(is_code);
            // A count that the budget has cut short must not take back a verdict.
            if noticed.mutants.len() >= self.by_test[position].noticed.mutants.len() {
                self.by_test[position] = Tried::new(noticed.clone(), beyond, runs_code);
            }
        }
        self.untried += self
            .by_test
            .iter()
            .map(Tried::left_for_lack_of_time)
            .max()
            .unwrap_or(0);
        ended_by_budget(sessions)
    }

    /// Adds the mutants of the files that `tests` can reach.
    fn read_sites(&mut self, context: Context<'_, '_>, record: &Record, tests: Vec<TestId>) {
        let any_may_run = tests.iter().any(|&test| record[test].may_run_anything());
        let files = context
            .workspace
            .listing
            .files
            .iter()
            .filter(|file| !tests.is_empty() && (any_may_run || record.has_run(file)));
        let unread: Vec<_> = files
            .filter(|file| self.files_read.insert((*file).clone()))
            .collect();
        self.sites.extend(sites_of(context, unread.into_iter()));
    }

    /// The mutants that judge a test, and the others that it reaches, which only decide whether it is hollow.
    /// A test of a new name is judged on the changed lines alone.
    fn tasks_for(
        &self,
        context: Context<'_, '_>,
        test: &RanTest<'_>,
        id: TestId,
        record: &Record,
        depth: Depth,
    ) -> (Task, Task) {
        let (sites, names) = (&self.sites, &test.selected.fingerprint.words);
        let reached = (0..sites.len())
            .map(MutantId)
            .filter(|mutant| sites[mutant.0].may_affect(id, names, record));
        let is_of_a_new_name = test.report.killed_by == Some(Cause::MissingName);
        let (judging, others) =
            reached.partition(|mutant| !is_of_a_new_name || is_changed(context, &sites[mutant.0]));
        let is_counted = depth == Depth::Everything
            && test.report.against == Against::Mutants
            && !record[id].may_run_anything();
        let aim = if is_counted {
            Aim::CountAll
        } else {
            Aim::FindOne
        };
        (
            Task {
                test: id,
                mutants: judging,
                aim,
            },
            Task {
                test: id,
                mutants: others,
                aim: Aim::FindOne,
            },
        )
    }

    /// A new part is guarded if a changed test has already noticed one of its mutants.
    pub fn guard_new_parts(&self, tests: &[RanTest<'_>], parts: &mut [Part]) {
        for part in parts
            .iter_mut()
            .filter(|part| part.needs_mutants && part.is_open())
        {
            let notices = |tried: &Tried| {
                tried
                    .noticed
                    .mutants
                    .keys()
                    .any(|mutant| part.holds(&self.sites[mutant.0]))
            };
            if let Some((test, _)) = tests
                .iter()
                .zip(&self.by_test)
                .find(|(_, tried)| notices(tried))
            {
                part.guard_with(&test.report.id);
            }
        }
    }

    /// Tries the mutants of the changed lines on the whole suite, which also settles the new parts.
    pub fn find_gaps(
        &mut self,
        context: Context<'_, '_>,
        sessions: &mut [Session<'_>],
        record: &Record,
        blind_spots: &BlindSpots,
        parts: &mut [Part],
    ) -> Result<()> {
        let mut open_parts: Vec<_> = parts
            .iter_mut()
            .filter(|part| part.needs_mutants && part.is_open() && !part.is_hidden_by(blind_spots))
            .collect();
        let files: BTreeSet<_> = open_parts
            .iter()
            .flat_map(|part| part.places())
            .map(|place| place.file)
            .chain(context.change.lines.keys().cloned())
            .filter(|file| !blind_spots.hides(file))
            .collect();
        let mut sites = sites_of(context, files.iter());
        sites.retain(|site| {
            (self.reports_gaps && is_changed(context, site))
                || open_parts.iter().any(|part| part.holds(site))
        });
        let chosen = Vec::from_iter(&sites);
        let job = Job::new(record, &chosen);
        let results = cached::judge(sessions, job, context.cache, context.monitor)?;

        for part in &mut open_parts {
            let own: Vec<_> = sites
                .iter()
                .zip(&results.judged)
                .filter(|(site, _)| part.holds(site))
                .map(|(_, judged)| judged)
                .collect();
            settle_new_part(part, &own, record);
        }
        let mut all: Vec<_> = sites.iter().zip(results.judged).collect();
        all.sort_by_key(|(site, _)| (&site.file.path, site.mutant.line, site.mutant.fault));
        for (site, judged) in all {
            self.untried += usize::from(matches!(judged, Judged::OutOfTime));
            let is_unknown = matches!(judged, Judged::Unknown(_));
            let report = MutantReport::new(site, judged);
            self.unnoticed
                .extend(report.status.is_gap().then(|| site.clone()));
            if is_unknown {
                self.notes.extend(
                    report
                        .reason
                        .map(|reason| format!("{}:{}: {reason}", report.file, report.line)),
                );
            } else if report.status.is_gap() && self.reports_gaps {
                self.gaps.push(report);
            }
        }
        ended_by_budget(sessions)
    }

    /// Finds out, for each test that mutants have judged, whether it notices any that the older tests miss.
    pub fn compare_with_older_tests(
        &mut self,
        context: Context<'_, '_>,
        sessions: &mut [Session<'_>],
        record: &Record,
        tests: &[RanTest<'_>],
    ) -> Result<()> {
        let judged_by_mutants = tests
            .iter()
            .zip(&mut self.by_test)
            .filter(|(test, _)| test.report.against == Against::Mutants);
        let tried: Vec<_> = judged_by_mutants.map(|(_, tried)| tried).collect();
        let noticed: BTreeSet<_> = tried
            .iter()
            .flat_map(|tried| tried.noticed.mutants.keys().copied())
            .collect();
        let sites: Vec<_> = noticed.iter().map(|mutant| &self.sites[mutant.0]).collect();
        let job = Job {
            without: tests
                .iter()
                .filter_map(|test| record.find(&test.report.id))
                .collect(),
            ..Job::new(record, &sites)
        };
        let results = engine::judge(sessions, job, context.monitor)?;
        let statuses: BTreeMap<_, _> = noticed
            .into_iter()
            .zip(results.judged.iter().map(Judged::status))
            .collect();
        for tried in tried {
            let own: Vec<_> = tried
                .noticed
                .mutants
                .keys()
                .map(|mutant| statuses[mutant])
                .collect();
            let misses_one = own.iter().any(|status| status.is_gap());
            tried.catches_new =
                (misses_one || !own.contains(&Status::Untried)).then_some(misses_one);
        }
        ended_by_budget(sessions)
    }
}

impl Depth {
    fn takes(self, test: &RanTest<'_>, so_far: &Tried) -> bool {
        match (self, test.report.against) {
            (Self::Verdicts, against) => against == Against::Mutants,
            (Self::Everything, Against::Mutants) => !so_far.noticed.mutants.is_empty(),
            (Self::Everything, Against::Change) => test.report.verdict.passes_both_ways(),
        }
    }
}

/// The engine returns what it has when it is cancelled, but the later stages must not begin.
fn ended_by_budget(sessions: &[Session<'_>]) -> Result<()> {
    if sessions[0].cancel.is_cancelled() {
        Err(Error::Failed("interrupted".into()))
    } else {
        Ok(())
    }
}

fn settle_new_part(part: &mut Part, mutants: &[&Judged], record: &Record) {
    // A mutant that breaks the import shows nothing about what the tests assert.
    let is_silent =
        |judged: &&Judged| judged.status() != Status::Untried && judged.killer().is_none();
    if let Some(test) = mutants.iter().find_map(|judged| judged.killer()) {
        part.guard_with(test);
    } else if mutants.is_empty() || !mutants.iter().all(is_silent) {
        part.status = PartStatus::Unchecked;
    } else {
        part.status = part.status_without_a_guard(record);
    }
}

pub fn sites_of<'a>(
    Context {
        workspace, change, ..
    }: Context<'_, '_>,
    files: impl Iterator<Item = &'a String>,
) -> Vec<Site> {
    let (listing, layout) = (workspace.listing, workspace.layout);
    let is_code_by_use = |file: &str| {
        change.acting_differently.contains(file)
            && file.ends_with(".py")
            && !layout.is_code(listing, file)
    };
    site::read_all(
        listing,
        files.filter(|file| layout.may_mutate(listing, file) || is_code_by_use(file)),
    )
    .0
}

fn is_changed(context: Context<'_, '_>, site: &Site) -> bool {
    context
        .change
        .lines
        .get(&site.file.path)
        .is_some_and(|lines| lines.contains(&site.mutant.line))
}
