//! GitHub-flavoured Markdown, for comments and job summaries.

use super::escape::one_line;
use super::spans::{self, Span};
use super::view::{FileScore, FindingView, PartView, TestView, Tone, Unreached, View};
use crate::common::text::{clip, printable};

const CUT: &str =
    "\n\n*The rest is left out for lack of room. `--html` and `--json` have all of it.*";

/// At most `most_bytes` long, if that leaves room for the heading. It is cut between blocks, and says so.
pub fn render(view: &View, most_bytes: usize) -> String {
    let mut page = format!(
        "## {} claimcheck {}: {}",
        icon(view.tone),
        view.command,
        view.headline
    );
    for block in blocks(view) {
        if page.len() + block.len() + CUT.len() >= most_bytes {
            page.push_str(CUT);
            break;
        }
        page.push_str(&block);
    }
    page + "\n"
}

fn blocks(view: &View) -> Vec<String> {
    let paragraph = |text: &str| format!("\n\n{}", prose(text));
    let scope = view
        .scope
        .iter()
        .map(|scope| format!(" {scope}."))
        .collect::<String>();
    let mut blocks = vec![paragraph(&format!("{}{scope}", view.summary))];
    blocks.extend(
        view.memory
            .iter()
            .chain(&view.notes)
            .map(|text| paragraph(text)),
    );
    let mut section = |heading: &str, items: Vec<String>| {
        if !items.is_empty() {
            blocks.push(format!("\n\n### {heading}"));
            blocks.extend(items);
        }
    };
    let unreached = |it: &Unreached| format!("\n- {}: {}", code(&it.file), it.extent());
    section("Findings", view.findings.iter().map(finding).collect());
    section(
        &format!("{}\n", Unreached::TITLE),
        view.unreached.iter().map(unreached).collect(),
    );
    section(
        "Parts\n\n| Status | Part | Guard |\n|---|---|---|",
        view.parts.iter().map(part).collect(),
    );
    section(
        "Tests\n\n| Result | Test | Why |\n|---|---|---|",
        view.tests.iter().map(test).collect(),
    );
    section(
        "Files\n\n| File | Score | Noticed | Survived | Uncovered | Untried |\n|---|--:|--:|--:|--:|--:|",
        view.scores.iter().map(score).collect(),
    );
    blocks
}

fn icon(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "✅",
        Tone::Doubtful => "⚠️",
        Tone::Bad => "❌",
        Tone::Plain => "➖",
    }
}

fn finding(finding: &FindingView) -> String {
    let icon = icon(finding.level.into());
    let mut heading = vec![format!("{icon} **{}**", finding.title)];
    heading.extend(finding.place.as_ref().map(|it| code(&it.to_string())));
    heading.extend(finding.test.as_deref().map(code));
    let mut listing = String::new();
    if let Some(edit) = &finding.edit {
        heading.push(format!("mutant {}", code(&edit.id)));
        listing = fenced("diff", &edit.diff());
    } else if let Some(source) = &finding.source {
        listing = fenced("python", source);
    }
    let mut message = prose(&finding.message);
    if let Some(suggestion) = &finding.suggestion {
        let test = fenced("python", suggestion.code.trim_end());
        message += &format!("\n\n{}{test}", prose(&suggestion.introduction()));
    }
    format!("\n\n{}{listing}\n\n{message}", heading.join(" · "))
}

fn part(part: &PartView) -> String {
    let guard = part.guard.as_deref().map(code).unwrap_or_default();
    row(&[
        format!("{} {}", icon(part.tone), part.status),
        code(&part.extent),
        guard,
    ])
}

fn test(test: &TestView) -> String {
    let rows = if test.rows > 1 {
        format!(" ({} rows)", test.rows)
    } else {
        String::new()
    };
    let name = code(&format!("{}::{}", test.place.file, test.name));
    row(&[
        format!("{} {}", icon(test.tone), test.result),
        name + &rows,
        prose(&clip(&test.reason, 300)),
    ])
}

fn score(file: &FileScore) -> String {
    let mut cells = vec![code(&file.file), file.percentage()];
    cells.extend(file.counts().map(|number| number.to_string()));
    row(&cells)
}

/// A bar ends a cell even within code.
fn row(cells: &[String]) -> String {
    format!(
        "\n| {} |",
        cells
            .iter()
            .map(|cell| cell.replace('|', "\\|"))
            .collect::<Vec<_>>()
            .join(" | ")
    )
}

/// More backticks than `text` has in a row.
fn ticks(text: &str, least: usize) -> String {
    "`".repeat(
        text.split(|character| character != '`')
            .map(|run| run.len() + 1)
            .fold(least, usize::max),
    )
}

fn fenced(language: &str, text: &str) -> String {
    let fence = ticks(text, 3);
    format!("\n\n{fence}{language}\n{}\n{fence}", printable(text))
}

fn code(text: &str) -> String {
    let (ticks, text) = (ticks(text, 1), one_line(text));
    let pad = if text.is_empty() || text.contains('`') {
        " "
    } else {
        ""
    };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A message on one line, with the code that it quotes shown as code.
fn prose(message: &str) -> String {
    let flat = message.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut shown = String::new();
    for Span { text, is_code } in spans::split(&flat) {
        let part = if is_code {
            code(text)
        } else {
            text.split(' ')
                .map(plain_word)
                .collect::<Vec<_>>()
                .join(" ")
        };
        // Two spans that touch would be read as one longer run of backticks.
        if shown.ends_with('`') && part.starts_with('`') {
            shown.push(' ');
        }
        shown.push_str(&part);
    }
    shown
}

/// GitHub makes links and mentions even of escaped text, so any word that could be markup is shown as code.
fn plain_word(word: &str) -> String {
    let is_plain =
        |character: char| character.is_alphanumeric() || ".,;:'\"()%?/-".contains(character);
    let is_link = word.contains("://") || word.to_lowercase().contains("www.");
    if word.chars().all(is_plain) && !is_link {
        word.to_owned()
    } else {
        code(word)
    }
}
