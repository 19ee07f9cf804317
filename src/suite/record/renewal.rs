//! Brings an earlier record up to date, by running only the tests that an edit may have changed.

use std::collections::{BTreeSet, HashSet};

use super::survey::Surveys;
use super::{Record, Scope, Test, TestId};
use crate::common::error::Result;
use crate::judge::Evidence;
use crate::sandbox::project::protocol::{Item, Summary};
use crate::sandbox::results::{EVERYTHING, Lines, RANDOM};
use crate::suite::session::Session;
use crate::suite::sources::ProjectSources;
use crate::suite::threads::on_each;

/// A run can show that the tests now write other state, so that more of them must be run.
const MOST_RUNS: usize = 3;

pub enum Renewal {
    Done(Box<Renewed>),
    /// Only a run of the whole suite will do, for this reason.
    InDoubt(String),
}

pub struct Renewed {
    pub record: Record,
    /// The ids of the tests that may behave otherwise than before, those that have come or gone included.
    pub changed: HashSet<String>,
}

impl Test {
    /// Whether its outcome can be taken over without a run. A failure may have been bad luck.
    pub fn is_repeatable(&self) -> bool {
        self.is_sound() && !self.was_denied
    }

    /// The names under which later tests may see what it has done.
    pub fn leaves(&self) -> impl Iterator<Item = &str> {
        let names = self.trace.writes.iter().chain(&self.trace.caches);
        names.map(String::as_str)
    }

    fn ends_like(&self, other: &Self) -> bool {
        match (&self.evidence, &other.evidence) {
            (Evidence::Failed(one), Evidence::Failed(other)) => {
                one.error().split(':').next() == other.error().split(':').next()
            }
            (Evidence::Unknown(_), Evidence::Unknown(_)) => true,
            _ => self.is_sound() && other.is_sound(),
        }
    }
}

impl Record {
    /// Whether it can stand for a run of the same files, with no test run again.
    pub fn is_repeatable(&self) -> bool {
        self.unloadable.is_empty() && self.tests.iter().all(Test::is_repeatable)
    }

    /// A record that has been read back has none.
    pub fn with_scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// Lets `shift` move the lines of every trace.
    pub fn with_lines_moved(mut self, shift: impl Fn(&mut Lines)) -> Self {
        let traces = self.tests.iter_mut().map(|test| &mut test.trace);
        let traces = traces.chain(&mut self.summary.shared_after_loading);
        for trace in traces.chain([&mut self.summary.shared]) {
            shift(&mut trace.lines);
            shift(&mut trace.signatures_read);
            shift(&mut trace.code_read);
        }
        self.indexed()
    }

    /// Runs the `outdated` tests again, with those that they may affect and those that they may need.
    /// `expects_new_tests` says that the edit may have added some. The sessions are left as by [`Self::take`].
    pub fn renew(
        &self,
        sessions: &mut [Session<'_>],
        outdated: HashSet<String>,
        expects_new_tests: bool,
    ) -> Result<Renewal> {
        let workspace = sessions[0].workspace;
        let sources = ProjectSources::as_installed(workspace);
        let mut changed = outdated;
        self.add_those_affected(&mut changed);
        let mut needed = self.needed_for(&changed, expects_new_tests);
        for _ in 0..MOST_RUNS {
            let scope = Scope::new(workspace, None);
            let ids = self.tests.iter().map(|test| &test.item.id);
            let left_out: Vec<_> = ids.filter(|id| !needed.contains(*id)).collect();
            let surveys = Surveys::take_with(sessions, &scope, self.protocol, &left_out)?;
            let collected = surveys.plain.collection.items.clone();
            let part = Self::of(surveys, scope, &sources);
            if let Some(doubt) = self.doubt_about(&part, &collected, &changed, expects_new_tests) {
                return Ok(Renewal::InDoubt(doubt));
            }
            let new = collected.iter().filter(|it| self.find(&it.id).is_none());
            for item in new {
                changed.insert(item.id.clone());
                needed.insert(item.id.clone());
            }
            let record = self.completing(part, &collected, &changed);
            let known = (changed.len(), needed.len());
            record.add_those_affected(&mut changed);
            self.add_those_affected(&mut changed);
            needed.extend(record.needed_for(&changed, false));
            needed.extend(self.needed_for(&changed, false));
            if (changed.len(), needed.len()) == known {
                on_each(sessions, |session| session.warm_up(&record.warm))?;
                return Ok(Renewal::Done(Box::new(Renewed { record, changed })));
            }
        }
        let doubt = "each run of the outdated tests has led to more of them";
        Ok(Renewal::InDoubt(doubt.into()))
    }

    /// The names of the state that a test may depend on. It can change state without naming it, as when a
    /// library draws a random number for it. But where every test seems to draw, a plugin is seeding the
    /// generator anew for each.
    fn state_seen_by<'a>(&'a self) -> impl Fn(&'a Test) -> Box<dyn Iterator<Item = &'a str> + 'a> {
        let mut passed = self
            .tests
            .iter()
            .filter(|it| it.evidence == Evidence::Passed);
        let is_reseeded = passed.all(|test| test.trace.writes.contains(RANDOM));
        move |test| {
            let writes = test.trace.writes.iter();
            let writes = writes.filter(move |name| !is_reseeded || *name != RANDOM);
            let names = test.trace.reads.iter().chain(writes).map(String::as_str);
            Box::new(names.chain([EVERYTHING]))
        }
    }

