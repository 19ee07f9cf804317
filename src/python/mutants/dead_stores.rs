//! Assignments to a function's variables whose value is never read.

use std::collections::HashSet;

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::exempt;
use crate::python::{blocks, statements_in_scope};

/// With one of these, a variable can be read without being named.
const INTROSPECTION: [&str; 6] = [
    "locals",
    "vars",
    "eval",
    "exec",
    "_getframe",
    "currentframe",
];

/// Where each such assignment in a function's `body` starts.
pub fn of(body: &[Stmt]) -> HashSet<TextSize> {
    let reads = Reads::of(body);
    let mut dead = HashSet::new();
    if INTROSPECTION
        .iter()
        .any(|name| reads.names.contains(name) || reads.attributes.contains(name))
    {
        return dead;
    }
    for statement in statements_in_scope(body) {
        // pytest and error trackers read names such as `__tracebackhide__` from the frame.
        let is_unread = |name: &str| !reads.names.contains(name) && !name.starts_with("__");
        if plain_store(statement).is_some_and(is_unread) {
            dead.insert(statement.start());
        }
    }
    find_overwritten(body, &reads.shared, &mut dead);
    dead
}

/// The variable that a statement sets, if it does nothing else.
fn plain_store(statement: &Stmt) -> Option<&str> {
    let (name, value) = store(statement)?;
    let acts = |it: &Expr| {
        use Expr::{Await, Call, Named, Subscript, Yield, YieldFrom};
        // A lookup is often made only to see whether it raises.
        matches!(
            it,
            Await(_) | Call(_) | Named(_) | Subscript(_) | Yield(_) | YieldFrom(_)
        )
    };
    (!any_over_expr(value, &acts)).then_some(name)
}

fn store(statement: &Stmt) -> Option<(&str, &Expr)> {
    let (target, value) = match statement {
        Stmt::Assign(it) if it.targets.len() == 1 => (&it.targets[0], &*it.value),
        Stmt::AnnAssign(it) => (&*it.target, it.value.as_deref()?),
        _ => return None,
    };
    Some((&target.as_name_expr()?.id, value))
}

/// Inside `try` or `with`, an exception can lead to code that reads the earlier value.
fn find_overwritten(block: &[Stmt], shared: &HashSet<&str>, dead: &mut HashSet<TextSize>) {
    for (position, statement) in block.iter().enumerate() {
        if let Some(name) = plain_store(statement)
            && !shared.contains(name)
            && overwrites(&block[position + 1..], name)
        {
            dead.insert(statement.start());
        }
        if !statement.is_try_stmt() && !statement.is_with_stmt() {
            for inner in blocks(statement) {
                find_overwritten(inner, shared, dead);
            }
        }
    }
}

/// Whether every way through `block` sets `name` before it reads it.
fn overwrites(block: &[Stmt], name: &str) -> bool {
    /// The search is short, so that a long function costs no more for each statement than a small one.
    const MOST_STATEMENTS: usize = 8;
    for statement in block.iter().take(MOST_STATEMENTS) {
        let reads = Reads::of(std::slice::from_ref(statement));
        if reads.names.contains(name) || reads.jumps {
            return false;
        }
        let sets_it = match statement {
            Stmt::If(it) => {
                it.elif_else_clauses
                    .last()
                    .is_some_and(|last| last.test.is_none())
                    && blocks(statement).iter().all(|it| overwrites(it, name))
            }
            other => store(other).is_some_and(|(target, _)| target == name),
        };
        if sets_it {
            return true;
        }
    }
    false
}

#[derive(Default)]
struct Reads<'a> {
    /// What is only logged does not count.
    names: HashSet<&'a str>,
    attributes: HashSet<&'a str>,
    /// Those of `names` that other code can read at any time.
    shared: HashSet<&'a str>,
    /// There is a `break` or a `continue`.
    jumps: bool,
    inner_scopes: usize,
}

impl<'a> Reads<'a> {
    fn of(body: &'a [Stmt]) -> Self {
        let mut reads = Self::default();
        reads.visit_body(body);
        reads
    }

    fn read(&mut self, name: &'a str) {
        self.names.insert(name);
        if self.inner_scopes > 0 {
            self.shared.insert(name);
        }
    }

    fn share(&mut self, names: &'a [ruff_python_ast::Identifier]) {
        for name in names {
            self.names.insert(name);
            self.shared.insert(name);
        }
    }
}

impl<'a> Visitor<'a> for Reads<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Expr(_) if exempt::is_idle(statement) => return,
            Stmt::Global(it) => self.share(&it.names),
            Stmt::Nonlocal(it) => self.share(&it.names),
            Stmt::Break(_) | Stmt::Continue(_) => self.jumps = true,
            Stmt::AugAssign(it) => {
                if let Expr::Name(name) = &*it.target {
                    self.read(&name.id);
                }
            }
            _ => {}
        }
        let is_scope =
            usize::from(statement.is_function_def_stmt() || statement.is_class_def_stmt());
        self.inner_scopes += is_scope;
        visitor::walk_stmt(self, statement);
        self.inner_scopes -= is_scope;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(it) if !it.ctx.is_store() => self.read(&it.id),
            Expr::Attribute(it) => {
                self.attributes.insert(&it.attr);
            }
            _ => {}
        }
        let is_scope = usize::from(expression.is_lambda_expr() || expression.is_generator_expr());
        self.inner_scopes += is_scope;
        visitor::walk_expr(self, expression);
        self.inner_scopes -= is_scope;
    }
}
