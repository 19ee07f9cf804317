//! `evidence_digest`: a hash of a measurement, which anyone can check with `sha256sum`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::common::digest::of_parts;
use crate::common::error::{Error, Result};

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Request {
    /// What was measured.
    pub label: String,
    /// The result, exactly as it should be recorded.
    pub measurement: String,
    /// An earlier digest to compare with.
    pub expected: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub label: String,
    pub algorithm: &'static str,
    pub digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<bool>,
}

pub fn evidence(request: Request) -> Result<Report> {
    if request.label.contains('\0') {
        return Err(Error::Refused(
            "label must not contain NUL, which separates it from the measurement".into(),
        ));
    }
    let digest = of_parts(&[&request.label, &request.measurement]);
    let matches = request.expected.map(|expected| {
        let expected = expected.trim().to_ascii_lowercase();
        expected == digest || format!("sha256:{expected}") == digest
    });
    Ok(Report {
        label: request.label,
        algorithm: "sha256",
        digest,
        matches,
    })
}
