//! Calls to start from that the code itself offers, for what no test comes near: the examples in its
//! docstrings, the faulty function with plain arguments, and the object that the faulty statement makes.

use std::collections::BTreeMap;
use std::sync::Arc;

use ruff_python_ast::{Expr, Stmt};

use super::fault::Fault;
use super::literal::Import;
use super::replay::{Move, Replay};
use super::script::{Provisions, Statement};
use super::syntax;
use super::test_file::TestFile;
use crate::python::{self, Module, last_name};
use crate::sandbox::results::Lines;

pub fn of(fault: &Fault, file: &TestFile) -> Vec<Replay> {
    let find = |code: &Module<'_>| {
        let importable = importable(code, fault.module.as_deref());
        let replay = |(texts, lines): (Vec<String>, Vec<u32>)| {
            let lines = Lines::from([(fault.file.clone(), lines.into_iter().collect())]);
            fault.closeness(&lines)?;
            let statements = texts.iter().filter_map(|text| Statement::parse(text));
            let statements: Vec<_> = statements
                .filter(|it| !syntax::words(&it.text).any(syntax::is_private))
                .collect();
            let lacking = statements
                .iter()
                .flat_map(|it| &it.uses)
                .filter(|name| !file.globals.contains(*name));
            let provisions = Provisions {
                imports: lacking
                    .filter_map(|name| importable.get(name))
                    .cloned()
                    .collect(),
                ..Provisions::default()
            };
            let as_move = |statement| Move {
                statement,
                lines: lines.clone(),
                only_looks: false,
                has_raised: false,
            };
            Some(Replay {
                moves: statements.into_iter().map(as_move).collect(),
                provisions: Arc::new(provisions),
            })
        };
        let definitions = syntax::statements(code.body).into_iter();
        let documented = definitions.map(|it| (in_docstring(it), code.lines(it).collect()));
        let own = plain_call(fault)
            .into_iter()
            .chain(made_object(fault, code));
        let own = own.map(|text| {
            (
                vec![text],
                fault.circles().flatten().copied().take(1).collect(),
            )
        });
        documented.chain(own).filter_map(replay).collect()
    };
    python::with_module(&fault.code, find).unwrap_or_default()
}

/// How a test can get each of the code's globals.
fn importable(code: &Module<'_>, module: Option<&str>) -> BTreeMap<String, Import> {
    let mut found = Vec::new();
    let mut add = |from: Option<&str>, name: &str| {
        if !from.is_some_and(|it| it.split('.').any(syntax::is_private)) {
            found.push(Import {
                from: from.map(str::to_owned),
                name: name.to_owned(),
            });
        }
    };
    for statement in python::statements_in_scope(code.body) {
        match statement {
            Stmt::Import(it) => it
                .names
                .iter()
                .filter(|it| it.asname.is_none())
                .for_each(|it| add(None, &it.name)),
            Stmt::ImportFrom(it) if it.level == 0 => {
                it.names
                    .iter()
                    .filter(|it| it.asname.is_none())
                    .for_each(|alias| add(it.module.as_deref(), &alias.name));
            }
            _ if module.is_none() => {}
            Stmt::FunctionDef(it) => add(module, &it.name),
            Stmt::ClassDef(it) => add(module, &it.name),
            Stmt::Assign(it) => it
                .targets
                .iter()
                .filter_map(Expr::as_name_expr)
                .for_each(|it| add(module, &it.id)),
            _ => {}
        }
    }
    found.into_iter().map(|it| (it.name.clone(), it)).collect()
}

/// The statements after `>>>`. Of `print(x)`, only `x` is kept.
fn in_docstring(definition: &Stmt) -> Vec<String> {
    let body = match definition {
        Stmt::FunctionDef(it) => &it.body[..],
        Stmt::ClassDef(it) => &it.body[..],
        _ => &[],
    };
    let docstring = body
        .first()
        .and_then(|it| it.as_expr_stmt()?.value.as_string_literal_expr());
    let (mut found, mut is_open): (Vec<String>, _) = (Vec::new(), false);
    for line in docstring
        .map_or("", |it| it.value.to_str())
        .lines()
        .map(str::trim)
    {
        match (
            line.strip_prefix(">>> "),
            line.strip_prefix("... "),
            found.last_mut(),
        ) {
            (Some(first), ..) => found.push(first.to_owned()),
            (_, Some(more), Some(last)) if is_open => *last += &format!("\n{more}"),
            _ => {}
        }
        is_open = line.starts_with(">>> ") || (is_open && line.starts_with("... "));
    }
    let without_print = |text: String| {
        let printed = text
            .strip_prefix("print(")
            .and_then(|it| it.strip_suffix(')'));
        printed.map(str::to_owned).unwrap_or(text)
    };
    let is_plain = |text: &String| {
        !["for ", "while ", "with ", "if ", "try:"]
            .iter()
            .any(|it| text.starts_with(it))
    };
    found
        .into_iter()
        .map(without_print)
        .filter(is_plain)
        .collect()
}

/// `None` unless annotations say what each argument that it needs should be.
fn plain_call(fault: &Fault) -> Option<String> {
    let function = fault.function.as_ref().filter(|it| it.class.is_none())?;
    let needed = function.parameters.iter().filter(|it| !it.is_optional);
    let sample = |annotation: &str| match annotation {
        "int" => Some("2"),
        "float" => Some("1.5"),
        "bool" => Some("True"),
        "str" => Some("\"some text\""),
        "bytes" => Some("b\"some text\""),
        "list[int]" => Some("[3, 1, 2]"),
        "list[float]" => Some("[3.0, 1.5, 2.0]"),
        "list[str]" => Some("[\"one\", \"two\"]"),
        _ => None,
    };
    let arguments: Option<Vec<_>> = needed.map(|it| sample(it.annotation.as_deref()?)).collect();
    Some(format!("{}({})", function.name, arguments?.join(", ")))
}

/// The global that the faulty statement makes from one of the code's own classes. A test of a plain
/// constant would only say it twice.
fn made_object(fault: &Fault, code: &Module<'_>) -> Option<String> {
    let statement = code
        .body
        .iter()
        .find(|it| code.lines(*it).contains(&fault.line))?
        .as_assign_stmt()?;
    let class = last_name(&statement.value.as_call_expr()?.func)?;
    let mut classes = code.body.iter().filter_map(Stmt::as_class_def_stmt);
    let name = last_name(statement.targets.first()?)?;
    classes
        .any(|it| it.name.as_str() == class)
        .then(|| name.to_owned())
}
