//! The edits themselves.

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{
    BoolOp, CmpOp, Expr, ExprCompare, Number, Operator, Stmt, StringFlags, UnaryOp,
};
use ruff_text_size::{Ranged, TextRange};

use super::{Fault, Walk, exempt};
use crate::python::last_name;

impl Walk<'_> {
    /// Replaces the operator that stands between two operands, among any brackets and comments.
    fn replace_operator(&mut self, left: &Expr, right: &Expr, to: impl Into<String>, fault: Fault) {
        let between = self
            .module
            .tokens
            .in_range(TextRange::new(left.end(), right.start()))
            .iter();
        let operator = between.filter(|token| {
            !token.kind().is_trivia() && !matches!(token.kind(), TokenKind::Lpar | TokenKind::Rpar)
        });
        if let Some(range) = operator.map(Ranged::range).reduce(TextRange::cover) {
            self.add(range, to, fault);
        }
    }

    /// Adds the mutant `not (condition)`, unless another has the same effect, as `==` to `!=` does.
    pub(super) fn negate(&mut self, condition: &Expr) {
        let is_turned_already = match condition {
            Expr::Compare(it) => !matches!(
                it.ops[..],
                [CmpOp::Lt | CmpOp::LtE | CmpOp::Gt | CmpOp::GtE, ..]
            ),
            Expr::UnaryOp(it) => it.op == UnaryOp::Not,
            other => other.is_literal_expr(),
        };
        if !is_turned_already && !exempt::is_version_test(condition) {
            self.add(
                condition.range(),
                format!("not ({})", self.module.slice(condition)),
                Fault::WrongCondition,
            );
        }
    }

    pub(super) fn remove_assignment(&mut self, assignment: &Stmt) {
        let value = match assignment {
            Stmt::Assign(it) => Some(&*it.value),
            Stmt::AnnAssign(it) => it.value.as_deref(),
            _ => None,
        };
        let is_in_a_constructor = self.at.scope.ends_with(".__init__");
        let fault = if is_in_a_constructor && value.is_some_and(Expr::is_none_literal_expr) {
            Fault::MissingPlaceholder
        } else {
            Fault::MissingAssignment
        };
        self.add(assignment.range(), "pass", fault);
    }

    pub(super) fn mutate_statement(&mut self, statement: &Stmt) {
        let is_call = |value: &Expr| value.is_call_expr() || value.is_await_expr();
        match statement {
            Stmt::Expr(it) if is_call(&it.value) => {
                self.add(statement.range(), "pass", Fault::MissingCall)
            }
            Stmt::Raise(_) => self.add(statement.range(), "pass", Fault::MissingRaise),
            Stmt::Delete(_) => self.add(statement.range(), "pass", Fault::MissingAssignment),
            Stmt::AugAssign(it) => {
                if let Some(operator) =
                    other_operator(it.op).filter(|_| !is_not_a_number(&it.value))
                {
                    self.replace_operator(
                        &it.target,
                        &it.value,
                        format!("{operator}="),
                        Fault::WrongArithmetic,
                    );
                } else if !self.at.in_message {
                    self.add(statement.range(), "pass", Fault::MissingAssignment);
                }
            }
            Stmt::Break(_) => self.add(statement.range(), "continue", Fault::MissingBreak),
            Stmt::Continue(_) => self.add(statement.range(), "break", Fault::MissingContinue),
            Stmt::Return(it) => {
                if let Some(value) = it.value.as_deref().filter(|value| !value.is_literal_expr()) {
                    self.add(value.range(), "None", Fault::MissingResult);
                }
            }
            _ => {}
        }
    }

    fn mutate_comparison(&mut self, compare: &ExprCompare) {
        let mut left = &*compare.left;
        for (operator, right) in compare.ops.iter().zip(&compare.comparators) {
            let (to, fault) = match operator {
                CmpOp::Lt => (CmpOp::LtE, Fault::WrongBoundary),
                CmpOp::LtE => (CmpOp::Lt, Fault::WrongBoundary),
                CmpOp::Gt => (CmpOp::GtE, Fault::WrongBoundary),
                CmpOp::GtE => (CmpOp::Gt, Fault::WrongBoundary),
                other => (other.negate(), Fault::WrongCondition),
            };
            self.replace_operator(left, right, to.as_str(), fault);
            left = right;
        }
    }

    pub(super) fn mutate_expression(&mut self, expression: &Expr) {
        match expression {
            Expr::Compare(compare) => self.mutate_comparison(compare),
            // On text, another operator only gives a TypeError, which any test notices.
            Expr::BinOp(it) if !is_not_a_number(&it.left) && !is_not_a_number(&it.right) => {
                if let Some(operator) = other_operator(it.op) {
                    self.replace_operator(&it.left, &it.right, operator, Fault::WrongArithmetic);
                }
            }
            Expr::BoolOp(it) => {
                for pair in it.values.windows(2) {
                    let to = if it.op == BoolOp::And { "or" } else { "and" };
                    self.replace_operator(&pair[0], &pair[1], to, Fault::WrongConnective);
                }
            }
            Expr::UnaryOp(it) if it.op != UnaryOp::UAdd => {
                let text = self.module.slice(it);
                let operand = text[it.op.as_str().len()..].trim_start_matches([' ', '\t']);
                if self.module.slice(&*it.operand) != "0" {
                    self.add(
                        it.range(),
                        operand,
                        if it.op == UnaryOp::Not {
                            Fault::WrongCondition
                        } else {
                            Fault::WrongValue
                        },
                    );
                }
            }
            Expr::If(it) => self.negate(&it.test),
            Expr::BooleanLiteral(it) => self.add(
                it.range(),
                if it.value { "False" } else { "True" },
                Fault::WrongValue,
            ),
            Expr::NumberLiteral(number) => {
                if let Some(next) = plus_one(&number.value) {
                    self.add(number.range(), next, Fault::WrongValue);
                }
            }
            Expr::StringLiteral(string) if !self.at.in_message => {
                if let Some(first) = string.value.iter().next() {
                    let (opener, rest) = self
                        .module
                        .slice(first)
                        .split_at(first.flags.opener_len().into());
                    let has_a_word = string.value.chars().any(char::is_alphanumeric)
                        && !self.character_sets.contains(&string.range());
                    let fault = if has_a_word {
                        Fault::WrongText
                    } else {
                        Fault::WrongFiller
                    };
                    self.add(first.range(), format!("{opener}XX{rest}"), fault);
                }
            }
            _ => {}
        }
    }
}

