//! Writes a call that was seen beneath a test as statements of its own.
//!
//! Many tests cannot be replayed, since they await, mock or go through a server. The calls that they lead
//! to often can: `Signer("key").sign("text")`.

use std::sync::Arc;

use super::{Author, Move, Replay, variable_name};
use crate::sandbox::observing::{Use, Value};
use crate::suggest::draft::snake_case;
use crate::suggest::literal::{self, Import};
use crate::suggest::script::{Provisions, Statement};
use crate::suggest::syntax;
use crate::suggest::test_file::TestFile;

/// Nobody has chosen these inputs, so they must be shorter than a test's own.
const LONGEST_STATEMENT: usize = 160;

/// `None` if a part of it has no spelling.
pub fn replay(seen: &Use, home: &TestFile) -> Option<Replay> {
    let mut provisions = Provisions::default();
    let imports = &mut provisions.imports;
    let (mut texts, mut call) = (Vec::new(), literal::of(&seen.receiver, imports)?);
    if let Value::Built(made) = &seen.receiver
        && (seen.attribute.is_some() || seen.arguments.is_some())
    {
        let class = made.callee.path.as_str().rsplit('.').next()?;
        let variable = variable_name(&snake_case(class), home);
        texts.push(format!("{variable} = {call}"));
        call = variable;
    }
    if let Some(attribute) = &seen.attribute {
        call += &format!(".{}", attribute.as_str());
    }
    if let Some(arguments) = &seen.arguments {
        call += &format!("({})", literal::arguments(arguments, imports)?);
    }
    if seen.is_async {
        imports.insert(Import::of_module("asyncio"));
        call = format!("asyncio.run({call})");
    }
    texts.push(call);

    let is_readable = |text: &String| {
        text.len() <= LONGEST_STATEMENT && !syntax::words(text).any(syntax::is_private)
    };
    let mut moves = Vec::new();
    for text in &texts {
        let statement = Statement::parse(text).filter(|_| is_readable(text))?;
        moves.push(Move::new(statement, Default::default()));
    }
    moves.last_mut()?.lines = seen.lines.clone();
    Some(Replay {
        moves,
        provisions: Arc::new(provisions),
        author: Author::Machine,
    })
}
