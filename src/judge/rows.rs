//! Finds the same test again in another run, where its id may differ.
//!
//! The rows of a parametrized test are numbered by position, and rows made from a set come in another
//! order in each process. So a row is known first by its parameters. Those can differ too, if they hold
//! the time or come from the code, and then its id is tried, and last its position.

use std::collections::{HashMap, VecDeque};

#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    pub id: &'a str,
    /// Written the same way in every process.
    pub parameters: &'a str,
}

/// A test's id without its parameters.
pub fn function_of(id: &str) -> &str {
    // The file's path may hold a bracket too.
    let start = id.find(".py::").unwrap_or(0);
    id[start..].find('[').map_or(id, |at| &id[..start + at])
}

#[derive(Clone, Copy)]
enum Likeness {
    IdAndParameters,
    Parameters,
    Id,
    Position,
}

/// For each of `wanted`, its position in `present`. No position is given twice.
pub fn find_again(wanted: &[Row<'_>], present: &[Row<'_>]) -> Vec<Option<usize>> {
    let (wanted_counts, present_counts) = (count_by_function(wanted), count_by_function(present));
    let mut found = vec![None; wanted.len()];
    let mut is_taken = vec![false; present.len()];
    for likeness in [
        Likeness::IdAndParameters,
        Likeness::Parameters,
        Likeness::Id,
        Likeness::Position,
    ] {
        let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (position, row) in present
            .iter()
            .enumerate()
            .filter(|(position, _)| !is_taken[*position])
        {
            free.entry(key(*row, likeness, &present_counts))
                .or_default()
                .push_back(position);
        }
        for (row, found) in wanted
            .iter()
            .zip(&mut found)
            .filter(|(_, found)| found.is_none())
        {
            *found = free
                .get_mut(&key(*row, likeness, &wanted_counts))
                .and_then(VecDeque::pop_front);
            if let Some(position) = *found {
                is_taken[position] = true;
            }
        }
    }
    found
}

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Text(&'a str, &'a str),
    /// Positions mean something only if a function has as many rows in both runs.
    FunctionWithRows(&'a str, usize),
}

fn key<'a>(row: Row<'a>, likeness: Likeness, counts: &HashMap<&str, usize>) -> Key<'a> {
    let function = function_of(row.id);
    match likeness {
        Likeness::IdAndParameters => Key::Text(row.id, row.parameters),
        Likeness::Parameters => Key::Text(function, row.parameters),
        Likeness::Id => Key::Text(row.id, ""),
        Likeness::Position => Key::FunctionWithRows(function, counts[function]),
    }
}

fn count_by_function<'a>(rows: &[Row<'a>]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for row in rows {
        *counts.entry(function_of(row.id)).or_default() += 1;
    }
    counts
}
