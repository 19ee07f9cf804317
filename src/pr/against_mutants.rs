//! The mutation stage of `pr`: tests that the base cannot judge, hollow tests, and gaps.

use std::collections::{BTreeSet, HashSet};

use super::check::Check;
use super::report::{Against, MutantTally, Report, TestReport};
use super::selection::Selected;
use crate::common::error::Result;
use crate::common::text::count;
use crate::judge::verdict::{Cause, Verdict};
use crate::mutation::baseline::{Baseline, Test};
use crate::mutation::noticing::{self, Noticed, Trial};
use crate::mutation::site::{self, Site};
use crate::mutation::{self, MutantReport, Status, within_budget};
use crate::suite::session::Session;

type Ran<'a> = [(&'a Selected, TestReport)];

impl<'a> Check<'a> {
    pub(super) fn against_mutants(
        &self,
        mut sessions: Vec<Session<'a>>,
        ran: &mut Ran<'_>,
        report: &mut Report,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let mut noticed: Vec<_> = ran.iter().map(|_| None).collect();
        let mut catches_new = vec![None; ran.len()];
        if !self.budget.is_zero() && !ran.is_empty() {
            let workspace = self.workspace;
            sessions.iter_mut().for_each(|session| session.reseed(1));
            let files = workspace
                .listing
                .files
                .iter()
                .filter(|file| workspace.layout.may_mutate(workspace.listing, file));
            let finished = within_budget(workspace, sessions, Some(self.budget), |sessions| {
                let changed = &self.change.lines;
                let is_changed = |site: &&Site| {
                    changed
                        .get(&site.file.path)
                        .is_some_and(|lines| lines.contains(&site.mutant.line))
                };
                let sites = self.judge_each(sessions, files, &is_changed, ran, &mut noticed)?;
                let of_change = site::read_all(
                    workspace.listing,
                    changed
                        .keys()
                        .filter(|file| workspace.layout.may_mutate(workspace.listing, file)),
                )
                .0;
                let of_change: Vec<_> = of_change.iter().filter(is_changed).collect();
                report.untried = of_change.len()
                    + noticed
                        .iter()
                        .flatten()
                        .map(|it: &Noticed| it.untried)
                        .max()
                        .unwrap_or(0);
                if of_change.is_empty()
                    && ran.iter().all(|(_, test)| test.against == Against::Change)
                {
                    return Ok(());
                }
                self.monitor.report("Running the whole suite", 0, 0);
                let whole = Baseline::take(sessions, None)?;
                if !whole.failures.is_empty() {
                    notes.push(format!(
                        "{} of the suite did not pass in the sandbox, and had no part in the search for gaps.",
                        count(whole.failures.len(), "test")
                    ));
                }
                let statuses = mutation::judge(sessions, &whole, &of_change, self.monitor)?;
                report.untried -= statuses
                    .iter()
                    .filter(|it| it.status != Status::Untried)
                    .count();
                let reports = of_change
                    .iter()
                    .zip(statuses)
                    .map(|(site, judged)| MutantReport::new(site, judged));
                report.gaps = reports.filter(|it| it.status.is_gap()).collect();
                self.compare_with_older_tests(
                    sessions,
                    whole,
                    &sites,
                    (ran, &noticed),
                    &mut catches_new,
                )
            });
            match finished {
                Err(error) if self.monitor.cancel.is_cancelled() => return Err(error),
                Err(error) => notes.push(format!("The mutation stage could not finish: {error}")),
                Ok(None) => notes.push(
                    "The mutation stage ran out of time. Raise --budget to let it finish.".into(),
                ),
                Ok(Some(())) => {}
            }
        }
        for (((_, test), noticed), catches_new) in ran.iter_mut().zip(noticed).zip(catches_new) {
            revise(test, noticed, catches_new);
        }
        Ok(())
    }

    /// Tries each test that needs it on the mutants of the code that it runs. Returns those mutants.
    fn judge_each<'b>(
        &self,
        sessions: &mut [Session<'a>],
        files: impl Iterator<Item = &'b String>,
        is_changed: &dyn Fn(&&Site) -> bool,
        ran: &Ran<'_>,
        noticed: &mut [Option<Noticed>],
    ) -> Result<Vec<Site>> {
        let needs_trying =
            |test: &TestReport| test.against == Against::Mutants || test.verdict > Verdict::Killed;
        let open: Vec<_> = (0..ran.len())
            .filter(|&index| needs_trying(&ran[index].1))
            .collect();
        if open.is_empty() {
            return Ok(Vec::new());
        }
        self.monitor.report("Tracing the changed tests", 0, 0);
        let test_files: BTreeSet<_> = open
            .iter()
            .map(|&index| ran[index].1.file.clone())
            .collect();
        let baseline = Baseline::take(sessions, Some(&test_files))?;
        // Another process could run any of the code.
        let (sites, _) = site::read_all(
            self.workspace.listing,
            files.filter(|file| baseline.spawns() || baseline.has_run(file)),
        );
        let mut trials = Vec::new();
        for index in open {
            let (selected, test) = &ran[index];
            let Some(position) = baseline.position(&test.id) else {
                continue;
            };
            let Test { spawned, lines, .. } = &baseline.tests[position];
            // To show that such a test is hollow would take every mutant of the project.
            if *spawned && test.against == Against::Change {
                continue;
            }
            let runs_code = *spawned
                || lines
                    .keys()
                    .any(|file| !self.workspace.layout.is_test_file(file));
            let trial = |mutants, one_is_enough| Trial {
                test: position,
                mutants,
                one_is_enough,
                runs_code,
            };
            let reached = (0..sites.len()).filter(|&at| {
                *spawned || baseline.may_reach(position, &sites[at], &selected.makeup.words)
            });
            // A test of a new name is judged on the changed lines. The others only decide whether it is hollow.
            let (judging, others) = reached.partition(|&at| {
                test.killed_by != Some(Cause::MissingName) || is_changed(&&sites[at])
            });
            trials.extend([
                (
                    index,
                    trial(judging, *spawned || test.against == Against::Change),
                ),
                (index, trial(others, true)),
            ]);
        }
        let (indices, trials): (Vec<_>, Vec<_>) = trials.into_iter().unzip();
        let results = noticing::try_each(sessions, &baseline, &sites, &trials, self.monitor)?;
        for (index, [judging, others]) in indices.into_iter().step_by(2).zip(results.as_chunks().0)
        {
            noticed[index] = Some(Noticed {
                may_notice_others: !others.mutants.is_empty() || others.untried > 0,
                ..judging.clone()
            });
        }
        Ok(sites)
    }

