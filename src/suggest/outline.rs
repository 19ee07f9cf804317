//! Reads a test file for the statements that can be replayed, and for what its assertions look at.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::{CmpOp, Expr, ExprCall, Stmt, UnaryOp};
use ruff_text_size::{Ranged, TextRange};

use super::syntax::{self, Constant};
use crate::python::{self, Module, changes, last_line, last_name};

/// What can be replayed of each function of a test file.
pub struct Outline {
    /// By the function's first line. The top level is at 0.
    pub functions: BTreeMap<u32, Vec<Source>>,
    /// The functions that assert. A call of one is no use without its expected values.
    pub checkers: BTreeSet<String>,
}

/// A simple statement, a definition, or the header of a `for`.
pub struct Source {
    pub lines: std::ops::RangeInclusive<u32>,
    /// Itself or, for an assertion, what it looks at.
    pub texts: Vec<String>,
    /// It is an assertion, or a loop's header.
    pub only_looks: bool,
    is_assertion: bool,
}

impl Outline {
    pub fn of(module: &Module<'_>) -> Self {
        let sources = |body| {
            let statements = python::statements_in_scope(body).into_iter();
            statements.filter(|it| python::blocks(it).is_empty() || it.is_for_stmt())
        };
        let is_definition = |it: &&Stmt| {
            matches!(
                it,
                Stmt::FunctionDef(_) | Stmt::ClassDef(_) | Stmt::Import(_) | Stmt::ImportFrom(_)
            )
        };
        let top_level = sources(module.body).filter(|it| !is_definition(it));
        let mut outline = Self {
            functions: [(0, top_level.map(|it| Source::of(it, module)).collect())].into(),
            checkers: BTreeSet::new(),
        };
        let statements = syntax::statements(module.body).into_iter();
        for function in statements.filter_map(Stmt::as_function_def_stmt) {
            let own: Vec<_> = sources(&function.body)
                .map(|it| Source::of(it, module))
                .collect();
            if own.iter().any(|it| it.is_assertion) {
                outline.checkers.insert(function.name.to_string());
            }
            outline.functions.insert(module.line(function), own);
        }
        outline
    }
}

impl Source {
    fn of(statement: &Stmt, module: &Module<'_>) -> Self {
        let text = |range: TextRange| text_of(range, statement, module);
        let looked_at = match statement {
            Stmt::For(it) if !is_plain_data(&it.iter) => Some(vec![text(it.iter.range())]),
            Stmt::Assert(it) => Some(
                operands(&it.test)
                    .into_iter()
                    .map(|it| text(it.range()))
                    .collect(),
            ),
            Stmt::Expr(it) => it
                .value
                .as_call_expr()
                .and_then(|call| checked_by(call, &text)),
            _ => None,
        };
        let only_looks = looked_at.is_some();
        let texts = looked_at.unwrap_or_else(|| match statement {
            Stmt::Return(it) => it.value.iter().map(|it| text(it.range())).collect(),
            Stmt::Expr(it) if it.value.is_literal_expr() => Vec::new(),
            Stmt::Expr(_)
            | Stmt::Assign(_)
            | Stmt::AugAssign(_)
            | Stmt::AnnAssign(_)
            | Stmt::Delete(_)
            | Stmt::FunctionDef(_)
            | Stmt::ClassDef(_)
            | Stmt::Import(_)
            | Stmt::ImportFrom(_) => {
                vec![text(statement.range())]
            }
            _ => Vec::new(),
        });
        Self {
            lines: match statement {
                Stmt::For(_) => changes::header_lines(module, statement),
                _ => module.lines(statement),
            },
            texts,
            only_looks,
            is_assertion: only_looks && !statement.is_for_stmt(),
        }
    }
}

/// The text of a part of `statement`, as it would stand at the left margin.
fn text_of(range: TextRange, statement: &Stmt, module: &Module<'_>) -> String {
    let text = module.slice(range);
    if !text.contains('\n') {
        return text.to_owned();
    }
    // A string of several lines would change with its indent.
    let all = syntax::expressions(std::slice::from_ref(statement)).into_iter();
    let broken =
        all.filter(|it| range.contains_range(it.range()) && module.slice(*it).contains('\n'));
    let edits =
        broken.filter_map(|it| Some((it.range() - range.start(), Constant::of(it)?.source())));
    let indent = last_line(&module.text[..statement.start().into()]);
    syntax::replaced(text, edits.collect()).replace(&format!("\n{indent}"), "\n")
}

/// What an asserted condition looks at.
fn operands(condition: &Expr) -> Vec<&Expr> {
    match condition {
        Expr::BoolOp(it) => it.values.iter().flat_map(operands).collect(),
        Expr::UnaryOp(it) if it.op == UnaryOp::Not => operands(&it.operand),
        Expr::Compare(it) => {
            let sides = std::iter::once(&*it.left).chain(&it.comparators);
            let mut found: Vec<_> = sides.filter(|it| !is_plain_data(it)).collect();
            let is_equality = matches!(it.ops[..], [CmpOp::Eq | CmpOp::Is | CmpOp::IsNot]);
            if found.len() > 1 || !is_equality {
                found.push(condition);
            }
            found
        }
        Expr::Call(call) if last_name(&call.func) == Some("isinstance") => {
            call.arguments.args.iter().take(1).collect()
        }
        _ => vec![condition],
    }
}

/// What a call such as `self.assertEqual(a, b)` looks at. `None` if it is no assertion.
fn checked_by(call: &ExprCall, text: &impl Fn(TextRange) -> String) -> Option<Vec<String>> {
    let name = last_name(&call.func)?;
    let is_assertion = name.starts_with("assert") || ["raises", "warns"].contains(&name);
    let arguments = &call.arguments.args[..];
    let expects_trouble = ["raises", "warns"]
        .iter()
        .any(|it| name.to_lowercase().contains(it));
    let skipped = if name.ends_with("Regex") { 2 } else { 1 };
    is_assertion.then(|| match (name, arguments) {
        ("assertIn" | "assertNotIn", [item, whole, ..]) => {
            vec![
                text(whole.range()),
                format!("{} in {}", text(item.range()), text(whole.range())),
            ]
        }
        _ if expects_trouble => match arguments.get(skipped..).unwrap_or_default() {
            [] => Vec::new(),
            [Expr::Lambda(lambda)] => vec![text(lambda.body.range())],
            [function, rest @ ..] => {
                let keywords = call.arguments.keywords.iter().map(Ranged::range);
                let given: Vec<_> = rest
                    .iter()
                    .map(Ranged::range)
                    .chain(keywords)
                    .map(text)
                    .collect();
                vec![format!("{}({})", text(function.range()), given.join(", "))]
            }
        },
        _ => {
            let sides = arguments.iter().take(2).filter(|it| !is_plain_data(it));
            sides.map(|it| text(it.range())).collect()
        }
    })
}

fn is_plain_data(expression: &Expr) -> bool {
    match expression {
        Expr::List(it) => it.elts.iter().all(is_plain_data),
        Expr::Tuple(it) => it.elts.iter().all(is_plain_data),
        Expr::Set(it) => it.elts.iter().all(is_plain_data),
        Expr::Dict(it) => it.iter_values().all(is_plain_data),
        _ => Constant::of(expression).is_some(),
    }
}
