//! Which inputs to try: each variation is a script with one thing changed.

mod calls;
mod patterns;
mod strings;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ruff_python_ast::{Expr, ExprCall};
use ruff_text_size::{Ranged, TextRange};

use super::fault::Fault;
use super::script::{Script, Statement};
use super::syntax::{self, Constant};
use crate::python::{self, Module, last_name};

/// How likely an idea is to show the fault, from the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    /// The faulty statement itself suggests it.
    High,
    Fair,
    Low,
}

/// Another text for one part of a statement.
#[derive(Debug, Clone)]
pub struct Idea {
    text: String,
    pub promise: Promise,
    /// For the test's name.
    twist: String,
    /// How unlikely a person is to write it.
    oddness: u32,
}

#[derive(Debug, Clone)]
pub struct Variation {
    pub idea: Idea,
    change: Change,
}

#[derive(Debug, Clone)]
enum Change {
    /// The idea replaces this part of the statement at this position.
    Replace(usize, TextRange),
    /// The idea is a statement that goes before the one at this position, or at the end.
    Insert(usize),
    Remove(usize),
}

/// What the variations are made from.
pub struct Inputs<'a> {
    fault: &'a Fault,
    strings: strings::Material,
    /// What the tests pass for each argument of each function.
    arguments: BTreeMap<Argument, Vec<String>>,
    /// What the tests do with their objects: one statement for each function that they call.
    actions: Vec<Arc<Statement>>,
}

/// A function's name, and a keyword or a position.
type Argument = (String, String);

impl Idea {
    fn new(text: impl Into<String>, promise: Promise, twist: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            promise,
            twist: twist.into(),
            oddness: 1,
        }
    }

    fn odd(self, oddness: u32) -> Self {
        Self { oddness, ..self }
    }
}

impl<'a> Inputs<'a> {
    pub fn new<'s>(fault: &'a Fault, seeds: impl Iterator<Item = &'s Script>) -> Self {
        const MOST_FOR_AN_ARGUMENT: usize = 12;
        let mut arguments: BTreeMap<_, Vec<String>> = BTreeMap::new();
        let statements: BTreeMap<_, _> = seeds
            .flat_map(|it| &it.statements)
            .map(|it| (&it.text, it))
            .collect();
        let mut kinds = BTreeSet::new();
        let actions = statements.values().filter(|it| {
            it.binds.is_empty() && kinds.insert((&it.uses, &it.callee, it.value.is_some()))
        });
        let actions = actions.map(|&it| it.clone()).collect();
        for text in statements.keys() {
            let _ = python::with_module(text, |module| {
                let calls = syntax::expressions(module.body)
                    .into_iter()
                    .filter_map(Expr::as_call_expr);
                for (argument, value) in calls.flat_map(arguments_of) {
                    let (known, value) = (
                        arguments.entry(argument).or_default(),
                        module.slice(value).to_owned(),
                    );
                    if known.len() < MOST_FOR_AN_ARGUMENT && !known.contains(&value) {
                        known.push(value);
                    }
                }
            });
        }
        Self {
            fault,
            strings: strings::Material::of(fault),
            arguments,
            actions,
        }
    }

    /// The most promising first, and within that, one for each place before a second for any.
    pub fn variations(&self, script: &Script) -> Vec<Variation> {
        let mut by_place = vec![self.continuations(script), self.borrowings(script)];
        for (position, statement) in script.statements.iter().enumerate().rev() {
            let within =
                python::with_module(&statement.text, |module| self.within(module, position));
            by_place.extend(within.into_iter().flatten());
        }
        by_place.push(reorderings(script));
        let mut ranked = Vec::new();
        for mut of_place in by_place {
            of_place.sort_by_key(|it| it.idea.promise);
            for alike in of_place.chunk_by(|a, b| a.idea.promise == b.idea.promise) {
                ranked.extend(alike.iter().cloned().enumerate());
            }
        }
        ranked.sort_by_key(|(place, it)| (it.idea.promise, *place));
        ranked.into_iter().map(|(_, it)| it).collect()
    }

    /// The variations of each part of one statement.
    fn within(&self, module: &Module<'_>, position: usize) -> Vec<Vec<Variation>> {
        let mut by_place = Vec::new();
        let mut add = |range: TextRange, ideas: Vec<Idea>| {
            let new = ideas
                .into_iter()
                .filter(|idea| idea.text != module.slice(range));
            let change = Change::Replace(position, range);
            by_place.push(
                new.map(|idea| Variation {
                    idea,
                    change: change.clone(),
                })
                .collect(),
            );
        };
        for expression in syntax::expressions(module.body) {
            match expression {
                _ if let Some(constant) = Constant::of(expression) => {
                    add(expression.range(), self.for_constant(&constant))
                }
                Expr::List(it) if it.ctx.is_load() => {
                    add(it.range, self.for_items(&it.elts, ["[", "]"], module))
                }
                Expr::Tuple(it) if it.ctx.is_load() => {
                    add(it.range, self.for_items(&it.elts, ["(", ")"], module))
                }
                Expr::Compare(it) => add(it.range, values::for_comparison(it, module)),
                Expr::Call(call) => {
                    add(call.range, self.for_call(call, module));
                    for (argument, value) in arguments_of(call) {
                        add(value.range(), self.passed_elsewhere(&argument));
                    }
                }
                _ => {}
            }
        }
        by_place
    }

    /// What another test does to a variable of the same name is done here too: last, or just before the subject.
    fn borrowings(&self, script: &Script) -> Vec<Variation> {
        let fits = |action: &&Arc<Statement>| action.uses.iter().any(|name| script.binds(name));
        let end = script.statements.len();
        let mut found = Vec::new();
        for action in self.actions.iter().filter(fits) {
            for (at, promise) in [(end, Promise::Fair), (end - 1, Promise::Low)] {
                found.push(Variation {
                    idea: Idea::new(&action.text, promise, ""),
                    change: Change::Insert(at),
                });
            }
        }
        found
    }

    fn passed_elsewhere(&self, argument: &Argument) -> Vec<Idea> {
        let values = self.arguments.get(argument).into_iter().flatten();
        values
            .map(|value| Idea::new(value, Promise::Low, "").odd(2))
            .collect()
    }
}

