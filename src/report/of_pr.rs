//! The result of `pr`, in words.

use std::collections::HashMap;
use std::hash::Hash;

use super::of_mutation;
use super::source::Sources;
use super::view::{FindingView, Location, TestView, Tone, View};
use crate::common::text::{clip, count, list};
use crate::judge::evidence::function_of;
use crate::judge::verdict::Verdict;
use crate::pr::report::{self, Against, Kind, Level, Report, TestReport};

/// More parameter rows than this with one result are shown as one.
const MOST_ROWS: usize = 3;

pub fn view(report: &Report, memory: Option<&str>, sources: &Sources) -> View {
    let (notes, rest): (Vec<_>, Vec<_>) = report
        .findings
        .iter()
        .partition(|it| it.level == Level::Note);
    let (gaps, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(|it| it.kind == Kind::Gap);
    let (gaps, unreached) = of_mutation::gaps(
        &report.gaps,
        gaps.first().map_or(Level::Warning, |gap| gap.level),
    );
    let alike = fold(rest, |it| {
        (
            title(it.kind),
            it.test
                .as_deref()
                .map_or(&*it.message, function_of)
                .to_owned(),
        )
    });
    let mut findings: Vec<_> = alike
        .iter()
        .map(|rows| finding(rows, sources))
        .chain(gaps)
        .collect();
    findings.sort_by_key(|finding| finding.level);

    let counts = [(Level::Error, "error"), (Level::Warning, "warning")]
        .into_iter()
        .filter_map(|(level, noun)| {
            let number = report
                .findings
                .iter()
                .filter(|finding| finding.level == level)
                .count();
            (number > 0).then(|| count(number, noun))
        });
    let counts = Some(list(counts))
        .filter(|counts| !counts.is_empty())
        .map(|counts| format!(" {counts}."));
    let (tone, headline) = headline(report);
    let commit: String = report.base.commit.chars().take(10).collect();
    View {
        command: "pr",
        tone,
        headline: headline.into(),
        summary: format!("{}{}", report.reason, counts.unwrap_or_default()),
        scope: Some(match report.base.name.starts_with(&commit) {
            true => format!("Compared with {commit}"),
            false => format!("Compared with {} ({commit})", report.base.name),
        }),
        findings,
        unreached,
        notes: notes.iter().map(|note| note.message.clone()).collect(),
        tests: tests(report, sources),
        memory: memory.map(String::from),
        ..View::default()
    }
}

fn headline(report: &Report) -> (Tone, &'static str) {
    let guards = |against| {
        report
            .tests
            .iter()
            .any(|test| test.verdict == Verdict::Killed && test.against == against)
    };
    match (
        report
            .findings
            .iter()
            .find(|finding| finding.level == Level::Error),
        report.verdict,
    ) {
        (Some(error), _) => (Tone::Bad, title(error.kind)),
        (_, Some(Verdict::Rejected)) => (Tone::Bad, "The tests could not be judged"),
        (_, None) => (Tone::Plain, "Nothing to judge"),
        _ if guards(Against::Change) => (Tone::Good, "The change is guarded"),
        _ if guards(Against::Mutants) => (Tone::Good, "The tests notice faults"),
        _ => (Tone::Doubtful, title(Kind::Unguarded)),
    }
}

pub fn title(kind: Kind) -> &'static str {
    match kind {
        Kind::Broken => "A test is broken",
        Kind::Unguarded => "No test guards the change",
        Kind::Empty => "The new tests notice nothing",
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
        title: title(*kind),
        message: message.clone(),
        place,
        test: test
            .as_deref()
            .map(|id| format!("{}{others}", clip(name(id), 120))),
        source: source.flatten(),
        edit: None,
    }
}

fn locate(
    sources: &Sources,
    file: &str,
    line: u32,
    id: Option<&str>,
) -> (Location, Option<String>) {
    let (defined_at, source) = id.and_then(|id| sources.definition(file, line, id)).unzip();
    (
        Location {
            file: file.into(),
            line: defined_at.unwrap_or(line),
        },
        source,
    )
}

/// A test's id, file, line, result and reason.
type Row<'a> = (
    &'a String,
    &'a String,
    u32,
    (Tone, &'static str),
    &'a String,
);

fn tests(report: &Report, sources: &Sources) -> Vec<TestView> {
    let judged = report
        .tests
        .iter()
        .map(|test| (&test.id, &test.file, test.line, result(test), &test.reason));
    let skipped = report.skipped.iter().map(|it| {
        (
            &it.id,
            &it.file,
            it.line,
            (Tone::Plain, TestView::SKIPPED),
            &it.reason,
        )
    });
    let alike = fold(judged.chain(skipped), |&(id, _, _, result, _)| {
        (function_of(id), result)
    });
    let test = |rows: Vec<Row>| {
        let (id, file, line, (tone, result), reason) = rows[0];
        let name = if rows.len() > 1 {
            format!("{}[…]", name(function_of(id)))
        } else {
            clip(name(id), 120).into()
        };
        let (place, source) = locate(sources, file, line, Some(id));
        TestView {
            place,
            is_in_source: source.is_some(),
            name,
            rows: rows.len(),
            tone,
            result,
            reason: reason.clone(),
        }
    };
    let mut tests: Vec<_> = alike.into_iter().map(test).collect();
    tests.sort_by(|a, b| {
        (&a.place.file, a.tone, a.place.line).cmp(&(&b.place.file, b.tone, b.place.line))
    });
    tests
}

/// A test's id without its file.
pub fn name(id: &str) -> &str {
    id.split_once("::").map_or(id, |(_, name)| name)
}

/// Items with the same key go together if they are many, and otherwise each stays alone.
fn fold<T, K: Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(item);
    }
    let split = |group: Vec<T>| match group.len() > MOST_ROWS {
        true => vec![group],
        false => group.into_iter().map(|item| vec![item]).collect(),
    };
    groups.into_iter().flat_map(split).collect()
}
