//! The source files of the page, with each remark at its line.

use std::collections::BTreeMap;

use serde::Serialize;

use super::highlight::{self, Token};
use crate::mutation::{MutantReport, Status};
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

/// What a result says about one file.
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

type Files<'a> = BTreeMap<&'a str, Marks<'a>>;

/// A listing for each file that the result speaks of: the code first, then the tests.
pub fn of<'a>(result: CheckResult<'a>, view: &'a View, sources: &Sources) -> Vec<Listing<'a>> {
    let mut files = Files::new();
    mark_gaps(&mut files, view);
    for test in view.tests.iter().filter(|test| test.is_in_source) {
        let marks = files.entry(&test.place.file).or_default();
        marks.at(test.place.line, test.tone).tests.push(test);
    }
    match result {
        CheckResult::Pr { report, .. } => {
            for changed in &report.changed {
                files.entry(&changed.file).or_default().changed = &changed.lines;
            }
        }
        CheckResult::Mutation { report, .. } => mark_noticed(&mut files, &report.mutants),
    }
    let mut files: Vec<_> = files.into_iter().collect();
    files.sort_by_key(|(_, marks)| marks.has_tests());
    files
        .into_iter()
        .map(|(path, marks)| listing(path, marks, sources))
        .collect()
}

fn mark_gaps<'a>(files: &mut Files<'a>, view: &'a View) {
    for finding in &view.findings {
        if let (Some(place), Some(edit)) = (&finding.place, &finding.edit) {
            let marks = files.entry(&place.file).or_default();
            marks.at(place.line, Tone::Doubtful).gaps.push(finding);
            marks.edits.push(edit);
        }
    }
    for unreached in &view.unreached {
        let marks = files.entry(&unreached.file).or_default();
        for stretch in &unreached.stretches {
            let last_row = marks.at(stretch.last, Tone::Doubtful);
            last_row.unreached.push(stretch);
            for edit in &stretch.mutants {
                marks.at(edit.line, Tone::Doubtful);
                marks.edits.push(edit);
            }
        }
    }
}

/// A file with no gap is not listed, so this adds no file.
fn mark_noticed(files: &mut Files<'_>, mutants: &[MutantReport]) {
    for mutant in mutants {
        if matches!(mutant.status, Status::Killed | Status::Timeout)
            && let Some(marks) = files.get_mut(mutant.file.as_str())
        {
            marks.at(mutant.line, Tone::Good);
        }
    }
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
    fn has_tests(&self) -> bool {
        self.rows.values().any(|row| !row.tests.is_empty())
    }

    /// Whether a file with these lines is still the one that was checked.
    fn fit(&self, lines: &[String]) -> bool {
        // A removal at the end of a file is marked on the line after it.
        let is_inside = |&[_, last]: &[u32; 2]| last as usize <= lines.len() + 1;
        self.edits.iter().all(|edit| edit.fits(lines)) && self.changed.iter().all(is_inside)
    }
}

impl Row<'_> {
    fn has_remark(&self) -> bool {
        !(self.tests.is_empty() && self.gaps.is_empty() && self.unreached.is_empty())
    }
}

/// Cuts a file into the runs of lines that are shown and those that are folded away.
fn chunks<'a>(marks: Marks<'a>, lines: &[String]) -> Vec<Chunk<'a>> {
    let rows = rows(marks, lines);
    let is_shown = shown_lines(&rows, lines);
    let mut rows = rows.into_iter();
    let mut chunks = Vec::new();
    for run in is_shown.chunk_by(|a, b| a == b) {
        chunks.push(Chunk {
            is_folded: !run[0] && run.len() > CONTEXT,
            rows: rows.by_ref().take(run.len()).collect(),
        });
    }
    chunks
}

/// A row for every line of the file.
fn rows<'a>(mut marks: Marks<'a>, lines: &[String]) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for (number, tokens) in (1..).zip(highlight::python(lines)).take(lines.len()) {
        let marked = marks.rows.remove(&number).unwrap_or_default();
        rows.push(Row {
            number,
            tokens,
            ..marked
        });
    }
    for &[first, last] in marks.changed {
        let lines_before = first.saturating_sub(1) as usize;
        for row in rows.iter_mut().take(last as usize).skip(lines_before) {
            row.is_changed = true;
        }
    }
    rows
}

/// For each line, whether it is part of a judged test, or near a change or a gap.
fn shown_lines(rows: &[Row<'_>], lines: &[String]) -> Vec<bool> {
    let mut is_shown = vec![false; rows.len()];
    for (at, row) in rows.iter().enumerate() {
        if !row.tests.is_empty() {
            is_shown[at..][..function_length(&lines[at..])].fill(true);
        } else if row.is_changed || row.tone <= Tone::Doubtful {
            is_shown[at.saturating_sub(CONTEXT)..lines.len().min(at + CONTEXT + 1)].fill(true);
        }
    }
    is_shown
}

/// The number of lines in the function whose `def` is the first of `lines`.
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
