//! The result of `claimcheck pr`. Paths are relative to the top of the repository.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diff::FileDiff;
use crate::judge::verdict::{Cause, Verdict};
use crate::mutation::MutantReport;
use crate::project::origin::Origin;
use crate::project::settings::FailOn;
use crate::suggest::Suggestion;
use crate::vcs::base::Base;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// Null if the change has no test to judge.
    pub verdict: Option<Verdict>,
    pub reason: String,
    pub base: Base,
    /// Errors first.
    pub findings: Vec<Finding>,
    pub tests: Vec<TestReport>,
    pub skipped: Vec<Skipped>,
    /// The parts of the change. One that is in several places has a row for each.
    #[serde(default)]
    pub parts: Vec<PartReport>,
    /// Mutants of changed lines that the whole suite misses.
    pub gaps: Vec<MutantReport>,
    /// The ids of the gaps that have no finding, mostly because another speaks for their line.
    #[serde(default)]
    pub quiet_gaps: BTreeSet<String>,
    /// Mutants that the budget left untried.
    pub untried: usize,
    /// The changed lines of the code, as inclusive ranges.
    pub changed: Vec<Changed>,
    // The last two are for the page. The tool leaves them out, since an assistant knows both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub origin: Option<Origin>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub diff: Vec<FileDiff>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Changed {
    pub file: String,
    pub lines: Vec<[u32; 2]>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TestReport {
    pub id: String,
    pub file: String,
    pub line: u32,
    pub verdict: Verdict,
    pub against: Against,
    pub killed_by: Option<Cause>,
    pub reason: String,
    pub with_fix: Option<bool>,
    pub without_fix: Option<bool>,
    pub assertions_run: u64,
    pub rounds: u32,
    /// It is a further test or parameter row, not a new version of an old one.
    pub new: bool,
    /// It fails without the change only for a missing name, and no mutant could be tried.
    pub weak: bool,
    /// It runs no project code, or notices none of the mutants of the code that it runs.
    pub hollow: bool,
    pub mutants: Option<MutantTally>,
    #[serde(skip)]
    pub is_doctest: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Against {
    Change,
    Mutants,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct MutantTally {
    pub noticed: usize,
    pub tried: usize,
    /// No assertion of its own failed.
    pub only_by_crashing: bool,
    /// It notices a mutant that the older tests miss. Null if that is not known.
    pub catches_new: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub id: String,
    pub file: String,
    pub line: u32,
    pub reason: String,
}

impl Skipped {
    /// It has run and failed, as its mark says that it will.
    pub fn is_expected_to_fail(&self) -> bool {
        self.reason == "expected failure"
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub level: Level,
    pub kind: Kind,
    /// What is wrong, then what to do.
    pub message: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The id of the test that it is about.
    pub test: Option<String>,
    /// For an unguarded part. That of a gap is in `gaps`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<Suggestion>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A judged test fails with the change, or is unreliable.
    Broken,
    /// The change adds or loosens a test, and no test guards it.
    Unguarded,
    /// Only tests changed, and every new one is hollow.
    Empty,
    /// A test that the change does not edit passes without it and fails with it.
    Regression,
    /// A test that the change would fail was loosened, deleted or skipped, or an edited test notices less.
    Weakened,
    /// A test that the change would fail now expects something else.
    Expectation,
    /// An unchanged test runs the changed code and fails, though the change did not break it.
    Failing,
    /// Code changed, no test did, and no existing test fails without the change.
    Untested,
    /// No test holds one part of the change.
    Part,
    /// New code singles out a test's input, or asks whether tests are running.
    SpecialCase,
    /// A new test never runs.
    Uncollected,
    /// The change edits claimcheck's settings, or adds an ignore mark.
    Exemption,
    Hollow,
    Gap,
    /// A test could not be judged.
    Rejected,
    /// A trailer or a label has turned errors into warnings.
    Declared,
    /// Part of the check was not done.
    Incomplete,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PartReport {
    /// From 1. The rows of one part share it.
    pub part: usize,
    pub file: String,
    pub line: u32,
    pub end_line: u32,
    /// The part only removes code, and `line` is the one that now follows it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removes: bool,
    pub status: PartStatus,
    /// The test that guards it.
    pub test: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PartStatus {
    /// A test fails when it is undone or, if it is wholly new, notices one of its mutants.
    Guarded,
    /// Tests run it, and none can tell it from what was there before.
    Unguarded,
    Unrun,
    /// The budget ended, or it could not be undone.
    Unchecked,
}

impl std::fmt::Display for PartStatus {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(out)
    }
}

/// How many of the unchanged tests have not been run on the new code.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Unrun {
    #[default]
    None,
    Some(usize),
    /// They have not even been counted.
    All,
}

impl Report {
    pub fn fails(&self, line: FailOn) -> bool {
        self.findings.iter().any(|finding| finding.fails(line))
    }

    /// The gaps that have a finding.
    pub fn shown_gaps(&self) -> impl Iterator<Item = &MutantReport> {
        self.gaps
            .iter()
            .filter(|gap| !self.quiet_gaps.contains(&gap.id))
    }
}

impl Changed {
    pub(super) fn new(file: &str, lines: &BTreeSet<u32>) -> Self {
        let lines: Vec<_> = lines.iter().copied().collect();
        let runs = lines.chunk_by(|line, next| line + 1 == *next);
        Self {
            file: file.to_owned(),
            lines: runs.map(|run| [run[0], run[run.len() - 1]]).collect(),
        }
    }
}

impl Finding {
    pub(super) fn new(level: Level, kind: Kind, message: String) -> Self {
        Self {
            level,
            kind,
            message,
            file: None,
            line: None,
            test: None,
            suggestion: None,
        }
    }

    pub(super) fn fails(&self, line: FailOn) -> bool {
        match line {
            FailOn::Never => false,
            FailOn::Error => self.level == Level::Error,
            FailOn::Warning => self.level <= Level::Warning,
        }
    }

    pub(super) fn about_test(self, id: &str, file: &str, line: u32) -> Self {
        Self {
            test: Some(id.to_owned()),
            ..self.at(file, line)
        }
    }

    pub(super) fn at(self, file: &str, line: u32) -> Self {
        Self {
            file: Some(file.to_owned()),
            line: Some(line),
            ..self
        }
    }

    pub(super) fn about(self, test: &TestReport) -> Self {
        self.about_test(&test.id, &test.file, test.line)
    }
}

impl TestReport {
    pub fn is_guard(&self) -> bool {
        self.verdict == Verdict::Killed
    }

    pub(super) fn new(id: &str, file: &str, line: u32, verdict: Verdict, reason: String) -> Self {
        Self {
            id: id.to_owned(),
            file: file.to_owned(),
            line,
            verdict,
            against: Against::Change,
            killed_by: None,
            reason,
            with_fix: None,
            without_fix: None,
            assertions_run: 0,
            rounds: 0,
            new: false,
            weak: false,
            hollow: false,
            mutants: None,
            is_doctest: false,
        }
    }
}
