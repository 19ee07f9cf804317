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
    /// A folder in the project, as an absolute path. Default: the first root.
    path: Option<String>,
    /// What to compare with. Default: the main branch. HEAD checks only uncommitted work.
    base: Option<String>,
    #[serde(flatten)]
    subject: Subject,
}

#[derive(Deserialize, JsonSchema)]
struct RecheckRequest {
    /// Default: all of the project's claims.
    id: Option<String>,
    /// A folder in the project, as an absolute path. Default: the first root.
    path: Option<String>,
}

pub fn verify_changes_tool() -> Tool {
    Tool::new(
        "verify_changes",
        Effect::Adds,
        "Use after editing a Python project, before saying that something is fixed or tested. Runs the old and new \
         tests on the old and new code. `findings` says what to mend, and `parts` which pieces a test guards.",
        verify_changes,
    )
    .needing_roots()
}

pub fn recheck_tool() -> Tool {
    Tool::listing(
        "claims_recheck",
        "Use to learn whether a project's proved fixes still hold. Each claim becomes active, contradicted (the bug \
         may be back) or stale.",
        recheck,
    )
    .with_effect(Effect::Adds)
    .needing_roots()
}

async fn verify_changes(call: Call, request: ChangesRequest) -> Result<ChangesReport> {
    let check = pr::Request {
        start: roots::working_folder(&call, request.path).await?,
        base: request.base.into(),
        author: pr::Author::Person,
        suggest: pr::Suggest::Always,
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
    let mut items = progress::follow(&call, run).await?;
    // If the reply is cut short, it must not lose the bad news.
    items.sort_by_key(|it| it.state == "active" && it.error.is_none());
    Ok(Page {
        items,
        next_offset: None,
        start: None,
    })
}
