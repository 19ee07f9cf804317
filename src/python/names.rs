//! Which names a source binds, uses and imports, by Python's rules of scope.

use std::collections::{BTreeSet, HashSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{
    Comprehension, ExceptHandler, Expr, ExprContext, Parameters, Pattern, Stmt, StmtImport,
    StmtImportFrom,
};
use ruff_text_size::{Ranged, TextSize};

use super::{Module, last_name, top_package};

#[derive(Debug, Default)]
pub struct Names {
    /// Bound at the top level, by any means.
    pub globals: BTreeSet<String>,
    /// The globals, with every method, attribute and parameter that the source introduces.
    pub defined: BTreeSet<String>,
    /// Each use of a name that no enclosing function or class binds, with its line.
    pub global_uses: Vec<(String, u32)>,
    /// Each use of `builtins.name`, with its line.
    pub builtin_uses: Vec<(String, u32)>,
    /// The names bound by a plain `import name`.
    pub plain_imports: BTreeSet<String>,
    /// Each module imported by its absolute name, with the line.
    pub imports: Vec<(String, u32)>,
}

impl Names {
    pub fn of(module: &Module<'_>) -> Self {
        let scopes = vec![Scope::new(Kind::Module, MODULE_SCOPE)];
        let mut walk = Walk {
            module,
            scopes,
            current: MODULE_SCOPE,
            uses: Vec::new(),
            names: Self::default(),
        };
        walk.visit_body(module.body);
        let Walk {
            scopes,
            uses,
            mut names,
            ..
        } = walk;
        names.globals = scopes[MODULE_SCOPE]
            .bound
            .iter()
            .map(|&name| name.to_owned())
            .collect();
        for Use { name, scope, at } in uses {
            if is_global(&scopes, scope, name) {
                names
                    .global_uses
                    .push((name.to_owned(), module.line_at(at)));
            }
        }
        names
    }

    pub fn uses(&self, global: &str) -> bool {
        self.global_uses.iter().any(|(name, _)| name == global)
    }

    pub fn packages(&self) -> impl Iterator<Item = &str> {
        self.imports.iter().map(|(module, _)| top_package(module))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Module,
    Class,
    Function,
    Comprehension,
}

struct Scope<'a> {
    kind: Kind,
    parent: usize,
    bound: HashSet<&'a str>,
    global: HashSet<&'a str>,
}

impl Scope<'_> {
    fn new(kind: Kind, parent: usize) -> Self {
        Self {
            kind,
            parent,
            bound: HashSet::new(),
            global: HashSet::new(),
        }
    }
}

/// Scopes are numbered in the order in which they open.
const MODULE_SCOPE: usize = 0;

/// A name that is read. What it refers to is known only once its whole scope has been seen.
struct Use<'a> {
    name: &'a str,
    scope: usize,
    at: TextSize,
}

/// Whether `name`, read in the scope `start`, refers to a global or a built-in.
fn is_global(scopes: &[Scope<'_>], start: usize, name: &str) -> bool {
    let mut index = start;
    while index != MODULE_SCOPE {
        let scope = &scopes[index];
        // What a class binds is hidden from the functions inside it.
        if index == start || scope.kind != Kind::Class {
            if scope.global.contains(name) {
                return true;
            }
            if scope.bound.contains(name) {
                return false;
            }
        }
        index = scope.parent;
    }
    true
}

struct Walk<'a> {
    module: &'a Module<'a>,
    scopes: Vec<Scope<'a>>,
    current: usize,
    uses: Vec<Use<'a>>,
    names: Names,
}

impl<'a> Walk<'a> {
    fn bind(&mut self, name: &'a str) {
        self.bind_in(self.current, name);
    }

    fn bind_in(&mut self, scope: usize, name: &'a str) {
        let scope = if self.scopes[scope].global.contains(name) {
            MODULE_SCOPE
        } else {
            scope
        };
        if matches!(self.scopes[scope].kind, Kind::Module | Kind::Class) {
            self.names.defined.insert(name.to_owned());
        }
        self.scopes[scope].bound.insert(name);
    }

    fn within(&mut self, kind: Kind, visit: impl FnOnce(&mut Self)) {
        let parent = self.current;
        self.current = self.scopes.len();
        self.scopes.push(Scope::new(kind, parent));
        visit(self);
        self.current = parent;
    }

    fn function(&mut self, parameters: Option<&'a Parameters>, body: impl FnOnce(&mut Self)) {
        parameters.inspect(|parameters| self.visit_parameters(parameters));
        self.within(Kind::Function, |walk| {
            for parameter in parameters.into_iter().flatten() {
                walk.bind(parameter.name());
                walk.names.defined.insert(parameter.name().to_string());
            }
            body(walk);
        });
    }

