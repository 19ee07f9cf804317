//! One request to `/mcp`, from its headers to the end of its tool's work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use axum::response::{IntoResponse, Response};
use rmcp::model::CallToolResult;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::access::Identity;
use super::connections::{Connection, InUse};
use super::refusal::Refusal;
use super::shares::Place;
use super::telemetry::Record;
use super::{Service, body};
use crate::claims::Store;
use crate::error::{Error, Result};
use crate::mcp::tool::Effect;
use crate::mcp::{Caller, Pending, Tool};

/// An admitted request. The tool holds it too, so it lasts as long as the work, even if the response is streamed.
struct Visit {
    service: Arc<Service>,
    identity: Identity,
    record: Arc<Record>,
    may_add: AtomicBool,
    _held: (Place, InUse, TaskTrackerToken),
}

pub async fn handle(
    State(service): State<Arc<Service>>,
    Extension(connection): Extension<Arc<Connection>>,
    request: Request,
) -> Response {
    let record = Arc::new(Record::new(service.metrics.clone(), connection.ends.client.ip()));
    let (mut response, is_read) = match admit(&service, &connection, &record, request).await {
        Ok(response) => (response, true),
        Err(refusal) => (record.refusal.get_or_init(|| refusal).clone().into_response(), false),
    };
    // A connection cannot be used again if a body on it is unread, and the client should know.
    if !is_read || service.calls.is_closed() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    let _ = record.status.set(response.status());
    // The reply goes first.
    tokio::spawn(async move { drop(record) });
    response
}

/// An error is a refusal that came before the end of the body.
async fn admit(
    service: &Arc<Service>,
    connection: &Connection,
    record: &Arc<Record>,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    let identity = service.access.identify(connection, &parts.headers).await?;
    let _ = record.identity.set(identity.clone());
    service.check_open()?;
    let held = (service.admission.enter(&identity)?, connection.keep(), service.calls.token());
    let bytes = body::read(body, &service.admission.limits).await?;
    if let Err(refusal) = service.admission.charge(&identity, bytes.len()) {
        return Ok(record.refusal.get_or_init(|| refusal).clone().into_response());
    }
    let visit =
        Visit { service: service.clone(), identity, record: record.clone(), may_add: false.into(), _held: held };
    parts.extensions.insert::<Arc<dyn Caller>>(Arc::new(visit));
    let response = service.mcp.handle(Request::from_parts(parts, Body::from(bytes))).await;
    Ok(record.refusal.get().map_or_else(|| response.map(Body::new), |refusal| refusal.clone().into_response()))
}

impl Caller for Visit {
    fn claims(&self) -> Result<Store> {
        self.service.tenants.claims(&self.identity, self.may_add.load(Ordering::Relaxed))
    }

    fn in_turn<'a>(&'a self, work: Pending<'a>) -> Pending<'a> {
        Box::pin(async move {
            match self.service.admission.turn(&self.identity).await {
                Ok(_turn) => work.await,
                // The refusal takes the place of the tool's result.
                Err(refusal) => Err(Error::Failed(self.record.refusal.get_or_init(|| refusal).reason.clone())),
            }
        })
    }

    fn observe<'a>(&'a self, tool: &'a Tool, work: Pending<'a>) -> Pending<'a> {
        let _ = self.record.tool.set(tool.name);
        self.may_add.store(tool.effect == Effect::Adds, Ordering::Relaxed);
        Box::pin(async move {
            let result = work.await;
            let outcome = if self.record.refusal.get().is_some() { "overload" } else { outcome(&result) };
            let _ = self.record.outcome.set(outcome.into());
            result
        })
    }
}

fn outcome(result: &Result<CallToolResult>) -> &str {
    match result {
        Ok(result) => result.structured_content.as_ref().and_then(|it| it["verdict"].as_str()).unwrap_or("ok"),
        Err(Error::Refused(_)) => "refused",
        Err(Error::Failed(_)) => "failed",
    }
}
