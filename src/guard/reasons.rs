//! The sentences that explain a snippet's verdict.

use std::collections::BTreeSet;

use super::experiment::Record;
use super::prepare::Snippet;
use crate::sandbox::protocol::TOP_LEVEL;
use crate::text::{brief, list};
use crate::verdict::Finding;

/// Changed lines that the test never ran.
pub struct Missed {
    pub source: &'static str,
    pub lines: BTreeSet<u32>,
}

pub fn for_test(record: &Record) -> String {
    match (&record.skipped, record.tally.finding()) {
        _ if record.unreached => "Not run without the fix, because too many tests before it hung or crashed.".into(),
        (Some(why), Finding::NoAssertions) => format!("Skipped ({why}), so it checks nothing."),
        (_, Finding::PassesBothWays) if record.skipped_without_fix => {
            "Passes with the fix, and is skipped without it. A skip is not a failure.".into()
        }
        _ => record.tally.explain(),
    }
}

pub fn overall(snippet: &Snippet, deciding: &Record, tests: usize, missed: Option<Missed>) -> String {
    let named = |sentence: String| match deciding.id.as_str() {
        TOP_LEVEL => sentence,
        id => format!("`{}` {}{}", brief(id, 120), sentence[..1].to_lowercase(), &sentence[1..]),
    };
    match deciding.tally.finding() {
        _ if deciding.unreached => for_test(deciding),
        Finding::Void(why) => why.to_owned(),
        Finding::NoAssertions => format!("No assertion ran with the fix{}", why_no_assertions(snippet, deciding)),
        Finding::PassesBothWays if deciding.skipped_without_fix => named(for_test(deciding)),
        Finding::PassesBothWays => {
            let subject = if tests > 1 {
                "No test fails without the fix".into()
            } else {
                named("Passes without the fix too".into())
            };
            format!("{subject}{}", why_decorative(snippet, deciding, missed))
        }
        _ => named(for_test(deciding)),
    }
}

fn why_no_assertions(snippet: &Snippet, record: &Record) -> String {
    match (&record.skipped, snippet.assertions.total) {
        (Some(why), _) => format!(", because the test was skipped ({why}). Let it run."),
        (None, 0) => ". Add one that compares a result with the right value.".into(),
        (None, _) => ", though test_code has some. Call the function that holds them or name it `test_…`, and check that no loop around them is empty.".into(),
    }
}

fn why_decorative(snippet: &Snippet, record: &Record, missed: Option<Missed>) -> String {
    let copies: Vec<_> = snippet
        .prepared
        .definitions
        .intersection(&snippet.prepared.code_names)
        .filter(|name| *name != "main")
        .collect();
    let always_true = &snippet.assertions.always_true;
    if snippet.is_unchanged() {
        ", because fixed_code and broken_code are the same code. Pass the version from before the fix as broken_code."
            .into()
    } else if record.swallowed {
        ": an assertion does fail, but the error is swallowed. Remove the `except`, or assert outside the thread or callback.".into()
    } else if !copies.is_empty() {
        let names = list(copies.iter().map(|name| format!("`{name}`")));
        format!(", because test_code defines its own copy of {names}. Remove that, so that it tests the code.")
    } else if let Some(statement) = always_true.first().and_then(|&line| snippet.test.statement(line)) {
        format!(
            ": `{}` (test_code line {}) is always true. Compare a result with the right value.",
            brief(&statement, 120),
            always_true[0]
        )
    } else if let Some(Missed { source, lines }) = missed {
        let (noun, pronoun) = if lines.len() == 1 { ("line", "it") } else { ("lines", "them") };
        format!(": changed {noun} {} of {source} never ran. Add an input that reaches {pronoun}.", list(lines))
    } else {
        ". Assert on an input for which the two versions give different results.".into()
    }
}
