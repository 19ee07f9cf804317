//! Numbers that are equal for code that means the same.

use std::hash::{DefaultHasher, Hash, Hasher};

use ruff_python_ast::visitor::transformer::{self, Transformer};
use ruff_python_ast::{Expr, Stmt};

use super::mentions::call_is_cast;
use super::role::Role;
use super::statement::Clause;
use crate::python::meaning;

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// For a line of simple statements that does something.
pub fn of_simple(line: &[Stmt]) -> u64 {
    let mut line = line.to_vec();
    RemoveCasts.visit_body(&mut line);
    meaning::fingerprint(&line)
}

/// Equal for bodies that mean the same.
pub fn body_fingerprint(clause: &Clause) -> u64 {
    let active = clause.body.iter().filter(|it| it.role != Role::Inert);
    hash(active.map(|it| it.fingerprint).collect::<Vec<_>>())
}

struct RemoveCasts;

impl Transformer for RemoveCasts {
    fn visit_expr(&self, expression: &mut Expr) {
        transformer::walk_expr(self, expression);
        if let Expr::Call(call) = expression
            && call_is_cast(call)
        {
            *expression = call.arguments.args[1].clone();
        }
    }
}
