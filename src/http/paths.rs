//! Keeps the server's paths out of the results of running code.
//!
//! Python quotes them freely, as in `cannot import name 'x' from 'json' (/opt/python/lib/json.py)`.
//! This is not a barrier: a caller's code can read `sys.path`, and print it in any disguise.

use std::cmp::Reverse;

use rmcp::model::CallToolResult;
use serde_json::Value;

use crate::guard::Guard;

/// Replaces each of the server's paths in `result` with a label, such as `<site-packages>`.
pub async fn hide(result: CallToolResult, guard: &Guard) -> CallToolResult {
    let Some(content) = result
        .structured_content
        .as_ref()
        .filter(|it| has_slash(it))
    else {
        return result;
    };
    let mut content = content.clone();
    replace_paths(&mut content, &labels(guard).await);
    CallToolResult::structured(content)
}

struct Label {
    path: String,
    name: &'static str,
}

/// The longest path comes first, since `site-packages` is often inside the standard library.
async fn labels(guard: &Guard) -> Vec<Label> {
    let mut labels = Vec::new();
    let mut add = |path: &std::path::Path, name| {
        labels.push(Label {
            path: path.display().to_string(),
            name,
        })
    };
    // Only the folders that claimcheck makes: `/tmp` alone could be the caller's own text.
    if let Ok(temporary) = std::env::temp_dir().canonicalize() {
        add(&temporary.join("claimcheck-"), "<tmp>/claimcheck-");
    }
    if let Ok(python) = guard.interpreter().await {
        add(&python.executable, "python");
        for folder in &python.library {
            add(folder, "<stdlib>");
        }
        for folder in &python.packages {
            add(folder, "<site-packages>");
        }
    }
    labels.sort_by_key(|label| Reverse(label.path.len()));
    labels
}

fn has_slash(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('/'),
        Value::Array(items) => items.iter().any(has_slash),
        Value::Object(fields) => fields.values().any(has_slash),
        _ => false,
    }
}

fn replace_paths(value: &mut Value, labels: &[Label]) {
    match value {
        Value::String(text) => {
            for label in labels {
                *text = text.replace(&label.path, label.name);
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| replace_paths(item, labels)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| replace_paths(field, labels)),
        _ => {}
    }
}
