//! Annotations and the job summary, for GitHub Actions.

use std::io::Write;

use super::markdown;
use super::source::Sources;
use super::view::{Location, Tone, Unreached, View, level_name};
use crate::common::error::{Context, Result};
use crate::common::text::{clip, printable};
use crate::pr::report::Level;

/// GitHub drops a step's annotations past this many of a level, and the whole of a longer summary.
const MOST_ANNOTATIONS: usize = 10;
const MOST_SUMMARY_BYTES: usize = 1 << 20;

pub fn is_detected() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

struct Annotation {
    level: Level,
    title: &'static str,
    place: Option<Location>,
    message: String,
}

/// Workflow commands, one a line.
pub fn annotations(view: &View, sources: &Sources) -> Vec<String> {
    let findings = view.findings.iter().map(|finding| {
        let edit = finding
            .edit
            .as_ref()
            .map(|edit| format!("{}\nMutant {}", edit.diff(), edit.id));
        let parts: Vec<_> = [finding.test.clone(), Some(finding.message.clone()), edit]
            .into_iter()
            .flatten()
            .collect();
        Annotation {
            level: finding.level,
            title: finding.title,
            place: finding.place.clone(),
            message: parts.join("\n"),
        }
    });
    let unreached = view.unreached.iter().map(|it| Annotation {
        level: Level::Warning,
        title: Unreached::TITLE,
        place: it.stretches.first().map(|stretch| Location {
            file: it.file.clone(),
            line: stretch.first,
        }),
        message: format!("Add tests that reach {}.", it.extent()),
    });
    let note = |note: &String| Annotation {
        level: Level::Note,
        title: "Note",
        place: None,
        message: note.clone(),
    };
    let mut all: Vec<_> = findings
        .chain(unreached)
        .chain(view.notes.iter().map(note))
        .collect();
    // A failed job always says why.
    if view.tone == Tone::Bad && all.iter().all(|it| it.level != Level::Error) {
        let message = format!("{}. {}", view.headline, view.summary);
        all.push(Annotation {
            level: Level::Error,
            title: "claimcheck",
            place: None,
            message,
        });
    }
    let first = |level| {
        all.iter()
            .filter(move |it| it.level == level)
            .take(MOST_ANNOTATIONS)
    };
    [Level::Error, Level::Warning, Level::Note]
        .into_iter()
        .flat_map(first)
        .map(|it| it.command(sources))
        .collect()
}

/// For a check that could not run.
pub fn error(message: &str) -> String {
    format!("::error title=claimcheck::{}", data(&clip(message, 4_000)))
}

impl Annotation {
    fn command(&self, sources: &Sources) -> String {
        let name = if self.level == Level::Note {
            "notice"
        } else {
            level_name(self.level)
        };
        let place = |Location { file, line }: &Location| {
            format!(
                "file={},line={line},",
                property(&sources.in_repository(file))
            )
        };
        let (place, title) = (
            self.place.as_ref().map(place).unwrap_or_default(),
            property(self.title),
        );
        format!(
            "::{name} {place}title={title}::{}",
            data(&clip(&self.message, 4_000))
        )
    }
}

fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// Adds to the step's summary, in the room that earlier commands have left.
pub fn add_summary(view: &View) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let append = || {
        let mut file = std::fs::File::options()
            .create(true)
            .append(true)
            .open(&path)?;
        let room = MOST_SUMMARY_BYTES.saturating_sub(file.metadata()?.len() as usize + 1);
        let summary = markdown::render(view, room);
        if summary.len() <= room {
            write!(file, "\n{summary}")
        } else {
            Ok(())
        }
    };
    append().or_fail(format!(
        "cannot write the job summary to {}",
        path.display()
    ))
}
