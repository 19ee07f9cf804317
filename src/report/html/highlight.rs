//! Colours for Python source.

use std::sync::LazyLock;

use regex_lite::{Captures, Match, Regex};
use serde::Serialize;

#[derive(Serialize)]
pub struct Token {
    /// A CSS class, or nothing for plain text.
    class: &'static str,
    pub text: String,
}

/// The class of each group in [`TOKENS`], in order.
const CLASSES: [&str; 4] = ["comment", "string", "keyword", "number"];

static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    let string = r#"(?s:"""(?:\\.|[^\\])*?(?:"""|$)|'''(?:\\.|[^\\])*?(?:'''|$)|"(?:\\.|[^\\"\n])*"?|'(?:\\.|[^\\'\n])*'?)"#;
    let keyword = "and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|\
                   import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield";
    Regex::new(&format!(
        r"(#.*)|({string})|\b({keyword})\b|\b(\d[\w.]*|None|True|False)\b"
    ))
    .expect("it is valid")
});

/// A line with no colours.
pub fn plain(line: &str) -> Vec<Token> {
    let text = line.to_owned();
    vec![Token { class: "", text }]
}

/// The tokens of each line.
pub fn python(lines: &[String]) -> Vec<Vec<Token>> {
    let source = lines.join("\n");
    let mut coloured = vec![Vec::new()];
    let mut done = 0;
    for (class, token) in TOKENS.captures_iter(&source).filter_map(classify) {
        append(&mut coloured, "", &source[done..token.start()]);
        append(&mut coloured, class, token.as_str());
        done = token.end();
    }
    append(&mut coloured, "", &source[done..]);
    coloured
}

/// The group that matched, with its class.
fn classify(groups: Captures<'_>) -> Option<(&'static str, Match<'_>)> {
    let mut classes = CLASSES.into_iter().zip(groups.iter().skip(1));
    classes.find_map(|(class, group)| Some((class, group?)))
}

/// Adds `text` to the last line, and starts a new line at each line end in it.
fn append(lines: &mut Vec<Vec<Token>>, class: &'static str, text: &str) {
    for (index, part) in text.split('\n').enumerate() {
        if index > 0 {
            lines.push(Vec::new());
        }
        if !part.is_empty()
            && let Some(line) = lines.last_mut()
        {
            let text = part.to_owned();
            line.push(Token { class, text });
        }
    }
}
