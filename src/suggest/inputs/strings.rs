//! Other values for a string: the code's own strings worked into it, and its edges.

use std::ops::Range;

use super::values::LONGEST_STRETCH;
use super::{Idea, Inputs, Promise, patterns};
use crate::suggest::fault::Fault;
use crate::suggest::syntax::Constant;

const LONGEST_PIECE: usize = 24;
const MOST_TOKENS: usize = 12;

/// The pieces of text that the code around a fault looks for.
pub struct Material(Vec<(String, Promise)>);

impl Material {
    pub fn of(fault: &Fault) -> Self {
        let mut pieces: Vec<(String, Promise)> = Vec::new();
        for (constants, promise) in [
            (&fault.nearest, Promise::High),
            (&fault.nearby, Promise::Low),
        ] {
            for constant in constants {
                let text = match constant {
                    Constant::Str(text) => text.clone(),
                    Constant::Bytes(data) => String::from_utf8_lossy(data).into_owned(),
                    _ => continue,
                };
                for (piece, own) in pieces_of(&text) {
                    if !piece.is_empty() && pieces.iter().all(|(known, _)| *known != piece) {
                        pieces.push((piece, promise.max(own)));
                    }
                }
            }
        }
        Self(pieces)
    }

    pub fn pieces(&self) -> impl Iterator<Item = (&str, Promise)> {
        self.0
            .iter()
            .map(|(piece, promise)| (piece.as_str(), *promise))
    }
}

/// A string of the code may be a word, a pattern, or a set of characters. A sentence is no input.
fn pieces_of(text: &str) -> Vec<(String, Promise)> {
    let samples = patterns::samples(text);
    if !samples.is_empty() {
        return samples.into_iter().map(|it| (it, Promise::High)).collect();
    }
    if let Some(members) = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        return members
            .chars()
            .map(|it| (it.to_string(), Promise::High))
            .collect();
    }
    let is_sentence = text.trim().contains(' ') && text.len() > 12;
    if text.len() > LONGEST_PIECE || is_sentence || text.contains("\\1") {
        return Vec::new();
    }
    let mut pieces = vec![(text.to_owned(), Promise::High)];
    let is_word = text.len() > 2
        && text
            .chars()
            .skip(1)
            .all(|it| it.is_lowercase() || it == '_');
    if !is_word {
        pieces.extend(text.chars().map(|it| (it.to_string(), Promise::Fair)));
    }
    pieces
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Letters,
    Digits,
    Other,
}

impl Kind {
    fn of(character: char) -> Self {
        match character {
            _ if character.is_alphabetic() => Self::Letters,
            _ if character.is_ascii_digit() => Self::Digits,
            _ => Self::Other,
        }
    }
}

/// The words, the numbers and the single other characters of `text`.
fn tokens(text: &str) -> Vec<(Range<usize>, Kind)> {
    let mut found: Vec<(Range<usize>, Kind)> = Vec::new();
    for (at, character) in text.char_indices() {
        let (end, kind) = (at + character.len_utf8(), Kind::of(character));
        match found.last_mut() {
            Some((range, last)) if *last == kind && kind != Kind::Other => range.end = end,
            _ => found.push((at..end, kind)),
        }
    }
    found
}

/// Collects the other values for one string.
struct Rewrites<'a> {
    text: &'a str,
    tokens: Vec<(Range<usize>, Kind)>,
    constant: fn(&str) -> Constant,
    ideas: Vec<Idea>,
}

impl Inputs<'_> {
    /// `constant` makes a literal of the kind that `text` came from.
    pub(super) fn for_string(&self, text: &str, constant: fn(&str) -> Constant) -> Vec<Idea> {
        let mut tokens = tokens(text);
        if tokens.len() > 2 * MOST_TOKENS {
            tokens.drain(MOST_TOKENS..tokens.len() - MOST_TOKENS);
        }
        let mut rewrites = Rewrites {
            text,
            tokens,
            constant,
            ideas: Vec::new(),
        };
        for (piece, promise) in self.strings.pieces() {
            rewrites.work_in(piece, promise, self.fault);
        }
        rewrites.edges();
        rewrites.numbers(&self.boundaries());
        rewrites.lengths(&self.boundaries());
        rewrites.ideas
    }
}

