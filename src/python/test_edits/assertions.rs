//! Whether an edited test still asserts all that it did.

use std::collections::HashSet;

use ruff_python_ast::helpers::map_callable;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt, StmtFunctionDef, StmtIf, StmtTry, StmtWith};

use super::definitions::{Definitions, with_modules};
use super::marks::{self, fingerprint};
use crate::python::{Problem, last_name};

/// How the new version of a test checks less than the old.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    /// One version has no such function, so nothing can be said to be kept.
    TestNotFound,
    NewMark,
    /// An assertion was removed or altered.
    AssertionGone,
    /// An assertion is under a new `if`, `try` or loop, or after a new way out.
    AssertionMayNotRun,
}

/// `None` if every assertion of the old test is still there and as sure to run, and there is no new mark.
///
/// The first text of each version is the test's own file. The others are where its helpers and fixtures
/// may be, nearest first. `name` is such as `TestCart.test_total`.
pub fn loss(old: &[&str], new: &[&str], name: &str) -> Result<Option<Loss>, Problem> {
    let read = |texts| with_modules(texts, &|modules| Checks::of(name, modules));
    let (Some(old), Some(new)) = (read(old)?, read(new)?) else {
        return Ok(Some(Loss::TestNotFound));
    };
    if !new.marks.is_subset(&old.marks) {
        return Ok(Some(Loss::NewMark));
    }
    Ok(lost_assertion(old.assertions, new.assertions))
}

fn lost_assertion(mut old: Vec<Assertion>, mut new: Vec<Assertion>) -> Option<Loss> {
    // The strictest old assertions choose first, and each new one stands for only one of them.
    old.sort_by_key(|it| it.conditions.len());
    for assertion in old {
        let is_same = |it: &Assertion| it.fingerprint == assertion.fingerprint;
        let is_as_sure = |it: &Assertion| is_within(&it.conditions, &assertion.conditions);
        match new.iter().position(|it| is_same(it) && is_as_sure(it)) {
            Some(position) => new.remove(position),
            None if new.iter().any(is_same) => return Some(Loss::AssertionMayNotRun),
            None => return Some(Loss::AssertionGone),
        };
    }
    None
}

fn is_within(some: &[Condition], all: &[Condition]) -> bool {
    let count = |list: &[Condition], condition| list.iter().filter(|&it| it == condition).count();
    some.iter().all(|it| count(some, it) <= count(all, it))
}

struct Checks {
    assertions: Vec<Assertion>,
    marks: HashSet<u64>,
}

struct Assertion {
    fingerprint: u64,
    conditions: Vec<Condition>,
}

/// Something that can keep an assertion from running, or from failing the test. Numbers are fingerprints.
#[derive(Clone, PartialEq)]
enum Condition {
    Holds(u64),
    DoesNotHold(u64),
    Loop(u64),
    /// A `try` with these handlers, or a `with` that swallows exceptions.
    Caught(Vec<Option<u64>>),
    /// A handler, a case, a lambda or a function that is only defined.
    Optional,
    /// An earlier `return`, `break`, `continue` or skip, under these conditions.
    Exit(Vec<Condition>),
}

const CHECKING_CALLS: [&str; 5] = ["raises", "warns", "deprecated_call", "fail", "RaisesGroup"];
const SKIPPING_CALLS: [&str; 5] = ["skip", "skipTest", "SkipTest", "xfail", "importorskip"];
const SWALLOWING_CALLS: [&str; 4] = ["suppress", "raises", "assertRaises", "assertRaisesRegex"];
/// Helpers that each call the next several times would otherwise take exponential time.
const MOST_HELPER_VISITS: usize = 2_000;

impl Checks {
    fn of(name: &str, modules: &[&[Stmt]]) -> Option<Self> {
        let definitions = Definitions::around(name, modules)?;
        let mut walk = Walk {
            definitions: &definitions,
            callers: Vec::new(),
            helper_visits: 0,
            conditions: Vec::new(),
            returns: Vec::new(),
            skips: Vec::new(),
            assertions: Vec::new(),
        };
        walk.visit_test(definitions.test);
        Some(Self {
            assertions: walk.assertions,
            marks: marks::of(&definitions, modules[0]),
        })
    }
}

/// Follows a test in the order in which it runs, into the helpers that it calls.
struct Walk<'a> {
    definitions: &'a Definitions<'a>,
    callers: Vec<&'a StmtFunctionDef>,
    helper_visits: usize,
    conditions: Vec<Condition>,
    /// The ways out that were passed so far. A return ends only its function, but a skip ends the test.
    returns: Vec<Condition>,
    skips: Vec<Condition>,
    assertions: Vec<Assertion>,
}

impl<'a> Walk<'a> {
    fn visit_test(&mut self, test: &'a StmtFunctionDef) {
        let parameters = test.parameters.iter().map(|it| it.name().as_str());
        for name in ["setUp", "setup_method"].into_iter().chain(parameters) {
            self.visit_helper(name);
        }
        self.visit_function(test);
        for name in ["tearDown", "teardown_method"] {
            self.visit_helper(name);
        }
    }

