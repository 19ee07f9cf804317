//! For a terminal: the findings, then the parts and tests or the scores, then one line that sums up.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use super::edit::Line;
use super::escape::{inert, one_line};
use super::view::{FileScore, FindingView, PartView, TestView, Tone, Unreached, View, level_name};
use crate::common::text::{brief, clip, printable};
use crate::suggest::Suggestion;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DIM: Style = Style::new().dimmed();
const STRONG: Style = Style::new().bold();

pub fn render(view: &View) -> String {
    // There may be tens of thousands of findings, so each goes straight into the text.
    let mut text = String::new();
    for each in &view.findings {
        text += &inert(&finding(each));
        text += "\n\n";
    }
    let mut blocks = Vec::new();
    if !view.unreached.is_empty() {
        blocks.push(unreached(&view.unreached));
    }
    for note in &view.notes {
        blocks.push(format!("{} {}", paint(STRONG, "note:"), indented(note)));
    }
    if !view.parts.is_empty() {
        blocks.push(parts(&view.parts));
    }
    for of_file in view.tests.chunk_by(|a, b| a.place.file == b.place.file) {
        blocks.push(tests(of_file));
    }
    if view.scores.len() > 1 {
        blocks.push(scores(&view.scores));
    }
    blocks.push(summary(view));
    blocks.extend(view.memory.as_deref().map(indented));
    text + &inert(&blocks.join("\n\n"))
}

fn unreached(files: &[Unreached]) -> String {
    let title = paint(STRONG, Unreached::TITLE);
    let mut lines = vec![format!("{} {title}", paint(DOUBTFUL, "warning:"))];
    for file in files {
        lines.push(format!("  {}  {}", one_line(&file.file), file.extent()));
    }
    lines.push("  Add tests that reach them. --html and --json show each mutant.".into());
    lines.join("\n")
}

fn summary(view: &View) -> String {
    let headline = paint(style(view.tone).bold(), format!("{}.", view.headline));
    let mut parts = vec![headline, one_line(&view.summary)];
    if let Some(scope) = &view.scope {
        parts.push(paint(DIM, format!("{scope}.")));
    }
    parts.join(" ")
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Good => GOOD,
        Tone::Doubtful => DOUBTFUL,
        Tone::Bad => BAD,
        Tone::Plain => Style::new(),
    }
}

/// `text` in `style`, on one line and with its own control characters spelled out.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", one_line(&text.to_string()))
}

fn indented(text: &str) -> String {
    printable(text).replace('\n', "\n  ")
}

fn finding(finding: &FindingView) -> String {
    let level = paint(
        style(finding.level.into()),
        format!("{}:", level_name(finding.level)),
    );
    let mut lines = vec![format!("{level} {}", paint(STRONG, finding.title))];
    if let Some(place) = &finding.place {
        let mutant = finding
            .edit
            .as_ref()
            .map(|edit| format!("mutant {}", edit.id));
        let subject = mutant
            .or(finding.test.clone())
            .map(|subject| format!("  {}", paint(DIM, subject)));
        lines.push(format!(
            "  {}{}",
            one_line(&place.to_string()),
            subject.unwrap_or_default()
        ));
    }
    if let Some(source) = &finding.source {
        let source = one_line(&clip(source, 200));
        lines.push(format!("    {} {source}", paint(DIM, "|")));
    }
    if let Some(edit) = &finding.edit {
        lines.extend(edit.lines.iter().map(diff_line));
    }
    lines.push(format!("  {}", indented(&finding.message)));
    lines.extend(finding.suggestion.as_ref().map(suggestion));
    lines.join("\n")
}

pub fn suggestion(suggestion: &Suggestion) -> String {
    let mut lines = vec![format!("  {}", one_line(&suggestion.introduction()))];
    for line in printable(&suggestion.code).lines() {
        lines.push(format!("    {line}").trim_end().to_owned());
    }
    lines.join("\n")
}

fn diff_line(line: &Line) -> String {
    let colour = match line.sign {
        '-' => AnsiColor::Red.on_default(),
        _ => AnsiColor::Green.on_default(),
    };
    let head = paint(colour, format!("{} {}", line.sign, line.head));
    let marked = paint(colour.bold().underline(), &line.marked);
    format!("    {head}{marked}{}", paint(colour, &line.tail))
}

fn parts(parts: &[PartView]) -> String {
    let width = parts
        .iter()
        .map(|part| part.status.len())
        .max()
        .unwrap_or(0);
    let mut lines = vec![paint(STRONG, "Parts of the change")];
    for part in parts {
        let status = paint(style(part.tone), format!("{:width$}", part.status));
        let guard = part
            .guard
            .as_ref()
            .map(|test| paint(DIM, format!("  by {test}")));
        lines.push(format!(
            "  {status}  {}{}",
            one_line(&part.extent),
            guard.unwrap_or_default()
        ));
    }
    lines.join("\n")
}

fn tests(of_file: &[TestView]) -> String {
    let width = of_file
        .iter()
        .map(|test| test.result.len())
        .max()
        .unwrap_or(0);
    let mut lines = vec![paint(STRONG, &of_file[0].place.file)];
    for test in of_file {
        let result = paint(style(test.tone), format!("{:width$}", test.result));
        let rows = if test.rows > 1 {
            format!(" {} rows", test.rows)
        } else {
            String::new()
        };
        lines.push(format!(
            "  {result}  {}{}",
            one_line(&test.name),
            paint(DIM, &rows)
        ));
        // The findings have said why a test is at fault.
        if test.tone == Tone::Good || test.result == TestView::SKIPPED {
            lines.push(format!(
                "  {:width$}  {}",
                "",
                paint(DIM, brief(&test.reason, 200))
            ));
        }
    }
    lines.join("\n")
}

fn scores(files: &[FileScore]) -> String {
    let heading = "  score    noticed   survived  uncovered    untried  file";
    let mut lines = vec![paint(DIM, heading)];
    for file in files {
        let counts = file.counts().map(|number| format!("{number:11}")).concat();
        let name = one_line(&file.file);
        lines.push(format!("{:>7}{counts}  {name}", file.percentage()));
    }
    lines.join("\n")
}
