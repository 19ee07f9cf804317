//! The literals of one test.

use std::collections::{BTreeSet, HashMap, HashSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Decorator, Expr, ExprCall, Stmt, StmtFunctionDef};

use super::literal::{Assignments, Literal};
use crate::python::{self, Module, Problem, last_name, statements_in_scope};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TestLiterals {
    /// Those that it passes to a call, directly, by a variable or from its rows.
    pub(super) passed_in: BTreeSet<Literal>,
    pub(super) all: BTreeSet<Literal>,
}

impl TestLiterals {
    /// Reads the test function that holds `line`, which may be that of a decorator. `None` if there is none.
    pub fn of(text: &str, line: u32) -> Result<Option<Self>, Problem> {
        python::with_module(text, |module| {
            let mut decorators = Vec::new();
            let test = function_at(module, module.body, line, &mut decorators)?;
            let assignments = Assignments::default().with(module.body).with(&test.body);
            let mut collector = Collector {
                columns: columns(&decorators, &assignments),
                assignments,
                followed: HashSet::new(),
                is_in_argument: false,
                literals: Self::default(),
            };
            collector.visit_body(&test.body);
            Some(collector.literals)
        })
    }
}

/// Also gathers the decorators of the function and of the classes around it.
fn function_at<'a>(
    module: &Module<'_>,
    body: &'a [Stmt],
    line: u32,
    decorators: &mut Vec<&'a Decorator>,
) -> Option<&'a StmtFunctionDef> {
    let mut around = statements_in_scope(body)
        .into_iter()
        .filter(|&it| module.lines(it).contains(&line));
    match around.next_back()? {
        Stmt::FunctionDef(function) => {
            decorators.extend(&function.decorator_list);
            Some(function)
        }
        Stmt::ClassDef(class) => {
            decorators.extend(&class.decorator_list);
            function_at(module, &class.body, line, decorators)
        }
        _ => None,
    }
}

/// The values that `parametrize` gives each parameter.
fn columns<'a>(
    decorators: &[&'a Decorator],
    assignments: &Assignments<'a>,
) -> HashMap<&'a str, Vec<&'a Expr>> {
    let mut columns: HashMap<_, Vec<_>> = HashMap::new();
    let calls = decorators
        .iter()
        .filter_map(|it| it.expression.as_call_expr());
    for call in calls.filter(|call| last_name(&call.func) == Some("parametrize")) {
        let names = call.arguments.find_argument_value("argnames", 0);
        let rows = call.arguments.find_argument_value("argvalues", 1);
        let (Some(names), Some(rows)) = (names, rows) else {
            continue;
        };
        let is_one_value = names
            .as_string_literal_expr()
            .is_some_and(|it| !it.value.to_str().contains(','));
        let names = items(names).iter().filter_map(Expr::as_string_literal_expr);
        let names: Vec<_> = names
            .flat_map(|it| it.value.to_str().split(','))
            .map(str::trim)
            .collect();
        for row in items(assignments.resolve(rows)) {
            let values = match row {
                Expr::Call(call) if last_name(&call.func) == Some("param") => {
                    &call.arguments.args[..]
                }
                _ if is_one_value => std::slice::from_ref(row),
                _ => items(row),
            };
            for (&name, value) in names.iter().zip(values) {
                columns.entry(name).or_default().push(value);
            }
        }
    }
    columns
}

/// The items of a list or tuple, or else the expression alone.
fn items(expression: &Expr) -> &[Expr] {
    match expression {
        Expr::List(it) => &it.elts,
        Expr::Tuple(it) => &it.elts,
        other => std::slice::from_ref(other),
    }
}

/// Calls whose arguments are expectations or surroundings, and no input of the code.
const TEST_TOOLS: [&str; 8] = [
    "approx", "raises", "warns", "patch", "object", "setattr", "setenv", "setitem",
];

struct Collector<'a> {
    assignments: Assignments<'a>,
    columns: HashMap<&'a str, Vec<&'a Expr>>,
    /// Each name is followed once in an argument and once outside.
    followed: HashSet<(&'a str, bool)>,
    is_in_argument: bool,
    literals: TestLiterals,
}

impl<'a> Collector<'a> {
    fn follow(&mut self, name: &'a str) {
        if self.followed.insert((name, self.is_in_argument)) {
            let mut values = self.columns.get(name).cloned().unwrap_or_default();
            values.extend(self.assignments.value_of(name));
            values.into_iter().for_each(|value| self.visit_expr(value));
        }
    }

    fn visit_call(&mut self, call: &'a ExprCall) {
        self.visit_expr(&call.func);
        let name = last_name(&call.func).unwrap_or_default();
        let takes_input = !name.starts_with("assert") && !TEST_TOOLS.contains(&name);
        if takes_input && call.arguments.args.len() > 1 {
            // Code can test all of its arguments at once, as in `(a, b) == (3, 7)`.
            let together: Option<_> = call
                .arguments
                .args
                .iter()
                .map(|it| self.assignments.literal(it))
                .collect();
            self.literals
                .passed_in
                .extend(together.map(Literal::Container));
        }
        let was_in_argument = self.is_in_argument;
        self.is_in_argument |= takes_input;
        self.visit_arguments(&call.arguments);
        self.is_in_argument = was_in_argument;
    }
}

impl<'a> Visitor<'a> for Collector<'a> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Some(literal) = Literal::of(expression) {
            if self.is_in_argument {
                self.literals.passed_in.insert(literal.clone());
            }
            self.literals.all.insert(literal);
        }
        match expression {
            Expr::Name(name) => self.follow(&name.id),
            Expr::Call(call) => self.visit_call(call),
            // The 5 of -5 is no value of its own.
            Expr::UnaryOp(it) if it.operand.is_number_literal_expr() => {}
            _ => visitor::walk_expr(self, expression),
        }
    }
}
