//! `claimcheck stdio`.

use futures_util::StreamExt;

use super::projects::{CacheFlags, Openings};
use super::{Exit, Options, stop_signals};
use crate::common::error::Result;
use crate::mcp::{self, Server, Services};
use crate::project::workspace;
use crate::sandbox::Warmth;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    openings: Openings,
    #[command(flatten)]
    cache: CacheFlags,
}

/// It runs no project's tests, and so has no cache that its callers could share.
pub fn server(options: &Options) -> Result<Server> {
    server_for(
        options,
        options.for_projects(Openings::default(), Vec::new()),
    )
}

fn server_for(options: &Options, projects: workspace::Options) -> Result<Server> {
    Ok(Server::start(Services {
        guard: options.guard(Warmth::Ahead)?,
        claims: options.claims(),
        projects,
    }))
}

/// A signal is the usual way to stop a server, so it is no error.
pub async fn stdio(Arguments { openings, cache }: Arguments, options: &Options) -> Result<Exit> {
    let projects = cache.added_to(options.for_projects(openings, Vec::new()));
    let mut stops = stop_signals()?;
    tokio::select! {
        result = mcp::stdio::serve(server_for(options, projects)?.with_projects()) => result?,
        _ = stops.next() => {}
    }
    Ok(Exit::Holds)
}
