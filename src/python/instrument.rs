//! Rewrites a test so that its assertions are counted as they run, and show their values when they
//! fail. The calls go to `runner/common/checks.py`. No line moves.

use std::collections::HashMap;

use ruff_python_ast::helpers::{is_constant, map_callable};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, BoolOp, Expr, ExprCompare, Stmt, StmtAssert, UnaryOp};
use ruff_text_size::{Ranged, TextRange};

use super::edits::Edits;
use super::{Module, blocks, is_main_guard, last_name, statements_in_scope};

const COUNT: &str = "__claimcheck__.count()";
/// Assertion helpers whose names do not start with `assert`.
const HELPERS: [&str; 6] = [
    "fail",
    "raises",
    "warns",
    "deprecated_call",
    "RaisesGroup",
    "RaisesExc",
];
/// Calls whose arguments explain their result. Others are left alone, since they may look at their caller's frame.
const PREDICATES: [&str; 11] = [
    "isclose",
    "allclose",
    "array_equal",
    "isinstance",
    "issubclass",
    "hasattr",
    "startswith",
    "endswith",
    "match",
    "fullmatch",
    "search",
];

#[derive(Debug, Default)]
pub struct Assertions {
    /// The lines of each `assert` that cannot fail.
    pub always_true: Vec<u32>,
    pub total: usize,
}

pub fn count_assertions(test: &Module<'_>, edits: &mut Edits) -> Assertions {
    let mut walk = Walk {
        test,
        edits,
        original_names: HashMap::new(),
        found: Assertions::default(),
        before_failure: false,
    };
    walk.visit_body(test.body);
    walk.found
}

struct Walk<'a> {
    test: &'a Module<'a>,
    edits: &'a mut Edits,
    /// For `from x import a as b`.
    original_names: HashMap<&'a str, &'a str>,
    found: Assertions,
    /// Whether the enclosing statement is followed by a failure, which only a jump out of it avoids.
    before_failure: bool,
}

impl<'a> Walk<'a> {
    fn wrap(&mut self, node: impl Ranged, before: &str, after: &str) {
        self.edits.insert(node.start(), before);
        self.edits.insert(node.end(), after);
    }

    fn assertion(&mut self, assertion: &StmtAssert) {
        self.found.total += 1;
        if is_always_true(&assertion.test) {
            self.found.always_true.push(self.test.line(assertion));
        }
        self.edits
            .insert(assertion.test.start(), format!("({COUNT} or "));
        self.condition(&assertion.test);
        self.edits
            .insert(assertion.test.end(), " or __claimcheck__.fails())");
    }

    fn condition(&mut self, condition: &Expr) {
        let is_simple = |operand: &Expr| {
            operand.is_name_expr()
                || is_constant(operand.as_unary_op_expr().map_or(operand, |it| &it.operand))
        };
        match condition {
            // A chain such as `a < b < c` may stop early, but a call evaluates every operand. So the
            // later ones must have no side effects.
            Expr::Compare(compare) if compare.comparators[1..].iter().all(is_simple) => {
                self.comparison(compare)
            }
            Expr::BoolOp(all) => all.values.iter().for_each(|part| self.condition(part)),
            Expr::UnaryOp(not) if not.op == UnaryOp::Not => {
                self.edits.replace(
                    TextRange::new(not.start(), not.operand.start()),
                    "__claimcheck__.truth((",
                );
                self.edits
                    .replace(TextRange::new(not.operand.end(), not.end()), "), False)");
            }
            Expr::Call(call)
                if last_name(&call.func).is_some_and(|name| PREDICATES.contains(&name)) =>
            {
                self.wrap(&*call.func, "__claimcheck__.predicate(", ")");
            }
            Expr::Compare(_) | Expr::BooleanLiteral(_) => self.wrap(condition, "(", ")"),
            _ => self.wrap(condition, "__claimcheck__.truth((", "), True)"),
        }
    }

    /// Rewrites `a < b` as `__claimcheck__.compare((a), "<", (b))`.
    fn comparison(&mut self, compare: &ExprCompare) {
        let before = TextRange::new(compare.start(), compare.left.start());
        self.edits.replace(before, "__claimcheck__.compare((");
        let mut end = compare.left.end();
        for (operator, operand) in compare.ops.iter().zip(&compare.comparators) {
            let between = TextRange::new(end, operand.start());
            self.edits.replace(between, format!("), \"{operator}\", ("));
            end = operand.end();
        }
        self.edits.replace(TextRange::new(end, compare.end()), "))");
    }

    fn is_helper(&self, expression: &Expr) -> bool {
        let name = last_name(expression)
            .map(|name| self.original_names.get(name).copied().unwrap_or(name));
        name.is_some_and(|name| {
            (name.starts_with("assert") && name != "assert_type") || HELPERS.contains(&name)
        })
    }

    fn helper(&mut self, helper: &'a Expr) {
        self.found.total += 1;
        self.edits.insert(helper.start(), "__claimcheck__.helper(");
        self.visit_expr(helper);
        self.edits.insert(helper.end(), ")");
    }

