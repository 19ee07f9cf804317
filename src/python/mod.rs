//! Reads Python without running it.

pub mod aliases;
pub mod chance;
pub mod changes;
mod depth;
pub mod docstrings;
pub mod edits;
pub mod encoding;
pub mod gate;
pub mod gist;
pub mod instrument;
pub mod meaning;
pub mod mutants;
pub mod names;
pub mod outline;
pub mod parts;
pub mod references;
pub mod registrations;
pub mod skeleton;
pub mod source;
pub mod special_cases;
pub mod temporaries;
pub mod test_edits;
pub mod test_plan;
pub mod versions;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use ruff_python_ast::comparable::ComparableStmt;
use ruff_python_ast::token::{TokenKind, Tokens};
use ruff_python_ast::{Expr, Stmt};
use ruff_source_file::LineIndex;
use ruff_text_size::{Ranged, TextSize};

/// Why a source cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub line: Option<u32>,
    pub message: String,
}

impl Problem {
    /// "test_code line 3 does not compile: …".
    pub fn in_source(&self, name: &str) -> String {
        match self.line {
            Some(line) => format!("{name} line {line} {}", self.message),
            None => format!("{name} {}", self.message),
        }
    }
}

/// A parsed source. It is only lent out, by [`with_module`].
pub struct Module<'a> {
    pub text: &'a str,
    pub body: &'a [Stmt],
    pub tokens: &'a Tokens,
    lines: LineIndex,
}

impl Module<'_> {
    pub fn line_at(&self, offset: TextSize) -> u32 {
        line_at(&self.lines, offset)
    }

    pub fn line(&self, node: impl Ranged) -> u32 {
        self.line_at(node.start())
    }

    pub fn lines(&self, node: impl Ranged) -> std::ops::RangeInclusive<u32> {
        self.line_at(node.start())..=self.line_at(node.end())
    }

    pub fn slice(&self, node: impl Ranged) -> &str {
        &self.text[node.range()]
    }

    /// The lines whose comment holds one of `marks`.
    pub fn marked_lines(&self, marks: &[&str]) -> BTreeSet<u32> {
        let comments = self
            .tokens
            .iter()
            .filter(|token| token.kind() == TokenKind::Comment);
        comments
            .filter(|&token| marks.iter().any(|mark| self.slice(token).contains(mark)))
            .map(|token| self.line(token))
            .collect()
    }

    /// Whether `line` is one of `marked` and holds nothing but the comment.
    pub fn is_comment_line(&self, line: u32, marked: &BTreeSet<u32>) -> bool {
        marked.contains(&line)
            && self
                .text
                .lines()
                .nth(line as usize - 1)
                .is_some_and(|it| it.trim_start().starts_with('#'))
    }
}

/// Equal for statements that differ only in layout and comments.
pub fn fingerprint(body: &[Stmt]) -> u64 {
    let mut hasher = DefaultHasher::new();
    body.iter()
        .for_each(|statement| ComparableStmt::from(statement).hash(&mut hasher));
    hasher.finish()
}

/// The module's tokens, without comments and spacing. Unlike a [`fingerprint`], it is the same in every build.
pub fn code_only(module: &Module<'_>) -> String {
    let tokens = module.tokens.iter().filter_map(|token| match token.kind() {
        TokenKind::Comment | TokenKind::NonLogicalNewline => None,
        TokenKind::Newline => Some("\n"),
        TokenKind::Indent => Some("\t>"),
        TokenKind::Dedent => Some("\t<"),
        _ => Some(module.slice(token)),
    });
    Vec::from_iter(tokens).join(" ")
}

/// What follows the last line end, or the byte-order mark.
pub fn last_line(text: &str) -> &str {
    text.rsplit(['\n', '\r'])
        .next()
        .unwrap_or(text)
        .trim_start_matches('\u{FEFF}')
}

fn line_at(lines: &LineIndex, offset: TextSize) -> u32 {
    lines.line_index(offset).get() as u32
}

/// Parses `text` and lends the tree to `inspect`. Parsing, walking and dropping a tree all recurse,
/// so they run on a stack sized to its depth.
pub fn with_module<T>(text: &str, inspect: impl FnOnce(&Module<'_>) -> T) -> Result<T, Problem> {
    const STACK_PER_LEVEL: usize = 16 << 10;
    let lines = LineIndex::from_source_text(text);
    if let Some(at) = text.find('\0') {
        let line = Some(line_at(&lines, TextSize::new(at as u32)));
        return Err(Problem {
            line,
            message: "holds a NUL byte, which Python does not accept".into(),
        });
    }
    let stack = (depth::bound(text)? + 16) * STACK_PER_LEVEL;
    stacker::maybe_grow(stack, stack, || {
        match ruff_python_parser::parse_module(text) {
            Ok(parsed) => Ok(inspect(&Module {
                text,
                body: parsed.suite(),
                tokens: parsed.tokens(),
                lines,
            })),
            Err(error) => {
                // An error at the very end belongs to the last line that has something on it.
                let at = error.location.start().min(TextSize::of(text.trim_end()));
                Err(Problem {
                    line: Some(line_at(&lines, at)),
                    message: format!("does not compile: {}", error.error),
                })
            }
        }
    })
}

/// The `c` of `a.b.c` or of `c`.
pub fn last_name(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(attribute) => Some(&attribute.attr),
        _ => None,
    }
}

/// The parts of `a.b.c`.
pub fn dotted(expression: &Expr) -> Option<Vec<&str>> {
    match expression {
        Expr::Name(name) => Some(vec![&name.id]),
        Expr::Attribute(attribute) => {
            let mut parts = dotted(&attribute.value)?;
            parts.push(&attribute.attr);
            Some(parts)
        }
        _ => None,
    }
}

/// The `a` of the module path `a.b.c`.
pub fn top_package(module: &str) -> &str {
    module.split('.').next().unwrap_or(module)
}

/// Whether this is the condition `__name__ == "__main__"`.
pub fn is_main_guard(condition: &Expr) -> bool {
    condition.as_compare_expr().is_some_and(|compare| {
        std::iter::once(&*compare.left)
            .chain(&compare.comparators)
            .any(|side| last_name(side) == Some("__name__"))
    })
}

/// The blocks of a compound statement that run in the statement's own scope.
pub fn blocks(statement: &Stmt) -> Vec<&[Stmt]> {
    match statement {
        Stmt::If(it) => std::iter::once(&it.body[..])
            .chain(it.elif_else_clauses.iter().map(|c| &c.body[..]))
            .collect(),
        Stmt::For(it) => vec![&it.body, &it.orelse],
        Stmt::While(it) => vec![&it.body, &it.orelse],
        Stmt::With(it) => vec![&it.body],
        Stmt::Match(it) => it.cases.iter().map(|case| &case.body[..]).collect(),
        Stmt::Try(it) => {
            let handlers = it
                .handlers
                .iter()
                .filter_map(|h| h.as_except_handler())
                .map(|h| &h.body[..]);
            std::iter::once(&it.body[..])
                .chain(handlers)
                .chain([&it.orelse[..], &it.finalbody[..]])
                .collect()
        }
        _ => Vec::new(),
    }
}

/// The statements of a scope at any depth, without those of the functions and classes in it.
pub fn statements_in_scope(body: &[Stmt]) -> Vec<&Stmt> {
    let mut found = Vec::new();
    for statement in body {
        found.push(statement);
        found.extend(blocks(statement).into_iter().flat_map(statements_in_scope));
    }
    found
}
