//! What an operator can set.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use axum::http::Uri;
use clap::builder::BoolishValueParser;

#[derive(clap::Args)]
pub struct Settings {
    /// The address to listen on. Any but loopback needs authentication
    #[arg(
        long,
        env = "CLAIMCHECK_BIND",
        default_value = "127.0.0.1:8000",
        value_name = "ADDR"
    )]
    pub bind: SocketAddr,
    /// Where clients reach the service through a proxy, such as https://checks.example.com/mcp
    #[arg(long, env = "CLAIMCHECK_PUBLIC_URL", value_name = "URL", value_parser = endpoint)]
    pub public_url: Option<Uri>,
    /// Also serve /metrics on this address, without authentication
    #[arg(long, env = "CLAIMCHECK_METRICS_BIND", value_name = "ADDR")]
    pub metrics_bind: Option<SocketAddr>,
    #[command(flatten)]
    pub authentication: Authentication,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Authentication")]
pub struct Authentication {
    /// A file of callers, with a line `NAME sha256:HEX` for each token. Edits apply within seconds
    #[arg(long, env = "CLAIMCHECK_TOKENS", value_name = "FILE")]
    pub tokens: Option<PathBuf>,
    /// Accept this issuer's access tokens. Spell it as their `iss` claim does
    #[arg(long, env = "CLAIMCHECK_OAUTH_ISSUER", value_name = "URL", value_parser = issuer)]
    pub oauth_issuer: Option<String>,
    /// The audience that access tokens must name [default: the public URL]
    #[arg(
        long,
        env = "CLAIMCHECK_OAUTH_AUDIENCE",
        value_name = "TEXT",
        requires = "oauth_issuer"
    )]
    pub oauth_audience: Option<String>,
    /// A scope that access tokens must have
    #[arg(long, env = "CLAIMCHECK_OAUTH_SCOPE", value_name = "SCOPE", requires = "oauth_issuer", value_parser = scope)]
    pub oauth_scope: Option<String>,
    /// Leave the WWW-Authenticate header out of refusals, as Alexa+ asks
    #[arg(long, env = "CLAIMCHECK_NO_WWW_AUTHENTICATE", value_parser = BoolishValueParser::new())]
    pub no_www_authenticate: bool,
}

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Requests a second for each caller, who can save up five seconds' worth
    #[arg(
        long,
        env = "CLAIMCHECK_RATE",
        default_value = "1000",
        value_name = "N"
    )]
    pub rate: NonZeroU32,
    /// Requests in progress, running or queued
    #[arg(
        long,
        env = "CLAIMCHECK_MAX_REQUESTS",
        default_value = "256",
        value_name = "N"
    )]
    pub max_requests: NonZeroU32,
    /// Open connections
    #[arg(
        long,
        env = "CLAIMCHECK_MAX_CONNECTIONS",
        default_value = "512",
        value_name = "N"
    )]
    pub max_connections: NonZeroU32,
    /// The size of a request's body
    #[arg(
        long,
        env = "CLAIMCHECK_MAX_BODY_KIB",
        default_value = "1024",
        value_name = "N"
    )]
    pub max_body_kib: NonZeroU32,
    /// The size at which a tenant's claims file takes no more claims
    #[arg(
        long,
        env = "CLAIMCHECK_MAX_CLAIMS_MIB",
        default_value = "256",
        value_name = "N"
    )]
    pub max_claims_mib: NonZeroU32,
    /// The time to send a request's headers, and again its body. An idle connection closes after as long
    #[arg(long = "read-seconds", env = "CLAIMCHECK_READ_SECONDS", default_value = "10", value_name = "N", value_parser = seconds)]
    pub read_time: Duration,
    /// How long a call waits for its turn to run code
    #[arg(long = "queue-seconds", env = "CLAIMCHECK_QUEUE_SECONDS", default_value = "20", value_name = "N", value_parser = seconds)]
    pub queue_time: Duration,
    /// How long accepted calls have to finish after SIGTERM
    #[arg(long = "drain-seconds", env = "CLAIMCHECK_DRAIN_SECONDS", default_value = "80", value_name = "N", value_parser = seconds)]
    pub drain_time: Duration,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected a number of seconds, above 0 and up to a day")
}

fn scope(text: &str) -> Result<String, &'static str> {
    let is_valid = !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && !br#""\"#.contains(&byte));
    is_valid
        .then(|| text.into())
        .ok_or("expected one scope, with no space, quote or backslash")
}

fn issuer(text: &str) -> Result<String, String> {
    secure_url(text).map(|_| text.into())
}

/// The URL of the MCP endpoint, given with or without its last segment.
fn endpoint(text: &str) -> Result<Uri, String> {
    secure_url(text)?;
    let base = text.trim_end_matches('/');
    secure_url(&format!(
        "{}/mcp",
        base.strip_suffix("/mcp")
            .filter(|it| !it.ends_with('/'))
            .unwrap_or(base)
    ))
}

/// Tokens or keys travel to and from it, so it is plain HTTP only within this machine.
fn secure_url(text: &str) -> Result<Uri, String> {
    let url: Uri = text
        .parse()
        .map_err(|cause| format!("not a URL: {cause}"))?;
    if text.contains(['?', '#', '@', '"', '\\']) || !text.is_ascii() {
        return Err("expected an ASCII URL with no query, fragment or user".into());
    }
    match (url.scheme_str(), url.host()) {
        (Some("https"), Some(_)) => Ok(url),
        (Some("http"), Some(host)) if is_loopback(host) => Ok(url),
        _ => Err("expected an https:// URL. Plain http:// is only for loopback".into()),
    }
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host
            .trim_matches(['[', ']'])
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The scheme, host and port, as a browser would send them.
pub fn origin_of(url: &Uri) -> String {
    let (scheme, host) = (
        url.scheme_str().unwrap_or_default(),
        url.host().unwrap_or_default().to_ascii_lowercase(),
    );
    match (scheme, url.port_u16()) {
        ("https", Some(443)) | ("http", Some(80)) | (_, None) => format!("{scheme}://{host}"),
        (_, Some(port)) => format!("{scheme}://{host}:{port}"),
    }
}
