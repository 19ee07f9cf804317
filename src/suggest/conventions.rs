//! How a test file is written, so that a test which is added to it looks like its neighbours.

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{Stmt, StmtClassDef};
use ruff_text_size::{Ranged, TextRange};

use super::layout::{self, Line};
use super::{literal, syntax};
use crate::python::{self, Module};

const NARROWEST: usize = 79;
const WIDEST: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conventions {
    /// One level.
    indent: String,
    quote: char,
    pub newline: &'static str,
    pub width: usize,
    /// What the names of its classes end with, as in `CartTests`. `None` for `TestCart`.
    class_ending: Option<&'static str>,
    /// Whether it is in an encoding that may lack a character.
    pub needs_ascii: bool,
}

impl Conventions {
    pub fn of(module: &Module<'_>) -> Self {
        let text = module.text;
        let mut tokens = module.tokens.iter();
        let indent = tokens.find(|it| it.kind() == TokenKind::Indent);
        let strings = plain_strings(module);
        let is_single = |it: &&TextRange| module.slice(**it).ends_with('\'');
        let prefers_single = 2 * strings.iter().filter(is_single).count() > strings.len();
        let prefers_crlf = 2 * text.matches("\r\n").count() > text.matches('\n').count();
        let longest = text.lines().map(|it| it.chars().count()).max();
        let mut classes = module.body.iter().filter_map(Stmt::as_class_def_stmt);
        let first_case = classes.find(|it| it.name.contains("Test") && !it.bases().is_empty());
        Self {
            indent: indent.map_or("    ", |it| module.slice(it)).to_owned(),
            quote: if prefers_single { '\'' } else { '"' },
            newline: if prefers_crlf { "\r\n" } else { "\n" },
            width: longest.unwrap_or_default().clamp(NARROWEST, WIDEST),
            class_ending: first_case.and_then(class_ending),
            needs_ascii: false,
        }
    }

    /// The name of a class of tests. `about` is in snake case.
    pub fn class_name(&self, about: &str) -> String {
        let capitalised = |word: &str| {
            let (first, rest) = word.split_at(word.len().min(1));
            first.to_uppercase() + rest
        };
        let about: String = about.split('_').map(capitalised).collect();
        match self.class_ending {
            Some(ending) if about.starts_with(char::is_alphabetic) => about + ending,
            _ => format!("Test{about}"),
        }
    }

    /// The text of `lines`, each ended by a plain newline.
    pub fn write(&self, lines: impl IntoIterator<Item = Line>) -> String {
        let mut written = String::new();
        for line in lines {
            let text = self.spelled(&self.requoted(&line.text));
            for Line { depth, text } in layout::broken(&Line { text, ..line }, self.width) {
                // A function or a class that was copied from a test has several lines.
                for part in text.split('\n') {
                    written += (self.indent.repeat(depth) + part).trim_end();
                    written.push('\n');
                }
            }
        }
        written
    }

    fn requoted(&self, statement: &str) -> String {
        let edits = |module: &Module<'_>| {
            let quotes = ['"', '\''];
            let edit = |range| {
                (
                    range,
                    module.slice(range).replace(quotes, &self.quote.to_string()),
                )
            };
            plain_strings(module).into_iter().map(edit).collect()
        };
        let edits = python::with_module(statement, edits).unwrap_or_default();
        syntax::replaced(statement, edits)
    }

    fn spelled(&self, text: &str) -> String {
        let spelled = |it: char| match self.needs_ascii && !it.is_ascii() {
            true => literal::escaped(it),
            false => it.to_string(),
        };
        text.chars().map(spelled).collect()
    }
}

/// The strings that could have either kind of quotes: they hold none, and are not within an f-string.
fn plain_strings(module: &Module<'_>) -> Vec<TextRange> {
    let (mut found, mut open_strings) = (Vec::new(), 0);
    for token in module.tokens.iter() {
        match token.kind() {
            TokenKind::FStringStart | TokenKind::TStringStart => open_strings += 1,
            TokenKind::FStringEnd | TokenKind::TStringEnd => open_strings -= 1,
            TokenKind::String if open_strings == 0 => found.push(token.range()),
            _ => {}
        }
    }
    found.retain(|it| module.slice(*it).matches(['"', '\'']).count() == 2);
    found
}

fn class_ending(class: &StmtClassDef) -> Option<&'static str> {
    let name = Some(&class.name).filter(|it| !it.starts_with("Test"))?;
    let mut endings = ["TestCase", "Tests", "Test"].into_iter();
    endings.find(|it| name.ends_with(it))
}
