//! The service's paths.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Extension, Json, Router};

use super::access::{Identity, METADATA_PATH};
use super::connections::Connection;
use super::refusal::Refusal;
use super::telemetry::Levels;
use super::{Service, request};

type Shared = State<Arc<Service>>;

pub fn main(service: Arc<Service>) -> Router {
    Router::new()
        .route("/mcp", any(request::handle))
        .route("/mcp/", any(request::handle))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(operators_metrics))
        .route(METADATA_PATH, get(metadata))
        .route(&format!("{METADATA_PATH}/{{*resource}}"), get(metadata))
        .fallback(async || {
            Refusal::new(
                StatusCode::NOT_FOUND,
                "there is nothing here. MCP is served at /mcp",
            )
        })
        .with_state(service)
}

/// For an address that only the operator's monitoring can reach.
pub fn metrics_only(service: Arc<Service>) -> Router {
    Router::new()
        .route("/metrics", get(metrics))
        .with_state(service)
}

/// Anyone may ask, so it runs nothing itself, and the cause of a failure is only in the log.
async fn ready(State(service): Shared) -> Result<&'static str, Refusal> {
    service.check_open()?;
    let mut self_test = service.self_test.clone();
    // Right after the start, this waits for the first self-test to end.
    if let Ok(Some(true)) = self_test.wait_for(Option::is_some).await.as_deref() {
        return Ok("ready\n");
    }
    Err(Refusal::unavailable(
        "the self-test failed. The log says why",
    ))
}

async fn metadata(State(service): Shared) -> Result<impl IntoResponse, Refusal> {
    service
        .access
        .metadata()
        .map(Json)
        .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "this server has no issuer"))
}

async fn operators_metrics(
    service: Shared,
    Extension(connection): Extension<Arc<Connection>>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    match service.access.identify(&connection, &headers).await? {
        Identity::Operator => Ok(metrics(service).await),
        Identity::Tenant(_) => Err(Refusal::forbidden("the metrics are for the operator")),
    }
}

async fn metrics(State(service): Shared) -> Response {
    let text = service.metrics.render(Levels {
        ready: service.check_open().is_ok() && *service.self_test.borrow() == Some(true),
        connections: service.connections.count(),
        requests: service.admission.requests.taken(),
        running: service.admission.turns.taken(),
        queued: service.admission.turns.waiting(),
    });
    (
        [(
            CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    )
        .into_response()
}
