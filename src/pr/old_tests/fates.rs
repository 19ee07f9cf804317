//! Says what has become of each old test that does not pass on the new code.

use super::excuses::Excuses;
use super::fallen::{self, Fallen, Why};
use super::successors::{self, Successor};
use super::{Casualty, Fate, Revision, Silencing, Suspects};
use crate::common::error::Result;
use crate::judge::{Conclusion, Tally};
use crate::pr::Context;
use crate::pr::change::Stranded;
use crate::pr::compare::Described;
use crate::pr::select::{Selection, Versions};
use crate::project::paths::{file_name, is_beneath, parent};
use crate::sandbox::project::protocol::Item;
use crate::suite::comparison::Seats;

pub(super) fn find(
    context: Context<'_, '_>,
    seats: &mut Seats<'_>,
    selection: &Selection,
    changed: &Described<'_>,
    suspects: &Suspects,
) -> Result<Vec<Casualty>> {
    if suspects.files.is_empty() {
        return Ok(Vec::new());
    }
    let versions = Versions::read(context, suspects.files.clone());
    let old_items = seats.first.collect(
        &versions.old_tests(context),
        &context.change.all_undone(),
        "the old tests that fail on the new code",
    )?;
    let judged = fallen::judge(context, seats, selection, &versions, &old_items, suspects)?;
    let fates = Fates::new(context, selection, &versions);
    let (unchanged, edited): (Vec<_>, Vec<_>) = judged
        .iter()
        .filter_map(|(test, tally)| Fallen::of(test, tally))
        .filter(|it| it.why != Why::WasFailing || selection.replaces(&it.test.id))
        .partition(|it| fates.is_unchanged(it.test));

    let mut casualties: Vec<_> = unchanged
        .iter()
        .map(|it| fates.casualty(it.test, &it.failure, Fate::Regression))
        .chain(
            judged
                .iter()
                .filter_map(|(test, tally)| fates.of_obstructed(test, tally)),
        )
        .collect();
    let successors = successors::find(context, seats, selection, changed, &edited)?;
    let mut excuses = Excuses::new(context, &versions, &old_items, selection);
    for old in &edited {
        let successor = successors.get(&old.test.id);
        let Some(casualty) = fates.of_edited(old, successor) else {
            continue;
        };
        if let Fate::Weakened(silencing) = &casualty.fate {
            excuses.consider(old.test, silencing, successor.map(|it| &it.test));
        }
        casualties.push(casualty);
    }
    let mut excused = excuses.find(seats, &changed.ran)?;
    for casualty in &mut casualties {
        if let Some(revision) = excused.remove(&casualty.id) {
            casualty.fate = Fate::Expectation(revision);
        }
    }
    Ok(casualties)
}

struct Fates<'a, 'w> {
    context: Context<'a, 'w>,
    selection: &'a Selection,
    /// Of the suspects' files.
    versions: &'a Versions,
    stranded: Vec<Stranded>,
}

impl<'a, 'w> Fates<'a, 'w> {
    fn new(context: Context<'a, 'w>, selection: &'a Selection, versions: &'a Versions) -> Self {
        let workspace = context.workspace;
        Self {
            context,
            selection,
            versions,
            stranded: context
                .change
                .stranded_uses(workspace.listing, workspace.layout),
        }
    }

    /// If neither its file nor any setting has changed, the old test is today's test.
    fn is_unchanged(&self, test: &Item) -> bool {
        let mut changed = self.context.change.tests.keys();
        !changed.any(|path| self.context.workspace.layout.is_settings(path))
            && !self.selection.versions.files.contains(&test.file)
    }

    /// It is placed at the old version.
    fn casualty(&self, test: &Item, failure: &str, fate: Fate) -> Casualty {
        Casualty {
            id: test.id.clone(),
            file: test.file.clone(),
            line: self.versions.old.fingerprint(test).line.unwrap_or(1),
            failure: failure.to_owned(),
            fate,
        }
    }

    fn of_obstructed(&self, test: &Item, tally: &Tally) -> Option<Casualty> {
        match tally.conclusion() {
            Conclusion::Unknown(why) if tally.control.passed() == Some(true) => {
                Some(self.casualty(test, "it does not pass", Fate::Unknown(why.into())))
            }
            _ => None,
        }
    }

    fn of_edited(&self, old: &Fallen<'_>, successor: Option<&Successor>) -> Option<Casualty> {
        let fate = match (self.of_successor(old.test, successor), old.why) {
            (Some(Fate::Weakened(silencing)), Why::WasFailing) => Fate::StillWrong(silencing),
            (_, Why::WasFailing) => return None,
            (Some(Fate::Regression), _) => Fate::Regression,
            (fate, Why::Behaviour) => fate?,
            (_, Why::Interface) => Fate::StillNeeded(self.stranded_name_in(old.test)?.clone()),
        };
        let mut casualty = self.casualty(old.test, &old.failure, fate);
        if let Some(Successor { test, line, tally }) = successor {
            (casualty.file, casualty.line) = (test.file.clone(), *line);
            // The old version may fail only in a set-up that has since been mended.
            if let Conclusion::FailsOnControl(today) = tally.conclusion() {
                casualty.failure = today.clause().to_owned();
            }
        }
        Some(casualty)
    }

    /// `None` if another finding already covers today's version, or it is flaky.
    fn of_successor(&self, old: &Item, successor: Option<&Successor>) -> Option<Fate> {
        let Some(Successor { test, tally, .. }) = successor else {
            return Some(Fate::Weakened(Silencing::Deleted));
        };
        let has_a_verdict = self.selection.judges(&test.id);
        match (tally.conclusion(), &tally.control.skipped) {
            (Conclusion::FailsOnControl(_), _) => (!has_a_verdict).then_some(Fate::Regression),
            (Conclusion::Unknown(why), _) => (!has_a_verdict).then(|| Fate::Unknown(why.into())),
            (Conclusion::FlakyOnControl(_) | Conclusion::FlakyOnVariant, _) => None,
            (Conclusion::Killed(_), _) => Some(Fate::Expectation(Revision::ExpectedValue)),
            (_, Some(why)) => Some(Fate::Weakened(Silencing::NotRun(why.clone()))),
            (_, None) => Some(Fate::Weakened(Silencing::Loosened {
                through: self.changed_surroundings(old),
            })),
        }
    }

    fn stranded_name_in(&self, test: &Item) -> Option<&Stranded> {
        let words = self.versions.old.fingerprint(test).words;
        self.stranded.iter().find(|it| words.contains(&it.name))
    }

    /// The changed conftests, settings, helpers and data that may bear on a test whose own file is as it was.
    fn changed_surroundings(&self, test: &Item) -> Vec<String> {
        let changed = &self.context.change.tests;
        if changed.contains_key(&test.file) {
            return Vec::new();
        }
        let bears_on_it = |path: &&String| match file_name(path) {
            "conftest.py" => is_beneath(&test.file, parent(path)),
            _ => {
                self.versions.new.imports(path)
                    || !self.context.workspace.layout.is_test_module(path)
            }
        };
        changed.keys().filter(bears_on_it).cloned().collect()
    }
}
