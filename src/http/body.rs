//! Bounds the memory that the bodies of requests and replies take.

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};

use super::refusal::Refusal;
use super::settings::Limits;
use super::shares::Place;

/// A parsed value takes some fifty times the two bytes that can spell it.
const MOST_VALUES: usize = 20_000;
const LARGE_REPLY_BYTES: u64 = 1 << 20;

/// Checks the limits before anything is parsed.
pub async fn read(body: Body, limits: &Limits) -> Result<Bytes, Refusal> {
    let most_bytes = (limits.max_body_kib.get() as usize) << 10;
    let too_large = |limit| {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over the limit of {limit}"),
        )
    };
    let too_long = || too_large(format!("{} KiB", limits.max_body_kib));
    if body.size_hint().lower() > most_bytes as u64 {
        return Err(too_long());
    }
    let bytes = match tokio::time::timeout(
        limits.read_time,
        Limited::new(body, most_bytes).collect(),
    )
    .await
    {
        Ok(Ok(collected)) => collected.to_bytes(),
        Ok(Err(fault)) if fault.is::<LengthLimitError>() => return Err(too_long()),
        Ok(Err(_)) => {
            return Err(Refusal::new(
                StatusCode::BAD_REQUEST,
                "the body is cut short or badly framed",
            ));
        }
        Err(_) => {
            let reason = format!("the body took over {:?} to arrive", limits.read_time);
            return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, reason));
        }
    };
    if bytes.len() > MOST_VALUES && count_values(&bytes) > MOST_VALUES {
        return Err(too_large(format!("{MOST_VALUES} JSON values")));
    }
    Ok(bytes)
}

/// A large reply must get a `place`, which it holds until its last byte has been sent.
pub async fn reply(
    body: Body,
    place: impl FnOnce() -> Result<Place, Refusal>,
) -> Result<Body, Refusal> {
    struct Unsent {
        bytes: Bytes,
        _place: Place,
    }
    impl AsRef<[u8]> for Unsent {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }

    if body.size_hint().lower() <= LARGE_REPLY_BYTES {
        return Ok(body);
    }
    let _place = place()?;
    let bytes = body
        .collect()
        .await
        .map_err(|_| Refusal::unavailable("the reply broke off"))?
        .to_bytes();
    Ok(Bytes::from_owner(Unsent { bytes, _place }).into())
}

/// Every value in an array or an object follows a comma or an opening bracket.
fn count_values(json: &[u8]) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
