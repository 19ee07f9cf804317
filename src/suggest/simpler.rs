//! Simpler versions of a script. A test that was cut from another holds much that its own fault does not need.

use std::sync::Arc;

use ruff_python_ast::{Expr, ExprCall, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::script::{Script, Statement};
use super::syntax::{self, Constant};
use super::{literal, turns};
use crate::python::{self, Module};

/// A statement up to this long is taken in at a glance, and keeps the input that a person chose.
const SHORT: usize = 60;
const MOST_CUTS: usize = 120;

pub fn versions_of(script: &Script) -> Vec<Script> {
    let mut found = without_statements(script);
    found.extend(ending_sooner(script));
    found.extend(without_an_alias(script));
    found.extend(with_constants_in_place(script));
    found.extend(single_turns(script));
    for (position, statement) in script.statements.iter().enumerate() {
        let edits = |module: &Module<'_>| {
            let mut edits = unwrappings(module, script);
            if statement.text.len() > SHORT {
                edits.extend(cuts(module).into_iter().take(MOST_CUTS));
            }
            edits
        };
        for (part, new) in python::with_module(&statement.text, edits).unwrap_or_default() {
            found.extend(
                script
                    .edited(position, part, &new)
                    .map(without_unused_definitions),
            );
        }
    }
    found
}

/// At an earlier statement, or at an inner call of its subject.
fn ending_sooner(script: &Script) -> Vec<Script> {
    let set_up = script.set_up();
    let earlier = (1..=set_up.len()).map(|length| set_up[..length].to_vec());
    let calls = script
        .subject()
        .value
        .iter()
        .flat_map(|it| it.inner_calls());
    let inner = calls.filter_map(|call| Some([set_up, &[Statement::parse(&call)?]].concat()));
    let shorter = earlier.chain(inner).map(|it| script.with(it));
    shorter.map(without_unused_definitions).collect()
}

/// After `db = db_`, the script can say `db` throughout.
fn without_an_alias(script: &Script) -> Option<Script> {
    let (position, new, old) = script.set_up().iter().enumerate().find_map(|(at, it)| {
        let (new, old) = (it.binds.first()?, &it.value.as_ref()?.text);
        script.binds(old).then_some((at, new, old))
    })?;
    without_an_assignment(script, position, old, new)
}

/// After `word = "cow"`, the one statement that uses `word` can say `"cow"`.
fn with_constants_in_place(script: &Script) -> Vec<Script> {
    let in_place = |(position, statement): (usize, &Arc<Statement>)| {
        let (name, value) = (statement.binds.first()?, &statement.value.as_ref()?.text);
        let is_constant = |module: &Module<'_>| {
            let assignment = module.body.first().and_then(Stmt::as_assign_stmt);
            assignment.and_then(|it| Constant::of(&it.value)).is_some()
        };
        let users = script.statements.iter().filter(|it| it.uses.contains(name));
        let fits = users.count() == 1
            && statement.text.len() <= SHORT
            && python::with_module(&statement.text, is_constant) == Ok(true);
        fits.then(|| without_an_assignment(script, position, name, value))?
    };
    let set_up = script.set_up().iter().enumerate();
    set_up.filter_map(in_place).collect()
}

/// Without the statement at `position`, and with `new` wherever the others say `name`.
fn without_an_assignment(
    script: &Script,
    position: usize,
    name: &str,
    new: &str,
) -> Option<Script> {
    let mut statements = script.statements.clone();
    statements.remove(position);
    let statements = statements
        .iter()
        .map(|it| Statement::parse(&syntax::with_name_replaced(&it.text, name, new)?));
    Some(script.with(statements.collect::<Option<_>>()?))
}

/// The script ends in one turn of a comprehension: `f(7)` for `[f(n) for n in range(10)]`.
fn single_turns(script: &Script) -> Vec<Script> {
    let mut found = Vec::new();
    for (position, statement) in script.statements.iter().enumerate() {
        let all = turns::of(&statement.text);
        for turn in all.iter().filter_map(|it| Statement::parse(it)) {
            let needs_set_up = turn.uses.iter().any(|name| script.binds(name));
            let set_up = &script.statements[..if needs_set_up { position } else { 0 }];
            found.push(script.with([set_up, &[turn]].concat()));
        }
    }
    found
}

