//! Keeps untrusted text from being read as anything but text.

use crate::text::printable;

/// Spells out control characters, those that reorder a line, and those that XML forbids.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FFFE}' | '\u{FFFF}' => {
                shown.extend(character.escape_unicode())
            }
            _ => shown.push(character),
        }
    }
    shown
}

pub fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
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
        0 => message.split('`').zip([false, true].into_iter().cycle()).filter(|(part, _)| !part.is_empty()).collect(),
        _ => vec![(message, false)],
    }
}
