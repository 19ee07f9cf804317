//! Keeps untrusted text from being read as anything but text.

use crate::common::text::printable;

pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

/// GitHub's runner obeys a line of a log that starts with `::`, or has `##[` anywhere in it.
pub fn inert(output: &str) -> String {
    let line = |styled: &str| {
        let plain = anstream::adapter::strip_str(styled).to_string();
        match plain.trim_start().starts_with("::") {
            true => plain.replacen("::", "\\::", 1).replace("##[", "##\\["),
            false if plain.contains("##[") => plain.replace("##[", "##\\["),
            false => styled.to_owned(),
        }
    };
    output.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// The same value, in a spelling that the runner ignores. `##[` can only be within a string.
pub fn inert_json(json: &str) -> String {
    json.replace("##[", "##\\u005b")
}

/// The parts of a message, and whether each stood in backticks.
pub fn code_spans(message: &str) -> Vec<(&str, bool)> {
    match message.matches('`').count() % 2 {
        0 => message
            .split('`')
            .zip([false, true].into_iter().cycle())
            .filter(|(part, _)| !part.is_empty())
            .collect(),
        _ => vec![(message, false)],
    }
}
