//! `claimcheck pr`, `claimcheck mutate` and `claimcheck claims recheck`.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::StreamExt;

use super::output::{self, BAD, DOUBTFUL, GOOD, paint};
use super::present::{self, Formats};
use super::suggest::SuggestFlag;
use super::{Exit, Options, progress, stop_signals};
use crate::claims::Subject;
use crate::common::error::{Context, Result};
use crate::common::text::printable;
use crate::mutation::{self, engine::Shortcuts};
use crate::pr;
use crate::project::settings::FailOn;
use crate::project::workspace::{self, CacheChoice};
use crate::proof::{self, Rechecked};
use crate::sandbox::InterpreterChoice;
use crate::sandbox::policy::Allowance;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Sandbox")]
pub struct Openings {
    /// Let a project's tests use this. May be repeated
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    allow: Vec<Allowance>,
    /// Pass this variable to a project's tests, as NAME or NAME=VALUE. May be repeated
    #[arg(long = "env", value_name = "NAME")]
    variables: Vec<String>,
    /// Copy ignored files that match this .gitignore-style pattern too. May be repeated
    #[arg(long, value_name = "PATTERN")]
    include: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cache")]
pub struct CacheFlags {
    /// Run everything again, and keep nothing for the next run
    #[arg(long)]
    no_cache: bool,
    /// Where to keep results between runs [default: $XDG_CACHE_HOME/claimcheck, or ~/.cache/claimcheck]
    #[arg(long, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
}

impl CacheFlags {
    pub(super) fn added_to(self, options: workspace::Options) -> workspace::Options {
        let cache = match self.cache_dir {
            _ if self.no_cache => CacheChoice::Nowhere,
            Some(folder) => CacheChoice::Named(folder),
            None => CacheChoice::Usual,
        };
        workspace::Options { cache, ..options }
    }
}

#[derive(clap::Args)]
struct Common {
    /// Arguments for pytest, unittest or `manage.py test`, whichever runs the tests
    #[arg(last = true, value_name = "TEST_ARGS")]
    test_arguments: Vec<String>,
    #[command(flatten)]
    suggest: SuggestFlag,
    #[command(flatten)]
    formats: Formats,
    #[command(flatten)]
    openings: Openings,
    #[command(flatten)]
    cache: CacheFlags,
}

#[derive(clap::Args)]
pub struct PrArguments {
    /// The branch or commit to compare with [default: what GitHub or GitLab names, else the main branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The least grave finding that makes the exit status 1 [default: error]
    #[arg(long, value_name = "LEVEL")]
    fail_on: Option<FailOn>,
    /// Time for all but the changed tests: the rest of the suite, parts and mutants. 0 leaves that out [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    budget: Option<Duration>,
    /// What the change shows. If the verdict is KILLED it is remembered, and can be proved again
    #[arg(long, value_name = "TEXT", requires = "entity")]
    claim: Option<String>,
    /// What the claim is about
    #[arg(long, value_name = "NAME", requires = "claim")]
    entity: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct MutateArguments {
    /// The files or folders to mutate [default: all of the project's code]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Try only the mutant with this id. May be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = mutant_id)]
    only: Vec<String>,
    /// Try every mutant in a new process on the whole suite. It is far slower
    #[arg(long)]
    no_shortcuts: bool,
    /// Exit with 1 if tests notice less than this percentage of the mutants
    #[arg(long, value_name = "PERCENT", value_parser = present::percentage)]
    min_score: Option<f64>,
    /// Stop after this long, such as 90s or 10m, and report the rest as untried
    #[arg(long, value_name = "TIME", value_parser = duration)]
    budget: Option<Duration>,
    /// Try only part K of N, counting from 1. `claimcheck report` joins the parts
    #[arg(long, value_name = "K/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
    #[command(flatten)]
    common: Common,
}

/// An id may be cut short, so an empty one would match every mutant.
fn mutant_id(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("give a mutant's id, as a report shows it"),
        id => Ok(id.to_owned()),
    }
}

/// A bare number is seconds.
pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let with_unit = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    let seconds = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(with_unit)
        .ok_or_else(|| "give a time such as 90s, 10m or 1h".into())
}

fn shard(text: &str) -> Result<(usize, usize), String> {
    let parts = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    parts
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or_else(|| "give K/N, with K from 1 to N".into())
}

