//! The event that started a GitHub Actions job.

use serde_json::Value;

/// The event's payload, or null outside GitHub Actions.
pub fn from_github() -> Value {
    std::env::var_os("GITHUB_EVENT_PATH")
        .and_then(|path| std::fs::read(path).ok())
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}
