//! A mutant as a small diff.

use serde::Serialize;

use crate::mutation::MutantReport;
use crate::text::count;

const MOST_LINES: usize = 6;

#[derive(Serialize)]
pub struct Edit {
    pub id: String,
    pub lines: Vec<Line>,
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
            after.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail)) == Some(&to)
        };
        // A very long line is clipped in the report, and then nothing in it is marked.
        let (old, new) = match before.char_indices().filter_map(around).find(fits) {
            Some((head, tail)) => ([head, &from, tail], [head, &to, tail]),
            None => ([before, "", ""], [after, "", ""]),
        };
        let indent = &before[..before.len() - before.trim_start_matches([' ', '\t']).len()];
        let mut lines = side('-', old, indent);
        lines.extend(side('+', new, indent));
        Self { id: mutant.id.clone(), lines }
    }

    pub fn diff(&self) -> String {
        let line = |Line { sign, head, marked, tail }: &Line| format!("{sign} {head}{marked}{tail}");
        self.lines.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

fn side(sign: char, [head, marked, tail]: [&str; 3], indent: &str) -> Vec<Line> {
    let dedent = |text: &str| text.strip_prefix(indent).unwrap_or(text).to_owned();
    let line = |head, marked| Line { sign, head, marked, tail: String::new() };
    let mut parts = marked.trim_end_matches(['\\', '\n', ' ']).split('\n');
    let mut lines = vec![line(dedent(head), parts.next().unwrap_or_default().into())];
    lines.extend(parts.map(|part| line(String::new(), dedent(part))));
    if let Some(last) = lines.last_mut() {
        last.tail = tail.into();
    }
    if lines.len() > MOST_LINES {
        let rest = lines.split_off(MOST_LINES - 1).len();
        lines.push(line(format!("… {}", count(rest, "more line")), String::new()));
    }
    lines
}
