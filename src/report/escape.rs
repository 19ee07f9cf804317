//! Keeps untrusted text from being read as anything but text.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::common::text::printable;

/// `text` with its line ends and other control characters spelled out.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

/// GitHub's runner obeys a line of a log that starts with `::`, or has `##[` anywhere in it.
pub fn inert(output: &str) -> String {
    let lines: Vec<_> = output.split('\n').map(inert_line).collect();
    lines.join("\n")
}

/// A line that needs escaping loses its colours, which could hide the marker from a search.
fn inert_line(styled: &str) -> String {
    let plain = anstream::adapter::strip_str(styled).to_string();
    if plain.trim_start().starts_with("::") {
        plain.replacen("::", "\\::", 1).replace("##[", "##\\[")
    } else if plain.contains("##[") {
        plain.replace("##[", "##\\[")
    } else {
        styled.to_owned()
    }
}

/// Writes `value` as JSON, in a spelling that the runner ignores.
pub fn write_inert_json(out: impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, InertJson))?)
}

struct InertJson;

impl Formatter for InertJson {
    /// `##[` can only be within a string, and no escape can split it.
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        out.write_all(text.replace("##[", "##\\u005b").as_bytes())
    }
}
