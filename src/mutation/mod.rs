//! Mutation testing: where there is no broken version, it makes some.

mod accepted;
mod attempt;
pub mod cached;
pub mod engine;
mod head_start;
mod kills;
mod leftovers;
mod limits;
mod loading;
pub mod memory;
pub mod noticing;
mod plan;
mod queue;
mod reach;
pub mod report;
mod runs;
mod selection;
pub mod site;
mod status;
mod steadiness;
mod targets;
mod test_selection;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use limits::cpu_allowance;
pub use report::{MutantReport, Report};
pub use status::{Judged, Status};

use crate::cache::{Cache, Command};
use crate::common::error::{Context, Error, Result};
use crate::common::monitor::{Monitor, RUN_EVENTS};
use crate::common::text::{count, list};
use crate::project::copy;
use crate::project::layout::Layout;
use crate::project::listing::Listing;
use crate::project::origin::Origin;
use crate::project::paths::is_beneath;
use crate::project::settings::{Settings, project_top};
use crate::project::workspace::{Options, Workspace};
use crate::suggest::{self, Effort};
use crate::suite::provenance;
use crate::suite::record::{Record, Trouble};
use crate::suite::session::Session;
use crate::suite::threads::within_budget;
use engine::{Job, Shortcuts};
use head_start::HeadStart;
use report::Shard;
use site::Site;
use targets::Targets;

/// An error names no more tests than this.
const MOST_NAMED: usize = 20;
/// How long to look for one survivor's test.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A folder in the project.
    pub start: PathBuf,
    /// The files and folders to mutate. With none, all of the project's code.
    pub paths: Vec<PathBuf>,
    pub only: Vec<String>,
    pub shortcuts: Shortcuts,
    /// Which shard of how many, from 1.
    pub shard: Option<(usize, usize)>,
    pub budget: Option<Duration>,
    /// Whether to look for a test for each survivor, once all have their status.
    pub suggests: bool,
    pub options: Options,
}

pub struct Mutated {
    pub report: Report,
    /// The folder that the report's paths are relative to.
    pub top: PathBuf,
    pub settings: Settings,
    /// The suggested tests, for `git apply`.
    pub patch: Vec<u8>,
}

/// If `monitor` cancels it, the report has what was done by then.
pub fn mutate(request: &Request, monitor: &Monitor) -> Result<Mutated> {
    let start = request
        .start
        .canonicalize()
        .or_fail("cannot find the project")?;
    let top = project_top(&start).unwrap_or(&start);
    let (mut listing, folder) = Listing::around(top)?;
    request.options.adjust(&mut listing, &folder, |_| false)?;
    let layout = Layout::read(&listing, &folder)?;
    let targets = Targets::find(&listing, &layout, &start, &request.paths)?;
    let (mut sites, mut notes) = site::read_all_in(&listing, &folder, targets.code.iter().copied());
    // Tooling that does not parse is not worth a note, since no test can have run it.
    let (of_tooling, _) = site::read_all_in(&listing, &folder, targets.if_run.iter().copied());
    sites.extend(of_tooling);
    notes.extend(targets.note(&folder));

    let (chosen, shard) = request.choose(&sites)?;
    let run = Run {
        request,
        targets: &targets,
        sites: &chosen,
        monitor,
        started: Instant::now(),
    };
    let findings = match run.on_copies_of(&listing, &layout) {
        Ok(Some(findings)) => findings,
        Err(error) if !monitor.cancel.is_cancelled() => return Err(error),
        _ => run.untried(),
    };
    if targets.code.is_empty() && findings.mutants.is_empty() && shard.is_none() {
        return Err(targets::no_code(&listing, &layout));
    }
    notes.extend(findings.notes);
    let suggestions = findings.mutants.iter().flat_map(|it| &it.suggestion);
    Ok(Mutated {
        patch: suggest::patch(&listing, &folder, suggestions),
        report: Report::new(findings.mutants, notes, shard)
            .about(Some(Origin::of(&listing, &folder))),
        top: top.to_owned(),
        settings: layout.settings,
    })
}

/// The trying of some mutants.
struct Run<'a> {
    request: &'a Request,
    targets: &'a Targets<'a>,
    sites: &'a [&'a Site],
    monitor: &'a Monitor,
    started: Instant,
}

struct Findings {
    mutants: Vec<MutantReport>,
    notes: Vec<String>,
}

