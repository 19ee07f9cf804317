//! One page that needs no other file, no network and no script.

mod highlight;
mod listing;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use sha2::{Digest, Sha256};

use super::source::Sources;
use super::spans;
use super::{CheckResult, View};
use crate::common::digest;
use crate::common::error::{Context, Result};
use crate::common::text::printable;

const STYLE: &str = include_str!("page.css");

pub fn render(result: CheckResult, view: &View, sources: &Sources) -> Result<String> {
    let mut templates = Environment::new();
    templates.add_filter("anchor", |file: &str| {
        format!("f{}", digest::short(&[file]))
    });
    templates.add_filter("code_spans", |message: &str| {
        Value::from(Serde(spans::split(message)))
    });
    let page = context! {
        view => Value::from(Serde(view)),
        files => Value::from(Serde(listing::of(result, view, sources))),
        style => Value::from_safe_string(STYLE.into()),
        style_hash => Value::from_safe_string(BASE64_STANDARD.encode(Sha256::digest(STYLE))),
    };
    // minijinja escapes values because the name ends in `.html`.
    let html = templates.render_named_str("page.html", include_str!("page.html"), page);
    html.map(|html| printable(&html))
        .or_fail("cannot make the page")
}
