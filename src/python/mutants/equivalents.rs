//! Comparisons and limits whose mutant gives the same result, or at most an equal number: `0` for `0.0`.

use ruff_python_ast::comparable::ComparableExpr;
use ruff_python_ast::{CmpOp, Expr, ExprSubscript, Stmt, StmtIf, UnaryOp};
use ruff_text_size::{Ranged, TextRange};

/// The conditions of `branch` in which `<` and `<=` are alike.
pub fn boundaries(branch: &StmtIf) -> Vec<TextRange> {
    let others = branch.elif_else_clauses.iter().flat_map(|it| &it.test);
    let conditions: Vec<_> = std::iter::once(&*branch.test).chain(others).collect();
    let mut found = Vec::new();
    for (position, condition) in conditions.iter().enumerate() {
        // After `if size == 1`, an `elif size > 1` never sees 1.
        let takes_equal_sides = |earlier: &&Expr| {
            comparison(earlier).is_some_and(|(left, operator, right)| {
                matches!(operator, CmpOp::Eq | CmpOp::LtE | CmpOp::GtE)
                    && orders(condition, left, right)
            })
        };
        // A condition in between could change the sides.
        let earlier = conditions[..position].iter().rev();
        if earlier
            .take_while(|it| is_steady(it))
            .any(takes_equal_sides)
        {
            found.push(condition.range());
        }
    }
    // `if size > 10: size = 10` changes nothing when they are equal.
    if let ([Stmt::Assign(clamp)], []) = (&branch.body[..], &branch.elif_else_clauses[..])
        && let [target] = &clamp.targets[..]
        && orders(&branch.test, target, &clamp.value)
    {
        found.push(branch.test.range());
    }
    found
}

/// The same, for a part of `expression`.
pub fn within(expression: &Expr) -> Option<TextRange> {
    match expression {
        // `size if size > 0 else 0`.
        Expr::If(it) => orders(&it.test, &it.body, &it.orelse).then(|| it.test.range()),
        Expr::Subscript(it) => limit_of_a_split(it),
        _ => None,
    }
}

/// The first piece of `text.split(",", 1)` is the same with any higher limit, as is the last of `rsplit`.
fn limit_of_a_split(piece: &ExprSubscript) -> Option<TextRange> {
    let call = piece.value.as_call_expr()?;
    let takes_the_near_end = match (call.func.as_attribute_expr()?.attr.as_str(), &*piece.slice) {
        ("split", index) => integer(index) == Some(0),
        ("rsplit", Expr::UnaryOp(it)) => it.op == UnaryOp::USub && integer(&it.operand) == Some(1),
        _ => false,
    };
    let limit = call.arguments.find_argument_value("maxsplit", 1)?;
    // `numpy.split(rows, 2)` only shares the name.
    let splits_text = call.arguments.args.first().is_none_or(|separator| {
        matches!(
            separator,
            Expr::StringLiteral(_) | Expr::BytesLiteral(_) | Expr::NoneLiteral(_)
        )
    });
    (splits_text && takes_the_near_end && integer(limit)? > 0).then(|| limit.range())
}

fn integer(expression: &Expr) -> Option<u64> {
    expression
        .as_number_literal_expr()?
        .value
        .as_int()?
        .as_u64()
}

fn comparison(condition: &Expr) -> Option<(&Expr, CmpOp, &Expr)> {
    let compare = condition.as_compare_expr()?;
    match (&compare.ops[..], &compare.comparators[..]) {
        ([operator], [right]) => Some((&compare.left, *operator, right)),
        _ => None,
    }
}

/// Whether `condition` asks which of just these two numbers is the greater. Other objects can rank alike
/// and still differ, as two tasks of one priority do.
fn orders(condition: &Expr, one: &Expr, other: &Expr) -> bool {
    let Some((left, CmpOp::Lt | CmpOp::LtE | CmpOp::Gt | CmpOp::GtE, right)) =
        comparison(condition)
    else {
        return false;
    };
    let sides = [left, right].map(ComparableExpr::from);
    let is_a_number = |it: &Expr| it.is_number_literal_expr() || measured(it).is_some();
    (is_a_number(left) || is_a_number(right))
        && is_steady(left)
        && is_steady(right)
        && (is_pair(&sides, one, other) || is_pair(&sides, other, one))
}

fn is_pair([left, right]: &[ComparableExpr<'_>; 2], one: &Expr, other: &Expr) -> bool {
    *left == one.into() && *right == other.into()
}

/// It has the same value each time.
fn is_steady(expression: &Expr) -> bool {
    match expression {
        Expr::Attribute(it) => is_steady(&it.value),
        Expr::Compare(it) => is_steady(&it.left) && it.comparators.iter().all(is_steady),
        Expr::Call(_) => measured(expression).is_some_and(is_steady),
        other => other.is_name_expr() || other.is_literal_expr(),
    }
}

/// `rows`, in `len(rows)`.
fn measured(expression: &Expr) -> Option<&Expr> {
    let call = expression.as_call_expr()?;
    let is_len = call.func.as_name_expr()?.id == "len";
    call.arguments.args.first().filter(|_| is_len)
}
