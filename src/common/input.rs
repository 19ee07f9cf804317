//! Reads input of a bounded size.

use std::fmt::Display;
use std::io::{self, Read};

use crate::common::error::{Context, Error, Result};

/// All of `input`, unless it has over `most_bytes`. `limit` says that in the user's terms.
pub fn read_bounded(
    input: io::Result<impl Read>,
    name: impl Display,
    most_bytes: u64,
    limit: impl Display,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = input.and_then(|input| {
        input
            .take(most_bytes.saturating_add(1))
            .read_to_end(&mut bytes)
    });
    match read.or_refuse(format!("cannot read {name}"))? as u64 > most_bytes {
        true => Err(Error::Refused(format!(
            "{name} is over the limit of {limit}"
        ))),
        false => Ok(bytes),
    }
}
