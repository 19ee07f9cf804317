//! `claimcheck doctor`.

use std::time::Duration;

use super::output::{self, BAD, DOUBTFUL, GOOD, paint};
use super::projects::{Openings, duration};
use super::{Exit, Options, progress};
use crate::common::error::Result;
use crate::common::text::{count, printable};
use crate::doctor::project::{Problem, Request, Suite};
use crate::doctor::{self, Report, Status};
use crate::sandbox::Warmth;

/// Of the tests that have one cause. `--json` lists them all.
const MOST_NAMED: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// Time for running the project's suite, such as 90s or 10m. 0 leaves it out
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5m")]
    budget: Duration,
    /// Arguments for pytest, unittest or `manage.py test`, whichever runs the tests
    #[arg(last = true, value_name = "TEST_ARGS")]
    test_arguments: Vec<String>,
    #[command(flatten)]
    openings: Openings,
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<Exit> {
    let policy = match &options.policy {
        Some(path) => path.display().to_string(),
        None => "built-in".into(),
    };
    let guard = options.guard(Warmth::OnDemand)?;
    let request = Request {
        options: options.for_projects(arguments.openings, arguments.test_arguments),
        budget: arguments.budget,
    };
    let report = doctor::examine(&guard, &policy, request, progress::monitor()).await;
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
    lines.extend(report.suite.iter().flat_map(causes));
    lines.join("\n")
}

/// A paragraph for each reason that tests do not pass.
fn causes(suite: &Suite) -> Vec<String> {
    let mut paragraphs = Vec::new();
    for need in &suite.needs {
        let tests = count(need.tests.len(), "test");
        let heading = match &need.option {
            Some(option) => format!("Pass `{option}` for {tests}:"),
            None => format!("The sandbox is in the way of {tests}:"),
        };
        paragraphs.push(paragraph(&heading, &need.tests));
    }
    if !suite.failed.is_empty() {
        let tests = count(suite.failed.len(), "test");
        let heading = format!("{tests} failed with no sign that the sandbox is the cause:");
        paragraphs.push(paragraph(&heading, &suite.failed));
    }
    if suite.needs.iter().any(|need| need.option.is_some()) {
        paragraphs.push(
            "\nRun `claimcheck doctor` with those options to check them. `pr` and `mutate` take the same.".into(),
        );
    }
    paragraphs
}

fn paragraph(heading: &str, tests: &[Problem]) -> String {
    let mut text = format!("\n{}", printable(heading));
    let mut last_reason = "";
    for Problem { id, reason } in tests.iter().take(MOST_NAMED) {
        text += &format!("\n  {}", printable(id));
        if std::mem::replace(&mut last_reason, reason) != reason {
            text += &format!("\n    {}", printable(reason));
        }
    }
    if tests.len() > MOST_NAMED {
        text += &format!("\n  and {} more", tests.len() - MOST_NAMED);
    }
    text
}