    /// Adds the later tests that read what the `changed` ones write, and so on from those.
    pub fn add_those_affected(&self, changed: &mut HashSet<String>) {
        let (mut written, seen_by) = (BTreeSet::new(), self.state_seen_by());
        for test in &self.tests {
            let is_affected =
                || !written.is_empty() && seen_by(test).any(|it| written.contains(it));
            if changed.contains(&test.item.id) || is_affected() {
                changed.insert(test.item.id.clone());
                written.extend(test.leaves());
            }
        }
    }

    /// `tests`, the later ones that may see what those leave, and the earlier ones that any of them may need.
    pub fn bound_up_with(&self, tests: &BTreeSet<TestId>) -> BTreeSet<TestId> {
        // A shared fixture may keep its state where the record cannot see, as in a database.
        let share_a_fixture = tests.iter().any(|&it| self[it].item.shares_a_fixture);
        let mut affected: HashSet<_> = self
            .iter()
            .filter(|(id, test)| {
                tests.contains(id) || (share_a_fixture && test.item.shares_a_fixture)
            })
            .map(|(_, test)| test.item.id.clone())
            .collect();
        self.add_those_affected(&mut affected);
        let all = self.with_what_they_need(|test| affected.contains(&test.item.id));
        all.into_iter().filter_map(|id| self.find(id)).collect()
    }

    /// The tests to run for the `changed` ones. Nobody knows yet what a new test needs.
    fn needed_for(&self, changed: &HashSet<String>, expects_new_tests: bool) -> HashSet<String> {
        let needed = self.with_what_they_need(|test| {
            changed.contains(&test.item.id)
                || !test.is_repeatable()
                || (expects_new_tests && test.leaves().next().is_some())
        });
        needed.into_iter().cloned().collect()
    }

    /// The ids of the wanted tests, and of the earlier ones whose leftovers they may meet.
    pub fn with_what_they_need(&self, is_wanted: impl Fn(&Test) -> bool) -> HashSet<&String> {
        let (mut needed, mut seen) = (HashSet::new(), HashSet::new());
        let seen_by = self.state_seen_by();
        for test in self.tests.iter().rev() {
            if is_wanted(test) || test.leaves().any(|name| seen.contains(name)) {
                needed.insert(&test.item.id);
                seen.extend(seen_by(test));
            }
        }
        needed
    }

    /// Why a run of `part` of the `collected` tests cannot be joined with the rest of this record.
    fn doubt_about(
        &self,
        part: &Self,
        collected: &[Item],
        changed: &HashSet<String>,
        expects_new_tests: bool,
    ) -> Option<String> {
        if (&part.unloadable, part.starts_threads) != (&self.unloadable, self.starts_threads) {
            return Some("the tests do not load as they did".into());
        }
        let is_kept = |id: &&String| !changed.contains(*id) && self.find(id).is_some();
        let before = self.tests.iter().map(|test| &test.item.id);
        let now = collected.iter().map(|item| &item.id);
        let has_new = now.clone().any(|id| self.find(id).is_none());
        if !before.filter(is_kept).eq(now.filter(is_kept)) || (has_new && !expects_new_tests) {
            return Some("other tests are collected, or in another order".into());
        }
        // Only the whole suite can say whether a test fails for lack of an earlier one, or passes for that.
        let is_surprise = |item: &&Item| {
            let [old, new] = [self, part].map(|it| it.find(&item.id).map(|id| &it[id]));
            match (old, new) {
                (Some(old), Some(new)) => !old.ends_like(new),
                (None, Some(new)) => !new.is_sound(),
                (old, None) => old.is_none() || changed.contains(&item.id),
            }
        };
        if let Some(item) = collected.iter().find(is_surprise) {
            return Some(format!("{} has another outcome", item.id));
        }
        if part.ends_well != self.ends_well {
            return Some("the test run ends with another status".into());
        }
        // The shared lines of this record will stay, so each must still be run by something.
        let has_dropped_a_fixture = |test: &&Test| {
            test.trace.lines.iter().any(|(file, lines)| {
                let mut lines = lines.iter().map(|&line| line..=line);
                lines.any(|at| self.is_shared(file, at.clone()) && !part.is_shared(file, at))
            })
        };
        let mut redone = self.tests.iter().filter(|it| changed.contains(&it.item.id));
        let test = redone.find(|test| test.item.shares_a_fixture && has_dropped_a_fixture(test))?;
        Some(format!("{} has set up other fixtures", test.item.id))
    }

