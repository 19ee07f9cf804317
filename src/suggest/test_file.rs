//! The file that a suggested test goes into.

use std::collections::BTreeSet;

use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;

use super::syntax;
use crate::python::names::Names;
use crate::python::{self, Module};

/// The kind of test that a file's framework runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Style {
    /// A function, which may use pytest.
    Pytest,
    /// A function that needs no framework, or else a unittest class.
    Plain,
    Unittest,
}

#[derive(Debug)]
pub struct TestFile {
    pub path: String,
    pub text: String,
    pub style: Style,
    /// Whether it is in an encoding that may lack a character.
    pub needs_ascii: bool,
    /// Those that it binds, and those that it gets from elsewhere, as by `import *`.
    pub globals: BTreeSet<String>,
    /// Every identifier in it, whatever its scope.
    pub words: BTreeSet<String>,
    /// The `TestCase` that its first class derives from, as it is written there.
    pub base_class: Option<String>,
    /// Where the line after its opening imports starts, if it has any.
    imports_end: Option<usize>,
    /// Where its closing `if __name__ == "__main__"` starts, or its end.
    tests_end: usize,
}

impl TestFile {
    /// `None` if it does not parse.
    pub fn new(path: &str, text: String, style: Style) -> Option<Self> {
        let of_module = |module: &Module<'_>| Self {
            path: path.to_owned(),
            text: text.clone(),
            style,
            needs_ascii: false,
            globals: globals(module),
            words: syntax::words(&text).map(str::to_owned).collect(),
            base_class: base_class(module),
            imports_end: imports_end(module),
            tests_end: tests_end(module),
        };
        python::with_module(&text, of_module).ok()
    }

    /// Its text with each of `tests`, which may begin with imports. Those go beside the file's own.
    pub fn with(&self, tests: &[&str]) -> String {
        let (mut imports, mut definitions) = (Vec::new(), String::new());
        for test in tests {
            let is_import = |line: &&str| line.starts_with("import ") || line.starts_with("from ");
            let (own, rest): (Vec<_>, Vec<_>) = test.lines().partition(is_import);
            imports.extend(own);
            definitions += &format!("\n\n{}\n", rest.join("\n").trim());
        }
        imports.sort_by_key(|line| (line.starts_with("from "), *line));
        imports.dedup();
        let imports: String = imports.iter().map(|line| format!("{line}\n")).collect();

        let (before, closing) = self.text.split_at(self.tests_end);
        let (opening, middle) = before.split_at(self.imports_end.unwrap_or(before.len()));
        let newline = if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let mut text = opening.to_owned();
        end_line(&mut text, newline);
        text += &imports.replace('\n', newline);
        text += middle;
        end_line(&mut text, newline);
        while text.ends_with(&newline.repeat(2)) {
            text.truncate(text.len() - newline.len());
        }
        text += &definitions.replace('\n', newline);
        if !closing.is_empty() {
            text += &newline.repeat(2);
        }
        text + closing
    }
}

fn end_line(text: &mut String, newline: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push_str(newline);
    }
}

fn globals(module: &Module<'_>) -> BTreeSet<String> {
    let names = Names::of(module);
    let used = names.global_uses.into_iter().map(|(name, _)| name);
    used.chain(names.globals).collect()
}

fn base_class(module: &Module<'_>) -> Option<String> {
    let classes = module.body.iter().filter_map(Stmt::as_class_def_stmt);
    let mut bases = classes
        .flat_map(|class| class.bases())
        .filter_map(python::dotted);
    let base = bases.find(|path| path.last().is_some_and(|name| name.ends_with("TestCase")))?;
    Some(base.join("."))
}

fn imports_end(module: &Module<'_>) -> Option<usize> {
    let is_import = |it: &&Stmt| it.is_import_stmt() || it.is_import_from_stmt();
    let is_definition = |it: &&Stmt| it.is_function_def_stmt() || it.is_class_def_stmt();
    let opening = module.body.iter().take_while(|it| !is_definition(it));
    let end = opening.filter(is_import).last()?.end().to_usize();
    let rest_of_line = module.text[end..].split_inclusive('\n').next();
    Some(end + rest_of_line.map_or(0, str::len)).filter(|&end| end <= tests_end(module))
}

fn tests_end(module: &Module<'_>) -> usize {
    match module.body.last() {
        Some(Stmt::If(it)) if python::is_main_guard(&it.test) => it.start().to_usize(),
        _ => module.text.len(),
    }
}
