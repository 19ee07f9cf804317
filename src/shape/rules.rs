//! Compiles `policies/shapes.toml` and applies it to a text.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde::Deserialize;

use super::{Part, Shape};

pub static RULES: LazyLock<Rules> = LazyLock::new(|| {
    Rules::compile(
        toml::from_str(include_str!("../../policies/shapes.toml"))
            .expect("the shape table is valid"),
    )
});

/// A rule as it is written (`List` is a list of patterns) or as it is used (one `Regex`).
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule<List> {
    shape: Shape,
    patterns: List,
    needs: Option<List>,
    unless: Option<List>,
    #[serde(default)]
    main_clause: bool,
}

#[derive(Deserialize)]
struct Table {
    code: String,
    separators: String,
    own_claim: Vec<String>,
    condition: Vec<String>,
    detail: Vec<String>,
    own_fix: Vec<String>,
    words: BTreeMap<String, String>,
    rule: Vec<Rule<Vec<String>>>,
}

pub struct Rules {
    code: Regex,
    separators: Regex,
    own_claim: Regex,
    condition: Regex,
    detail: Regex,
    own_fix: Regex,
    shapes: Vec<Rule<Regex>>,
}

/// The text between two separators.
struct Piece {
    span: Range<usize>,
    /// Whether it follows a word such as "and", and so may continue the piece before.
    joined: bool,
}

impl Rules {
    fn compile(table: Table) -> Self {
        let any_of = |patterns| any_of(patterns, &table.words);
        let rule = |rule: Rule<Vec<String>>| Rule {
            shape: rule.shape,
            patterns: any_of(rule.patterns),
            needs: rule.needs.map(any_of),
            unless: rule.unless.map(any_of),
            main_clause: rule.main_clause,
        };
        Self {
            code: regex(table.code),
            separators: regex(table.separators),
            own_claim: any_of(table.own_claim),
            condition: any_of(table.condition),
            detail: any_of(table.detail),
            own_fix: any_of(table.own_fix),
            shapes: table.rule.into_iter().map(rule).collect(),
        }
    }

    /// Splits a text into the claims that it makes. A piece after "and" that is no claim on its own,
    /// as in "fixes the parser and the lexer", stays with its neighbour.
    pub fn parts(&self, claim: &str) -> Vec<Part> {
        let prose = self.prose(claim);
        let mut spans: Vec<Range<usize>> = Vec::new();
        let mut last_is_fragment = false;
        for Piece { span, joined } in self.pieces(&prose) {
            let text = normalise(&prose[span.clone()]);
            let stands_alone = self.own_claim.is_match(&text) && !self.condition.is_match(&text);
            let is_fragment = !stands_alone && self.shape_of(&text).is_none();
            match spans.last_mut() {
                Some(last) if joined && (is_fragment || last_is_fragment) => {
                    last.end = span.end;
                    last_is_fragment &= is_fragment;
                }
                _ => {
                    spans.push(span);
                    last_is_fragment = is_fragment;
                }
            }
        }
        let part = |span: Range<usize>| {
            let shape = self
                .shape_of(&normalise(&prose[span.clone()]))
                .unwrap_or(Shape::Unknown);
            Part {
                claim: claim[span].trim().to_owned(),
                shape,
                checkable_here: shape.measurement().is_some(),
            }
        };
        spans.into_iter().map(part).collect()
    }

    /// Cuts a text wherever a claim cannot go on. A full stop in code ends nothing.
    pub fn sentences<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let pieces = self.pieces(&self.prose(text));
        let sentences = pieces.chunk_by(|_, next| next.joined);
        sentences
            .map(|it| &text[it[0].span.start..it[it.len() - 1].span.end])
            .collect()
    }

    /// The text in lower case with its code blanked out. Every byte keeps its place.
    fn prose(&self, text: &str) -> String {
        let blank = |found: &Captures| {
            found
                .name("code")
                .map_or(found[0].to_owned(), |code| "_".repeat(code.len()))
        };
        self.code
            .replace_all(&text.to_ascii_lowercase(), blank)
            .into_owned()
    }

    fn pieces(&self, prose: &str) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let (mut start, mut joined) = (0, false);
        for found in self.separators.captures_iter(prose) {
            let cut = found.get(0).expect("group 0 is the whole match");
            // A question keeps its mark.
            let end = if cut.as_str().contains('?') {
                cut.end()
            } else {
                cut.start()
            };
            pieces.push(Piece {
                span: start..end,
                joined,
            });
            (start, joined) = (cut.end(), found.name("join").is_some());
        }
        pieces.push(Piece {
            span: start..prose.len(),
            joined,
        });
        pieces.retain(|piece| {
            prose[piece.span.clone()].contains(|it: char| it.is_alphanumeric() || it == '_')
        });
        pieces
    }

    /// Whether one of the [`Self::parts`] of an assistant's message says so. A fix of a leak is no claim that
    /// a test can settle, but it still says that something is fixed, so the rules for such shapes are passed over.
    pub fn says_fixed_or_tested(&self, part: &str) -> bool {
        let text = normalise(&self.prose(part));
        let mut shapes = self.shapes_of(&text);
        match shapes.find(|it| matches!(it, Shape::Fix | Shape::Coverage | Shape::Unknown)) {
            Some(shape) => shape != Shape::Unknown,
            None => self.own_fix.is_match(&text),
        }
    }

    fn shape_of(&self, text: &str) -> Option<Shape> {
        self.shapes_of(text).next()
    }

    /// That of each rule which applies, in the order of the rules.
    fn shapes_of(&self, text: &str) -> impl Iterator<Item = Shape> {
        let detail = self.detail.find_iter(text).find(|word| word.start() > 0);
        let main_clause = detail.map_or(text, |word| text[..word.start()].trim_end());
        let rules = self.shapes.iter();
        let applying = rules.filter(move |rule| rule.applies_to(text, main_clause));
        applying.map(|rule| rule.shape)
    }
}

fn regex(pattern: String) -> Regex {
    Regex::new(&pattern).expect("the shape table's patterns are valid")
}

/// Matches any of `patterns` as whole words. `{name}` in a pattern stands for that entry of `words`.
fn any_of(patterns: Vec<String>, words: &BTreeMap<String, String>) -> Regex {
    let mut pattern = patterns.join("|");
    for (name, choices) in words {
        pattern = pattern.replace(&format!("{{{name}}}"), &format!("({choices})"));
    }
    regex(format!(r"\b(?:{pattern})(?:\b|\W|$)"))
}

impl Rule<Regex> {
    fn applies_to(&self, text: &str, main_clause: &str) -> bool {
        let text = if self.main_clause { main_clause } else { text };
        let matches = |regex: &Regex| regex.is_match(text);
        matches(&self.patterns)
            && self.needs.as_ref().is_none_or(matches)
            && !self.unless.as_ref().is_some_and(matches)
    }
}

fn normalise(text: &str) -> String {
    let words: Vec<_> = text
        .trim_start_matches(['-', '*', ' ', '\u{FEFF}'])
        .split_whitespace()
        .collect();
    words.join(" ").replace('’', "'")
}
