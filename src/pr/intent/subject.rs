//! Reads the subject of a commit, by the rules in `policies/intent.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let table = toml::from_str(include_str!("../../../policies/intent.toml"));
    Rules::compile(table.expect("the intent table is valid"))
});

/// No real subject is this long, and one that is does not get the benefit of being harmless.
const MOST_BYTES: usize = 2_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    code: String,
    reference: String,
    separators: String,
    continuation: String,
    harmless_types: Vec<String>,
    fixes: Vec<String>,
    retires: Vec<String>,
    behaviour: Vec<String>,
    topics: BTreeMap<String, Vec<String>>,
}

struct Rules {
    code: Regex,
    reference: Regex,
    separators: Regex,
    continuation: Regex,
    harmless_types: Regex,
    fixes: Regex,
    retires: Regex,
    behaviour: Regex,
    topics: Regex,
}

impl Rules {
    fn compile(table: Table) -> Self {
        let regex =
            |pattern: &str| Regex::new(pattern).expect("the intent table's patterns are valid");
        let any_of =
            |patterns: Vec<String>| regex(&format!(r"\b(?:{})(?:\b|\W|$)", patterns.join("|")));
        Self {
            code: regex(&table.code),
            reference: regex(&table.reference),
            separators: regex(&table.separators),
            continuation: regex(&table.continuation),
            harmless_types: any_of(table.harmless_types),
            fixes: any_of(table.fixes),
            retires: any_of(table.retires),
            behaviour: any_of(table.behaviour),
            topics: any_of(table.topics.into_values().flatten().collect()),
        }
    }
}

/// The first line of a message, in lower case and without its code.
pub struct Subject(String);

impl Subject {
    pub fn of(message: &str) -> Self {
        let line = message.lines().next().unwrap_or_default().to_lowercase();
        Self(RULES.code.replace_all(line.trim(), "_").into_owned())
    }

    pub fn says_it_fixes(&self) -> bool {
        RULES.fixes.is_match(&self.0)
    }

    pub fn says_it_retires(&self) -> bool {
        RULES.retires.is_match(&self.0)
    }

    pub fn is_harmless(&self) -> bool {
        if self.0.len() > MOST_BYTES {
            return false;
        }
        let text = RULES.reference.replace_all(&self.0, "");
        let mut clauses = RULES.separators.split(text.trim());
        let goes_on = |clause: &str| {
            RULES.continuation.is_match(clause)
                && !RULES.fixes.is_match(clause)
                && !RULES.behaviour.is_match(clause)
        };
        RULES.harmless_types.is_match(text.trim())
            || (clauses.next().is_some_and(has_harmless_topic)
                && clauses.all(|it| has_harmless_topic(it) || goes_on(it)))
    }
}

fn has_harmless_topic(clause: &str) -> bool {
    RULES.topics.is_match(clause) && !RULES.behaviour.is_match(clause)
}
