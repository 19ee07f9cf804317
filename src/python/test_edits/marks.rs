//! The marks that apply to a test.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use ruff_python_ast::comparable::ComparableExpr;
use ruff_python_ast::helpers::map_callable;
use ruff_python_ast::{Expr, Stmt};

use super::definitions::Definitions;
use crate::python::{dotted, last_name, statements_in_scope};

/// Equal for expressions that differ only in layout.
pub fn fingerprint(expression: &Expr) -> u64 {
    let mut hasher = DefaultHasher::new();
    ComparableExpr::from(expression).hash(&mut hasher);
    hasher.finish()
}

/// A fingerprint of each mark on the test, its rows, its classes and its module. Any decorator that is
/// not known to be set-up counts, since `@needs_network` may well be a mark.
pub fn of(definitions: &Definitions<'_>, module: &[Stmt]) -> HashSet<u64> {
    let classes = definitions.classes.iter();
    let decorators = classes
        .clone()
        .flat_map(|it| &it.decorator_list)
        .chain(&definitions.test.decorator_list);
    let scopes = classes.map(|it| &it.body[..]).chain([module]);
    let assigned = scopes
        .flat_map(statements_in_scope)
        .filter_map(Stmt::as_assign_stmt);
    let assigned = assigned.filter(|it| last_name(&it.targets[0]) == Some("pytestmark"));
    let mut marks = HashSet::new();
    for mark in decorators
        .map(|it| &it.expression)
        .chain(assigned.flat_map(|it| items(&it.value)))
    {
        let name = dotted(map_callable(mark)).unwrap_or_default();
        if name.contains(&"parametrize") {
            marks.extend(marks_of_rows(mark));
        } else if !name.contains(&"patch") && !name.contains(&"usefixtures") {
            marks.insert(fingerprint(mark));
        }
    }
    marks
}

/// Each row that has `marks=`, whole, so that moving a mark to another row makes a new one.
fn marks_of_rows(parametrize: &Expr) -> impl Iterator<Item = u64> {
    let rows = parametrize
        .as_call_expr()
        .and_then(|it| it.arguments.find_argument_value("argvalues", 1));
    let is_marked = |row: &&Expr| {
        row.as_call_expr()
            .is_some_and(|it| it.arguments.find_keyword("marks").is_some())
    };
    rows.into_iter()
        .flat_map(items)
        .filter(is_marked)
        .map(fingerprint)
}

fn items(expression: &Expr) -> &[Expr] {
    match expression {
        Expr::List(it) => &it.elts,
        Expr::Tuple(it) => &it.elts,
        other => std::slice::from_ref(other),
    }
}
