//! Where the lines of a simple statement break. A search holds each on one line, and a test breaks
//! the long ones as formatters do.

use ruff_python_ast::token::TokenKind;
use ruff_text_size::{Ranged, TextRange};

use crate::python::{self, Module};

/// A line of a test, and how many levels it is indented by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub depth: usize,
    pub text: String,
}

/// How many columns a level counts as.
pub const LEVEL: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The bracket of a call or a subscript.
    OpensArguments,
    OpensLiteral,
    Closes,
    Comma,
    Dot,
    /// `for` or `lambda`, whose commas part no items.
    Clause,
    /// `=` or `==`.
    Equals,
    String,
    Other,
}

#[derive(Clone, Copy)]
struct Token {
    range: TextRange,
    role: Role,
}

impl Token {
    fn opens(&self) -> bool {
        matches!(self.role, Role::OpensArguments | Role::OpensLiteral)
    }
}

/// Without comments and line ends. Nothing within an f-string has a role.
fn tokens(module: &Module<'_>) -> Vec<Token> {
    use TokenKind::*;
    let (mut found, mut before, mut open_strings) = (Vec::new(), Newline, 0);
    for token in module.tokens.iter() {
        let kind = token.kind();
        if kind.is_trivia() || matches!(kind, Newline | EndOfFile) {
            continue;
        }
        open_strings += i32::from(matches!(kind, FStringStart | TStringStart));
        let follows_a_value = matches!(before, Name | Rpar | Rsqb) || before.is_soft_keyword();
        let role = match kind {
            _ if open_strings > 0 => Role::Other,
            Lpar | Lsqb if follows_a_value => Role::OpensArguments,
            Lpar | Lsqb | Lbrace => Role::OpensLiteral,
            Rpar | Rsqb | Rbrace => Role::Closes,
            Comma => Role::Comma,
            Dot => Role::Dot,
            For | Lambda => Role::Clause,
            Equal | EqEqual => Role::Equals,
            String => Role::String,
            _ => Role::Other,
        };
        open_strings -= i32::from(matches!(kind, FStringEnd | TStringEnd));
        let range = token.range();
        found.push(Token { range, role });
        before = kind;
    }
    found
}

/// The one simple statement of `module`, without its comments and the commas that end its lines.
pub fn on_one_line(module: &Module<'_>) -> String {
    let tokens = tokens(module);
    let mut text = String::new();
    for (at, token) in tokens.iter().enumerate() {
        if let Some(before) = tokens[..at].last() {
            let gap = module.slice(TextRange::new(before.range.end(), token.range.start()));
            if !gap.contains('\n') {
                text += gap;
            } else if token.role == Role::Closes {
                if before.role == Role::Comma && !closes_a_single_tuple(&tokens[..=at], module) {
                    text.pop();
                }
            } else if !before.opens() && token.role != Role::Dot {
                text.push(' ');
            }
        }
        text += module.slice(token.range);
    }
    text
}

/// Whether the last of `tokens` ends a tuple such as `(1,)`, which needs its comma.
fn closes_a_single_tuple(tokens: &[Token], module: &Module<'_>) -> bool {
    let mut depth = 0;
    let opening = tokens.iter().rposition(|token| {
        depth += i32::from(token.role == Role::Closes) - i32::from(token.opens());
        depth == 0
    });
    opening.is_some_and(|at| {
        tokens[at].role == Role::OpensLiteral
            && module.slice(tokens[at].range) == "("
            && items(&tokens[at + 1..tokens.len() - 1]).len() == 1
    })
}

/// `line` as lines of at most `width` columns, as far as its brackets allow. Anything but a whole
/// statement on one line stays as it is.
pub fn broken(line: &Line, width: usize) -> Vec<Line> {
    let lines = python::with_module(&line.text, |module| {
        let mut breaker = Breaker {
            module,
            width,
            lines: Vec::new(),
        };
        breaker.add(&tokens(module), "", line.depth);
        breaker.lines
    });
    let is_too_long = line.depth * LEVEL + line.text.chars().count() > width;
    match lines {
        Ok(lines) if is_too_long && !line.text.contains('\n') => lines,
        _ => vec![line.clone()],
    }
}

struct Breaker<'a> {
    module: &'a Module<'a>,
    width: usize,
    lines: Vec<Line>,
}

