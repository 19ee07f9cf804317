//! Of a long text, a test should hold only the few words that matter.

/// A text up to this long is asserted whole. One test then serves for every part of a message.
const SHORT: usize = 180;
/// An excerpt goes on for at least this far past the first difference.
const BEYOND: usize = 24;

#[derive(Debug, Clone, PartialEq)]
pub enum Excerpt {
    Whole(String),
    Start(String),
    Part(String),
}

impl Excerpt {
    /// Something that holds for `text` and not for `other`, which must differ from it.
    pub fn telling_apart(text: &str, other: &str) -> Self {
        if text.len() <= SHORT {
            return Self::Whole(text.into());
        }
        let same = text
            .bytes()
            .zip(other.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        let split = text.floor_char_boundary(same);
        // It begins as late as will do: with the word that differs, or the word before.
        let word_at = |text: &str| text.rfind([' ', '\n']).map_or(0, |at| at + 1);
        let own = word_at(&text[..split]);
        let starts = [own, word_at(text[..own].trim_end())];
        let least = text.ceil_char_boundary((split + BEYOND).min(text.len()));
        let end = text[least..]
            .find([' ', '\n'])
            .map_or(text.len(), |at| least + at);
        let end = text.floor_char_boundary(end.min(least + BEYOND));
        for start in starts {
            let start = text.ceil_char_boundary(start.max(split.saturating_sub(BEYOND)));
            let part = &text[start..end];
            if !other.contains(part) {
                return Self::Part(part.into());
            } else if start == 0 && !other.starts_with(part) {
                return Self::Start(part.into());
            }
        }
        Self::Whole(text.into())
    }

    /// The whole of a short text, and the first words of a long one.
    pub fn opening(text: &str) -> Self {
        match Self::telling_apart(text, "") {
            Self::Part(start) => Self::Start(start),
            excerpt => excerpt,
        }
    }

    pub fn text(&self) -> &str {
        let (Self::Whole(text) | Self::Start(text) | Self::Part(text)) = self;
        text
    }
}
