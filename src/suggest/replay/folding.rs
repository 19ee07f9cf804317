//! Once its variables have become literals, a statement may say things that nobody would write, such as
//! `f(*(1, 2))` or `a if None else b`. This works them out.

use ruff_python_ast::{
    BoolOp, CmpOp, Expr, ExprBinOp, ExprBoolOp, ExprCall, ExprFString, ExprSubscript, Operator,
    UnaryOp,
};
use ruff_text_size::{Ranged, TextRange};

use crate::python::{self, Module};
use crate::suggest::syntax::{self, Constant};

/// Each pass may leave something for the next.
const MOST_PASSES: usize = 4;

pub fn folded(mut statement: String) -> String {
    for _ in 0..MOST_PASSES {
        let edits = python::with_module(&statement, edits).unwrap_or_default();
        if edits.is_empty() {
            break;
        }
        statement = syntax::replaced(&statement, edits);
    }
    statement
}

fn edits(module: &Module<'_>) -> Vec<(TextRange, String)> {
    let all = syntax::expressions(module.body).into_iter();
    all.filter_map(|it| Some((it.range(), simpler(it, module)?)))
        .collect()
}

fn simpler(expression: &Expr, module: &Module<'_>) -> Option<String> {
    let text = |part: &Expr| module.slice(part).to_owned();
    match expression {
        Expr::If(it) => Some(text(if truth(&it.test)? {
            &it.body
        } else {
            &it.orelse
        })),
        Expr::BoolOp(it) => deciding_operand(it).map(text),
        Expr::Subscript(it) => chosen_item(it).map(text),
        Expr::BinOp(it) => sum(it, module),
        Expr::FString(it) => with_constants_written_in(it, module),
        Expr::Call(it) => converted(it, module).or_else(|| without_splats(it, module)),
        _ => None,
    }
}

/// `None` unless the text alone says whether it is true.
fn truth(condition: &Expr) -> Option<bool> {
    match condition {
        Expr::List(it) => Some(!it.is_empty()),
        Expr::Tuple(it) => Some(!it.is_empty()),
        Expr::Dict(it) => Some(!it.is_empty()),
        Expr::UnaryOp(it) if it.op == UnaryOp::Not => Some(!truth(&it.operand)?),
        Expr::Compare(it) => {
            let ([operator], [right]) = (&it.ops[..], &it.comparators[..]) else {
                return None;
            };
            let are_same = Constant::of(&it.left)? == Constant::of(right)?;
            match operator {
                CmpOp::Is | CmpOp::Eq => Some(are_same),
                CmpOp::IsNot | CmpOp::NotEq => Some(!are_same),
                _ => None,
            }
        }
        _ => Some(match Constant::of(condition)? {
            Constant::None => false,
            Constant::Bool(value) => value,
            Constant::Int(number) => number != 0,
            Constant::Float(number) => number != 0.0,
            Constant::Str(text) => !text.is_empty(),
            Constant::Bytes(data) => !data.is_empty(),
        }),
    }
}

/// `None or b` is `b`.
fn deciding_operand(operation: &ExprBoolOp) -> Option<&Expr> {
    let [first, second] = &operation.values[..] else {
        return None;
    };
    let first_decides = truth(first)? == (operation.op == BoolOp::Or);
    Some(if first_decides { first } else { second })
}

/// `("a", "b")[1]` is `"b"`.
fn chosen_item(subscript: &ExprSubscript) -> Option<&Expr> {
    let key = Constant::of(&subscript.slice).filter(|_| subscript.ctx.is_load())?;
    let item = match (&*subscript.value, &key) {
        (Expr::List(it), Constant::Int(at)) => it.elts.get(usize::try_from(*at).ok()?),
        (Expr::Tuple(it), Constant::Int(at)) => it.elts.get(usize::try_from(*at).ok()?),
        (Expr::Dict(it), _) => {
            let mut pairs = it.items.iter();
            let pair =
                pairs.find(|it| it.key.as_ref().and_then(Constant::of).as_ref() == Some(&key));
            pair.map(|it| &it.value)
        }
        _ => None,
    };
    item.filter(|it| syntax::is_plain_data(it))
}

