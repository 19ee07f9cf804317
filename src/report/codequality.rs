//! GitLab's Code Quality report.

use serde_json::{Value, json};

use super::alerts::{self, Alert};
use super::source::Sources;
use super::view::View;
use crate::pr::report::Level;

pub fn render(view: &View, sources: &Sources) -> String {
    let issues: Value = alerts::of(view, sources).iter().map(issue).collect();
    format!("{issues}\n")
}

fn issue(alert: &Alert<'_>) -> Value {
    json!({
        "description": alert.text,
        "check_name": format!("claimcheck/{}", alert.rule.id()),
        "fingerprint": alert.fingerprint,
        "severity": match alert.level {
            Level::Error => "major",
            Level::Warning => "minor",
            Level::Note => "info",
        },
        "location": {
            "path": alert.path,
            "lines": {"begin": alert.region.start.line, "end": alert.region.end.line},
        },
    })
}
