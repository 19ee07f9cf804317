//! `claimcheck stdio`.

use futures_util::StreamExt;

use super::{Exit, Options, stop_signals};
use crate::error::Result;
use crate::mcp::{self, Server, Services};
use crate::sandbox::Warmth;

pub fn server(options: &Options) -> Result<Server> {
    Ok(Server::start(Services { guard: options.guard(Warmth::Ahead)?, claims: options.claims() }))
}

/// A signal is the usual way to stop a server, so it is no error.
pub async fn stdio(options: &Options) -> Result<Exit> {
    let mut stops = stop_signals()?;
    tokio::select! {
        result = mcp::stdio::serve(server(options)?) => result?,
        _ = stops.next() => {}
    }
    Ok(Exit::Holds)
}
