//! Which tests a change adds or alters. They are matched by what they are made of, not by name or place.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::{Author, data};
use crate::judge::rows::function_of;
use crate::sandbox::project::protocol::Item;
use crate::suite::fingerprint::Fingerprint;
use crate::suite::test_files::TestFiles;

#[derive(Debug, Clone)]
pub struct Selected {
    pub item: Item,
    pub fingerprint: Fingerprint,
    /// It is a further test or parameter row, not a new version of an old one.
    pub is_new: bool,
    /// Nothing has changed but a fixture that it shares with other tests.
    pub is_changed_by_fixture: bool,
}

impl Selected {
    pub fn line(&self) -> u32 {
        self.fingerprint.line.unwrap_or(1)
    }
}

pub struct Matched {
    pub changed: Vec<Selected>,
    /// The old tests that have no equal now, or whose data has changed.
    pub replaced: Vec<Item>,
    /// By each old test's id, its position among today's tests, if it is still there in any form.
    pub successors: HashMap<String, Option<usize>>,
}

/// The tests of one version.
pub struct Version<'a> {
    tests: Vec<Test<'a>>,
    rows_by_function: HashMap<&'a str, usize>,
}

struct Test<'a> {
    item: &'a Item,
    fingerprint: Rc<Fingerprint>,
    /// Its position in the other version, if that has the same test.
    twin: Option<usize>,
}

/// From the surest kind of match to the loosest.
#[derive(Clone, Copy)]
enum Likeness {
    Same,
    Renamed,
    /// Parameters may hold the time, so rows also match if the code that makes them is the same.
    SameRows,
}

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    /// A doctest or another plugin's item has only its id and its examples to go by.
    Id {
        id: &'a str,
        examples: &'a str,
    },
    Parameters {
        code: u64,
        function: Option<&'a str>,
        parameters: &'a str,
    },
    Rows {
        code: u64,
        rows: u64,
        count: usize,
    },
}

impl<'a> Version<'a> {
    pub fn new(files: &TestFiles, items: &'a [Item]) -> Self {
        // Many rows share one function, and so one fingerprint.
        let mut known = HashMap::new();
        let mut version = Self {
            tests: Vec::new(),
            rows_by_function: HashMap::new(),
        };
        for item in items {
            let ingredients = (&item.file, &item.function, &item.classes, &item.fixtures);
            let fingerprint = known
                .entry(ingredients)
                .or_insert_with(|| Rc::new(files.fingerprint(item)));
            version.tests.push(Test {
                item,
                fingerprint: fingerprint.clone(),
                twin: None,
            });
            *version
                .rows_by_function
                .entry(function_of(&item.id))
                .or_default() += 1;
        }
        version
    }

    fn key(&self, position: usize, likeness: Likeness) -> Key<'a> {
        let Test {
            item,
            ref fingerprint,
            ..
        } = self.tests[position];
        let (code, function, parameters) = (
            fingerprint.code,
            function_of(&item.id),
            item.parameters.as_str(),
        );
        match likeness {
            _ if item.function.is_none() => Key::Id {
                id: &item.id,
                examples: parameters,
            },
            Likeness::Same => Key::Parameters {
                code,
                function: Some(function),
                parameters,
            },
            Likeness::Renamed => Key::Parameters {
                code,
                function: None,
                parameters,
            },
            Likeness::SameRows => Key::Rows {
                code,
                rows: fingerprint.rows,
                count: self.rows_by_function[function],
            },
        }
    }

    fn without_twins(&self) -> impl Iterator<Item = (usize, &'a Item)> {
        self.tests
            .iter()
            .enumerate()
            .filter(|(_, test)| test.twin.is_none())
            .map(|(position, test)| (position, test.item))
    }

    /// Marks each test that the other version has too. `may_match` can veto a match for one of `new`'s tests.
    fn find_twins(
        &mut self,
        new: &mut Self,
        likeness: Likeness,
        may_match: impl Fn(&Test<'_>) -> bool,
    ) {
        let mut waiting: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, _) in self.without_twins() {
            waiting
                .entry(self.key(position, likeness))
                .or_default()
                .push(position);
        }
        for position in 0..new.tests.len() {
            if new.tests[position].twin.is_none()
                && may_match(&new.tests[position])
                && let Some(twin) = waiting
                    .get_mut(&new.key(position, likeness))
                    .and_then(Vec::pop)
            {
                self.tests[twin].twin = Some(position);
                new.tests[position].twin = Some(twin);
            }
        }
    }
}