    fn comprehension(&mut self, generators: &'a [Comprehension], results: &[&'a Expr]) {
        // Python evaluates the first iterable outside the comprehension's own scope.
        if let Some(first) = generators.first() {
            self.visit_expr(&first.iter);
        }
        self.within(Kind::Comprehension, |walk| {
            for (index, generator) in generators.iter().enumerate() {
                if index > 0 {
                    walk.visit_expr(&generator.iter);
                }
                walk.visit_expr(&generator.target);
                for condition in &generator.ifs {
                    walk.visit_expr(condition);
                }
            }
            for result in results {
                walk.visit_expr(result);
            }
        });
    }

    fn import(&mut self, import: &'a StmtImport) {
        for alias in &import.names {
            let package = top_package(&alias.name);
            self.bind(alias.asname.as_deref().unwrap_or(package));
            if alias.asname.is_none() {
                self.names.plain_imports.insert(package.to_owned());
            }
            let line = self.module.line(alias);
            self.names.imports.push((alias.name.to_string(), line));
        }
    }

    fn import_from(&mut self, import: &'a StmtImportFrom) {
        let absolute = import.module.as_deref().filter(|_| import.level == 0);
        if let Some(module) = absolute {
            let line = self.module.line(import);
            self.names.imports.push((module.to_owned(), line));
        }
        for alias in import.names.iter().filter(|alias| &alias.name != "*") {
            self.bind(alias.asname.as_ref().unwrap_or(&alias.name));
            if absolute == Some("builtins") {
                let line = self.module.line(alias);
                self.names.builtin_uses.push((alias.name.to_string(), line));
            }
        }
    }
}

impl<'a> Visitor<'a> for Walk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => {
                self.bind(&function.name);
                function
                    .decorator_list
                    .iter()
                    .for_each(|it| self.visit_decorator(it));
                function
                    .returns
                    .iter()
                    .for_each(|it| self.visit_annotation(it));
                self.function(Some(&function.parameters), |walk| {
                    walk.visit_body(&function.body)
                });
            }
            Stmt::ClassDef(class) => {
                self.bind(&class.name);
                class
                    .decorator_list
                    .iter()
                    .for_each(|it| self.visit_decorator(it));
                class
                    .arguments
                    .iter()
                    .for_each(|it| self.visit_arguments(it));
                self.within(Kind::Class, |walk| walk.visit_body(&class.body));
            }
            Stmt::Import(import) => self.import(import),
            Stmt::ImportFrom(import) => self.import_from(import),
            Stmt::Global(global) => self.scopes[self.current]
                .global
                .extend(global.names.iter().map(|it| it.as_str())),
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx == ExprContext::Load => self.uses.push(Use {
                name: &name.id,
                scope: self.current,
                at: name.start(),
            }),
            Expr::Name(name) => self.bind(&name.id),
            // `name := value` in a comprehension binds the name in the scope around it.
            Expr::Named(named) => {
                let mut scope = self.current;
                while self.scopes[scope].kind == Kind::Comprehension {
                    scope = self.scopes[scope].parent;
                }
                last_name(&named.target).inspect(|name| self.bind_in(scope, name));
                self.visit_expr(&named.value);
            }
            Expr::Attribute(attribute) => {
                if attribute.ctx == ExprContext::Store {
                    self.names.defined.insert(attribute.attr.to_string());
                } else if matches!(
                    last_name(&attribute.value),
                    Some("builtins" | "__builtins__")
                ) {
                    self.names
                        .builtin_uses
                        .push((attribute.attr.to_string(), self.module.line(attribute)));
                }
                self.visit_expr(&attribute.value);
            }
            Expr::Lambda(lambda) => self.function(lambda.parameters.as_deref(), |walk| {
                walk.visit_expr(&lambda.body)
            }),
            Expr::ListComp(it) => self.comprehension(&it.generators, &[&it.elt]),
            Expr::SetComp(it) => self.comprehension(&it.generators, &[&it.elt]),
            Expr::Generator(it) => self.comprehension(&it.generators, &[&it.elt]),
            Expr::DictComp(it) => self.comprehension(&it.generators, &[&it.key, &it.value]),
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        clause.name.iter().for_each(|name| self.bind(name));
        visitor::walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        let captured = match pattern {
            Pattern::MatchAs(it) => it.name.as_ref(),
            Pattern::MatchStar(it) => it.name.as_ref(),
            Pattern::MatchMapping(it) => it.rest.as_ref(),
            _ => None,
        };
        captured.inspect(|name| self.bind(name));
        visitor::walk_pattern(self, pattern);
    }
}

#[cfg(test)]
mod tests;
