//! Numbers each function's variables in the order of their first use, so that their names do not count.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use ruff_python_ast::name::Name;
use ruff_python_ast::visitor::transformer::{self, Transformer};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{ExceptHandler, Expr, Parameter, Stmt};

use crate::python::last_name;

#[derive(Default)]
pub struct Number {
    /// `None` outside functions.
    variables: Option<HashSet<Name>>,
    numbers: RefCell<HashMap<Name, usize>>,
    /// The class whose methods are being visited.
    class: Option<Name>,
}

impl Transformer for Number {
    fn visit_stmt(&self, statement: &mut Stmt) {
        let inner = match &*statement {
            Stmt::FunctionDef(_) if self.variables.is_none() => Self {
                variables: Some(variables_of(statement)),
                class: self.class.clone(),
                ..Self::default()
            },
            Stmt::ClassDef(class) if self.variables.is_none() => Self {
                class: Some(class.name.id.clone()),
                ..Self::default()
            },
            // The names that a class in a function binds are its attributes.
            Stmt::ClassDef(_) => return,
            _ => return transformer::walk_stmt(self, statement),
        };
        transformer::walk_stmt(&inner, statement);
    }

    fn visit_expr(&self, expression: &mut Expr) {
        match expression {
            Expr::Name(it)
                if self
                    .variables
                    .as_ref()
                    .is_some_and(|all| all.contains(&it.id)) =>
            {
                let mut numbers = self.numbers.borrow_mut();
                let next = numbers.len();
                it.id = format!("#{}", numbers.entry(it.id.clone()).or_insert(next)).into();
            }
            // `super(Cart, self)` in `Cart` needs none of its names.
            Expr::Call(call)
                if last_name(&call.func) == Some("super")
                    && call.arguments.args.first().and_then(last_name) == self.class.as_deref() =>
            {
                call.arguments.args = Box::default();
            }
            _ => transformer::walk_expr(self, expression),
        }
    }

    fn visit_except_handler(&self, handler: &mut ExceptHandler) {
        let ExceptHandler::ExceptHandler(it) = handler;
        it.name = None;
        transformer::walk_except_handler(self, handler);
    }
}

#[derive(Default)]
struct Bindings {
    assigned: HashSet<Name>,
    /// Parameters and globals, which other code knows by name.
    public: HashSet<Name>,
}

pub fn variables_of(function: &Stmt) -> HashSet<Name> {
    let mut bindings = Bindings::default();
    bindings.visit_stmt(function);
    &bindings.assigned - &bindings.public
}

impl Visitor<'_> for Bindings {
    fn visit_stmt(&mut self, statement: &Stmt) {
        if let Stmt::Global(it) = statement {
            self.public.extend(it.names.iter().map(|it| it.id.clone()));
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &Expr) {
        if let Expr::Name(it) = expression
            && it.ctx.is_store()
        {
            self.assigned.insert(it.id.clone());
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_parameter(&mut self, parameter: &Parameter) {
        self.public.insert(parameter.name.id.clone());
    }

    fn visit_except_handler(&mut self, handler: &ExceptHandler) {
        let ExceptHandler::ExceptHandler(it) = handler;
        self.assigned.extend(it.name.iter().map(|it| it.id.clone()));
        visitor::walk_except_handler(self, handler);
    }
}
