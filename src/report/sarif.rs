//! SARIF 2.1.0, with the properties that GitHub's code scanning asks for.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::alerts::{self, Alert};
use super::rule::Rule;
use super::source::{Region, Sources};
use super::view::{View, level_name};
use crate::common::text::{count, printable};
use crate::pr::report::Level;

/// GitHub refuses a run with more.
const MOST_RESULTS: usize = 25_000;
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub fn render(view: &View, sources: &Sources) -> String {
    let mut alerts = alerts::of(view, sources);
    let mut notifications = notifications(view);
    if alerts.len() > MOST_RESULTS {
        let rest = count(alerts.split_off(MOST_RESULTS).len(), "more finding");
        notifications.push(notification(Level::Warning, &format!("Left out {rest}.")));
    }
    let rules: BTreeMap<_, _> = alerts.iter().map(|it| (it.rule.id(), it.rule)).collect();
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "claimcheck",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(rules.into_values().map(rule)),
            }},
            "invocations": [{
                "executionSuccessful": !view.could_not_run,
                "toolExecutionNotifications": notifications,
            }],
            "columnKind": "utf16CodeUnits",
        }],
    });
    log["runs"][0]["results"] = alerts.iter().map(result).collect();
    format!("{log}\n")
}

/// What cannot be a result, since it has no place.
fn notifications(view: &View) -> Vec<Value> {
    let findings = view.findings.iter();
    let placeless = findings.filter(|it| it.place.is_none() && view.start.is_none());
    placeless
        .map(|finding| notification(finding.level, &finding.message))
        .chain(view.notes.iter().map(|it| notification(Level::Note, it)))
        .collect()
}

fn notification(level: Level, text: &str) -> Value {
    json!({"level": level_name(level), "message": message(&printable(text))})
}

fn rule(rule: Rule) -> Value {
    json!({
        "id": rule.id(),
        "shortDescription": {"text": rule.title()},
        "fullDescription": {"text": rule.help()},
        "help": {"text": rule.help()},
        "properties": {"tags": ["testing"]},
    })
}

fn result(alert: &Alert<'_>) -> Value {
    let Region { start, end } = alert.region;
    let mut result = json!({
        "ruleId": alert.rule.id(),
        "level": level_name(alert.level),
        "message": message(&alert.text),
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": utf8_percent_encode(&alert.path, ESCAPED_IN_PATHS).to_string()},
            "region": {
                "startLine": start.line,
                "startColumn": start.column,
                "endLine": end.line,
                "endColumn": end.column,
            },
        }}],
        // GitHub reads no other key. Left to itself it hashes the line, which several mutants share.
        "partialFingerprints": {"primaryLocationLineHash": alert.fingerprint},
    });
    if let Some(suggestion) = alert.finding.and_then(|it| it.suggestion.as_ref()) {
        result["properties"] = json!({"suggestion": suggestion});
    }
    result
}

/// In a message, `{0}` is a placeholder and `[text](target)` is a link. Code may look like either.
fn message(text: &str) -> Value {
    let mut text = text.replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        for special in ["\\", "[", "]"] {
            text = text.replace(special, &format!("\\{special}"));
        }
    }
    json!({"text": text})
}
