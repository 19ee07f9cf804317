//! `claimcheck stdio`.

use futures_util::StreamExt;

use super::projects::{CacheFlags, Openings};
use super::{Exit, Options, stop_signals};
use crate::common::error::Result;
use crate::mcp::{self, Audience, Offer, Server, Services, Toolset};
use crate::project::workspace;
use crate::sandbox::Warmth;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    offered: Offered,
    #[command(flatten)]
    openings: Openings,
    #[command(flatten)]
    cache: CacheFlags,
}

#[derive(clap::Args)]
pub struct Offered {
    /// Which tools to offer. Fewer take less of a model's context
    #[arg(
        long,
        env = "CLAIMCHECK_TOOLS",
        value_name = "SET",
        default_value = "all"
    )]
    pub tools: Toolset,
}

/// It runs no project's tests, and so has no cache that its callers could share.
pub fn for_remote_callers(tools: Toolset, options: &Options) -> Result<Server> {
    let projects = options.for_projects(Openings::default(), Vec::new());
    server(
        Offer {
            tools,
            audience: Audience::Remote,
        },
        options,
        projects,
    )
}

fn server(offer: Offer, options: &Options, projects: workspace::Options) -> Result<Server> {
    let services = Services {
        guard: options.guard(Warmth::Ahead)?,
        claims: options.claims(),
        projects,
        offer,
    };
    Ok(Server::start(services))
}

/// A signal is the usual way to stop a server, so it is no error.
pub async fn stdio(
    Arguments {
        offered: Offered { tools },
        openings,
        cache,
    }: Arguments,
    options: &Options,
) -> Result<Exit> {
    let projects = cache.added_to(options.for_projects(openings, Vec::new()));
    let offer = Offer {
        tools,
        audience: Audience::Local,
    };
    let mut stops = stop_signals()?;
    tokio::select! {
        result = mcp::stdio::serve(server(offer, options, projects)?) => result?,
        _ = stops.next() => {}
    }
    Ok(Exit::Holds)
}
