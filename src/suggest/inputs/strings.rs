//! Other values for a string: the code's own strings worked into it, and its edges.

use std::ops::Range;

use super::numbers::Boundaries;
use super::pieces::{Kind, Piece, twist_for};
use super::{Idea, Promise, Varier};
use crate::suggest::fault::Clues;
use crate::suggest::syntax::Constant;

/// Of a long string, only this many at each end are changed.
const MOST_TOKENS: usize = 12;
/// A string of a chosen length is written out up to this, and as `"a" * 64` beyond it.
const LONGEST_WRITTEN_OUT: usize = 12;
const LONGEST: usize = 10_000;
const LONGEST_AFFIX: usize = 3;

/// Which kind of literal a string is.
#[derive(Clone, Copy)]
pub enum Spelling {
    Text,
    Bytes,
}

impl Spelling {
    fn of(self, text: &str) -> String {
        match self {
            Self::Text => Constant::Str(text.into()).source(),
            Self::Bytes => Constant::Bytes(text.into()).source(),
        }
    }
}

/// A word, a number, or any single other character.
#[derive(Clone)]
struct Token {
    range: Range<usize>,
    kind: Kind,
}

fn tokens(text: &str) -> Vec<Token> {
    let mut found: Vec<Token> = Vec::new();
    for (at, character) in text.char_indices() {
        let (range, kind) = (at..at + character.len_utf8(), Kind::of(character));
        match found.last_mut() {
            Some(last) if last.kind == kind && kind != Kind::Other => last.range.end = range.end,
            _ => found.push(Token { range, kind }),
        }
    }
    if found.len() > 2 * MOST_TOKENS {
        found.drain(MOST_TOKENS..found.len() - MOST_TOKENS);
    }
    found
}

/// Where `Guest` begins in `SpecialGuest`.
fn second_word_in_camel_case(text: &str) -> Option<usize> {
    let mut pairs = text.chars().zip(text.char_indices().skip(1));
    let (_, (at, _)) =
        pairs.find(|(before, (_, it))| before.is_lowercase() && it.is_uppercase())?;
    Some(at)
}

/// For each kind of bracket, how many more open than close.
fn open_brackets(text: &str) -> [isize; 3] {
    let count = |bracket: char| text.matches(bracket).count() as isize;
    [('(', ')'), ('[', ']'), ('{', '}')].map(|(opening, closing)| count(opening) - count(closing))
}

impl Varier<'_> {
    pub(super) fn for_string(&self, text: &str, spelling: Spelling) -> Vec<Idea> {
        let string = Rewriter {
            text,
            tokens: tokens(text),
            spelling,
            clues: &self.fault.clues,
        };
        let brackets = open_brackets(text);
        let with_pieces = self.pieces.iter().flat_map(|it| string.with_piece(it));
        with_pieces
            .chain(string.as_a_whole())
            .chain(string.tokens.iter().flat_map(|it| string.at_token(it)))
            .chain(string.with_other_numbers(&self.boundaries))
            .chain(string.of_other_lengths(&self.boundaries))
            .map(|idea| match open_brackets(&idea.text) == brackets {
                true => idea,
                // Half of a pair makes a malformed input, which is worth a test only as the one change.
                false => idea.odd(5),
            })
            .collect()
    }
}

/// Makes the other values for one string.
struct Rewriter<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    spelling: Spelling,
    clues: &'a Clues,
}

