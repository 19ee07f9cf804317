//! Puts each of a file's marks on its line.

use serde::Serialize;

use super::lines::{Change, Line};
use super::marks::{Label, Marks, Numbered};
use super::scopes::Scopes;
use crate::pr::report::{Kind, PartReport, PartStatus};
use crate::report::rule::Rule;
use crate::report::view::{FindingView, Stretch, TestView};

/// A removal's place is the next statement, which blank lines may part from the removed lines.
const REMOVAL_REACH: u32 = 3;
/// The finding about a part comes after its last line, unless it has more lines than this.
const SHORT_PART: usize = 12;

#[derive(Serialize)]
pub struct Row<'a> {
    pub line: Line,
    /// The worst that is known of the line.
    state: Option<State>,
    /// Tests run it, and miss a fault in it.
    has_gap: bool,
    /// It is the `def` or `class` of something that has a change or a finding in it.
    pub is_heading: bool,
    /// Lines before it are missing from the page.
    pub follows_a_break: bool,
    pub labels: Vec<Label<'a>>,
    pub tests: Vec<Numbered<'a, TestView>>,
    pub findings: Vec<Numbered<'a, FindingView>>,
    pub unreached: Vec<&'a Stretch<'a>>,
    /// The function that its findings are in.
    pub scope: Option<String>,
    /// Its position among the page's rows that have findings, from 1.
    pub stop: Option<usize>,
}

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Unrun,
    Unguarded,
    Unchecked,
    Guarded,
}

impl From<PartStatus> for State {
    fn from(status: PartStatus) -> Self {
        match status {
            PartStatus::Unrun => Self::Unrun,
            PartStatus::Unguarded => Self::Unguarded,
            PartStatus::Unchecked => Self::Unchecked,
            PartStatus::Guarded => Self::Guarded,
        }
    }
}

impl Row<'_> {
    fn new(line: Line) -> Self {
        Self {
            line,
            state: None,
            has_gap: false,
            is_heading: false,
            follows_a_break: false,
            labels: Vec::new(),
            tests: Vec::new(),
            findings: Vec::new(),
            unreached: Vec::new(),
            scope: None,
            stop: None,
        }
    }

    pub fn has_findings(&self) -> bool {
        !(self.findings.is_empty() && self.unreached.is_empty())
    }

    /// Whether a reader should see it without asking.
    pub fn matters(&self) -> bool {
        self.line.change != Change::Kept
            || self.has_findings()
            || !self.labels.is_empty()
            || self.state == Some(State::Unrun)
    }

    fn worsen(&mut self, state: State) {
        self.state = Some(self.state.map_or(state, |known| known.min(state)));
    }
}

/// A file's rows, in order.
struct Rows<'a>(Vec<Row<'a>>);

pub fn of<'a>(lines: Vec<Line>, marks: Marks<'a>, scopes: &Scopes) -> Vec<Row<'a>> {
    let mut rows = Rows(lines.into_iter().map(Row::new).collect());
    let mut findings = marks.findings;
    for label in marks.parts {
        let is_about_it = |finding: &mut Numbered<'_, FindingView>| {
            let line = finding.it.place.as_ref().map(|place| place.line);
            finding.it.rule == Rule::Of(Kind::Part)
                && label.number.is_some()
                && label.place.status != PartStatus::Guarded
                && line == Some(label.place.line)
        };
        let finding = findings.extract_if(.., is_about_it).next();
        rows.mark_part(label, finding);
    }
    for finding in findings {
        rows.mark_finding(finding);
    }
    for stretch in marks.unreached {
        for mutant in &stretch.mutants {
            rows.at(mutant.line).worsen(State::Unrun);
        }
        rows.at(stretch.last).unreached.push(stretch);
    }
    for test in marks.tests {
        rows.at(test.it.place.line).tests.push(test);
    }
    for line in marks.noticed {
        if let Ok(index) = rows.find(line) {
            rows.0[index].worsen(State::Guarded);
        }
    }
    rows.mark_scopes(scopes);
    rows.mark_breaks();
    rows.0
}

impl<'a> Rows<'a> {
    /// The position of a line of today's file, or else where it belongs.
    fn find(&self, number: u32) -> Result<usize, usize> {
        let key = |row: &Row<'_>| (row.line.number, row.line.change != Change::Removed);
        self.0.binary_search_by_key(&(number, true), key)
    }

    /// Adds a blank row if the line's text is not known.
    fn position(&mut self, number: u32) -> usize {
        self.find(number).unwrap_or_else(|index| {
            self.0.insert(index, Row::new(Line::blank(number)));
            index
        })
    }

    fn at(&mut self, number: u32) -> &mut Row<'a> {
        let index = self.position(number);
        &mut self.0[index]
    }

    fn mark_finding(&mut self, finding: Numbered<'a, FindingView>) {
        let row = self.at(finding.it.place.as_ref().map_or(0, |place| place.line));
        if finding.it.rule == Rule::Uncovered {
            row.worsen(State::Unrun);
        } else if finding.it.edit.is_some() {
            row.has_gap = true;
        }
        row.findings.push(finding);
    }

    fn mark_part(&mut self, label: Label<'a>, finding: Option<Numbered<'a, FindingView>>) {
        let own = self.of_part(label.place);
        for &index in &own {
            self.0[index].worsen(label.place.status.into());
        }
        let (first, last) = match own[..] {
            [first, .., last] if own.len() <= SHORT_PART => (first, last),
            [first, ..] => (first, first),
            [] => {
                let only = self.position(label.place.line);
                (only, only)
            }
        };
        self.0[first].labels.push(label);
        self.0[last].findings.extend(finding);
    }

    /// The positions of the lines that a place of a part adds or, if it adds none, removes.
    fn of_part(&self, place: &PartReport) -> Vec<usize> {
        let within = |change: Change, first: u32, last: u32| -> Vec<usize> {
            let start = self.0.partition_point(|row| row.line.number < first);
            let rest = start..self.0.len();
            rest.take_while(|&index| self.0[index].line.number <= last)
                .filter(|&index| self.0[index].line.change == change)
                .collect()
        };
        let (first, last) = (place.line, place.end_line);
        let added = within(Change::Added, first, last);
        if !added.is_empty() && !place.removes {
            return added;
        }
        let removed = |by: u32| {
            let (first, last) = (first.saturating_sub(by), last.saturating_add(by));
            within(Change::Removed, first, last)
        };
        let mut nearest = (0..=REMOVAL_REACH).map(removed);
        nearest.find(|rows| !rows.is_empty()).unwrap_or(added)
    }

    fn mark_scopes(&mut self, scopes: &Scopes) {
        for index in 0..self.0.len() {
            let Line { change, number, .. } = self.0[index].line;
            if !self.0[index].matters() {
                continue;
            }
            // A removed line has the number of the next one, which may start another function.
            let is_removed = change == Change::Removed;
            for scope in scopes.around(number) {
                if is_removed && *scope.lines.start() == number {
                    continue;
                }
                self.0[index].scope = Some(scope.name.clone());
                if let Ok(heading) = self.find(scope.heading) {
                    self.0[heading].is_heading = true;
                }
            }
        }
    }

    fn mark_breaks(&mut self) {
        let mut next = 1;
        for row in &mut self.0 {
            row.follows_a_break = row.line.number > next;
            let is_in_file = row.line.change != Change::Removed;
            next = row.line.number.saturating_add(is_in_file.into());
        }
    }
}
