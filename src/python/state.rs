//! Finds functions that may leave something behind, so that a later test can see their results without running them.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use ruff_python_ast::helpers::map_callable;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprContext, Stmt, StmtFunctionDef};

use super::{Module, last_name};

const ADDING: [&str; 8] = [
    "append",
    "appendleft",
    "add",
    "update",
    "setdefault",
    "extend",
    "insert",
    "register",
];

/// A function that caches, or writes to anything that is not its own.
#[derive(Debug, Clone)]
pub struct Keeper {
    pub body: RangeInclusive<u32>,
    /// If what it keeps goes with a call of the function around it, the line that makes it there.
    pub made_at: Option<u32>,
}

pub fn keepers(module: &Module<'_>) -> Vec<Keeper> {
    let mut walk = Walk {
        module,
        keepers: Vec::new(),
        bodies: Vec::new(),
    };
    walk.visit_body(module.body);
    walk.keepers
}

struct Walk<'a> {
    module: &'a Module<'a>,
    keepers: Vec<Keeper>,
    /// Of the functions around this place, outermost first.
    bodies: Vec<Body<'a>>,
}

#[derive(Default)]
struct Body<'a> {
    locals: HashSet<&'a str>,
    /// The names whose objects it changes.
    changed: HashSet<&'a str>,
    has_global: bool,
    has_nonlocal: bool,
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
        self.bodies
            .last_mut()
            .into_iter()
            .for_each(|outer| outer.locals.extend([function.name.as_str()]));
        // A class outlives the test, as a module does.
        let locals = function
            .parameters
            .iter()
            .map(|it| it.name().as_str())
            .filter(|name| *name != "cls")
            .collect();
        self.bodies.push(Body {
            locals,
            ..Body::default()
        });
        self.visit_body(&function.body);
        let Body {
            locals,
            changed,
            has_global,
            has_nonlocal,
        } = self.bodies.pop().unwrap_or_default();
        let mut decorators = function
            .decorator_list
            .iter()
            .filter_map(|it| last_name(map_callable(&it.expression)));
        let caches = decorators.any(|name| name.contains("cache") || name.contains("memo"));
        let is_global = |name: &&str| self.bodies.iter().all(|outer| !outer.locals.contains(name));
        let lasts =
            self.bodies.is_empty() || has_global || changed.difference(&locals).any(is_global);
        if caches || has_global || has_nonlocal || !changed.is_subset(&locals) {
            let body = self.module.line(&function.body[0])..=*self.module.lines(function).end();
            self.keepers.push(Keeper {
                body,
                made_at: (!lasts).then(|| self.module.line(function)),
            });
        }
    }
}

impl<'a> Visitor<'a> for Walk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match (statement, self.bodies.last_mut()) {
            (Stmt::FunctionDef(function), _) => self.function(function),
            (Stmt::Global(_), Some(body)) => body.has_global = true,
            (Stmt::Nonlocal(_), Some(body)) => body.has_nonlocal = true,
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let Some(body) = self.bodies.last_mut() else {
            return;
        };
        let changed = match expression {
            Expr::Name(it) if it.ctx == ExprContext::Store => {
                body.locals.insert(&it.id);
                false
            }
            Expr::Attribute(it) => {
                it.ctx == ExprContext::Store || ADDING.contains(&it.attr.as_str())
            }
            Expr::Subscript(it) => it.ctx == ExprContext::Store,
            _ => false,
        };
        body.changed.extend(root(expression).filter(|_| changed));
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
            ("def f():\n def g(): TABLE[1] = 2", true),
            (
                "def f(self):\n items = []\n items.append(TABLE[1])\n self.items = items",
                false,
            ),
            ("def f():\n def g(): pass\n g.calls = 0", false),
            ("TABLE[1] = 2\ndef f(): pass", false),
        ] {
            assert_eq!(
                !crate::python::with_module(source, super::keepers)
                    .unwrap()
                    .is_empty(),
                keeps,
                "{source}"
            );
        }
    }

    #[test]
    fn a_closures_state_lasts_as_long_as_it_does() {
        let source = "def f(memo):\n def g(): memo[1] = 2\n def h(): TABLE[1] = 2";
        let keepers = crate::python::with_module(source, super::keepers).unwrap();
        assert_eq!(
            keepers.iter().map(|it| it.made_at).collect::<Vec<_>>(),
            [Some(2), None]
        );
    }
}
