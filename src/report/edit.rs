//! A mutant as a small diff.

use serde::Serialize;

use crate::common::text::{brief, count};
use crate::mutation::MutantReport;

const MOST_LINES: usize = 6;
/// Characters. A report clips a long line, but keeps more than this of its start.
const OPENING: usize = 500;

#[derive(Serialize)]
pub struct Edit {
    pub id: String,
    pub line: u32,
    /// Short enough for a list.
    pub from: String,
    pub to: String,
    pub lines: Vec<Line>,
    /// How its first line starts.
    #[serde(skip)]
    opening: String,
}

/// `marked` is the part that the mutant changes.
#[derive(Serialize)]
pub struct Line {
    pub sign: char,
    pub head: String,
    pub marked: String,
    pub tail: String,
}

impl Edit {
    pub fn of(mutant: &MutantReport) -> Self {
        let (before, after) = (mutant.before.as_str(), mutant.after.as_str());
        let (from, to) = (mutant.from.replace('\r', ""), mutant.to.replace('\r', ""));
        let around = |(at, _)| Some((&before[..at], before[at..].strip_prefix(&from)?));
        let fits = |&(head, tail): &(&str, &str)| {
            after
                .strip_prefix(head)
                .and_then(|rest| rest.strip_suffix(tail))
                == Some(&to)
        };
        // A very long line is clipped in the report, and then nothing in it is marked.
        let (old, new) = match before.char_indices().filter_map(around).find(fits) {
            Some((head, tail)) => ([head, &from, tail], [head, &to, tail]),
            None => ([before, "", ""], [after, "", ""]),
        };
        let indent = &before[..before.len() - before.trim_start_matches([' ', '\t']).len()];
        let mut lines = side('-', old, indent);
        lines.extend(side('+', new, indent));
        let opening = before
            .chars()
            .take_while(|&character| character != '\n')
            .take(OPENING)
            .collect();
        Self {
            id: mutant.id.clone(),
            line: mutant.line,
            from: brief(&from, 60),
            to: brief(&to, 60),
            lines,
            opening,
        }
    }

    /// Whether a file with these lines is still as it was when the mutant was made.
    pub fn fits(&self, source: &[String]) -> bool {
        let line = (self.line as usize)
            .checked_sub(1)
            .and_then(|at| source.get(at));
        line.is_some_and(|line| line.chars().take(OPENING).eq(self.opening.chars()))
    }

    pub fn diff(&self) -> String {
        let line = |Line {
                        sign,
                        head,
                        marked,
                        tail,
                    }: &Line| format!("{sign} {head}{marked}{tail}");
        self.lines.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

fn side(sign: char, [head, marked, tail]: [&str; 3], indent: &str) -> Vec<Line> {
    let dedent = |text: &str| text.strip_prefix(indent).unwrap_or(text).to_owned();
    let line = |head, marked| Line {
        sign,
        head,
        marked,
        tail: String::new(),
    };
    let mut parts = marked.trim_end_matches(['\\', '\n', ' ']).split('\n');
    let mut lines = vec![line(dedent(head), parts.next().unwrap_or_default().into())];
    lines.extend(parts.map(|part| line(String::new(), dedent(part))));
    if let Some(last) = lines.last_mut() {
        last.tail = tail.into();
    }
    if lines.len() > MOST_LINES {
        let rest = lines.split_off(MOST_LINES - 1).len();
        lines.push(line(
            format!("… {}", count(rest, "more line")),
            String::new(),
        ));
    }
    lines
}
