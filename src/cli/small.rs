//! `claimcheck shape`, `digest` and `doctor`.

use super::output::{self, BAD, DOUBTFUL, GOOD, paint};
use super::{Exit, Options};
use crate::common::digest;
use crate::common::error::Result;
use crate::common::text::printable;
use crate::doctor::{self, Status};
use crate::sandbox::Warmth;
use crate::shape;

#[derive(clap::Args)]
pub struct ShapeArguments {
    /// For example "the crash on empty input is fixed"
    claim: String,
}

#[derive(clap::Args)]
pub struct DigestArguments {
    /// What was measured
    label: String,
    /// The result
    #[arg(allow_hyphen_values = true)]
    measurement: String,
    /// An earlier digest. The exit status is 1 if it differs
    #[arg(long, value_name = "DIGEST")]
    expected: Option<String>,
}

pub fn shape(arguments: ShapeArguments, options: &Options) -> Result<Exit> {
    let report = shape::check(shape::Request {
        claim: arguments.claim,
    })?;
    output::show(options, &report, |report| {
        let answer = if report.checkable_here {
            paint(GOOD, "checkable")
        } else {
            paint(DOUBTFUL, "not checkable")
        };
        let parts = report
            .parts
            .iter()
            .flatten()
            .map(|part| format!("  {:12}{}", part.shape.to_string(), printable(&part.claim)));
        let lines = [format!("{}: {answer}", report.shape), report.reason.into()].into_iter();
        lines
            .chain(report.measurement.map(String::from))
            .chain(parts)
            .collect::<Vec<_>>()
            .join("\n")
    })?;
    Ok(Exit::Holds)
}

pub fn digest(arguments: DigestArguments, options: &Options) -> Result<Exit> {
    let DigestArguments {
        label,
        measurement,
        expected,
    } = arguments;
    let report = digest::evidence(digest::Request {
        label,
        measurement,
        expected,
    })?;
    output::show(options, &report, |report| match report.matches {
        None => report.digest.clone(),
        Some(true) => format!("{} {}", report.digest, paint(GOOD, "matches")),
        Some(false) => format!("{} {}", report.digest, paint(BAD, "does not match")),
    })?;
    Ok(if report.matches == Some(false) {
        Exit::Finding
    } else {
        Exit::Holds
    })
}

pub async fn doctor(options: &Options) -> Result<Exit> {
    let policy = options
        .policy
        .as_ref()
        .map_or("built-in".into(), |path| path.display().to_string());
    let report = doctor::examine(
        &options.guard(Warmth::OnDemand)?,
        &policy,
        options.for_projects(Default::default(), Vec::new()),
    )
    .await;
    output::show(options, &report, |report| {
        let lines = report.checks.iter().map(|check| {
            let status = match check.status {
                Status::Ok => paint(GOOD, "ok     "),
                Status::Warning => paint(DOUBTFUL, "warning"),
                Status::Failed => paint(BAD, "failed "),
            };
            format!("{status} {:10} {}", check.name, printable(&check.detail))
        });
        lines.collect::<Vec<_>>().join("\n")
    })?;
    Ok(if report.ok {
        Exit::Holds
    } else {
        Exit::CouldNotRun
    })
}
