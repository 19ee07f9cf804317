//! Shows the results of `pr` and `mutate`, fresh or saved, and turns them into an exit status.

use std::path::{Path, PathBuf};

use serde::Serialize;

pub use super::formats::Formats;
use super::{Exit, Options, output};
use crate::claims::Memory;
use crate::common::error::{Context, Error, Result};
use crate::judge::verdict::Verdict;
use crate::mutation;
use crate::pr;
use crate::project::settings::FailOn;
use crate::proof::ChangesReport;
use crate::report::saved::{self, Saved};
use crate::report::source::Sources;
use crate::report::{CheckResult, View, github, inert_json, terminal};

#[derive(clap::Args)]
pub struct ReportArguments {
    /// What `pr --json` or `mutate --json` printed: one result, or every shard of a run
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// For `mutate`: exit with 1 if tests notice less than this percentage of the mutants
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    min_score: Option<f64>,
    /// For `pr`: the least grave finding that makes the exit status 1 [default: error]
    #[arg(long, value_name = "LEVEL")]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    formats: Formats,
}

pub fn percentage(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or_else(|| "give a percentage from 0 to 100".into())
}

pub fn pr(
    run: pr::Report,
    memory: Option<Memory>,
    top: &Path,
    fail_on: FailOn,
    formats: &Formats,
    options: &Options,
) -> Result<Exit> {
    let whole = ChangesReport { run, memory };
    let memory = whole.memory.as_ref().map(|memory| &*memory.reason);
    show(
        CheckResult::Pr {
            report: &whole.run,
            memory,
            fail_on,
        },
        &whole,
        &Sources::beneath(top),
        formats,
        options,
    )
}

pub fn mutation(
    report: &mutation::Report,
    top: &Path,
    min_score: Option<f64>,
    formats: &Formats,
    options: &Options,
) -> Result<Exit> {
    // One shard's score says little about the whole run's.
    let min_score = min_score.filter(|_| report.shard.is_none());
    show(
        CheckResult::Mutation { report, min_score },
        report,
        &Sources::beneath(top),
        formats,
        options,
    )
}

pub fn saved(
    ReportArguments {
        files,
        min_score,
        fail_on,
        formats,
    }: ReportArguments,
    options: &Options,
) -> Result<Exit> {
    formats.spare(&files)?;
    let saved = saved::read(&files)?;
    let sources = Sources::around(
        &std::env::current_dir().or_fail("cannot find the current folder")?,
        &saved.files(),
    );
    match &saved {
        Saved::Pr { .. } if min_score.is_some() => Err(Error::Refused(
            "a result of `pr` has no score. Use --fail-on".into(),
        )),
        Saved::Mutation(_) if fail_on.is_some() => Err(Error::Refused(
            "--fail-on is for a result of `pr`. Use --min-score".into(),
        )),
        Saved::Pr { report, json } => {
            let (memory, fail_on) = (
                json["memory"]["reason"].as_str(),
                fail_on.unwrap_or_default(),
            );
            show(
                CheckResult::Pr {
                    report,
                    memory,
                    fail_on,
                },
                json,
                &sources,
                &formats,
                options,
            )
        }
        Saved::Mutation(report) => show(
            CheckResult::Mutation { report, min_score },
            report,
            &sources,
            &formats,
            options,
        ),
    }
}

/// Every output is tried, so that one that fails costs no other.
fn show(
    result: CheckResult,
    json: &impl Serialize,
    sources: &Sources,
    formats: &Formats,
    options: &Options,
) -> Result<Exit> {
    let view = result.view(sources);
    let printed = match options.json {
        true => serde_json::to_string(json)
            .or_fail("cannot encode the result")
            .map(|json| inert_json(&json)),
        false => Ok(terminal::render(&view)),
    };
    let mut results = vec![printed.and_then(output::print)];
    results.extend(formats.write(result, &view, sources));
    // The job that joins the shards speaks for them.
    if github::is_detected()
        && !matches!(result, CheckResult::Mutation { report, .. } if report.shard.is_some())
    {
        results.extend([
            annotate(&view, sources, options),
            github::add_summary(&view),
        ]);
    }
    let problems: Vec<_> = results
        .iter()
        .filter_map(|result| Some(result.as_ref().err()?.to_string()))
        .collect();
    if problems.is_empty() {
        exit(result)
    } else {
        Err(Error::Failed(problems.join("; ")))
    }
}

/// With `--json`, standard output is taken, so annotations go to stderr. GitHub reads both.
fn annotate(view: &View, sources: &Sources, options: &Options) -> Result<()> {
    for command in github::annotations(view, sources) {
        if options.json {
            output::remark(command);
        } else {
            output::print(command)?;
        }
    }
    Ok(())
}

fn exit(result: CheckResult) -> Result<Exit> {
    match result {
        CheckResult::Pr { report, .. } if report.verdict == Some(Verdict::Rejected) => {
            Ok(Exit::CouldNotRun)
        }
        CheckResult::Pr {
            report, fail_on, ..
        } => Ok(if report.fails(fail_on) {
            Exit::Finding
        } else {
            Exit::Holds
        }),
        CheckResult::Mutation { report, min_score } => {
            match report.summary.reaches(min_score.unwrap_or(0.0)) {
                _ if report.summary.tried() == 0 && report.summary.untried > 0 => {
                    Err(Error::Failed("no mutant was tried".into()))
                }
                _ if report.mutants.is_empty() && min_score.is_some() => {
                    Err(Error::Failed("there is no mutant, and so no score".into()))
                }
                Some(true) => Ok(Exit::Holds),
                Some(false) => Ok(Exit::Finding),
                None => Err(Error::Failed(
                    "too many mutants were left untried to tell whether the score is high enough"
                        .into(),
                )),
            }
        }
    }
}
