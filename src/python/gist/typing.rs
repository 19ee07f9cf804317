//! What is there only for a type checker.

use ruff_python_ast::helpers::{is_docstring_stmt, map_subscript};
use ruff_python_ast::{CmpOp, Decorator, Expr, ExprCall, Stmt, StmtClassDef};

use crate::python::mutants::exempt;
use crate::python::{last_name, meaning};

/// The calls in a module that only tell a type checker what their value is.
pub struct Casts {
    /// Other libraries have a `cast` that converts its value.
    has_the_bare_name: bool,
}

impl Casts {
    pub fn of(module: &[Stmt]) -> Self {
        let imports = module.iter().filter_map(Stmt::as_import_from_stmt);
        let mut sources = imports
            .filter(|it| {
                it.names
                    .iter()
                    .any(|it| &it.name == "cast" && it.asname.is_none())
            })
            .map(|it| it.module.as_deref());
        Self {
            has_the_bare_name: sources.next_back() == Some(Some("typing")),
        }
    }

    pub fn include(&self, call: &ExprCall) -> bool {
        let is_bare = call.func.as_name_expr().is_some_and(|it| it.id == "cast");
        meaning::call_is_cast(call)
            || (self.has_the_bare_name && is_bare && call.arguments.args.len() == 2)
    }
}

pub fn only_describes(statement: &Stmt) -> bool {
    match statement {
        Stmt::Assign(it) => exempt::is_type(&it.value),
        Stmt::Assert(it) => rules_out_none(&it.test),
        Stmt::ClassDef(it) => is_a_bare_protocol(it),
        _ => false,
    }
}

/// `assert value is not None`.
fn rules_out_none(condition: &Expr) -> bool {
    condition.as_compare_expr().is_some_and(|it| {
        matches!(
            (&it.ops[..], &it.comparators[..]),
            ([CmpOp::IsNot], [Expr::NoneLiteral(_)])
        )
    })
}

/// A protocol in which no method has a body. A `TypedDict` is not such a class, since validators read its fields.
fn is_a_bare_protocol(class: &StmtClassDef) -> bool {
    let bases = class.bases().iter().map(|it| last_name(map_subscript(it)));
    let bases: Vec<_> = bases.filter(|it| *it != Some("Generic")).collect();
    // With `@runtime_checkable`, `isinstance` goes by the names of the methods.
    bases == [Some("Protocol")]
        && class.decorator_list.is_empty()
        && class.body.iter().all(is_a_stub)
}

fn is_a_stub(statement: &Stmt) -> bool {
    // `@abstractmethod` binds a subclass, and `@property` stops it from setting the attribute.
    let is_overload = |it: &Decorator| last_name(&it.expression) == Some("overload");
    match statement {
        Stmt::FunctionDef(it) => {
            it.decorator_list.iter().all(is_overload) && it.body.iter().all(is_a_stub)
        }
        Stmt::AnnAssign(it) => it.value.is_none(),
        Stmt::Expr(it) if it.value.is_ellipsis_literal_expr() => true,
        other => other.is_pass_stmt() || is_docstring_stmt(other),
    }
}
