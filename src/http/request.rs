//! One request to `/mcp`, from its headers to the end of its tool's work.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::{ACCEPT, CONNECTION};
use axum::response::{IntoResponse, Response};
use rmcp::model::CallToolResult;
use tokio::sync::Mutex;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::access::Identity;
use super::connections::{Connection, InUse};
use super::refusal::Refusal;
use super::shares::Place;
use super::telemetry::Record;
use super::{Service, body};
use crate::claims::Store;
use crate::common::error::{Error, Result};
use crate::mcp::tool::Effect;
use crate::mcp::{Caller, Pending, Tool};

const FAILED: &str = "failed";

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
    let record = Arc::new(Record::new(
        service.metrics.clone(),
        connection.ends.client.ip(),
    ));
    let (answer, is_read) = match admit(&service, &connection, &record, request).await {
        Ok((visit, request)) => (visit.answer(request).await, true),
        Err(refusal) => (Err(refusal), false),
    };
    let mut response = answer.unwrap_or_else(|refusal| {
        record
            .refusal
            .get_or_init(|| refusal)
            .clone()
            .into_response()
    });
    // A connection cannot be used again if a body on it is unread, and the client should know.
    if !is_read || service.calls.is_closed() || service.connections.is_crowded() {
        response
            .headers_mut()
            .insert(CONNECTION, HeaderValue::from_static("close"));
    }
    let _ = record.status.set(response.status());
    // The reply goes first.
    tokio::spawn(async move { drop(record) });
    response
}

/// The body is read only for a caller who is known and has room.
async fn admit(
    service: &Arc<Service>,
    connection: &Connection,
    record: &Arc<Record>,
    request: Request,
) -> Result<(Arc<Visit>, Request<Bytes>), Refusal> {
    let (parts, body) = request.into_parts();
    let identity = service.access.identify(connection, &parts.headers).await?;
    let _ = record.identity.set(identity.clone());
    service.check_open()?;
    let _held = (
        service.admission.enter(&identity)?,
        connection.keep(),
        service.calls.token(),
    );
    let bytes = body::read(body, &service.admission.limits).await?;
    let visit = Visit {
        service: service.clone(),
        identity,
        record: record.clone(),
        may_add: false.into(),
        _held,
    };
    Ok((visit.into(), Request::from_parts(parts, bytes)))
}

impl Visit {
    async fn answer(self: Arc<Self>, mut request: Request<Bytes>) -> Result<Response, Refusal> {
        let Service { admission, mcp, .. } = &*self.service;
        admission.charge(&self.identity, request.body().len())?;
        // Every reply is JSON, but rmcp refuses a client that does not also ask for a stream by name.
        request.headers_mut().insert(
            ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        request
            .extensions_mut()
            .insert::<Arc<dyn Caller>>(self.clone());
        let (parts, reply) = mcp.handle(request.map(Body::from)).await.into_parts();
        if let Some(refusal) = self.record.refusal.get() {
            return Err(refusal.clone());
        }
        let reply = body::reply(Body::new(reply), || {
            admission.send_large_reply(&self.identity)
        })
        .await?;
        Ok(Response::from_parts(parts, reply))
    }
}

impl Caller for Visit {
    fn claims(&self) -> Result<Store> {
        self.service
            .tenants
            .claims(&self.identity, self.may_add.load(Ordering::Relaxed))
    }

    fn in_turn<'a>(&'a self, work: Pending<'a>) -> Pending<'a> {
        Box::pin(async move {
            match self.service.admission.turn(&self.identity).await {
                Ok(_turn) => work.await,
                // The refusal takes the place of the tool's result.
                Err(refusal) => Err(Error::Failed(
                    self.record.refusal.get_or_init(|| refusal).reason.clone(),
                )),
            }
        })
    }

    fn one_list_at_a_time<'a>(&'a self, work: Pending<'a>) -> Pending<'a> {
        // Identities share a few lanes, which also bounds the lists that are being built in all.
        static LANES: [Mutex<()>; 4] = [const { Mutex::const_new(()) }; 4];
        let lane = BuildHasherDefault::<DefaultHasher>::new().hash_one(self.identity.name())
            as usize
            % LANES.len();
        Box::pin(async move {
            let _alone = LANES[lane].lock().await;
            work.await
        })
    }

    fn observe<'a>(&'a self, tool: &'a Tool, work: Pending<'a>) -> Pending<'a> {
        let _ = self.record.tool.set(tool.name);
        self.may_add
            .store(tool.effect == Effect::Adds, Ordering::Relaxed);
        Box::pin(async move {
            let result = work.await;
            let outcome = if self.record.refusal.get().is_some() {
                "overload"
            } else {
                outcome(&result)
            };
            if outcome == FAILED {
                // The cause can quote a run's output, so only the caller gets it.
                tracing::error!(
                    identity = self.identity.name(),
                    tool = tool.name,
                    "the server could not do a call"
                );
            }
            let _ = self.record.outcome.set(outcome.into());
            result
        })
    }
}

fn outcome(result: &Result<CallToolResult>) -> &str {
    match result {
        Ok(result) => result
            .structured_content
            .as_ref()
            .and_then(|it| it["verdict"].as_str())
            .unwrap_or("ok"),
        Err(Error::Refused(_)) => "refused",
        Err(Error::Failed(_)) => FAILED,
    }
}