impl Options {
    pub(super) fn for_projects(
        &self,
        openings: Openings,
        test_arguments: Vec<String>,
    ) -> workspace::Options {
        let variable = |given: String| match given.split_once('=') {
            Some((name, value)) => Some((name.to_owned(), value.into())),
            None => std::env::var_os(&given).map(|value| (given, value)),
        };
        workspace::Options {
            python: self.interpreter(),
            policy: self.policy.clone(),
            allow: openings.allow,
            variables: openings
                .variables
                .into_iter()
                .filter_map(variable)
                .collect(),
            include: openings.include,
            test_arguments,
            private: self.claims_path().ok(),
            cache: CacheChoice::Nowhere,
        }
    }

    pub(super) fn interpreter(&self) -> InterpreterChoice {
        InterpreterChoice(
            self.python
                .clone()
                .filter(|python| !python.is_empty())
                .map(PathBuf::from),
        )
    }
}

pub(super) fn here() -> Result<PathBuf> {
    std::env::current_dir().or_fail("cannot find the current folder")
}

pub async fn pr(arguments: PrArguments, options: &Options) -> Result<Exit> {
    let PrArguments {
        base,
        fail_on,
        budget,
        claim,
        entity,
        common:
            Common {
                test_arguments,
                suggest,
                formats,
                openings,
                cache,
            },
    } = arguments;
    let request = pr::Request {
        start: here()?,
        base: base.into(),
        author: pr::Author::Person,
        suggest: pr::Suggest::Always,
        budget,
        options: cache.added_to(options.for_projects(openings, test_arguments)),
    };
    let (checked, memory) = proof::of_changes(
        request,
        Subject { claim, entity },
        options.claims(),
        progress::monitor(),
    )
    .await?;
    let fail_on = fail_on.unwrap_or(checked.fail_on);
    let patched = suggest.write(|| checked.patch());
    let exit = present::pr(
        checked.report_for_people(),
        memory,
        &checked.found.listing.top,
        fail_on,
        &formats,
        options,
    );
    patched.and(exit)
}

pub async fn mutate(arguments: MutateArguments, options: &Options) -> Result<Exit> {
    let MutateArguments {
        paths,
        only,
        no_shortcuts,
        min_score,
        budget,
        shard,
        common:
            Common {
                test_arguments,
                suggest,
                formats,
                openings,
                cache,
            },
    } = arguments;
    let request = mutation::Request {
        start: here()?,
        paths,
        only,
        shortcuts: if no_shortcuts {
            Shortcuts::Avoid
        } else {
            Shortcuts::Take
        },
        shard,
        budget,
        suggests: suggest.is_given(),
        options: cache.added_to(options.for_projects(openings, test_arguments)),
    };
    let (monitor, mut stops) = (progress::monitor(), stop_signals()?);
    let cancel = monitor.cancel.clone();
    let mut run = std::pin::pin!(monitor.run(move |monitor| mutation::mutate(&request, monitor)));
    // An interrupted run still reports what it has.
    let (mutated, is_interrupted) = tokio::select! {
        mutated = &mut run => (mutated?, false),
        _ = stops.next() => {
            cancel.cancel();
            (run.await?, true)
        }
    };
    let exit = present::mutation(
        &mutated.report,
        &mutated.top,
        min_score.or(mutated.settings.min_score),
        &formats,
        options,
    );
    suggest.write(|| mutated.patch)?;
    if is_interrupted {
        output::error(&"interrupted");
        return Ok(Exit::Interrupted);
    }
    exit
}

pub async fn recheck(
    id: Option<String>,
    openings: Openings,
    as_json: bool,
    options: &Options,
) -> Result<Exit> {
    let results = proof::recheck(
        here()?,
        id,
        options.claims()?,
        options.for_projects(openings, Vec::new()),
        progress::monitor(),
    )
    .await?;
    if as_json {
        output::print_json(&results)?;
    } else if results.is_empty() {
        output::print("No claim has an experiment on this project.")?;
    } else {
        for result in &results {
            output::print(describe_recheck(result))?;
        }
    }
    Ok(results
        .iter()
        .map(recheck_exit)
        .max()
        .unwrap_or(Exit::Holds))
}

fn describe_recheck(result: &Rechecked) -> String {
    let state = match result.state.as_str() {
        _ if result.error.is_some() => paint(BAD, "not checked"),
        state @ "active" => paint(GOOD, state),
        state @ "contradicted" => paint(BAD, state),
        state => paint(DOUBTFUL, state),
    };
    let why = result.error.as_deref().or(result.reason.as_deref());
    format!(
        "{state} {} {}\n  {}",
        printable(&result.id),
        printable(&result.claim),
        printable(why.unwrap_or_default())
    )
}

fn recheck_exit(result: &Rechecked) -> Exit {
    match &result.error {
        Some(_) => Exit::CouldNotRun,
        None if result.state == "active" => Exit::Holds,
        None => Exit::Finding,
    }
}
