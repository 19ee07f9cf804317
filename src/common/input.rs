//! Opens the user's input, and reads it up to a bound.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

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
    let length = read.or_refuse(format!("cannot read {name}"))?;
    if length as u64 > most_bytes {
        return Err(Error::Refused(format!(
            "{name} is over the limit of {limit}"
        )));
    }
    Ok(bytes)
}

/// Opens the file at `path`, or standard input if that is `-`.
pub fn open_or_stdin(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    let file = File::open(path).or_refuse(format!("cannot read {}", path.display()))?;
    Ok(Box::new(file))
}