fn sum(operation: &ExprBinOp, module: &Module<'_>) -> Option<String> {
    let (left, right) = (&*operation.left, &*operation.right);
    if operation.op == Operator::Add && left.is_list_expr() && right.is_list_expr() {
        let items = [syntax::items(left, module), syntax::items(right, module)].concat();
        return Some(syntax::with_items(left, &items, module));
    }
    let result = match (Constant::of(left)?, operation.op, Constant::of(right)?) {
        (Constant::Int(a), Operator::Add, Constant::Int(b)) => Constant::Int(a.checked_add(b)?),
        (Constant::Int(a), Operator::Sub, Constant::Int(b)) => Constant::Int(a.checked_sub(b)?),
        (Constant::Str(a), Operator::Add, Constant::Str(b)) => Constant::Str(a + &b),
        (Constant::Str(a), Operator::Mod, Constant::Str(b)) if a.matches('%').count() == 1 => {
            Constant::Str(a.contains("%s").then(|| a.replace("%s", &b))?)
        }
        _ => return None,
    };
    Some(result.source())
}

/// `f"{'a'}-{2}"` is `"a-2"`.
fn with_constants_written_in(string: &ExprFString, module: &Module<'_>) -> Option<String> {
    let mut edits = Vec::new();
    for field in string
        .value
        .elements()
        .filter_map(|it| it.as_interpolation())
    {
        let text = match Constant::of(&field.expression) {
            Some(Constant::Str(text)) => text,
            Some(Constant::Int(number)) => number.to_string(),
            _ => continue,
        };
        let is_bare =
            field.conversion.is_none() && field.format_spec.is_none() && field.debug_text.is_none();
        if is_bare && !text.contains(|it: char| it.is_control() || "\"'\\{}".contains(it)) {
            edits.push((field.range() - string.start(), text));
        }
    }
    let whole = module.slice(string);
    if !edits.is_empty() {
        return Some(syntax::replaced(whole, edits));
    }
    let plain = whole.strip_prefix('f').filter(|it| !it.contains('{'))?;
    Some(plain.to_owned())
}

/// `list((1, 2))` is `[1, 2]`.
fn converted(call: &ExprCall, module: &Module<'_>) -> Option<String> {
    let [only @ (Expr::Tuple(_) | Expr::List(_))] = &call.arguments.args[..] else {
        return None;
    };
    let items = syntax::items(only, module).join(", ");
    (module.slice(&*call.func) == "list").then(|| format!("[{items}]"))
}

/// `f(*(1, 2), **{"key": 3})` is `f(1, 2, key=3)`. `None` if the call unpacks no literal.
fn without_splats(call: &ExprCall, module: &Module<'_>) -> Option<String> {
    let (mut given, mut has_spread) = (Vec::new(), false);
    for argument in &call.arguments.args {
        let unpacked = argument.as_starred_expr().map(|it| &*it.value);
        match unpacked.filter(|it| it.is_tuple_expr() || it.is_list_expr()) {
            Some(items) => {
                has_spread = true;
                given.extend(syntax::items(items, module).into_iter().map(str::to_owned));
            }
            None => given.push(module.slice(argument).to_owned()),
        }
    }
    for keyword in &call.arguments.keywords {
        let unpacked = keyword.value.as_dict_expr();
        let Some(pairs) = unpacked.filter(|_| keyword.arg.is_none()) else {
            given.push(module.slice(keyword).to_owned());
            continue;
        };
        has_spread = true;
        for pair in &pairs.items {
            let name = pair.key.as_ref()?.as_string_literal_expr()?.value.to_str();
            let name = Some(name).filter(|name| syntax::words(name).eq([*name]))?;
            given.push(format!("{name}={}", module.slice(&pair.value)));
        }
    }
    let callee = module.slice(TextRange::new(call.start(), call.arguments.start()));
    has_spread.then(|| format!("{callee}({})", given.join(", ")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_the_literals_decide_is_worked_out() {
        for (before, after) in [
            ("f(a if None else b, 0 or c)", "f(b, c)"),
            ("f(a if 'x' is not None else b)", "f(a)"),
            ("f(*(1, 2), **{'key': 10 + 1})", "f(1, 2, key=11)"),
            (
                "f([None] + list(('-a',)), ('x', 'y')[1])",
                "f([None, '-a'], 'y')",
            ),
            ("f(f'{\"a\"}-{2}', f'{x}{1}')", "f('a-2', f'{x}1')"),
            ("f(a if b else c, 60 * 60)", "f(a if b else c, 60 * 60)"),
        ] {
            assert_eq!(super::folded(before.into()), after);
        }
    }
}
