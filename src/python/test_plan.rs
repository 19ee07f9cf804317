//! What a snippet's test defines, and how it must be run.

use std::collections::BTreeSet;

use ruff_python_ast::helpers::map_callable;
use ruff_python_ast::{Decorator, Expr, Stmt, StmtClassDef, StmtFunctionDef};

use super::names::Names;
use super::{Module, dotted, statements_in_scope};

/// Functions that only pytest knows to call.
const PYTEST_HOOKS: [&str; 4] = [
    "setup_function",
    "teardown_function",
    "setup_module",
    "teardown_module",
];

#[derive(Debug, Default)]
pub struct TestPlan {
    /// The functions and classes of the top level.
    pub definitions: BTreeSet<String>,
    /// Functions named like tests that take arguments from the test's own calls, so cannot run alone.
    pub helpers: BTreeSet<String>,
    /// Tests that the top level may call, each with the line of its `def`.
    pub called_by_hand: Vec<(String, u32)>,
    pub needs_pytest: bool,
}

impl TestPlan {
    pub fn of(test: &Module<'_>, names: &Names) -> Self {
        let mut plan = Self {
            needs_pytest: names.packages().any(|it| it == "pytest"),
            ..Self::default()
        };
        for statement in statements_in_scope(test.body) {
            match statement {
                Stmt::FunctionDef(function) => plan.add_function(test, names, function),
                Stmt::ClassDef(class) => plan.add_class(test, names, class),
                _ => {}
            }
        }
        plan
    }

    fn add_function(&mut self, test: &Module<'_>, names: &Names, function: &StmtFunctionDef) {
        let name = function.name.as_str();
        self.definitions.insert(name.to_owned());
        self.needs_pytest |= PYTEST_HOOKS.contains(&name);
        if !name.starts_with("test") {
            return;
        }
        if may_be_called(names, name) {
            let line = test.line(&function.name);
            self.called_by_hand.push((name.to_owned(), line));
        }
        if wants_arguments(function) {
            // Unless the test passes the arguments itself, they must be pytest's fixtures or parameters.
            if names.uses(name) && function.decorator_list.iter().all(supplies_a_mock) {
                self.helpers.insert(name.to_owned());
            } else {
                self.needs_pytest = true;
            }
        }
    }

    fn add_class(&mut self, test: &Module<'_>, names: &Names, class: &StmtClassDef) {
        self.definitions.insert(class.name.to_string());
        if !is_plain_test_class(test, class) {
            return;
        }
        self.needs_pytest = true;
        if may_be_called(names, &class.name) {
            for method in test_methods(class) {
                let id = format!("{}::{}", class.name, method.name);
                self.called_by_hand.push((id, test.line(&method.name)));
            }
        }
    }
}

/// Whether the test mentions `name`, or could find it without doing so, as through `globals()`.
fn may_be_called(names: &Names, name: &str) -> bool {
    [name, "globals", "locals", "vars", "dir"]
        .iter()
        .any(|it| names.uses(it))
}

fn wants_arguments(function: &StmtFunctionDef) -> bool {
    let required = function
        .parameters
        .iter_non_variadic_params()
        .filter(|it| it.default.is_none())
        .count();
    required
        > function
            .decorator_list
            .iter()
            .filter(|it| supplies_a_mock(it))
            .count()
}

/// `@patch("a")` and `@patch.object(a, "b")` pass an argument, unless they are given the replacement.
fn supplies_a_mock(decorator: &Decorator) -> bool {
    let Expr::Call(call) = &decorator.expression else {
        return false;
    };
    let replacement_at = match dotted(map_callable(&decorator.expression)).as_deref() {
        Some([.., "patch"]) => 1,
        Some([.., "patch", "object"]) => 2,
        _ => return false,
    };
    call.arguments
        .find_argument_value("new", replacement_at)
        .is_none()
}

fn test_methods(class: &StmtClassDef) -> impl Iterator<Item = &StmtFunctionDef> {
    class
        .body
        .iter()
        .filter_map(Stmt::as_function_def_stmt)
        .filter(|method| method.name.starts_with("test"))
}

/// A `Test*` class with tests, its own or inherited, that is no `TestCase`.
fn is_plain_test_class(test: &Module<'_>, class: &StmtClassDef) -> bool {
    let classes: Vec<_> = statements_in_scope(test.body)
        .into_iter()
        .filter_map(Stmt::as_class_def_stmt)
        .collect();
    // The class, and those of its ancestors that the test defines.
    let mut family = vec![class];
    let mut next = 0;
    while let Some(member) = family.get(next).copied() {
        for base in member.bases().iter().filter_map(super::last_name) {
            match classes.iter().find(|other| &other.name == base) {
                Some(parent) if !family.iter().any(|known| known.name == parent.name) => {
                    family.push(parent)
                }
                None if base.ends_with("TestCase") => return false,
                _ => {}
            }
        }
        next += 1;
    }
    class.name.starts_with("Test")
        && family
            .iter()
            .any(|member| test_methods(member).next().is_some() || has_inner_tests(member))
}

fn has_inner_tests(class: &StmtClassDef) -> bool {
    let mut inner = class.body.iter().filter_map(Stmt::as_class_def_stmt);
    inner.any(|it| it.name.starts_with("Test"))
}
