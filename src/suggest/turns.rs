//! Writes out what a comprehension works out in each turn. A fault that shows in one item of a long
//! result is better tested by the call that makes that item.

use ruff_python_ast::{Comprehension, Expr};

use super::syntax::{self, Constant};
use crate::python::{self, Module};

const MOST_TURNS: usize = 40;

/// `f(0)` and `f(1)` for a statement with `[f(n) for n in range(2)]`. Only loops over literals are followed.
pub fn of(statement: &str) -> Vec<String> {
    let find = |module: &Module<'_>| {
        let all = syntax::expressions(module.body).into_iter();
        let each = all.filter_map(|it| of_comprehension(it, module));
        each.flatten().collect()
    };
    python::with_module(statement, find).unwrap_or_default()
}

fn of_comprehension(expression: &Expr, module: &Module<'_>) -> Option<Vec<String>> {
    let (item, loops): (&Expr, &[Comprehension]) = match expression {
        Expr::ListComp(it) => (&it.elt, &it.generators),
        Expr::SetComp(it) => (&it.elt, &it.generators),
        Expr::Generator(it) => (&it.elt, &it.generators),
        _ => return None,
    };
    // A condition may leave out the very inputs that make no sense.
    if loops.iter().any(|it| !it.ifs.is_empty()) {
        return None;
    }
    let mut turns = vec![module.slice(item).to_owned()];
    for it in loops {
        let (variable, values) = (&it.target.as_name_expr()?.id, values_of(&it.iter, module)?);
        let mut further = Vec::new();
        for turn in &turns {
            let with_value = |value: &String| syntax::with_name_replaced(turn, variable, value);
            further.extend(values.iter().filter_map(with_value));
        }
        further.truncate(MOST_TURNS);
        turns = further;
    }
    Some(turns)
}

/// The source of each item of a collection that is written out, or of a `range`.
fn values_of(iterable: &Expr, module: &Module<'_>) -> Option<Vec<String>> {
    let range = match iterable {
        Expr::List(_) | Expr::Tuple(_) => {
            let items = syntax::items(iterable, module).into_iter();
            return Some(items.map(str::to_owned).collect());
        }
        Expr::Call(call) if module.slice(&*call.func) == "range" => {
            match Vec::from_iter(call.arguments.args.iter().map(Constant::of))[..] {
                [Some(Constant::Int(end))] => 0..end,
                [Some(Constant::Int(start)), Some(Constant::Int(end))] => start..end,
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(range.take(MOST_TURNS).map(|it| it.to_string()).collect())
}
