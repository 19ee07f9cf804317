//! The result of `mutate`, in words.

use super::edit::Edit;
use super::view::{FileScore, FindingView, Location, Stretch, Tone, Unreached, View};
use crate::common::text::count;
use crate::mutation::report::Summary;
use crate::mutation::{MutantReport, Report, Status};
use crate::pr::report::Level;

/// Past this many, uncovered mutants are given as ranges of lines: each would only say "run this line".
const MOST_UNCOVERED: usize = 10;
const MOST_DENIED: usize = 10;
const EQUIVALENT: &str =
    "No test can notice an edit that changes no behaviour. Mark such a line `# pragma: no mutate`.";

pub fn view(report: &Report, min_score: Option<f64>) -> View {
    let Summary {
        killed,
        timeout,
        survived,
        uncovered,
        untried,
    } = report.summary;
    let (tone, headline) = match (
        report.score,
        min_score.map(|least| (least, report.summary.reaches(least))),
    ) {
        (None, _) if untried > 0 => (Tone::Bad, "No mutant was tried".into()),
        (None, _) => (Tone::Plain, "Nothing to mutate".into()),
        (Some(score), Some((least, Some(false)))) => (
            Tone::Bad,
            format!("Score {score}%, below the minimum of {least}%"),
        ),
        (Some(score), Some((least, None))) => (
            Tone::Doubtful,
            format!("Score {score}% so far, and {least}% is needed"),
        ),
        (Some(score), Some((least, _))) => (
            Tone::Good,
            format!("Score {score}%, which meets the minimum of {least}%"),
        ),
        (Some(score), None) if untried > 0 => (Tone::Doubtful, format!("Score {score}% so far")),
        (Some(score), None) => (
            if survived + uncovered == 0 {
                Tone::Good
            } else {
                Tone::Doubtful
            },
            format!("Score {score}%"),
        ),
    };
    let rest = [
        (timeout, "timed out"),
        (survived, "survived"),
        (uncovered, "uncovered"),
        (untried, "untried"),
    ];
    let rest: String = rest
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(n, what)| format!(", {n} {what}"))
        .collect();
    let (noticed, tried) = (
        report.summary.noticed(),
        count(report.summary.tried(), "mutant"),
    );
    let (findings, unreached) = gaps(&report.mutants, Level::Warning);
    let score = |mutants: &[MutantReport]| {
        let Report { summary, score, .. } = Report::new(mutants.to_vec(), Vec::new(), None);
        FileScore {
            file: mutants[0].file.clone(),
            summary,
            score,
        }
    };
    let denied = report
        .mutants
        .iter()
        .filter(|mutant| mutant.status == Status::Untried);
    let note = |mutant: &MutantReport| {
        Some(format!(
            "{}:{}: {}",
            mutant.file,
            mutant.line,
            mutant.reason.as_ref()?
        ))
    };
    View {
        command: "mutate",
        tone,
        headline,
        summary: match report.score {
            Some(_) => format!("Tests notice {noticed} of {tried} ({killed} killed{rest})."),
            None => format!("Found {}.", count(untried, "mutant")),
        },
        scope: report
            .shard
            .as_ref()
            .map(|shard| format!("Shard {} of {}", shard.index, shard.count)),
        findings,
        unreached,
        notes: report
            .notes
            .iter()
            .cloned()
            .chain(denied.filter_map(note).take(MOST_DENIED))
            .chain((survived > 0).then(|| EQUIVALENT.into()))
            .collect(),
        scores: report
            .mutants
            .chunk_by(|a, b| a.file == b.file)
            .map(score)
            .collect(),
        ..View::default()
    }
}

/// What no test noticed among `mutants`, which are in order of file and place.
pub fn gaps(mutants: &[MutantReport], level: Level) -> (Vec<FindingView>, Vec<Unreached>) {
    let are_many = mutants
        .iter()
        .filter(|mutant| mutant.status == Status::Uncovered)
        .count()
        > MOST_UNCOVERED;
    let is_folded = |mutant: &MutantReport| are_many && mutant.status == Status::Uncovered;
    let finding = |mutant: &MutantReport| FindingView {
        level,
        title: if mutant.status == Status::Uncovered {
            "No test runs this line"
        } else {
            "No test notices this fault"
        },
        message: mutant.reason.clone().unwrap_or_default(),
        place: Some(Location {
            file: mutant.file.clone(),
            line: mutant.line,
        }),
        test: None,
        source: None,
        edit: Some(Edit::of(mutant)),
    };
    let stretch = |run: &[MutantReport]| Stretch {
        first: run[0].line,
        last: run[run.len() - 1].line,
        mutants: run.iter().map(Edit::of).collect(),
    };
    let unreached = |of_file: &[MutantReport]| {
        let runs = of_file.chunk_by(|a, b| a.status == b.status && a.line.abs_diff(b.line) <= 3);
        let stretches: Vec<_> = runs.filter(|run| is_folded(&run[0])).map(stretch).collect();
        (!stretches.is_empty()).then(|| Unreached {
            file: of_file[0].file.clone(),
            stretches,
        })
    };
    (
        mutants
            .iter()
            .filter(|mutant| mutant.status.is_gap() && !is_folded(mutant))
            .map(finding)
            .collect(),
        mutants
            .chunk_by(|a, b| a.file == b.file)
            .filter_map(unreached)
            .collect(),
    )
}
