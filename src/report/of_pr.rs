//! The result of `pr`, in words.

use std::collections::HashMap;
use std::hash::Hash;

use super::of_mutation;
use super::rule::Rule;
use super::source::Sources;
use super::view::{FindingView, Location, PartView, TestView, Tone, View};
use crate::common::text::{clip, count, list};
use crate::judge::evidence::function_of;
use crate::judge::verdict::Verdict;
use crate::pr::report::{self, Against, Kind, Level, PartReport, PartStatus, Report, TestReport};

/// More parameter rows than this with one result are shown as one.
const MOST_ROWS: usize = 3;

pub fn view<'a>(report: &'a Report, memory: Option<&str>, sources: &Sources) -> View<'a> {
    let (notes, faults): (Vec<_>, Vec<_>) = report
        .findings
        .iter()
        .partition(|it| it.level == Level::Note);
    let (gaps, faults): (Vec<_>, Vec<_>) = faults.into_iter().partition(|it| it.kind == Kind::Gap);
    let gap_level = gaps.first().map_or(Level::Warning, |gap| gap.level);
    let gaps = of_mutation::gaps(report.shown_gaps(), gap_level);
    let mut findings = Vec::new();
    for rows in group_rows(faults, |it| (title(it.kind), subject(it))) {
        findings.push(finding(&rows, sources));
    }
    findings.extend(gaps.findings);
    findings.sort_by_key(|finding| finding.level);

    let (tone, headline) = headline(report);
    View {
        command: "pr",
        origin: report.origin.clone(),
        could_not_run: report.verdict == Some(Verdict::Rejected),
        start: start(report),
        tone,
        headline: headline.into(),
        summary: summary(report),
        scope: Some(scope(report)),
        findings,
        unreached: gaps.unreached,
        notes: notes.iter().map(|note| note.message.clone()).collect(),
        parts: report
            .parts
            .chunk_by(|a, b| a.part == b.part)
            .map(part)
            .collect(),
        tests: tests(report, sources),
        memory: memory.map(String::from),
        ..View::default()
    }
}

/// The first changed line of code, else the first judged test, else the first changed file.
fn start(report: &Report) -> Option<Location> {
    let code = report
        .changed
        .iter()
        .filter_map(|it| Some((&it.file, it.lines.first()?[0])));
    let tests = report.tests.iter().map(|test| (&test.file, test.line));
    let files = report.diff.iter().map(|diff| (&diff.file, 1));
    let (file, line) = code.chain(tests).chain(files).next()?;
    let file = file.clone();
    Some(Location { file, line })
}

/// What a finding is about. It is the same for all parameter rows of one test.
fn subject(finding: &report::Finding) -> &str {
    finding
        .test
        .as_deref()
        .map_or(&finding.message, function_of)
}

/// The reason for the verdict, then the number of errors and warnings.
fn summary(report: &Report) -> String {
    let mut counts = Vec::new();
    for (level, noun) in [(Level::Error, "error"), (Level::Warning, "warning")] {
        let number = report
            .findings
            .iter()
            .filter(|it| it.level == level)
            .count();
        if number > 0 {
            counts.push(count(number, noun));
        }
    }
    if counts.is_empty() {
        report.reason.clone()
    } else {
        format!("{} {}.", report.reason, list(counts))
    }
}

fn scope(report: &Report) -> String {
    let commit: String = report.base.commit.chars().take(10).collect();
    if report.base.name.starts_with(&commit) {
        format!("Compared with {commit}")
    } else {
        format!("Compared with {} ({commit})", report.base.name)
    }
}

