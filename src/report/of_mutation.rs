//! The result of `mutate`, in words.

use super::edit::Edit;
use super::rule::Rule;
use super::view::{FileScore, FindingView, Location, Stretch, Tone, Unreached, View};
use crate::common::text::count;
use crate::mutation::report::Summary;
use crate::mutation::{MutantReport, Report, Status};
use crate::pr::report::{Kind, Level};

/// Past this many, uncovered mutants are given as ranges of lines: each would only say "run this line".
const MOST_UNCOVERED: usize = 10;
const MOST_DENIED: usize = 10;
const EQUIVALENT: &str = "No test can notice an edit that changes no behaviour. Accept such a mutant with a comment at its line: `# claimcheck: accept ID REASON`.";
/// Uncovered mutants this many lines apart, or fewer, belong to one stretch.
const STRETCH_GAP: u32 = 3;

pub fn view(report: &Report, min_score: Option<f64>) -> View<'_> {
    let (tone, headline) = headline(report, min_score);
    let Gaps {
        findings,
        unreached,
    } = gaps(&report.mutants, Level::Warning);
    let shard = report.shard.as_ref();
    View {
        command: "mutate",
        origin: report.origin.clone(),
        could_not_run: report.score.is_none() && report.summary.untried > 0,
        tone,
        headline,
        summary: summary(report),
        scope: shard.map(|shard| format!("Shard {} of {}", shard.index, shard.count)),
        findings,
        unreached,
        notes: notes(report),
        scores: by_file(&report.mutants).map(file_score).collect(),
        ..View::default()
    }
}

fn headline(report: &Report, min_score: Option<f64>) -> (Tone, String) {
    let summary = &report.summary;
    let Some(score) = report.score else {
        return match summary.untried {
            0 => (Tone::Plain, "Nothing to mutate".into()),
            _ => (Tone::Bad, "No mutant was tried".into()),
        };
    };
    let has_gaps = summary.survived + summary.uncovered > 0;
    let (tone, rest) = match min_score {
        Some(least) => match summary.reaches(least) {
            Some(true) if has_gaps => (
                Tone::Doubtful,
                format!(", which meets the minimum of {least}%, with warnings"),
            ),
            Some(true) => (Tone::Good, format!(", which meets the minimum of {least}%")),
            Some(false) => (Tone::Bad, format!(", below the minimum of {least}%")),
            None => (Tone::Doubtful, format!(" so far, and {least}% is needed")),
        },
        None if summary.untried > 0 => (Tone::Doubtful, " so far".into()),
        None if has_gaps => (Tone::Doubtful, String::new()),
        None => (Tone::Good, String::new()),
    };
    (tone, format!("Score {score}%{rest}"))
}

fn summary(report: &Report) -> String {
    let summary = &report.summary;
    if report.score.is_none() {
        return format!("Found {}.", count(summary.untried, "mutant"));
    }
    let mut counts = format!("{} killed", summary.killed);
    for (number, status) in [
        (summary.timeout, "timed out"),
        (summary.survived, "survived"),
        (summary.uncovered, "uncovered"),
        (summary.untried, "untried"),
    ] {
        if number > 0 {
            counts += &format!(", {number} {status}");
        }
    }
    let tried = count(summary.tried(), "mutant");
    format!("Tests notice {} of {tried} ({counts}).", summary.noticed())
}

fn notes(report: &Report) -> Vec<String> {
    let mut notes = report.notes.clone();
    notes.extend(
        report
            .mutants
            .iter()
            .filter_map(why_untried)
            .take(MOST_DENIED),
    );
    if report.summary.survived > 0 {
        notes.push(EQUIVALENT.into());
    }
    notes
}

fn why_untried(mutant: &MutantReport) -> Option<String> {
    if mutant.status != Status::Untried {
        return None;
    }
    let reason = mutant.reason.as_ref()?;
    Some(format!("{}:{}: {reason}", mutant.file, mutant.line))
}

fn by_file(mutants: &[MutantReport]) -> impl Iterator<Item = &[MutantReport]> {
    mutants.chunk_by(|a, b| a.file == b.file)
}

fn file_score(of_file: &[MutantReport]) -> FileScore {
    let summary = Summary::of(of_file);
    FileScore {
        file: of_file[0].file.clone(),
        summary,
        score: summary.score(),
    }
}

/// The mutants that no test noticed.
pub struct Gaps<'a> {
    pub findings: Vec<FindingView>,
    /// The uncovered ones, if they are too many for a finding each.
    pub unreached: Vec<Unreached<'a>>,
}

/// `mutants` must be in order of file and place.
pub fn gaps<'a>(mutants: impl IntoIterator<Item = &'a MutantReport>, level: Level) -> Gaps<'a> {
    let mutants = Vec::from_iter(mutants);
    let mut gaps = mutants.clone();
    gaps.retain(|it| it.status.is_gap());
    let mut unreached = Vec::new();
    if gaps.iter().filter(|gap| is_uncovered(gap)).count() > MOST_UNCOVERED {
        gaps.retain(|gap| !is_uncovered(gap));
        let files = mutants.chunk_by(|a, b| a.file == b.file);
        unreached.extend(files.filter_map(unreached_lines));
    }
    Gaps {
        findings: gaps.into_iter().map(|gap| finding(gap, level)).collect(),
        unreached,
    }
}

fn is_uncovered(mutant: &MutantReport) -> bool {
    mutant.status == Status::Uncovered
}

fn finding(mutant: &MutantReport, level: Level) -> FindingView {
    let rule = if is_uncovered(mutant) {
        Rule::Uncovered
    } else {
        Rule::Of(Kind::Gap)
    };
    FindingView {
        level,
        rule,
        title: rule.title(),
        message: mutant.reason.clone().unwrap_or_default(),
        place: Some(Location {
            file: mutant.file.clone(),
            line: mutant.line,
        }),
        test: None,
        source: None,
        edit: Some(Edit::of(mutant)),
        suggestion: mutant.suggestion.clone(),
    }
}

fn unreached_lines<'a>(of_file: &[&'a MutantReport]) -> Option<Unreached<'a>> {
    let stretches: Vec<_> = of_file
        .chunk_by(|a, b| a.status == b.status && a.line.abs_diff(b.line) <= STRETCH_GAP)
        .filter(|neighbours| is_uncovered(neighbours[0]))
        .map(stretch)
        .collect();
    (!stretches.is_empty()).then(|| Unreached {
        file: of_file[0].file.clone(),
        stretches,
    })
}

fn stretch<'a>(neighbours: &[&'a MutantReport]) -> Stretch<'a> {
    Stretch {
        first: neighbours[0].line,
        last: neighbours[neighbours.len() - 1].line,
        mutants: neighbours.to_vec(),
    }
}
