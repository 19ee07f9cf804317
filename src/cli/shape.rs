//! `claimcheck shape`.

use super::output::{self, DOUBTFUL, GOOD, paint};
use super::{Exit, Options};
use crate::common::error::Result;
use crate::common::text::printable;
use crate::shape::{self, Report, Request};

#[derive(clap::Args)]
pub struct Arguments {
    /// For example "the crash on empty input is fixed"
    claim: String,
}

pub fn run(arguments: Arguments, options: &Options) -> Result<Exit> {
    let report = shape::check(Request {
        claim: arguments.claim,
    })?;
    output::show(options, &report, for_people)?;
    Ok(Exit::Holds)
}

fn for_people(report: &Report) -> String {
    let answer = if report.checkable_here {
        paint(GOOD, "checkable")
    } else {
        paint(DOUBTFUL, "not checkable")
    };
    let mut lines = vec![format!("{}: {answer}", report.shape), report.reason.into()];
    lines.extend(report.measurement.map(String::from));
    for part in report.parts.iter().flatten() {
        let shape = part.shape.to_string();
        lines.push(format!("  {shape:12}{}", printable(&part.claim)));
    }
    lines.join("\n")
}
