//! `claimcheck claims`.

use std::fmt::Display;
use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::projects::{self, Openings};
use super::{Exit, Options, claim_tables as tables, output, until_interrupted};
use crate::claims::{
    Assertion, Confirmation, ConflictSearch, Page, Retraction, Search, StaleSearch, Window,
};
use crate::common::error::{Context, Result};
use crate::common::input::{open_or_stdin, read_bounded};
use crate::common::lines::MOST_BYTES;
use crate::common::text::{count, printable};
use crate::proof::recall;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Remember a claim, or confirm one that is known
    #[command(allow_negative_numbers = true)]
    Add {
        /// What the claim is about
        entity: String,
        /// priority, status, fact or relationship
        kind: String,
        /// stable, slow or volatile: a half-life of 365, 30 or 7 days
        volatility: String,
        /// From 0 to 1
        confidence: String,
        /// The statement
        #[arg(required = true)]
        claim: Vec<String>,
        /// The rank of a priority. 1 comes first
        #[arg(long)]
        rank: Option<String>,
        /// Where the claim came from [default for a new claim: cli]
        #[arg(long)]
        source: Option<String>,
        /// What supports it. May be repeated
        #[arg(long, value_name = "TEXT")]
        evidence: Vec<String>,
    },
    /// Find claims that hold all of some words. With --limit, the best come first
    Search {
        #[arg(required = true)]
        query: Vec<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// List every claim
    List(Filter),
    /// List active claims that have gone too long without confirmation
    #[command(allow_negative_numbers = true)]
    Stale {
        /// From 0 to 1 [default: 0.5, which is one half-life]
        min_staleness: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// List active claims that conflict
    Contradictions {
        /// A JSON file of measured ranks, to compare with the claimed ones, or - for standard input
        #[arg(long, value_name = "FILE")]
        observed: Option<PathBuf>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Reset a claim's decay and make it active
    #[command(allow_negative_numbers = true)]
    Confirm {
        id: String,
        /// A new confidence, from 0 to 1
        confidence: Option<String>,
    },
    /// Retire a claim
    Retract { id: String },
    /// Prove again the claims that `pr --claim` stored for this project
    Recheck {
        /// One claim [default: all]
        id: Option<String>,
        #[command(flatten)]
        openings: Openings,
    },
    /// Show every version of a claim
    History { id: String },
    /// Print every claim and its history, as JSON Lines
    Export,
    /// Merge in the claims of an export: all of them, or none
    Import {
        /// JSON Lines, or - for standard input
        file: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only claims in this state: active, stale, contradicted or retired
    #[arg(long)]
    state: Option<String>,
    /// Only claims that were proved in the project of this folder
    #[arg(long, value_name = "FOLDER")]
    project: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Args)]
pub struct Paging {
    /// The most rows to print
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU32>,
    /// How many rows to skip
    #[arg(long, value_name = "N")]
    offset: Option<u32>,
}

impl Filter {
    fn search(self, query: String) -> Search {
        Search {
            query,
            state: self.state,
            project: self.project,
            window: self.paging.into(),
        }
    }
}

impl From<Paging> for Window {
    fn from(Paging { limit, offset }: Paging) -> Self {
        Self {
            limit,
            offset,
            room: None,
        }
    }
}

pub async fn run(command: Command, options: &Options) -> Result<Exit> {
    let store = options.claims()?;
    let path = options.claims_path()?;
    if !path.exists() && !matches!(command, Command::Add { .. } | Command::Import { .. }) {
        let path = printable(&path.display().to_string());
        output::remark(format_args!("There is no claims file at {path} yet."));
    }
    let printer = Printer {
        json: options.json || !std::io::stdout().is_terminal(),
    };
    match command {
        Command::Add {
            entity,
            kind,
            volatility,
            confidence,
            claim,
            rank,
            source,
            evidence,
        } => {
            let assertion = Assertion {
                claim: claim.join(" "),
                entity,
                kind,
                volatility,
                confidence: number(confidence),
                asserted_rank: rank.map(number),
                source,
                default_source: Some("cli"),
                evidence: Some(evidence.into_iter().map(Value::from).collect()),
            };
            let added = store.add(assertion).await?;
            printer.show(&added, tables::added(&added))
        }
        Command::Search { query, filter } => {
            let page = recall::search(&store, filter.search(query.join(" "))).await?;
            printer.page(page, tables::claims)
        }
        Command::List(filter) => {
            let page = recall::search(&store, filter.search(String::new())).await?;
            printer.page(page, tables::claims)
        }
        Command::Stale {
            min_staleness,
            paging,
        } => {
            let search = StaleSearch {
                min_staleness: min_staleness.map(number),
                window: paging.into(),
            };
            printer.page(recall::stale(&store, search).await?, tables::stale)
        }
        Command::Contradictions { observed, paging } => {
            let search = ConflictSearch {
                observed: observed.as_deref().map(read_json).transpose()?,
                window: paging.into(),
            };
            printer.page(store.conflicts(search).await?, tables::conflicts)
        }
        Command::Confirm { id, confidence } => {
            let confidence = confidence.map(number);
            let done = store.confirm(Confirmation { id, confidence }).await?;
            printer.show(&done, "Confirmed.")
        }
        Command::Retract { id } => {
            let done = store.retract(Retraction { id }).await?;
            printer.show(&done, "Retracted.")
        }
        Command::Recheck { id, openings } => {
            return until_interrupted(projects::recheck(id, openings, printer.json, options)).await;
        }
        Command::History { id } => {
            let versions = store.history(id).await?;
            printer.show(&versions, tables::history(&versions))
        }
        Command::Export => store.export(std::io::stdout()).await,
        Command::Import { file } => {
            let counts = store.import(open_or_stdin(&file)?).await?;
            let imported = count(counts.imported, "claim");
            let text = format!("Imported {imported}; {} unchanged.", counts.unchanged);
            printer.show(&counts, text)
        }
    }?;
    Ok(Exit::Holds)
}

/// `text` as a JSON number. If it is none, it stays text, so that the memory refuses it in the same
/// words as it would over MCP.
fn number(text: String) -> Value {
    let fraction = || text.parse().ok().and_then(serde_json::Number::from_f64);
    text.parse()
        .ok()
        .or_else(fraction)
        .map_or(Value::String(text), Value::Number)
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let doing = format!("cannot read {}", path.display());
    let bytes = read_bounded(
        Ok(open_or_stdin(path)?),
        path.display(),
        MOST_BYTES as u64,
        format!("{} MiB", MOST_BYTES >> 20),
    )?;
    let text = String::from_utf8(bytes).or_refuse(&doing)?;
    let value: Value =
        serde_json::from_str(text.trim_start_matches('\u{FEFF}')).or_refuse(&doing)?;
    serde_path_to_error::deserialize(value).or_refuse(doing)
}

/// Prints tables on a terminal, and JSON anywhere else.
struct Printer {
    json: bool,
}

impl Printer {
    fn show(&self, answer: &impl Serialize, for_people: impl Display) -> Result<()> {
        if self.json {
            output::print_json(answer)
        } else {
            output::print(for_people)
        }
    }

    fn page<T: Serialize>(&self, page: Page<T>, table: fn(&[T]) -> String) -> Result<()> {
        if self.json {
            output::print_json(&page.items)?;
        } else {
            output::print(table(&page.items))?;
        }
        if let Some(offset) = page.next_offset {
            output::remark(format_args!(
                "More remain: continue with --offset {offset}."
            ));
        }
        Ok(())
    }
}
