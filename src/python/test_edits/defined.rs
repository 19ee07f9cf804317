//! The functions in a file that look like tests, to compare with those that pytest collects.

use ruff_python_ast::helpers::{any_over_body, map_callable};
use ruff_python_ast::{Stmt, StmtClassDef, StmtFunctionDef};

use crate::python::{self, Module, Problem, blocks, dotted, last_name};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DefinedTest {
    /// Such as `TestCart.test_total`.
    pub name: String,
    /// Of the `def`.
    pub line: u32,
    /// Of its first decorator, or else of the `def`. This is the line that pytest reports.
    pub first_line: u32,
    pub obstacle: Option<Obstacle>,
}

/// Why pytest would not collect a test with its default settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// A later definition takes its name, or that of its class.
    Shadowed {
        by_line: u32,
    },
    InsideFunction,
    /// Its class is not named `Test…` and has no base. A subclass may still inherit the test.
    ClassName,
    ClassHasConstructor,
}

pub fn defined_tests(text: &str) -> Result<Vec<DefinedTest>, Problem> {
    python::with_module(text, |module| {
        let mut search = Search {
            module,
            found: Vec::new(),
        };
        search.block(module.body, &[], &Surroundings::default());
        search.found
    })
}

#[derive(Default)]
struct Surroundings<'a> {
    prefix: String,
    obstacle: Option<Obstacle>,
    /// The body of the function that the block is directly in.
    function: Option<&'a [Stmt]>,
}

struct Search<'a> {
    module: &'a Module<'a>,
    found: Vec<DefinedTest>,
}

impl<'a> Search<'a> {
    /// `afterwards` has what follows the block in its scope. The other branch of an `if` does not.
    fn block(&mut self, body: &'a [Stmt], afterwards: &[&'a [Stmt]], around: &Surroundings<'a>) {
        for (index, statement) in body.iter().enumerate() {
            let later = [&[&body[index + 1..]], afterwards].concat();
            match statement {
                Stmt::FunctionDef(function) => self.function(function, &later, around),
                Stmt::ClassDef(class) => {
                    let inside = Surroundings {
                        prefix: format!("{}{}.", around.prefix, class.name),
                        obstacle: around
                            .obstacle
                            .or(self.shadow(&class.name, &later))
                            .or(class_obstacle(class)),
                        function: None,
                    };
                    if !is_used_in(around.function, &class.name) {
                        self.block(&class.body, &[], &inside);
                    }
                }
                _ => blocks(statement)
                    .into_iter()
                    .for_each(|it| self.block(it, &later, around)),
            }
        }
    }

    fn function(
        &mut self,
        function: &'a StmtFunctionDef,
        later: &[&[Stmt]],
        around: &Surroundings<'a>,
    ) {
        let name = format!("{}{}", around.prefix, function.name);
        if looks_like_a_test(function, around.function) {
            self.found.push(DefinedTest {
                name: name.clone(),
                line: self.module.line(&function.name),
                first_line: self.module.line(function),
                obstacle: self.shadow(&function.name, later).or(around.obstacle),
            });
        }
        let inside = Surroundings {
            prefix: format!("{name}."),
            obstacle: Some(Obstacle::InsideFunction),
            function: Some(&function.body),
        };
        self.block(&function.body, &[], &inside);
    }

    fn shadow(&self, name: &str, later: &[&[Stmt]]) -> Option<Obstacle> {
        let mut names = later
            .iter()
            .copied()
            .flatten()
            .filter_map(|statement| match statement {
                Stmt::FunctionDef(it) => Some(&it.name),
                Stmt::ClassDef(it) => Some(&it.name),
                _ => None,
            });
        let by_line = self.module.line(names.find(|&it| it == name)?);
        Some(Obstacle::Shadowed { by_line })
    }
}

fn looks_like_a_test(function: &StmtFunctionDef, enclosing: Option<&[Stmt]>) -> bool {
    let decorators = function
        .decorator_list
        .iter()
        .map(|it| dotted(map_callable(&it.expression)));
    let decorators: Vec<_> = decorators.map(Option::unwrap_or_default).collect();
    let is_fixture = decorators.iter().any(|it| it.last() == Some(&"fixture"));
    // A test may define a view or a callback named `test`, and then registers it or passes it on.
    let is_registered = enclosing.is_some() && decorators.iter().any(|it| !it.contains(&"mark"));
    function.name.starts_with("test")
        && !is_fixture
        && !is_registered
        && !is_used_in(enclosing, &function.name)
}

fn is_used_in(function: Option<&[Stmt]>, name: &str) -> bool {
    function.is_some_and(|body| {
        any_over_body(body, &|it| it.is_name_expr() && last_name(it) == Some(name))
    })
}

fn class_obstacle(class: &StmtClassDef) -> Option<Obstacle> {
    // Any base may lead to `unittest.TestCase`, which is collected whatever its name and constructor.
    if class
        .bases()
        .iter()
        .any(|base| last_name(base) != Some("object"))
    {
        return None;
    }
    let mut methods = class.body.iter().filter_map(Stmt::as_function_def_stmt);
    if !class.name.starts_with("Test") {
        Some(Obstacle::ClassName)
    } else if methods.any(|it| &it.name == "__init__" || &it.name == "__new__") {
        Some(Obstacle::ClassHasConstructor)
    } else {
        None
    }
}
