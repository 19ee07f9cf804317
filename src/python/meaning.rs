//! Fingerprints of code that ignore what cannot change its behaviour.

use ruff_python_ast::helpers::is_docstring_stmt;
use ruff_python_ast::visitor::transformer::{self, Transformer};
use ruff_python_ast::{Decorator, Expr, ExprCall, Parameter, Stmt, StmtAssign};

use super::{dotted, last_name, top_package};

/// Equal for statements that differ only in layout, comments, docstrings or typing.
pub fn fingerprint(body: &[Stmt]) -> u64 {
    let mut body = body.to_vec();
    Strip.strip(&mut body);
    Strip.visit_body(&mut body);
    super::fingerprint(&body)
}

pub fn is_type_checking(condition: &Expr) -> bool {
    last_name(condition) == Some("TYPE_CHECKING")
}

pub fn is_type_variable(value: &Expr) -> bool {
    let callee = value.as_call_expr().and_then(|call| last_name(&call.func));
    matches!(callee, Some("TypeVar" | "ParamSpec" | "TypeVarTuple"))
}

pub fn is_overload(decorators: &[Decorator]) -> bool {
    let mut names = decorators.iter().map(|it| last_name(&it.expression));
    names.any(|name| name == Some("overload"))
}

/// Whether this is `typing.cast(Type, value)`, under one of the usual names of `typing`.
pub fn call_is_cast(call: &ExprCall) -> bool {
    let name = dotted(&call.func).unwrap_or_default();
    // SQLAlchemy and ctypes have a `cast(value, Type)` that does something, so a bare name is not enough.
    let is_quoted = call
        .arguments
        .args
        .first()
        .is_some_and(Expr::is_string_literal_expr);
    call.arguments.args.len() == 2
        && (matches!(name[..], ["typing" | "t", "cast"]) || (name == ["cast"] && is_quoted))
}

struct Strip;

impl Strip {
    fn strip(&self, body: &mut Vec<Stmt>) {
        let is_typing = |module: &str| {
            ["typing", "typing_extensions", "__future__"].contains(&top_package(module))
                || module == "collections.abc"
        };
        body.retain(|statement| match statement {
            Stmt::Import(it) => !it.names.iter().all(|alias| is_typing(&alias.name)),
            Stmt::ImportFrom(it) => !it.module.as_deref().is_some_and(is_typing),
            Stmt::If(it) => !is_type_checking(&it.test) || !it.elif_else_clauses.is_empty(),
            Stmt::FunctionDef(it) => !is_overload(&it.decorator_list),
            Stmt::Assign(it) => !is_type_variable(&it.value),
            other => !is_docstring_stmt(other) && !other.is_pass_stmt(),
        });
    }
}

impl Transformer for Strip {
    fn visit_stmt(&self, statement: &mut Stmt) {
        match statement {
            Stmt::FunctionDef(function) => {
                function.returns = None;
                self.strip(&mut function.body);
            }
            Stmt::ClassDef(class) => self.strip(&mut class.body),
            Stmt::AnnAssign(it) => {
                // A bare annotation declares a field of a dataclass, so its name stays.
                let value = it.value.take().unwrap_or_else(|| it.target.clone());
                let targets = vec![(*it.target).clone()];
                *statement = StmtAssign {
                    node_index: Default::default(),
                    range: it.range,
                    targets,
                    value,
                }
                .into();
            }
            _ => {}
        }
        transformer::walk_stmt(self, statement);
    }

    fn visit_expr(&self, expression: &mut Expr) {
        transformer::walk_expr(self, expression);
        if let Expr::Call(call) = expression
            && call_is_cast(call)
        {
            *expression = call.arguments.args[1].clone();
        }
    }

    fn visit_parameter(&self, parameter: &mut Parameter) {
        parameter.annotation = None;
    }
}
