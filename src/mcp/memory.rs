//! The tools and the resource of the claims memory.

use rmcp::model::{Resource, ResourceContents};

use super::tool::{Call, Effect, Tool};
use crate::claims::{ConflictSearch, Page, Recalled, Search, Stale, StaleSearch};
use crate::common::error::{Context, Result};
use crate::common::threads::off_thread;
use crate::proof::recall;

pub const ALL: &str = "claims://all";
const JSON: &str = "application/json";

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "claim_add",
            Effect::Adds,
            "Use to remember something that may stop being true. Returns it with its conflicts. Adding it again confirms it.",
            |call: Call, assertion| async move { call.claims()?.add(assertion).await },
        ),
        Tool::listing(
            "claim_search",
            "Use to recall what is known. Give a limit to get the best first. `decayed` is the confidence now. Doubt a \
             claim with `inConflict` or `codeChanged`.",
            |call: Call, search| async move { find(&call, search).await },
        ),
        Tool::new(
            "claim_confirm",
            Effect::Adds,
            "Use when you have seen that a claim still holds. Resets its decay and makes it active.",
            |call: Call, confirmation| async move { call.claims()?.confirm(confirmation).await },
        )
        .always_short(),
        Tool::new(
            "claim_retract",
            Effect::Withdraws,
            "Use when a claim no longer holds. claim_confirm brings it back.",
            |call: Call, retraction| async move { call.claims()?.retract(retraction).await },
        )
        .always_short(),
        Tool::listing(
            "claims_decayed",
            "Use to find what to check again. Lists claims that are long unconfirmed, stalest first.",
            stale,
        ),
        Tool::listing(
            "claims_contradictions",
            "Use before relying on claims. Lists those that conflict with each other or with observed ranks, worst first.",
            |call: Call, mut search: ConflictSearch| async move {
                search.window.room = call.room();
                call.claims()?.conflicts(search).await
            },
        ),
    ]
}

async fn find(call: &Call, mut search: Search) -> Result<Page<Recalled>> {
    search.window.room = call.room();
    match call.is_local() {
        true => recall::search(&call.claims()?, search).await,
        false => call.claims()?.search(search).await,
    }
}

async fn stale(call: Call, mut search: StaleSearch) -> Result<Page<Stale>> {
    search.window.room = call.room();
    match call.is_local() {
        true => recall::stale(&call.claims()?, search).await,
        false => call.claims()?.stale(search).await,
    }
}

pub fn resource() -> Resource {
    Resource::new(ALL, "claims")
        .with_description("Every claim, in every state.")
        .with_mime_type(JSON)
}

pub async fn read_all(call: &Call) -> Result<ResourceContents> {
    let claims = find(call, Search::default()).await?.items;
    let text =
        off_thread(move || serde_json::to_string(&claims).or_fail("cannot encode the claims"))
            .await?;
    Ok(ResourceContents::text(text, ALL).with_mime_type(JSON))
}
