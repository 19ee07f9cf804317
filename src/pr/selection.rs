//! Which tests a change adds or alters. They are matched by what they are made of, not by name or place.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::affected::data_names;
use super::makeup::Makeup;
use super::suite::Suite;
use crate::judge::evidence::function_of;
use crate::sandbox::project::protocol::Item;

#[derive(Debug, Clone)]
pub struct Selected {
    pub item: Item,
    pub makeup: Makeup,
    /// It is a further test or parameter row, not a new version of an old one.
    pub is_new: bool,
}

pub struct Selection {
    pub tests: Vec<Selected>,
    /// The old tests that have no equal now, but whose functions are still there.
    pub replaced: Vec<Item>,
}

/// Many items share one function, and so one makeup.
fn makeups(suite: &Suite, items: &[Item]) -> Vec<Makeup> {
    let mut known = HashMap::new();
    items
        .iter()
        .map(|it| {
            known
                .entry((&it.file, &it.function, &it.classes, &it.fixtures))
                .or_insert_with(|| suite.makeup(it))
                .clone()
        })
        .collect()
}

fn rows_by_function(items: &[Item]) -> HashMap<&str, usize> {
    let mut rows = HashMap::new();
    items
        .iter()
        .for_each(|item| *rows.entry(function_of(&item.id)).or_default() += 1);
    rows
}

/// `data` are the changed test files that are not Python.
pub fn select<'a>(
    old: (&Suite, &'a [Item]),
    new: (&Suite, &'a [Item]),
    data: &[&String],
) -> Selection {
    let (old_makeups, new_makeups) = (makeups(old.0, old.1), makeups(new.0, new.1));
    let (old, new) = (old.1, new.1);
    let (old_rows, new_rows) = (rows_by_function(old), rows_by_function(new));
    let (mut old_is_matched, mut new_is_matched) = (vec![false; old.len()], vec![false; new.len()]);
    // From the surest match to the loosest. Parameters may hold the time, so unchanged rows match by their source.
    for pass in 0..3 {
        let key = |item: &'a Item,
                   makeup: &Makeup,
                   rows: &HashMap<&str, usize>|
         -> (u64, &'a str, &'a str, _) {
            let function = function_of(&item.id);
            match pass {
                _ if item.function.is_none() => (0, &item.id, "", None),
                0 => (makeup.code, function, &item.parameters, None),
                1 => (makeup.code, "", &item.parameters, None),
                _ => (makeup.code, "", "", Some((makeup.rows, rows[function]))),
            }
        };
        let mut waiting: HashMap<_, Vec<usize>> = HashMap::new();
        for index in (0..old.len()).filter(|&index| !old_is_matched[index]) {
            waiting
                .entry(key(&old[index], &old_makeups[index], &old_rows))
                .or_default()
                .push(index);
        }
        for (index, is_matched) in new_is_matched
            .iter_mut()
            .enumerate()
            .filter(|(_, is_matched)| !**is_matched)
        {
            if let Some(twin) = waiting
                .get_mut(&key(&new[index], &new_makeups[index], &new_rows))
                .and_then(Vec::pop)
            {
                (old_is_matched[twin], *is_matched) = (true, true);
            }
        }
    }

    let with_changed_data: HashSet<_> = data
        .iter()
        .flat_map(|path| users_of(path, new, &new_makeups))
        .collect();
    let unmatched_old = || {
        old.iter()
            .zip(&old_is_matched)
            .filter(|(_, is_matched)| !**is_matched)
            .map(|(item, _)| item)
    };
    // A function that has gone can stand for one that has come: it was renamed as well as edited.
    let mut vanished = unmatched_old()
        .map(|it| function_of(&it.id))
        .filter(|it| !new_rows.contains_key(it))
        .collect::<BTreeSet<_>>()
        .len();
    // Where tests were renamed and edited in one go, a test that only looks renamed may descend from any of them.
    let is_vanished = |item: &&Item| !new_rows.contains_key(function_of(&item.id));
    let reworked_files: HashSet<_> = unmatched_old()
        .filter(is_vanished)
        .map(|item| &item.file)
        .collect();
    let is_doubtful = |item: &Item| {
        reworked_files.contains(&item.file) && !old_rows.contains_key(function_of(&item.id))
    };
    let mut is_further = HashMap::new();
    let mut tests = Vec::new();
    for (index, (item, makeup)) in new.iter().zip(new_makeups).enumerate() {
        if (!new_is_matched[index] || with_changed_data.contains(&index) || is_doubtful(item))
            && !makeup.ignored
        {
            let function = function_of(&item.id);
            let is_new = !new_is_matched[index]
                && *is_further
                    .entry(function)
                    .or_insert_with(|| match old_rows.get(function) {
                        Some(&rows) => new_rows[function] > rows,
                        None => vanished
                            .checked_sub(1)
                            .map(|fewer| vanished = fewer)
                            .is_none(),
                    });
            tests.push(Selected {
                item: item.clone(),
                makeup,
                is_new,
            });
        }
    }
    let judged: HashSet<_> = tests
        .iter()
        .map(|test| function_of(&test.item.id))
        .collect();
    let data_ids: HashSet<_> = with_changed_data
        .iter()
        .map(|&index| &new[index].id)
        .collect();
    let replaced = unmatched_old()
        .filter(|it| judged.contains(function_of(&it.id)))
        .chain(old.iter().filter(|it| data_ids.contains(&it.id)));
    Selection {
        replaced: replaced.cloned().collect(),
        tests,
    }
}

/// The tests that name a data file, or else its stem, or else the nearest folder that any test names.
fn users_of(path: &str, items: &[Item], makeups: &[Makeup]) -> Vec<usize> {
    let matching = |is_user: &dyn Fn(&Item, &Makeup) -> bool| -> Vec<usize> {
        (0..items.len())
            .filter(|&index| is_user(&items[index], &makeups[index]))
            .collect()
    };
    let names = |word: &str, item: &Item, makeup: &Makeup| {
        let holds = |text: &str| {
            text.split(['/', '\\', '\'', '"', '[', ']', ':'])
                .any(|part| part == word)
        };
        holds(&item.id)
            || holds(&item.parameters)
            || makeup.strings.iter().any(|string| holds(string))
    };
    // A snapshot is named after its test's module.
    let stem = |item: &Item| {
        item.file
            .trim_end_matches(".py")
            .rsplit('/')
            .next()
            .is_some_and(|stem| data_names(path).contains(&stem))
    };
    std::iter::once(matching(&|item, _| item.file == path))
        .chain(
            data_names(path)
                .into_iter()
                .map(|word| matching(&|item, makeup| names(word, item, makeup))),
        )
        .chain(std::iter::once_with(|| matching(&|item, _| stem(item))))
        .find(|users| !users.is_empty())
        .unwrap_or_default()
}
