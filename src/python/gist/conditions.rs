//! Gives one form to conditions, and to the choices that an `if` or a conditional expression can make.

use ruff_python_ast::comparable::ComparableExpr;
use ruff_python_ast::{BoolOp, Expr, ExprBoolOp, ExprCall, ExprIf, Stmt, StmtIf, UnaryOp};

use super::Caution;
use crate::python::dotted;

/// `values` joined by `and` or by `or`, with no brackets that change nothing.
pub fn joined(op: BoolOp, values: impl IntoIterator<Item = Expr>) -> Expr {
    let flatten = |value| match value {
        Expr::BoolOp(inner) if inner.op == op => inner.values,
        other => vec![other],
    };
    Expr::BoolOp(ExprBoolOp {
        node_index: Default::default(),
        range: Default::default(),
        op,
        values: values.into_iter().flat_map(flatten).collect(),
    })
}

/// `isinstance(a, (B, C))` is `isinstance(a, B) or isinstance(a, C)`, and so for `startswith`.
pub fn alternatives(call: &ExprCall, caution: Caution) -> Option<Expr> {
    let (position, subject) = match (&*call.func, &call.arguments.args[..]) {
        (Expr::Name(it), [subject, _]) if it.id == "isinstance" => (1, subject),
        // On a column of a table, `or` is a bug that the tuple mends.
        (Expr::Attribute(it), [_])
            if caution == Caution::Lenient
                && ["startswith", "endswith"].contains(&it.attr.as_str()) =>
        {
            (0, &*it.value)
        }
        _ => return None,
    };
    // `lines.pop()` would give another value for each alternative.
    dotted(subject)?;
    let with = |option: &Expr| {
        let mut call = call.clone();
        call.arguments.args[position] = option.clone();
        Expr::Call(call)
    };
    let options = call.arguments.args.get(position)?.as_tuple_expr()?;
    let is_a_tuple = !super::is_made_up(options) && options.len() > 1;
    is_a_tuple.then(|| joined(BoolOp::Or, options.iter().map(with)))
}

/// `yes if condition else no`, without a `not`, and as `yes or no` where that is the same.
pub fn choice(condition: &Expr, yes: &Expr, no: &Expr) -> Expr {
    match condition {
        Expr::UnaryOp(it) if it.op == UnaryOp::Not => choice(&it.operand, no, yes),
        _ if dotted(condition).is_some() && are_equal(condition, yes) => {
            joined(BoolOp::Or, [yes.clone(), no.clone()])
        }
        _ => Expr::If(ExprIf {
            node_index: Default::default(),
            range: Default::default(),
            test: condition.clone().into(),
            body: yes.clone().into(),
            orelse: no.clone().into(),
        }),
    }
}

/// One statement for two branches that only return a value, or only assign one to the same target.
pub fn as_one_statement(condition: &Expr, yes: &[Stmt], no: &[Stmt]) -> Option<Stmt> {
    match (yes, no) {
        ([Stmt::Return(yes)], [Stmt::Return(no)]) => {
            let mut both = yes.clone();
            both.value = Some(choice(condition, yes.value.as_ref()?, no.value.as_ref()?).into());
            Some(both.into())
        }
        ([Stmt::Assign(yes)], [Stmt::Assign(no)]) => {
            let ([target], [other]) = (&yes.targets[..], &no.targets[..]) else {
                return None;
            };
            let mut both = yes.clone();
            *both.value = choice(condition, &yes.value, &no.value);
            are_equal(target, other).then(|| both.into())
        }
        _ => None,
    }
}

/// An `if` with no `else` that holds only another such becomes one, with `and`.
pub fn merge_nested(branch: &mut StmtIf) {
    if let [Stmt::If(inner)] = &mut branch.body[..]
        && inner.elif_else_clauses.is_empty()
    {
        *branch.test = joined(BoolOp::And, [(*branch.test).clone(), (*inner.test).clone()]);
        branch.body = std::mem::take(&mut inner.body);
    }
}

fn are_equal(one: &Expr, other: &Expr) -> bool {
    ComparableExpr::from(one) == other.into()
}
