//! The clauses of a compound statement. `if a: … else: …` has two, each a header and a body.

use std::hash::{DefaultHasher, Hash, Hasher};

use ruff_python_ast::comparable::{
    ComparableArguments, ComparableExpr, ComparablePattern, ComparableWithItem,
};
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{
    Decorator, ExceptHandler, ExceptHandlerExceptHandler, Expr, MatchCase, Stmt, StmtClassDef,
    StmtFor, StmtFunctionDef, StmtWith,
};
use ruff_text_size::{Ranged, TextSize};

use super::mentions::Mentions;

#[derive(Clone, Copy)]
pub enum Header<'a> {
    Function(&'a StmtFunctionDef),
    Class(&'a StmtClassDef),
    /// `if`, `elif`, `while` or `match`, with its expression.
    Test(&'a Expr),
    For(&'a StmtFor),
    With(&'a StmtWith),
    Except(&'a ExceptHandlerExceptHandler),
    Case(&'a MatchCase),
    /// `try`, `else` or `finally`.
    Keyword(&'static str),
}

pub struct ParsedClause<'a> {
    pub header: Header<'a>,
    /// `None` for a bare keyword, whose place the syntax tree does not always keep.
    pub start: Option<TextSize>,
    /// Empty for `match`, whose cases follow as clauses.
    pub body: &'a [Stmt],
}

/// Empty for a simple statement.
pub fn clauses(statement: &Stmt) -> Vec<ParsedClause<'_>> {
    fn at<'a>(node: impl Ranged, header: Header<'a>, body: &'a [Stmt]) -> ParsedClause<'a> {
        let start = Some(node.start());
        ParsedClause {
            header,
            start,
            body,
        }
    }
    fn bare<'a>(keyword: &'static str, body: &'a [Stmt]) -> Option<ParsedClause<'a>> {
        let header = Header::Keyword(keyword);
        (!body.is_empty()).then_some(ParsedClause {
            header,
            start: None,
            body,
        })
    }
    let mut clauses = Vec::new();
    match statement {
        Stmt::FunctionDef(it) => clauses.push(at(it, Header::Function(it), &it.body)),
        Stmt::ClassDef(it) => clauses.push(at(it, Header::Class(it), &it.body)),
        Stmt::With(it) => clauses.push(at(it, Header::With(it), &it.body)),
        Stmt::For(it) => {
            clauses.push(at(it, Header::For(it), &it.body));
            clauses.extend(bare("else", &it.orelse));
        }
        Stmt::While(it) => {
            clauses.push(at(it, Header::Test(&it.test), &it.body));
            clauses.extend(bare("else", &it.orelse));
        }
        Stmt::If(it) => {
            clauses.push(at(it, Header::Test(&it.test), &it.body));
            for clause in &it.elif_else_clauses {
                let header = clause
                    .test
                    .as_ref()
                    .map_or(Header::Keyword("else"), Header::Test);
                clauses.push(at(clause, header, &clause.body));
            }
        }
        Stmt::Try(it) => {
            clauses.extend(bare("try", &it.body));
            for ExceptHandler::ExceptHandler(handler) in &it.handlers {
                clauses.push(at(handler, Header::Except(handler), &handler.body));
            }
            clauses.extend(bare("else", &it.orelse));
            clauses.extend(bare("finally", &it.finalbody));
        }
        Stmt::Match(it) => {
            clauses.push(at(it, Header::Test(&it.subject), &[]));
            clauses.extend(
                it.cases
                    .iter()
                    .map(|case| at(case, Header::Case(case), &case.body)),
            );
        }
        _ => {}
    }
    clauses
}

impl<'a> Header<'a> {
    pub fn decorators(self) -> &'a [Decorator] {
        match self {
            Self::Function(it) => &it.decorator_list,
            Self::Class(it) => &it.decorator_list,
            _ => &[],
        }
    }

    /// Equal for headers that differ only in layout or annotations.
    pub fn fingerprint(self) -> u64 {
        let comparable = |it: &'a Option<Box<Expr>>| it.as_deref().map(ComparableExpr::from);
        let hasher = &mut DefaultHasher::new();
        for decorator in self.decorators() {
            ComparableExpr::from(&decorator.expression).hash(hasher);
        }
        match self {
            Self::Function(it) => {
                let parameters = &it.parameters;
                (
                    it.name.as_str(),
                    parameters.posonlyargs.len(),
                    parameters.args.len(),
                )
                    .hash(hasher);
                (parameters.vararg.is_some(), parameters.kwarg.is_some()).hash(hasher);
                for parameter in parameters.iter() {
                    parameter.name().as_str().hash(hasher);
                    parameter.default().map(ComparableExpr::from).hash(hasher);
                }
            }
            Self::Class(it) => {
                let arguments = it.arguments.as_deref().filter(|it| !it.is_empty());
                (it.name.as_str(), arguments.map(ComparableArguments::from)).hash(hasher);
            }
            Self::Test(test) => ComparableExpr::from(test).hash(hasher),
            Self::For(it) => [&*it.target, &*it.iter]
                .map(ComparableExpr::from)
                .hash(hasher),
            Self::With(it) => {
                for item in &it.items {
                    ComparableWithItem::from(item).hash(hasher);
                }
            }
            Self::Except(it) => (comparable(&it.type_), it.name.as_deref()).hash(hasher),
            Self::Case(it) => {
                (ComparablePattern::from(&it.pattern), comparable(&it.guard)).hash(hasher)
            }
            Self::Keyword(keyword) => keyword.hash(hasher),
        }
        hasher.finish()
    }

    /// What it mentions in the scope around it, so not a function's parameters.
    pub fn mentions(self) -> Mentions<'a> {
        let mut mentions = Mentions::default();
        for decorator in self.decorators() {
            mentions.visit_decorator(decorator);
        }
        match self {
            Self::Function(it) => {
                mentions.bound.push(&it.name);
                mentions.visit_parameters(&it.parameters);
                it.returns
                    .iter()
                    .for_each(|it| mentions.visit_annotation(it));
            }
            Self::Class(it) => {
                mentions.bound.push(&it.name);
                it.arguments
                    .iter()
                    .for_each(|it| mentions.visit_arguments(it));
            }
            Self::Test(test) => mentions.visit_expr(test),
            Self::For(it) => {
                mentions.visit_expr(&it.target);
                mentions.visit_expr(&it.iter);
            }
            Self::With(it) => it.items.iter().for_each(|it| mentions.visit_with_item(it)),
            Self::Except(it) => {
                mentions.bound.extend(it.name.as_deref());
                it.type_.iter().for_each(|it| mentions.visit_expr(it));
            }
            Self::Case(it) => {
                mentions.visit_pattern(&it.pattern);
                it.guard.iter().for_each(|it| mentions.visit_expr(it));
            }
            Self::Keyword(_) => {}
        }
        mentions
    }
}
