//! A statement, reduced to what is needed to compare it and to put it back.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::rc::Rc;

use ruff_text_size::TextRange;

use super::role::Role;
use super::scope::{Scope, Symbols};
use super::signature::Signature;
use super::undo::ImportedName;

/// One statement. Those joined by semicolons count as one, and each name of an import counts apart.
#[derive(Debug)]
pub struct Statement {
    pub kind: Kind,
    pub role: Role,
    /// Equal for statements that mean the same.
    pub fingerprint: u64,
    /// Equal for two versions of a definition. For other statements it is the fingerprint.
    pub identity: u64,
    /// A simple statement has one, with no body.
    pub clauses: Vec<Clause>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    Simple,
    /// A docstring or an import from `__future__`, before which nothing may be put.
    Preamble,
    Import(ImportedName),
    Function {
        is_async: bool,
    },
    Class,
    If,
    While,
    For {
        is_async: bool,
    },
    With {
        is_async: bool,
    },
    Try {
        is_star: bool,
    },
    Match,
}

#[derive(Debug)]
pub struct Clause {
    /// The header or simple statement, after each of its decorators.
    pub logical_lines: Vec<String>,
    /// Where those are.
    pub header: TextRange,
    pub header_lines: RangeInclusive<u32>,
    /// The whole lines of the header and the body, with the last line end.
    pub span: TextRange,
    pub last_line: u32,
    pub indent: String,
    /// Of the header alone.
    pub fingerprint: u64,
    pub symbols: Symbols,
    pub signature: Option<Signature>,
    pub body: Vec<Statement>,
    /// The scope that the body runs in.
    pub scope: Rc<Scope>,
}

impl Statement {
    pub fn first(&self) -> &Clause {
        &self.clauses[0]
    }

    pub fn last(&self) -> &Clause {
        &self.clauses[self.clauses.len() - 1]
    }

    pub fn span(&self) -> TextRange {
        self.first().span.cover(self.last().span)
    }

    pub fn lines(&self) -> RangeInclusive<u32> {
        *self.first().header_lines.start()..=self.last().last_line
    }

    pub fn is_import(&self) -> bool {
        matches!(self.kind, Kind::Import(_))
    }

    pub fn is_function_or_class(&self) -> bool {
        matches!(self.kind, Kind::Function { .. } | Kind::Class)
    }

    /// Whether moving it within its block would be a change.
    pub fn is_ordered(&self) -> bool {
        self.role != Role::Inert && !self.is_import()
    }

    /// It and every statement inside it.
    pub fn descendants(&self) -> Vec<&Self> {
        let inner = self.clauses.iter().flat_map(|clause| &clause.body);
        std::iter::once(self)
            .chain(inner.flat_map(Self::descendants))
            .collect()
    }

    /// The lines that show that it ran. A function has run when it is called, not when it is defined.
    pub fn entry_lines(&self) -> BTreeSet<u32> {
        let own = self.first().header_lines.clone();
        let inner: BTreeSet<_> = match self.kind {
            Kind::Function { .. } | Kind::Try { .. } => entry_lines(&self.first().body),
            Kind::Class => {
                let members = self.first().body.iter();
                members
                    .filter(|it| it.is_function_or_class())
                    .flat_map(Self::entry_lines)
                    .collect()
            }
            _ => BTreeSet::new(),
        };
        if inner.is_empty() {
            own.collect()
        } else {
            inner
        }
    }

    /// Whether Python reports a line when it comes to this statement.
    pub fn is_traced(&self) -> bool {
        let text = &self.first().logical_lines[0];
        let is_declaration = text.starts_with("global ") || text.starts_with("nonlocal ");
        (self.role != Role::Inert && !is_declaration) || text == "pass"
    }

    /// Its source at another depth, without the comments between statements.
    pub fn render(&self, indent: &str) -> String {
        let mut text = self.first().render(indent);
        let deeper = format!("{indent}    ");
        let indent = if self.kind == Kind::Match {
            &deeper
        } else {
            indent
        };
        text.extend(self.clauses[1..].iter().map(|clause| clause.render(indent)));
        text
    }
}

/// The lines that show that a block was entered.
pub fn entry_lines(body: &[Statement]) -> BTreeSet<u32> {
    let first = body.iter().find(|it| it.is_traced());
    first
        .map(|it| it.first().header_lines.clone().collect())
        .unwrap_or_default()
}

impl Clause {
    /// Whether the body is on the header's line, as in `if done: return`.
    pub fn is_inline(&self) -> bool {
        self.body
            .first()
            .is_some_and(|it| it.span().start() < self.header.end())
    }

    /// Only the start of each logical line is indented, so strings of several lines keep their values.
    pub fn render(&self, indent: &str) -> String {
        let mut text = format!("{indent}{}\n", self.render_header(indent));
        let deeper = format!("{indent}    ");
        text.extend(self.body.iter().map(|it| it.render(&deeper)));
        text
    }

    pub fn render_header(&self, indent: &str) -> String {
        self.logical_lines.join(&format!("\n{indent}"))
    }
}