    /// Counts one assertion each time that `block` is entered.
    fn count_on_entry(&mut self, block: &[Stmt]) {
        let Some(first) = block
            .iter()
            .find(|it| !it.is_function_def_stmt() && !it.is_class_def_stmt())
        else {
            return;
        };
        // Nothing can stand before a compound statement on its line, so the count joins its first expression.
        let expression = match first {
            Stmt::If(it) => &*it.test,
            Stmt::While(it) => &it.test,
            Stmt::For(it) => &it.iter,
            Stmt::Match(it) => &it.subject,
            Stmt::With(it) => &it.items[0].context_expr,
            Stmt::Try(it) => return self.count_on_entry(&it.body),
            _ => return self.edits.insert(first.start(), format!("{COUNT}; ")),
        };
        self.wrap(expression, &format!("({COUNT} or ("), "))");
    }
}

impl<'a> Visitor<'a> for Walk<'a> {
    fn visit_body(&mut self, body: &'a [Stmt]) {
        let inherited = self.before_failure;
        for (index, statement) in body.iter().enumerate() {
            let next_fails = body.get(index + 1).is_some_and(is_failure);
            // A branch that decides whether the test fails is an assertion written by hand, as in
            // `if total != 3: raise AssertionError`.
            let is_assertion = is_branch(statement)
                && (holds_failure(statement) || (next_fails || inherited) && jumps_out(statement));
            if is_assertion {
                self.found.total += 1;
                self.count_on_entry(std::slice::from_ref(statement));
            }
            self.before_failure = match statement {
                Stmt::For(ast::StmtFor { orelse, .. })
                | Stmt::While(ast::StmtWhile { orelse, .. }) => {
                    next_fails || orelse.last().is_some_and(is_failure)
                }
                Stmt::With(_) => next_fails || inherited,
                _ => false,
            };
            self.visit_stmt(statement);
        }
        self.before_failure = inherited;
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Assert(assertion) => self.assertion(assertion),
            // `equal = self.assertEqual`
            Stmt::Assign(assign)
                if assign.value.is_attribute_expr() && self.is_helper(&assign.value) =>
            {
                self.helper(&assign.value);
            }
            Stmt::ImportFrom(import) => {
                let renamed = import
                    .names
                    .iter()
                    .filter_map(|it| Some((it.asname.as_deref()?, it.name.as_str())));
                self.original_names.extend(renamed);
            }
            Stmt::If(branch) => {
                self.visit_expr(&branch.test);
                for clause in &branch.elif_else_clauses {
                    if let Some(condition) = &clause.test {
                        self.visit_expr(condition);
                    }
                }
                for block in blocks(statement) {
                    self.visit_body(block);
                }
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Call(call) if self.is_helper(&call.func) => {
                self.helper(&call.func);
                self.visit_arguments(&call.arguments);
            }
            // Older Pythons allow little inside an f-string.
            Expr::FString(_) => {}
            _ => visitor::walk_expr(self, expression),
        }
    }
}

fn is_branch(statement: &Stmt) -> bool {
    match statement {
        Stmt::If(branch) => !is_main_guard(&branch.test),
        other => other.is_try_stmt() || other.is_match_stmt(),
    }
}

/// Whether the statement holds a `return`, a `break` or a `continue`.
fn jumps_out(statement: &Stmt) -> bool {
    let inside = statements_in_scope(std::slice::from_ref(statement));
    inside
        .iter()
        .any(|it| matches!(it, Stmt::Return(_) | Stmt::Break(_) | Stmt::Continue(_)))
}

/// A `raise` of a new error, `assert False`, or `fail()`.
fn is_failure(statement: &Stmt) -> bool {
    match statement {
        Stmt::Raise(raise) => raise.exc.as_deref().is_some_and(|error| {
            let name = last_name(map_callable(error)).unwrap_or_default();
            let passes_one_on = error.is_name_expr() && name.starts_with(char::is_lowercase);
            !passes_one_on && !["SkipTest", "StopIteration", "StopAsyncIteration"].contains(&name)
        }),
        Stmt::Assert(assertion) => match &*assertion.test {
            Expr::BooleanLiteral(literal) => !literal.value,
            Expr::NumberLiteral(literal) => {
                literal.value.as_int().is_some_and(|number| *number == 0)
            }
            other => other.is_none_literal_expr(),
        },
        Stmt::Expr(it) => it
            .value
            .as_call_expr()
            .is_some_and(|call| match last_name(&call.func) {
                Some("exit" | "quit") => call.arguments.args.first().is_some_and(is_always_true),
                name => name == Some("fail"),
            }),
        _ => false,
    }
}

/// Whether one of the statement's own blocks fails the test. A failure in a nested `if` or `try`
/// does not count here, since it is counted for that one.
fn holds_failure(statement: &Stmt) -> bool {
    let mut statements = blocks(statement).into_iter().flatten();
    statements.any(|it| is_failure(it) || (it.is_with_stmt() && holds_failure(it)))
}

fn is_always_true(condition: &Expr) -> bool {
    match condition {
        Expr::Tuple(it) => !it.is_empty(),
        Expr::List(it) => !it.is_empty(),
        Expr::StringLiteral(it) => !it.value.is_empty(),
        Expr::BooleanLiteral(it) => it.value,
        Expr::NumberLiteral(it) => it.value.as_int().is_some_and(|number| *number != 0),
        Expr::Generator(_) | Expr::Lambda(_) => true,
        Expr::BoolOp(any) if any.op == BoolOp::Or => any.values.iter().any(is_always_true),
        Expr::Compare(compare) if compare.ops[..] == [ruff_python_ast::CmpOp::Eq] => {
            use ruff_python_ast::comparable::ComparableExpr;
            ComparableExpr::from(&*compare.left) == ComparableExpr::from(&compare.comparators[0])
        }
        _ => false,
    }
}
