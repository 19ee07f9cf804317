//! The pieces of text that the code around a fault looks for: its words, its separators, and matches of its patterns.

use super::{Promise, patterns};
use crate::suggest::fault::Clues;
use crate::suggest::syntax::Constant;

const LONGEST_PIECE: usize = 24;
/// Anything longer with a space in it is a message, and no input.
const LONGEST_PHRASE: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Letters,
    Digits,
    Other,
}

impl Kind {
    pub fn of(character: char) -> Self {
        match character {
            _ if character.is_alphabetic() => Self::Letters,
            _ if character.is_ascii_digit() => Self::Digits,
            _ => Self::Other,
        }
    }

    /// That of its first character.
    fn of_text(text: &str) -> Self {
        text.chars().next().map_or(Self::Other, Self::of)
    }
}

pub struct Piece {
    pub text: String,
    pub promise: Promise,
}

impl Piece {
    pub fn kind(&self) -> Kind {
        Kind::of_text(&self.text)
    }
}

pub struct Pieces(Vec<Piece>);

impl Pieces {
    pub fn of(clues: &Clues) -> Self {
        let nearest = clues.nearest.iter().map(|it| (it, Promise::High));
        let nearby = clues.nearby.iter().map(|it| (it, Promise::Low));
        let mut pieces: Vec<Piece> = Vec::new();
        for (constant, of_constant) in nearest.chain(nearby) {
            let whole = match constant {
                Constant::Str(text) => text.clone(),
                Constant::Bytes(data) => String::from_utf8_lossy(data).into_owned(),
                _ => continue,
            };
            for (text, own) in pieces_of(&whole) {
                if !text.is_empty() && pieces.iter().all(|known| known.text != text) {
                    let promise = of_constant.max(own);
                    pieces.push(Piece { text, promise });
                }
            }
        }
        Self(pieces)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Piece> {
        self.0.iter()
    }

    /// Those that could stand for `example`: a word for a word, and a mark for a mark.
    pub fn like<'a>(&'a self, example: &'a str) -> impl Iterator<Item = &'a Piece> {
        let is_long = |text: &str| text.chars().count() > 1;
        self.iter().filter(move |it| {
            it.kind() == Kind::of_text(example) && is_long(&it.text) == is_long(example)
        })
    }
}

/// A string of the code may be a word, a pattern, or a set of characters.
fn pieces_of(text: &str) -> Vec<(String, Promise)> {
    let samples = patterns::samples(text);
    if !samples.is_empty() {
        return samples.into_iter().map(|it| (it, Promise::High)).collect();
    }
    if let Some(members) = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        return members
            .chars()
            .map(|it| (it.into(), Promise::High))
            .collect();
    }
    let is_message = text.trim().contains(' ') && text.len() > LONGEST_PHRASE;
    let is_template = ["\\1", "%s", "%r", "%d", "{}", "{0"]
        .iter()
        .any(|it| text.contains(it));
    if text.len() > LONGEST_PIECE || is_message || is_template {
        return Vec::new();
    }
    let is_word = text.len() > 2 && (text.chars().skip(1)).all(|it| it.is_lowercase() || it == '_');
    let characters = text.chars().filter(|_| !is_word);
    let characters = characters.map(|it| (it.into(), Promise::Fair));
    [(text.to_owned(), Promise::High)]
        .into_iter()
        .chain(characters)
        .collect()
}

/// For the name of a test whose input has `piece` in it.
pub fn twist_for(piece: &str) -> String {
    let name = match piece {
        "" => "empty_string",
        " " => "a_space",
        "-" => "a_dash",
        "_" => "an_underscore",
        "." => "a_dot",
        "," => "a_comma",
        ":" => "a_colon",
        "/" => "a_slash",
        "\\" => "a_backslash",
        "\n" => "a_newline",
        "\t" => "a_tab",
        "\"" | "'" => "a_quote",
        _ if piece.contains(|it: char| it.is_ascii_alphanumeric()) => piece,
        _ => "punctuation",
    };
    format!("with_{name}")
}
