//! The client's roots: the folders in which it lets the server work.
//!
//! Up to protocol 2025-11-25, the server sends the client a request for them during the call. From
//! 2026-07-28, it answers the call with an `InputRequiredResult`, and the client calls again with
//! the roots attached.
#![expect(
    deprecated,
    reason = "2026-07-28 deprecates roots, but its clients may still offer them"
)]

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rmcp::model::{InputRequest, InputRequiredResult, ListRootsRequest, ListRootsResult, Root};
use serde::Deserialize;
use serde_json::Value;

use super::tool::Call;
use crate::common::error::{Context, Error, Result};
use crate::common::text::list;

/// The name of our question in `inputRequests`, and of its answer in `inputResponses`.
const KEY: &str = "roots";
const TIMEOUT: Duration = Duration::from_secs(5);

/// The result that asks for the roots, if this call should have brought them and did not.
pub fn question(call: &Call) -> Option<InputRequiredResult> {
    if !has_roots(call) || !attaches_roots(call) || attached(call).is_some() {
        return None;
    }
    let request = InputRequest::ListRoots(ListRootsRequest::default());
    Some(InputRequiredResult::from_input_requests(
        [(KEY.into(), request)].into(),
    ))
}

/// The folder to work in. It must be beneath a root or the folder that the server started in, and
/// by default it is the first of those.
pub async fn working_folder(call: &Call, asked: Option<String>) -> Result<PathBuf> {
    let roots = roots(call).await?;
    let allowed: Vec<_> = roots
        .iter()
        .filter_map(|root| path_of(&root.uri))
        .chain(std::env::current_dir())
        .flat_map(|folder| folder.canonicalize())
        .collect();
    let first = allowed.first().map_or(Path::new(""), PathBuf::as_path);
    let asked = first.join(asked.unwrap_or_default());
    let mut folder = asked
        .canonicalize()
        .or_refuse(format!("cannot read {}", asked.display()))?;
    if !folder.is_dir() {
        folder.pop();
    }
    if allowed.iter().any(|root| folder.starts_with(root)) {
        return Ok(folder);
    }
    Err(Error::Refused(format!(
        "{} is not beneath the client's roots or the folder that the server started in ({}). \
         The user can open it in the client, or start the server there",
        asked.display(),
        list(allowed.iter().map(|root| root.display()))
    )))
}

async fn roots(call: &Call) -> Result<Vec<Root>> {
    if let Some(answer) = attached(call) {
        let answer = ListRootsResult::deserialize(answer).or_refuse("invalid roots")?;
        return Ok(answer.roots);
    }
    if !has_roots(call) {
        return Ok(Vec::new());
    }
    // If the client does not answer, the server's own folder is still allowed.
    match tokio::time::timeout(TIMEOUT, call.context.peer.list_roots()).await {
        Ok(Ok(answer)) => Ok(answer.roots),
        _ => Ok(Vec::new()),
    }
}

fn has_roots(call: &Call) -> bool {
    let client = call.context.client_capabilities();
    client.is_some_and(|client| client.roots.is_some())
}

fn attaches_roots(call: &Call) -> bool {
    let version = call.context.protocol_version();
    version.is_some_and(|version| !version.has_initialize())
}

fn attached(call: &Call) -> Option<&Value> {
    call.input_responses.get(KEY)
}

fn path_of(uri: &str) -> Option<PathBuf> {
    let path = percent_decode_str(uri.strip_prefix("file://")?)
        .decode_utf8()
        .ok()?;
    Some(path.into_owned().into())
}
