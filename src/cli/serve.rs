//! `claimcheck stdio` and `claimcheck streamable-http`.

use std::net::SocketAddr;

use super::{Exit, Options};
use crate::error::Result;
use crate::mcp::{self, Server, Services};
use crate::sandbox::Warmth;

#[derive(clap::Args)]
pub struct HttpArguments {
    /// The address to listen on
    #[arg(long, env = "CLAIMCHECK_BIND", default_value = "127.0.0.1:8000", value_name = "ADDR")]
    bind: SocketAddr,
}

fn server(options: &Options) -> Result<Server> {
    Ok(Server::start(Services { guard: options.guard(Warmth::Ahead)?, claims: options.claims() }))
}

pub async fn stdio(options: &Options) -> Result<Exit> {
    mcp::stdio::serve(server(options)?).await.map(|()| Exit::Holds)
}

pub async fn http(arguments: HttpArguments, options: &Options) -> Result<Exit> {
    crate::http::serve(server(options)?, arguments.bind).await.map(|()| Exit::Holds)
}
