//! Gives one spelling to what Python lets you write in several ways.

use ruff_python_ast::{CmpOp, Expr, ExprCall, ExprGenerator, Stmt, UnaryOp};

use super::{made_of, token};
use crate::python::last_name;

const TYPING_DECORATORS: [&str; 3] = ["final", "override", "no_type_check"];
/// They use all that they are given at once, so a list and a generator are alike to them.
const CONSUMERS: [&str; 9] = [
    "join",
    "sum",
    "min",
    "max",
    "sorted",
    "tuple",
    "frozenset",
    "any",
    "all",
];

pub fn of_statement(statement: &mut Stmt) {
    let acts = |it: &ruff_python_ast::Decorator| {
        !last_name(&it.expression).is_some_and(|name| TYPING_DECORATORS.contains(&name))
    };
    match statement {
        Stmt::Raise(it) => it.cause = None,
        Stmt::Assert(it) => it.msg = None,
        Stmt::Return(it) => it.value = it.value.take().filter(|it| !it.is_none_literal_expr()),
        Stmt::FunctionDef(it) => {
            it.type_params = None;
            it.decorator_list.retain(acts);
        }
        Stmt::ClassDef(class) => {
            class.type_params = None;
            class.decorator_list.retain(acts);
            if let Some(arguments) = &mut class.arguments {
                arguments.args = arguments.args.iter().filter_map(plain_base).collect();
            }
            class.arguments = class.arguments.take().filter(|it| !it.is_empty());
        }
        _ => {}
    }
}

/// A base class without its type arguments. `None` if it adds no behaviour.
fn plain_base(base: &Expr) -> Option<Expr> {
    let base = base.as_subscript_expr().map_or(base, |it| &it.value);
    (!matches!(last_name(base), Some("object" | "Generic"))).then(|| base.clone())
}

/// What is inside `expression` must have its one spelling already.
pub fn of_expression(expression: &mut Expr) {
    let plain = match expression {
        Expr::Name(it) if ["IOError", "EnvironmentError"].contains(&it.id.as_str()) => {
            Some(token("OSError"))
        }
        Expr::UnaryOp(it) if it.op == UnaryOp::Not => negated(&it.operand),
        Expr::ListComp(it) => Some(made_of("[for]", [generator(&it.elt, &it.generators)])),
        Expr::SetComp(it) => Some(made_of("{for}", [generator(&it.elt, &it.generators)])),
        Expr::Set(it) => Some(made_of("{,}", it.elts.clone())),
        Expr::Dict(it) if it.is_empty() => Some(token("{}")),
        Expr::List(it) if it.is_empty() => Some(token("[]")),
        Expr::Call(call) => of_call(call),
        _ => None,
    };
    if let Some(plain) = plain {
        *expression = plain;
    }
}

/// `not a in b` is `a not in b`. A class can define `==` and `!=` apart, so those stay.
fn negated(condition: &Expr) -> Option<Expr> {
    let mut compare = condition.as_compare_expr()?.clone();
    let [operator @ (CmpOp::In | CmpOp::NotIn | CmpOp::Is | CmpOp::IsNot)] = &mut compare.ops[..]
    else {
        return None;
    };
    *operator = operator.negate();
    Some(compare.into())
}

fn generator(item: &Expr, loops: &[ruff_python_ast::Comprehension]) -> Expr {
    Expr::Generator(ExprGenerator {
        node_index: Default::default(),
        range: Default::default(),
        elt: item.clone().into(),
        generators: loops.to_vec(),
        parenthesized: true,
    })
}

/// The generator in what was a list comprehension.
fn as_generator(argument: &Expr) -> Option<&Expr> {
    match argument {
        Expr::Generator(_) => Some(argument),
        Expr::Tuple(it) if last_name(it.elts.first()?) == Some("[for]") => it.elts.get(1),
        _ => None,
    }
}

fn of_call(call: &mut ExprCall) -> Option<Expr> {
    let keywords = call.arguments.keywords.iter();
    let acting = keywords.filter(|it| !crate::python::mutants::exempt::is_tuning(call, it));
    call.arguments.keywords = acting.cloned().collect();
    let name = last_name(&call.func)?;
    if CONSUMERS.contains(&name) {
        let first = call.arguments.args.first_mut()?;
        *first = as_generator(first)?.clone();
        return None;
    }
    if !call.func.is_name_expr() || !call.arguments.keywords.is_empty() {
        return None;
    }
    match (name, &call.arguments.args[..]) {
        ("dict", []) => Some(token("{}")),
        ("list", []) => Some(token("[]")),
        ("set", [Expr::List(it)]) => Some(made_of("{,}", it.elts.clone())),
        ("set", [items]) => Some(made_of("{for}", [as_generator(items)?.clone()])),
        ("list", [items]) => Some(made_of("[for]", [as_generator(items)?.clone()])),
        _ => None,
    }
}
