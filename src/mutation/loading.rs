//! Finds the tests that can notice a mutant which acts on import.
//!
//! The runner describes every global of the project once the tests are collected, with the mutant and without.
//! If nothing else differs, then a test can notice the mutant only by running it, or by reading a global
//! that leads to a difference.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::site::Site;
use crate::judge::rows::function_of;
use crate::sandbox::project::leftovers::{Global, Loaded};
use crate::sandbox::results::{ANY_FILE, Processes, Trace, has_any};
use crate::suite::record::{Record, Test, TestId};

/// Python or a test framework reads a global whose name starts like this, with no code of the project's naming it.
const READ_UNASKED: [&str; 8] = [
    "pytest",
    "collect_ignore",
    "load_tests",
    "__doc__",
    "__test__",
    "__path__",
    "__getattr__",
    "__dir__",
];
/// Code that uses one of these names can get at a global without its name, and without asking its module.
const WAYS_AROUND: [&str; 6] = [
    "globals",
    "__globals__",
    "f_globals",
    "__subclasses__",
    "get_objects",
    "get_referrers",
];

/// The globals that lead to something which a mutant has changed.
#[derive(Debug, Default)]
pub struct Affected {
    /// Their names, by file.
    names: BTreeMap<String, BTreeSet<String>>,
    /// Their positions in the description with the mutant.
    positions: BTreeSet<usize>,
    /// One of them has come to share an object with another global, so a write through either reaches both.
    shares_more: bool,
}

/// Why no description of the loading could settle `site`, if the record shows that already.
pub fn doubt_beforehand(site: &Site, record: &Record) -> Option<&'static str> {
    let shared = &record.summary.shared;
    let Some(later) = &record.summary.shared_after_loading else {
        return Some("it acts on import, and not every module could be watched");
    };
    if record.starts_threads || shared.processes != Processes::None {
        Some("it acts on import, where a thread or a process starts")
    } else if has_any(&later.lines, &site.file.path, site.acting_lines()) {
        Some("it runs in a shared fixture, or as the session ends")
    } else if site.is_taken_as_data(record) {
        Some("its source or its code is taken as data")
    } else {
        None
    }
}

impl Affected {
    /// The error says why the mutant's effect may go beyond any globals.
    pub fn by(site: &Site, mutated: &Loaded, usual: &Loaded) -> Result<Self, String> {
        if let Some(doubt) = mutated.doubt.as_ref().or(usual.doubt.as_ref()) {
            return Err(doubt.clone());
        } else if mutated.tests != usual.tests {
            return Err("other tests are collected".into());
        } else if mutated.rest != usual.rest {
            return Err("loading leaves a library, a file or a setting in another state".into());
        }
        let affected = Self::between(&mutated.globals, &usual.globals);
        let reported = &mutated.names_for_the_framework | &usual.names_for_the_framework;
        let is_read_unasked = |name: &str| READ_UNASKED.iter().any(|it| name.starts_with(it));
        let is_for_the_framework = |name: &&str| is_read_unasked(name) || reported.contains(*name);
        let own_names = site.mutant.scope.split('.');
        if let Some(name) = (affected.all_names().chain(own_names)).find(is_for_the_framework) {
            return Err(format!("`{name}` may bear on the test framework"));
        }
        Ok(affected)
    }

    fn between(mutated: &[Global], usual: &[Global]) -> Self {
        let (ours, theirs) = (Graph::of(mutated), Graph::of(usual));
        let mut differing: BTreeSet<Key<'_>> = ours.differences_from(&theirs);
        differing.extend(theirs.differences_from(&ours));
        let keys = &ours.leading_to(&differing) | &theirs.leading_to(&differing);
        let mut affected = Self {
            shares_more: differing.iter().any(|&it| ours.leads_further(it, &theirs)),
            ..Self::default()
        };
        for global in mutated.iter().chain(usual) {
            if keys.contains(&key(global)) {
                let of_file = affected.names.entry(global.file.clone()).or_default();
                of_file.insert(global.name.clone());
            }
        }
        let positions = keys.iter().filter_map(|key| ours.positions.get(key));
        affected.positions = positions.copied().collect();
        affected
    }

    pub fn all_names(&self) -> impl Iterator<Item = &str> {
        self.names.values().flatten().map(String::as_str)
    }

    /// `positions` are in the description with the mutant.
    pub fn has_any_of(&self, positions: &BTreeSet<usize>) -> bool {
        !self.positions.is_disjoint(positions)
    }

    /// The tests that may read one of them, or write to it. `None` if what all tests share does.
    pub fn users(&self, record: &Record) -> Option<BTreeSet<TestId>> {
        if self.is_read_by(record.summary.shared_after_loading.as_ref()?) {
            return None;
        }
        let may_write = |test: &Test| self.shares_more && test.leaves_state();
        let uses =
            |test: &Test| self.is_read_by(&test.trace) || self.holds(test) || may_write(test);
        let users = record.iter().filter(|(_, test)| uses(test));
        Some(users.map(|(id, _)| id).collect())
    }

    fn is_read_by(&self, trace: &Trace) -> bool {
        let is_read = |file: &String, names: &BTreeSet<String>| {
            let from_outside = [file.as_str(), ANY_FILE].map(|it| trace.globals_read.get(it));
            let is_read_from_outside = from_outside
                .into_iter()
                .flatten()
                .any(|read| read.contains("__dict__") || !read.is_disjoint(names));
            is_read_from_outside
                || (trace.lines.contains_key(file) && !trace.reads.is_disjoint(names))
        };
        // What a forked process reads is not reported.
        let is_unknown = trace.processes != Processes::None
            || WAYS_AROUND.iter().any(|name| trace.reads.contains(*name));
        let mut files = self.names.iter();
        files.any(|(file, names)| is_unknown || is_read(file, names))
    }

