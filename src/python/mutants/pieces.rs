//! A source cut into pieces that compile apart, so that a mutant costs only the compiling of its own.

use std::ops::Range;

use ruff_python_ast::helpers::is_docstring_stmt;
use ruff_text_size::Ranged;
use serde::Serialize;

use super::{Mutant, apply_within};
use crate::python::{self, Module, Problem};

/// Run in order, the pieces do what the whole source does. Most are one top-level statement.
pub struct Pieces(Vec<Piece>);

struct Piece {
    range: Range<usize>,
    lines_above: u32,
}

/// Text to compile, after so many empty lines.
#[derive(Debug, Serialize)]
pub struct Source {
    lines_above: u32,
    text: String,
}

/// What to compile for one mutant.
#[derive(Debug, Serialize)]
pub struct MutatedPiece {
    /// The position of the piece that it changes.
    piece: usize,
    source: Source,
    /// If `source` has only one function of the piece, the line on which that starts.
    function_line: Option<u32>,
}

impl Pieces {
    pub fn of(text: &str) -> Result<Self, Problem> {
        python::with_module(text, Self::of_module)
    }

    fn of_module(module: &Module<'_>) -> Self {
        let end = module.text.len();
        let mut pieces = vec![Piece {
            range: 0..end,
            lines_above: 0,
        }];
        for pair in module.body.windows(2) {
            let (earlier, statement) = (&pair[0], &pair[1]);
            let between = &module.text[earlier.end().into()..statement.start().into()];
            let is_on_new_line = between.ends_with('\n') && !between.contains([';', '\\']);
            // A string that opened a piece would become the module's docstring.
            if is_on_new_line && !is_docstring_stmt(statement) {
                let start = statement.start().into();
                pieces.last_mut().expect("there is a first").range.end = start;
                pieces.push(Piece {
                    range: start..end,
                    lines_above: module.line(statement) - 1,
                });
            }
        }
        Self(pieces)
    }

    pub fn sources(&self, text: &str) -> Vec<Source> {
        let source = |piece: &Piece| Source {
            lines_above: piece.lines_above,
            text: text[piece.range.clone()].to_owned(),
        };
        self.0.iter().map(source).collect()
    }

    pub fn with(&self, text: &str, mutant: &Mutant) -> MutatedPiece {
        let position = self
            .0
            .partition_point(|piece| piece.range.end <= mutant.range.start);
        let piece = &self.0[position];
        // A piece may be a large class.
        let method = (mutant.function.as_ref()).filter(|it| it.range.start > piece.range.start);
        let source = match method {
            Some(function) => Source {
                lines_above: 0,
                text: function.with(text, mutant),
            },
            None => Source {
                lines_above: piece.lines_above,
                text: apply_within(text, piece.range.clone(), mutant),
            },
        };
        MutatedPiece {
            piece: position,
            source,
            function_line: method.map(|function| *function.lines.start()),
        }
    }
}
