//! The constants and the names around a fault. They suggest which inputs to try, and what to assert on.

use std::collections::BTreeSet;

use ruff_python_ast::{CmpOp, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::Spot;
use crate::python::{self, Module, changes, last_name};
use crate::suggest::syntax::{self, Constant};

/// The mutants of strings start with this. It must not find its way into a test.
const MARKER: &str = "XX";
const MOST_NEAREST: usize = 6;
const MOST_CONSTANTS: usize = 40;
/// A shorter list or tuple is most often a record or a set of choices, which no input is an index of.
const SHORTEST_TABLE: usize = 4;

#[derive(Debug, Default)]
pub struct Clues {
    /// The keys that lead to the fault in a table, and then the constants of its statement, the nearest first.
    pub nearest: Vec<Constant>,
    /// Those of its function, of the calls of that, and of the globals that the statement uses.
    pub nearby: Vec<Constant>,
    /// All the strings of the file.
    pub vocabulary: BTreeSet<String>,
    /// The attributes that the faulty function sets or calls a method of, as in `self.items.append(x)`.
    pub changed_attributes: BTreeSet<String>,
    /// Whether the statement has `<`, `>=` or the like.
    pub has_an_inequality: bool,
    /// The identifiers of the statement, of the conditions that it is under, and of what its variables are set to.
    words: BTreeSet<String>,
}

impl Clues {
    pub(super) fn around(spot: &Spot<'_>) -> Self {
        let module = spot.module;
        let mut all = syntax::expressions(module.body);
        all.sort_by_key(|it| distance(it, spot.offset));
        let on = |lines: &BTreeSet<u32>| -> Vec<&Expr> {
            let found = all.iter().filter(|it| lines.contains(&module.line(**it)));
            found.copied().collect()
        };
        let constants_on =
            |lines: &BTreeSet<u32>| distinct(possible_inputs(&on(lines)).into_iter());
        let words_on = |lines: &BTreeSet<u32>| -> BTreeSet<String> {
            let names = on(lines).into_iter().filter_map(last_name);
            names.map(str::to_owned).collect()
        };

        let body = spot.function.map_or(&[][..], |it| &it.node.body);
        let mut words = words_on(&(&spot.lines | &conditions_over(spot, body)));
        words.extend(words_on(&lines_that_bind(&words, body, module)));
        let mut surroundings = lines_that_bind(&words, module.body, module);
        if let Some(function) = spot.function {
            let calls = all.iter().filter_map(|it| it.as_call_expr());
            let calls = calls.filter(|it| last_name(&it.func) == Some(&function.node.name));
            surroundings.extend(calls.flat_map(|it| module.lines(it)));
            surroundings.extend(module.lines(function.node));
        }
        let mut nearest = constants_on(&spot.lines);
        nearest.truncate(MOST_NEAREST);
        let keys = all.iter().flat_map(|it| keys_to(spot.offset, it));
        let nearest = distinct(keys.chain(nearest));
        let strings = all.iter().filter_map(|it| it.as_string_literal_expr());
        Self {
            nearest,
            nearby: constants_on(&surroundings),
            vocabulary: strings.map(|it| it.value.to_str().to_owned()).collect(),
            changed_attributes: changed_attributes(body),
            has_an_inequality: on(&spot.lines).into_iter().any(is_inequality),
            words,
        }
    }

    /// If the variant turns 50 into 51, both are worth a try.
    pub(super) fn add_constants_of_variant(&mut self, code: &str, variant: &str) {
        let changed = changes::changed_lines(code, variant);
        let constants = python::with_module(variant, |module| {
            let all = syntax::expressions(module.body).into_iter();
            let own = all.filter(|it| changed.contains(&module.line(*it)));
            possible_inputs(&Vec::from_iter(own))
        });
        let constants = constants.into_iter().flatten();
        let unmarked = constants.filter(|it| !it.source().contains(MARKER));
        self.nearest = distinct(self.nearest.drain(..).chain(unmarked));
    }

    /// Whether the faulty statement depends on `name`, or on an attribute such as `_name`.
    pub fn mentions(&self, name: &str) -> bool {
        let is_it = |word: &String| word.trim_start_matches('_') == name;
        self.words.iter().any(is_it) || self.nearest.contains(&Constant::Str(name.to_owned()))
    }

    pub fn mentions_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.words.contains(*name))
    }

    /// Whether any name that it depends on has one of `parts` in it, as `to_bytes` has `bytes`.
    pub fn mentions_part(&self, parts: &[&str]) -> bool {
        let mut words = self.words.iter();
        words.any(|word| parts.iter().any(|part| word.contains(part)))
    }
}

