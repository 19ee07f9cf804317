//! The source files of the page, with each remark at its line.

use std::collections::BTreeMap;

use serde::Serialize;

use super::highlight::{self, Token};
use crate::mutation::Status;
use crate::report::edit::Edit;
use crate::report::source::Sources;
use crate::report::view::{FindingView, Stretch, TestView, Tone};
use crate::report::{CheckResult, View};

/// Lines shown on each side of one that matters.
const CONTEXT: usize = 3;
const MOST_TEST_LINES: usize = 40;

#[derive(Serialize)]
pub struct Listing<'a> {
    path: &'a str,
    /// Why the source is not shown.
    problem: Option<&'static str>,
    chunks: Vec<Chunk<'a>>,
}

#[derive(Serialize)]
struct Chunk<'a> {
    is_folded: bool,
    rows: Vec<Row<'a>>,
}

#[derive(Default, Serialize)]
struct Row<'a> {
    number: u32,
    tokens: Vec<Token>,
    is_changed: bool,
    /// The worst that is known of the line.
    tone: Tone,
    tests: Vec<&'a TestView>,
    gaps: Vec<&'a FindingView>,
    unreached: Vec<&'a Stretch>,
}

#[derive(Default)]
struct Marks<'a> {
    rows: BTreeMap<u32, Row<'a>>,
    changed: &'a [[u32; 2]],
    edits: Vec<&'a Edit>,
}

impl<'a> Marks<'a> {
    fn at(&mut self, number: u32, tone: Tone) -> &mut Row<'a> {
        let row = self.rows.entry(number).or_insert_with(|| Row {
            number,
            ..Row::default()
        });
        row.tone = row.tone.min(tone);
        row
    }
}

/// The code, then the tests.
pub fn of<'a>(result: CheckResult<'a>, view: &'a View, sources: &Sources) -> Vec<Listing<'a>> {
    let mut files: BTreeMap<&str, Marks> = BTreeMap::new();
    for finding in &view.findings {
        if let Some((place, edit)) = finding.place.as_ref().zip(finding.edit.as_ref()) {
            let marks = files.entry(&place.file).or_default();
            marks.at(place.line, Tone::Doubtful).gaps.push(finding);
            marks.edits.push(edit);
        }
    }
    for unreached in &view.unreached {
        let marks = files.entry(&unreached.file).or_default();
        for stretch in &unreached.stretches {
            marks
                .at(stretch.last, Tone::Doubtful)
                .unreached
                .push(stretch);
            for edit in &stretch.mutants {
                marks.at(edit.line, Tone::Doubtful);
                marks.edits.push(edit);
            }
        }
    }
    for test in view.tests.iter().filter(|test| test.is_in_source) {
        files
            .entry(&test.place.file)
            .or_default()
            .at(test.place.line, test.tone)
            .tests
            .push(test);
    }
    match result {
        CheckResult::Pr { report, .. } => {
            report
                .changed
                .iter()
                .for_each(|it| files.entry(&it.file).or_default().changed = &it.lines);
        }
        CheckResult::Mutation { report, .. } => {
            for mutant in report
                .mutants
                .iter()
                .filter(|it| matches!(it.status, Status::Killed | Status::Timeout))
            {
                files
                    .entry(&mutant.file)
                    .and_modify(|marks| _ = marks.at(mutant.line, Tone::Good));
            }
        }
    }
    let mut files: Vec<_> = files.into_iter().collect();
    files.sort_by_key(|(_, marks)| marks.rows.values().any(|row| !row.tests.is_empty()));
    files
        .into_iter()
        .map(|(path, marks)| listing(path, marks, sources))
        .collect()
}

fn listing<'a>(path: &'a str, marks: Marks<'a>, sources: &Sources) -> Listing<'a> {
    let problem = match sources.lines(path) {
        None => "The source is not shown: it is not a Python file that can be read here.",
        Some(lines) if marks.fit(&lines) => {
            return Listing {
                path,
                problem: None,
                chunks: chunks(marks, &lines),
            };
        }
        Some(_) => "The source is not shown: the file has changed since the run.",
    };
    let rows = marks.rows.into_values().filter(Row::has_remark).collect();
    Listing {
        path,
        problem: Some(problem),
        chunks: vec![Chunk {
            is_folded: false,
            rows,
        }],
    }
}

impl Marks<'_> {
    fn fit(&self, lines: &[String]) -> bool {
        // A removal at the end of a file is marked on the line after it.
        self.edits.iter().all(|edit| edit.fits(lines))
            && self
                .changed
                .iter()
                .all(|it| it[1] as usize <= lines.len() + 1)
    }
}

impl Row<'_> {
    fn has_remark(&self) -> bool {
        !(self.tests.is_empty() && self.gaps.is_empty() && self.unreached.is_empty())
    }
}

fn chunks<'a>(mut marks: Marks<'a>, lines: &[String]) -> Vec<Chunk<'a>> {
    let row = |(number, tokens)| Row {
        number,
        tokens,
        ..marks.rows.remove(&number).unwrap_or_default()
    };
    let mut rows: Vec<_> = (1..)
        .zip(highlight::python(lines))
        .take(lines.len())
        .map(row)
        .collect();
    for &[first, last] in marks.changed {
        rows.iter_mut()
            .take(last as usize)
            .skip(first.saturating_sub(1) as usize)
            .for_each(|row| row.is_changed = true);
    }
    let mut is_shown = vec![false; rows.len()];
    for (at, row) in rows.iter().enumerate() {
        if !row.tests.is_empty() {
            is_shown[at..][..function_length(&lines[at..])].fill(true);
        } else if row.is_changed || row.tone <= Tone::Doubtful {
            is_shown[at.saturating_sub(CONTEXT)..lines.len().min(at + CONTEXT + 1)].fill(true);
        }
    }
    let mut rows = rows.into_iter();
    let chunk = |run: &[bool]| Chunk {
        is_folded: !run[0] && run.len() > CONTEXT,
        rows: rows.by_ref().take(run.len()).collect(),
    };
    is_shown.chunk_by(|a, b| a == b).map(chunk).collect()
}

/// Of the function whose `def` is the first of `lines`.
fn function_length(lines: &[String]) -> usize {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_within = |line: &&String| {
        line.trim().is_empty() || indent(line) > indent(&lines[0]) || line.trim().starts_with(')')
    };
    let body: Vec<_> = lines[1..]
        .iter()
        .take(MOST_TEST_LINES)
        .take_while(is_within)
        .collect();
    body.iter()
        .rposition(|line| !line.trim().is_empty())
        .map_or(1, |last| last + 2)
}
