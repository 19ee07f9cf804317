//! `check_claim_shape`: whether an experiment could settle a claim. The rules are in `policies/shapes.toml`.

use std::fmt;
use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MOST_CHARACTERS: usize = 2_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Fix,
    Coverage,
    Behaviour,
    Performance,
    Security,
    Universal,
    Opinion,
    Unknown,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Request {
    /// The claim, in a sentence or two of English.
    pub claim: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub claim: String,
    pub shape: Shape,
    pub checkable_here: bool,
    pub reason: &'static str,
    /// The experiment that would settle the claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measurement: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<&'static str>,
    /// The arguments that the tool needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<&'static [&'static str]>,
    /// Each claim, if the text makes several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parts: Option<Vec<Part>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Part {
    pub claim: String,
    pub shape: Shape,
    pub checkable_here: bool,
}

impl Shape {
    fn measurement(self) -> Option<&'static str> {
        match self {
            Self::Fix => Some("Run a test with and without the fix. It must pass with it and fail without it."),
            Self::Coverage => {
                Some("Run the tests on the code and on a broken version. They must pass on one and fail on the other.")
            }
            Self::Behaviour => Some(
                "Assert the behaviour in a test, and run it on the code and on a version that lacks the behaviour.",
            ),
            _ => None,
        }
    }

    fn reason(self) -> &'static str {
        match self {
            Self::Fix => "A fix is shown by a test that fails without it.",
            Self::Coverage => "Passing tests count only if they can also fail, and that can be tried.",
            Self::Behaviour => "It names a result for an input, which a test can assert.",
            Self::Performance => {
                "Timing needs a baseline and measured run-to-run variance, and this server does not measure time."
            }
            Self::Security => {
                "No set of examples shows that every attack fails. Name one input and what must happen to it."
            }
            Self::Universal => {
                "Tests try examples, so they cannot show that something holds in every case. Name the cases that matter."
            }
            Self::Opinion => "It is a judgement, which no experiment settles.",
            Self::Unknown => {
                "It is not a claim that this server can recognise. Say what was fixed, or what the code returns for an input."
            }
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

pub fn check(request: Request) -> Result<Report> {
    let Request { claim } = request;
    match claim.trim().chars().count() {
        0 => return Err(Error::Refused("claim is empty".into())),
        length @ 1.. if length > MOST_CHARACTERS => {
            return Err(Error::Refused(format!("claim has {length} characters, over the limit of {MOST_CHARACTERS}")));
        }
        _ => {}
    }
    let parts = RULES.parts(&claim);
    let deciding = parts.iter().find(|part| !part.checkable_here).or(parts.first());
    let shape = deciding.map_or(Shape::Unknown, |part| part.shape);
    let measurement = shape.measurement();
    Ok(Report {
        claim,
        shape,
        checkable_here: measurement.is_some(),
        reason: shape.reason(),
        measurement,
        tool: measurement.and(Some("verify_guard")),
        needs: measurement.and(Some(&["fixed_code", "broken_code", "test_code"][..])),
        parts: (parts.len() > 1).then_some(parts),
    })
}

/// Whether a commit's subject speaks only of speed, refactoring or tidying.
pub fn is_tidying(subject: &str) -> bool {
    let parts = RULES.parts(&crate::text::clip(subject, MOST_CHARACTERS));
    let is_harmless = |part: &Part| {
        let text = normalise(&part.claim);
        let mends = text
            .split(|it: char| !it.is_alphabetic())
            .any(|word| word.starts_with("fix") && !word.starts_with("fixture"));
        !mends
            && part.shape != Shape::Fix
            && (matches!(part.shape, Shape::Performance | Shape::Opinion) || RULES.tidying.is_match(&text))
    };
    !parts.is_empty() && parts.iter().all(is_harmless)
}

struct Rules {
    tidying: Regex,
    separators: Regex,
    own_claim: Regex,
    not_asserted: Regex,
    /// A shape, the pattern that shows it, and another that must match too.
    shapes: Vec<(Shape, Regex, Option<Regex>)>,
}

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Table {
        separators: String,
        own_claim: String,
        not_asserted: String,
        tidying: String,
        rule: Vec<Rule>,
    }
    #[derive(Deserialize)]
    struct Rule {
        shape: Shape,
        patterns: Vec<String>,
        needs: Option<String>,
    }
    let table: Table = toml::from_str(include_str!("../policies/shapes.toml")).expect("the shape table is valid");
    let regex = |pattern: &str| Regex::new(pattern).expect("the shape table's patterns are valid");
    let words = |pattern: &str| regex(&format!(r"\b(?:{pattern})(?:\b|\W|$)"));
    Rules {
        separators: regex(&format!("(?i){}", table.separators)),
        tidying: words(&table.tidying),
        own_claim: words(&table.own_claim),
        not_asserted: regex(&table.not_asserted),
        shapes: table
            .rule
            .iter()
            .map(|it| (it.shape, words(&it.patterns.join("|")), it.needs.as_deref().map(regex)))
            .collect(),
    }
});

impl Rules {
    fn shape_of(&self, text: &str) -> Shape {
        let matches = |(_, pattern, needs): &&(Shape, Regex, Option<Regex>)| {
            pattern.is_match(text) && needs.as_ref().is_none_or(|needs| needs.is_match(text))
        };
        match self.shapes.iter().find(matches) {
            Some((shape, ..)) if shape.measurement().is_none() || !self.not_asserted.is_match(text) => *shape,
            _ => Shape::Unknown,
        }
    }

    fn parts(&self, claim: &str) -> Vec<Part> {
        let mut spans: Vec<std::ops::Range<usize>> = Vec::new();
        let (mut start, mut same_sentence) = (0, false);
        let cuts =
            self.separators.find_iter(claim).map(|cut| cut.range()).filter(|cut| !is_within_code(&claim[..cut.start]));
        for cut in cuts.chain(std::iter::once(claim.len()..claim.len())) {
            let ends_sentence = claim[cut.clone()].starts_with(['.', '!', '?', ';', '\n']);
            let span = start..cut.start + usize::from(claim[cut.clone()].starts_with('?'));
            let is_fragment = |span: &std::ops::Range<usize>| {
                let text = normalise(&claim[span.clone()]);
                self.shape_of(&text) == Shape::Unknown && !self.own_claim.is_match(&text)
            };
            match spans.last_mut() {
                _ if !claim[span.clone()].contains(char::is_alphanumeric) => {}
                Some(last) if same_sentence && (is_fragment(&span) || is_fragment(last)) => last.end = span.end,
                _ => spans.push(span),
            }
            (start, same_sentence) = (cut.end, !ends_sentence);
        }
        let part = |text: &str| {
            let shape = self.shape_of(&normalise(text));
            Part { claim: text.trim().to_owned(), shape, checkable_here: shape.measurement().is_some() }
        };
        spans.into_iter().map(|span| part(&claim[span])).collect()
    }
}

fn normalise(text: &str) -> String {
    let words: Vec<_> = text.trim_start_matches(['-', '*', ' ', '\u{FEFF}']).split_whitespace().collect();
    words.join(" ").to_lowercase().replace('’', "'")
}

/// Whether the text so far has left a bracket or a backtick open, as in `f(1, `.
fn is_within_code(before: &str) -> bool {
    before.matches(['(', '[', '{']).count() > before.matches([')', ']', '}']).count()
        || before.matches('`').count() % 2 == 1
}
