//! One request to `/mcp`, from its headers to its response.

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::{ACCEPT, CONNECTION};
use axum::response::{IntoResponse, Response};

use super::caller::{Admitted, HttpCaller};
use super::connections::Connection;
use super::refusal::Refusal;
use super::telemetry::Record;
use super::{Service, batch, body};
use crate::mcp::Caller;

pub async fn handle(
    State(service): State<Arc<Service>>,
    Extension(connection): Extension<Arc<Connection>>,
    request: Request,
) -> Response {
    let client = connection.ends.client.ip();
    let record = Arc::new(Record::new(service.metrics.clone(), client));
    let admission = admit(&service, &connection, &record, request).await;
    let is_body_unread = admission.is_err();
    let answer = match admission {
        Ok((admitted, request)) => admitted.answer(request, &record).await,
        Err(refusal) => Err(refusal),
    };
    let mut response = answer.unwrap_or_else(|refusal| record.refuse(refusal).into_response());
    // A connection cannot be used again if a body on it is unread, and the client should know.
    if is_body_unread || service.calls.is_closed() || service.connections.is_crowded() {
        response
            .headers_mut()
            .insert(CONNECTION, HeaderValue::from_static("close"));
    }
    let _ = record.status.set(response.status());
    // Dropping the record writes the log, which can wait until the reply has gone.
    tokio::spawn(async move { drop(record) });
    response
}

/// The body is read only for a caller who is known and has room.
async fn admit(
    service: &Arc<Service>,
    connection: &Connection,
    record: &Record,
    request: Request,
) -> Result<(Arc<Admitted>, Request<Bytes>), Refusal> {
    let (parts, body) = request.into_parts();
    let identity = service.access.identify(connection, &parts.headers).await?;
    let _ = record.identity.set(identity.clone());
    service.check_open()?;
    let admitted = Admitted::new(service, connection, identity)?;
    let bytes = body::read(body, &service.admission.limits).await?;
    Ok((admitted.into(), Request::from_parts(parts, bytes)))
}

impl Admitted {
    async fn answer(
        self: Arc<Self>,
        request: Request<Bytes>,
        record: &Arc<Record>,
    ) -> Result<Response, Refusal> {
        let admission = &self.service.admission;
        admission.charge(&self.identity, request.body().len())?;
        let response = if batch::is_batch(&request) {
            batch::answer(request, |member| self.serve_member(member, record)).await
        } else {
            self.serve_message(request, record).await?
        };
        let (parts, reply) = response.into_parts();
        let reply = body::reply(reply, || admission.send_large_reply(&self.identity)).await?;
        Ok(Response::from_parts(parts, reply))
    }

    /// A member of a batch is limited, logged and counted like a request of its own.
    async fn serve_member(
        self: &Arc<Self>,
        request: Request<Bytes>,
        batch: &Record,
    ) -> Result<Response, Refusal> {
        let record = Arc::new(Record::new(self.service.metrics.clone(), batch.client));
        let _ = record.identity.set(self.identity.clone());
        let serve = async {
            self.service.check_open()?;
            self.service.admission.charge(&self.identity, 0)?;
            self.serve_message(request, &record).await
        };
        let answer = serve.await.map_err(|refusal| record.refuse(refusal));
        let _ = record.status.set(match &answer {
            Ok(response) => response.status(),
            Err(refusal) => refusal.status,
        });
        answer
    }

    /// Hands one JSON-RPC message to the MCP server.
    async fn serve_message(
        self: &Arc<Self>,
        mut request: Request<Bytes>,
        record: &Arc<Record>,
    ) -> Result<Response, Refusal> {
        // Every reply is JSON, but rmcp refuses a client that does not also ask for a stream by name.
        let accept = HeaderValue::from_static("application/json, text/event-stream");
        request.headers_mut().insert(ACCEPT, accept);
        let caller: Arc<dyn Caller> = Arc::new(HttpCaller::new(self.clone(), record.clone()));
        request.extensions_mut().insert(caller);
        let response = self.service.mcp.handle(request.map(Body::from)).await;
        // A call that never got its turn is answered with that refusal, not with its tool's error.
        match record.refusal.get() {
            Some(refusal) => Err(refusal.clone()),
            None => Ok(response.map(Body::new)),
        }
    }
}
