//! `claimcheck stdio`.

use futures_util::StreamExt;

use super::projects::Openings;
use super::{Exit, Options, stop_signals};
use crate::common::error::Result;
use crate::mcp::{self, Server, Services};
use crate::sandbox::Warmth;

pub fn server(options: &Options) -> Result<Server> {
    server_for(options, Openings::default())
}

fn server_for(options: &Options, openings: Openings) -> Result<Server> {
    let projects = options.for_projects(openings, Vec::new());
    Ok(Server::start(Services {
        guard: options.guard(Warmth::Ahead)?,
        claims: options.claims(),
        projects,
    }))
}

/// A signal is the usual way to stop a server, so it is no error.
pub async fn stdio(openings: Openings, options: &Options) -> Result<Exit> {
    let mut stops = stop_signals()?;
    tokio::select! {
        result = mcp::stdio::serve(server_for(options, openings)?.with_projects()) => result?,
        _ = stops.next() => {}
    }
    Ok(Exit::Holds)
}
