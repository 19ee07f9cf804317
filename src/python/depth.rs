//! Bounds the depth of a syntax tree from its tokens, before any recursion starts.

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer};

use super::Problem;

/// CPython's own limits.
const MOST_BRACKETS: usize = 200;
const MOST_INDENTS: usize = 100;
/// Past what any CPython compiles.
const MOST_LEVELS: usize = 20_000;

/// What may stack up inside one pair of brackets, or in a statement outside any.
#[derive(Default)]
struct Run {
    /// Each operator since the last comma may add a level.
    operators: usize,
    /// These take commas without ending.
    lambdas: usize,
    /// The deepest pair of brackets closed so far.
    inner: usize,
    deepest: usize,
}

impl Run {
    fn depth(&self) -> usize {
        self.deepest
            .max(self.operators + self.lambdas + self.inner + 1)
    }
}

pub fn bound(text: &str) -> Result<usize, Problem> {
    let too_deep = || Problem {
        line: None,
        message: "is nested more deeply than Python accepts".into(),
    };
    let mut tokens = lexer::lex(text, Mode::Module);
    let (mut run, mut outer) = (Run::default(), Vec::<Run>::new());
    let (mut indents, mut most_indents) = (0_usize, 0);
    loop {
        match tokens.next_token() {
            TokenKind::EndOfFile => break,
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => {
                outer.push(std::mem::take(&mut run))
            }
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => {
                let closed = run.depth();
                run = outer.pop().unwrap_or(Run {
                    lambdas: closed,
                    ..Run::default()
                });
                (run.operators, run.inner) = (run.operators + 1, run.inner.max(closed));
            }
            TokenKind::Comma => {
                run = Run {
                    deepest: run.depth(),
                    lambdas: run.lambdas,
                    ..Run::default()
                }
            }
            TokenKind::Newline => {
                run = Run {
                    deepest: run.depth(),
                    ..Run::default()
                }
            }
            TokenKind::Lambda | TokenKind::Yield => run.lambdas += 1,
            TokenKind::Indent => indents += 1,
            TokenKind::Dedent => indents = indents.saturating_sub(1),
            TokenKind::Name | TokenKind::String | TokenKind::Int | TokenKind::Float => {}
            TokenKind::Comment | TokenKind::NonLogicalNewline => {}
            _ => run.operators += 1,
        }
        most_indents = most_indents.max(indents);
        if outer.len() > MOST_BRACKETS || indents > MOST_INDENTS || run.depth() > MOST_LEVELS {
            return Err(too_deep());
        }
    }
    let depth = most_indents + run.depth() + outer.iter().map(Run::depth).sum::<usize>();
    if depth > MOST_LEVELS {
        Err(too_deep())
    } else {
        Ok(depth)
    }
}
