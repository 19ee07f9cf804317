//! The file that a suggested test goes into.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::Stmt;
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::conventions::Conventions;
use super::imports::Opening;
use super::literal::Import;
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
    /// It ends with a line end, unless it is empty.
    pub text: String,
    pub style: Style,
    pub conventions: Conventions,
    /// Those that it binds, and those that it gets from elsewhere, as by `import *`.
    pub globals: BTreeSet<String>,
    /// Every identifier in it, whatever its scope.
    pub words: BTreeSet<String>,
    /// The `TestCase` that its first class derives from, as it is written there.
    pub base_class: Option<String>,
    /// How often it names each attribute.
    attributes: BTreeMap<String, usize>,
    opening: Opening,
    /// Where its closing `if __name__ == "__main__"` starts, or its end.
    tests_end: TextSize,
}

impl TestFile {
    /// `None` if it does not parse.
    pub fn new(path: &str, mut text: String, style: Style) -> Option<Self> {
        if !text.is_empty() && !text.ends_with('\n') {
            text += python::with_module(&text, Conventions::of).ok()?.newline;
        }
        let of_module = |module: &Module<'_>| Self {
            path: path.to_owned(),
            text: text.clone(),
            style,
            conventions: Conventions::of(module),
            globals: globals(module),
            words: syntax::words(&text).map(str::to_owned).collect(),
            base_class: base_class(module),
            attributes: attributes(module),
            opening: Opening::of(module, tests_end(module)),
            tests_end: tests_end(module),
        };
        python::with_module(&text, of_module).ok()
    }

    /// What it calls `module`, if it has imported that whole.
    pub fn name_for(&self, module: &str) -> Option<&str> {
        self.opening.modules.get(module).map(String::as_str)
    }

    pub fn times_named(&self, attribute: &str) -> usize {
        self.attributes.get(attribute).copied().unwrap_or(0)
    }

    /// Its text with each of `tests`, which may begin with imports. Those go beside the file's own.
    pub fn with(&self, tests: &[&str]) -> String {
        let newline = self.conventions.newline;
        let (mut imports, mut definitions) = (BTreeSet::new(), String::new());
        for test in tests {
            let (own, definition) = imports_and_definition(test);
            imports.extend(own.lines().filter_map(Import::all_of).flatten());
            definitions += &format!("\n\n{definition}");
        }
        let (before, closing) = self.text.split_at(self.tests_end.into());
        let additions = (self.opening).additions(&imports, self.tests_end, &self.conventions);
        let edit = |(at, new): (_, String)| (TextRange::empty(at), new.replace('\n', newline));
        let mut text = syntax::replaced(before, additions.into_iter().map(edit).collect());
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

/// The two parts of a suggested test.
pub fn imports_and_definition(test: &str) -> (&str, &str) {
    let is_opening = |line: &&str| {
        ["import ", "from ", "\n"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let opening = test.split_inclusive('\n').take_while(is_opening);
    test.split_at(opening.map(str::len).sum())
}

fn globals(module: &Module<'_>) -> BTreeSet<String> {
    let names = Names::of(module);
    let used = names.global_uses.into_iter().map(|(name, _)| name);
    used.chain(names.globals).collect()
}

fn attributes(module: &Module<'_>) -> BTreeMap<String, usize> {
    let all = syntax::expressions(module.body).into_iter();
    let mut times = BTreeMap::new();
    for attribute in all.filter_map(|it| it.as_attribute_expr()) {
        *times.entry(attribute.attr.to_string()).or_default() += 1;
    }
    times
}

fn base_class(module: &Module<'_>) -> Option<String> {
    let classes = module.body.iter().filter_map(Stmt::as_class_def_stmt);
    let mut bases = classes
        .flat_map(|class| class.bases())
        .filter_map(python::dotted);
    let base = bases.find(|path| path.last().is_some_and(|name| name.ends_with("TestCase")))?;
    Some(base.join("."))
}

fn tests_end(module: &Module<'_>) -> TextSize {
    match module.body.last() {
        Some(Stmt::If(it)) if python::is_main_guard(&it.test) => it.start(),
        _ => TextSize::of(module.text),
    }
}