impl Rewriter<'_> {
    fn idea(&self, text: &str, promise: Promise, twist: &str) -> Idea {
        Idea::new(self.spelling.of(text), promise, twist)
    }

    /// Whether it is a word or an identifier, for which another could stand.
    fn is_one_name(&self) -> bool {
        self.text.starts_with(char::is_alphabetic)
            && self
                .text
                .chars()
                .all(|it| it.is_alphanumeric() || "_-".contains(it))
    }

    fn replacing(&self, range: &Range<usize>, new: &str) -> String {
        [&self.text[..range.start], new, &self.text[range.end..]].concat()
    }

    /// The piece in place of the string, in place of a part of it, or beside it.
    fn with_piece(&self, piece: &Piece) -> Vec<Idea> {
        let (text, new, kind) = (self.text, piece.text.as_str(), piece.kind());
        let (twist, lesser) = (twist_for(new), piece.promise.lower());
        let idea = |text: &str, promise, oddness| self.idea(text, promise, &twist).odd(oddness);
        let is_word = kind == Kind::Letters && new.chars().count() > 2;
        let of_replacing = match is_word {
            true if self.is_one_name() => 1,
            true => 3,
            false => 4,
        };
        let mut ideas = vec![idea(new, piece.promise, of_replacing)];
        if is_word {
            ideas.push(
                self.idea(
                    &new.to_uppercase(),
                    lesser,
                    &format!("{twist}_in_upper_case"),
                )
                .odd(3),
            );
        }
        let is_far_off = piece.promise == Promise::Low;
        if is_far_off && new.len() == 1 && kind != Kind::Other {
            return ideas;
        }
        for Token { range, kind: own } in &self.tokens {
            // Where the input has one word that the code knows, another is likely to fit.
            let is_known =
                kind != Kind::Other && self.clues.vocabulary.contains(&text[range.clone()]);
            if *own == kind {
                let is_between_words = range.start > 0 && range.end < text.len();
                let (promise, oddness) = match kind {
                    _ if is_known => (piece.promise, 1),
                    Kind::Other if is_between_words && !is_far_off => (lesser, 2),
                    _ => (lesser, 3),
                };
                ideas.push(idea(&self.replacing(range, new), promise, oddness));
            }
            if !is_far_off && kind == Kind::Other && range.start > 0 {
                let inserted = self.replacing(&(range.start..range.start), new);
                ideas.push(idea(&inserted, Promise::Low, 4));
            }
        }
        // A mark at either end is an edge case of code that looks there, and a few letters may be an
        // affix. Two words run together are nonsense.
        if kind == Kind::Other || new.len() <= LONGEST_AFFIX {
            let is_edge_case = kind == Kind::Other
                && self
                    .clues
                    .mentions_part(&["strip", "startswith", "endswith"]);
            let of_joining = if is_edge_case { 3 } else { 4 };
            ideas.push(idea(&format!("{text}{new}"), lesser, of_joining));
            ideas.push(idea(&format!("{new}{text}"), lesser, of_joining + 1));
        }
        if kind == Kind::Other && !is_far_off {
            if let Some(at) = second_word_in_camel_case(text) {
                ideas.push(idea(&self.replacing(&(at..at), new), lesser, 2));
            }
            ideas.push(idea(&format!("{text}{new}{text}"), lesser, 3));
            if self.clues.mentions_part(&["strip"]) {
                ideas.push(idea(&format!("{new}{text}{new}"), lesser, 3));
            }
        }
        ideas
    }

    fn as_a_whole(&self) -> Vec<Idea> {
        let text = self.text;
        let idea =
            |text: &str, promise, twist, oddness| self.idea(text, promise, twist).odd(oddness);
        let if_it_calls = |names| Promise::High.only_if(self.clues.mentions_any(names));
        let of_case = if_it_calls(&["lower", "upper", "casefold", "title", "IGNORECASE"]);
        let of_spaces = if_it_calls(&["strip", "lstrip", "rstrip"]);
        let of_accents = if_it_calls(&["encode", "decode", "normalize", "quote"]).lower();
        let mut ideas = vec![
            idea("", Promise::Fair, "with_empty_string", 2),
            idea(&text.to_uppercase(), of_case, "in_upper_case", 2),
            idea(&text.to_lowercase(), of_case, "in_lower_case", 2),
            idea(&format!(" {text} "), of_spaces, "with_spaces_around", 2),
            idea(&format!("{text}\n"), of_spaces.lower(), "with_a_newline", 3),
            idea(&format!("{text} {text}"), Promise::Low, "repeated", 4),
            idea(&format!("{text}\n{text}"), Promise::Low, "on_two_lines", 4),
        ];
        if let Some(word) = self.tokens.iter().rfind(|it| it.kind == Kind::Letters) {
            let accented = self.replacing(&word.range, "café");
            ideas.push(idea(&accented, of_accents, "with_an_accent", 3));
        }
        let takes_both = self.clues.mentions_part(&["bytes", "encode", "decode"]);
        let (other, twist) = match self.spelling {
            Spelling::Text => (Spelling::Bytes, "with_bytes"),
            Spelling::Bytes => (Spelling::Text, "with_text"),
        };
        ideas.extend(takes_both.then(|| Idea::new(other.of(text), Promise::High, twist).odd(2)));
        ideas
    }

    /// The string ends or begins with the token, lacks it, or has it in another form.
    fn at_token(&self, Token { range, kind }: &Token) -> Vec<Idea> {
        let (text, token) = (self.text, &self.text[range.clone()]);
        let idea = |text: &str, promise, twist: &str, oddness| {
            self.idea(text, promise, twist).odd(oddness)
        };
        let in_its_place = |new: &str, twist: &str, oddness| {
            idea(&self.replacing(range, new), Promise::Low, twist, oddness)
        };
        let mut ideas = vec![
            idea(&text[..range.end], Promise::Fair, "with_shorter_input", 3),
            idea(&text[range.start..], Promise::Low, "with_shorter_input", 4),
            in_its_place("", "with_a_part_missing", 4),
        ];
        match kind {
            Kind::Other => ideas.push(in_its_place(&token.repeat(2), &twist_for(token), 4)),
            Kind::Letters => ideas.push(in_its_place(&token.to_uppercase(), "in_upper_case", 3)),
            Kind::Digits => ideas.extend([
                in_its_place(&"9".repeat(token.len()), "with_nines", 2),
                in_its_place(&format!("0{token}"), "with_a_leading_zero", 3),
                in_its_place(&format!("-{token}"), "with_a_negative_number", 3),
                in_its_place(&token[..1], "with_one_digit", 2),
            ]),
        }
        ideas
    }

    /// The numbers within the string are varied as numbers are.
    fn with_other_numbers(&self, boundaries: &Boundaries) -> Vec<Idea> {
        let mut ideas = Vec::new();
        for Token { range, .. } in self.tokens.iter().filter(|it| it.kind == Kind::Digits) {
            let digits = &self.text[range.clone()];
            let Ok(number) = digits.parse::<i64>() else {
                continue;
            };
            let is_padded = digits.starts_with('0') || digits.len() == 2;
            let width = if is_padded { digits.len() } else { 1 };
            let near = [0, number.saturating_add(1)].map(|it| (it, Promise::Fair));
            let named = boundaries.iter().map(|(it, promise)| (it, promise.lower()));
            let all = named
                .chain(near)
                .chain([1, 10].map(|it| (it, Promise::Low)));
            for (other, promise) in all.filter(|(other, _)| *other >= 0) {
                let text = self.replacing(range, &format!("{other:0width$}"));
                ideas.push(self.idea(&text, promise, &format!("at_{other}")).odd(2));
            }
        }
        ideas
    }

    /// The string, or one word of it, is as long as a number that the code or the script names.
    fn of_other_lengths(&self, boundaries: &Boundaries) -> Vec<Idea> {
        let counts = self.clues.mentions_any(&["len"]);
        let words = self.tokens.iter().filter(|it| it.kind == Kind::Letters);
        let mut ranges = vec![Range {
            start: 0,
            end: self.text.len(),
        }];
        if counts && self.tokens.len() > 1 {
            ranges.extend(words.map(|it| it.range.clone()));
        }
        let mut ideas = Vec::new();
        for (length, promise) in boundaries.lengths(1..=LONGEST) {
            for range in ranges
                .iter()
                .filter(|_| counts || length <= LONGEST_WRITTEN_OUT)
            {
                let twist = format!("of_length_{length}");
                let idea = Idea::new(self.filled(range, length), promise.only_if(counts), twist);
                ideas.push(idea.odd(if counts { 3 } else { 5 }));
            }
        }
        ideas
    }

    /// The source of the string with `length` letters in place of `range`.
    fn filled(&self, range: &Range<usize>, length: usize) -> String {
        if length <= LONGEST_WRITTEN_OUT {
            let letters: String = ('a'..='z').take(length).collect();
            return self.spelling.of(&self.replacing(range, &letters));
        }
        let literal = |text: &str| Some(self.spelling.of(text)).filter(|_| !text.is_empty());
        let terms = [
            literal(&self.text[..range.start]),
            Some(format!("{} * {length}", self.spelling.of("a"))),
            literal(&self.text[range.end..]),
        ];
        Vec::from_iter(terms.into_iter().flatten()).join(" + ")
    }
}
