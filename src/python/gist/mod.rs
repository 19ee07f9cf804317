//! The gist of a module: what is left without its style, its wording and its imports.
//!
//! Two versions with one gist may still differ in a message, a traceback or a log. So this never decides
//! whether something is a part, only whether it is worth asking for a test of it.

mod blocks;
mod conditions;
mod spellings;
mod strings;
mod temporaries;
#[cfg(test)]
mod tests;
mod typing;
mod variables;

use std::cell::Cell;

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::visitor::transformer::{self, Transformer};
use ruff_python_ast::{Expr, Keyword, Stmt};

use super::mutants::exempt;
use super::{Module, last_name, meaning};

/// What to make of a rewrite that is nearly always style, but is sometimes the fix of a bug.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caution {
    /// It counts.
    Strict,
    /// It does not. `"%s" % value` is then `f"{value}"`, though only the first fails on a tuple.
    Lenient,
}

pub fn fingerprint(module: &Module<'_>, caution: Caution) -> u64 {
    let mut body = module.body.to_vec();
    let simplify = Simplify {
        caution,
        typing: typing::Typing::of(&body),
        in_message: Cell::new(false),
    };
    simplify.visit_body(&mut body);
    blocks::simplify(&mut body);
    temporaries::inline(&mut body);
    variables::Number::default().visit_body(&mut body);
    meaning::fingerprint(&body)
}

struct Simplify {
    caution: Caution,
    typing: typing::Typing,
    /// Sentences here are for people to read.
    in_message: Cell<bool>,
}

impl Simplify {
    fn within(&self, is_message: bool, visit: impl FnOnce()) {
        let outer = self.in_message.get();
        self.in_message.set(outer || is_message);
        visit();
        self.in_message.set(outer);
    }
}

impl Transformer for Simplify {
    fn visit_stmt(&self, statement: &mut Stmt) {
        // Its block drops it, but only as long as it can be recognised.
        if statement.is_expr_stmt() && exempt::is_idle(statement) {
            return;
        }
        if self.typing.only_describes(statement) {
            *statement = Stmt::Pass(ruff_python_ast::StmtPass {
                node_index: Default::default(),
                range: Default::default(),
            });
            return;
        }
        spellings::of_statement(statement);
        let is_message = match &*statement {
            Stmt::Assign(it) => last_name(&it.targets[0]).is_some_and(exempt::is_message_name),
            other => other.is_raise_stmt(),
        };
        self.within(is_message, || transformer::walk_stmt(self, statement));
        blocks::of(statement).into_iter().for_each(blocks::simplify);
    }

    fn visit_expr(&self, expression: &mut Expr) {
        while let Expr::Call(call) = &*expression
            && self.typing.is_cast(call)
        {
            *expression = call.arguments.args[1].clone();
        }
        strings::simplify(expression, self.in_message.get(), self.caution);
        let is_message = exempt::is_message(expression);
        self.within(is_message, || transformer::walk_expr(self, expression));
        spellings::of_expression(expression, self.caution);
    }

    fn visit_keyword(&self, keyword: &mut Keyword) {
        let is_message = keyword.arg.as_deref().is_some_and(exempt::is_message_name);
        self.within(is_message, || transformer::walk_keyword(self, keyword));
    }
}

/// Whether working it out may do more than give a value.
fn may_act(expression: &Expr) -> bool {
    any_over_expr(expression, &|it| {
        matches!(
            it,
            Expr::Call(_) | Expr::Named(_) | Expr::Await(_) | Expr::Yield(_) | Expr::YieldFrom(_)
        )
    })
}

/// Stands for anything that is known by a text alone.
fn token(text: &str) -> Expr {
    Expr::Name(ruff_python_ast::ExprName {
        node_index: Default::default(),
        range: Default::default(),
        id: text.into(),
        ctx: ruff_python_ast::ExprContext::Load,
    })
}

/// Stands for a `kind` of thing that is made of `items`.
fn made_of(kind: &str, items: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::Tuple(ruff_python_ast::ExprTuple {
        node_index: Default::default(),
        range: Default::default(),
        elts: std::iter::once(token(kind)).chain(items).collect(),
        ctx: ruff_python_ast::ExprContext::Load,
        parenthesized: true,
    })
}

/// Whether [`made_of`] gave it, so that it is not in the source.
fn is_made_up(tuple: &ruff_python_ast::ExprTuple) -> bool {
    tuple.range.is_empty()
}
