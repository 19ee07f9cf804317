//! Small questions about Python's syntax trees.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprCall, Number, Stmt, UnaryOp};
use ruff_text_size::{Ranged, TextRange};

use crate::python::{self, Module};

/// A literal that a search can vary.
#[derive(Debug, Clone, PartialEq)]
pub enum Constant {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    Bytes(Vec<u8>),
}

impl Constant {
    pub fn of(expression: &Expr) -> Option<Self> {
        match expression {
            Expr::NoneLiteral(_) => Some(Self::None),
            Expr::BooleanLiteral(it) => Some(Self::Bool(it.value)),
            Expr::StringLiteral(it) => Some(Self::Str(it.value.to_str().to_owned())),
            Expr::BytesLiteral(it) => Some(Self::Bytes(it.value.bytes().collect())),
            Expr::NumberLiteral(it) => match &it.value {
                Number::Int(number) => number.as_i64().map(Self::Int),
                Number::Float(number) => Some(Self::Float(*number)),
                Number::Complex { .. } => None,
            },
            Expr::UnaryOp(it) if it.op == UnaryOp::USub => match Self::of(&it.operand)? {
                Self::Int(number) => Some(Self::Int(number.checked_neg()?)),
                Self::Float(number) => Some(Self::Float(-number)),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn source(&self) -> String {
        match self {
            Self::None => "None".into(),
            Self::Bool(true) => "True".into(),
            Self::Bool(false) => "False".into(),
            Self::Int(number) => number.to_string(),
            Self::Float(number) => super::literal::float(*number).unwrap_or("0.0".into()),
            Self::Str(text) => super::literal::string(text),
            Self::Bytes(data) => super::literal::bytes(data),
        }
    }
}

/// Every expression in `body`, each before those within it. A constant counts as one, with its sign.
/// Docstrings and annotations are left out.
pub fn expressions(body: &[Stmt]) -> Vec<&Expr> {
    struct Walk<'a>(Vec<&'a Expr>);

    impl<'a> Visitor<'a> for Walk<'a> {
        fn visit_stmt(&mut self, statement: &'a Stmt) {
            if !matches!(statement, Stmt::Expr(it) if it.value.is_string_literal_expr()) {
                visitor::walk_stmt(self, statement);
            }
        }

        fn visit_annotation(&mut self, _: &'a Expr) {}

        fn visit_expr(&mut self, expression: &'a Expr) {
            self.0.push(expression);
            if !expression.is_unary_op_expr() || Constant::of(expression).is_none() {
                visitor::walk_expr(self, expression);
            }
        }
    }

    let mut walk = Walk(Vec::new());
    walk.visit_body(body);
    walk.0
}

/// Every statement in `body` at any depth, each before those within it.
pub fn statements(body: &[Stmt]) -> Vec<&Stmt> {
    let mut found = Vec::new();
    for statement in python::statements_in_scope(body) {
        found.push(statement);
        match statement {
            Stmt::FunctionDef(it) => found.extend(statements(&it.body)),
            Stmt::ClassDef(it) => found.extend(statements(&it.body)),
            _ => {}
        }
    }
    found
}

/// `text` with each range replaced. One that lies within an earlier one is passed over.
pub fn replaced(text: &str, mut edits: Vec<(TextRange, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start(), std::cmp::Reverse(range.end())));
    let (mut result, mut done) = (String::new(), 0);
    for (range, new) in edits {
        if let Some(between) = text.get(done..range.start().into()) {
            result += between;
            result += &new;
            done = range.end().into();
        }
    }
    result + &text[done..]
}

/// Writes `f(*(1, 2), **{"key": 3})` as `f(1, 2, key=3)`.
pub fn without_splats(text: &str) -> String {
    let edits = |module: &Module<'_>| {
        let calls = expressions(module.body)
            .into_iter()
            .filter_map(Expr::as_call_expr);
        let edit =
            |call: &ExprCall| Some((call.arguments.range(), spread_arguments(call, module)?));
        calls.filter_map(edit).collect()
    };
    match text.contains('*') {
        true => replaced(text, python::with_module(text, edits).unwrap_or_default()),
        false => text.to_owned(),
    }
}

/// `None` if the call unpacks no literal.
fn spread_arguments(call: &ExprCall, module: &Module<'_>) -> Option<String> {
    let (mut given, mut has_spread) = (Vec::new(), false);
    for argument in &call.arguments.args {
        let items = match argument.as_starred_expr().map(|it| &*it.value) {
            Some(Expr::Tuple(it)) => Some(&it.elts[..]),
            Some(Expr::List(it)) => Some(&it.elts[..]),
            _ => None,
        };
        has_spread |= items.is_some();
        let items = items.unwrap_or(std::slice::from_ref(argument));
        given.extend(items.iter().map(|it| module.slice(it).to_owned()));
    }
    for keyword in &call.arguments.keywords {
        let Some(pairs) = keyword
            .value
            .as_dict_expr()
            .filter(|_| keyword.arg.is_none())
        else {
            given.push(module.slice(keyword).to_owned());
            continue;
        };
        has_spread = true;
        for pair in &pairs.items {
            let name = pair.key.as_ref()?.as_string_literal_expr()?.value.to_str();
            let name = Some(name).filter(|name| words(name).eq([*name]))?;
            given.push(format!("{name}={}", module.slice(&pair.value)));
        }
    }
    has_spread.then(|| format!("({})", given.join(", ")))
}

/// `_name`, but not `__name__`.
pub fn is_private(name: &str) -> bool {
    name.starts_with('_') && !name.ends_with("__")
}

/// The identifiers in any text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    pieces.filter(|word| !word.is_empty())
}