impl Rewrites<'_> {
    fn add(&mut self, text: &str, promise: Promise, twist: &str, oddness: u32) {
        let source = (self.constant)(text).source();
        self.ideas
            .push(Idea::new(source, promise, twist).odd(oddness));
    }

    fn with(&self, range: &Range<usize>, new: &str) -> String {
        format!(
            "{}{new}{}",
            &self.text[..range.start],
            &self.text[range.end..]
        )
    }

    fn work_in(&mut self, piece: &str, promise: Promise, fault: &Fault) {
        let (text, twist) = (self.text, twist_for(piece));
        let lesser = if promise == Promise::High {
            Promise::Fair
        } else {
            Promise::Low
        };
        let kind = piece.chars().next().map_or(Kind::Other, Kind::of);
        self.add(
            piece,
            promise,
            &twist,
            if kind == Kind::Other { 5 } else { 1 },
        );
        if kind == Kind::Letters && piece.len() > 1 {
            self.add(
                &piece.to_uppercase(),
                lesser,
                &format!("{twist}_in_upper_case"),
                2,
            );
        }
        if promise == Promise::Low && piece.len() == 1 && kind != Kind::Other {
            return;
        }
        for (range, own_kind) in self.tokens.clone() {
            // Where the input has one word that the code knows, another is likely to fit.
            let is_known = fault.vocabulary.contains(&text[range.clone()]);
            if own_kind == kind {
                let (promise, oddness) = if is_known { (promise, 1) } else { (lesser, 3) };
                self.add(&self.with(&range, piece), promise, &twist, oddness);
            }
            if promise != Promise::Low && (own_kind != kind || piece.len() == 1) && range.start > 0
            {
                self.add(
                    &self.with(&(range.start..range.start), piece),
                    Promise::Low,
                    &twist,
                    5,
                );
            }
        }
        let oddness = if kind == Kind::Letters { 7 } else { 3 };
        self.add(&format!("{text}{piece}"), lesser, &twist, oddness);
        self.add(&format!("{piece}{text}"), lesser, &twist, oddness);
        if kind == Kind::Other && promise != Promise::Low {
            self.add(&format!("{text}{piece}{text}"), lesser, &twist, 3);
            self.add(&format!("{piece}{text}{piece}"), lesser, &twist, 3);
        }
    }

    fn edges(&mut self) {
        let text = self.text;
        self.add("", Promise::Fair, "with_empty_string", 1);
        self.add(&text.to_uppercase(), Promise::Fair, "in_upper_case", 2);
        self.add(&text.to_lowercase(), Promise::Fair, "in_lower_case", 2);
        self.add(&format!(" {text} "), Promise::Fair, "with_spaces_around", 2);
        self.add(&format!("{text}\n"), Promise::Low, "with_a_newline", 3);
        self.add(&format!("{text} {text}"), Promise::Low, "repeated", 4);
        self.add(&format!("{text}\n{text}"), Promise::Low, "on_two_lines", 4);
        self.add(&format!("{text}é"), Promise::Low, "with_an_accent", 5);
        for (range, kind) in self.tokens.clone() {
            let token = &text[range.clone()];
            self.add(&text[..range.end], Promise::Fair, "with_shorter_input", 3);
            self.add(&text[range.start..], Promise::Low, "with_shorter_input", 4);
            self.add(
                &self.with(&range, ""),
                Promise::Low,
                "with_a_part_missing",
                4,
            );
            match kind {
                Kind::Other => self.add(
                    &self.with(&range, &token.repeat(2)),
                    Promise::Low,
                    &twist_for(token),
                    4,
                ),
                Kind::Letters => self.add(
                    &self.with(&range, &token.to_uppercase()),
                    Promise::Low,
                    "in_upper_case",
                    3,
                ),
                Kind::Digits => {}
            }
        }
    }

    /// The numbers within the string are varied as numbers are.
    fn numbers(&mut self, boundaries: &[(i64, Promise)]) {
        for (range, _) in self
            .tokens
            .clone()
            .into_iter()
            .filter(|it| it.1 == Kind::Digits)
        {
            let (digits, width) = (&self.text[range.clone()], range.len());
            let Ok(number) = digits.parse::<i64>() else {
                continue;
            };
            let named = boundaries
                .iter()
                .map(|&(it, promise)| (it, promise.max(Promise::Fair)));
            let usual = [
                (0, Promise::Fair),
                (number.saturating_add(1), Promise::Fair),
                (1, Promise::Low),
                (10, Promise::Low),
            ];
            for (other, promise) in named.chain(usual).filter(|it| it.0 >= 0) {
                let padded = if digits.starts_with('0') || width == 2 {
                    width
                } else {
                    1
                };
                self.add(
                    &self.with(&range, &format!("{other:0padded$}")),
                    promise,
                    &format!("at_{other}"),
                    2,
                );
            }
            self.add(
                &self.with(&range, &"9".repeat(width)),
                Promise::Low,
                "with_nines",
                2,
            );
            self.add(
                &self.with(&range, &format!("0{digits}")),
                Promise::Low,
                "with_a_leading_zero",
                3,
            );
            self.add(
                &self.with(&range, &format!("-{digits}")),
                Promise::Low,
                "with_a_negative_number",
                3,
            );
            self.add(
                &self.with(&range, &digits[..1]),
                Promise::Low,
                "with_one_digit",
                2,
            );
        }
    }

    fn lengths(&mut self, boundaries: &[(i64, Promise)]) {
        for &(length, promise) in boundaries
            .iter()
            .filter(|it| (1..=LONGEST_STRETCH).contains(&it.0))
        {
            let stretched: String = self.text.chars().cycle().take(length as usize).collect();
            self.add(
                &stretched,
                promise.max(Promise::Fair),
                &format!("of_length_{length}"),
                4,
            );
        }
    }
}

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
