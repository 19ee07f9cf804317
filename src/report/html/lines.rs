//! The lines of one file on the page: today's source, with the removed lines put back where they were.

use serde::Serialize;

use super::highlight::{self, Token};
use crate::pr::diff::Hunk;

/// The style sheet has a rule for each indent up to this.
pub const MOST_INDENT: usize = 40;

#[derive(Serialize)]
pub struct Line {
    pub change: Change,
    /// In today's file. A removed line has the number of the line that now follows it.
    pub number: u32,
    /// In the base's file, where that is known.
    pub old_number: Option<u32>,
    pub tokens: Vec<Token>,
    /// In columns. The rest of a line that is too long for the screen is indented as far.
    pub indent: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Kept,
    Added,
    Removed,
}

/// A line of a hunk.
struct Edited<'a> {
    change: Change,
    number: u32,
    old_number: u32,
    text: &'a str,
}

impl Line {
    /// It stands for a line whose text is not known.
    pub fn blank(number: u32) -> Self {
        Self::new(Change::Kept, number, "")
    }

    fn new(change: Change, number: u32, text: &str) -> Self {
        let columns = text.chars().map_while(|it| match it {
            ' ' => Some(1),
            '\t' => Some(4),
            _ => None,
        });
        Self {
            change,
            number,
            old_number: None,
            tokens: highlight::plain(text),
            indent: columns.sum::<usize>().min(MOST_INDENT),
        }
    }

    fn of(edited: &Edited<'_>) -> Self {
        Self {
            old_number: (edited.change != Change::Added).then_some(edited.old_number),
            ..Self::new(edited.change, edited.number, edited.text)
        }
    }
}

fn edited_lines(hunks: &[Hunk]) -> Vec<Edited<'_>> {
    let mut lines = Vec::new();
    for hunk in hunks {
        let (mut number, mut old_number) = (hunk.line, hunk.old_line);
        for line in &hunk.lines {
            let (change, text) = match line.split_at_checked(1) {
                Some(("+", text)) => (Change::Added, text),
                Some(("-", text)) => (Change::Removed, text),
                Some((_, text)) => (Change::Kept, text),
                None => (Change::Kept, ""),
            };
            lines.push(Edited {
                change,
                number,
                old_number,
                text,
            });
            number = number.saturating_add((change != Change::Removed).into());
            old_number = old_number.saturating_add((change != Change::Added).into());
        }
    }
    lines
}

/// For a file whose source is not at hand.
pub fn of_hunks(hunks: &[Hunk]) -> Vec<Line> {
    edited_lines(hunks).iter().map(Line::of).collect()
}

/// Whether `source` is the file that `hunks` lead to.
pub fn fit(hunks: &[Hunk], source: &[String]) -> bool {
    let is_there = |line: &Edited<'_>| {
        let at = (line.number as usize).checked_sub(1);
        at.and_then(|at| source.get(at)).map(String::as_str) == Some(line.text)
    };
    let lines = edited_lines(hunks);
    lines
        .iter()
        .all(|it| it.change == Change::Removed || is_there(it))
}

/// Every line of a Python file, in colour.
pub fn of_source(source: &[String], hunks: &[Hunk]) -> Vec<Line> {
    let mut edited = edited_lines(hunks).into_iter().peekable();
    let mut lines = Vec::new();
    let mut last_old_number = 0_u32;
    for ((number, text), tokens) in (1..).zip(source).zip(highlight::python(source)) {
        let mut line = Line {
            old_number: (!hunks.is_empty()).then_some(last_old_number.saturating_add(1)),
            ..Line::new(Change::Kept, number, text)
        };
        while let Some(next) = edited.next_if(|it| it.number <= number) {
            match next.change {
                Change::Removed => lines.push(Line::of(&next)),
                Change::Kept | Change::Added => line = Line::of(&next),
            }
        }
        last_old_number = line.old_number.unwrap_or(last_old_number);
        lines.push(Line { tokens, ..line });
    }
    lines.extend(edited.map(|removed| Line::of(&removed)));
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::pr::diff::hunks;

    fn file() -> impl Strategy<Value = Vec<String>> {
        prop::collection::vec("[ab+-]?", 0..30)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_lines_are_both_versions(start in file(), old in file(), new in file(), end in file()) {
            let [old, new] = [old, new].map(|middle| [start.clone(), middle, end.clone()].concat());
            prop_assume!(old != new);
            let hunks = hunks(&old, &new);
            prop_assert!(fit(&hunks, &new));
            let (mut seen_old, mut seen_new) = (Vec::new(), Vec::new());
            for line in of_source(&new, &hunks) {
                let text: String = line.tokens.iter().map(|token| &*token.text).collect();
                seen_old.extend(line.old_number.map(|number| (number, text.clone())));
                seen_new.extend((line.change != Change::Removed).then_some((line.number, text)));
            }
            prop_assert_eq!(seen_old, Vec::from_iter((1..).zip(old)));
            prop_assert_eq!(seen_new, Vec::from_iter((1..).zip(new)));
        }
    }
}
