//! MCP over HTTP, for callers who trust neither each other nor each other's code.
//!
//! A request passes through `connections`, `routes` and `request`, which asks `access` who is calling and `admission`
//! whether there is room, and then hands it to the same MCP server that stdio uses.

mod access;
mod admission;
mod batch;
mod body;
mod caller;
mod connections;
mod paths;
mod refusal;
mod request;
mod routes;
mod settings;
mod shares;
mod telemetry;
mod tenants;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

pub use settings::Settings;
pub use telemetry::LogLevel;

use crate::common::error::{Context, Result};
use crate::doctor;
use crate::mcp::{Server, Services};
use access::Access;
use admission::Admission;
use connections::Connections;
use refusal::Refusal;
use telemetry::Metrics;
use tenants::Tenants;

const SELF_TEST_EVERY: Duration = Duration::from_secs(10);
/// Requests that were on their way when the service began to stop get a refusal, rather than a closed connection.
const LAST_REQUESTS: Duration = Duration::from_millis(250);

struct Service {
    access: Access,
    admission: Admission,
    tenants: Tenants,
    /// What the tools work with.
    tools: Arc<Services>,
    mcp: StreamableHttpService<Server, NeverSessionManager>,
    metrics: Arc<Metrics>,
    connections: Arc<Connections>,
    /// Admitted requests. It is closed when the service begins to stop.
    calls: TaskTracker,
    /// Whether the last one passed. None until the first has ended.
    self_test: watch::Receiver<Option<bool>>,
}

/// Serves until the first of `stops`, then finishes the calls that it has accepted. A second ends them.
/// `claims` is the operator's claims file, or None to keep no claims.
pub async fn serve(
    settings: Settings,
    token: Option<String>,
    server: Server,
    claims: Option<PathBuf>,
    log_level: LogLevel,
    mut stops: impl Stream<Item = ()> + Unpin,
) -> Result<()> {
    access::check_exposure(&settings, token.is_some())?;
    let (listener, address) = listen(settings.bind).await?;
    let metrics = futures_util::future::OptionFuture::from(settings.metrics_bind.map(listen))
        .await
        .transpose()?;
    let (access, limits) = (Access::new(&settings, token, address)?, settings.limits);
    let tenants = Tenants::new(claims, limits.max_claims_mib)?;
    let _logging = telemetry::start_logging(log_level);
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        "claimcheck is listening on http://{address}/mcp"
    );

    let (results, self_test) = watch::channel(None);
    let service = Arc::new(Service {
        admission: Admission::new(limits, access.has_tenants),
        access,
        tenants,
        tools: server.services.clone(),
        mcp: stateless(server),
        metrics: Metrics::new().into(),
        connections: Connections::new(limits),
        calls: TaskTracker::new(),
        self_test,
    });
    if let Some((listener, address)) = metrics {
        tracing::info!("metrics are at http://{address}/metrics");
        tokio::spawn(
            Connections::new(limits).accept(listener, routes::metrics_only(service.clone())),
        );
    }
    let accepting = tokio::spawn(
        service
            .connections
            .clone()
            .accept(listener, routes::main(service.clone())),
    );
    tokio::select! {
        () = service.repeat_self_test(results) => {}
        _ = stops.next() => {}
    }

    tracing::info!(
        requests = service.calls.len(),
        "stopping, once the accepted requests are answered"
    );
    let drain = async {
        service.drain().await;
        accepting.abort();
        service.connections.close().await;
    };
    tokio::select! {
        () = drain => tracing::info!("stopped"),
        _ = tokio::time::timeout(limits.drain_time, stops.next()) => {
            tracing::warn!(requests = service.calls.len(), "stopped without waiting for the rest");
        }
    }
    Ok(())
}

async fn listen(bind: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(bind)
        .await
        .or_fail(format!("cannot listen on {bind}"))?;
    let address = listener
        .local_addr()
        .or_fail("cannot read the listening address")?;
    Ok((listener, address))
}

/// With no sessions, any replica can answer any request. `access` and `body` do the checks that are turned off here.
fn stateless(server: Server) -> StreamableHttpService<Server, NeverSessionManager> {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .disable_allowed_origins()
        .with_max_request_body_bytes(usize::MAX);
    StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config)
}

impl Service {
    fn check_open(&self) -> Result<(), Refusal> {
        if self.calls.is_closed() {
            Err(Refusal::unavailable("the server is stopping"))
        } else {
            Ok(())
        }
    }

    /// Keeps proving that a confined run works. It never ends.
    async fn repeat_self_test(&self, results: watch::Sender<Option<bool>>) {
        loop {
            let result = doctor::self_test(&self.tools.guard).await;
            if results.send_replace(Some(result.is_ok())) != Some(result.is_ok()) {
                match result {
                    Ok(_) => tracing::info!("ready"),
                    Err(fault) => tracing::error!(%fault, "not ready: the self-test failed"),
                }
            }
            self.admission.tidy();
            tokio::time::sleep(SELF_TEST_EVERY).await;
        }
    }

    /// Refuses new requests, and waits for the admitted ones.
    async fn drain(&self) {
        self.calls.close();
        if self.connections.count() > 0 {
            tokio::time::sleep(LAST_REQUESTS).await;
        }
        self.calls.wait().await;
    }
}
