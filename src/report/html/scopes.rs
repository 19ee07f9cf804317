//! The functions and classes of a file, so that the page can say which one a line is in.

use std::ops::RangeInclusive;

use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_text_size::Ranged;

use crate::python::{self, Module};

pub struct Scope {
    /// Such as `Cart.total`.
    pub name: String,
    /// The line of its `def` or `class`.
    pub heading: u32,
    /// With its decorators.
    pub lines: RangeInclusive<u32>,
}

/// Each comes before those inside it.
#[derive(Default)]
pub struct Scopes(Vec<Scope>);

impl Scopes {
    /// A file that does not parse has none.
    pub fn of(source: &[String]) -> Self {
        let found = python::with_module(&source.join("\n"), |module| {
            let mut walk = Walk {
                module,
                names: Vec::new(),
                found: Vec::new(),
            };
            walk.visit_body(module.body);
            walk.found
        });
        Self(found.unwrap_or_default())
    }

    /// The outermost first.
    pub fn around(&self, line: u32) -> impl Iterator<Item = &Scope> {
        self.0.iter().filter(move |it| it.lines.contains(&line))
    }
}

struct Walk<'a> {
    module: &'a Module<'a>,
    names: Vec<String>,
    found: Vec<Scope>,
}

impl<'a> StatementVisitor<'a> for Walk<'_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let name = match statement {
            Stmt::FunctionDef(it) => &it.name,
            Stmt::ClassDef(it) => &it.name,
            _ => return statement_visitor::walk_stmt(self, statement),
        };
        self.names.push(name.to_string());
        self.found.push(Scope {
            name: self.names.join("."),
            heading: self.module.line(name),
            lines: self.module.line(statement)..=self.module.line_at(statement.end()),
        });
        statement_visitor::walk_stmt(self, statement);
        self.names.pop();
    }
}
