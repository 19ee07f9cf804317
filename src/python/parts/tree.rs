//! Reads a file into [`Statement`]s.

use std::rc::Rc;
use std::sync::Arc;

use ruff_python_ast::helpers::is_docstring_stmt;
use ruff_python_ast::token::{Token, TokenKind};
use ruff_python_ast::{Alias, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::fingerprint::{body_fingerprint, hash};
use super::header::{self, Header, ParsedClause};
use super::mentions::Mentions;
use super::role::{self, Export, Role};
use super::scope::{Owner, Scope, Symbols, accessor};
use super::signature::Signature;
use super::statement::{Clause, Kind, Statement};
use super::undo::ImportedName;
use crate::python::{self, Module, Problem, meaning};

pub struct Tree {
    pub scope: Rc<Scope>,
    pub body: Vec<Statement>,
    /// The strings in `__all__`.
    pub exports: Vec<Export>,
}

/// `text` must be empty or end with a line end.
pub fn read(path: &str, text: &str) -> Result<Tree, Problem> {
    python::with_module(text, |module| {
        let scope = Scope::of_module(path, module.body);
        let body = Reader { module }.block(module.body, &scope);
        Tree {
            scope,
            body,
            exports: role::exports(module.body),
        }
    })
}

struct Reader<'a> {
    module: &'a Module<'a>,
}

