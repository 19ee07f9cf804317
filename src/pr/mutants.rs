//! The mutation stage: judges the tests that the base cannot, and finds hollow tests and gaps.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Context;
use super::compare::RanTest;
use super::report::Against;
use super::tried::Tried;
use crate::common::error::Result;
use crate::common::text::list;
use crate::judge::verdict::Cause;
use crate::mutation::engine::{self, Job, Shortcuts};
use crate::mutation::noticing::{self, Aim, Task};
use crate::mutation::site::{self, MutantId, Site};
use crate::mutation::{Judged, MutantReport, Status, notes_on_tests};
use crate::sandbox::project::protocol::Hold;
use crate::sandbox::results::Processes;
use crate::suite::comparison::Seats;
use crate::suite::record::{Record, TestId};
use crate::suite::session::Session;
use crate::suite::threads::{Completion, within_budget};

/// What the stage has found. It is filled in as the work goes on, since the budget may end that at any point.
#[derive(Default)]
pub struct Mutated {
    /// One for each test that has run.
    pub by_test: Vec<Tried>,
    pub gaps: Vec<MutantReport>,
    /// The mutants that there was no time for.
    pub untried: usize,
    pub notes: Vec<String>,
}

/// `record` is that of the whole suite, if it has been taken.
pub fn stage<'w>(
    context: Context<'_, 'w>,
    seats: Seats<'w>,
    record: Option<Record>,
    tests: &[RanTest<'_>],
    budget: Duration,
) -> Result<Mutated> {
    let mut stage = Stage {
        context,
        tests,
        found: Mutated::default(),
    };
    stage.found.by_test.resize_with(tests.len(), Tried::default);
    if budget.is_zero() || tests.is_empty() {
        return Ok(stage.found);
    }
    let note =
        match within_budget(
            context.workspace,
            seats.into_sessions(),
            Some(budget),
            |sessions| stage.run(sessions, record),
        ) {
            Ok(Completion::Finished) => None,
            Ok(Completion::OutOfTime) => {
                Some("The mutation stage ran out of time. Raise --budget to let it finish.".into())
            }
            Err(error) if context.monitor.cancel.is_cancelled() => return Err(error),
            Err(error) => {
                stage.found.by_test.iter_mut().for_each(|tried| {
                    _ = tried.noticed.obstacle.get_or_insert(format!("{error}."))
                });
                Some(format!("The mutation stage could not finish: {error}"))
            }
        };
    stage.found.notes.extend(note);
    Ok(stage.found)
}

struct Stage<'a, 'w> {
    context: Context<'a, 'w>,
    tests: &'a [RanTest<'a>],
    found: Mutated,
}

impl Stage<'_, '_> {
    fn run(&mut self, sessions: &mut [Session<'_>], record: Option<Record>) -> Result<()> {
        let sites = self.try_changed_tests(sessions)?;
        let of_change = self.sites_of(self.context.change.lines.keys());
        let of_change: Vec<_> = of_change
            .iter()
            .filter(|site| self.is_changed(site))
            .collect();
        let most_untried = self
            .found
            .by_test
            .iter()
            .map(Tried::left_for_lack_of_time)
            .max()
            .unwrap_or(0);
        self.found.untried = most_untried + of_change.len();
        if of_change.is_empty()
            && self
                .tests
                .iter()
                .all(|test| test.report.against == Against::Change)
        {
            return Ok(());
        }
        self.context.monitor.report("Running the whole suite", 0, 0);
        sessions
            .iter_mut()
            .try_for_each(|session| session.return_to(Hold::Started))?;
        let record = record.map_or_else(|| Record::take(sessions, None), Ok)?;
        if let [first, ..] = record.obstructed()[..] {
            self.found.untried = most_untried;
            let names = list(record.obstructed().iter().map(|trouble| &trouble.name));
            self.found.notes.push(format!(
                "Gaps were not looked for, because {names} could not run, and might notice any fault. {}",
                first.reason
            ));
            return Ok(());
        }
        self.find_gaps(sessions, &record, &of_change)?;
        self.compare_with_older_tests(sessions, &record, &sites)
    }

    fn sites_of<'a>(&self, files: impl Iterator<Item = &'a String>) -> Vec<Site> {
        let Context {
            workspace, change, ..
        } = self.context;
        let may_mutate = |file: &&String| {
            workspace.layout.may_mutate(workspace.listing, file)
                || (change.lines.contains_key(*file)
                    && !workspace.layout.is_code(workspace.listing, file))
        };
        site::read_all(workspace.listing, files.filter(may_mutate)).0
    }

    fn is_changed(&self, site: &Site) -> bool {
        self.context
            .change
            .lines
            .get(&site.file.path)
            .is_some_and(|lines| lines.contains(&site.mutant.line))
    }

