//! Findings as a code host tracks them: each has a place in the repository and a fingerprint.

use std::collections::HashMap;

use super::edit::Edit;
use super::rule::Rule;
use super::source::{Region, Sources};
use super::view::{FindingView, Location, Stretch, View};
use crate::common::digest;
use crate::common::text::{count, printable};
use crate::pr::report::Level;

pub struct Alert<'a> {
    pub rule: Rule,
    pub level: Level,
    /// From the top of the repository.
    pub path: String,
    pub region: Region,
    pub text: String,
    /// No other alert has it, and it stays the same when lines move.
    pub fingerprint: String,
    /// `None` for a run of uncovered lines.
    pub finding: Option<&'a FindingView>,
}

/// The gravest first. A finding that has no place at all is left out.
pub fn of<'a>(view: &'a View, sources: &Sources) -> Vec<Alert<'a>> {
    let mut alerts = Vec::new();
    for finding in &view.findings {
        let place = finding.place.as_ref().or(view.start.as_ref());
        alerts.extend(place.map(|place| of_finding(finding, place, sources)));
    }
    for unreached in &view.unreached {
        let stretches = unreached.stretches.iter();
        alerts.extend(stretches.map(|it| of_stretch(it, &unreached.file, sources)));
    }
    // A host shows alerts with one fingerprint as one, so equal findings are told apart by their order.
    let mut times_seen = HashMap::<String, usize>::new();
    for alert in &mut alerts {
        let times = times_seen.entry(alert.fingerprint.clone()).or_default();
        *times += 1;
        alert.fingerprint += &format!(":{times}");
    }
    alerts
}

fn of_finding<'a>(finding: &'a FindingView, place: &Location, sources: &Sources) -> Alert<'a> {
    let path = sources.in_repository(&place.file);
    let edit = finding.edit.as_ref();
    let exact = edit.and_then(|edit| edit.region(&place.file, sources));
    Alert {
        rule: finding.rule,
        level: finding.level,
        region: exact.unwrap_or_else(|| sources.whole_lines(&place.file, place.line, place.line)),
        text: printable(&finding.in_plain_text()),
        fingerprint: digest::short(&[&finding.rule.id(), &path, subject(finding)]),
        path,
        finding: Some(finding),
    }
}

/// What a finding is about, with no line number or count in it: a mutant, a test or a line's text.
fn subject(finding: &FindingView) -> &str {
    match (&finding.edit, &finding.test) {
        (Some(Edit { id, .. }), _) => id,
        (None, Some(test)) => test.split('[').next().unwrap_or(test),
        (None, None) => finding.source.as_deref().unwrap_or_default(),
    }
}

/// It has the fingerprint that its first mutant would have alone.
fn of_stretch<'a>(stretch: &Stretch, file: &str, sources: &Sources) -> Alert<'a> {
    let (rule, path) = (Rule::Uncovered, sources.in_repository(file));
    let first_mutant = stretch.mutants.first().map_or("", |mutant| &mutant.id);
    Alert {
        rule,
        level: Level::Warning,
        region: sources.whole_lines(file, stretch.first, stretch.last),
        text: format!(
            "No test runs this code, which has {}. Add one that reaches it.",
            count(stretch.mutants.len(), "mutant")
        ),
        fingerprint: digest::short(&[&rule.id(), &path, first_mutant]),
        path,
        finding: None,
    }
}