/// The weakest true statement. It is never plain good news above warnings or unfinished work.
fn headline(report: &Report) -> (Tone, &'static str) {
    let first_at = |level| {
        report
            .findings
            .iter()
            .find(|finding| finding.level == level)
    };
    let has_part = |status| report.parts.iter().any(|part| part.status == status);
    let guards = |against| {
        report
            .tests
            .iter()
            .any(|test| test.is_guard() && test.against == against)
    };
    let lacks_a_guard = has_part(PartStatus::Unguarded) || has_part(PartStatus::Unrun);
    let has_a_guard = has_part(PartStatus::Guarded) || guards(Against::Change);
    let all_guards = || report.tests.iter().filter(|test| test.is_guard());
    let has_only_weak_guards = all_guards().next().is_some() && all_guards().all(|test| test.weak);
    let is_unfinished = has_part(PartStatus::Unchecked)
        || report
            .findings
            .iter()
            .any(|finding| finding.kind == Kind::Incomplete);
    match first_at(Level::Error) {
        Some(error) => return (Tone::Bad, title(error.kind)),
        None if report.verdict == Some(Verdict::Rejected) => {
            return (Tone::Bad, "The tests could not be judged");
        }
        None => {}
    }
    let doubt = match first_at(Level::Warning).map(|warning| warning.kind) {
        Some(kind @ (Kind::Weakened | Kind::Untested | Kind::Unguarded)) => title(kind),
        _ if lacks_a_guard && has_a_guard => "Only part of the change is guarded",
        _ if lacks_a_guard => title(Kind::Unguarded),
        _ if is_unfinished => title(Kind::Incomplete),
        _ if has_only_weak_guards => "The tests need only a new name",
        Some(_) if has_a_guard => "The change is guarded, with warnings",
        Some(kind) => title(kind),
        None if has_a_guard => return (Tone::Good, "The change is guarded"),
        None if guards(Against::Mutants) => return (Tone::Good, "The tests notice faults"),
        None if report.verdict.is_none() => return (Tone::Plain, "Nothing to judge"),
        None => title(Kind::Unguarded),
    };
    (Tone::Doubtful, doubt)
}

/// `rows` are the places of one part.
fn part(rows: &[PartReport]) -> PartView {
    let PartReport {
        file,
        line,
        end_line,
        status,
        test,
        ..
    } = &rows[0];
    let lines = if line == end_line {
        line.to_string()
    } else {
        format!("{line}-{end_line}")
    };
    let others = match rows.len() - 1 {
        0 => String::new(),
        more => format!(" and {}", count(more, "more place")),
    };
    PartView {
        place: Location {
            file: file.clone(),
            line: *line,
        },
        extent: format!("{file}:{lines}{others}"),
        tone: match status {
            PartStatus::Guarded => Tone::Good,
            PartStatus::Unguarded | PartStatus::Unrun => Tone::Doubtful,
            PartStatus::Unchecked => Tone::Plain,
        },
        status: status.to_string(),
        guard: test.as_deref().map(|id| clip(name(id), 120).into_owned()),
    }
}

pub fn title(kind: Kind) -> &'static str {
    match kind {
        Kind::Broken => "A test is broken",
        Kind::Unguarded => "No test guards the change",
        Kind::Empty => "The new tests notice nothing",
        Kind::Regression => "The change breaks a test",
        Kind::Weakened => "A test was weakened",
        Kind::Expectation => "An expectation was changed",
        Kind::Failing => "A test still fails",
        Kind::Untested => "The change has no test",
        Kind::Part => "No test guards this part",
        Kind::SpecialCase => "The code special-cases a test",
        Kind::Uncollected => "A new test never runs",
        Kind::Exemption => "The change exempts itself",
        Kind::Declared => "The author has declared an intent",
        Kind::Hollow => "A test is hollow",
        Kind::Gap => "No test notices this fault",
        Kind::Rejected => "A test could not be judged",
        Kind::Incomplete => "The check is incomplete",
    }
}

