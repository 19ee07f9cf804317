//! `claimcheck streamable-http`.

use std::net::SocketAddr;

use futures_util::StreamExt;

use super::{Exit, Options, serve, stop_signals};
use crate::error::Result;

#[derive(clap::Args)]
pub struct Arguments {
    /// The address to listen on
    #[arg(long, env = "CLAIMCHECK_BIND", default_value = "127.0.0.1:8000", value_name = "ADDR")]
    bind: SocketAddr,
    /// Keep no claims, and hide the memory's tools
    #[arg(long, env = "CLAIMCHECK_NO_CLAIMS")]
    no_claims: bool,
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<Exit> {
    let mut stops = stop_signals()?;
    let server = serve::server(options)?;
    let server = if arguments.no_claims { server.without_memory() } else { server };
    tokio::select! {
        result = crate::http::serve(server, arguments.bind) => result?,
        _ = stops.next() => {}
    }
    Ok(Exit::Holds)
}
