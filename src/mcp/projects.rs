//! The tools that work on a project in this machine's files. They are offered on stdio only.

use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Call, Effect, Tool};
use super::{progress, roots};
use crate::claims::{Page, Subject};
use crate::common::error::Result;
use crate::pr;
use crate::proof::{self, ChangesReport, Rechecked};

/// An assistant is waiting, so the check gets less time than in CI.
const BUDGET: std::time::Duration = std::time::Duration::from_secs(30);

#[derive(Deserialize, JsonSchema)]
struct ChangesRequest {
    /// A folder in the project, as an absolute path without `~`. By default, the client's first root or the server's own folder.
    path: Option<String>,
    /// The branch or commit to compare with. By default, the repository's main branch. HEAD checks only uncommitted work.
    base: Option<String>,
    #[serde(flatten)]
    subject: Subject,
}

#[derive(Deserialize, JsonSchema)]
struct RecheckRequest {
    /// One claim. By default, all of this project's.
    id: Option<String>,
    /// A folder in the project, as an absolute path without `~`. By default, the client's first root or the server's own folder.
    path: Option<String>,
}

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "verify_changes",
            Effect::Adds,
            "Use this after editing a Python project and before saying that something is fixed or tested. Runs the old \
             and new tests on the old and new code, in a sandbox. `findings` says what to mend, such as a regression or \
             a weakened test, and `parts` says which pieces of the change a test guards. Give claim and entity to remember what it proves.",
            verify_changes,
        ).needing_roots(),
        Tool::listing(
            "claims_recheck",
            "Use this to learn whether fixes that verify_changes proved still hold. Runs each stored experiment on the \
             project as it is now: the claim becomes active, contradicted (a test fails, so the bug may be back) or stale.",
            recheck,
        )
        .with_effect(Effect::Adds)
        .needing_roots(),
    ]
}

async fn verify_changes(call: Call, request: ChangesRequest) -> Result<ChangesReport> {
    let check = pr::Request {
        start: roots::working_folder(&call, request.path).await?,
        base: request.base.into(),
        author: pr::Author::Person,
        budget: Some(BUDGET),
        options: call.services.projects.clone(),
    };
    let run = |monitor| proof::of_changes(check, request.subject, call.claims(), monitor);
    let (checked, memory) = progress::follow(&call, run).await?;
    Ok(ChangesReport {
        run: checked.report,
        memory,
    })
}

async fn recheck(call: Call, request: RecheckRequest) -> Result<Page<Rechecked>> {
    let start = roots::working_folder(&call, request.path).await?;
    let store = call.claims()?;
    let options = call.services.projects.clone();
    let run = |monitor| proof::recheck(start, request.id, store, options, monitor);
    Ok(Page {
        items: progress::follow(&call, run).await?,
        next_offset: None,
    })
}