impl Run<'_> {
    /// The sites that count, given which files the tests are known to run.
    fn sites(&self, has_run: impl Fn(&str) -> bool) -> Vec<&Site> {
        let counts = |site: &&Site| {
            let path = &site.file.path;
            self.targets.code.contains(path) || has_run(path) || !self.request.only.is_empty()
        };
        self.sites.iter().copied().filter(counts).collect()
    }

    fn untried(&self) -> Findings {
        let sites = self.sites(|_| false).into_iter();
        Findings {
            mutants: sites
                .map(|site| MutantReport::new(site, Judged::OutOfTime))
                .collect(),
            notes: Vec::new(),
        }
    }

    /// `None` if there is no mutant, or the budget ran out before any was tried.
    fn on_copies_of(&self, listing: &Listing, layout: &Layout) -> Result<Option<Findings>> {
        if self.sites.is_empty() {
            return Ok(None);
        }
        let new_workspace = || Workspace::new(listing, layout, &self.request.options, self.monitor);
        let mut workspace = new_workspace()?;
        let mutated = self.sites.iter().map(|site| &site.file.path);
        let tests = listing
            .files
            .iter()
            .filter(|file| is_beneath(file, &layout.folder) && layout.is_test_module(file));
        workspace.share(copy::shareable(listing, mutated.chain(tests)));
        match self.in_workspace(&workspace) {
            Err(_) if workspace.is_sharing() && !self.monitor.cancel.is_cancelled() => {
                tracing::debug!(target: RUN_EVENTS, "Starting again on whole copies, in case a test must write to a linked folder");
                self.in_workspace(&new_workspace()?)
            }
            result => result,
        }
    }

    fn in_workspace(&self, workspace: &Workspace<'_>) -> Result<Option<Findings>> {
        let budget = self.request.budget.or(workspace.layout.settings.budget());
        let left = budget.map(|budget| budget.saturating_sub(self.started.elapsed()));
        let cache = match self.request.shortcuts() {
            Shortcuts::Take => Cache::open(workspace, Command::Mutate)?,
            Shortcuts::Avoid => Cache::default(),
        };
        let mut findings = None;
        within_budget(workspace, &mut Vec::new(), left, |sessions| {
            let take = |it: &mut _| take_record(it, &cache, &self.targets.code, self.monitor);
            // A mutant that can reach outside, say to a database, could make a test of the record fail.
            let is_isolated = !workspace.policy.reaches_outside;
            let (record, head_start) = match self.request.shortcuts() {
                Shortcuts::Take if is_isolated && !cache.is_warm() => {
                    head_start::beside_the_record(sessions, &self.sites(|_| false), take)?
                }
                _ => (take(sessions)?, HeadStart::default()),
            };
            // The links may be to blame, so no test is left out until it fails on a whole copy.
            if workspace.is_sharing() && !record.troubles.is_empty() {
                return Err(Error::Failed("a test fails beside linked folders".into()));
            }
            let judged = findings.insert(self.judge(sessions, &record, head_start, &cache)?);
            if self.request.suggests && workspace.options.may_pass_secrets() {
                judged.notes.push(
                    "No test is suggested with `--env` or `--include`, since it could hold a secret that they pass.".into(),
                );
            } else if self.request.suggests {
                self.suggest(sessions, &record, &mut judged.mutants);
            }
            Ok(())
        })?;
        Ok(findings)
    }

    /// `mutants` are those of [`Self::sites`], in that order.
    fn suggest(&self, sessions: &mut [Session<'_>], record: &Record, mutants: &mut [MutantReport]) {
        let all = self
            .sites(|file| record.has_run(file))
            .into_iter()
            .zip(mutants);
        let survivors = all.filter(|(_, mutant)| mutant.status == Status::Survived);
        let (variants, mutants): (Vec<_>, Vec<_>) =
            survivors.map(|(site, it)| (site.unnoticed(), it)).unzip();
        let folder = &sessions[0].workspace.layout.folder;
        let effort = Effort {
            patience: PATIENCE,
            monitor: self.monitor,
        };
        let found = suggest::for_project(sessions, record, &variants, folder, effort);
        for (mutant, suggestion) in mutants.into_iter().zip(found) {
            mutant.suggestion = suggestion;
        }
    }

    fn judge(
        &self,
        sessions: &mut [Session<'_>],
        record: &Record,
        head_start: HeadStart,
        cache: &Cache<'_>,
    ) -> Result<Findings> {
        let sites = self.sites(|file| record.has_run(file));
        let show = |site: &Site, judged: &Judged| {
            if judged.status().is_gap() {
                let (place, edit) = (&site.file.name, site.edit_in_words());
                (self.monitor.news)(&format!("{place}:{}: {judged}: {edit}", site.mutant.line));
            }
        };
        let job = Job {
            shortcuts: self.request.shortcuts(),
            head_start,
            on_settled: &show,
            ..Job::new(record, &sites)
        };
        let results = cached::judge(sessions, job, cache, self.monitor)?;
        Ok(Findings {
            notes: notes_on_tests(record, &results),
            mutants: sites
                .iter()
                .zip(results.judged)
                .map(|(site, judged)| MutantReport::new(site, judged))
                .collect(),
        })
    }
}

impl Request {
    /// A mutant is asked for by its id when its status matters, or is in doubt.
    fn shortcuts(&self) -> Shortcuts {
        match self.only[..] {
            [] => self.shortcuts,
            _ => Shortcuts::Avoid,
        }
    }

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
    cache: &Cache<'_>,
    files: &BTreeSet<&String>,
    monitor: &Monitor,
) -> Result<Record> {
    monitor.report("Running the suite", 0, 0);
    let record = cache.record(sessions)?;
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
            "{tests} cannot run here, and might notice any mutant. Do as it says below, or {}:",
            sessions[0].workspace.framework.how_to_leave_out()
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
