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
use crate::report::{CheckResult, View, github, terminal, write_inert_json};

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

pub fn saved(arguments: ReportArguments, options: &Options) -> Result<Exit> {
    let ReportArguments {
        files,
        min_score,
        fail_on,
        formats,
    } = arguments;
    formats.spare(&files)?;
    let saved = saved::read(&files)?;
    let here = std::env::current_dir().or_fail("cannot find the current folder")?;
    let sources = Sources::around(&here, &saved.files());
    match &saved {
        Saved::Pr { .. } if min_score.is_some() => Err(Error::Refused(
            "a result of `pr` has no score. Use --fail-on".into(),
        )),
        Saved::Mutation(_) if fail_on.is_some() => Err(Error::Refused(
            "--fail-on is for a result of `pr`. Use --min-score".into(),
        )),
        Saved::Pr { report, json } => {
            let result = CheckResult::Pr {
                report,
                memory: json["memory"]["reason"].as_str(),
                fail_on: fail_on.unwrap_or_default(),
            };
            show(result, json, &sources, &formats, options)
        }
        Saved::Mutation(report) => {
            let result = CheckResult::Mutation { report, min_score };
            show(result, report, &sources, &formats, options)
        }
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
    let mut outputs = vec![print(&view, json, options)];
    outputs.extend(formats.write(result, &view, sources));
    // The job that joins the shards reports to GitHub for all of them.
    let is_shard = matches!(result, CheckResult::Mutation { report, .. } if report.shard.is_some());
    if github::is_detected() && !is_shard {
        outputs.push(annotate(&view, sources, options));
        outputs.push(github::add_summary(&view));
    }
    let errors = outputs.into_iter().filter_map(Result::err);
    let errors: Vec<_> = errors.map(|error| error.to_string()).collect();
    if !errors.is_empty() {
        return Err(Error::Failed(errors.join("; ")));
    }
    match result {
        CheckResult::Pr {
            report, fail_on, ..
        } => Ok(pr_exit(report, fail_on)),
        CheckResult::Mutation { report, min_score } => mutation_exit(report, min_score),
    }
}

fn print(view: &View, json: &impl Serialize, options: &Options) -> Result<()> {
    if options.json {
        output::stream_line(|out| write_inert_json(out, json))
    } else {
        output::print(terminal::render(view))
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

fn pr_exit(report: &pr::Report, fail_on: FailOn) -> Exit {
    if report.verdict == Some(Verdict::Rejected) {
        Exit::CouldNotRun
    } else if report.fails(fail_on) {
        Exit::Finding
    } else {
        Exit::Holds
    }
}

fn mutation_exit(report: &mutation::Report, min_score: Option<f64>) -> Result<Exit> {
    if report.summary.tried() == 0 && report.summary.untried > 0 {
        return Err(Error::Failed("no mutant was tried".into()));
    }
    if report.mutants.is_empty() && min_score.is_some() {
        return Err(Error::Failed("there is no mutant, and so no score".into()));
    }
    match report.summary.reaches(min_score.unwrap_or(0.0)) {
        Some(true) => Ok(Exit::Holds),
        Some(false) => Ok(Exit::Finding),
        None => Err(Error::Failed(
            "too many mutants were left untried to tell whether the score is high enough".into(),
        )),
    }
}