pub fn changed_tests<'a>(
    mut old: Version<'a>,
    mut new: Version<'a>,
    data: &data::Users,
    author: Author,
) -> Matched {
    old.find_twins(&mut new, Likeness::Same, |_| true);
    old.find_twins(&mut new, Likeness::Renamed, |_| true);
    // Rows that come from changed data differ even though the code that makes them does not.
    old.find_twins(&mut new, Likeness::SameRows, |test| {
        !data.files.contains(&test.item.file)
    });

    // If a function's rows have changed with the data, the rows that have not are unaffected.
    let with_new_rows: HashSet<_> = new
        .without_twins()
        .map(|(_, item)| function_of(&item.id))
        .collect();
    let has_changed_data = |test: &Test<'_>| {
        data.opens(test.item)
            || (data.uses_imported(test.item, &test.fingerprint)
                && !with_new_rows.contains(function_of(&test.item.id)))
    };
    let old_by_id: HashMap<_, _> = old.tests.iter().map(|test| (&test.item.id, test)).collect();
    let marked = old.tests.iter().filter(|test| test.fingerprint.ignored);
    let marked_before: HashSet<_> = marked.map(|test| function_of(&test.item.id)).collect();
    let is_exempt = |test: &Test<'_>| {
        test.fingerprint.ignored
            && (author == Author::Person || marked_before.contains(function_of(&test.item.id)))
    };
    let mut novelty = Novelty::new(&old, &new);
    let mut changed = Vec::new();
    for test in new
        .tests
        .iter()
        .filter(|test| (test.twin.is_none() || has_changed_data(test)) && !is_exempt(test))
    {
        let is_alike = |old: &&Test<'_>| {
            old.fingerprint.own_code == test.fingerprint.own_code
                && old.item.parameters == test.item.parameters
        };
        changed.push(Selected {
            item: test.item.clone(),
            fingerprint: (*test.fingerprint).clone(),
            is_new: test.twin.is_none() && novelty.is_further(function_of(&test.item.id)),
            is_changed_by_fixture: !has_changed_data(test)
                && old_by_id.get(&test.item.id).is_some_and(is_alike),
        });
    }

    // A row's id may have passed to another row that is unchanged, which is then no successor.
    let edited_by_id: HashMap<_, _> = new
        .without_twins()
        .map(|(position, item)| (&item.id, position))
        .collect();
    let mut edited_by_function: HashMap<_, Vec<_>> = HashMap::new();
    for (position, item) in new.without_twins() {
        edited_by_function
            .entry(function_of(&item.id))
            .or_default()
            .push(position);
    }
    let successor = |test: &Test<'_>| {
        test.twin
            .or_else(|| edited_by_id.get(&test.item.id).copied())
            .or_else(|| {
                let rows = edited_by_function.get(function_of(&test.item.id))?;
                let mut wider = rows
                    .iter()
                    .filter(|&&row| adds_columns(test.item, new.tests[row].item));
                wider.next().filter(|_| wider.next().is_none()).copied()
            })
    };
    let is_replaced = |test: &&Test<'_>| {
        !test.item.is_deselected
            && test
                .twin
                .is_none_or(|twin| has_changed_data(&new.tests[twin]))
    };
    Matched {
        changed,
        replaced: old
            .tests
            .iter()
            .filter(is_replaced)
            .map(|test| test.item.clone())
            .collect(),
        successors: old
            .tests
            .iter()
            .map(|test| (test.item.id.clone(), successor(test)))
            .collect(),
    }
}

/// Whether `new` is the row `old` with further parameters, as `test[a-1]` is of `test[a]`.
pub fn adds_columns(old: &Item, new: &Item) -> bool {
    fn values(item: &Item) -> impl Iterator<Item = &str> {
        let row = &item.id[function_of(&item.id).len()..];
        row.split(['[', '-', ']']).filter(|value| !value.is_empty())
    }
    let mut new_values = values(new);
    (1..values(new).count()).contains(&values(old).count())
        && values(old).all(|value| new_values.any(|it| it == value))
}

/// Tells a further test from a new version of an old one.
struct Novelty<'a> {
    old: &'a Version<'a>,
    new: &'a Version<'a>,
    /// How many functions have gone. Each can stand for one that has come: it was renamed as well as edited.
    vanished: usize,
    decided: HashMap<&'a str, bool>,
}

impl<'a> Novelty<'a> {
    fn new(old: &'a Version<'a>, new: &'a Version<'a>) -> Self {
        let functions = old.without_twins().map(|(_, item)| function_of(&item.id));
        let vanished: BTreeSet<_> = functions
            .filter(|function| !new.rows_by_function.contains_key(function))
            .collect();
        Self {
            old,
            new,
            vanished: vanished.len(),
            decided: HashMap::new(),
        }
    }

    fn is_further(&mut self, function: &'a str) -> bool {
        *self.decided.entry(function).or_insert_with(|| {
            match self.old.rows_by_function.get(function) {
                Some(&old_rows) => self.new.rows_by_function[function] > old_rows,
                None if self.vanished > 0 => {
                    self.vanished -= 1;
                    false
                }
                None => true,
            }
        })
    }
}
