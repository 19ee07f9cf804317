//! Annotations and the job summary, for GitHub Actions.

use std::io::Write;

use super::markdown;
use super::source::Sources;
use super::view::{FindingView, Location, Tone, Unreached, View, level_name};
use crate::common::error::{Context, Result};
use crate::common::text::{clip, printable};
use crate::pr::report::Level;

/// GitHub drops a step's annotations past this many of a level, and the whole of a longer summary.
const MOST_ANNOTATIONS: usize = 10;
const MOST_SUMMARY_BYTES: usize = 1 << 20;
const MOST_CHARACTERS: usize = 4_000;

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
    let mut all: Vec<_> = view.findings.iter().map(Annotation::of_finding).collect();
    all.extend(view.unreached.iter().map(Annotation::of_unreached));
    for note in &view.notes {
        all.push(Annotation::general(Level::Note, "Note", note.clone()));
    }
    // A failed job always says why.
    if view.tone == Tone::Bad && all.iter().all(|it| it.level != Level::Error) {
        let message = format!("{}. {}", view.headline, view.summary);
        all.push(Annotation::general(Level::Error, "claimcheck", message));
    }
    let mut commands = Vec::new();
    for level in [Level::Error, Level::Warning, Level::Note] {
        let of_level = all.iter().filter(|it| it.level == level);
        commands.extend(
            of_level
                .take(MOST_ANNOTATIONS)
                .map(|it| it.command(sources)),
        );
    }
    commands
}

/// For a check that could not run.
pub fn error(message: &str) -> String {
    format!(
        "::error title=claimcheck::{}",
        data(&clip(message, MOST_CHARACTERS))
    )
}

impl Annotation {
    fn of_finding(finding: &FindingView) -> Self {
        Self {
            level: finding.level,
            title: finding.title,
            place: finding.place.clone(),
            message: finding.in_plain_text(),
        }
    }

    fn of_unreached(unreached: &Unreached) -> Self {
        let place = unreached.stretches.first().map(|stretch| Location {
            file: unreached.file.clone(),
            line: stretch.first,
        });
        Self {
            level: Level::Warning,
            title: Unreached::TITLE,
            place,
            message: format!("Add tests that reach {}.", unreached.extent()),
        }
    }

    /// One that is about no particular line.
    fn general(level: Level, title: &'static str, message: String) -> Self {
        Self {
            level,
            title,
            place: None,
            message,
        }
    }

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
            data(&clip(&self.message, MOST_CHARACTERS))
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
