//! Finds a test and its helpers in the files that it can see.

use std::collections::HashMap;

use ruff_python_ast::{Stmt, StmtClassDef, StmtFunctionDef};

use crate::python::{self, Problem, last_name, statements_in_scope};

/// Parses all of `texts`, and lends their statements to `inspect` in the same order.
pub fn with_modules<T>(texts: &[&str], inspect: &dyn Fn(&[&[Stmt]]) -> T) -> Result<T, Problem> {
    fn parse_rest<T>(
        texts: &[&str],
        parsed: &[&[Stmt]],
        inspect: &dyn Fn(&[&[Stmt]]) -> T,
    ) -> Result<T, Problem> {
        let [text, rest @ ..] = texts else {
            return Ok(inspect(parsed));
        };
        python::with_module(text, |module| {
            parse_rest(rest, &[parsed, &[module.body]].concat(), inspect)
        })?
    }
    parse_rest(texts, &[], inspect)
}

pub struct Definitions<'a> {
    pub test: &'a StmtFunctionDef,
    /// The classes around the test, innermost first, and then their bases.
    pub classes: Vec<&'a StmtClassDef>,
    /// The functions and methods by their bare names. Of several, the one nearest to the test is kept.
    pub functions: HashMap<&'a str, &'a StmtFunctionDef>,
}

impl<'a> Definitions<'a> {
    /// `name` is such as `TestCart.test_total`, in the first of `modules`.
    pub fn around(name: &str, modules: &[&'a [Stmt]]) -> Option<Self> {
        let mut steps: Vec<_> = name.split('.').collect();
        let test_name = steps.pop()?;
        let mut body = *modules.first()?;
        let mut classes = Vec::new();
        for step in steps {
            let class = classes_in(body).find(|it| &it.name == step)?;
            body = &class.body;
            classes.insert(0, class);
        }
        let all_classes: Vec<_> = modules.iter().flat_map(|it| classes_in(it)).collect();
        add_bases(&mut classes, &all_classes);
        let own: Vec<_> = classes.iter().map(|it| &it.body[..]).collect();
        let homes = if own.is_empty() {
            &modules[..1]
        } else {
            &own[..]
        };
        let test = homes
            .iter()
            .flat_map(|it| functions_in(it))
            .find(|it| &it.name == test_name)?;
        let others = all_classes.iter().map(|it| &it.body[..]);
        let mut functions = HashMap::new();
        for function in own
            .iter()
            .chain(modules)
            .copied()
            .chain(others)
            .flat_map(functions_in)
        {
            functions.entry(function.name.as_str()).or_insert(function);
        }
        Some(Self {
            test,
            classes,
            functions,
        })
    }
}

fn add_bases<'a>(classes: &mut Vec<&'a StmtClassDef>, all: &[&'a StmtClassDef]) {
    let mut done = 0;
    while let Some(&class) = classes.get(done) {
        for name in class.bases().iter().filter_map(last_name) {
            let is_new =
                |it: &&&StmtClassDef| !classes.iter().any(|known| std::ptr::eq(*known, **it));
            let base = all
                .iter()
                .filter(is_new)
                .find(|it| &it.name == name)
                .copied();
            classes.extend(base);
        }
        done += 1;
    }
}

/// Last first, since a later definition replaces an earlier one.
fn classes_in(body: &[Stmt]) -> impl Iterator<Item = &StmtClassDef> {
    statements_in_scope(body)
        .into_iter()
        .rev()
        .filter_map(Stmt::as_class_def_stmt)
}

fn functions_in(body: &[Stmt]) -> impl Iterator<Item = &StmtFunctionDef> {
    statements_in_scope(body)
        .into_iter()
        .rev()
        .filter_map(Stmt::as_function_def_stmt)
}
