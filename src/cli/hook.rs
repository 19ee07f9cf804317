//! `claimcheck hook`.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::time::Duration;

use clap::ValueEnum;

use super::projects::{CacheFlags, Openings, duration, here};
use super::{Exit, Options, output};
use crate::common::error::{Context, Result};
use crate::common::monitor::Monitor;
use crate::common::text::printable;
use crate::hook::settings::{self, Outcome};
use crate::hook::{Answer, Assistant, Event, Hook};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have an assistant run the hook in this project
    Install {
        assistant: Assistant,
        /// Options for the hook, such as --allow network
        #[arg(last = true, value_name = "OPTIONS")]
        options: Vec<String>,
    },
    /// Take the hook out of an assistant's settings in this project
    Uninstall { assistant: Assistant },
    /// Answer an event from Claude Code, on standard input
    Claude(Arguments),
    /// Answer an event from Codex, on standard input
    Codex(Arguments),
    /// Answer an event from Cursor, on standard input
    Cursor(Arguments),
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Time for all but the changed tests, as for pr
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "30s")]
    budget: Duration,
    /// Arguments for pytest, unittest or `manage.py test`, whichever runs the tests
    #[arg(last = true, value_name = "TEST_ARGS")]
    test_arguments: Vec<String>,
    #[command(flatten)]
    openings: Openings,
    #[command(flatten)]
    cache: CacheFlags,
}

pub async fn run(command: Command, options: &Options) -> Result<Exit> {
    match command {
        Command::Install {
            assistant,
            options: more,
        } => install(assistant, more, options),
        Command::Uninstall { assistant } => {
            let outcome = settings::uninstall(assistant, &here()?)?;
            show(
                &outcome,
                "Took the hook out of",
                "There is no hook in",
                options,
            )
        }
        Command::Claude(arguments) => answer(Assistant::Claude, arguments, options).await,
        Command::Codex(arguments) => answer(Assistant::Codex, arguments, options).await,
        Command::Cursor(arguments) => answer(Assistant::Cursor, arguments, options).await,
    }
    .map(|()| Exit::Holds)
}

/// Whether this command line is one that an assistant runs, however wrong the rest of it is.
pub fn is_for_an_assistant(words: &[OsString]) -> bool {
    let is_assistant =
        |word: &OsString| Assistant::from_str(&word.to_string_lossy(), false).is_ok();
    let mut pairs = words.windows(2);
    pairs.any(|pair| pair[0] == "hook" && is_assistant(&pair[1]))
}

fn install(assistant: Assistant, more: Vec<String>, options: &Options) -> Result<()> {
    let mut words = Vec::new();
    // The assistant has the variables of its own shell, but would not hear of a flag.
    let python = options.python.as_ref();
    if let Some(python) = python.filter(|_| options.python != std::env::var_os("CLAIMCHECK_PYTHON"))
    {
        let is_path = python.as_encoded_bytes().contains(&b'/') || here()?.join(python).exists();
        let python = if is_path {
            here()?.join(python).into()
        } else {
            python.clone()
        };
        words.extend(["--python".into(), python.to_string_lossy().into_owned()]);
    }
    words.extend(more);
    let start = ["claimcheck".into(), "hook".into(), assistant.to_string()];
    let parsed = <super::Cli as clap::Parser>::try_parse_from(start.iter().chain(&words));
    parsed.or_refuse("the hook would not run with these options")?;

    let outcome = settings::install(assistant, &here()?, &words)?;
    show(
        &outcome,
        "Added the hook to",
        "The hook is already in",
        options,
    )?;
    if outcome.changed && assistant == Assistant::Codex {
        output::remark("Codex runs a new hook once you have trusted it: type /hooks there.");
    }
    Ok(())
}

fn show(outcome: &Outcome, if_changed: &str, if_not: &str, options: &Options) -> Result<()> {
    let here = here()?;
    output::show(options, outcome, |Outcome { file, changed }| {
        let file = file.strip_prefix(&here).unwrap_or(file).to_string_lossy();
        let what = if *changed { if_changed } else { if_not };
        format!("{what} {}.", printable(&file))
    })
}

/// Whatever goes wrong, the assistant gets an answer that lets it stop.
async fn answer(assistant: Assistant, arguments: Arguments, options: &Options) -> Result<()> {
    let for_projects = options.for_projects(arguments.openings, arguments.test_arguments);
    let hook = Hook {
        assistant,
        budget: arguments.budget,
        options: arguments.cache.added_to(for_projects),
    };
    let answer = async {
        // Nobody types an event.
        let event = match std::io::stdin().is_terminal() {
            true => Event::read(std::io::empty())?,
            false => Event::read(std::io::stdin())?,
        };
        let work = move |monitor: &Monitor| Ok(hook.answer(&event, monitor));
        Monitor::quiet().run(work).await
    };
    let answer = answer
        .await
        .unwrap_or_else(|error| Answer::could_not_check(&error));
    if let Answer::TellUser(text) = &answer
        && !assistant.can_tell_user()
    {
        output::remark(text);
    }
    assistant
        .reply(&answer)
        .iter()
        .try_for_each(output::print_json)
}
