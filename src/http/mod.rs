//! MCP over HTTP, for this machine only.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::serve::ListenerExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use crate::error::{Context, Error, Result};
use crate::mcp::Server;

pub async fn serve(server: Server, bind: SocketAddr) -> Result<()> {
    if !bind.ip().is_loopback() {
        return Err(Error::Refused(format!("{bind} is not a loopback address, and this server has no authentication")));
    }
    let listener = TcpListener::bind(bind).await.or_fail(format!("cannot listen on {bind}"))?;
    let address = listener.local_addr().or_fail("cannot read the listening address")?;
    let hosts = [address.to_string(), format!("localhost:{}", address.port())];
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_allowed_origins(hosts.iter().map(|host| format!("http://{host}")))
        .with_allowed_hosts(hosts);
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    eprintln!("claimcheck is listening on http://{address}/mcp");
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await.or_fail("the HTTP server stopped")
}