/// `KILLED` reads as bad news, so people get plain words.
pub fn result(test: &TestReport) -> (Tone, &'static str) {
    match (test.verdict, test.against) {
        (Verdict::BrokenTest, _) => (Tone::Bad, "is broken"),
        (Verdict::Rejected, _) => (Tone::Doubtful, "could not be judged"),
        (Verdict::Killed, _) if test.weak => (Tone::Good, "needs only a new name"),
        (Verdict::Killed, Against::Change) => (Tone::Good, "guards the change"),
        (Verdict::Killed, Against::Mutants) => (Tone::Good, "notices faults"),
        _ if test.hollow => (Tone::Doubtful, "is hollow"),
        (Verdict::NoAssertions, _) => (Tone::Doubtful, "asserts nothing"),
        (Verdict::Decorative, Against::Change) => (Tone::Plain, "passes without it too"),
        (Verdict::Decorative, Against::Mutants) => (Tone::Plain, "has no fault to notice"),
    }
}

fn finding(rows: &[&report::Finding], sources: &Sources) -> FindingView {
    let report::Finding {
        level,
        kind,
        message,
        file,
        line,
        test,
        suggestion,
    } = rows[0];
    let located = file
        .as_deref()
        .zip(*line)
        .map(|(file, line)| locate(sources, file, line, test.as_deref()));
    let (place, source) = located.unzip();
    let others = if rows.len() > 1 {
        format!(" and {} more rows", rows.len() - 1)
    } else {
        String::new()
    };
    FindingView {
        level: *level,
        rule: Rule::Of(*kind),
        title: title(*kind),
        message: message.clone(),
        place,
        test: test
            .as_deref()
            .map(|id| format!("{}{others}", clip(name(id), 120))),
        source: source.flatten(),
        edit: None,
        suggestion: suggestion.clone(),
    }
}

fn locate(
    sources: &Sources,
    file: &str,
    line: u32,
    id: Option<&str>,
) -> (Location, Option<String>) {
    let shown = match id {
        Some(id) => sources.definition(file, line, id),
        None => sources.line(file, line).map(|text| (line, text)),
    };
    let (defined_at, source) = shown.unzip();
    (
        Location {
            file: file.into(),
            line: defined_at.unwrap_or(line),
        },
        source,
    )
}

/// A test, or one parameter row of a test, whether it was judged or skipped.
struct Row<'a> {
    id: &'a str,
    file: &'a str,
    line: u32,
    tone: Tone,
    result: &'static str,
    reason: &'a str,
}

fn tests(report: &Report, sources: &Sources) -> Vec<TestView> {
    let mut rows = Vec::new();
    for test in &report.tests {
        let (tone, result) = result(test);
        rows.push(Row {
            id: &test.id,
            file: &test.file,
            line: test.line,
            tone,
            result,
            reason: &test.reason,
        });
    }
    for test in &report.skipped {
        rows.push(Row {
            id: &test.id,
            file: &test.file,
            line: test.line,
            tone: Tone::Plain,
            result: if test.is_expected_to_fail() {
                "is expected to fail"
            } else {
                TestView::SKIPPED
            },
            reason: &test.reason,
        });
    }
    let groups = group_rows(rows, |row| (function_of(row.id), row.result));
    let mut tests: Vec<_> = groups.iter().map(|rows| test(rows, sources)).collect();
    tests.sort_by_cached_key(|test| (test.place.file.clone(), test.tone, test.place.line));
    tests
}

fn test(rows: &[Row<'_>], sources: &Sources) -> TestView {
    let first = &rows[0];
    let name = if rows.len() > 1 {
        format!("{}[…]", name(function_of(first.id)))
    } else {
        clip(name(first.id), 120).into()
    };
    let (place, source) = locate(sources, first.file, first.line, Some(first.id));
    TestView {
        place,
        is_in_source: source.is_some(),
        name,
        rows: rows.len(),
        tone: first.tone,
        result: first.result,
        reason: first.reason.into(),
    }
}

/// A test's id without its file.
pub fn name(id: &str) -> &str {
    id.split_once("::").map_or(id, |(_, name)| name)
}

/// Items with the same key go together if they are many, and otherwise each stays alone.
fn group_rows<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(item);
    }
    let mut shown = Vec::new();
    for group in groups {
        if group.len() > MOST_ROWS {
            shown.push(group);
        } else {
            shown.extend(group.into_iter().map(|item| vec![item]));
        }
    }
    shown
}
