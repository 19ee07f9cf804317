//! For a terminal: the findings, then the tests or the scores, then one line that sums up.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use super::edit::Line;
use super::escape::{inert, one_line};
use super::view::{FileScore, FindingView, TestView, Tone, Unreached, View, level_name};
use crate::common::text::{brief, clip, printable};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DIM: Style = Style::new().dimmed();
const STRONG: Style = Style::new().bold();

pub fn render(view: &View) -> String {
    let mut blocks: Vec<_> = view.findings.iter().map(finding).collect();
    if !view.unreached.is_empty() {
        let file = |it: &Unreached| format!("\n  {}  {}", one_line(&it.file), it.extent());
        let files: String = view.unreached.iter().map(file).collect();
        let advice = "Add tests that reach them. --html and --json show each mutant.";
        blocks.push(format!(
            "{} {}{files}\n  {advice}",
            paint(DOUBTFUL, "warning:"),
            paint(STRONG, Unreached::TITLE)
        ));
    }
    blocks.extend(
        view.notes
            .iter()
            .map(|note| format!("{} {}", paint(STRONG, "note:"), indented(note))),
    );
    blocks.extend(
        view.tests
            .chunk_by(|a, b| a.place.file == b.place.file)
            .map(tests),
    );
    if view.scores.len() > 1 {
        blocks.push(scores(&view.scores));
    }
    let scope = view
        .scope
        .iter()
        .map(|scope| format!(" {}", paint(DIM, format!("{scope}."))))
        .collect::<String>();
    let headline = paint(style(view.tone).bold(), format!("{}.", view.headline));
    blocks.push(format!("{headline} {}{scope}", one_line(&view.summary)));
    blocks.extend(view.memory.as_deref().map(indented));
    inert(&blocks.join("\n\n"))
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
        let subject = mutant.or(finding.test.clone()).unwrap_or_default();
        lines.push(format!(
            "  {}  {}",
            one_line(&place.to_string()),
            paint(DIM, &subject)
        ));
    }
    lines.extend(
        finding
            .source
            .iter()
            .map(|source| format!("    {} {}", paint(DIM, "|"), one_line(&clip(source, 200)))),
    );
    lines.extend(
        finding
            .edit
            .iter()
            .flat_map(|edit| &edit.lines)
            .map(diff_line),
    );
    lines.push(format!("  {}", indented(&finding.message)));
    lines.join("\n")
}

fn diff_line(
    Line {
        sign,
        head,
        marked,
        tail,
    }: &Line,
) -> String {
    let colour = if *sign == '-' {
        AnsiColor::Red
    } else {
        AnsiColor::Green
    }
    .on_default();
    let (head, marked) = (
        paint(colour, format!("{sign} {head}")),
        paint(colour.bold().underline(), marked),
    );
    format!("    {head}{marked}{}", paint(colour, tail))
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
    let row = |FileScore {
                   file,
                   summary,
                   score,
               }: &FileScore| {
        let score = score.map_or("-".into(), |score| format!("{score:.1}%"));
        let counts = [
            summary.noticed(),
            summary.survived,
            summary.uncovered,
            summary.untried,
        ];
        format!(
            "\n{score:>7}{}  {}",
            counts.map(|number| format!("{number:11}")).concat(),
            one_line(file)
        )
    };
    let heading = paint(
        DIM,
        "  score    noticed   survived  uncovered    untried  file",
    );
    heading + &files.iter().map(row).collect::<String>()
}