    /// `part`, with all else taken from this record.
    fn completing(&self, part: Self, collected: &[Item], changed: &HashSet<String>) -> Self {
        let test = |item: &Item| {
            let [old, new] = [self, &part].map(|it| it.find(&item.id).map(|id| &it[id]));
            let mut test = new.or(old)?.clone();
            // A test that was run only to set the scene has done work that others do for it in the suite.
            if let Some(old) = old.filter(|_| !changed.contains(&item.id)) {
                test.trace = old.trace.clone();
            }
            Some(test)
        };
        Self {
            tests: collected.iter().filter_map(test).collect(),
            summary: self.completing_summary(part.summary.clone(), changed),
            ..part
        }
        .indexed()
    }

    fn completing_summary(&self, mut new: Summary, changed: &HashSet<String>) -> Summary {
        let old = &self.summary;
        new.shared.add_uses(old.shared.clone());
        for (all, earlier) in [
            (&mut new.shared.signatures_read, &old.shared.signatures_read),
            (&mut new.shared.code_read, &old.shared.code_read),
        ] {
            for (file, lines) in earlier {
                all.entry(file.clone()).or_default().extend(lines);
            }
        }
        new.shared_after_loading = match (new.shared_after_loading, &old.shared_after_loading) {
            (Some(mut later), Some(earlier)) => {
                later.add_uses(earlier.clone());
                Some(later)
            }
            _ => None,
        };
        new.shared_time = new.shared_time.max(old.shared_time);
        new.memory_bytes = new.memory_bytes.max(old.memory_bytes);

        let kept = self
            .tests
            .iter()
            .filter(|it| !changed.contains(&it.item.id));
        let still_used = kept.flat_map(|it| &it.trace.files).chain(&old.shared.files);
        let still_used = still_used.filter(|file| old.files.contains(*file));
        new.files.extend(still_used.cloned());

        let loaded: HashSet<_> = new.modules.iter().map(|it| it.name.clone()).collect();
        let others = old.modules.iter().filter(|it| !loaded.contains(&it.name));
        new.modules.extend(others.cloned());
        let patterns = new.patterns.into_iter().chain(old.patterns.clone());
        new.patterns = BTreeSet::from_iter(patterns).into_iter().collect();
        new
    }

    /// Where a test of `earlier` is in this record.
    pub fn find_again(&self, earlier: &Self, test: TestId) -> Option<TestId> {
        self.find(&earlier.tests.get(test.0)?.item.id)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ids(names: &str) -> HashSet<String> {
        names.split_whitespace().map(str::to_owned).collect()
    }

    fn sample() -> Record {
        Record::sample(&[
            ("early", json!({"reads": ["A"]})),
            ("source", json!({"writes": ["A"]})),
            ("relay", json!({"reads": ["A"], "writes": ["B"]})),
            ("bystander", json!({"reads": ["C"]})),
            ("reader", json!({"reads": ["B"]})),
            ("filler", json!({"caches": ["*"]})),
            ("last", json!({})),
        ])
    }

    #[test]
    fn a_changed_test_affects_the_later_readers_of_what_it_leaves() {
        for (changed, affected) in [
            ("early", "early"),
            ("source", "source relay reader"),
            ("filler", "filler last"),
        ] {
            let mut changed = ids(changed);
            sample().add_those_affected(&mut changed);
            assert_eq!(changed, ids(affected));
        }
    }

    #[test]
    fn a_test_is_bound_up_with_its_readers_and_its_writers_and_no_other() {
        let record = sample();
        let relay = record.find("relay").into_iter().collect();
        let bound = record.bound_up_with(&relay);
        assert_eq!(record.names(bound), "source relay reader");
    }

    #[test]
    fn the_writers_of_what_it_reads_are_run_too_and_so_is_a_test_that_was_denied_something() {
        let mut record = sample();
        let needed = |record: &Record, changed| record.needed_for(&ids(changed), false);
        assert_eq!(needed(&record, "reader"), ids("source relay reader"));
        assert_eq!(needed(&record, "last"), ids("filler last"));
        assert_eq!(
            record.needed_for(&ids(""), true),
            ids("source relay filler")
        );
        record.tests[0].was_denied = true;
        assert_eq!(needed(&record, "bystander"), ids("early bystander"));
    }

    #[test]
    fn another_order_or_an_unexpected_test_is_a_doubt() {
        let record = Record::sample(&["a", "b", "c"].map(|id| (id, json!({}))));
        let part = Record::sample(&["c", "new"].map(|id| (id, json!({}))));
        let is_in_doubt = |collected: &str, expects_new_tests| {
            let item = |id: &str| Item {
                id: id.into(),
                ..Item::default()
            };
            let collected: Vec<_> = collected.split(' ').map(item).collect();
            let doubt = record.doubt_about(&part, &collected, &ids("c"), expects_new_tests);
            doubt.is_some()
        };
        assert!(!is_in_doubt("a b c", false));
        assert!(!is_in_doubt("a new b", true));
        assert!(is_in_doubt("a new b", false));
        assert!(is_in_doubt("b a c", false));
        assert!(is_in_doubt("a c", false));
    }
}
