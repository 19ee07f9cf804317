//! What the text of a variant says about where to look: the lines to reach, and the values that may matter.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use ruff_python_ast::{Expr, Stmt, StmtClassDef, StmtFunctionDef};
use ruff_text_size::{Ranged, TextSize};

use super::syntax::{self, Constant};
use crate::python::{self, Module, changes};
use crate::sandbox::results::Lines;

/// The mutants of strings start with this. It must not find its way into a test.
const MARKER: &str = "XX";
const MOST_CONSTANTS: usize = 40;

/// How close some lines come to a fault, from the closest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    /// They are the lines at which it acts.
    Statement,
    Function,
    Class,
    File,
}

#[derive(Debug, Default)]
pub struct Fault {
    pub file: String,
    /// The text of that file, without the fault.
    pub code: String,
    pub line: u32,
    /// The name under which a project imports the file.
    pub module: Option<String>,
    lines: BTreeMap<Closeness, BTreeSet<u32>>,
    /// The function that it is in.
    pub function: Option<Signature>,
    /// The parameter whose default it is in.
    pub parameter: Option<String>,
    /// The constants of its statement, the nearest first.
    pub nearest: Vec<Constant>,
    /// Those of its function, of the calls of that, and of the globals that its statement uses.
    pub nearby: Vec<Constant>,
    /// All the strings of its file.
    pub vocabulary: BTreeSet<String>,
    /// The identifiers of its statement.
    pub words: BTreeSet<String>,
    /// All the functions of its file.
    pub signatures: Vec<Signature>,
}

#[derive(Debug, Clone)]
pub struct Signature {
    /// What a call names: for a constructor, its class.
    pub name: String,
    /// Set for a method other than a constructor.
    pub class: Option<String>,
    pub is_property: bool,
    /// Without `self`.
    pub parameters: Vec<Parameter>,
}

#[derive(Debug, Clone)]
pub struct Parameter {
    pub name: String,
    pub is_optional: bool,
    pub annotation: Option<String>,
    pub default: Option<Constant>,
}

/// A function, with the class that it is a method of.
#[derive(Clone, Copy)]
struct Function<'a> {
    node: &'a StmtFunctionDef,
    class: Option<&'a StmtClassDef>,
}

impl Fault {
    /// `None` if the two do not differ, or `code` does not parse.
    pub fn between(file: &str, code: &str, variant: &str) -> Option<Self> {
        let same = code
            .bytes()
            .zip(variant.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        let focus = TextSize::try_from(code.floor_char_boundary(same)).ok()?;
        let changed = changes::changed_lines(variant, code);
        let of_code = |module: &Module<'_>| Self::at(module, focus, &changed);
        let mut fault = python::with_module(code, of_code)
            .ok()
            .filter(|_| code != variant)?;
        fault.file = file.to_owned();
        let changed = changes::changed_lines(code, variant);
        let of_variant = python::with_module(variant, |module| {
            let all = syntax::expressions(module.body).into_iter();
            let own = all.filter(|it| changed.contains(&module.line(*it)));
            own.filter_map(Constant::of).collect::<Vec<_>>()
        });
        let is_marked = |it: &Constant| it.source().contains(MARKER);
        let others = of_variant.into_iter().flatten().filter(|it| !is_marked(it));
        fault.nearest = distinct(fault.nearest.into_iter().chain(others));
        Some(fault)
    }

    fn at(module: &Module<'_>, focus: TextSize, changed: &BTreeSet<u32>) -> Self {
        let line = module.line_at(focus);
        let mut own: BTreeSet<_> = changed.iter().copied().chain([line]).collect();
        let statements = changes::statement_lines(module).into_iter();
        let touched: Vec<_> = statements
            .filter(|it| own.range(it.clone()).next().is_some())
            .collect();
        own.extend(touched.into_iter().flatten());

        let functions = functions(module.body, None);
        let around = functions
            .iter()
            .find(|it| module.lines(it.node).contains(&line));
        let mut all = syntax::expressions(module.body);
        all.sort_by_key(|it| distance(it, focus));
        let within = |lines: &BTreeSet<u32>| -> Vec<&Expr> {
            let found = all.iter().filter(|it| lines.contains(&module.line(**it)));
            found.copied().collect()
        };
        let constants =
            |lines: &BTreeSet<u32>| distinct(within(lines).into_iter().filter_map(Constant::of));
        let names = within(&own).into_iter().filter_map(python::last_name);
        let words: BTreeSet<_> = names.map(str::to_owned).collect();

        let mut lines = BTreeMap::from([(
            Closeness::File,
            (1..=module.line_at(TextSize::of(module.text))).collect(),
        )]);
        let mut surroundings = lines_that_bind(module, &words);
        let mut parameter = None;
        if let Some(function) = around {
            let whole: BTreeSet<_> = module.lines(function.node).collect();
            let mut parameters = function.node.parameters.iter_non_variadic_params();
            parameter = parameters.find(|it| it.range().contains_inclusive(focus));
            let is_in_header = function
                .node
                .body
                .first()
                .is_some_and(|it| focus < it.start());
            lines.insert(
                Closeness::Statement,
                if is_in_header {
                    whole.clone()
                } else {
                    own.clone()
                },
            );
            lines.extend(
                function
                    .class
                    .map(|it| (Closeness::Class, module.lines(it).collect())),
            );
            surroundings.extend(&whole);
            let calls = all.iter().filter_map(|it| it.as_call_expr());
            let calls = calls.filter(|it| python::last_name(&it.func) == Some(&function.node.name));
            surroundings.extend(calls.flat_map(|it| module.lines(it)));
            lines.insert(Closeness::Function, whole);
        } else {
            // It acts on import. What it has made matters wherever that is used.
            let mut readers = lines_that_read(module, &all, &bound_in(module, &own));
            readers.retain(|line| !own.contains(line));
            let reading = functions.iter().map(|it| module.lines(it.node));
            let reading = reading.filter(|it| readers.range(it.clone()).next().is_some());
            lines.insert(Closeness::Function, reading.flatten().collect());
            lines.insert(Closeness::Statement, readers);
        }
        let strings = all.iter().filter_map(|it| it.as_string_literal_expr());
        Self {
            file: String::new(),
            code: module.text.to_owned(),
            line,
            module: None,
            lines,
            function: around.map(|it| it.signature(module)),
            parameter: parameter.map(|it| it.name().to_string()),
            nearest: constants(&own).into_iter().take(6).collect(),
            nearby: constants(&surroundings),
            vocabulary: strings.map(|it| it.value.to_str().to_owned()).collect(),
            words,
            signatures: functions.iter().map(|it| it.signature(module)).collect(),
        }
    }

    /// The lines of its file, from those that are closest to it.
    pub fn circles(&self) -> impl Iterator<Item = &BTreeSet<u32>> {
        self.lines.values()
    }

    /// `None` if `run` has no line of its file.
    pub fn closeness(&self, run: &Lines) -> Option<Closeness> {
        let run = run.get(&self.file)?;
        let mut circles = self.lines.iter();
        circles
            .find(|(_, lines)| !lines.is_disjoint(run))
            .map(|it| *it.0)
    }
}

impl Function<'_> {
    fn signature(&self, module: &Module<'_>) -> Signature {
        let has_decorator = |wanted: &str| {
            let mut decorators = self.node.decorator_list.iter();
            decorators
                .any(|it| python::last_name(&it.expression).is_some_and(|it| it.ends_with(wanted)))
        };
        let skipped = usize::from(self.class.is_some() && !has_decorator("staticmethod"));
        let parameters = self
            .node
            .parameters
            .iter_non_variadic_params()
            .skip(skipped);
        let parameters = parameters.map(|it| Parameter {
            name: it.name().to_string(),
            is_optional: it.default().is_some(),
            annotation: it.annotation().map(|it| module.slice(it).to_owned()),
            default: it.default().and_then(Constant::of),
        });
        let (own, class) = (
            self.node.name.to_string(),
            self.class.map(|it| it.name.to_string()),
        );
        let (name, class) = match class {
            Some(class) if own == "__init__" || own == "__new__" => (class, None),
            class => (own, class),
        };
        Signature {
            name,
            class,
            is_property: has_decorator("property"),
            parameters: parameters.collect(),
        }
    }
}

