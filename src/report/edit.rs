//! A mutant as a small diff.

use std::ops::Range;

use serde::Serialize;

use super::source::{Region, Sources};
use crate::common::text::{brief, count};
use crate::mutation::MutantReport;

const MOST_LINES: usize = 6;
/// How many characters of a line are compared with the source. A report clips a long line, but
/// always keeps more than this of its start.
const OPENING: usize = 500;

#[derive(Serialize)]
pub struct Edit {
    pub id: String,
    pub line: u32,
    /// Short enough for a list.
    pub from: String,
    pub to: String,
    pub lines: Vec<Line>,
    /// How its first line starts.
    #[serde(skip)]
    opening: String,
    /// What it replaces in the file.
    #[serde(skip)]
    bytes: Range<usize>,
}

/// `marked` is the part that the mutant changes.
#[derive(Serialize)]
pub struct Line {
    pub sign: char,
    pub head: String,
    pub marked: String,
    pub tail: String,
}

/// Source text, cut around the part that a mutant changes.
struct Marked<'a> {
    head: &'a str,
    marked: &'a str,
    tail: &'a str,
}

impl<'a> Marked<'a> {
    fn nothing_in(head: &'a str) -> Self {
        Self {
            head,
            marked: "",
            tail: "",
        }
    }

    /// Finds the `from` in `before` which, if it is replaced by `to`, gives `after`.
    fn find(before: &'a str, after: &str, from: &'a str, to: &str) -> Option<Self> {
        for (at, _) in before.char_indices() {
            let (head, rest) = before.split_at(at);
            if let Some(tail) = rest.strip_prefix(from)
                && let Some(rest) = after.strip_prefix(head)
                && rest.strip_suffix(tail) == Some(to)
            {
                return Some(Self {
                    head,
                    marked: from,
                    tail,
                });
            }
        }
        None
    }
}

impl Edit {
    pub fn of(mutant: &MutantReport) -> Self {
        let (before, after) = (mutant.before.as_str(), mutant.after.as_str());
        let (from, to) = (mutant.from.replace('\r', ""), mutant.to.replace('\r', ""));
        let (new, old) = match Marked::find(before, after, &from, &to) {
            Some(old) => (Marked { marked: &to, ..old }, old),
            // A very long line is clipped in the report, and then nothing in it is marked.
            None => (Marked::nothing_in(after), Marked::nothing_in(before)),
        };
        let indent = &before[..before.len() - before.trim_start_matches([' ', '\t']).len()];
        let mut lines = diff_lines('-', old, indent);
        lines.extend(diff_lines('+', new, indent));
        lines.shrink_to_fit();
        let first_line = before.split('\n').next().unwrap_or_default();
        Self {
            id: mutant.id.clone(),
            line: mutant.line,
            from: brief(&from, 60),
            to: brief(&to, 60),
            lines,
            opening: first_line.chars().take(OPENING).collect(),
            bytes: mutant.start..mutant.end,
        }
    }

    /// Whether a file with these lines is still as it was when the mutant was made.
    pub fn fits(&self, source: &[String]) -> bool {
        let line = (self.line as usize)
            .checked_sub(1)
            .and_then(|at| source.get(at));
        line.is_some_and(|line| line.chars().take(OPENING).eq(self.opening.chars()))
    }

    /// What it replaces in `file`, if that is at hand and has not changed.
    pub fn region(&self, file: &str, sources: &Sources) -> Option<Region> {
        let region = sources.region(file, &self.bytes)?;
        (region.start.line == self.line && self.fits(&sources.lines(file)?)).then_some(region)
    }

    pub fn diff(&self) -> String {
        let text = |line: &Line| format!("{} {}{}{}", line.sign, line.head, line.marked, line.tail);
        self.lines.iter().map(text).collect::<Vec<_>>().join("\n")
    }
}

/// The old or the new half of a diff, without the common `indent`.
fn diff_lines(sign: char, text: Marked<'_>, indent: &str) -> Vec<Line> {
    let Marked { head, marked, tail } = text;
    let dedent = |text: &str| text.strip_prefix(indent).unwrap_or(text).to_owned();
    let line = |head, marked| Line {
        sign,
        head,
        marked,
        tail: String::new(),
    };
    let mut parts = marked.trim_end_matches(['\\', '\n', ' ']).split('\n');
    let mut lines = vec![line(dedent(head), parts.next().unwrap_or_default().into())];
    lines.extend(parts.map(|part| line(String::new(), dedent(part))));
    if let Some(last) = lines.last_mut() {
        last.tail = tail.into();
    }
    if lines.len() > MOST_LINES {
        let rest = lines.split_off(MOST_LINES - 1).len();
        lines.push(line(
            format!("… {}", count(rest, "more line")),
            String::new(),
        ));
    }
    lines
}
