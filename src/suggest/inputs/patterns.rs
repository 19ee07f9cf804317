//! Strings that a regular expression of the code matches.

use regex_syntax::hir::{Class, Hir, HirKind};

const MOST_SAMPLES: usize = 6;
const MOST_REPEATS: u32 = 12;

/// Empty if `text` does not look like a pattern, or uses what only Python's patterns have.
pub fn samples(text: &str) -> Vec<String> {
    let signs = [
        "\\d", "\\D", "\\W", "\\S", "\\w", "\\s", "\\b", "(?", "]+", "]*", "]?", ")$", ")?", ")+",
        ".*", ".+", "]{", "])",
    ];
    let is_pattern =
        signs.iter().any(|sign| text.contains(sign)) || (text.len() > 2 && text.ends_with('$'));
    let mut parser = regex_syntax::ParserBuilder::new();
    // Without case folding, the samples keep the pattern's own letters.
    let plain = text.replace("(?i)", "").replace("\\Z", "$");
    let parsed = is_pattern.then(|| parser.unicode(false).utf8(false).build().parse(&plain).ok());
    let Some(pattern) = parsed.flatten() else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for choice in 0..MOST_SAMPLES {
        let sample = String::from_utf8_lossy(&sample(&pattern, choice)).into_owned();
        if !sample.is_empty() && sample.len() <= 60 && !found.contains(&sample) {
            found.push(sample);
        }
    }
    found
}

/// Each `choice` takes other branches and other numbers of repeats.
fn sample(pattern: &Hir, choice: usize) -> Vec<u8> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => Vec::new(),
        HirKind::Literal(literal) => literal.0.to_vec(),
        HirKind::Class(class) => {
            let has = |byte: &u8| match class {
                Class::Bytes(class) => class
                    .iter()
                    .any(|it| (it.start()..=it.end()).contains(byte)),
                Class::Unicode(class) => class
                    .iter()
                    .any(|it| (it.start()..=it.end()).contains(&char::from(*byte))),
            };
            let usual: Vec<_> = b"a1A ".iter().copied().filter(has).collect();
            let members = if usual.is_empty() {
                (b'\t'..=b'~').filter(has).collect()
            } else {
                usual
            };
            members
                .get(choice / 2 % members.len().max(1))
                .copied()
                .into_iter()
                .collect()
        }
        HirKind::Repetition(it) => {
            let times = (it.min + (choice as u32 + 1) % 2).min(it.max.unwrap_or(u32::MAX));
            let mut repeated = sample(&it.sub, choice).repeat(times.min(MOST_REPEATS) as usize);
            repeated.truncate(1000);
            repeated
        }
        HirKind::Capture(it) => sample(&it.sub, choice),
        HirKind::Concat(parts) => parts.iter().flat_map(|part| sample(part, choice)).collect(),
        HirKind::Alternation(branches) => sample(&branches[choice % branches.len()], choice),
    }
}