/// Those that no other function is around.
fn functions<'a>(body: &'a [Stmt], class: Option<&'a StmtClassDef>) -> Vec<Function<'a>> {
    let of_statement = |statement: &'a Stmt| match statement {
        Stmt::FunctionDef(node) => vec![Function { node, class }],
        Stmt::ClassDef(inner) => functions(&inner.body, Some(inner)),
        _ => Vec::new(),
    };
    let statements = python::statements_in_scope(body).into_iter();
    statements.flat_map(of_statement).collect()
}

fn distance(expression: &Expr, focus: TextSize) -> u32 {
    let (start, end, focus) = (
        expression.start().to_u32(),
        expression.end().to_u32(),
        focus.to_u32(),
    );
    start.saturating_sub(focus).max(focus.saturating_sub(end))
}

fn distinct(constants: impl Iterator<Item = Constant>) -> Vec<Constant> {
    let mut seen = BTreeSet::new();
    let fresh = constants.filter(|it| seen.insert(it.source()));
    fresh.take(MOST_CONSTANTS).collect()
}

/// Each assignment outside functions, as the name that it binds and its lines.
fn assignments<'a>(module: &Module<'a>, body: &'a [Stmt]) -> Vec<(&'a str, RangeInclusive<u32>)> {
    let mut found = Vec::new();
    for statement in python::statements_in_scope(body) {
        let target = match statement {
            Stmt::Assign(it) => it.targets.first(),
            Stmt::AnnAssign(it) => Some(&*it.target),
            Stmt::ClassDef(it) => {
                found.extend(assignments(module, &it.body));
                None
            }
            _ => None,
        };
        found.extend(
            target
                .and_then(python::last_name)
                .map(|name| (name, module.lines(statement))),
        );
    }
    found
}

fn lines_that_bind(module: &Module<'_>, names: &BTreeSet<String>) -> BTreeSet<u32> {
    let all = assignments(module, module.body).into_iter();
    all.filter(|(name, _)| names.contains(*name))
        .flat_map(|it| it.1)
        .collect()
}

fn bound_in<'a>(module: &Module<'a>, lines: &BTreeSet<u32>) -> BTreeSet<&'a str> {
    let all = assignments(module, module.body).into_iter();
    all.filter(|(_, own)| lines.contains(own.start()))
        .map(|it| it.0)
        .collect()
}

fn lines_that_read(module: &Module<'_>, all: &[&Expr], names: &BTreeSet<&str>) -> BTreeSet<u32> {
    let reads = |it: &&&Expr| python::last_name(it).is_some_and(|name| names.contains(name));
    all.iter()
        .filter(reads)
        .map(|it| module.line(*it))
        .collect()
}
