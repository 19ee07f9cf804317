//! The result of `verify_guard`.

use schemars::JsonSchema;
use serde::Serialize;

use super::Request;
use super::side::Side;
use crate::common::digest;
use crate::common::text::clip;
use crate::judge::verdict::{Cause, Outcome, Verdict};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Report {
    pub verdict: Verdict,
    pub reason: String,
    /// Whether every test passed with the fix. Null if nothing ran.
    pub with_fix: Option<bool>,
    pub without_fix: Option<bool>,
    pub tests: Vec<TestReport>,
    pub runs: Option<Runs>,
    /// How many times both sides ran. More than once where luck could matter.
    pub rounds: u32,
    /// The modules that the test imported, and that stood for the code.
    pub aliases: Vec<String>,
    /// Covers the three sources and the verdict.
    pub digest: String,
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
pub struct Runs {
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
        }
    }

    pub fn rejected(request: &Request, reason: String) -> Self {
        Self::new(request, Verdict::Rejected, reason)
    }

    pub(super) fn with_runs(self, runs: Runs, rounds: u32) -> Self {
        Self {
            with_fix: Some(runs.with_fix.ok),
            without_fix: Some(runs.without_fix.ok),
            runs: Some(runs),
            rounds,
            ..self
        }
    }
}

impl RunReport {
    pub(super) fn of(side: &Side<'_>) -> Self {
        let error = side.first_fault().map(|(_, outcome)| match outcome {
            Outcome::Failed(failure) => failure.error,
            Outcome::Void(why) | Outcome::Skipped(why) => {
                clip(&why, side.limits.output_characters).into_owned()
            }
            Outcome::Passed => String::new(),
        });
        let assertions_run = side.tests.iter().map(|test| test.assertions).sum();
        Self {
            ok: error.is_none(),
            error,
            assertions_run,
            output: side.output.clone(),
        }
    }
}