impl Breaker<'_> {
    /// Breaks within a pair of brackets, with one item to a line unless they are arguments that fit on one.
    fn add(&mut self, tokens: &[Token], ending: &str, depth: usize) {
        let whole = self.text(tokens) + ending;
        if !self.fits(&whole, depth) && self.add_with_a_long_string(tokens, ending, depth) {
            return;
        }
        let pair = self
            .brackets_to_break(tokens, depth)
            .filter(|_| !self.fits(&whole, depth));
        let Some((opening, closing)) = pair else {
            return self.lines.push(Line { depth, text: whole });
        };
        let within = &tokens[opening + 1..closing];
        self.add(&tokens[..=opening], "", depth);
        let are_arguments = tokens[opening].role == Role::OpensArguments;
        let items = items(within);
        if items.len() == 1 || (are_arguments && self.fits(&self.text(within), depth + 1)) {
            self.add(within, "", depth + 1);
        } else {
            for item in items {
                self.add(item, ",", depth + 1);
            }
        }
        self.add(&tokens[closing..], ending, depth);
    }

    /// Breaks `x == "a long text"` before the text, and a text that is still too long at its spaces.
    /// Returns whether `tokens` are of that form.
    fn add_with_a_long_string(&mut self, tokens: &[Token], ending: &str, depth: usize) -> bool {
        let [before @ .., last] = tokens else {
            return false;
        };
        let (opening, string) = (self.text(before) + " (", self.module.slice(last.range));
        let is_within_brackets = !self.lines.is_empty();
        match before.last().map(|it| it.role) {
            _ if last.role != Role::String => return false,
            None if is_within_brackets => {
                let room = self.width.saturating_sub(depth * LEVEL + ending.len());
                let mut parts = parts_of_string(string, room);
                if let Some(last) = parts.last_mut() {
                    *last += ending;
                }
                self.lines
                    .extend(parts.into_iter().map(|text| Line { depth, text }));
            }
            Some(Role::Equals) if string.len() > opening.len() && self.fits(&opening, depth) => {
                self.lines.push(Line {
                    depth,
                    text: opening,
                });
                self.add(&[*last], "", depth + 1);
                self.lines.push(Line {
                    depth,
                    text: format!("){ending}"),
                });
            }
            _ => return false,
        }
        true
    }

    /// The positions of the last pair before which the line fits, or else of the widest.
    fn brackets_to_break(&self, tokens: &[Token], depth: usize) -> Option<(usize, usize)> {
        let width =
            |&(opening, closing): &(usize, usize)| self.text(&tokens[opening + 1..closing]).len();
        let mut pairs = outer_brackets(tokens);
        // To move a word or two gains nothing.
        pairs.retain(|it| 5 * width(it) > self.text(tokens).len());
        let leaves_room =
            |(opening, _): &(usize, usize)| self.fits(&self.text(&tokens[..=*opening]), depth);
        let last = pairs.last().copied().filter(leaves_room);
        last.or(pairs.into_iter().max_by_key(width))
    }

    fn text(&self, tokens: &[Token]) -> String {
        let range = tokens.iter().map(|it| it.range).reduce(TextRange::cover);
        self.module.slice(range.unwrap_or_default()).to_owned()
    }

    fn fits(&self, text: &str, depth: usize) -> bool {
        depth * LEVEL + text.chars().count() <= self.width
    }
}

/// Literals that Python joins to the one in `source`. Each is at most `width` wide, if its words allow.
fn parts_of_string(source: &str, width: usize) -> Vec<String> {
    let (opening, rest) = source.split_at(source.find(['"', '\'']).map_or(0, |at| at + 1));
    let (text, quote) = rest.split_at(rest.len().saturating_sub(1));
    // Triple quotes need another ending, and the name in `\N{EM DASH}` must stay in one piece.
    if text.is_empty() || text.starts_with(quote) || text.contains("\\N{") {
        return vec![source.to_owned()];
    }
    let room = width.saturating_sub(opening.len() + quote.len());
    let mut parts: Vec<String> = Vec::new();
    for word in text.split_inclusive(' ') {
        match parts.last_mut() {
            Some(last) if last.chars().count() + word.chars().count() <= room => *last += word,
            _ => parts.push(word.to_owned()),
        }
    }
    parts
        .iter()
        .map(|it| format!("{opening}{it}{quote}"))
        .collect()
}

/// The positions of the pairs that are within no other.
fn outer_brackets(tokens: &[Token]) -> Vec<(usize, usize)> {
    let (mut open, mut pairs) = (Vec::new(), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        if token.opens() {
            open.push(at);
        } else if token.role == Role::Closes {
            let opening = open.pop().filter(|_| open.is_empty());
            pairs.extend(opening.map(|it| (it, at)));
        }
    }
    pairs
}

/// What is between a pair of brackets, parted at its own commas.
fn items(within: &[Token]) -> Vec<&[Token]> {
    let (mut found, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, token) in within.iter().enumerate() {
        match token.role {
            Role::OpensArguments | Role::OpensLiteral => depth += 1,
            Role::Closes => depth -= 1,
            Role::Clause if depth == 0 => break,
            Role::Comma if depth == 0 => {
                found.push(&within[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    found.extend(Some(&within[start..]).filter(|it| !it.is_empty()));
    found
}
