//! Tells statements that do something from those that only name or describe things.

use ruff_python_ast::helpers::map_callable;
use ruff_python_ast::{Decorator, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::scope::Scope;
use crate::python::{dotted, last_name, meaning, statements_in_scope};

/// What a statement is for. The later of two roles is the one that matters more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Documentation, typing, `pass` or `__all__`.
    Inert,
    /// A version number, which matters only if a function reads it.
    Version,
    /// It only gives something a name.
    Definition,
    /// A definition whose decorator may act by itself, as `@app.route` does.
    Registration,
    Behaviour,
}

const VERSION_NAMES: [&str; 4] = ["__version__", "__version_info__", "__build__", "VERSION"];
/// Decorators that do nothing until what they decorate is used.
const PASSIVE_DECORATORS: [&str; 12] = [
    "abstractmethod",
    "asynccontextmanager",
    "cache",
    "cached_property",
    "classmethod",
    "contextmanager",
    "dataclass",
    "final",
    "lru_cache",
    "property",
    "staticmethod",
    "total_ordering",
];

pub fn of(statement: &Stmt, scope: &Scope) -> Role {
    match statement {
        _ if exported_names(statement).is_some() => Role::Inert,
        Stmt::FunctionDef(it) => of_definition(&it.decorator_list),
        Stmt::ClassDef(it) => of_definition(&it.decorator_list),
        Stmt::If(it) if meaning::is_type_checking(&it.test) && it.elif_else_clauses.is_empty() => {
            Role::Inert
        }
        Stmt::Import(_) | Stmt::ImportFrom(_) => {
            let is_typing =
                meaning::fingerprint(std::slice::from_ref(statement)) == meaning::fingerprint(&[]);
            if is_typing {
                Role::Inert
            } else {
                Role::Definition
            }
        }
        Stmt::Assign(it) => {
            let roles = it
                .targets
                .iter()
                .map(|target| of_assignment(target, &it.value, scope));
            roles.max().unwrap_or(Role::Behaviour)
        }
        Stmt::AnnAssign(it) => match &it.value {
            _ if last_name(&it.annotation) == Some("TypeAlias") => Role::Inert,
            Some(value) => of_assignment(&it.target, value, scope),
            None if scope.may_have_fields => Role::Registration,
            None => Role::Inert,
        },
        Stmt::Expr(it) if it.value.is_literal_expr() => Role::Inert,
        Stmt::Pass(_) | Stmt::TypeAlias(_) => Role::Inert,
        Stmt::If(_) | Stmt::Try(_) if !scope.is_in_function() => {
            // Such as an import with a fallback.
            let inner = crate::python::blocks(statement).into_iter().flatten();
            inner
                .map(|it| of(it, scope))
                .fold(Role::Definition, Role::max)
        }
        _ => Role::Behaviour,
    }
}

fn of_definition(decorators: &[Decorator]) -> Role {
    let names = decorators
        .iter()
        .map(|it| last_name(map_callable(&it.expression)));
    let names: Vec<_> = names.map(Option::unwrap_or_default).collect();
    if meaning::is_overload(decorators) {
        Role::Inert
    } else if names.iter().all(|name| PASSIVE_DECORATORS.contains(name)) {
        Role::Definition
    } else {
        Role::Registration
    }
}

fn of_assignment(target: &Expr, value: &Expr, scope: &Scope) -> Role {
    match dotted(target).unwrap_or_default()[..] {
        ["self" | "cls", _] => Role::Definition,
        [_] if meaning::is_type_variable(value) => Role::Inert,
        [_] if scope.is_in_function() => Role::Behaviour,
        [name] if scope.name.is_empty() && VERSION_NAMES.contains(&name) => Role::Version,
        // A base class may read it, as a form does its fields.
        [_] if scope.may_have_fields => Role::Registration,
        [_] => Role::Definition,
        _ => Role::Behaviour,
    }
}

/// A string in `__all__`.
pub struct Export {
    pub name: String,
    pub range: TextRange,
}

pub fn exports(body: &[Stmt]) -> Vec<Export> {
    let lists = statements_in_scope(body)
        .into_iter()
        .filter_map(exported_names);
    let strings = lists.flatten().filter_map(Expr::as_string_literal_expr);
    strings
        .map(|it| Export {
            name: it.value.to_string(),
            range: it.range(),
        })
        .collect()
}

/// The items that a statement puts in `__all__`, or `None` if it is about something else.
fn exported_names(statement: &Stmt) -> Option<&[Expr]> {
    let (target, value) = match statement {
        Stmt::Assign(it) => (&it.targets[0], &*it.value),
        Stmt::AugAssign(it) => (&*it.target, &*it.value),
        Stmt::AnnAssign(it) => (&*it.target, it.value.as_deref()?),
        Stmt::Expr(it) => {
            let call = it.value.as_call_expr()?;
            (
                &*call.func.as_attribute_expr()?.value,
                call.arguments.args.first()?,
            )
        }
        _ => return None,
    };
    (last_name(target)? == "__all__").then(|| match value {
        Expr::List(it) => &it.elts[..],
        Expr::Tuple(it) => &it.elts[..],
        other => std::slice::from_ref(other),
    })
}
