//! Reads a test file for the statements that can be replayed, and for what its assertions look at.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::{CmpOp, Expr, ExprCall, Stmt, StmtFunctionDef, UnaryOp};
use ruff_text_size::{Ranged, TextRange};

use crate::python::{self, Module, changes, last_line, last_name};
use crate::sandbox::observing::Visit;
use crate::suggest::syntax::{self, Constant, is_plain_data};

/// What Python calls the code of a module.
pub const TOP_LEVEL: &str = "<module>";

/// What can be replayed of each function of a test file.
pub struct Outline {
    top_level: Vec<Source>,
    /// By their first lines.
    functions: BTreeMap<u32, Function>,
    /// The functions that assert. A call of one is no use without its expected values.
    pub checkers: BTreeSet<String>,
}

struct Function {
    sources: Vec<Source>,
    /// The parameters that `parametrize` fills.
    columns: BTreeSet<String>,
    fixture: Option<Fixture>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fixture {
    /// Any test of the file can ask for it.
    Shared,
    /// It belongs to a class or has parameters, so a script must do what it does.
    Special,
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
            top_level: top_level.map(|it| Source::of(it, module)).collect(),
            functions: BTreeMap::new(),
            checkers: BTreeSet::new(),
        };
        let statements = syntax::statements(module.body).into_iter();
        for function in statements.filter_map(Stmt::as_function_def_stmt) {
            let fixture = Fixture::of(function, module);
            let source = |statement: &Stmt| match fixture.and(handed_over_by(statement)) {
                Some(value) => Source {
                    texts: vec![format!(
                        "{} = {}",
                        function.name,
                        text_of(value.range(), statement, module)
                    )],
                    ..Source::of(statement, module)
                },
                None => Source::of(statement, module),
            };
            let own: Vec<_> = sources(&function.body).map(source).collect();
            if own.iter().any(|it| it.is_assertion) {
                outline.checkers.insert(function.name.to_string());
            }
            let about_it = Function {
                sources: own,
                columns: columns(function),
                fixture,
            };
            outline.functions.insert(module.line(function), about_it);
        }
        outline
    }

    pub fn sources(&self, visit: &Visit) -> &[Source] {
        match self.functions.get(&visit.line) {
            _ if visit.function == TOP_LEVEL => &self.top_level,
            Some(function) => &function.sources,
            None => &[],
        }
    }

    pub fn is_one_statement(&self, visit: &Visit) -> bool {
        self.sources(visit).iter().flat_map(|it| &it.texts).count() == 1
    }

    /// Whether `parameter` of the visited test comes from its table of rows.
    pub fn is_a_column(&self, parameter: &str, visit: &Visit) -> bool {
        let function = self.functions.get(&visit.line);
        function.is_some_and(|it| it.columns.contains(parameter))
    }

    /// `None` unless the visited function is a fixture.
    pub fn fixture(&self, visit: &Visit) -> Option<Fixture> {
        self.functions.get(&visit.line)?.fixture
    }
}

impl Fixture {
    fn of(function: &StmtFunctionDef, module: &Module<'_>) -> Option<Self> {
        let mut decorators = function.decorator_list.iter().map(|it| module.slice(it));
        let is_fixture = |it: &&str| {
            it.split('(')
                .next()
                .is_some_and(|it| it.ends_with("fixture"))
        };
        let has_parameters = decorators.find(is_fixture)?.contains("params=");
        let is_special = has_parameters || function.parameters.includes("self");
        Some(if is_special {
            Self::Special
        } else {
            Self::Shared
        })
    }
}

/// The value of a `return` or a `yield`.
fn handed_over_by(statement: &Stmt) -> Option<&Expr> {
    match statement {
        Stmt::Return(it) => it.value.as_deref(),
        Stmt::Expr(it) => it.value.as_yield_expr()?.value.as_deref(),
        _ => None,
    }
}

fn columns(function: &StmtFunctionDef) -> BTreeSet<String> {
    let calls = function
        .decorator_list
        .iter()
        .filter_map(|it| it.expression.as_call_expr());
    let tables = calls.filter(|it| last_name(&it.func) == Some("parametrize"));
    let headers = tables.filter_map(|it| it.arguments.args.first());
    let names = headers.flat_map(|header| match header {
        Expr::Tuple(it) => &it.elts[..],
        Expr::List(it) => &it.elts[..],
        _ => std::slice::from_ref(header),
    });
    let texts = names.filter_map(Expr::as_string_literal_expr);
    let words = texts.flat_map(|it| syntax::words(it.value.to_str()));
    words.map(str::to_owned).collect()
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
            Stmt::Expr(it) if let Some(shown) = printed_by(&it.value) => {
                shown.iter().map(|it| text(it.range())).collect()
            }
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

/// The arguments of `print(a, b)`. A test that prints a value is interested in the value.
fn printed_by(expression: &Expr) -> Option<&[Expr]> {
    let call = expression.as_call_expr()?;
    let is_print = matches!(python::dotted(&call.func)?[..], ["print"] | ["pprint", ..]);
    is_print.then_some(&call.arguments.args)
}