    fn compare_with_older_tests(
        &self,
        sessions: &mut [Session<'a>],
        whole: Baseline,
        sites: &[Site],
        (ran, noticed): (&Ran<'_>, &[Option<Noticed>]),
        catches_new: &mut [Option<bool>],
    ) -> Result<()> {
        let of_test = |index: usize| {
            noticed[index]
                .iter()
                .filter(move |_| ran[index].1.against == Against::Mutants)
                .flat_map(|it| it.mutants.keys().copied())
        };
        let wanted: Vec<_> = (0..ran.len())
            .flat_map(of_test)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let judged: HashSet<_> = ran.iter().map(|(_, test)| test.id.as_str()).collect();
        let older = whole.without(&judged);
        let statuses = mutation::judge(
            sessions,
            &older,
            &wanted.iter().map(|&at| &sites[at]).collect::<Vec<_>>(),
            self.monitor,
        )?;
        for (index, answer) in catches_new.iter_mut().enumerate() {
            let mut own = of_test(index)
                .filter_map(|at| wanted.binary_search(&at).ok())
                .map(|at| statuses[at].status);
            let is_known = own.clone().all(|status| status != Status::Untried);
            *answer = if own.any(Status::is_gap) {
                Some(true)
            } else {
                is_known.then_some(false)
            };
        }
        Ok(())
    }
}

/// Brings a test's result into line with what the mutants showed, if any were tried.
fn revise(test: &mut TestReport, noticed: Option<Noticed>, catches_new: Option<bool>) {
    let noticed = noticed.unwrap_or(Noticed {
        untried: 1,
        runs_code: true,
        ..Noticed::default()
    });
    let (caught, tried) = (noticed.mutants.len(), noticed.tried);
    let is_complete = caught == 0 && noticed.untried == 0;
    let failed_on_base = test.verdict == Verdict::Killed;
    if test.against == Against::Change
        || (failed_on_base && caught == 0 && (tried == 0 || !is_complete))
    {
        test.weak = test.against == Against::Mutants;
        test.against = Against::Change;
    } else {
        let strongest = noticed.mutants.values().copied().min();
        let only_by_crashing = strongest.is_some_and(|cause| cause != Cause::Assertion);
        test.mutants = Some(MutantTally {
            noticed: caught,
            tried,
            only_by_crashing,
            catches_new: catches_new.filter(|_| caught > 0),
        });
        test.killed_by = strongest;
        let passive = if test.assertions_run == 0 {
            Verdict::NoAssertions
        } else {
            Verdict::Decorative
        };
        (test.verdict, test.reason) = match (caught, is_complete) {
            (1.., _) => {
                let how = if only_by_crashing {
                    ", but only by crashing"
                } else {
                    ""
                };
                let novelty = catches_new.map_or("", |is_new| {
                    if is_new {
                        " The older tests miss some of those."
                    } else {
                        " The older tests notice those too."
                    }
                });
                (
                    Verdict::Killed,
                    format!(
                        "Notices {caught} of {} of the code that it runs{how}.{novelty}",
                        count(tried, "mutant")
                    ),
                )
            }
            (0, true) if tried == 0 => (
                passive,
                "The code that it runs has no mutant to try it on.".into(),
            ),
            (0, true) => (
                passive,
                format!(
                    "Needs a name that the change adds, but notices no fault in the changed lines ({tried} tried)."
                ),
            ),
            (0, false) => (
                Verdict::Rejected,
                format!(
                    "Only mutants can judge it, and not all could be tried (it noticed none of {tried}). Raise --budget."
                ),
            ),
        };
    }
    test.hollow = test.verdict > Verdict::Killed
        && is_complete
        && !noticed.may_notice_others
        && (tried > 0 || !noticed.runs_code);
    if test.hollow {
        test.reason = match noticed.runs_code {
            true => "Is hollow: it notices no fault put into the code that it runs. Assert on what that code returns or does.".into(),
            false => "Is hollow: it runs none of the project's code. Call the code, and assert on the result.".into(),
        };
    }
}