/// Edits that put `x` for `Wrapper(x)`, where the script itself defines `Wrapper`.
fn unwrappings(module: &Module<'_>, script: &Script) -> Vec<(TextRange, String)> {
    let is_defined = |name: &str| {
        let mut definitions = script.set_up().iter().filter(|it| it.is_definition());
        definitions.any(|it| it.binds.contains(name))
    };
    let edit = |call: &ExprCall| match &call.arguments.args[..] {
        [only] if is_defined(module.slice(&*call.func)) => {
            Some((call.range, module.slice(only).to_owned()))
        }
        _ => None,
    };
    syntax::calls(module.body)
        .into_iter()
        .filter_map(edit)
        .collect()
}

fn without_unused_definitions(script: Script) -> Script {
    let is_used = |it: &Statement| it.binds.iter().any(|name| script.uses(name));
    let mut statements = script.set_up().to_vec();
    statements.retain(|it| !it.is_definition() || is_used(it));
    statements.extend(script.statements.last().cloned());
    script.with(statements)
}

/// The script without each run of its set-up statements, the shortest first.
fn without_statements(script: &Script) -> Vec<Script> {
    let length = script.set_up().len();
    let mut found = Vec::new();
    for dropped in (1..=length).rev() {
        for first in 0..=length - dropped {
            let mut statements = script.statements.clone();
            statements.drain(first..first + dropped);
            let shorter = script.with(statements);
            let mut names = shorter.statements.iter().flat_map(|it| &it.uses);
            if !names.any(|name| script.binds(name) && !shorter.binds(name)) {
                found.push(shorter);
            }
        }
    }
    found
}

/// Edits that take some items out of a collection, lines out of a text, or a keyword out of a call.
fn cuts(module: &Module<'_>) -> Vec<(TextRange, String)> {
    let mut found = Vec::new();
    for expression in syntax::expressions(module.body) {
        if let Some(Constant::Str(text)) = Constant::of(expression) {
            let shorter = with_fewer_lines(&text).into_iter();
            found.extend(shorter.map(|it| (expression.range(), literal::string(&it))));
        }
        let items = syntax::items(expression, module);
        let kept = match expression {
            Expr::Call(call) => {
                let keywords = call.arguments.args.len()..items.len();
                keywords.map(|at| syntax::without(&items, at)).collect()
            }
            // A short tuple is most often a record, each of whose items has its place.
            Expr::Tuple(_) if items.len() <= 3 => Vec::new(),
            _ => selections(&items),
        };
        let edit = |it: Vec<&str>| {
            (
                expression.range(),
                syntax::with_items(expression, &it, module),
            )
        };
        found.extend(kept.into_iter().map(edit));
    }
    found
}

/// A text of several lines without the indent that it had in its test, and with some lines left out.
fn with_fewer_lines(text: &str) -> Vec<String> {
    if !text.contains('\n') {
        return Vec::new();
    }
    let lines = Vec::from_iter(text.trim().lines().map(str::trim));
    let kept = selections(&lines).into_iter().chain([lines]);
    kept.map(|it| it.join("\n"))
        .filter(|it| it != text)
        .collect()
}

/// Each item alone, each half, and all but one.
fn selections<'a>(items: &[&'a str]) -> Vec<Vec<&'a str>> {
    let mut found = Vec::new();
    if items.len() > 1 {
        found.extend(items.iter().map(|it| vec![*it]));
    }
    if items.len() > 3 {
        let (first, second) = items.split_at(items.len() / 2);
        found.extend([first.to_vec(), second.to_vec()]);
    }
    if items.len() > 2 {
        found.extend((0..items.len()).map(|at| syntax::without(items, at)));
    }
    found
}
