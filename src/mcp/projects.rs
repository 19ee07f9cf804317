//! The tools that work on a project in this machine's files. They are offered on stdio only.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rmcp::model::ProgressNotificationParam;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;

use super::tool::{Call, Effect, Tool};
use crate::claims::{Page, Subject};
use crate::common::error::{Context, Error, Result};
use crate::common::monitor::{Monitor, Progress};
use crate::common::text::list;
use crate::pr;
use crate::proof;

/// An assistant is waiting, so the mutation stage gets less time than in CI.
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
            "Use this after editing a Python project and before saying that something is fixed or tested. Runs the tests \
             that the working tree adds or changes, with and without the rest of the change, in a sandbox. KILLED means \
             that a test guards the change; `findings` says what to mend. Give claim and entity to remember what it proves.",
            |call: Call, request: ChangesRequest| async move {
                let (start, options) = (folder(&call, request.path).await?, call.services.projects.clone());
                let check = pr::Request { start, base: request.base, budget: Some(BUDGET), options };
                let (checked, memory) = proof::of_changes(check, request.subject, call.claims(), monitor(&call)).await?;
                Ok(proof::ChangesReport { run: checked.report, memory })
            },
        ),
        Tool::listing(
            "claims_recheck",
            "Use this to learn whether fixes that verify_changes proved still hold. Runs each stored experiment on the \
             project as it is now: the claim becomes active, contradicted (a test fails, so the bug may be back) or stale.",
            |call: Call, request: RecheckRequest| async move {
                let (start, options) = (folder(&call, request.path).await?, call.services.projects.clone());
                let items = proof::recheck(start, request.id, call.claims()?, options, monitor(&call)).await?;
                Ok(Page { items, next_offset: None })
            },
        )
        .with_effect(Effect::Adds),
    ]
}

/// The folder to work in, which must be beneath one of the client's roots or the folder that the server started in.
async fn folder(call: &Call, asked: Option<String>) -> Result<PathBuf> {
    let mut allowed = roots(call).await;
    allowed.extend(std::env::current_dir());
    let allowed: Vec<_> = allowed
        .iter()
        .flat_map(|folder| folder.canonicalize())
        .collect();
    let asked = allowed
        .first()
        .map_or(Path::new(""), PathBuf::as_path)
        .join(asked.unwrap_or_default());
    let outside = || {
        Error::Refused(format!(
            "{} is not beneath the client's roots or the folder that the server started in ({}). \
             The user can open it in the client, or start the server there",
            asked.display(),
            list(allowed.iter().map(|folder| folder.display()))
        ))
    };
    let real = asked
        .canonicalize()
        .or_refuse(format!("cannot read {}", asked.display()))?;
    let real = if real.is_dir() {
        &real
    } else {
        real.parent().ok_or_else(outside)?
    };
    if allowed.iter().any(|folder| real.starts_with(folder)) {
        Ok(real.to_owned())
    } else {
        Err(outside())
    }
}

/// Protocol versions from 2026 have no request for roots, and so give none.
#[expect(deprecated)]
async fn roots(call: &Call) -> Vec<PathBuf> {
    if call
        .context
        .client_capabilities()
        .is_none_or(|client| client.roots.is_none())
    {
        return Vec::new();
    }
    let answer = tokio::time::timeout(
        std::time::Duration::from_secs(5),
        call.context.peer.list_roots(),
    )
    .await;
    let uris = answer
        .into_iter()
        .flatten()
        .flat_map(|answer| answer.roots)
        .map(|root| root.uri);
    uris.filter_map(|uri| path_of(&uri)).collect()
}

fn path_of(uri: &str) -> Option<PathBuf> {
    let path = percent_decode_str(uri.strip_prefix("file://")?)
        .decode_utf8()
        .ok()?;
    Some(path.into_owned().into())
}

/// Sends the check's progress to the client, if it has asked for that, a few times a second.
fn monitor(call: &Call) -> Monitor {
    let Some(token) = call.context.meta.get_progress_token() else {
        return Monitor::quiet();
    };
    let (sender, mut updates) = watch::channel(Progress {
        stage: "",
        done: 0,
        total: 0,
    });
    let peer = call.context.peer.clone();
    tokio::spawn(async move {
        // The count must rise with every notification, whereas each stage counts from zero.
        for sent in 1.. {
            let Ok(()) = updates.changed().await else {
                return;
            };
            let Progress { stage, done, total } = *updates.borrow_and_update();
            let message = if total > 0 {
                format!("{stage}: {done} of {total}")
            } else {
                stage.to_owned()
            };
            let _ = peer
                .notify_progress(
                    ProgressNotificationParam::new(token.clone(), f64::from(sent))
                        .with_message(message),
                )
                .await;
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
    });
    Monitor {
        progress: Arc::new(move |progress| _ = sender.send_replace(progress)),
        ..Monitor::quiet()
    }
}
