//! An answer to a request that is not served.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use rmcp::model::RequestId;
use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Refusal {
    pub status: StatusCode,
    /// It is logged, so it never quotes the request.
    pub reason: String,
    pub challenge: Option<HeaderValue>,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: reason.into(),
            challenge: None,
        }
    }

    pub fn unauthorized(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, reason)
    }

    pub fn forbidden(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, reason)
    }

    /// The caller is over its own limit.
    pub fn too_many(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, reason)
    }

    /// The JSON-RPC error that stands for this refusal.
    pub fn as_reply_to(&self, id: Option<&RequestId>) -> Value {
        let error = json!({"code": -32000, "message": self.reason});
        json!({"jsonrpc": "2.0", "id": id, "error": error})
    }

    /// The server cannot take the request now, through no fault of the caller.
    pub fn unavailable(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = self.as_reply_to(None);
        let mut response = (self.status, Json(error)).into_response();
        if matches!(
            self.status,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
        ) {
            response
                .headers_mut()
                .insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response.headers_mut().extend(
            self.challenge
                .map(|challenge| (WWW_AUTHENTICATE, challenge)),
        );
        response
    }
}
