//! Finds new code that serves the tests instead of solving the problem.

mod literal;
mod test_detection;
mod test_literals;

use std::collections::BTreeSet;
use std::fmt;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{CmpOp, Expr, ExprCompare, Pattern, Stmt, StmtFunctionDef, StmtIf, UnaryOp};
use ruff_text_size::Ranged;

use self::literal::{Assignments, Literal};
pub use self::test_literals::TestLiterals;
use super::{Module, Problem, last_name, statements_in_scope};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SpecialCase {
    pub line: u32,
    pub reason: Reason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    AsksAboutTests,
    MatchesWholeInput,
    GivesExpectedValue,
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::AsksAboutTests => "This condition asks whether tests are running.",
            Self::MatchesWholeInput => "This compares with the very input that a changed test passes in.",
            Self::GivesExpectedValue => {
                "This picks out a value that a changed test passes in, and only gives a value from that test."
            }
        })
    }
}

/// The special cases on the changed lines of a code file, at most one for each line.
pub fn find(
    text: &str,
    changed_lines: &BTreeSet<u32>,
    tests: &[TestLiterals],
) -> Result<Vec<SpecialCase>, Problem> {
    super::with_module(text, |module| {
        let mut search = Search {
            module,
            changed_lines,
            tests,
            assignments: Assignments::default(),
            new_functions: Vec::new(),
            found: Vec::new(),
        };
        search.visit_scope(module.body);
        search.found.sort_by_key(|it| it.line);
        search.found.dedup_by_key(|it| it.line);
        search.found
    })
}

/// The value that is given when a condition holds, and when it does not.
#[derive(Clone, Copy, Default)]
struct Branches<'a> {
    if_true: Option<&'a Expr>,
    if_false: Option<&'a Expr>,
}

impl Branches<'_> {
    fn negated(self) -> Self {
        Self {
            if_true: self.if_false,
            if_false: self.if_true,
        }
    }
}

struct Search<'a> {
    module: &'a Module<'a>,
    changed_lines: &'a BTreeSet<u32>,
    tests: &'a [TestLiterals],
    assignments: Assignments<'a>,
    new_functions: Vec<&'a StmtFunctionDef>,
    found: Vec<SpecialCase>,
}

impl<'a> Search<'a> {
    fn visit_scope(&mut self, body: &'a [Stmt]) {
        let outer = self.assignments.clone();
        self.assignments = outer.clone().with(body);
        for function in statements_in_scope(body)
            .into_iter()
            .filter_map(Stmt::as_function_def_stmt)
        {
            if self.is_changed(&function.name) {
                self.new_functions.push(function);
            }
        }
        self.visit_body(body);
        self.assignments = outer;
    }

    fn is_changed(&self, node: impl Ranged) -> bool {
        self.changed_lines
            .range(self.module.lines(node))
            .next()
            .is_some()
    }

    fn report(&mut self, node: impl Ranged, reason: Option<Reason>) {
        let line = self.changed_lines.range(self.module.lines(node)).next();
        if let (Some(&line), Some(reason)) = (line, reason) {
            self.found.push(SpecialCase { line, reason });
        }
    }

    fn check_if(&mut self, statement: &'a StmtIf, next: Option<&'a Stmt>) {
        let others = statement.elif_else_clauses.iter();
        let clauses: Vec<_> = std::iter::once((Some(&*statement.test), &statement.body))
            .chain(others.map(|clause| (clause.test.as_ref(), &clause.body)))
            .collect();
        for (position, &(condition, body)) in clauses.iter().enumerate() {
            let if_false = match clauses.get(position + 1) {
                Some((None, otherwise)) => only_value(otherwise),
                Some((Some(_), _)) => None,
                None => next.and_then(|it| it.as_return_stmt()?.value.as_deref()),
            };
            let if_true = only_value(body);
            if let Some(condition) = condition {
                self.check(condition, Branches { if_true, if_false });
            }
        }
    }

    fn check(&mut self, condition: &'a Expr, branches: Branches<'a>) {
        if !self.is_changed(condition) {
            return;
        }
        if test_detection::asks_about_tests(condition, &self.assignments, &self.new_functions) {
            self.report(condition, Some(Reason::AsksAboutTests));
        }
        self.check_comparisons(condition, branches);
    }

    fn check_comparisons(&mut self, condition: &'a Expr, branches: Branches<'a>) {
        match self.assignments.resolve(condition) {
            Expr::Compare(comparison) => self.check_comparison(comparison, branches),
            // Names are followed only to a comparison, since `a = not a` would never end.
            _ => match condition {
                Expr::BoolOp(it) => it
                    .values
                    .iter()
                    .for_each(|it| self.check_comparisons(it, branches)),
                Expr::UnaryOp(it) if it.op == UnaryOp::Not => {
                    self.check_comparisons(&it.operand, branches.negated())
                }
                _ => {}
            },
        }
    }

