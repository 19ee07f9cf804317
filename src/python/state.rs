//! Finds functions that may leave something behind, so that a later test can see their results without running them.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use ruff_python_ast::helpers::map_callable;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprContext, Stmt, StmtFunctionDef};

use super::{Module, last_name};

const ADDING: [&str; 8] = ["append", "appendleft", "add", "update", "setdefault", "extend", "insert", "register"];

/// The lines of each function that caches, or writes to anything that is not its own.
pub fn keepers(module: &Module<'_>) -> Vec<RangeInclusive<u32>> {
    let mut walk = Walk { module, keepers: Vec::new(), body: Body::default() };
    walk.visit_body(module.body);
    walk.keepers
}

struct Walk<'a> {
    module: &'a Module<'a>,
    keepers: Vec<RangeInclusive<u32>>,
    body: Body<'a>,
}

#[derive(Default)]
struct Body<'a> {
    locals: HashSet<&'a str>,
    /// The names whose objects it changes.
    changed: HashSet<&'a str>,
    rebinds_outer_name: bool,
}

/// The `a` of `a.b[c]`.
fn root(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Attribute(it) => root(&it.value),
        Expr::Subscript(it) => root(&it.value),
        other => last_name(other),
    }
}

impl<'a> Walk<'a> {
    fn function(&mut self, function: &'a StmtFunctionDef) {
        // A class outlives the test, as a module does.
        let locals = function.parameters.iter().map(|it| it.name().as_str()).filter(|name| *name != "cls").collect();
        let outer = std::mem::replace(&mut self.body, Body { locals, ..Body::default() });
        self.visit_body(&function.body);
        let Body { locals, changed, rebinds_outer_name } = std::mem::replace(&mut self.body, outer);
        let mut decorators = function.decorator_list.iter().filter_map(|it| last_name(map_callable(&it.expression)));
        let caches = decorators.any(|name| name.contains("cache") || name.contains("memo"));
        if caches || rebinds_outer_name || !changed.is_subset(&locals) {
            self.keepers.push(self.module.line(&function.body[0])..=*self.module.lines(function).end());
        }
    }
}

impl<'a> Visitor<'a> for Walk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.function(function),
            Stmt::Global(_) | Stmt::Nonlocal(_) => self.body.rebinds_outer_name = true,
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let changed = match expression {
            Expr::Name(it) if it.ctx == ExprContext::Store => {
                self.body.locals.insert(&it.id);
                false
            }
            Expr::Attribute(it) => it.ctx == ExprContext::Store || ADDING.contains(&it.attr.as_str()),
            Expr::Subscript(it) => it.ctx == ExprContext::Store,
            _ => false,
        };
        self.body.changed.extend(root(expression).filter(|_| changed));
        visitor::walk_expr(self, expression);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_function_keeps_state_if_it_writes_outside_itself() {
        for (source, keeps) in [
            ("@functools.lru_cache(1)\ndef f(): pass", true),
            ("def f():\n if a:\n  global b", true),
            ("def f(): TABLE['a'].b = 1", true),
            ("def f(): seen.append(1)", true),
            ("def f(cls): cls.one = 1", true),
            ("def f(memo):\n def g(): memo[1] = 2", true),
            ("def f(self):\n items = []\n items.append(TABLE[1])\n self.items = items", false),
            ("TABLE[1] = 2\ndef f(): pass", false),
        ] {
            assert_eq!(!crate::python::with_module(source, super::keepers).unwrap().is_empty(), keeps, "{source}");
        }
    }
}
