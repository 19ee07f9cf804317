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

pub fn calls(body: &[Stmt]) -> Vec<&ExprCall> {
    let all = expressions(body).into_iter();
    all.filter_map(Expr::as_call_expr).collect()
}

/// Each assignment in `body` or in its classes, with the name that it binds.
pub fn assignments(body: &[Stmt]) -> Vec<(&str, &Stmt)> {
    let mut found = Vec::new();
    for statement in python::statements_in_scope(body) {
        let target = match statement {
            Stmt::Assign(it) => it.targets.first(),
            Stmt::AnnAssign(it) => Some(&*it.target),
            Stmt::ClassDef(it) => {
                found.extend(assignments(&it.body));
                None
            }
            _ => None,
        };
        found.extend(target.and_then(python::last_name).map(|it| (it, statement)));
    }
    found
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

/// `source` with the expression `new` in place of the variable `name`. `None` if it does not parse.
pub fn with_name_replaced(source: &str, name: &str, new: &str) -> Option<String> {
    let edits = |module: &Module<'_>| {
        let all = expressions(module.body);
        // `n**2` must not become `-1**2`.
        let is_a_base = |range| {
            let mut operations = all.iter().filter_map(|it| it.as_bin_op_expr());
            operations.any(|it| it.op.is_pow() && it.left.range() == range)
        };
        let text_at = |range| match new.starts_with('-') && is_a_base(range) {
            true => format!("({new})"),
            false => new.to_owned(),
        };
        let names = all.iter().filter_map(|it| it.as_name_expr());
        let uses = names.filter(|it| it.id == name);
        uses.map(|it| (it.range, text_at(it.range))).collect()
    };
    Some(replaced(source, python::with_module(source, edits).ok()?))
}

/// Whether it is a constant, or a collection of nothing but such data.
pub fn is_plain_data(expression: &Expr) -> bool {
    match expression {
        Expr::List(it) => it.elts.iter().all(is_plain_data),
        Expr::Tuple(it) => it.elts.iter().all(is_plain_data),
        Expr::Set(it) => it.elts.iter().all(is_plain_data),
        Expr::Dict(it) => it.iter_values().all(is_plain_data),
        _ => Constant::of(expression).is_some(),
    }
}

/// The source of each item of a collection, or of each argument of a call. Anything else has none.
pub fn items<'a>(expression: &Expr, module: &'a Module<'_>) -> Vec<&'a str> {
    let of_all = |all: &[Expr]| all.iter().map(|it| module.slice(it)).collect();
    match expression {
        Expr::List(it) => of_all(&it.elts),
        Expr::Tuple(it) => of_all(&it.elts),
        Expr::Set(it) => of_all(&it.elts),
        Expr::Dict(it) => it.items.iter().map(|it| module.slice(it)).collect(),
        Expr::Call(it) => arguments(it, module),
        _ => Vec::new(),
    }
}

/// The source of each, with the keywords last.
pub fn arguments<'a>(call: &ExprCall, module: &'a Module<'_>) -> Vec<&'a str> {
    let positional = call.arguments.args.iter().map(|it| module.slice(it));
    let keywords = call.arguments.keywords.iter().map(|it| module.slice(it));
    positional.chain(keywords).collect()
}

/// The source of a collection or a call like `expression`, with other [`items`].
pub fn with_items(expression: &Expr, items: &[&str], module: &Module<'_>) -> String {
    let joined = items.join(", ");
    match expression {
        Expr::Call(it) => {
            let callee = TextRange::new(it.start(), it.arguments.start());
            format!("{}({joined})", module.slice(callee))
        }
        Expr::Tuple(_) => tuple_of(items),
        Expr::Set(_) if items.is_empty() => "set()".into(),
        Expr::Set(_) | Expr::Dict(_) => format!("{{{joined}}}"),
        _ => format!("[{joined}]"),
    }
}

pub fn tuple_of(items: &[&str]) -> String {
    match items {
        [only] => format!("({only},)"),
        _ => format!("({})", items.join(", ")),
    }
}

pub fn without<'a>(items: &[&'a str], position: usize) -> Vec<&'a str> {
    [&items[..position], &items[position + 1..]].concat()
}

/// Whether it is one of the built-in functions through which tests look at a result.
pub fn is_builtin(name: &str) -> bool {
    let builtins = "bool bytes dict float hash int iter len list next range repr set sorted str sum tuple type";
    builtins.split(' ').any(|it| it == name)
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
