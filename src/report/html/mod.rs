//! One page that needs no other file and no network. Its script only adds keys and copy buttons.
//!
//! [`marks`] sorts what the result says by file, [`lines`] gets each file's text, [`rows`] puts the one
//! on the other, and [`listing`] folds away what does not matter.

mod highlight;
mod lines;
mod listing;
mod marks;
mod rows;
mod scopes;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::source::Sources;
use super::spans;
use super::view::FindingView;
use super::{CheckResult, View};
use crate::common::digest;
use crate::common::error::{Context, Result};
use crate::common::text::printable;
use crate::suggest::Suggestion;

/// A finding in the list at the top of the page.
#[derive(Serialize)]
struct Entry<'a> {
    number: usize,
    it: &'a FindingView,
    is_in_listing: bool,
    /// Its message means little away from its lines, so only the listing has that.
    is_brief: bool,
}

pub fn render(result: CheckResult, view: &View, sources: &Sources) -> Result<String> {
    let mut templates = Environment::new();
    templates.add_filter("anchor", |file: &str| {
        format!("f{}", digest::short(&[file]))
    });
    templates.add_filter("code_spans", |message: &str| {
        Value::from(Serde(spans::split(message)))
    });
    templates.add_filter("highlight", |code: &str| {
        let lines = Vec::from_iter(code.trim_end().lines().map(String::from));
        Value::from(Serde(highlight::python(&lines)))
    });
    let suggestions = view.findings.iter().map(|it| it.suggestion.as_ref());
    let introductions = suggestions.map(|it| it.map(Suggestion::introduction));
    let page = context! {
        view => Value::from(Serde(view)),
        entries => Value::from(Serde(entries(view))),
        introductions => Value::from(Serde(Vec::from_iter(introductions))),
        listings => Value::from(Serde(listing::of(result, view, sources))),
        style => inline(style()),
        script => inline(include_str!("page.js").into()),
    };
    // minijinja escapes values because the name ends in `.html`.
    let template = concat!(include_str!("macros.html"), include_str!("page.html"));
    let html = templates.render_named_str("page.html", template, page);
    html.map(|html| printable(&html))
        .or_fail("cannot make the page")
}

fn entries<'a>(view: &'a View) -> Vec<Entry<'a>> {
    let entry = |(number, it)| Entry {
        number,
        it,
        is_in_listing: marks::stands_at_a_line(it),
        is_brief: marks::stands_at_a_line(it) && marks::is_about_code(it),
    };
    view.findings.iter().enumerate().map(entry).collect()
}

/// The page's policy forbids `style` attributes, so each indent has a class.
fn style() -> String {
    let indents = (1..=lines::MOST_INDENT).map(|it| format!(".i{it} {{ --indent: {it}ch; }}\n"));
    include_str!("page.css").to_owned() + &String::from_iter(indents)
}

/// Our own style or script, with the hash by which the page's policy allows it and no other.
fn inline(text: String) -> Value {
    context! {
        hash => Value::from_safe_string(BASE64_STANDARD.encode(Sha256::digest(&text))),
        text => Value::from_safe_string(text),
    }
}
