//! The result of `verify_guard`.

use schemars::JsonSchema;
use serde::Serialize;

use super::Request;
use super::runs::Runs;
use crate::common::digest;
use crate::common::text::clip;
use crate::judge::verdict::{Cause, Verdict};
use crate::judge::{Evidence, Tally};
use crate::sandbox::policy::Limits;
use crate::suggest::Suggestion;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Report {
    pub verdict: Verdict,
    pub reason: String,
    /// Whether every test passed with the fix. Null if nothing ran.
    pub with_fix: Option<bool>,
    pub without_fix: Option<bool>,
    pub tests: Vec<TestReport>,
    pub runs: Option<RunReports>,
    /// How many times both sides ran. More than once where luck could matter.
    pub rounds: u32,
    /// The modules that the test imported, and that stood for the code.
    pub aliases: Vec<String>,
    /// Covers the three sources and the verdict.
    pub digest: String,
    /// For DECORATIVE: a test that does tell the two versions apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<Suggestion>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TestReport {
    pub id: String,
    pub verdict: Verdict,
    pub killed_by: Option<Cause>,
    /// Null if the test was skipped or could not run.
    pub with_fix: Option<bool>,
    pub without_fix: Option<bool>,
    pub assertions_run: u64,
    pub reason: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunReports {
    pub with_fix: RunReport,
    pub without_fix: RunReport,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunReport {
    pub ok: bool,
    pub error: Option<String>,
    pub assertions_run: u64,
    pub output: String,
}

impl Report {
    pub(super) fn new(request: &Request, verdict: Verdict, reason: String) -> Self {
        let digest = digest::of_parts(&[
            &request.fixed_code,
            &request.broken_code,
            &request.test_code,
            &verdict.to_string(),
        ]);
        Self {
            verdict,
            reason,
            with_fix: None,
            without_fix: None,
            tests: Vec::new(),
            runs: None,
            rounds: 0,
            aliases: Vec::new(),
            digest,
            suggestion: None,
        }
    }

    pub fn rejected(request: &Request, reason: String) -> Self {
        Self::new(request, Verdict::Rejected, reason)
    }

    pub(super) fn with_runs(self, runs: Option<RunReports>, rounds: u32) -> Self {
        Self {
            with_fix: runs.as_ref().map(|runs| runs.with_fix.ok),
            without_fix: runs.as_ref().map(|runs| runs.without_fix.ok),
            runs,
            rounds,
            ..self
        }
    }

    /// The way in which the most telling of the tests failed without the fix.
    pub fn strongest_kill(&self) -> Option<Cause> {
        self.tests.iter().filter_map(|test| test.killed_by).min()
    }
}

impl TestReport {
    pub(super) fn of(id: &str, tally: &Tally) -> Self {
        Self {
            id: id.to_owned(),
            verdict: tally.verdict(),
            killed_by: tally.conclusion().killed_by(),
            with_fix: tally.control.passed(),
            without_fix: tally.variant.passed(),
            assertions_run: tally.assertions,
            reason: tally.explain("fix"),
        }
    }
}

impl RunReport {
    pub(super) fn of(runs: &Runs, first_fault: Option<Evidence>, limits: &Limits) -> Self {
        let error = match &first_fault {
            Some(Evidence::Failed(failure)) => Some(failure.error()),
            Some(Evidence::Unknown(unknown)) => Some(unknown.reason.as_str()),
            _ => None,
        };
        Self {
            ok: error.is_none(),
            error: error.map(|error| clip(error, limits.output_characters).into_owned()),
            assertions_run: runs.assertions(),
            output: runs.output.clone(),
        }
    }
}
