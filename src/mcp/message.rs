//! Reads JSON-RPC messages and batches of them, and says what is wrong with those that are broken.

use std::collections::HashSet;

use rmcp::ErrorData;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ProtocolVersion, RequestId,
    ServerJsonRpcMessage,
};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

/// The error reply to a message that cannot be served.
pub type ErrorReply = Box<ServerJsonRpcMessage>;

/// One member of a batch.
pub struct Member<'a> {
    pub text: &'a str,
    pub message: Result<ClientJsonRpcMessage, ErrorReply>,
}

pub fn parse(text: &[u8]) -> Result<ClientJsonRpcMessage, ErrorReply> {
    serde_json::from_slice(text).map_err(|cause| unreadable(text, &cause))
}

pub fn is_batch(text: &[u8]) -> bool {
    text.trim_ascii_start().starts_with(b"[")
}

/// Splits a batch into its members. `version` is the client's protocol version, if that is known:
/// 2025-03-26 requires batches, and the next version removed them.
pub fn parse_batch<'a>(
    text: &'a [u8],
    version: Option<&str>,
) -> Result<Vec<Member<'a>>, ErrorReply> {
    // Unlike the split below, this has a limit on depth, and so refuses endless nesting at once.
    serde_json::from_slice::<Value>(text).map_err(|cause| unreadable(text, &cause))?;
    let texts: Vec<&RawValue> =
        serde_json::from_slice(text).map_err(|cause| unreadable(text, &cause))?;
    // Versions are dates, so they sort as text.
    if let Some(version) = version.filter(|&it| it > ProtocolVersion::V_2025_03_26.as_str()) {
        let reason = format!("not a JSON-RPC message that {version} allows: it has no batches");
        return Err(invalid_request(reason, None));
    }
    if texts.is_empty() {
        return Err(invalid_request("the batch is empty".into(), None));
    }
    let mut ids = HashSet::new();
    let members = texts.into_iter().map(RawValue::get).map(|text| Member {
        text,
        message: parse_member(text, &mut ids),
    });
    Ok(members.collect())
}

/// `ids` holds the ids of the earlier requests in the batch.
fn parse_member(
    text: &str,
    ids: &mut HashSet<RequestId>,
) -> Result<ClientJsonRpcMessage, ErrorReply> {
    let message = parse(text.as_bytes())?;
    let JsonRpcMessage::Request(request) = &message else {
        return Ok(message);
    };
    let problem = if matches!(request.request, ClientRequest::InitializeRequest(_)) {
        "initialize must not be part of a batch"
    } else if !ids.insert(request.id.clone()) {
        "an earlier request in the batch has the same id"
    } else {
        return Ok(message);
    };
    Err(invalid_request(problem.into(), Some(request.id.clone())))
}

pub fn invalid_request(reason: String, id: Option<RequestId>) -> ErrorReply {
    ServerJsonRpcMessage::error(ErrorData::invalid_request(reason, None), id).into()
}

fn unreadable(text: &[u8], cause: &serde_json::Error) -> ErrorReply {
    const SHAPE: &str =
        r#"it needs "jsonrpc": "2.0", a string "method", and an object for any "params""#;
    let id = find_id(text);
    if cause.is_data() {
        return invalid_request(format!("not a JSON-RPC message: {SHAPE}"), id);
    }
    let error = ErrorData::parse_error(format!("not valid JSON: {cause}"), None);
    ServerJsonRpcMessage::error(error, id).into()
}

/// The id of a message that does not parse, if it comes before the damage.
pub fn find_id(text: &[u8]) -> Option<RequestId> {
    let mut id = None;
    // This fails on the rest of the message, but by then the id has been noted.
    let _ = serde_json::Deserializer::from_slice(text).deserialize_map(IdFinder(&mut id));
    id
}

struct IdFinder<'a>(&'a mut Option<RequestId>);

impl<'de> Visitor<'de> for IdFinder<'_> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut map: Map) -> Result<(), Map::Error> {
        while map.next_key::<String>()?.is_some_and(|key| key != "id") {
            map.next_value::<IgnoredAny>()?;
        }
        *self.0 = Some(map.next_value()?);
        Ok(())
    }
}
