//! SHA-256 digests of text, for ids and checksums.

use sha2::{Digest, Sha256};

/// The SHA-256 of the parts, joined by NUL.
pub fn of_parts(parts: &[&str]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(parts.join("\0"))))
}

/// The first twelve digits, for a name.
pub fn short(parts: &[&str]) -> String {
    of_parts(parts)["sha256:".len()..][..12].to_owned()
}
