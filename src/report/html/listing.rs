//! The files of the page: which lines each has, and which of those are folded away.

use serde::Serialize;

use super::lines::{self, Change, Line};
use super::marks::{self, Marks};
use super::rows::{self, Row};
use super::scopes::Scopes;
use crate::pr::diff::{FileDiff, FileStatus, Omitted, is_python};
use crate::report::source::Sources;
use crate::report::{CheckResult, View};

/// Lines shown on each side of one that matters.
const CONTEXT: usize = 3;
const MOST_TEST_LINES: usize = 40;
/// A file with more changed lines than this and no remark, such as a lock file, starts closed.
const MOST_OPEN_LINES: usize = 200;

#[derive(Serialize)]
pub struct Listing<'a> {
    path: &'a str,
    status: Option<FileStatus>,
    added: usize,
    removed: usize,
    findings: usize,
    is_open: bool,
    /// Why some or all of its text is not shown.
    problem: Option<&'static str>,
    chunks: Vec<Chunk<'a>>,
}

#[derive(Serialize)]
struct Chunk<'a> {
    is_folded: bool,
    rows: Vec<Row<'a>>,
}

/// What can be shown of a file.
struct Text {
    lines: Vec<Line>,
    scopes: Scopes,
    problem: Option<&'static str>,
}

/// The page's files, and how many of their rows have findings.
#[derive(Serialize)]
pub struct Listings<'a> {
    files: Vec<Listing<'a>>,
    stops: usize,
}

/// A listing for each file that the result speaks of: the code, then the tests, then the rest.
pub fn of<'a>(result: CheckResult<'a>, view: &'a View, sources: &Sources) -> Listings<'a> {
    let mut files = Vec::from_iter(marks::by_file(result, view));
    files.sort_by_key(|(_, marks)| {
        let is_code = !(marks.parts.is_empty() && marks.changed.is_empty());
        (!is_code, marks.tests.is_empty())
    });
    let listing = |(path, marks)| listing(path, marks, sources);
    let mut files: Vec<_> = files.into_iter().map(listing).collect();
    let chunks = files.iter_mut().flat_map(|file| &mut file.chunks);
    let mut stops = 0;
    for row in chunks.flat_map(|chunk| &mut chunk.rows) {
        if row.has_findings() {
            stops += 1;
            row.stop = Some(stops);
        }
    }
    Listings { files, stops }
}

fn listing<'a>(path: &'a str, marks: Marks<'a>, sources: &Sources) -> Listing<'a> {
    let text = text(path, &marks, sources);
    let count = |change| text.lines.iter().filter(|it| it.change == change).count();
    let (added, removed) = (count(Change::Added), count(Change::Removed));
    let findings = marks.findings.len() + marks.unreached.len();
    let has_remarks = findings + marks.parts.len() + marks.tests.len() > 0;
    Listing {
        path,
        status: marks.diff.map(|diff| diff.status),
        added,
        removed,
        findings,
        is_open: has_remarks || added + removed <= MOST_OPEN_LINES,
        problem: text.problem,
        chunks: chunks(rows::of(text.lines, marks, &text.scopes), &text.scopes),
    }
}

fn text(path: &str, marks: &Marks<'_>, sources: &Sources) -> Text {
    let hunks = marks.diff.map_or(&[][..], |diff| &diff.hunks);
    let only_hunks = |problem| Text {
        lines: lines::of_hunks(hunks),
        scopes: Scopes::default(),
        problem,
    };
    if let Some(diff) = marks.diff
        && (!is_python(path)
            || diff.status == FileStatus::Deleted
            || diff.omitted == Some(Omitted::Private))
    {
        return only_hunks(why_no_diff(diff));
    }
    match sources.lines(path) {
        Some(source) if marks.fit(&source) && lines::fit(hunks, &source) => {
            let mut lines = lines::of_source(&source, hunks);
            if hunks.is_empty() {
                mark_as_added(&mut lines, marks.changed);
            }
            Text {
                lines,
                scopes: Scopes::of(&source),
                problem: marks.diff.and_then(why_no_diff),
            }
        }
        _ if !hunks.is_empty() => only_hunks(Some(
            "Only the diff is shown: the file cannot be read here, or has changed since the run.",
        )),
        Some(_) => only_hunks(Some(
            "The source is not shown: the file has changed since the run.",
        )),
        None => only_hunks(Some(
            "The source is not shown: it is not a Python file that can be read here.",
        )),
    }
}

fn why_no_diff(diff: &FileDiff) -> Option<&'static str> {
    Some(match diff.omitted {
        Some(Omitted::Binary) => "The diff is not shown: the file is not text.",
        Some(Omitted::Large) => "The diff is not shown: the file or the change is too large.",
        Some(Omitted::Private) => {
            "The diff is not shown, in case it holds a secret: the file is untracked, is named .env, or has a git filter."
        }
        None if !diff.hunks.is_empty() => return None,
        None if diff.status == FileStatus::Edited => "Only its mode or its line ends changed.",
        None => "The file is empty.",
    })
}

fn mark_as_added(lines: &mut [Line], ranges: &[[u32; 2]]) {
    for &[first, last] in ranges {
        let lines_before = first.saturating_sub(1) as usize;
        for line in lines.iter_mut().take(last as usize).skip(lines_before) {
            line.change = Change::Added;
        }
    }
}

/// Cuts a file into the runs of rows that are shown and those that are folded away.
fn chunks<'a>(rows: Vec<Row<'a>>, scopes: &Scopes) -> Vec<Chunk<'a>> {
    let is_shown = shown_rows(&rows, scopes);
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

/// For each row, whether it is near one that matters, heads such a row, or is part of a judged test.
fn shown_rows(rows: &[Row<'_>], scopes: &Scopes) -> Vec<bool> {
    let mut is_shown = vec![false; rows.len()];
    for (at, row) in rows.iter().enumerate() {
        is_shown[at] |= row.is_heading;
        if row.matters() {
            is_shown[at.saturating_sub(CONTEXT)..rows.len().min(at + CONTEXT + 1)].fill(true);
        }
        if !row.tests.is_empty() {
            let test = scopes.around(row.line.number).last();
            let last = test.map_or(row.line.number, |it| *it.lines.end());
            let body = rows[at..].iter().take_while(|it| it.line.number <= last);
            is_shown[at..][..body.take(MOST_TEST_LINES).count()].fill(true);
        }
    }
    is_shown
}
