//! Colours for Python source.

use std::sync::LazyLock;

use regex_lite::Regex;

/// A CSS class, which may be empty, and the text.
pub type Token = (&'static str, String);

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

/// The tokens of each line.
pub fn python(lines: &[String]) -> Vec<Vec<Token>> {
    let (text, mut coloured, mut done) = (lines.join("\n"), vec![Vec::new()], 0);
    let mut add = |class, text: &str| {
        for (index, part) in text.split('\n').enumerate() {
            if index > 0 {
                coloured.push(Vec::new());
            }
            if let Some(line) = coloured.last_mut().filter(|_| !part.is_empty()) {
                line.push((class, part.to_owned()));
            }
        }
    };
    for groups in TOKENS.captures_iter(&text) {
        if let Some((class, token)) = CLASSES
            .into_iter()
            .zip(groups.iter().skip(1))
            .find_map(|(it, at)| Some((it, at?)))
        {
            add("", &text[done..token.start()]);
            add(class, token.as_str());
            done = token.end();
        }
    }
    add("", &text[done..]);
    coloured
}
