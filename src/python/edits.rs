//! Byte-range edits to a source.

use ruff_text_size::{TextRange, TextSize};

#[derive(Debug, Default)]
pub struct Edits(Vec<(TextRange, String)>);

impl Edits {
    /// Insertions at one place keep the order in which they were made.
    pub fn insert(&mut self, at: TextSize, text: impl Into<String>) {
        self.replace(TextRange::empty(at), text);
    }

    /// Ranges must not overlap. Line breaks in the range are kept, so the place must allow them.
    pub fn replace(&mut self, range: TextRange, text: impl Into<String>) {
        self.0.push((range, text.into()));
    }

    pub fn apply(mut self, source: &str) -> String {
        self.0
            .sort_by_key(|(range, _)| (range.start(), !range.is_empty()));
        let mut result = String::with_capacity(source.len() * 2);
        let mut done = 0;
        for (range, text) in &self.0 {
            result.push_str(&source[done..range.start().into()]);
            result.push_str(text);
            result.extend(source[*range].matches('\n'));
            done = range.end().into();
        }
        result + &source[done..]
    }
}
