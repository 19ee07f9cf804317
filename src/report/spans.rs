//! Finds the code that a message quotes, so that HTML and Markdown can style it.
//!
//! A message quotes code between single backticks, but the user's code, test names and error
//! messages may have backticks of their own. Those must all be shown. So a backtick is removed
//! only where it is clearly one of our quotes:
//!
//! - Python allows backticks only in strings and comments. A quote therefore ends at the first
//!   backtick that is outside a string.
//! - What follows a colon, a bracket or a double quote may come from a run, as in
//!   `raises ValueError: …` or `test_parse[…]`. From there on, the message is left as it is.
//! - If any quote is in doubt, the whole message is left as it is.

use serde::Serialize;

#[derive(Debug, PartialEq, Serialize)]
pub struct Span<'a> {
    pub text: &'a str,
    pub is_code: bool,
}

/// Splits `message` into prose and quoted code.
pub fn split(message: &str) -> Vec<Span<'_>> {
    let mut spans = split_at_quotes(message).unwrap_or_else(|| vec![prose(message)]);
    spans.retain(|span| !span.text.is_empty());
    spans
}

fn prose(text: &str) -> Span<'_> {
    Span {
        text,
        is_code: false,
    }
}

/// None if a quote is in doubt.
fn split_at_quotes(message: &str) -> Option<Vec<Span<'_>>> {
    let mut spans = Vec::new();
    let mut rest = message;
    while let Some((before, quoted)) = rest.split_once('`') {
        let own_words = if spans.is_empty() {
            without_lead_in(before)
        } else {
            before
        };
        if own_words.contains(": ") || own_words.contains(['[', '"']) {
            break;
        }
        let (code, after) = quoted.split_at(code_length(quoted)?);
        let after = &after['`'.len_utf8()..];
        let starts_word =
            before.ends_with([' ', '(']) || rest.len() == message.len() && before.is_empty();
        let ends_word = after.is_empty() || after.starts_with([' ', '\n', '.', ',', ':', ';', ')']);
        if code.is_empty() || !starts_word || !ends_word {
            return None;
        }
        spans.extend([
            prose(before),
            Span {
                text: code,
                is_code: true,
            },
        ]);
        rest = after;
    }
    spans.push(prose(rest));
    Some(spans)
}

/// Drops a colon that only leads in to the first quote, as in "Fails with the change: ". A colon
/// after the name of an exception, or after "fails", leads in to text from the run, and stays.
fn without_lead_in(text: &str) -> &str {
    let Some(lead_in) = text.strip_suffix(": ") else {
        return text;
    };
    let last_word = lead_in.rsplit(' ').next().unwrap_or_default();
    let is_ours = last_word.bytes().all(|byte| byte.is_ascii_lowercase()) && last_word != "fails";
    if is_ours { lead_in } else { text }
}

/// The length of the Python code at the start of `text`, up to the backtick that closes it.
fn code_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 0;
    loop {
        match *bytes.get(at)? {
            b'`' => return Some(at),
            b'\'' | b'"' => at += string_length(&bytes[at..])?,
            // A comment may hold anything, so its end is certain only if one backtick is left.
            b'#' => {
                return text[at..]
                    .find('`')
                    .map(|offset| at + offset)
                    .filter(|&end| text.rfind('`') == Some(end));
            }
            _ => at += 1,
        }
    }
}

/// The length of the string literal at the start of `code`, with its quotes.
fn string_length(code: &[u8]) -> Option<usize> {
    let is_triple = code.starts_with(&[code[0]; 3]);
    let quotes = &code[..if is_triple { 3 } else { 1 }];
    let mut at = quotes.len();
    while !code.get(at..)?.starts_with(quotes) {
        at += if code.get(at) == Some(&b'\\') { 2 } else { 1 };
    }
    Some(at + quotes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The message, with its code between angle quotes.
    fn styled(message: &str) -> String {
        let show = |Span { text, is_code }| {
            if is_code {
                format!("«{text}»")
            } else {
                text.to_owned()
            }
        };
        split(message).into_iter().map(show).collect()
    }

    #[test]
    fn only_our_own_quotes_are_removed() {
        for (message, expected) in [
            ("`>` becomes `>=`.", "«>» becomes «>=»."),
            ("`'`a`'` becomes `''`.", "«'`a`'» becomes «''»."),
            ("`f('a` or `b')` fails", "«f('a` or `b')» fails"),
            (
                r#"`"""a"`""" + '\'`'` is removed"#,
                r#"«"""a"`""" + '\'`'» is removed"#,
            ),
            (
                "With the change: `f()` fails: `a` is bad",
                "With the change: «f()» fails: `a` is bad",
            ),
            (
                "Mark it `# pragma: no mutate`.",
                "Mark it «# pragma: no mutate».",
            ),
        ] {
            assert_eq!(styled(message), expected);
        }
    }

    #[test]
    fn a_message_in_doubt_is_left_as_it_is() {
        for message in [
            "It raises ValueError: `a` is bad",
            "test_it[a `b` c] fails",
            "`x # the `y` case` is removed",
            "`'cut […] short` fails",
            "a ` b",
            "``",
            "`'é\\",
        ] {
            assert_eq!(styled(message), message);
        }
    }
}
