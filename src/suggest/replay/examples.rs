//! Calls to start from that the code itself offers, for what no test comes near: the examples in its
//! docstrings, the faulty function with plain arguments, and the object that the faulty statement makes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::Ranged;

use super::{Author, Move, Replay};
use crate::python::{self, Module, last_name};
use crate::sandbox::results::Lines;
use crate::suggest::fault::Fault;
use crate::suggest::inputs::guesses;
use crate::suggest::literal::Import;
use crate::suggest::script::{Provisions, Statement};
use crate::suggest::syntax;
use crate::suggest::test_file::TestFile;

/// Statements as the code's own module would run them.
struct Example {
    texts: Vec<String>,
    /// The lines that it is taken to run.
    lines: BTreeSet<u32>,
    author: Author,
}

pub fn of(fault: &Fault, file: &TestFile) -> Vec<Replay> {
    let find = |code: &Module<'_>| {
        let documented = syntax::statements(code.body).into_iter().map(|it| Example {
            texts: in_docstring(it),
            lines: code.lines(it).collect(),
            author: Author::Person,
        });
        let own = plain_call(fault)
            .into_iter()
            .chain(made_object(fault, code));
        let own = own.map(|text| Example {
            texts: vec![text],
            lines: fault.circles.iter().flatten().copied().take(1).collect(),
            author: Author::Machine,
        });
        let importable = importable(code, fault.module.as_deref());
        let all = documented.chain(own).filter(|it| !it.texts.is_empty());
        all.map(|it| it.in_file(file, fault, &importable)).collect()
    };
    python::with_module(&fault.code, find).unwrap_or_default()
}

impl Example {
    fn in_file(
        self,
        file: &TestFile,
        fault: &Fault,
        importable: &BTreeMap<String, Import>,
    ) -> Replay {
        let lines = Lines::from([(fault.file.clone(), self.lines)]);
        let (mut moves, mut provisions) = (Vec::new(), Provisions::default());
        let is_public = |text: &&String| !syntax::words(text).any(syntax::is_private);
        for text in self.texts.iter().filter(is_public) {
            let Some(statement) = Statement::parse(text) else {
                continue;
            };
            let lacking = statement
                .uses
                .iter()
                .filter(|it| !file.globals.contains(*it));
            let imports: Vec<_> = lacking.filter_map(|name| importable.get(name)).collect();
            provisions.imports.extend(imports.iter().copied().cloned());
            let statement = qualified(&statement, &imports, file).unwrap_or(statement);
            moves.push(Move::new(statement, lines.clone()));
        }
        Replay {
            moves,
            provisions: Arc::new(provisions),
            author: self.author,
        }
    }
}

/// A file with `import shop` says `shop.fee`, and so needs no import of `fee`.
fn qualified(
    statement: &Statement,
    imports: &[&Import],
    file: &TestFile,
) -> Option<Arc<Statement>> {
    let edit = |expression: &Expr| {
        let name = expression
            .as_name_expr()
            .filter(|it| it.ctx.is_load())?
            .id
            .as_str();
        let import = imports.iter().find(|it| it.name == name)?;
        let module = file.name_for(import.from.as_deref()?)?;
        Some((expression.range(), format!("{module}.{name}")))
    };
    let edits = |it: &Module<'_>| {
        syntax::expressions(it.body)
            .into_iter()
            .filter_map(edit)
            .collect()
    };
    let edits = python::with_module(&statement.text, edits).ok()?;
    Statement::parse(&syntax::replaced(&statement.text, edits))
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

/// The statements after `>>>`. Of `print(x)` and of `with raises(Error): x`, only `x` is kept.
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
    let without_raises = |text: String| match text.split_once(":\n") {
        Some((header, body)) if header.starts_with("with ") && header.contains("raises(") => {
            body.trim().to_owned()
        }
        _ => text,
    };
    let is_plain = |text: &String| {
        !["for ", "while ", "with ", "if ", "try:"]
            .iter()
            .any(|it| text.starts_with(it))
    };
    found
        .into_iter()
        .map(without_raises)
        .map(without_print)
        .filter(is_plain)
        .collect()
}

/// `None` unless annotations or names say what each argument that it needs should be.
fn plain_call(fault: &Fault) -> Option<String> {
    let function = fault.function.as_ref().filter(|it| it.class.is_none())?;
    let guess = |parameter| guesses::values(parameter).into_iter().next();
    let arguments: Option<Vec<_>> = function.required().map(guess).collect();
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