/// The lines of the `if` and `while` conditions in `body` that decide whether the fault is reached.
fn conditions_over(spot: &Spot<'_>, body: &[Stmt]) -> BTreeSet<u32> {
    let statements = syntax::statements(body).into_iter();
    let mut conditions = Vec::new();
    for statement in statements.filter(|it| it.range().contains(spot.offset)) {
        match statement {
            Stmt::If(it) => {
                let further = it.elif_else_clauses.iter().flat_map(|it| &it.test);
                conditions.extend(further.chain([&*it.test]));
            }
            Stmt::While(it) => conditions.push(&it.test),
            _ => {}
        }
    }
    conditions.retain(|it| it.start() < spot.offset);
    let lines = conditions.into_iter().flat_map(|it| spot.module.lines(it));
    lines.collect()
}

fn lines_that_bind(names: &BTreeSet<String>, body: &[Stmt], module: &Module<'_>) -> BTreeSet<u32> {
    let all = syntax::assignments(body).into_iter();
    all.filter(|(name, _)| names.contains(*name))
        .flat_map(|(_, statement)| module.lines(statement))
        .collect()
}

fn changed_attributes(body: &[Stmt]) -> BTreeSet<String> {
    let changed = syntax::expressions(body)
        .into_iter()
        .filter_map(|it| match it {
            Expr::Attribute(it) if !it.ctx.is_load() => Some(it),
            Expr::Subscript(it) if !it.ctx.is_load() => it.value.as_attribute_expr(),
            Expr::Call(it) => it.func.as_attribute_expr()?.value.as_attribute_expr(),
            _ => None,
        });
    // A property often shows `_total` as `total`.
    let names = changed.map(|it| it.attr.trim_start_matches('_'));
    names.map(str::to_owned).collect()
}

/// The constants among `all`, but for the glue of `"|".join(parts)`, which is only ever put out.
fn possible_inputs(all: &[&Expr]) -> Vec<Constant> {
    let attributes = all.iter().filter_map(|it| it.as_attribute_expr());
    let joins = attributes.filter(|it| it.attr.as_str() == "join");
    let glue = Vec::from_iter(joins.map(|it| it.value.range()));
    let others = all.iter().filter(|it| !glue.contains(&it.range()));
    others.copied().filter_map(Constant::of).collect()
}

/// The index or the key under which `table` has the item at `offset`. A key such as `"7"` counts as 7 too.
fn keys_to(offset: TextSize, table: &Expr) -> Vec<Constant> {
    let is_faulty = |item: &Expr| item.range().contains(offset);
    let index_in = |items: &[Expr]| {
        let index = items.iter().position(is_faulty)?;
        (items.len() >= SHORTEST_TABLE).then_some(Constant::Int(index as i64))
    };
    let key = match table {
        Expr::List(it) => index_in(&it.elts),
        Expr::Tuple(it) => index_in(&it.elts),
        Expr::Dict(it) => {
            let entry = it.items.iter().find(|it| is_faulty(&it.value));
            entry.and_then(|it| Constant::of(it.key.as_ref()?))
        }
        _ => None,
    };
    let number = match &key {
        Some(Constant::Str(text)) => text.parse().ok().map(Constant::Int),
        _ => None,
    };
    key.into_iter().chain(number).collect()
}

fn is_inequality(expression: &Expr) -> bool {
    let mut operators = expression
        .as_compare_expr()
        .into_iter()
        .flat_map(|it| &it.ops);
    operators.any(|it| matches!(it, CmpOp::Lt | CmpOp::LtE | CmpOp::Gt | CmpOp::GtE))
}

fn distance(expression: &Expr, offset: TextSize) -> TextSize {
    let before = expression.start().checked_sub(offset);
    let after = offset.checked_sub(expression.end());
    before.or(after).unwrap_or_default()
}

fn distinct(constants: impl Iterator<Item = Constant>) -> Vec<Constant> {
    let mut seen = BTreeSet::new();
    let fresh = constants.filter(|it| seen.insert(it.source()));
    fresh.take(MOST_CONSTANTS).collect()
}
