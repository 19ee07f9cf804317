//! `claimcheck doctor`.

use super::output::{self, BAD, DOUBTFUL, GOOD, paint};
use super::{Exit, Options};
use crate::common::error::Result;
use crate::common::text::printable;
use crate::doctor::{self, Report, Status};
use crate::sandbox::Warmth;

pub async fn run(options: &Options) -> Result<Exit> {
    let policy = match &options.policy {
        Some(path) => path.display().to_string(),
        None => "built-in".into(),
    };
    let guard = options.guard(Warmth::OnDemand)?;
    let projects = options.for_projects(Default::default(), Vec::new());
    let report = doctor::examine(&guard, &policy, projects).await;
    output::show(options, &report, for_people)?;
    Ok(if report.ok {
        Exit::Holds
    } else {
        Exit::CouldNotRun
    })
}

fn for_people(report: &Report) -> String {
    let mut lines = Vec::new();
    for check in &report.checks {
        let status = match check.status {
            Status::Ok => paint(GOOD, "ok     "),
            Status::Warning => paint(DOUBTFUL, "warning"),
            Status::Failed => paint(BAD, "failed "),
        };
        let detail = printable(&check.detail);
        lines.push(format!("{status} {:10} {detail}", check.name));
    }
    lines.join("\n")
}
