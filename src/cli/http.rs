//! `claimcheck streamable-http`.

use super::{Exit, Options, serve, stop_signals};
use crate::common::error::{Error, Result};
use crate::http::{self, LogLevel, Settings};
use crate::mcp::Toolset;

#[derive(clap::Args)]
#[command(
    after_help = "To serve one caller beyond this machine, set CLAIMCHECK_TOKEN to a secret, such as the output of \
    `openssl rand -hex 32`. It has no flag, because other users can read a command line."
)]
pub struct Arguments {
    /// Keep no claims, and hide the memory's tools
    #[arg(long, env = "CLAIMCHECK_NO_CLAIMS", value_parser = clap::builder::BoolishValueParser::new())]
    no_claims: bool,
    #[command(flatten)]
    offered: serve::Offered,
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(
    Arguments {
        settings,
        no_claims,
        offered,
    }: Arguments,
    options: &Options,
) -> Result<Exit> {
    let token = match std::env::var("CLAIMCHECK_TOKEN") {
        Ok(token) => Some(token),
        Err(std::env::VarError::NotPresent) => None,
        Err(_) => return Err(Error::Refused("CLAIMCHECK_TOKEN is not valid UTF-8".into())),
    };
    let tools = match (no_claims, offered.tools) {
        (false, tools) => tools,
        (true, Toolset::Checks | Toolset::All) => Toolset::Checks,
        (true, Toolset::Memory) => {
            return Err(Error::Refused(
                "--no-claims with --tools memory leaves no tool to offer. Leave one of them out"
                    .into(),
            ));
        }
    };
    let claims = if no_claims {
        None
    } else {
        Some(options.claims_path()?)
    };
    let log_level = if options.verbose {
        LogLevel::Runs
    } else {
        LogLevel::Requests
    };
    http::serve(
        settings,
        token,
        serve::for_remote_callers(tools, options)?,
        claims,
        log_level,
        stop_signals()?,
    )
    .await
    .map(|()| Exit::Holds)
}