impl Reader<'_> {
    fn block(&self, body: &[Stmt], scope: &Rc<Scope>) -> Vec<Statement> {
        let mut statements = Vec::new();
        for line in body.chunk_by(|left, right| right.start() < self.line_end(left.end())) {
            match line {
                [it @ Stmt::Import(import)] => {
                    statements.extend(self.imports(it, &import.names, scope))
                }
                [it @ Stmt::ImportFrom(import)]
                    if import.module.as_deref() != Some("__future__") =>
                {
                    statements.extend(self.imports(it, &import.names, scope));
                }
                [it] if !header::clauses(it).is_empty() => {
                    statements.push(self.compound(it, scope))
                }
                _ => statements.push(self.simple(line, scope)),
            }
        }
        for statement in statements.iter_mut().filter(|it| it.role == Role::Inert) {
            mark_as_typing(statement);
        }
        statements
    }

    fn simple(&self, line: &[Stmt], scope: &Rc<Scope>) -> Statement {
        let roles = line.iter().map(|it| role::of(it, scope));
        let role = roles.max().unwrap_or(Role::Inert);
        let fingerprint = match role {
            Role::Inert | Role::Version => python::fingerprint(line),
            _ => meaning::fingerprint(line),
        };
        let mut mentions = Mentions::of(line);
        if role == Role::Inert && matches!(line, [Stmt::AnnAssign(it)] if it.value.is_none()) {
            mentions.bound.clear();
            mentions.attributes.clear();
        }
        let is_constant = role != Role::Behaviour && !scope.is_in_function();
        let identity = if is_constant {
            hash(&mentions.bound)
        } else {
            fingerprint
        };
        let range = line[0].range().cover(line[line.len() - 1].range());
        let is_preamble = is_docstring_stmt(&line[0])
            || matches!(&line[0], Stmt::ImportFrom(it) if it.module.as_deref() == Some("__future__"));
        Statement {
            kind: if is_preamble {
                Kind::Preamble
            } else {
                Kind::Simple
            },
            role,
            fingerprint,
            identity,
            clauses: vec![self.bodiless(range, fingerprint, scope.symbols(mentions), scope)],
        }
    }

    fn imports(&self, statement: &Stmt, aliases: &[Alias], scope: &Rc<Scope>) -> Vec<Statement> {
        let start = match statement {
            Stmt::ImportFrom(it) => {
                let dots = ".".repeat(it.level as usize);
                format!(
                    "from {dots}{} import ",
                    it.module.as_deref().unwrap_or_default()
                )
            }
            _ => "import ".to_owned(),
        };
        let spell = |alias: &Alias| match &alias.asname {
            Some(other) if other.id != alias.name.id => format!("{} as {other}", alias.name),
            _ => alias.name.to_string(),
        };
        let all: Arc<[String]> = aliases.iter().map(spell).collect();
        let mut statements = Vec::new();
        for (alias, name) in aliases.iter().zip(all.iter()) {
            let text = format!("{start}{name}");
            let fingerprint = hash(&text);
            let symbols = scope.import_symbols(statement, alias);
            let mut clause = self.bodiless(statement.range(), fingerprint, symbols, scope);
            clause.logical_lines = vec![text];
            let start = format!("{}{start}", clause.indent);
            statements.push(Statement {
                kind: Kind::Import(ImportedName {
                    start,
                    all: all.clone(),
                    name: name.clone(),
                }),
                role: role::of(statement, scope),
                fingerprint,
                identity: fingerprint,
                clauses: vec![clause],
            });
        }
        statements
    }

    fn compound(&self, statement: &Stmt, scope: &Rc<Scope>) -> Statement {
        let parsed = header::clauses(statement);
        let mut clauses = Vec::new();
        for (index, clause) in parsed.iter().enumerate() {
            let next_clause = parsed.get(index + 1).and_then(|it| it.start);
            let after_colon = clause.body.first().map(Ranged::start).or(next_clause);
            clauses.push(self.clause(clause, after_colon.unwrap_or(statement.end()), scope));
        }
        let (kind, name) = match statement {
            Stmt::FunctionDef(it) => (
                Kind::Function {
                    is_async: it.is_async,
                },
                Some((it.name.as_str(), accessor(it))),
            ),
            Stmt::ClassDef(it) => (Kind::Class, Some((it.name.as_str(), ""))),
            Stmt::For(it) => (
                Kind::For {
                    is_async: it.is_async,
                },
                None,
            ),
            Stmt::With(it) => (
                Kind::With {
                    is_async: it.is_async,
                },
                None,
            ),
            Stmt::Try(it) => (
                Kind::Try {
                    is_star: it.is_star,
                },
                None,
            ),
            Stmt::While(_) => (Kind::While, None),
            Stmt::Match(_) => (Kind::Match, None),
            _ => (Kind::If, None),
        };
        let contents: Vec<_> = clauses
            .iter()
            .map(|it| (it.fingerprint, body_fingerprint(it)))
            .collect();
        let role = role::of(statement, scope);
        let fingerprint = match role {
            Role::Inert => python::fingerprint(std::slice::from_ref(statement)),
            _ => hash((&kind, contents)),
        };
        Statement {
            kind,
            role,
            fingerprint,
            identity: name.map_or(fingerprint, hash),
            clauses,
        }
    }

    fn clause(
        &self,
        parsed: &ParsedClause<'_>,
        after_colon: TextSize,
        outer: &Rc<Scope>,
    ) -> Clause {
        let before = self.module.tokens.before(after_colon);
        let colon = before.iter().rposition(|it| it.kind() == TokenKind::Colon);
        let colon = colon.expect("a header ends with a colon");
        let start = parsed.start.unwrap_or(before[colon - 1].start());
        let range = TextRange::new(start, before[colon].end());
        let symbols = outer.symbols(parsed.header.mentions());
        let mut clause = self.bodiless(range, parsed.header.fingerprint(), symbols, outer);
        match parsed.header {
            Header::Function(function) => {
                clause.scope = outer.of_function(function);
                let parameters = function.parameters.iter();
                clause
                    .symbols
                    .bound
                    .extend(parameters.map(|it| clause.scope.owner.symbol(it.name())));
                let mut called_as = vec![function.name.to_string()];
                if &function.name == "__init__" {
                    called_as.extend(outer.name.rsplit('.').next().map(str::to_owned));
                }
                clause.signature = Some(Signature::of(&function.parameters, called_as));
            }
            Header::Class(class) => clause.scope = outer.of_class(class),
            _ => {}
        }
        clause.logical_lines = self.logical_lines(range);
        clause.body = self.block(parsed.body, &clause.scope);
        if let Some(last) = clause.body.last() {
            clause.span = clause.span.cover(last.span());
            clause.last_line = last.last().last_line;
        }
        clause
    }

    fn bodiless(
        &self,
        range: TextRange,
        fingerprint: u64,
        symbols: Symbols,
        scope: &Rc<Scope>,
    ) -> Clause {
        let indent = python::last_line(&self.module.text[..range.start().into()]);
        Clause {
            logical_lines: vec![self.module.slice(range).to_owned()],
            header: range,
            header_lines: self.module.lines(range),
            span: TextRange::new(
                range.start() - TextSize::of(indent),
                self.line_end(range.end()),
            ),
            last_line: self.module.line_at(range.end()),
            indent: indent.to_owned(),
            fingerprint,
            symbols,
            signature: None,
            body: Vec::new(),
            scope: scope.clone(),
        }
    }

    /// The text of each decorator and of the header after them.
    fn logical_lines(&self, range: TextRange) -> Vec<String> {
        let tokens = self.module.tokens.in_range(range);
        let text = |line: &[Token]| {
            let first = line.iter().find(|it| !it.kind().is_trivia())?;
            Some(
                self.module
                    .slice(first.range().cover(line.last()?.range()))
                    .to_owned(),
            )
        };
        tokens
            .split(|it| it.kind() == TokenKind::Newline)
            .filter_map(text)
            .collect()
    }

    /// The end of the logical line that holds `offset`.
    fn line_end(&self, offset: TextSize) -> TextSize {
        let tokens = self.module.tokens;
        let after = &tokens[tokens.partition_point(|it| it.start() < offset)..];
        let newline = after.iter().find(|it| it.kind() == TokenKind::Newline);
        newline.map_or(TextSize::of(self.module.text), Ranged::end)
    }
}

/// What an inert statement uses must exist, but cannot change behaviour through it.
fn mark_as_typing(statement: &mut Statement) {
    for clause in &mut statement.clauses {
        clause.symbols.annotated.append(&mut clause.symbols.used);
        clause.symbols.calls.clear();
        if clause.signature.is_some() {
            // An overload is replaced by the real function, which is what binds the name.
            clause.symbols.bound.clear();
        }
        clause
            .symbols
            .bound
            .retain(|it| it.owner != Owner::AnyObject);
        clause.body.iter_mut().for_each(mark_as_typing);
    }
}
