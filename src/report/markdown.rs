//! GitHub-flavoured Markdown, for comments and job summaries.

use super::escape::one_line;
use super::spans::{self, Span};
use super::view::{FileScore, FindingView, TestView, Tone, Unreached, View};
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
    let place = finding.place.iter().map(|place| code(&place.to_string()));
    let mutant = finding
        .edit
        .iter()
        .map(|edit| format!("mutant {}", code(&edit.id)));
    let about: String = place
        .chain(finding.test.as_deref().map(code))
        .chain(mutant)
        .map(|it| format!(" · {it}"))
        .collect();
    let diff = finding
        .edit
        .as_ref()
        .map(|edit| fenced("diff", &edit.diff()));
    let shown = diff
        .or(finding
            .source
            .as_ref()
            .map(|source| fenced("python", source)))
        .unwrap_or_default();
    format!(
        "\n\n{} **{}**{about}{shown}\n\n{}",
        icon(finding.level.into()),
        finding.title,
        prose(&finding.message)
    )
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

fn score(
    FileScore {
        file,
        summary,
        score,
    }: &FileScore,
) -> String {
    let counts = [
        summary.noticed(),
        summary.survived,
        summary.uncovered,
        summary.untried,
    ]
    .map(|it| it.to_string());
    row(&[
        &[
            code(file),
            score.map_or("-".into(), |score| format!("{score:.1}%")),
        ],
        &counts[..],
    ]
    .concat())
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
