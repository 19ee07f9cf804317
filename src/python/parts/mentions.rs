//! The names in one simple statement or header, before it is known what they refer to.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Comprehension, Expr, ExprAttribute, ExprContext, Pattern, Stmt};

use super::signature::Call;
use crate::python::{last_name, meaning, top_package};

#[derive(Default)]
pub struct Mentions<'a> {
    pub bound: Vec<&'a str>,
    pub read: Vec<&'a str>,
    /// Read by an annotation.
    pub annotated: Vec<&'a str>,
    /// Declared `global` or `nonlocal`.
    pub declared: Vec<&'a str>,
    pub attributes: Vec<&'a ExprAttribute>,
    pub calls: Vec<Call>,
    /// The variables of the comprehensions and lambdas that are being visited.
    hidden: Vec<&'a str>,
    is_in_annotation: bool,
}

impl<'a> Mentions<'a> {
    pub fn of(statements: &'a [Stmt]) -> Self {
        let mut mentions = Self::default();
        mentions.visit_body(statements);
        mentions
    }

    fn visit_hiding(&mut self, names: Vec<&'a str>, expression: &'a Expr) {
        let before = self.hidden.len();
        self.hidden.extend(names);
        visitor::walk_expr(self, expression);
        self.hidden.truncate(before);
    }

    fn visit_generators(&mut self, generators: &'a [Comprehension], expression: &'a Expr) {
        let mut targets = Self::default();
        for generator in generators {
            targets.visit_expr(&generator.target);
        }
        // The first iterable is outside the comprehension, as in `[x for x in x]`.
        if let Some(Expr::Name(name)) = generators.first().map(|first| &first.iter) {
            self.mention(&name.id, ExprContext::Load);
        }
        self.visit_hiding(targets.bound, expression);
    }

    fn mention(&mut self, name: &'a str, context: ExprContext) {
        match context {
            _ if self.hidden.contains(&name) => {}
            _ if self.is_in_annotation => self.annotated.push(name),
            ExprContext::Store => self.bound.push(name),
            _ => self.read.push(name),
        }
    }
}

impl<'a> Visitor<'a> for Mentions<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => self.bound.extend(import.names.iter().map(bound_by)),
            Stmt::ImportFrom(import) => self.bound.extend(import.names.iter().map(bound_by)),
            Stmt::Global(it) => self.declared.extend(it.names.iter().map(|it| it.as_str())),
            Stmt::Nonlocal(it) => self.declared.extend(it.names.iter().map(|it| it.as_str())),
            // `total += 1` needs a binding, and cannot stand in for one.
            Stmt::AugAssign(it) if it.target.is_name_expr() => {
                self.read.extend(last_name(&it.target));
                self.visit_expr(&it.value);
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_annotation(&mut self, annotation: &'a Expr) {
        self.is_in_annotation = true;
        self.visit_expr(annotation);
        self.is_in_annotation = false;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) => self.mention(&name.id, name.ctx),
            Expr::StringLiteral(quoted) if self.is_in_annotation => {
                self.annotated.extend(words(quoted.value.to_str()));
            }
            Expr::Attribute(attribute) if !self.is_in_annotation => {
                self.attributes.push(attribute);
                self.visit_expr(&attribute.value);
            }
            Expr::Call(call) if meaning::call_is_cast(call) => {
                let was_in_annotation = std::mem::replace(&mut self.is_in_annotation, true);
                self.visit_expr(&call.func);
                self.visit_expr(&call.arguments.args[0]);
                self.is_in_annotation = was_in_annotation;
                self.visit_expr(&call.arguments.args[1]);
            }
            Expr::Call(call) => {
                self.calls.extend(Call::of(call));
                visitor::walk_expr(self, expression);
            }
            Expr::Lambda(lambda) => {
                let parameters = lambda.parameters.iter().flat_map(|it| it.iter());
                let names = parameters.map(|it| it.name().as_str()).collect();
                self.visit_hiding(names, expression);
            }
            Expr::ListComp(it) => self.visit_generators(&it.generators, expression),
            Expr::SetComp(it) => self.visit_generators(&it.generators, expression),
            Expr::DictComp(it) => self.visit_generators(&it.generators, expression),
            Expr::Generator(it) => self.visit_generators(&it.generators, expression),
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        let captured = match pattern {
            Pattern::MatchAs(it) => it.name.as_deref(),
            Pattern::MatchStar(it) => it.name.as_deref(),
            Pattern::MatchMapping(it) => it.rest.as_deref(),
            _ => None,
        };
        self.bound.extend(captured);
        visitor::walk_pattern(self, pattern);
    }
}

pub fn bound_by(alias: &ruff_python_ast::Alias) -> &str {
    alias.asname.as_deref().unwrap_or(top_package(&alias.name))
}

/// The runs of letters, digits and underscores in a text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_')
        .filter(|word| !word.is_empty())
}
