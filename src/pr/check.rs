//! Collects a change's tests, picks those to judge, and runs them on both sides.

use std::collections::BTreeSet;
use std::time::Duration;

use super::change::{self, Change};
use super::compare::Comparison;
use super::report::{Against, Report, Skipped, TestReport};
use super::rules::Circumstances;
use super::selection::{self, Selected};
use super::side::Tests;
use super::suite::Suite;
use crate::common::error::Result;
use crate::common::monitor::Monitor;
use crate::common::text::{brief, list};
use crate::judge::evidence::function_of;
use crate::judge::verdict::{Cause, Finding, Outcome, Record, Verdict};
use crate::project::copy::Overlay;
use crate::project::workspace::Workspace;
use crate::python::chance::{self, Chance};
use crate::python::{self, changes, statements_in_scope};
use crate::sandbox::project::protocol::Item;
use crate::suite::session::{Session, on_each};
use crate::suite::transcript::Transcript;

pub struct Check<'a> {
    pub workspace: &'a Workspace<'a>,
    pub change: &'a Change,
    pub monitor: &'a Monitor,
    pub budget: Duration,
}

impl Check<'_> {
    pub fn run(
        &self,
        files: BTreeSet<String>,
        (old_suite, new_suite): &(Suite, Suite),
        report: &mut Report,
    ) -> Result<Circumstances> {
        let Self {
            workspace,
            change,
            monitor,
            ..
        } = *self;
        let (added_names, removed_names) = change.names(workspace.listing);
        let old_tests = Tests::new(workspace, old_suite, Some(&files), removed_names);
        let new_tests = Tests::new(workspace, new_suite, Some(&files), added_names);
        let mut sessions = [Session::new(workspace, 1)?, Session::new(workspace, 2)?];

        monitor.report("Collecting the tests", 0, 0);
        let all_undone = change
            .tests
            .clone()
            .into_iter()
            .chain(change.rest.clone())
            .collect();
        let only_modules_changed = files
            .iter()
            .all(|file| change.tests.contains_key(file) && workspace.layout.is_test_module(file));
        let needs_old = !only_modules_changed || !new_suite.extends(old_suite);
        let mut loaded = on_each(&mut sessions, |index, session| match index {
            0 if needs_old => old_tests.collect(session, &all_undone),
            _ => new_tests.collect(session, &Overlay::new()),
        })?;
        let collection = loaded[1]
            .collection
            .clone()
            .ok_or_else(|| loaded[1].why_not_collected())?;
        // Today's tests can stand in for the old ones, read against the old files, unless those are not plain functions.
        let is_unusual = |item: &Item| {
            let is_foreign = |(file, name): &(String, String)| {
                name.contains('<') || !workspace.layout.is_test_file(file)
            };
            item.function.is_none() || item.function.iter().chain(&item.classes).any(is_foreign)
        };
        let mut old = if needs_old {
            std::mem::take(&mut loaded[0])
        } else {
            Transcript::default()
        };
        if !needs_old && collection.items.iter().any(is_unusual) {
            (old, loaded[0]) = (
                old_tests.collect(&mut sessions[0], &all_undone)?,
                Transcript::default(),
            );
        }
        self.report_files(&new_tests, (&old, &loaded[1]), report);
        let is_missed = |item: &&Item| {
            old.collection.is_none() || old.uncollectable.iter().any(|(file, _)| *file == item.file)
        };
        let stand_ins = collection
            .items
            .iter()
            .filter(is_missed)
            .filter(|item| old_suite.defines(item));
        let old_items: Vec<_> = old
            .collection
            .iter()
            .flat_map(|it| &it.items)
            .chain(stand_ins)
            .cloned()
            .collect();
        let data: Vec<_> = change
            .tests
            .keys()
            .filter(|path| !path.ends_with(".py") && !workspace.layout.is_settings(path))
            .collect();
        let selection = selection::select(
            (old_suite, &old_items),
            (new_suite, &collection.items),
            &data,
        );

        monitor.report("Running the changed tests", 0, 0);
        let of_code = self.chance_in_the_change();
        let judged = selection
            .tests
            .iter()
            .map(|test| (&test.item, test.makeup.chance.max(of_code)))
            .collect();
        let undo = Some(&change.rest).filter(|rest| !rest.is_empty());
        let records = Comparison {
            tests: &new_tests,
            undo,
            collected: &collection.items,
            judged,
        }
        .conduct(&mut sessions, loaded)?;

        let code_changed = !change.code.is_empty() || !change.compiled.is_empty();
        let mut circumstances = Circumstances {
            code_changed,
            claims_a_fix: change.claims_a_fix,
            dependencies_changed: !change.dependencies.is_empty(),
            doctests_changed: change.touches_doctests(workspace.listing),
            settings_changed: change
                .tests
                .keys()
                .any(|path| workspace.layout.is_settings(path)),
            ..Default::default()
        };
        let mut ran = Vec::new();
        for (test, record) in selection.tests.iter().zip(&records) {
            match record
                .skipped
                .clone()
                .filter(|_| record.with_fix.is_none() && !record.tally.is_spoiled())
            {
                Some(reason) => {
                    circumstances.skipped_a_new_test |= test.is_new;
                    report.skipped.push(Skipped {
                        id: test.item.id.clone(),
                        file: test.item.file.clone(),
                        line: test.makeup.line.unwrap_or(1),
                        reason,
                    });
                }
                None => {
                    circumstances.skipped_a_new_test |=
                        test.is_new && undo.is_some() && record.skipped_without_fix;
                    ran.push((test, self.describe(test, record)));
                }
            }
        }
        circumstances.skipped_a_new_test |= report.skipped.iter().any(|it| it.id == it.file);
        let is_open = ran
            .iter()
            .all(|(_, test)| test.verdict != Verdict::Killed && !test.new);
        if code_changed && is_open && !selection.replaced.is_empty() {
            monitor.report("Running their old versions", 0, 0);
            let replaced: Vec<_> = selection.replaced.iter().collect();
            // On the base first, since a test that failed there already was not loosened.
            let [on_new, on_old] = [&change.tests, &all_undone];
            let sides = on_each(&mut sessions, |index, session| {
                old_tests.run(
                    session,
                    [on_new, on_old][index],
                    (&replaced, &old_items),
                    None,
                    None,
                )
            })?;
            let is_loosened = |item: &&&Item| match [0, 1]
                .map(|side| sides[side].seen.get(&item.id).map(|seen| &seen.outcome))
            {
                [Some(Outcome::Failed(failure)), Some(Outcome::Passed)] => {
                    failure.cause != Cause::MissingName
                }
                _ => false,
            };
            let functions: BTreeSet<_> = replaced
                .iter()
                .filter(is_loosened)
                .map(|item| function_of(&item.id).to_owned())
                .collect();
            circumstances.loosened = functions.into_iter().collect();
        }
        self.against_mutants(sessions.into(), &mut ran, report, &mut circumstances.notes)?;
        report.tests.extend(ran.into_iter().map(|(_, test)| test));
        Ok(circumstances)
    }

    /// Lists the changed test files that skip themselves whole or cannot be collected.
    fn report_files(
        &self,
        tests: &Tests<'_>,
        (old, new): (&Transcript, &Transcript),
        report: &mut Report,
    ) {
        let is_changed = |file: &String| self.change.tests.contains_key(file);
        for (id, reason) in new.collection.iter().flat_map(|it| &it.skipped) {
            let file = self.change.tests.keys().find(|file| file.ends_with(id));
            report.skipped.extend(file.map(|file| Skipped {
                id: file.clone(),
                file: file.clone(),
                line: 1,
                reason: brief(reason.trim_start_matches("Skipped: "), 200),
            }));
        }
        for (file, error) in &new.uncollectable {
            if is_changed(file) || old.uncollectable.iter().all(|(known, _)| known != file) {
                let problem = format!(
                    "The file cannot be collected: {}{}.",
                    brief(&error.head().summary(), 300),
                    error.place(tests)
                );
                let (verdict, reason) = error
                    .obstacle(tests)
                    .map_or((Verdict::BrokenTest, problem), |why| {
                        (Verdict::Rejected, why)
                    });
                let line = error
                    .places
                    .iter()
                    .rfind(|(place, _)| place == file)
                    .map_or(1, |(_, line)| *line);
                report.tests.push(TestReport {
                    with_fix: Some(false),
                    new: true,
                    ..TestReport::new(file, file, line, verdict, reason)
                });
            }
        }
    }

    /// The part that chance may play in the functions that the change touches.
    fn chance_in_the_change(&self) -> Chance {
        let of_file = |(path, old): (&String, &Option<_>)| {
            let (old, new) = (
                change::text_of(old.as_ref()).unwrap_or_default(),
                self.workspace.listing.read_text(path).unwrap_or_default(),
            );
            [(&old, &new), (&new, &old)].map(|(text, other)| {
                let changed = changes::changed_lines(other, text);
                let of_module = |module: &python::Module<'_>| {
                    let statements = statements_in_scope(module.body).into_iter();
                    let members = statements.flat_map(|it| {
                        it.as_class_def_stmt()
                            .map_or(std::slice::from_ref(it), |class| &class.body)
                    });
                    let touched =
                        members.filter(|it| changed.range(module.lines(it)).next().is_some());
                    touched
                        .map(|it| chance::of(std::slice::from_ref(it), &self.workspace.policy.luck))
                        .max()
                };
                python::with_module(text, of_module).ok().flatten()
            })
        };
        self.change
            .rest
            .iter()
            .filter(|(path, _)| self.change.code.contains(*path) && path.ends_with(".py"))
            .flat_map(of_file)
            .flatten()
            .max()
            .unwrap_or_default()
    }

    fn describe(&self, test: &Selected, record: &Record) -> TestReport {
        let finding = record.tally.finding();
        let passes_both_ways = matches!(finding, Finding::PassesBothWays | Finding::NoAssertions);
        let lasting = match (&self.change.compiled[..], self.change.code.is_empty()) {
            ([], true) => &self.change.dependencies[..],
            (compiled, _) => compiled,
        };
        let (verdict, reason) = match passes_both_ways && !lasting.is_empty() {
            true => (
                Verdict::Rejected,
                format!(
                    "It passes, but the change to {} cannot be undone by copying files, so there is nothing to compare with.",
                    list(lasting)
                ),
            ),
            false => (finding.verdict(), record.explain("change")),
        };
        let needs_mutants = finding.killed_by() == Some(Cause::MissingName)
            || (verdict > Verdict::Killed && self.change.code.is_empty());
        TestReport {
            against: if needs_mutants {
                Against::Mutants
            } else {
                Against::Change
            },
            killed_by: finding.killed_by(),
            with_fix: record.with_fix,
            without_fix: record.without_fix,
            assertions_run: record.tally.assertions,
            rounds: record.tally.rounds,
            new: test.is_new,
            ..TestReport::new(
                &test.item.id,
                &test.item.file,
                test.makeup.line.unwrap_or(1),
                verdict,
                reason,
            )
        }
    }
}
