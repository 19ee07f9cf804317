//! Mutation testing: where there is no broken version, it makes some.

pub mod engine;
mod groups;
mod kills;
pub mod noticing;
mod reach;
pub mod report;
mod runs;
pub mod site;
mod status;
mod steadiness;
mod targets;
mod test_selection;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

pub use report::{MutantReport, Report};
pub use runs::cpu_allowance;
pub use status::{Judged, Status};

use crate::common::error::{Context, Error, Result};
use crate::common::monitor::Monitor;
use crate::common::text::{count, list};
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::settings::{Settings, project_top};
use crate::project::workspace::{Options, Workspace};
use crate::suite::provenance;
use crate::suite::record::{Record, Trouble};
use crate::suite::session::Session;
use crate::suite::threads::within_budget;
use engine::{Job, Shortcuts};
use report::Shard;
use site::Site;

/// An error names no more tests than this.
const MOST_NAMED: usize = 20;

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A folder in the project.
    pub start: PathBuf,
    /// The files and folders to mutate. With none, all of the project's code.
    pub paths: Vec<PathBuf>,
    pub only: Vec<String>,
    /// Which shard of how many, from 1.
    pub shard: Option<(usize, usize)>,
    pub budget: Option<Duration>,
    pub options: Options,
}

pub struct Mutated {
    pub report: Report,
    /// The folder that the report's paths are relative to.
    pub top: PathBuf,
    pub settings: Settings,
}

/// If `monitor` cancels it, the report has what was done by then.
pub fn mutate(request: &Request, monitor: &Monitor) -> Result<Mutated> {
    let start = request
        .start
        .canonicalize()
        .or_fail("cannot find the project")?;
    let top = project_top(&start).unwrap_or(&start);
    let mut listing = Listing::of(top)?;
    request.options.adjust(&mut listing, "", |_| false)?;
    let layout = Layout::read(&listing, "")?;
    let files = targets::files(&listing, &layout, &start, &request.paths)?;
    let (sites, mut notes) = site::read_all(&listing, files.iter().copied());

    let (chosen, shard) = request.choose(&sites)?;
    let mut judged = vec![Judged::OutOfTime; chosen.len()];
    if !chosen.is_empty() {
        let workspace = Workspace::new(&listing, &layout, &request.options, monitor)?;
        let budget = request.budget.or(layout.settings.budget());
        let finished = within_budget(&workspace, Vec::new(), budget, |sessions| {
            let record = take_record(sessions, &files, monitor)?;
            // A mutant is asked for by its id when its status matters, or is in doubt.
            let shortcuts = if request.only.is_empty() {
                Shortcuts::Take
            } else {
                Shortcuts::Avoid
            };
            let job = Job {
                record: &record,
                sites: &chosen,
                without: BTreeSet::new(),
                shortcuts,
            };
            let results = engine::judge(sessions, job, monitor)?;
            notes.extend(notes_on_tests(&record, &results));
            judged = results.judged;
            Ok(())
        });
        if !monitor.cancel.is_cancelled() {
            finished?;
        }
    }
    let mutants = chosen
        .iter()
        .zip(judged)
        .map(|(site, judged)| MutantReport::new(site, judged))
        .collect();
    Ok(Mutated {
        report: Report::new(mutants, notes, shard),
        top: top.to_owned(),
        settings: layout.settings,
    })
}

impl Request {
    /// Applies `--only` and `--shard`.
    fn choose<'a>(&self, all: &'a [Site]) -> Result<(Vec<&'a Site>, Option<Shard>)> {
        let sites = targets::with_ids(all, &self.only)?;
        let Some((index, count)) = self.shard else {
            return Ok((sites, None));
        };
        let (sites, shard) = targets::shard(sites, index, count);
        Ok((sites, Some(shard)))
    }
}

/// Fails if the suite cannot judge mutants of `files`.
fn take_record(
    sessions: &mut [Session<'_>],
    files: &BTreeSet<&String>,
    monitor: &Monitor,
) -> Result<Record> {
    monitor.report("Running the suite", 0, 0);
    let record = Record::take(sessions, None)?;
    let refuse = |problem: &str, troubles: Vec<&Trouble>| {
        let lines: Vec<_> = troubles
            .iter()
            .take(MOST_NAMED)
            .map(|it| format!("\n  {}: {}", it.name, it.reason))
            .collect();
        Err(Error::Failed(format!("{problem}{}", lines.concat())))
    };
    let obstructed = record.obstructed();
    if !obstructed.is_empty() {
        let tests = count(obstructed.len(), "test");
        let problem = format!(
            "{tests} cannot run here, and might notice any mutant. Do as it says below, or deselect with `-- --deselect ID`:"
        );
        return refuse(&problem, obstructed);
    }
    if !record.iter().any(|(_, test)| test.is_sound()) {
        let problem = match record.troubles[..] {
            [] => "there is no test to run: the project has none, or all are deselected",
            _ => "no test passes on the unchanged code, so none can judge mutants:",
        };
        return refuse(problem, record.troubles.iter().collect());
    }
    provenance::check(
        sessions[0].workspace.listing,
        &record.summary.modules,
        files.iter().copied(),
    )?;
    Ok(record)
}

/// Names the tests that have had no part in the statuses.
pub fn notes_on_tests(record: &Record, results: &engine::Results) -> Vec<String> {
    let failing = record.troubles.iter().map(|it| {
        format!(
            "{} fails on the unchanged code, and was left out: {}",
            it.name, it.reason
        )
    });
    let mut notes: Vec<_> = failing.take(MOST_NAMED).collect();
    if record.troubles.len() > MOST_NAMED {
        notes.push(format!(
            "{} fail too, and were left out.",
            count(record.troubles.len() - MOST_NAMED, "more test")
        ));
    }
    if !results.unreliable.is_empty() {
        let names = list(results.unreliable.iter().map(|&test| &record[test].item.id));
        notes.push(format!(
            "Left out for failing now and then on the unchanged code: {names}."
        ));
    }
    notes
}