impl Variation {
    /// `None` if the result does not parse.
    pub fn of(&self, script: &Script) -> Option<Script> {
        let (mut statements, text) = (script.statements.clone(), &self.idea.text);
        match self.change {
            Change::Replace(at, range) => {
                let edited = syntax::replaced(&statements[at].text, vec![(range, text.clone())]);
                statements[at] = Statement::parse(&edited)?;
            }
            Change::Insert(at) => statements.insert(at, Statement::parse(text)?),
            Change::Remove(at) => drop(statements.remove(at)),
        }
        let twist = Some(self.idea.twist.clone()).filter(|it| !it.is_empty());
        Some(Script {
            twist: twist.or(script.twist.clone()),
            oddness: script.oddness + self.idea.oddness,
            ..script.with(statements)
        })
    }
}

fn arguments_of(call: &ExprCall) -> Vec<(Argument, &Expr)> {
    let Some(function) = last_name(&call.func) else {
        return Vec::new();
    };
    let positional = call
        .arguments
        .args
        .iter()
        .enumerate()
        .map(|(at, value)| (at.to_string(), value));
    let keywords = call.arguments.keywords.iter();
    let keywords = keywords.filter_map(|it| Some((it.arg.as_ref()?.to_string(), &it.value)));
    let all = positional.chain(keywords);
    all.map(|(key, value)| ((function.to_owned(), key), value))
        .collect()
}

/// A statement that changes an object is left out, or done twice.
fn reorderings(script: &Script) -> Vec<Variation> {
    let acts = |(_, it): &(usize, &Arc<Statement>)| it.has_effects && it.binds.is_empty();
    let mut found = Vec::new();
    for (at, statement) in script.statements.iter().enumerate().filter(acts) {
        let idea = |twist| Idea::new(&statement.text, Promise::Fair, twist);
        if !script.variables().is_empty() {
            found.push(Variation {
                idea: idea("twice"),
                change: Change::Insert(at),
            });
        }
        if at < script.set_up().len() {
            found.push(Variation {
                idea: idea(""),
                change: Change::Remove(at),
            });
        }
    }
    found
}