    /// Tries each test that needs it on the mutants of the code that it runs. Returns those mutants.
    fn try_changed_tests(&mut self, sessions: &mut [Session<'_>]) -> Result<Vec<Site>> {
        let needs_trying = |test: &RanTest<'_>| {
            test.report.against == Against::Mutants || test.report.verdict.passes_both_ways()
        };
        let files: BTreeSet<_> = self
            .tests
            .iter()
            .filter(|test| needs_trying(test))
            .map(|test| test.report.file.clone())
            .collect();
        if files.is_empty() {
            return Ok(Vec::new());
        }
        self.context
            .monitor
            .report("Tracing the changed tests", 0, 0);
        let record = Record::take(sessions, Some(&files))?;
        let any_may_run = record.summary.shared.processes == Processes::Untraced
            || record.iter().any(|(_, test)| test.may_run_anything());
        let sites = self.sites_of(
            self.context
                .workspace
                .listing
                .files
                .iter()
                .filter(|file| any_may_run || record.has_run(file)),
        );

        let (mut positions, mut judging, mut beyond) = (Vec::new(), Vec::new(), Vec::new());
        for (position, test) in self
            .tests
            .iter()
            .enumerate()
            .filter(|(_, test)| needs_trying(test))
        {
            let Some(id) = record
                .find(&test.report.id)
                .filter(|&id| record[id].is_sound())
            else {
                self.found.by_test[position].noticed.obstacle =
                    Some("It does not pass when its file is run again.".into());
                continue;
            };
            // To show that such a test is hollow would take every mutant of the project.
            if record[id].may_run_anything() && test.report.against == Against::Change {
                continue;
            }
            let (own, others) = self.tasks_for(test, id, &record, &sites);
            positions.push((position, id));
            judging.push(own);
            beyond.push(others);
        }
        let tasks: Vec<_> = judging.into_iter().chain(beyond).collect();
        let results = noticing::try_each(sessions, &record, &sites, &tasks, self.context.monitor)?;
        let (judging, beyond) = results.split_at(positions.len());
        for (((position, id), noticed), beyond) in positions.into_iter().zip(judging).zip(beyond) {
            let is_code = |file: &String| !self.context.workspace.layout.is_test_file(file);
            let runs_code =
                record[id].may_run_anything() || record[id].trace.lines.keys().any(is_code);
            self.found.by_test[position] = Tried::new(noticed.clone(), beyond, runs_code);
        }
        Ok(sites)
    }

    /// The mutants that judge a test, and the others that it reaches, which only decide whether it is hollow.
    /// A test of a new name is judged on the changed lines alone.
    fn tasks_for(
        &self,
        test: &RanTest<'_>,
        id: TestId,
        record: &Record,
        sites: &[Site],
    ) -> (Task, Task) {
        let names = &test.selected.fingerprint.words;
        let reached = (0..sites.len())
            .map(MutantId)
            .filter(|mutant| sites[mutant.0].may_affect(id, names, record));
        let is_of_a_new_name = test.report.killed_by == Some(Cause::MissingName);
        let (judging, others) =
            reached.partition(|mutant| !is_of_a_new_name || self.is_changed(&sites[mutant.0]));
        let is_counted = test.report.against == Against::Mutants && !record[id].may_run_anything();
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

    fn find_gaps(
        &mut self,
        sessions: &mut [Session<'_>],
        record: &Record,
        sites: &[&Site],
    ) -> Result<()> {
        let job = Job {
            record,
            sites,
            without: BTreeSet::new(),
            shortcuts: Shortcuts::Take,
        };
        let results = engine::judge(sessions, job, self.context.monitor)?;
        self.found.notes.extend(notes_on_tests(record, &results));
        for (site, judged) in sites.iter().zip(results.judged) {
            self.found.untried -= usize::from(!matches!(judged, Judged::OutOfTime));
            let is_unknown = matches!(judged, Judged::Unknown(_));
            let report = MutantReport::new(site, judged);
            if is_unknown {
                self.found.notes.extend(
                    report
                        .reason
                        .map(|reason| format!("{}:{}: {reason}", report.file, report.line)),
                );
            } else if report.status.is_gap() {
                self.found.gaps.push(report);
            }
        }
        Ok(())
    }

    /// Finds out, for each test that mutants have judged, whether it notices any that the older tests miss.
    fn compare_with_older_tests(
        &mut self,
        sessions: &mut [Session<'_>],
        record: &Record,
        sites: &[Site],
    ) -> Result<()> {
        let judged_by_mutants = self
            .tests
            .iter()
            .zip(&mut self.found.by_test)
            .filter(|(test, _)| test.report.against == Against::Mutants);
        let tried: Vec<_> = judged_by_mutants.map(|(_, tried)| tried).collect();
        let noticed: BTreeSet<_> = tried
            .iter()
            .flat_map(|tried| tried.noticed.mutants.keys().copied())
            .collect();
        let job = Job {
            record,
            sites: &noticed
                .iter()
                .map(|mutant| &sites[mutant.0])
                .collect::<Vec<_>>(),
            without: self
                .tests
                .iter()
                .filter_map(|test| record.find(&test.report.id))
                .collect(),
            shortcuts: Shortcuts::Take,
        };
        let results = engine::judge(sessions, job, self.context.monitor)?;
        let statuses: std::collections::BTreeMap<_, _> = noticed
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
        Ok(())
    }
}
