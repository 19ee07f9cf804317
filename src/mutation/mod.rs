//! Mutation testing: where there is no broken version, it makes some.

pub mod baseline;
mod engine;
mod groups;
mod lab;
mod likely;
pub mod noticing;
pub mod report;
mod rig;
pub mod site;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

pub use engine::{Judged, judge};
pub use report::{MutantReport, Report, Status};
pub use rig::cpu_allowance;

use crate::common::digest;
use crate::common::error::{Context, Error, Result};
use crate::common::monitor::Monitor;
use crate::common::text::count;
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::paths::is_beneath;
use crate::project::settings::{Settings, project_top};
use crate::project::workspace::{Options, Workspace};
use crate::suite::provenance;
use crate::suite::session::Session;
use baseline::Baseline;
use report::Shard;
use site::Site;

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
    let files = targets(&listing, &layout, &start, &request.paths)?;
    let (all, notes) = site::read_all(&listing, files.iter().copied());
    let (sites, shard) = choose(&all, request)?;

    let mut judged = vec![Default::default(); sites.len()];
    if !sites.is_empty() {
        let workspace = Workspace::new(&listing, &layout, &request.options, monitor)?;
        let budget = request.budget.or(layout.settings.budget());
        within_budget(&workspace, Vec::new(), budget, |sessions| {
            monitor.report("Running the suite", 0, 0);
            let baseline = Baseline::take(sessions, None)?;
            check(&baseline)?;
            provenance::check(&listing, &baseline.summary.modules, files.iter().copied())?;
            // A mutant is asked for by its id when its status matters, or is in doubt.
            let judge = if request.only.is_empty() {
                judge
            } else {
                engine::judge_plainly
            };
            judge(sessions, &baseline, &sites, monitor).map(|found| judged = found)
        })
        .or_else(|error| {
            if monitor.cancel.is_cancelled() {
                Ok(None)
            } else {
                Err(error)
            }
        })?;
    }
    let mutants = sites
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

fn targets<'a>(
    listing: &'a Listing,
    layout: &Layout,
    start: &Path,
    paths: &[PathBuf],
) -> Result<Vec<&'a String>> {
    let mut files: Vec<_> = listing
        .files
        .iter()
        .filter(|file| paths.is_empty() && layout.may_mutate(listing, file))
        .collect();
    for path in paths {
        let whole = start
            .join(path)
            .canonicalize()
            .or_refuse(format!("cannot read {}", path.display()))?;
        let name = listing.name_of(&whole).ok_or_else(|| {
            Error::Refused(format!(
                "{} is outside the project in {}",
                path.display(),
                listing.top.display()
            ))
        })?;
        // What is named outright is mutated, even among examples or the tests' helpers.
        let is_code = |file: &String| {
            file.ends_with(".py")
                && ((*file == name && !layout.is_test_module(file))
                    || layout.may_mutate(listing, file)
                    || (!layout.is_test_file(file)
                        && !layout.is_code(listing, &format!("{name}/x.py"))))
        };
        let found: Vec<_> = listing
            .files
            .iter()
            .filter(|file| is_beneath(file, &name) && is_code(file))
            .collect();
        if found.is_empty() {
            return Err(Error::Refused(format!(
                "{} holds no Python code to mutate",
                path.display()
            )));
        }
        files.extend(found);
    }
    files.sort();
    files.dedup();
    if files.is_empty() {
        Err(Error::Refused(format!(
            "{} holds no Python code besides tests",
            listing.top.display()
        )))
    } else {
        Ok(files)
    }
}

/// Applies `--only` and `--shard`. Whole functions are dealt out, the largest first, each to the shard that has least.
fn choose<'a>(all: &'a [Site], request: &Request) -> Result<(Vec<&'a Site>, Option<Shard>)> {
    if let Some(unknown) = request
        .only
        .iter()
        .find(|id| all.iter().all(|site| !site.id.starts_with(*id)))
    {
        return Err(Error::Refused(format!(
            "no mutant has the id {unknown}. Its line may have changed since that run"
        )));
    }
    let sites: Vec<_> = all
        .iter()
        .filter(|site| {
            request.only.is_empty() || request.only.iter().any(|id| site.id.starts_with(id))
        })
        .collect();
    let Some((index, count)) = request.shard else {
        return Ok((sites, None));
    };
    let places: Vec<_> = sites
        .iter()
        .map(|site| format!("{}@{}", site.id, site.mutant.range.start))
        .collect();
    let digest = digest::of_parts(&places.iter().map(String::as_str).collect::<Vec<_>>());
    let units = site::by_unit(sites, |site| site);
    let mut shards = vec![Vec::new(); count.min(units.len())];
    for unit in units {
        shards
            .iter_mut()
            .min_by_key(|shard| shard.len())
            .expect("there is a shard for each unit")
            .extend(unit);
    }
    Ok((
        shards.into_iter().nth(index - 1).unwrap_or_default(),
        Some(Shard {
            index,
            count,
            digest,
        }),
    ))
}

fn check(baseline: &Baseline) -> Result<()> {
    match (&baseline.failures[..], baseline.tests.is_empty()) {
        ([], false) => Ok(()),
        ([], true) => Err(Error::Failed(
            "pytest finds no test to run: the project has none, or all are deselected".into(),
        )),
        (failures, _) => Err(Error::Failed(format!(
            "the suite fails on the unchanged code, so it cannot judge mutants. Mend or deselect ({}):\n  {}",
            count(failures.len(), "failure"),
            failures[..failures.len().min(20)].join("\n  ")
        ))),
    }
}

/// Lends `work` a session for each core, all cancelled when `budget` is spent. `None` if that cut it short.
pub fn within_budget<'w, T>(
    workspace: &'w Workspace<'w>,
    mut sessions: Vec<Session<'w>>,
    budget: Option<Duration>,
    work: impl FnOnce(&mut [Session<'w>]) -> Result<T>,
) -> Result<Option<T>> {
    while sessions.len()
        < std::thread::available_parallelism()
            .map_or(2, usize::from)
            .max(2)
    {
        sessions.push(Session::new(workspace, 1)?);
    }
    let cancel = workspace.cancel.child_token();
    sessions
        .iter_mut()
        .for_each(|session| session.cancel = cancel.clone());
    let result = std::thread::scope(|scope| {
        let (_finished, timer) = mpsc::channel::<()>();
        let cancel = &cancel;
        scope.spawn(move || {
            if timer.recv_timeout(budget.unwrap_or(Duration::MAX))
                == Err(mpsc::RecvTimeoutError::Timeout)
            {
                cancel.cancel();
            }
        });
        work(&mut sessions)
    });
    if cancel.is_cancelled() && !workspace.cancel.is_cancelled() {
        Ok(None)
    } else {
        result.map(Some)
    }
}
