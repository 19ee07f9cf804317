//! A result in words, the same for every format. Its text is untrusted, and each format escapes it.

use std::fmt;

use serde::{Serialize, Serializer};

use super::edit::Edit;
use super::rule::Rule;
use crate::common::text::count;
use crate::mutation::report::{MutantReport, Summary};
use crate::pr::report::Level;
use crate::project::origin::Origin;
use crate::suggest::Suggestion;

#[derive(Default, Serialize)]
pub struct View<'a> {
    pub command: &'static str,
    pub origin: Option<Origin>,
    /// Nothing could be judged, so that a lack of findings means nothing.
    pub could_not_run: bool,
    pub tone: Tone,
    pub headline: String,
    pub summary: String,
    /// What was checked: the base, or the shard.
    pub scope: Option<String>,
    /// Where the change starts, for a format in which every finding needs a place.
    pub start: Option<Location>,
    /// The gravest first.
    pub findings: Vec<FindingView>,
    pub unreached: Vec<Unreached<'a>>,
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
    pub rule: Rule,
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
pub struct Unreached<'a> {
    pub file: String,
    pub stretches: Vec<Stretch<'a>>,
}

#[derive(Serialize)]
pub struct Stretch<'a> {
    pub first: u32,
    pub last: u32,
    /// There may be tens of thousands, and only the page shows their edits.
    #[serde(serialize_with = "as_edits")]
    pub mutants: Vec<&'a MutantReport>,
}

fn as_edits<S: Serializer>(mutants: &[&MutantReport], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(mutants.iter().copied().map(Edit::of))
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

impl FindingView {
    /// All that it says, apart from its title and place, for a format with no markup.
    pub fn in_plain_text(&self) -> String {
        let mut parts = vec![self.message.clone()];
        parts.extend(self.test.iter().map(|name| format!("Test {name}")));
        if let Some(edit) = &self.edit {
            parts.push(format!("{}\nMutant {}", edit.diff(), edit.id));
        }
        parts.extend(self.suggestion.as_ref().map(suggestion_in_plain_text));
        parts.join("\n")
    }
}

pub fn suggestion_in_plain_text(suggestion: &Suggestion) -> String {
    let code = suggestion.code.trim_end();
    format!("{}\n\n{code}", suggestion.introduction())
}

impl TestView {
    pub const SKIPPED: &str = "was skipped";
}

impl Unreached<'_> {
    pub const TITLE: &'static str = "No test runs these lines";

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

impl Stretch<'_> {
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
