//! Small helpers for the text in results.

use std::borrow::Cow;
use std::fmt::Display;

const GAP: &str = " […] ";

/// Shortens `text` to `most` characters, keeping its start and its end.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= most {
        return text.into();
    }
    let Some(kept) = most.checked_sub(GAP.chars().count()) else {
        return text.chars().take(most).collect();
    };
    let head = text.chars().take(kept.div_ceil(2));
    head.chain(GAP.chars())
        .chain(text.chars().skip(length - kept / 2))
        .collect()
}

/// `text` on one line, short enough to stand in a sentence.
pub fn brief(text: &str, most: usize) -> String {
    let lines: Vec<_> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let whole = lines.join(" ");
    let clipped = clip(&whole, most);
    match clipped.split_once(GAP).filter(|_| clipped != whole) {
        Some((head, tail)) => without_broken_words(&whole, head, tail),
        None => clipped.into_owned(),
    }
}

/// `head` and `tail` are the ends of `whole`. A word that is too long to do without stays cut.
fn without_broken_words(whole: &str, head: &str, tail: &str) -> String {
    const LONGEST_WORD: usize = 30;
    let is_letter = |it: char| it.is_alphanumeric() || it == '_';
    let is_cut_at = |at: usize| {
        let halves = whole.split_at_checked(at);
        halves.is_some_and(|(before, after)| {
            before.ends_with(is_letter) && after.starts_with(is_letter)
        })
    };
    let choose = |cut: &str, trimmed: &str, at: usize| {
        let is_little = !trimmed.is_empty() && cut.len() - trimmed.len() <= LONGEST_WORD;
        if is_little && is_cut_at(at) {
            trimmed
        } else {
            cut
        }
        .trim()
        .to_owned()
    };
    let tail_start = whole.len().saturating_sub(tail.len());
    let head = choose(head, head.trim_end_matches(is_letter), head.len());
    head + GAP + &choose(tail, tail.trim_start_matches(is_letter), tail_start)
}

/// Spells out control characters, those that reorder a line and those that XML forbids, so that untrusted text cannot steer its reader.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => safe.push(character),
            _ if character.is_control() => safe.extend(character.escape_default()),
            '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FFFE}' | '\u{FFFF}' => {
                safe.extend(character.escape_unicode())
            }
            _ => safe.push(character),
        }
    }
    safe
}

/// "1 test", "2 tests".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a", "a and b", "a, b and c". Past six items, the rest are counted.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut words: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if words.len() > 6 {
        let rest = words.split_off(5).len();
        words.push(format!("{rest} more"));
    }
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => words.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brief_text_keeps_its_words_whole_unless_they_are_very_long() {
        let text = "it raises ZeroDivisionError and then ModuleNotFoundError again";
        assert_eq!(brief(text, 37), "it raises […] again");
        assert_eq!(brief(&"é".repeat(100), 11), "ééé […] ééé");
    }
}
