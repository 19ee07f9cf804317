//! How close a run comes to a fault. A search starts from the tests and the statements that come closest.

use std::collections::{BTreeMap, BTreeSet};

use ruff_text_size::{Ranged, TextSize};

use super::Spot;
use super::signature::Function;
use crate::python::{Module, last_name};
use crate::suggest::syntax;

/// A function counts as a caller through at most this many calls.
const LONGEST_CHAIN: usize = 3;

/// From the closest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    /// The lines at which the fault acts.
    Statement,
    Function,
    /// A function of the same file that leads to the faulty one.
    Caller,
    Class,
    File,
}

/// The lines of the faulty file that count as each [`Closeness`].
#[derive(Debug, Default)]
pub struct Circles(BTreeMap<Closeness, BTreeSet<u32>>);

impl Circles {
    pub(super) fn around(spot: &Spot<'_>, functions: &[Function<'_>]) -> Self {
        let module = spot.module;
        let acting = acting_lines(spot);
        let own = functions_on(&acting, functions, module);
        let class = spot.function.and_then(|it| it.class);
        let last_line = module.line_at(TextSize::of(module.text));
        Self(BTreeMap::from([
            (Closeness::Statement, acting),
            (Closeness::Function, lines_of(&own, module)),
            (Closeness::Caller, lines_of_callers(own, functions, module)),
            (
                Closeness::Class,
                class.into_iter().flat_map(|it| module.lines(it)).collect(),
            ),
            (Closeness::File, (1..=last_line).collect()),
        ]))
    }

    /// From the closest.
    pub fn iter(&self) -> impl Iterator<Item = &BTreeSet<u32>> {
        self.0.values()
    }

    pub fn closeness(&self, run: &BTreeSet<u32>) -> Option<Closeness> {
        let mut circles = self.0.iter();
        let (closeness, _) = circles.find(|(_, lines)| !lines.is_disjoint(run))?;
        Some(*closeness)
    }
}

fn acting_lines(spot: &Spot<'_>) -> BTreeSet<u32> {
    let module = spot.module;
    let Some(Function { node, .. }) = spot.function else {
        // It runs on import. What it has made matters wherever that is used.
        let assignments = syntax::assignments(module.body).into_iter();
        let own = assignments.filter(|(_, it)| spot.lines.contains(&module.line(*it)));
        let names = own.map(|(name, _)| name).collect();
        return &lines_that_read(&names, module) - &spot.lines;
    };
    // A default or a decorator acts wherever the function's body runs.
    match node.body.first() {
        Some(first) if spot.offset < first.start() => module.lines(node).collect(),
        _ => spot.lines.clone(),
    }
}

fn lines_of_callers<'a>(
    mut called: Vec<Function<'a>>,
    functions: &[Function<'a>],
    module: &Module<'_>,
) -> BTreeSet<u32> {
    let mut lines = BTreeSet::new();
    for _ in 0..LONGEST_CHAIN {
        let names = called.iter().map(Function::called_as).collect();
        called = functions_on(&lines_that_read(&names, module), functions, module);
        lines.extend(lines_of(&called, module));
    }
    lines
}

fn lines_that_read(names: &BTreeSet<&str>, module: &Module<'_>) -> BTreeSet<u32> {
    let all = syntax::expressions(module.body).into_iter();
    all.filter(|it| last_name(it).is_some_and(|name| names.contains(name)))
        .map(|it| module.line(it))
        .collect()
}

fn functions_on<'a>(
    lines: &BTreeSet<u32>,
    functions: &[Function<'a>],
    module: &Module<'_>,
) -> Vec<Function<'a>> {
    let has_one = |it: &Function<'_>| lines.range(module.lines(it.node)).next().is_some();
    functions.iter().copied().filter(has_one).collect()
}

fn lines_of(functions: &[Function<'_>], module: &Module<'_>) -> BTreeSet<u32> {
    let lines = functions.iter().flat_map(|it| module.lines(it.node));
    lines.collect()
}
