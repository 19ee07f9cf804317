//! Shows the results of `pr` and `mutate`, and turns them into an exit status.

use std::path::Path;

use super::{Exit, Options, output};
use crate::claims::proof::Memory;
use crate::error::{Error, Result};
use crate::project::layout::FailOn;
use crate::recheck::ChangesReport;
use crate::text::printable;
use crate::verdict::Verdict;
use crate::{mutation, pr};

#[derive(clap::Args)]
pub struct Formats {}

pub fn percentage(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or_else(|| "give a percentage from 0 to 100".into())
}

pub fn pr(
    run: pr::Report,
    memory: Option<Memory>,
    _top: &Path,
    fail_on: FailOn,
    _: &Formats,
    options: &Options,
) -> Result<Exit> {
    let report = ChangesReport { run, memory };
    output::show(options, &report, |report| printable(&report.run.reason))?;
    Ok(match report.run.verdict {
        Some(Verdict::Rejected) => Exit::CouldNotRun,
        _ if report.run.fails(fail_on) => Exit::Finding,
        _ => Exit::Holds,
    })
}

pub fn mutation(
    report: &mutation::Report,
    _top: &Path,
    min_score: Option<f64>,
    _: &Formats,
    options: &Options,
) -> Result<Exit> {
    output::show(options, report, |report| format!("{:?}", report.summary))?;
    // One shard's score says little about the whole run's.
    match report.summary.reaches(min_score.filter(|_| report.shard.is_none()).unwrap_or(0.0)) {
        _ if report.summary.tried() == 0 && report.summary.untried > 0 => {
            Err(Error::Failed("no mutant was tried".into()))
        }
        Some(true) => Ok(Exit::Holds),
        Some(false) => Ok(Exit::Finding),
        None => {
            Err(Error::Failed("too many mutants were left untried to tell whether the score is high enough".into()))
        }
    }
}
