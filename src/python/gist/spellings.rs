//! Gives one spelling to what Python lets you write in several ways.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::{CmpOp, Expr, ExprCall, ExprGenerator, Keyword, Stmt, UnaryOp};

use super::{Caution, conditions, made_of, may_act, strings, token};
use crate::python::last_name;

const TYPING_DECORATORS: [&str; 3] = ["final", "override", "no_type_check"];
/// They use all that they are given at once, so a list and a generator are alike to them.
const CONSUMERS: [&str; 6] = ["sum", "min", "max", "sorted", "tuple", "frozenset"];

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
            let gives_nothing = |it: &ruff_python_ast::StmtReturn| {
                it.value.as_deref().is_none_or(Expr::is_none_literal_expr)
            };
            it.body
                .pop_if(|last| last.as_return_stmt().is_some_and(gives_nothing));
        }
        Stmt::For(it) => as_items(&mut it.iter),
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
pub fn of_expression(expression: &mut Expr, caution: Caution) {
    let plain = match expression {
        Expr::Name(it) if ["IOError", "EnvironmentError"].contains(&it.id.as_str()) => {
            Some(token("OSError"))
        }
        Expr::UnaryOp(it) if it.op == UnaryOp::Not => negated(&it.operand),
        Expr::ListComp(it) => Some(made_of("[for]", [generator(&it.elt, &it.generators)])),
        Expr::SetComp(it) => Some(made_of("{for}", [generator(&it.elt, &it.generators)])),
        Expr::Set(it) => Some(made_of("{,}", it.elts.clone())),
        Expr::Dict(it) => Some(dictionary(it.iter().map(|it| (it.key.clone(), &it.value)))),
        Expr::List(it) if it.is_empty() => Some(token("[]")),
        Expr::BoolOp(it) => Some(conditions::joined(it.op, std::mem::take(&mut it.values))),
        Expr::If(it) => Some(conditions::choice(&it.test, &it.body, &it.orelse)),
        Expr::Compare(it) if matches!(it.ops[..], [CmpOp::In | CmpOp::NotIn]) => {
            as_items(&mut it.comparators[0]);
            None
        }
        Expr::Call(call) => {
            conditions::alternatives(call, caution).or_else(|| of_call(call, caution))
        }
        _ => None,
    };
    if let Some(plain) = plain {
        *expression = plain;
    }
}

/// To a loop or to `in`, a list is as good as a tuple. `row.keys()` is not as good as `row`, which may give
/// its values.
fn as_items(collection: &mut Expr) {
    if let Expr::List(it) = collection {
        *collection = Expr::Tuple(ruff_python_ast::ExprTuple {
            node_index: Default::default(),
            range: it.range,
            elts: std::mem::take(&mut it.elts),
            ctx: it.ctx,
            parenthesized: true,
        });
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

/// An entry with no key is `**others`.
fn dictionary<'a>(entries: impl Iterator<Item = (Option<Expr>, &'a Expr)>) -> Expr {
    let both = |(key, value): (Option<Expr>, &Expr)| [key.unwrap_or(token("**")), value.clone()];
    made_of("{:}", entries.flat_map(both))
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

fn takes_a_generator_for_a_list(function: &Expr, items: &Expr, caution: Caution) -> bool {
    let may_mend_a_lookup =
        || caution == Caution::Strict && any_over_expr(items, &Expr::is_subscript_expr);
    match function {
        // These stop early, and so leave out the calls and lookups for the remaining items.
        Expr::Name(it) if ["any", "all"].contains(&it.id.as_str()) => {
            !may_act(items) && !may_mend_a_lookup()
        }
        Expr::Name(it) => CONSUMERS.contains(&it.id.as_str()),
        // Not `numpy.max`, to which a generator is a single object.
        other => last_name(other) == Some("join"),
    }
}

fn of_call(call: &mut ExprCall, caution: Caution) -> Option<Expr> {
    let keywords = call.arguments.keywords.iter();
    let acting = keywords.filter(|it| !crate::python::mutants::exempt::is_tuning(call, it));
    call.arguments.keywords = acting.cloned().collect();
    if let Some(items) = call.arguments.args.first().and_then(as_generator)
        && takes_a_generator_for_a_list(&call.func, items, caution)
    {
        call.arguments.args[0] = items.clone();
        return None;
    }
    let name = call.func.as_name_expr()?.id.as_str();
    let keywords = call.arguments.keywords.iter();
    // `dict(a=1, **others)` fails on a repeated key, where `{"a": 1, **others}` does not.
    if name == "dict"
        && call.arguments.args.is_empty()
        && keywords.clone().all(|it| it.arg.is_some())
    {
        let key = |it: &Keyword| it.arg.as_deref().map(strings::plain);
        return Some(dictionary(keywords.map(|it| (key(it), &it.value))));
    }
    if !call.arguments.keywords.is_empty() {
        return None;
    }
    match (name, &call.arguments.args[..]) {
        ("list", []) => Some(token("[]")),
        ("set", [Expr::List(it)]) => Some(made_of("{,}", it.elts.clone())),
        ("set", [items]) => Some(made_of("{for}", [as_generator(items)?.clone()])),
        ("list", [items]) => Some(made_of("[for]", [as_generator(items)?.clone()])),
        _ => None,
    }
}
