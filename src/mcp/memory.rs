//! The tools and the resource of the claims memory.

use rmcp::model::{Resource, ResourceContents};

use super::tool::{Call, Effect, Tool};
use crate::claims::Search;
use crate::common::error::{Context, Result};
use crate::common::threads::off_thread;

pub const ALL: &str = "claims://all";
const JSON: &str = "application/json";

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "claim_add",
            Effect::Adds,
            "Use this to remember something that may stop being true. Returns the claim, with any conflicts that it is \
             now in. Asserting the same entity, kind and claim again confirms it and adds to its evidence.",
            |call: Call, assertion| async move { call.claims()?.add(assertion).await },
        ),
        Tool::listing(
            "claim_search",
            "Use this to recall what is known about something. Finds claims whose text or entity contains the query. \
             `decayed` is the confidence now. Give a limit, such as 20, and page with offset.",
            |call: Call, search| async move { call.claims()?.search(search).await },
        ),
        Tool::new(
            "claim_confirm",
            Effect::Adds,
            "Use this when you have seen that a claim still holds. Resets its decay and makes it active.",
            |call: Call, confirmation| async move { call.claims()?.confirm(confirmation).await },
        ),
        Tool::new(
            "claim_retract",
            Effect::Withdraws,
            "Use this when a claim no longer holds. Retires it; claim_confirm brings it back.",
            |call: Call, retraction| async move { call.claims()?.retract(retraction).await },
        ),
        Tool::listing(
            "claims_decayed",
            "Use this to find what to check again. Lists active claims that have gone too long without confirmation, \
             stalest first. Give a limit, such as 20, and page with offset.",
            |call: Call, search| async move { call.claims()?.stale(search).await },
        ),
        Tool::listing(
            "claims_contradictions",
            "Use this before relying on remembered priorities, statuses or facts. Lists active claims that conflict with \
             each other, or with observed ranks, most severe first. Give a limit, such as 20, and page with offset.",
            |call: Call, search| async move { call.claims()?.conflicts(search).await },
        ),
    ]
}

pub fn resource() -> Resource {
    Resource::new(ALL, "claims")
        .with_description("Every claim, in every state.")
        .with_mime_type(JSON)
}

pub async fn read_all(call: &Call) -> Result<ResourceContents> {
    let claims = call.claims()?.search(Search::default()).await?.items;
    let text =
        off_thread(move || serde_json::to_string(&claims).or_fail("cannot encode the claims"))
            .await?;
    Ok(ResourceContents::text(text, ALL).with_mime_type(JSON))
}
