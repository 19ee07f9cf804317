//! A JSON-RPC batch over HTTP. Its members are served one after another, so a batch takes no more
//! of the server at a time than a single request does.

use axum::Json;
use axum::body::Bytes;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use rmcp::model::{JsonRpcMessage, RequestId};
use serde_json::json;

use super::refusal::Refusal;
use crate::mcp::message;

const JSON: &str = "application/json";
/// Replies wait in memory until the batch ends. Past this size, its other requests are not served.
const MOST_REPLY_BYTES: usize = 4 << 20;

/// A request with the wrong method or type is no batch, and is left for rmcp to refuse.
pub fn is_batch(request: &Request<Bytes>) -> bool {
    let content_type = request.headers().get(CONTENT_TYPE);
    request.method() == Method::POST
        && content_type.is_some_and(|it| it.as_bytes().starts_with(JSON.as_bytes()))
        && message::is_batch(request.body())
}

/// Passes each member to `serve` as a request of its own, and joins the replies.
pub async fn answer<Served>(
    request: Request<Bytes>,
    serve: impl Fn(Request<Bytes>) -> Served,
) -> Response
where
    Served: Future<Output = Result<Response, Refusal>>,
{
    let (parts, body) = request.into_parts();
    let version = parts
        .headers
        .get("mcp-protocol-version")
        .and_then(|it| it.to_str().ok());
    let members = match message::parse_batch(&body, version) {
        Ok(members) => members,
        Err(reply) => return (StatusCode::BAD_REQUEST, Json(reply)).into_response(),
    };
    let mut replies = Replies::default();
    for member in members {
        let request = || member_request(&parts, body.slice_ref(member.text.as_bytes()));
        match member.message {
            Err(reply) => replies.push(json!(reply).to_string().as_bytes()),
            Ok(JsonRpcMessage::Request(call)) if replies.is_full() => {
                let reason = "the batch's replies are too large. Send this request on its own";
                replies.push(&refused(
                    &call.id,
                    &Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason),
                ));
            }
            Ok(JsonRpcMessage::Request(call)) => {
                let reply = read_reply(serve(request()).await).await;
                replies.push(&reply.unwrap_or_else(|refusal| refused(&call.id, &refusal)));
            }
            // A notification or a response gets no reply.
            Ok(_) => drop(serve(request()).await),
        }
        // A long batch must let other callers have the thread.
        tokio::task::coop::consume_budget().await;
    }
    replies.into_response()
}

fn member_request(batch: &Parts, text: Bytes) -> Request<Bytes> {
    let mut parts = batch.clone();
    parts.headers.remove(CONTENT_LENGTH);
    Request::from_parts(parts, text)
}

/// The JSON-RPC reply in a response. Where rmcp refuses in plain text, that becomes a refusal.
async fn read_reply(response: Result<Response, Refusal>) -> Result<Bytes, Refusal> {
    let (parts, body) = response?.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await;
    let bytes = bytes.map_err(|_| Refusal::unavailable("the reply broke off"))?;
    if bytes.starts_with(b"{") {
        Ok(bytes)
    } else {
        Err(Refusal::new(parts.status, String::from_utf8_lossy(&bytes)))
    }
}

fn refused(id: &RequestId, refusal: &Refusal) -> Bytes {
    refusal.as_reply_to(Some(id)).to_string().into()
}

/// A JSON array, without its closing bracket.
#[derive(Default)]
struct Replies(Vec<u8>);

impl Replies {
    fn push(&mut self, reply: &[u8]) {
        self.0.push(if self.0.is_empty() { b'[' } else { b',' });
        self.0.extend_from_slice(reply);
    }

    fn is_full(&self) -> bool {
        self.0.len() > MOST_REPLY_BYTES
    }
}

impl IntoResponse for Replies {
    fn into_response(mut self) -> Response {
        if self.0.is_empty() {
            return StatusCode::ACCEPTED.into_response();
        }
        self.0.push(b']');
        ([(CONTENT_TYPE, JSON)], self.0).into_response()
    }
}
