//! Logs and metrics. Nothing that a caller wrote goes into either, unless `--verbose` is given.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use axum::http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::access::Identity;
use super::refusal::Refusal;
use crate::common::monitor::RUN_EVENTS;

const MOST_UNWRITTEN_LINES: usize = 4096;
/// nginx's status for a client that left before its answer.
const CLIENT_LEFT: u16 = 499;

/// How much the log says.
#[derive(Clone, Copy, PartialEq)]
pub enum LogLevel {
    /// A line for each request. Nothing that a caller wrote is logged.
    Requests,
    /// Also a line for each run of tests, which may quote the caller's tests.
    Runs,
}

/// JSON lines on stderr, from a thread of their own: a reader that stalls loses lines, and stops no call.
/// Dropping the guard writes what remains.
pub fn start_logging(level: LogLevel) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(MOST_UNWRITTEN_LINES)
        .finish(std::io::stderr());
    let format = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_writer(writer);
    // Libraries would log whole messages, with the callers' code in them.
    let mut only_ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    if level == LogLevel::Runs {
        only_ours = only_ours.with_target(RUN_EVENTS, Level::DEBUG);
    }
    tracing_subscriber::registry()
        .with(format)
        .with(only_ours)
        .init();
    guard
}

pub struct Metrics {
    registry: Registry,
    requests: Family<[(&'static str, u16); 1], Counter>,
    calls: Family<[(&'static str, String); 2], Counter>,
    seconds: Family<[(&'static str, &'static str); 1], Histogram>,
    ready: Gauge,
    connections: Gauge,
    requests_in_progress: Gauge,
    calls_running: Gauge,
    calls_queued: Gauge,
}

/// The values of the gauges, which are read only when the metrics are asked for.
pub struct Levels {
    pub ready: bool,
    pub connections: usize,
    pub requests: usize,
    pub running: usize,
    pub queued: usize,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("claimcheck");
        let (requests, calls) = (Family::default(), Family::default());
        let seconds: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 16)));
        registry.register("requests", "Requests to /mcp, by status", requests.clone());
        registry.register(
            "calls",
            "Tool calls, by verdict or other outcome",
            calls.clone(),
        );
        registry.register(
            "call_seconds",
            "The time that tool calls took, with their wait",
            seconds.clone(),
        );
        let mut gauge = |name: &str, help: &str| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        };
        Self {
            ready: gauge(
                "ready",
                "1 if the last self-test passed and the service is not stopping",
            ),
            connections: gauge("connections", "Open connections"),
            requests_in_progress: gauge(
                "requests_in_progress",
                "Admitted requests that have not ended",
            ),
            calls_running: gauge("calls_running", "Calls that are running code"),
            calls_queued: gauge("calls_queued", "Calls that wait for their turn to run code"),
            registry,
            requests,
            calls,
            seconds,
        }
    }

    pub fn render(&self, levels: Levels) -> String {
        self.ready.set(levels.ready.into());
        self.connections.set(levels.connections as i64);
        self.requests_in_progress.set(levels.requests as i64);
        self.calls_running.set(levels.running as i64);
        self.calls_queued.set(levels.queued as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a string takes any text");
        text
    }
}

/// What became of one request. It is logged and counted when dropped, however the request ended.
pub struct Record {
    metrics: Arc<Metrics>,
    started: Instant,
    pub client: IpAddr,
    pub identity: OnceLock<Identity>,
    pub tool: OnceLock<&'static str>,
    pub outcome: OnceLock<String>,
    pub refusal: OnceLock<Refusal>,
    pub status: OnceLock<StatusCode>,
}

impl Record {
    pub fn new(metrics: Arc<Metrics>, client: IpAddr) -> Self {
        Self {
            metrics,
            started: Instant::now(),
            client,
            identity: OnceLock::new(),
            tool: OnceLock::new(),
            outcome: OnceLock::new(),
            refusal: OnceLock::new(),
            status: OnceLock::new(),
        }
    }

    /// Notes that the request was refused. If it already was, the first refusal stands.
    pub fn refuse(&self, refusal: Refusal) -> Refusal {
        self.refusal.get_or_init(|| refusal).clone()
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let status = self.status.get().map_or(CLIENT_LEFT, StatusCode::as_u16);
        let elapsed = self.started.elapsed();
        let tool = self.tool.get().copied();
        let outcome = tool.map(|_| self.outcome.get().map_or("cancelled", String::as_str));
        self.metrics
            .requests
            .get_or_create(&[("status", status)])
            .inc();
        if let Some((tool, outcome)) = tool.zip(outcome) {
            self.metrics
                .calls
                .get_or_create(&[("tool", tool.into()), ("outcome", outcome.into())])
                .inc();
            self.metrics
                .seconds
                .get_or_create(&[("tool", tool)])
                .observe(elapsed.as_secs_f64());
        }
        tracing::info!(
            status,
            ms = elapsed.as_micros() as f64 / 1000.0,
            client = %self.client,
            identity = self.identity.get().map(Identity::name),
            tool,
            outcome,
            refusal = self.refusal.get().map(|refusal| refusal.reason.as_str()),
            "request"
        );
    }
}