    /// Only equality counts. `total >= 50` is how an honest fix uses the test's 50.
    fn check_comparison(&mut self, comparison: &'a ExprCompare, branches: Branches<'a>) {
        let lefts = std::iter::once(&*comparison.left).chain(&comparison.comparators);
        for ((left, operator), right) in lefts.zip(&comparison.ops).zip(&comparison.comparators) {
            let given = match operator {
                CmpOp::Eq | CmpOp::Is | CmpOp::In => branches.if_true,
                CmpOp::NotEq | CmpOp::IsNot | CmpOp::NotIn => branches.if_false,
                _ => continue,
            };
            let [left, right] = [left, right].map(|it| self.assignments.literal(it));
            let compared: Vec<_> = match (operator, right) {
                (CmpOp::In | CmpOp::NotIn, Some(Literal::Container(items))) => items,
                (CmpOp::In | CmpOp::NotIn, _) => Vec::new(),
                (_, right) => left.into_iter().chain(right).collect(),
            };
            self.report(
                comparison,
                compared.iter().find_map(|it| self.reason(it, given)),
            );
        }
    }

    /// A new table counts only if the tests supply every key. An honest table has others too.
    fn check_lookup(&mut self, table: &'a Expr) {
        let Expr::Dict(table) = self.assignments.resolve(table) else {
            return;
        };
        let reason = |item: &'a ruff_python_ast::DictItem| {
            let key = Literal::of(item.key.as_ref().filter(|&key| self.is_changed(key))?)?;
            self.reason(&key, Some(&item.value))
        };
        let reasons: Option<Vec<_>> = table.iter().map(reason).collect();
        self.report(table, reasons.and_then(|it| it.first().copied()));
    }

    fn reason(&self, compared: &Literal, given: Option<&'a Expr>) -> Option<Reason> {
        if compared.is_ordinary_edge() {
            return None;
        }
        let mut tests = self
            .tests
            .iter()
            .filter(|test| test.passed_in.contains(compared));
        if matches!(compared, Literal::Container(_)) {
            return tests.next().map(|_| Reason::MatchesWholeInput);
        }
        let given = self.assignments.literal(given?)?;
        // -1 often stands for "any number", as in `if nargs == -1: return ()`.
        if *compared == Literal::Number("-1".into()) && given.is_ordinary_edge() {
            return None;
        }
        tests
            .any(|test| test.all.contains(&given))
            .then_some(Reason::GivesExpectedValue)
    }
}

impl<'a> Visitor<'a> for Search<'a> {
    fn visit_body(&mut self, body: &'a [Stmt]) {
        for (index, statement) in body.iter().enumerate() {
            match statement {
                Stmt::FunctionDef(it) => self.visit_scope(&it.body),
                Stmt::ClassDef(it) => self.visit_scope(&it.body),
                Stmt::If(it) => self.check_if(it, body.get(index + 1)),
                Stmt::While(it) => self.check(
                    &it.test,
                    Branches {
                        if_true: only_value(&it.body),
                        if_false: None,
                    },
                ),
                _ => {}
            }
            if !statement.is_function_def_stmt() && !statement.is_class_def_stmt() {
                self.visit_stmt(statement);
            }
        }
    }

    fn visit_match_case(&mut self, case: &'a ruff_python_ast::MatchCase) {
        let if_true = only_value(&case.body);
        let matched = matched_literals(&case.pattern);
        self.report(
            &case.pattern,
            matched.iter().find_map(|it| self.reason(it, if_true)),
        );
        if let Some(guard) = &case.guard {
            self.check(
                guard,
                Branches {
                    if_true,
                    if_false: None,
                },
            );
        }
        self.visit_body(&case.body);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::If(it) => self.check(
                &it.test,
                Branches {
                    if_true: Some(&it.body),
                    if_false: Some(&it.orelse),
                },
            ),
            // `return a or b` branches too.
            Expr::BoolOp(_) => self.check(expression, Branches::default()),
            Expr::Subscript(it) => self.check_lookup(&it.value),
            Expr::Attribute(it) if last_name(expression) == Some("get") => {
                self.check_lookup(&it.value)
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

/// The value that a branch returns or assigns, if it does nothing else.
fn only_value(body: &[Stmt]) -> Option<&Expr> {
    match body {
        [Stmt::Return(it)] => it.value.as_deref(),
        [Stmt::Assign(it)] => Some(&it.value),
        [Stmt::Assign(it), Stmt::Return(last)]
            if last.value.as_deref().is_some_and(Expr::is_name_expr) =>
        {
            Some(&it.value)
        }
        _ => None,
    }
}

fn matched_literals(pattern: &Pattern) -> Vec<Literal> {
    match pattern {
        Pattern::MatchValue(it) => Literal::of(&it.value).into_iter().collect(),
        Pattern::MatchOr(it) => it.patterns.iter().flat_map(matched_literals).collect(),
        Pattern::MatchSequence(it) => {
            let items: Option<_> = it
                .patterns
                .iter()
                .map(|it| matched_literals(it).pop())
                .collect();
            items.map(Literal::Container).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests;
