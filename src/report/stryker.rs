//! Version 2 of mutation-testing-report-schema, which Stryker's viewer and dashboard read.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::edit::Edit;
use super::source::Sources;
use super::view::suggestion_in_plain_text;
use super::{CheckResult, of_pr};
use crate::common::error::{Error, Result};
use crate::mutation::{MutantReport, Status};

/// Stryker's own defaults. Its viewer shows a score in red below the first, and in green from the second.
const LOW: u8 = 60;
const HIGH: u8 = 80;

pub fn render(result: CheckResult, sources: &Sources) -> Result<String> {
    let (mutants, min_score) = match result {
        CheckResult::Pr { report, .. } => (&report.gaps, None),
        CheckResult::Mutation { report, min_score } => (&report.mutants, min_score),
    };
    let mut by_file = BTreeMap::<&str, Vec<_>>::new();
    for mutant in mutants {
        by_file.entry(&mutant.file).or_default().push(mutant);
    }
    let mut files = Map::new();
    for (path, mutants) in by_file {
        let entry = file(path, &mutants, sources).ok_or_else(|| {
            Error::Failed(format!(
                "Stryker's format holds the source, and {path} cannot be read here or has changed since the run. \
                 Make the report in a checkout of the commit that was checked"
            ))
        })?;
        files.insert(path.into(), entry);
    }
    let low = min_score.map_or(LOW, |least| least.ceil() as u8);
    let mut report = json!({
        "schemaVersion": "2",
        "thresholds": {"low": low, "high": low.max(HIGH)},
        "framework": {"name": "claimcheck", "version": env!("CARGO_PKG_VERSION")},
        "testFiles": test_files(mutants),
    });
    report["files"] = files.into();
    Ok(format!("{report}\n"))
}

fn file(path: &str, mutants: &[&MutantReport], sources: &Sources) -> Option<Value> {
    let mut file = json!({"language": "python", "source": sources.lines(path)?.join("\n") + "\n"});
    let entries = mutants.iter().map(|it| mutant(it, sources));
    file["mutants"] = entries.collect::<Option<_>>()?;
    Some(file)
}

fn mutant(mutant: &MutantReport, sources: &Sources) -> Option<Value> {
    let mut entry = json!({
        "id": mutant.id,
        "mutatorName": category(mutant.from.trim(), mutant.to.trim()),
        "replacement": mutant.to,
        "location": Edit::of(mutant).region(&mutant.file, sources)?,
        "status": match mutant.status {
            Status::Killed => "Killed",
            Status::Timeout => "Timeout",
            Status::Survived => "Survived",
            Status::Uncovered => "NoCoverage",
            Status::Untried => "Pending",
        },
    });
    if let Some(test) = &mutant.test {
        entry["killedBy"] = json!([test]);
    }
    if let Some(reason) = &mutant.reason {
        entry["statusReason"] = json!(reason);
    }
    if let Some(suggestion) = &mutant.suggestion {
        entry["description"] = suggestion_in_plain_text(suggestion).into();
    }
    Some(entry)
}

/// The viewer labels a mutant with this. The names are Stryker's, where it has the same kind.
fn category(from: &str, to: &str) -> &'static str {
    match from {
        _ if to == "pass" => "StatementRemoval",
        "<" | "<=" | ">" | ">=" | "==" | "!=" | "is" | "is not" | "in" | "not in" => {
            "EqualityOperator"
        }
        "and" | "or" => "LogicalOperator",
        "True" | "False" => "BooleanLiteral",
        _ if !from.is_empty() && from.chars().all(|it| "+-*/%@&|^<>=".contains(it)) => {
            "ArithmeticOperator"
        }
        _ if from.parse::<f64>().is_ok() && to.parse::<f64>().is_ok() => "NumberLiteral",
        _ if from.ends_with(['"', '\'']) && to.ends_with(['"', '\'']) => "StringLiteral",
        _ => "Expression",
    }
}

/// The tests that `killedBy` refers to.
fn test_files(mutants: &[MutantReport]) -> Map<String, Value> {
    let mut by_file = BTreeMap::<&str, BTreeSet<&str>>::new();
    for id in mutants.iter().filter_map(|mutant| mutant.test.as_deref()) {
        let file = id.split_once("::").map_or(id, |(file, _)| file);
        by_file.entry(file).or_default().insert(id);
    }
    let test = |id| json!({"id": id, "name": of_pr::name(id)});
    let tests = |ids: BTreeSet<_>| json!({"tests": Value::from_iter(ids.into_iter().map(test))});
    let files = by_file.into_iter();
    files.map(|(file, ids)| (file.into(), tests(ids))).collect()
}
