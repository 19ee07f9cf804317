//! The command line.

mod batch;
mod claim_tables;
mod claims;
mod digest;
mod doctor;
mod formats;
mod hook;
mod http;
mod output;
mod present;
mod progress;
mod projects;
mod serve;
mod shape;
mod suggest;
mod verbose;
mod verify;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use futures_util::{Stream, StreamExt, stream};
use tokio::signal::unix::{SignalKind, signal};

use crate::claims::Store;
use crate::common::error::{Context, Error, Result};
use crate::common::limits;
use crate::common::monitor::Monitor;
use crate::common::text::printable;
use crate::guard::Guard;
use crate::judge::verdict::Verdict;
use crate::report::{github, inert};
use crate::sandbox::policy::Policy;
use crate::sandbox::{Warmth, warden};

/// Checks that a Python test passes with a fix and fails without it, in a kernel sandbox.
#[derive(Parser)]
#[command(name = "claimcheck", version, max_term_width = 110)]
#[command(
    after_help = "Exit status: 0 the claim holds, 1 a finding, 2 bad usage or refused input, 3 the check could not run."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Options {
    /// Print the result as JSON, and nothing else
    #[arg(long, global = true)]
    json: bool,
    /// Say on stderr what each run of tests was for, and what came of it
    #[arg(long, global = true)]
    verbose: bool,
    /// The interpreter or virtual environment [default: the active environment, else python3]
    #[arg(long, global = true, env = "CLAIMCHECK_PYTHON", value_name = "PATH")]
    python: Option<OsString>,
    /// A TOML file that overrides keys of the sandbox's policy
    #[arg(long, global = true, env = "CLAIMCHECK_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The claims file [default: ~/.claims-mcp/claims.db]
    #[arg(long, global = true, env = "CLAIMS_MCP_DB", value_name = "PATH")]
    db: Option<OsString>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a test with and without a fix, and give a verdict
    Verify(verify::Arguments),
    /// Check that the tests in a branch guard its change
    Pr(projects::PrArguments),
    /// Check a coding assistant's work each time that it is about to stop
    #[command(subcommand)]
    Hook(hook::Command),
    /// Find faults in a project's code that no test would notice
    Mutate(projects::MutateArguments),
    /// Show a saved result of pr or mutate in any format, or join the shards of a run
    Report(present::ReportArguments),
    /// Remember claims, and find those that are stale or in conflict
    #[command(subcommand)]
    Claims(claims::Command),
    /// Say whether an experiment could settle a claim
    Shape(shape::Arguments),
    /// Hash a measurement, so that a later change to it shows
    Digest(digest::Arguments),
    /// Serve MCP on standard input and output
    Stdio(serve::Arguments),
    /// Serve MCP over HTTP
    StreamableHttp(Box<http::Arguments>),
    /// Check that this machine can give a verdict, and that the project's suite works in the sandbox
    Doctor(doctor::Arguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// In order of gravity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Holds = 0,
    Finding = 1,
    Refused = 2,
    CouldNotRun = 3,
    Interrupted = 130,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Killed => Self::Holds,
            Verdict::Decorative | Verdict::NoAssertions | Verdict::BrokenTest => Self::Finding,
            Verdict::Rejected => Self::Refused,
        }
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error {
            Error::Refused(_) => Self::Refused,
            Error::Failed(_) => Self::CouldNotRun,
        }
    }
}

impl Options {
    fn guard(&self, warmth: Warmth) -> Result<Guard> {
        let python = self.interpreter().for_snippets();
        Ok(Guard::new(
            Policy::snippet(self.policy.as_deref())?,
            python,
            warmth,
        ))
    }

    fn claims(&self) -> Result<Store> {
        self.claims_path().map(|path| Store::new(&path))
    }

    fn claims_path(&self) -> Result<PathBuf> {
        let given = self
            .db
            .clone()
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        let path = given.or_else(|| Some(std::env::home_dir()?.join(".claims-mcp/claims.db")));
        let no_home = || {
            Error::Failed(
                "there is no home folder for the claims file. Name a file with --db".into(),
            )
        };
        path.ok_or_else(no_home)
    }
}

pub fn main() -> ExitCode {
    // To supervise a project's tests, claimcheck starts a copy of itself under this name.
    if std::env::args_os()
        .next()
        .is_some_and(|name| name == warden::NAME)
    {
        return match warden::main() {
            Ok(_) => ExitCode::SUCCESS,
            Err(_) => ExitCode::FAILURE,
        };
    }
    let words: Vec<_> = std::env::args_os().collect();
    let Cli { command, options } = match Cli::try_parse_from(&words) {
        Ok(cli) => cli,
        // An assistant takes the usual status 2 as an order to go on working, and would never get to stop.
        Err(error) if error.use_stderr() && hook::is_for_an_assistant(&words) => {
            let _ = error.print();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    limits::silence_panics();
    let exit = run_to_end(command, &options).unwrap_or_else(|error| {
        report_error(&error);
        Exit::from(&error)
    });
    ExitCode::from(exit as u8)
}

/// Runs the command, and then waits until it has cleared up after itself.
fn run_to_end(command: Command, options: &Options) -> Result<Exit> {
    // Most of the work is done by other processes, and one thread saves handing tasks between threads.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = limits::catch(|| builder.enable_all().build())?.or_fail("cannot start")?;
    let result = limits::catch(|| runtime.block_on(run(command, options)));
    // This drops every task, which ends every sandbox.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    Monitor::wait_for_all();
    result?
}

fn report_error(error: &Error) {
    let message = error.to_string();
    // The message may quote a test.
    output::error(&inert(&printable(&message)));
    if github::is_detected() {
        output::remark(github::error(&message));
    }
}

async fn run(command: Command, options: &Options) -> Result<Exit> {
    // The HTTP service has a log of its own, which takes these events too.
    if options.verbose && !matches!(command, Command::StreamableHttp(_)) {
        verbose::start();
    }
    match command {
        Command::Verify(arguments) => until_interrupted(verify::run(arguments, options)).await,
        Command::Claims(command) => claims::run(command, options).await,
        Command::Shape(arguments) => shape::run(arguments, options),
        Command::Digest(arguments) => digest::run(arguments, options),
        Command::Stdio(arguments) => serve::stdio(arguments, options).await,
        Command::Pr(arguments) => until_interrupted(projects::pr(arguments, options)).await,
        Command::Hook(command) => until_interrupted(hook::run(command, options)).await,
        Command::Mutate(arguments) => projects::mutate(arguments, options).await,
        Command::Report(arguments) => present::saved(arguments, options),
        Command::StreamableHttp(arguments) => http::run(*arguments, options).await,
        Command::Doctor(arguments) => until_interrupted(doctor::run(arguments, options)).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "claimcheck", &mut script);
            output::print(String::from_utf8_lossy(&script)).map(|()| Exit::Holds)
        }
    }
}

/// Drops `work` on a signal to stop, so that it clears up after itself.
async fn until_interrupted(work: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    let mut stops = stop_signals()?;
    tokio::select! {
        result = work => return result,
        _ = stops.next() => {}
    }
    output::error(&"interrupted");
    Ok(Exit::Interrupted)
}

/// An item for each SIGINT, SIGTERM or SIGHUP from now on.
fn stop_signals() -> Result<impl Stream<Item = ()> + Unpin> {
    let listen = |kind| {
        let mut signals = signal(kind).or_fail("cannot listen for signals")?;
        Ok(stream::poll_fn(move |context| signals.poll_recv(context)))
    };
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    Ok(stream::select_all(
        kinds.into_iter().map(listen).collect::<Result<Vec<_>>>()?,
    ))
}
