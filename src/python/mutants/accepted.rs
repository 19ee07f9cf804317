//! The mark that accepts one mutant: `# claimcheck: accept 4aa9111b1896 both give 0 at the boundary`.

use std::borrow::Cow;

use ruff_python_ast::token::TokenKind;

use crate::python::Module;

const MARK: &str = "# claimcheck: accept";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Acceptance {
    pub line: u32,
    pub id: String,
    pub has_reason: bool,
}

pub fn may_be_in(text: &str) -> bool {
    text.contains(MARK)
}

pub fn of(module: &Module<'_>) -> Vec<Acceptance> {
    let tokens = module.tokens.iter();
    let mut found = Vec::new();
    for comment in tokens.filter(|token| token.kind() == TokenKind::Comment) {
        for mark in module.slice(comment).split(MARK).skip(1) {
            let mark = mark.trim_start();
            let end = mark.find(|it: char| !it.is_alphanumeric());
            let (id, reason) = mark.split_at(end.unwrap_or(mark.len()));
            found.push(Acceptance {
                line: module.line(comment),
                id: id.to_owned(),
                has_reason: reason.contains(char::is_alphabetic),
            });
        }
    }
    found
}

/// An id is made from the mutant's lines, so writing a mark on them must not change it.
pub fn without_marks(code: &str) -> Cow<'_, str> {
    if !may_be_in(code) {
        return code.into();
    }
    let mut plain = String::new();
    for line in code.split_inclusive('\n') {
        match line.split_once(MARK) {
            Some((before, _)) if before.trim().is_empty() => {}
            Some((before, _)) => {
                plain += before.trim_end();
                plain += &line[line.trim_end_matches(['\r', '\n']).len()..];
            }
            None => plain += line,
        }
    }
    plain.into()
}