    fn visit_helper(&mut self, name: &str) {
        if let Some(&helper) = self.definitions.functions.get(name)
            && !self.callers.iter().any(|&it| std::ptr::eq(it, helper))
            && self.helper_visits < MOST_HELPER_VISITS
        {
            self.helper_visits += 1;
            self.visit_function(helper);
        }
    }

    fn visit_function(&mut self, function: &'a StmtFunctionDef) {
        let returns = self.returns.len();
        self.callers.push(function);
        self.visit_body(&function.body);
        self.callers.pop();
        self.returns.truncate(returns);
    }

    fn under(&mut self, condition: Condition, visit: impl FnOnce(&mut Self)) {
        self.conditions.push(condition);
        visit(self);
        self.conditions.pop();
    }

    fn record(&mut self, check: &Expr) {
        let conditions = [&self.conditions[..], &self.returns, &self.skips].concat();
        self.assertions.push(Assertion {
            fingerprint: fingerprint(check),
            conditions,
        });
    }

    fn visit_if(&mut self, statement: &'a StmtIf) {
        let outer = self.conditions.len();
        let others = statement
            .elif_else_clauses
            .iter()
            .map(|it| (it.test.as_ref(), &it.body));
        for (test, body) in std::iter::once((Some(&*statement.test), &statement.body)).chain(others)
        {
            let Some(test) = test else {
                self.visit_body(body);
                break;
            };
            self.visit_expr(test);
            self.under(Condition::Holds(fingerprint(test)), |walk| {
                walk.visit_body(body)
            });
            self.conditions
                .push(Condition::DoesNotHold(fingerprint(test)));
        }
        self.conditions.truncate(outer);
    }

    fn visit_loop(&mut self, header: &'a Expr, bodies: [&'a [Stmt]; 2]) {
        self.visit_expr(header);
        for body in bodies {
            self.under(Condition::Loop(fingerprint(header)), |walk| {
                walk.visit_body(body)
            });
        }
    }

    fn visit_try(&mut self, statement: &'a StmtTry) {
        let handlers = statement
            .handlers
            .iter()
            .filter_map(|it| it.as_except_handler());
        let caught: Vec<_> = handlers
            .clone()
            .map(|it| it.type_.as_deref().map(fingerprint))
            .collect();
        for body in [&statement.body, &statement.orelse] {
            // A `try` with only a `finally` cleans up, and hides no failure.
            if caught.is_empty() {
                self.visit_body(body);
            } else {
                self.under(Condition::Caught(caught.clone()), |walk| {
                    walk.visit_body(body)
                });
            }
        }
        for handler in handlers {
            self.under(Condition::Optional, |walk| walk.visit_body(&handler.body));
        }
        self.visit_body(&statement.finalbody);
    }

    fn visit_with(&mut self, statement: &'a StmtWith) {
        let outer = self.conditions.len();
        for manager in statement.items.iter().map(|it| &it.context_expr) {
            self.visit_expr(manager);
            if last_name(map_callable(manager)).is_some_and(|it| SWALLOWING_CALLS.contains(&it)) {
                self.conditions
                    .push(Condition::Caught(vec![Some(fingerprint(manager))]));
            }
        }
        self.visit_body(&statement.body);
        self.conditions.truncate(outer);
    }
}

impl<'a> Visitor<'a> for Walk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Assert(it) => {
                self.visit_expr(&it.test);
                self.record(&it.test);
            }
            Stmt::Raise(it)
                if let Some(error) = it.exc.as_deref()
                    && last_name(map_callable(error)) == Some("AssertionError") =>
            {
                self.record(map_callable(error))
            }
            Stmt::Return(_) | Stmt::Break(_) | Stmt::Continue(_) => {
                visitor::walk_stmt(self, statement);
                self.returns.push(Condition::Exit(self.conditions.clone()));
            }
            Stmt::If(it) => self.visit_if(it),
            Stmt::For(it) => self.visit_loop(&it.iter, [&it.body, &it.orelse]),
            Stmt::While(it) => self.visit_loop(&it.test, [&it.body, &it.orelse]),
            Stmt::Try(it) => self.visit_try(it),
            Stmt::With(it) => self.visit_with(it),
            Stmt::FunctionDef(it) => {
                self.under(Condition::Optional, |walk| walk.visit_function(it))
            }
            Stmt::Match(_) => self.under(Condition::Optional, |walk| {
                visitor::walk_stmt(walk, statement)
            }),
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Lambda(_)
            | Expr::If(_)
            | Expr::BoolOp(_)
            | Expr::Generator(_)
            | Expr::ListComp(_) => {
                self.under(Condition::Optional, |walk| {
                    visitor::walk_expr(walk, expression)
                });
            }
            _ => visitor::walk_expr(self, expression),
        }
        let Some(name) = expression
            .as_call_expr()
            .and_then(|call| last_name(&call.func))
        else {
            return;
        };
        if name.starts_with("assert") || CHECKING_CALLS.contains(&name) {
            self.record(expression);
        } else if SKIPPING_CALLS.contains(&name) {
            self.skips.push(Condition::Exit(self.conditions.clone()));
        }
        self.visit_helper(name);
    }
}
