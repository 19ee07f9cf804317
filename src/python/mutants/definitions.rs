//! What a module shows of its own functions: their parameters, and how it calls them.

use std::collections::{HashMap, HashSet};

use ruff_python_ast::comparable::ComparableExpr;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Alias, Expr, ExprCall, Keyword, Stmt, StmtFunctionDef};

use crate::python::last_name;

/// Functions are known by their last name alone, so two that share a name are mixed up.
#[derive(Default)]
pub struct Definitions<'a> {
    /// A class stands for its `__init__`.
    functions: HashMap<&'a str, Vec<&'a StmtFunctionDef>>,
    calls: HashMap<&'a str, Vec<&'a ExprCall>>,
    /// How often each name is used, in a call or otherwise.
    uses: HashMap<&'a str, usize>,
    imported: HashSet<&'a str>,
}

impl<'a> Definitions<'a> {
    pub fn of(body: &'a [Stmt]) -> Self {
        let mut definitions = Self::default();
        definitions.visit_body(body);
        definitions
    }

    pub fn is_imported(&self, name: &str) -> bool {
        self.imported.contains(name)
    }

    /// False if the call is known to fail without `keyword`, or to do just the same.
    pub fn may_omit(&self, callee: &str, keyword: &Keyword) -> bool {
        let Some([function]) = self.functions.get(callee).map(Vec::as_slice) else {
            return true;
        };
        let name = keyword.arg.as_deref().unwrap_or_default();
        let is_another = |default| ComparableExpr::from(default) != (&keyword.value).into();
        let parameter = function.parameters.find(name);
        parameter.is_none_or(|it| it.default().is_some_and(is_another))
    }

    /// Whether `function` is private, and each use of it in the module is a call that gives `parameter`.
    pub fn always_passes(&self, function: &StmtFunctionDef, parameter: &str) -> bool {
        let name = function.name.as_str();
        let Some(calls) = self.calls.get(name) else {
            return false;
        };
        let parameters = &function.parameters;
        let positional = parameters.posonlyargs.iter().chain(&parameters.args);
        // If `self` is passed outright, a call seems to give one more than it does. That is rare.
        let position = positional
            .map(|it| it.name().as_str())
            .skip_while(|it| ["self", "cls"].contains(it))
            .position(|it| it == parameter);
        let passes = |call: &&ExprCall| {
            let plain = call.arguments.args.iter();
            let given = plain.take_while(|it| !it.is_starred_expr()).count();
            call.arguments.find_keyword(parameter).is_some()
                || position.is_some_and(|position| position < given)
        };
        name.starts_with('_')
            && !name.ends_with('_')
            && self.uses.get(name) == Some(&calls.len())
            && calls.iter().all(passes)
    }
}

impl<'a> Visitor<'a> for Definitions<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(it) => self.functions.entry(&it.name).or_default().push(it),
            Stmt::ClassDef(class) => {
                let methods = class.body.iter().filter_map(Stmt::as_function_def_stmt);
                let constructors = methods.filter(|it| &it.name == "__init__");
                let known = self.functions.entry(&class.name).or_default();
                known.extend(constructors);
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Some(name) = last_name(expression) {
            *self.uses.entry(name).or_default() += 1;
        }
        if let Expr::Call(call) = expression
            && let Some(name) = last_name(&call.func)
        {
            self.calls.entry(name).or_default().push(call);
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_alias(&mut self, alias: &'a Alias) {
        let name = alias.asname.as_ref().unwrap_or(&alias.name);
        self.imported.insert(crate::python::top_package(name));
    }
}
