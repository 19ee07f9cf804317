//! Runs the suite of the project that the user is in, and says what it needs in the sandbox.

use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use super::{Check, Status};
use crate::common::error::{Context, Result};
use crate::common::monitor::Monitor;
use crate::common::text::count;
use crate::judge::Evidence;
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::settings::project_top;
use crate::project::workspace::{Options, Workspace};
use crate::suite::record::{Record, Trouble};
use crate::suite::threads::within_budget;

pub struct Request {
    pub options: Options,
    /// For running the suite, which is left out if this is zero.
    pub budget: Duration,
}

#[derive(Debug, Default)]
pub struct Findings {
    pub checks: Vec<Check>,
    pub suite: Option<Suite>,
}

/// What became of the tests.
#[derive(Debug, Serialize)]
pub struct Suite {
    pub passed: usize,
    pub skipped: usize,
    /// Those that the sandbox keeps from running, by what would mend that. The most come first.
    pub needs: Vec<Need>,
    /// Those that fail with no sign that the sandbox is the cause.
    pub failed: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct Need {
    /// Such as `--env API_KEY`. `None` if no option would help.
    pub option: Option<String>,
    pub tests: Vec<Problem>,
}

/// A test, or a file that cannot be collected.
#[derive(Debug, Serialize)]
pub struct Problem {
    pub id: String,
    pub reason: String,
}

/// Finds nothing if the current folder is in no project.
pub fn examine(request: &Request, monitor: &Monitor) -> Result<Findings> {
    let here = std::env::current_dir().or_fail("cannot find the current folder")?;
    let is_django_site = || here.join("manage.py").is_file().then_some(here.as_path());
    match project_top(&here).or_else(is_django_site) {
        Some(top) => examine_at(top, request, monitor),
        None => Ok(Findings::default()),
    }
}

fn examine_at(top: &Path, request: &Request, monitor: &Monitor) -> Result<Findings> {
    let (mut listing, folder) = Listing::around(top)?;
    request.options.adjust(&mut listing, &folder, |_| false)?;
    let layout = Layout::read(&listing, &folder)?;
    let workspace = Workspace::new(&listing, &layout, &request.options, monitor)?;
    let found = format!(
        "{} at {}, with {}, for {}",
        workspace.interpreter.version,
        workspace.interpreter.executable.display(),
        workspace.framework.command(),
        top.display()
    );
    let mut findings = Findings {
        checks: vec![Check::new("project", Ok(found), Status::Warning)],
        suite: None,
    };
    if request.budget.is_zero() {
        return Ok(findings);
    }
    monitor.report("Running the suite", 0, 0);
    let ran = within_budget(
        &workspace,
        &mut Vec::new(),
        Some(request.budget),
        |sessions| {
            // The record needs two, and any more would only be made ready for mutants.
            findings.suite = Some(Suite::of(&Record::take(&mut sessions[..2], None)?));
            Ok(())
        },
    );
    let (status, detail) = match (&findings.suite, ran) {
        (Some(suite), _) => (suite.status(), suite.summary()),
        (None, Err(error)) => (Status::Failed, error.to_string()),
        (None, Ok(_)) => (
            Status::Warning,
            format!(
                "still running after {:?}. Raise `--budget`, or name some of the tests after `--`",
                request.budget
            ),
        ),
    };
    findings.checks.push(Check {
        name: "suite",
        status,
        detail,
    });
    Ok(findings)
}

impl Suite {
    fn of(record: &Record) -> Self {
        let number = |is_counted: fn(&Evidence) -> bool| {
            let tests = record.iter();
            tests.filter(|(_, test)| is_counted(&test.evidence)).count()
        };
        let own = record.troubles.iter().filter(|it| it.is_its_own);
        Self {
            passed: number(|it| matches!(it, Evidence::Passed)),
            skipped: number(|it| matches!(it, Evidence::Skipped(_))),
            needs: needs(&record.obstructed()),
            failed: own.map(Problem::of).collect(),
        }
    }

    fn status(&self) -> Status {
        if !self.needs.is_empty() {
            Status::Failed
        } else if !self.failed.is_empty() || self.passed == 0 {
            Status::Warning
        } else {
            Status::Ok
        }
    }

    fn summary(&self) -> String {
        let hindered = self.needs.iter().map(|need| need.tests.len()).sum();
        let parts = [
            (self.skipped, "skipped"),
            (self.failed.len(), "failed"),
            (hindered, "could not run"),
        ];
        let others = parts.iter().filter(|(number, _)| *number > 0);
        let others: String = others
            .map(|(number, what)| format!(", {number} {what}"))
            .collect();
        if self.passed == 0 && others.is_empty() {
            return "no test was found".into();
        }
        format!(
            "{} passed in the sandbox{others}",
            count(self.passed, "test")
        )
    }
}

impl Problem {
    fn of(trouble: &Trouble) -> Self {
        Self {
            id: trouble.name.clone(),
            reason: trouble.reason.clone(),
        }
    }
}

fn needs(troubles: &[&Trouble]) -> Vec<Need> {
    let mut needs: Vec<Need> = Vec::new();
    for trouble in troubles {
        let (option, problem) = (option_in(&trouble.reason), Problem::of(trouble));
        match needs
            .iter_mut()
            .find(|need| need.option.as_deref() == option)
        {
            Some(need) => need.tests.push(problem),
            None => needs.push(Need {
                option: option.map(str::to_owned),
                tests: vec![problem],
            }),
        }
    }
    needs.sort_by_key(|need| std::cmp::Reverse(need.tests.len()));
    needs
}

/// The judge ends a reason with its advice, which is "Pass `OPTION` …" or "… with `OPTION`".
fn option_in(reason: &str) -> Option<&str> {
    let (before, _) = reason.rsplit_once('`')?;
    let (words, option) = before.rsplit_once('`')?;
    let is_advised = words.ends_with("Pass ") || words.ends_with("with ");
    (is_advised && option.starts_with("--")).then_some(option)
}
