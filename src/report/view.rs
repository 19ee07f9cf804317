//! A result in words, the same for every format. Its text is untrusted, and each format escapes it.

use std::fmt;

use serde::Serialize;

use super::edit::Edit;
use crate::common::text::count;
use crate::mutation::report::Summary;
use crate::pr::report::Level;
use crate::suggest::Suggestion;

#[derive(Default, Serialize)]
pub struct View {
    pub command: &'static str,
    pub tone: Tone,
    pub headline: String,
    pub summary: String,
    /// What was checked: the base, or the shard.
    pub scope: Option<String>,
    /// The gravest first.
    pub findings: Vec<FindingView>,
    pub unreached: Vec<Unreached>,
    pub notes: Vec<String>,
    pub parts: Vec<PartView>,
    pub tests: Vec<TestView>,
    pub scores: Vec<FileScore>,
    /// What became of the claim.
    pub memory: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Bad,
    Doubtful,
    Good,
    #[default]
    Plain,
}

#[derive(Clone, Serialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

#[derive(Serialize)]
pub struct FindingView {
    pub level: Level,
    pub title: &'static str,
    pub message: String,
    pub place: Option<Location>,
    /// The name of the test that it is about.
    pub test: Option<String>,
    /// The line at `place`, if the file still has it.
    pub source: Option<String>,
    pub edit: Option<Edit>,
    /// Shown after its [`Suggestion::introduction`].
    pub suggestion: Option<Suggestion>,
}

/// The mutants of one file that no test runs, where there are too many for a finding each.
#[derive(Serialize)]
pub struct Unreached {
    pub file: String,
    pub stretches: Vec<Stretch>,
}

#[derive(Serialize)]
pub struct Stretch {
    pub first: u32,
    pub last: u32,
    pub mutants: Vec<Edit>,
}

/// A part of the change.
#[derive(Serialize)]
pub struct PartView {
    /// Its first place.
    pub place: Location,
    /// Such as "shop.py:4-6 and 1 more place".
    pub extent: String,
    pub tone: Tone,
    pub status: String,
    /// The name of the test that guards it.
    pub guard: Option<String>,
}

/// A test, or those of its parameter rows that had the same result.
#[derive(Serialize)]
pub struct TestView {
    pub place: Location,
    /// Its `def` is at `place` in the file as it is now.
    pub is_in_source: bool,
    pub name: String,
    pub rows: usize,
    pub tone: Tone,
    pub result: &'static str,
    pub reason: String,
}

#[derive(Serialize)]
pub struct FileScore {
    pub file: String,
    pub summary: Summary,
    pub score: Option<f64>,
}

impl From<Level> for Tone {
    fn from(level: Level) -> Self {
        match level {
            Level::Error => Self::Bad,
            Level::Warning => Self::Doubtful,
            Level::Note => Self::Plain,
        }
    }
}

pub fn level_name(level: Level) -> &'static str {
    match level {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Note => "note",
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

impl TestView {
    pub const SKIPPED: &str = "was skipped";
}

impl Unreached {
    pub const TITLE: &str = "No test runs these lines";

    /// "lines 3-9, 14 (12 mutants)"
    pub fn extent(&self) -> String {
        let mut ranges: Vec<_> = self.stretches.iter().map(Stretch::range).collect();
        ranges.dedup();
        let ranges = ranges.join(", ");
        let noun = if ranges.contains([',', '-']) {
            "lines"
        } else {
            "line"
        };
        let mutants = self.stretches.iter().map(|it| it.mutants.len()).sum();
        format!("{noun} {ranges} ({})", count(mutants, "mutant"))
    }
}

impl Stretch {
    /// "3-9", or "14".
    fn range(&self) -> String {
        let Self { first, last, .. } = self;
        if first == last {
            first.to_string()
        } else {
            format!("{first}-{last}")
        }
    }
}

impl FileScore {
    /// "87.5%", or "-" if no mutant was tried.
    pub fn percentage(&self) -> String {
        self.score
            .map_or("-".into(), |score| format!("{score:.1}%"))
    }

    /// The columns of a table: noticed, survived, uncovered and untried.
    pub fn counts(&self) -> [usize; 4] {
        let summary = &self.summary;
        [
            summary.noticed(),
            summary.survived,
            summary.uncovered,
            summary.untried,
        ]
    }
}
