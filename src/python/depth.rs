//! Bounds the depth of a syntax tree from its tokens, before any recursion starts.

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer};

use super::Problem;

/// CPython's own limits.
const MOST_BRACKETS: usize = 200;
const MOST_INDENTS: usize = 100;
/// Past what any CPython compiles.
const MOST_LEVELS: usize = 20_000;

/// An upper bound on the depth of the tree for one pair of brackets, or for a statement outside any.
#[derive(Default)]
struct Nesting {
    /// Each operator since the last comma may add a level.
    operators: usize,
    /// Each `lambda` or `yield` adds a level that a comma does not end.
    lambdas: usize,
    /// The deepest pair of brackets closed so far.
    inner: usize,
    /// The deepest of the earlier comma-separated items or statements.
    deepest: usize,
}

impl Nesting {
    fn depth(&self) -> usize {
        self.deepest
            .max(self.operators + self.lambdas + self.inner + 1)
    }
}

/// A depth that the tree of `text` cannot exceed.
pub fn bound(text: &str) -> Result<usize, Problem> {
    let too_deep = || Problem {
        line: None,
        message: "is nested more deeply than Python accepts".into(),
    };
    let mut tokens = lexer::lex(text, Mode::Module);
    let (mut nesting, mut outer) = (Nesting::default(), Vec::<Nesting>::new());
    let (mut indents, mut most_indents) = (0_usize, 0);
    loop {
        match tokens.next_token() {
            TokenKind::EndOfFile => break,
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => {
                outer.push(std::mem::take(&mut nesting))
            }
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => {
                let closed = nesting.depth();
                nesting = outer.pop().unwrap_or(Nesting {
                    lambdas: closed,
                    ..Nesting::default()
                });
                (nesting.operators, nesting.inner) =
                    (nesting.operators + 1, nesting.inner.max(closed));
            }
            TokenKind::Comma => {
                nesting = Nesting {
                    deepest: nesting.depth(),
                    lambdas: nesting.lambdas,
                    ..Nesting::default()
                }
            }
            TokenKind::Newline => {
                nesting = Nesting {
                    deepest: nesting.depth(),
                    ..Nesting::default()
                }
            }
            TokenKind::Lambda | TokenKind::Yield => nesting.lambdas += 1,
            TokenKind::Indent => indents += 1,
            TokenKind::Dedent => indents = indents.saturating_sub(1),
            TokenKind::Name | TokenKind::String | TokenKind::Int | TokenKind::Float => {}
            TokenKind::Comment | TokenKind::NonLogicalNewline => {}
            _ => nesting.operators += 1,
        }
        most_indents = most_indents.max(indents);
        if outer.len() > MOST_BRACKETS || indents > MOST_INDENTS || nesting.depth() > MOST_LEVELS {
            return Err(too_deep());
        }
    }
    let depth = most_indents + nesting.depth() + outer.iter().map(Nesting::depth).sum::<usize>();
    if depth > MOST_LEVELS {
        Err(too_deep())
    } else {
        Ok(depth)
    }
}
