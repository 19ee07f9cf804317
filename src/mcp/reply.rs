//! Turns a tool's answer into its reply, which must fit in a model's context.

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::claims::Page;
use crate::common::error::{Context, Result};
use crate::common::text::{brief, clip, list};

const MOST_CHARACTERS: usize = 20_000;
/// The note on what was left out needs this much of that.
const NOTE_CHARACTERS: usize = 500;
const ENCODING: &str = "cannot encode the result";

/// The argument with which a caller lifts the bound.
pub const WHOLE: &str = "whole";
/// The field that says what was left out.
pub const SHORTENED: &str = "shortened";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Size {
    Bounded,
    Whole,
}

pub fn of_object(answer: impl Serialize, size: Size) -> Result<CallToolResult> {
    let mut answer = serde_json::to_value(answer).or_fail(ENCODING)?;
    if let Some(note) = bound(&mut answer, size) {
        answer[SHORTENED] = note.into();
    }
    Ok(CallToolResult::structured(answer))
}

/// The first block of text is the bare array. Further ones say how to get the rest.
pub fn of_page<Item: Serialize>(mut page: Page<Item>, size: Size) -> Result<CallToolResult> {
    let items = page.items.iter().map(serde_json::to_value);
    let mut items = items.collect::<Result<Vec<_>, _>>().or_fail(ENCODING)?;
    if let (Size::Bounded, Some(start)) = (size, page.start) {
        let kept = fitting(&items, MOST_CHARACTERS);
        if kept < items.len() {
            items.truncate(kept);
            page.next_offset = Some(start + kept);
        }
    }
    let mut items = Value::Array(items);
    let note = bound(&mut items, size);
    let mut blocks = vec![items.to_string()];
    let mut whole = Map::from_iter([("items".into(), items)]);
    if let Some(offset) = page.next_offset {
        blocks.push(format!("More remain. Call again with offset {offset}."));
        whole.insert("nextOffset".into(), offset.into());
    }
    if let Some(note) = note {
        blocks.push(note.clone());
        whole.insert(SHORTENED.into(), note.into());
    }
    let mut result = CallToolResult::success(blocks.into_iter().map(ContentBlock::text).collect());
    result.structured_content = Some(whole.into());
    Ok(result)
}

/// Shortens `answer` if it is too long, and then returns the note that says so.
fn bound(answer: &mut Value, size: Size) -> Option<String> {
    if size == Size::Whole || length(answer) <= MOST_CHARACTERS {
        return None;
    }
    let mut cuts = Vec::new();
    shorten(
        answer,
        "items",
        MOST_CHARACTERS - NOTE_CHARACTERS,
        &mut cuts,
    );
    cuts.dedup();
    Some(format!(
        "The reply was too long, so {}. For all of it, call again with `{WHOLE}: true`.",
        brief(&list(cuts), 300)
    ))
}

/// Makes `value` about as short as `room`. It keeps its type, and an object keeps every field.
fn shorten(value: &mut Value, name: &str, room: usize, cuts: &mut Vec<String>) {
    if length(value) <= room {
        return;
    }
    match value {
        Value::String(text) => {
            cuts.push(format!("`{name}` is cut"));
            *text = match serde_json::from_str(text) {
                // A claim's evidence is JSON in a string, and must stay so.
                Ok(inner @ Value::Array(_)) => within(room, |room| {
                    let mut inner = inner.clone();
                    shorten(&mut inner, name, room, &mut Vec::new());
                    inner.to_string()
                }),
                _ => within(room, |room| clip(text, room).into_owned()),
            };
        }
        Value::Array(items) => {
            let kept = fitting(items, room);
            if kept < items.len() {
                cuts.push(format!("`{name}` has the first {kept} of {}", items.len()));
                items.truncate(kept);
            }
            if let [only] = &mut items[..] {
                shorten(only, name, room.saturating_sub(2), cuts);
            }
        }
        Value::Object(fields) => {
            let for_names: usize = fields.keys().map(|name| name.len() + 4).sum();
            let mut room = room.saturating_sub(for_names + 1);
            // Each field gets an even share, and what a short one does not need goes to the rest.
            let mut fields: Vec<_> = fields.iter_mut().collect();
            fields.sort_by_cached_key(|(_, value)| length(value));
            for (left, (name, value)) in (1..=fields.len()).rev().zip(fields) {
                shorten(value, name, room / left, cuts);
                room = room.saturating_sub(length(value));
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// A text from `make` that takes no more than `room` as JSON, in which escapes make it longer.
fn within(room: usize, make: impl Fn(usize) -> String) -> String {
    let tries = std::iter::successors(Some(room), |&it| (it > 0).then_some(it * 3 / 4));
    let mut texts = tries.map(&make);
    let fitting = texts.find(|text| length(&text.as_str().into()) <= room);
    fitting.unwrap_or_else(|| make(0))
}

/// How many of `items` fit in `room`. The first always counts, so that paging moves on.
fn fitting(items: &[Value], room: usize) -> usize {
    let mut used = 1;
    let fits = |item: &&Value| {
        used += length(item) + 1;
        used <= room
    };
    items.iter().take_while(fits).count().max(1)
}

fn length(value: &Value) -> usize {
    value.to_string().chars().count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_reply_fits_keeps_its_verdict_and_says_when_it_is_cut(
            piece in "[a\"\\\\\u{1}é]{1,4}", long in 0..9_000usize, rows in 0..400usize
        ) {
            let text = piece.repeat(long);
            let tests = vec![json!({"id": "test_a", "reason": piece.repeat(20)}); rows];
            let evidence = json!(["a", text]).to_string();
            let answer = json!({"verdict": "KILLED", "tests": tests, "runs": [{"output": text}], "evidenceJson": evidence});
            let mut reply = of_object(&answer, Size::Bounded).unwrap().structured_content.unwrap();
            prop_assert!(length(&reply) <= MOST_CHARACTERS);
            prop_assert_eq!(&reply["verdict"], "KILLED");
            prop_assert!(serde_json::from_str::<Vec<String>>(reply["evidenceJson"].as_str().unwrap()).is_ok());
            let note = reply.as_object_mut().unwrap().shift_remove(SHORTENED);
            prop_assert_eq!(note.is_some(), reply != answer);
        }
    }
}
