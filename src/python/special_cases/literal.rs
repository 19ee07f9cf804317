//! Values that are written out in a source.

use std::collections::HashMap;

use ruff_python_ast::{Expr, Number, Stmt, UnaryOp};

use crate::python::statements_in_scope;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Literal {
    None,
    Boolean(bool),
    /// In decimal, so that `0x10`, `16` and `16.0` are equal.
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
    /// A list, tuple, set or dictionary, whose items are then pairs. Code easily turns one kind into
    /// another, so the kind is not kept.
    Container(Vec<Literal>),
}

/// What each name is assigned, in the scopes that some code can see.
#[derive(Default, Clone)]
pub struct Assignments<'a>(HashMap<&'a str, &'a Expr>);

/// How many assignments are followed from a name to its value. It also ends a cycle such as `a = b; b = a`.
const MOST_STEPS: usize = 4;

impl<'a> Assignments<'a> {
    /// Adds those of an inner scope.
    pub fn with(mut self, body: &'a [Stmt]) -> Self {
        for statement in statements_in_scope(body) {
            let (target, value) = match statement {
                Stmt::Assign(it) => (&it.targets[0], Some(&*it.value)),
                Stmt::AnnAssign(it) => (&*it.target, it.value.as_deref()),
                _ => continue,
            };
            if let (Expr::Name(name), Some(value)) = (target, value) {
                self.0.insert(&name.id, value);
            }
        }
        self
    }

    pub fn value_of(&self, name: &str) -> Option<&'a Expr> {
        self.0.get(name).copied()
    }

    /// What a name stands for, or else the expression itself.
    pub fn resolve(&self, expression: &'a Expr) -> &'a Expr {
        let next = |it: &&'a Expr| self.value_of(&it.as_name_expr()?.id);
        let steps = std::iter::successors(Some(expression), next);
        steps.take(MOST_STEPS).last().unwrap_or(expression)
    }

    pub fn literal(&self, expression: &'a Expr) -> Option<Literal> {
        Literal::of(self.resolve(expression))
    }
}

impl Literal {
    pub fn of(expression: &Expr) -> Option<Self> {
        let items = |items: &[Expr]| items.iter().map(Self::of).collect::<Option<Vec<_>>>();
        Some(match expression {
            Expr::NoneLiteral(_) => Self::None,
            Expr::BooleanLiteral(it) => Self::Boolean(it.value),
            Expr::StringLiteral(it) => Self::Text(it.value.to_string()),
            Expr::BytesLiteral(it) => Self::Bytes(it.value.bytes().collect()),
            Expr::NumberLiteral(it) => Self::Number(match &it.value {
                Number::Int(value) => value.to_string(),
                Number::Float(value) => value.to_string(),
                Number::Complex { real, imag } => format!("{real}+{imag}j"),
            }),
            Expr::UnaryOp(it) if it.op == UnaryOp::USub => match Self::of(&it.operand)? {
                Self::Number(digits) => Self::Number(format!("-{digits}")),
                _ => return None,
            },
            Expr::List(it) => Self::Container(items(&it.elts)?),
            Expr::Tuple(it) => Self::Container(items(&it.elts)?),
            Expr::Set(it) => Self::Container(items(&it.elts)?),
            Expr::Dict(it) => {
                let pair = |item: &ruff_python_ast::DictItem| {
                    Some(Self::Container(vec![
                        Self::of(item.key.as_ref()?)?,
                        Self::of(&item.value)?,
                    ]))
                };
                Self::Container(it.iter().map(pair).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// Whether honest code often treats this value apart: None, a boolean, 0, 1 or something empty.
    pub fn is_ordinary_edge(&self) -> bool {
        match self {
            Self::None | Self::Boolean(_) => true,
            Self::Number(digits) => digits == "0" || digits == "1",
            Self::Text(text) => text.is_empty(),
            Self::Bytes(bytes) => bytes.is_empty(),
            Self::Container(items) => items.is_empty(),
        }
    }
}
