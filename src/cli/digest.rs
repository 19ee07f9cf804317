//! `claimcheck digest`.

use super::output::{self, BAD, GOOD, paint};
use super::{Exit, Options};
use crate::common::error::Result;
use crate::digest::{self, Report, Request};

#[derive(clap::Args)]
pub struct Arguments {
    /// What was measured
    label: String,
    /// The result
    #[arg(allow_hyphen_values = true)]
    measurement: String,
    /// An earlier digest. The exit status is 1 if it differs
    #[arg(long, value_name = "DIGEST")]
    expected: Option<String>,
}

pub fn run(arguments: Arguments, options: &Options) -> Result<Exit> {
    let report = digest::evidence(Request {
        label: arguments.label,
        measurement: arguments.measurement,
        expected: arguments.expected,
    })?;
    output::show(options, &report, for_people)?;
    Ok(match report.matches {
        Some(false) => Exit::Finding,
        Some(true) | None => Exit::Holds,
    })
}

fn for_people(report: &Report) -> String {
    match report.matches {
        None => report.digest.clone(),
        Some(true) => format!("{} {}", report.digest, paint(GOOD, "matches")),
        Some(false) => format!("{} {}", report.digest, paint(BAD, "does not match")),
    }
}