/// The part of `expression` that stands for a set of characters if it is a string, as in `digit in "01"`.
pub(super) fn character_set(expression: &Expr) -> Option<&Expr> {
    match expression {
        Expr::Compare(it) if matches!(it.ops[..], [CmpOp::In | CmpOp::NotIn]) => {
            it.comparators.first()
        }
        Expr::Call(it) => {
            let takers = ["strip", "lstrip", "rstrip", "set", "frozenset"];
            let takes_one = takers.contains(&last_name(&it.func)?);
            it.arguments.args.first().filter(|_| takes_one)
        }
        _ => None,
    }
}

/// None if adding one would overflow, or change nothing.
fn plus_one(number: &Number) -> Option<String> {
    match number {
        Number::Int(whole) => Some(whole.as_u64()?.checked_add(1)?.to_string()),
        Number::Float(real) => (real + 1.0 != *real).then(|| format!("{:?}", real + 1.0)),
        Number::Complex { .. } => None,
    }
}

/// Whether the expression is plainly no number: text, a list, a tuple or `None`.
fn is_not_a_number(expression: &Expr) -> bool {
    match expression {
        Expr::BinOp(it) => is_not_a_number(&it.left) || is_not_a_number(&it.right),
        other => matches!(
            other,
            Expr::StringLiteral(_)
                | Expr::BytesLiteral(_)
                | Expr::FString(_)
                | Expr::List(_)
                | Expr::Tuple(_)
                | Expr::NoneLiteral(_)
        ),
    }
}

fn other_operator(operator: Operator) -> Option<&'static str> {
    Some(match operator {
        Operator::Add => "-",
        Operator::Sub => "+",
        Operator::Mult | Operator::FloorDiv => "/",
        Operator::Div | Operator::Pow => "*",
        Operator::Mod => "//",
        Operator::LShift => ">>",
        Operator::RShift => "<<",
        Operator::BitAnd => "|",
        Operator::BitOr | Operator::BitXor => "&",
        Operator::MatMult => return None,
    })
}
