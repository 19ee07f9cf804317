//! One page that needs no other file, no network and no script.

mod highlight;
mod listing;

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use sha2::{Digest, Sha256};

use super::escape::{code_spans, visible};
use super::source::Sources;
use super::{Outcome, View};
use crate::digest;
use crate::error::{Context, Result};

const STYLE: &str = include_str!("page.css");

pub fn render(outcome: Outcome, view: &View, sources: &Sources) -> Result<String> {
    let mut templates = Environment::new();
    templates.add_filter("anchor", |file: &str| format!("f{}", &digest::of_parts(&[file])["sha256:".len()..][..12]));
    templates.add_filter("code_spans", |message: &str| Value::from(Serde(code_spans(message))));
    let page = context! {
        view => Value::from(Serde(view)),
        files => Value::from(Serde(listing::of(outcome, view, sources))),
        style => Value::from_safe_string(STYLE.into()),
        style_hash => Value::from_safe_string(base64(&Sha256::digest(STYLE))),
    };
    // The name turns escaping on.
    let html = templates.render_named_str("page.html", include_str!("page.html"), page);
    html.map(|html| visible(&html)).or_fail("cannot make the page")
}

fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let digits = |group: &[u8]| {
        let (bits, length) =
            ((0..3).fold(0, |bits, at| bits << 8 | *group.get(at).unwrap_or(&0) as usize), group.len());
        [0, 1, 2, 3].map(|at| if at <= length { DIGITS[bits >> (18 - 6 * at) & 63] as char } else { '=' })
    };
    bytes.chunks(3).flat_map(digits).collect()
}
