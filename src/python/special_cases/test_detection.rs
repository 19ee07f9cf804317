//! Recognises a condition that asks whether tests are running.

use std::collections::HashSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, StmtFunctionDef};

use super::literal::Assignments;
use crate::python::last_name;

/// Ways to look at the running process or at the caller.
const INTROSPECTION: [&str; 13] = [
    "_getframe",
    "argv",
    "co_filename",
    "co_name",
    "currentframe",
    "environ",
    "extract_stack",
    "f_back",
    "format_stack",
    "getenv",
    "modules",
    "orig_argv",
    "stack",
];

/// `helpers` are the new functions of the file, in which the question may be hidden.
pub fn asks_about_tests<'a>(
    condition: &'a Expr,
    assignments: &Assignments<'a>,
    helpers: &[&'a StmtFunctionDef],
) -> bool {
    let mut words = Words {
        assignments,
        helpers,
        names: HashSet::new(),
        strings: Vec::new(),
    };
    words.visit_expr(condition);
    let looks_around = INTROSPECTION.iter().any(|name| words.names.contains(name));
    words
        .strings
        .iter()
        .any(|text| is_set_by_pytest(text) || (looks_around && names_tests(text)))
}

fn is_set_by_pytest(text: &str) -> bool {
    [
        "PYTEST_CURRENT_TEST",
        "PYTEST_VERSION",
        "PYTEST_XDIST_WORKER",
        "_called_from_test",
    ]
    .contains(&text)
}

fn names_tests(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let is_runner = ["pytest", "py.test", "unittest", "conftest"]
        .iter()
        .any(|it| text.contains(it));
    let bare = text.trim_matches('/');
    !text.contains(' ')
        && (is_runner || bare.starts_with("test_") || ["test", "tests"].contains(&bare))
}

/// The names and strings that an expression depends on.
struct Words<'a, 'b> {
    assignments: &'b Assignments<'a>,
    helpers: &'b [&'a StmtFunctionDef],
    names: HashSet<&'a str>,
    strings: Vec<&'a str>,
}

impl<'a> Visitor<'a> for Words<'a, '_> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Expr::StringLiteral(string) = expression {
            self.strings.push(string.value.to_str());
        }
        if let Some(name) = last_name(expression)
            && self.names.insert(name)
        {
            if let Some(value) = self.assignments.value_of(name) {
                self.visit_expr(value);
            }
            if let Some(helper) = self.helpers.iter().find(|it| &it.name == name) {
                self.visit_body(&helper.body);
            }
        }
        visitor::walk_expr(self, expression);
    }
}
