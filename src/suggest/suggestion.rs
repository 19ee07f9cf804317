//! A suggested test, as results hold it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A checked test: it passes on the code and fails with the fault. It records what the code does today, which may be a bug.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    /// A whole test, with the imports that it needs.
    pub code: String,
    /// The test file to append it to. Null for a snippet.
    pub file: Option<String>,
    /// The class or function that it is about, in snake case. A patch has one `TestCase` for each.
    #[serde(skip)]
    pub topic: String,
}

impl Suggestion {
    /// The sentence that goes before the code, wherever it is shown.
    pub fn introduction(&self) -> String {
        let place = match &self.file {
            Some(file) => format!("add it to {file}"),
            None => "add it".into(),
        };
        format!(
            "This test would notice. It records what the code does today, so check that it is right, then {place}:"
        )
    }
}
