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
            "Use before saying that a Python snippet is fixed or tested. Runs the test with and without the fix, with no \
             files, processes or network. KILLED: it fails only without the fix, so it is a real guard. DECORATIVE: it \
             passes both ways. BROKEN_TEST: it fails with the fix or is unreliable. NO_ASSERTIONS: it checks nothing. \
             REJECTED: it could not run.",
            verify_guard,
        )
        .running_code(),
        Tool::new(
            "find_gaps",
            Effect::ReadOnly,
            "Use to learn which test to write next for working Python. Lists small faults that no test notices. Pass \
             over any that changes no behaviour.",
            |call: Call, request| async move { call.services.guard.find_gaps(&request).await },
        )
        .running_code(),
        Tool::new(
            "check_claim_shape",
            Effect::ReadOnly,
            "Use when unsure whether a claim about code can be tested. Says which tool can settle it, if any.",
            |_, request| async { shape::check(request) },
        ),
        Tool::new(
            "evidence_digest",
            Effect::ReadOnly,
            "Use to record a measurement so that a later change shows. Returns the SHA-256 of label, NUL and measurement.",
            |_, request| async { digest::evidence(request) },
        ),
    ]
}

async fn verify_guard(call: Call, request: SnippetRequest) -> Result<SnippetReport> {
    proof::of_snippet(&call.services.guard, call.claims(), request).await
}
