//! The tools that check a claim.

use super::tool::{Call, Effect, Tool};
use crate::common::error::Result;
use crate::digest;
use crate::proof::{self, SnippetReport, SnippetRequest};
use crate::shape;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "verify_guard",
            Effect::Adds,
            "Use this before saying that a Python bug is fixed or that a test covers it. Runs the test with and without \
             the fix, in a sandbox. KILLED: it passes with the fix and fails without, so it is a real guard. DECORATIVE: \
             it passes both ways. BROKEN_TEST: it fails with the fix or is unreliable. NO_ASSERTIONS: it checks nothing. \
             REJECTED: no experiment was possible. Sources must be self-contained, with no files, processes or network. \
             Give claim and entity to remember what a KILLED verdict proves.",
            verify_guard,
        )
        .running_code(),
        Tool::new(
            "find_gaps",
            Effect::ReadOnly,
            "Use this to learn which test to write next, when there is working Python code but no broken version. Makes \
             small faults in the code, runs the tests on each in a sandbox, and lists those that no test notices. \
             Pass over any that changes no behaviour, since no test can notice it.",
            |call: Call, request| async move { call.services.guard.find_gaps(&request).await },
        )
        .running_code(),
        Tool::new(
            "check_claim_shape",
            Effect::ReadOnly,
            "Use this when unsure whether a claim about code can be tested. Says what kind of claim it is and, if an \
             experiment can settle it, which tool to call.",
            |_, request| async { shape::check(request) },
        ),
        Tool::new(
            "evidence_digest",
            Effect::ReadOnly,
            "Use this to record a measurement so that a later change to it shows. Returns the SHA-256 of the label, a NUL \
             and the measurement, and compares it with `expected` if that is given.",
            |_, request| async { digest::evidence(request) },
        ),
    ]
}

async fn verify_guard(call: Call, request: SnippetRequest) -> Result<SnippetReport> {
    proof::of_snippet(&call.services.guard, call.claims(), request).await
}
