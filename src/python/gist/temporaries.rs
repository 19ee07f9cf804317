//! Puts a value where it is used, if its variable only carries it to the `return` or `raise` that follows.
//!
//! Elsewhere a variable may matter: it fixes the order in which things happen, and keeps its object alive.

use std::collections::HashMap;

use ruff_python_ast::name::Name;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};

use super::blocks;
use super::variables::variables_of;

/// Does so in every function of `block`.
pub fn inline(block: &mut [Stmt]) {
    for statement in block {
        if statement.is_function_def_stmt() {
            inline_within(statement, &carriers(statement));
        } else {
            blocks::of(statement).into_iter().for_each(|it| inline(it));
        }
    }
}

/// The variables that are only ever read just after they are set. A `finally` block, say, could see others.
fn carriers(function: &Stmt) -> Vec<Name> {
    let mut reads = Reads::default();
    reads.visit_stmt(function);
    let variables = variables_of(function).into_iter();
    variables
        .filter(|name| reads.all.get(name) == reads.handed_on.get(name))
        .collect()
}

fn inline_within(statement: &mut Stmt, carriers: &[Name]) {
    for block in blocks::of(statement) {
        for inner in block.iter_mut() {
            inline_within(inner, carriers);
        }
        if handed_on(block).is_some_and(|name| carriers.contains(name))
            && let Stmt::Assign(store) = block.remove(block.len() - 2)
            && let Some(place) = block.last_mut().and_then(first_value)
        {
            *place = *store.value;
        }
        blocks::simplify(block);
    }
}

/// The variable that the block sets last, and with which it then leaves.
fn handed_on(block: &[Stmt]) -> Option<&Name> {
    let [
        ..,
        Stmt::Assign(store),
        exit @ (Stmt::Return(_) | Stmt::Raise(_)),
    ] = block
    else {
        return None;
    };
    let [Expr::Name(target)] = &store.targets[..] else {
        return None;
    };
    let is_read_first = first_value(&mut exit.clone())?.as_name_expr()?.id == target.id;
    is_read_first.then_some(&target.id)
}

/// What a `return` or a `raise` works out first: `value`, in `return value` or `raise Error(value, 1)`.
fn first_value(exit: &mut Stmt) -> Option<&mut Expr> {
    let value = match exit {
        Stmt::Return(it) => it.value.as_deref_mut()?,
        Stmt::Raise(it) => it.exc.as_deref_mut()?,
        _ => return None,
    };
    match value {
        // In `self.queue.put(value)`, to work out the value might replace the queue.
        Expr::Call(call) if !call.func.is_name_expr() => None,
        Expr::Call(call) => call.arguments.args.first_mut(),
        other => Some(other),
    }
}

/// How often each name is read.
#[derive(Default)]
struct Reads {
    all: HashMap<Name, usize>,
    handed_on: HashMap<Name, usize>,
}

impl Visitor<'_> for Reads {
    fn visit_body(&mut self, block: &[Stmt]) {
        if let Some(name) = handed_on(block) {
            *self.handed_on.entry(name.clone()).or_default() += 1;
        }
        visitor::walk_body(self, block);
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        if let Stmt::AugAssign(it) = statement
            && let Expr::Name(target) = &*it.target
        {
            *self.all.entry(target.id.clone()).or_default() += 1;
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &Expr) {
        if let Expr::Name(it) = expression
            && !it.ctx.is_store()
        {
            *self.all.entry(it.id.clone()).or_default() += 1;
        }
        visitor::walk_expr(self, expression);
    }
}