    /// Whether the test itself is one of them, with its marks and its rows. A skipped test has read nothing.
    fn holds(&self, test: &Test) -> bool {
        let mut parts = function_of(&test.item.id).split([':', '.']);
        let of_its_file = self.names.get(&test.item.file);
        of_its_file.is_some_and(|names| parts.any(|part| names.contains(part)))
    }
}

/// A global's module and name.
type Key<'a> = (&'a str, &'a str);

fn key(global: &Global) -> Key<'_> {
    (&global.module, &global.name)
}

/// One description's globals, with the references between them.
struct Graph<'a> {
    globals: &'a [Global],
    positions: HashMap<Key<'a>, usize>,
}

impl<'a> Graph<'a> {
    fn of(globals: &'a [Global]) -> Self {
        let positions = globals.iter().map(key).zip(0..).collect();
        Self { globals, positions }
    }

    fn get(&self, key: Key<'_>) -> Option<&'a Global> {
        self.positions.get(&key).map(|&it| &self.globals[it])
    }

    fn targets(&self, global: &'a Global) -> impl Iterator<Item = Key<'a>> {
        let targets = global
            .leads_to
            .iter()
            .filter_map(|&it| self.globals.get(it));
        targets.map(key)
    }

    /// Those that `other` lacks, or has otherwise.
    fn differences_from(&self, other: &Self) -> BTreeSet<Key<'a>> {
        let differs = |it: &&Global| {
            other
                .get(key(it))
                .is_none_or(|twin| twin.digest != it.digest)
        };
        self.globals.iter().filter(differs).map(key).collect()
    }

    /// Whether the global leads to another here that it does not lead to in `other`.
    fn leads_further(&self, key: Key<'_>, other: &Self) -> bool {
        let [here, there] = [self, other].map(|graph| {
            let global = graph.get(key).into_iter();
            BTreeSet::from_iter(global.flat_map(|it| graph.targets(it)))
        });
        !here.is_subset(&there)
    }

    /// `keys`, and every global that leads to one of them.
    fn leading_to(&self, keys: &BTreeSet<Key<'a>>) -> BTreeSet<Key<'a>> {
        let mut referrers: HashMap<Key<'a>, Vec<Key<'a>>> = HashMap::new();
        for global in self.globals {
            for target in self.targets(global) {
                referrers.entry(target).or_default().push(key(global));
            }
        }
        let (mut found, mut pending) = (keys.clone(), Vec::from_iter(keys.iter().copied()));
        while let Some(next) = pending.pop() {
            let further = referrers.get(&next).into_iter().flatten().copied();
            pending.extend(further.filter(|&it| found.insert(it)));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each is a name in lib.py, a digest, and the positions of the globals that it leads to.
    fn globals(all: &[(&str, &str, &[usize])]) -> Vec<Global> {
        let global = |&(name, digest, leads_to): &(&str, &str, &[usize])| Global {
            module: "lib".into(),
            file: "lib.py".into(),
            name: name.into(),
            digest: digest.into(),
            leads_to: leads_to.to_vec(),
        };
        all.iter().map(global).collect()
    }

    fn users(affected: &Affected) -> String {
        let mut record = Record::sample(&[
            ("inside", json!({"lines": {"lib.py": [1]}, "reads": ["A"]})),
            ("namesake", json!({"lines": {"o.py": [1]}, "reads": ["A"]})),
            ("outside", json!({"globals_read": {"lib.py": ["A"]}})),
            ("other", json!({"globals_read": {"lib.py": ["B"]}})),
            ("all", json!({"globals_read": {"lib.py": ["__dict__"]}})),
            ("writer", json!({"writes": ["B"]})),
            ("forks", json!({"processes": "traced"})),
        ]);
        record.summary.shared_after_loading = Some(Trace::default());
        record.names(affected.users(&record).unwrap())
    }

    #[test]
    fn a_difference_affects_the_globals_that_lead_to_it_and_not_those_that_it_leads_to() {
        let with = |digest| {
            globals(&[
                ("leaf", "", &[]),
                ("changed", digest, &[0]),
                ("holder", "", &[1]),
                ("outer", "", &[2, 0]),
            ])
        };
        let affected = Affected::between(&with("1"), &with("2"));
        let names = Vec::from_iter(affected.all_names());
        assert_eq!(names, ["changed", "holder", "outer"]);
    }

    #[test]
    fn a_global_that_only_one_side_has_is_affected() {
        let (more, fewer) = (globals(&[("A", "", &[])]), globals(&[]));
        for (mutated, usual) in [(&more, &fewer), (&fewer, &more)] {
            let affected = Affected::between(mutated, usual);
            assert_eq!(Vec::from_iter(affected.all_names()), ["A"]);
        }
    }

    #[test]
    fn the_users_are_the_readers_and_the_writers_too_if_two_globals_come_to_share() {
        let usual = globals(&[("B", "", &[]), ("A", "1", &[])]);
        let with = |leads_to| globals(&[("B", "", &[]), ("A", "2", leads_to)]);
        assert_eq!(users(&Affected::between(&usual, &usual)), "");
        assert_eq!(
            users(&Affected::between(&with(&[]), &usual)),
            "inside outside all forks"
        );
        assert_eq!(
            users(&Affected::between(&with(&[0]), &usual)),
            "inside outside all writer forks"
        );
    }
}
