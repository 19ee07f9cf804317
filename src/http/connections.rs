//! Accepts connections and bounds their number, so that slow or idle ones cannot keep callers out.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::settings::Limits;

/// A connection that has been quiet for less than this is probably about to send.
const QUIET: Duration = Duration::from_secs(1);
const LINGER: Duration = Duration::from_secs(1);
const MOST_LINGER_BYTES: u64 = 64 << 20;
const MOST_HEADER_BYTES: usize = 64 << 10;
const MOST_BEING_REFUSED: usize = 64;
/// How long a client may leave a response unread.
const STALL_MILLISECONDS: u32 = 30_000;
const FULL: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\n\
    Content-Type: text/plain\r\nContent-Length: 21\r\n\r\ntoo many connections\n";

#[derive(Clone, Copy)]
pub struct Ends {
    pub client: SocketAddr,
    pub server: SocketAddr,
}

/// What a request knows of its connection.
pub struct Connection {
    pub ends: Ends,
    is_known: AtomicBool,
    activity: Mutex<Activity>,
}

struct Activity {
    /// When the connection was opened, or last admitted a request.
    since: Instant,
    /// Alive for as long as that request goes on.
    request: Weak<()>,
}

/// The least is closed first to make room: strangers, and among them the longest quiet.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ClaimToStay {
    is_known: bool,
    quiet_since: Instant,
}

struct Open {
    connection: Arc<Connection>,
    task: AbortHandle,
}

/// While this lives, its connection is not closed to make room.
pub struct InUse(#[expect(dead_code)] Arc<()>);

impl Connection {
    fn new(ends: Ends) -> Self {
        let activity = Activity {
            since: Instant::now(),
            request: Weak::new(),
        };
        Self {
            ends,
            is_known: false.into(),
            activity: activity.into(),
        }
    }

    /// Whether a request on it has ever been admitted.
    pub fn is_known(&self) -> bool {
        self.is_known.load(Ordering::Relaxed)
    }

    pub fn keep(&self) -> InUse {
        let in_use = Arc::new(());
        self.is_known.store(true, Ordering::Relaxed);
        *lock(&self.activity) = Activity {
            since: Instant::now(),
            request: Arc::downgrade(&in_use),
        };
        InUse(in_use)
    }

    /// None if it is in use, and so must stay.
    fn claim_to_stay(&self) -> Option<ClaimToStay> {
        let activity = lock(&self.activity);
        let is_idle = activity.request.strong_count() == 0 && activity.since.elapsed() > QUIET;
        is_idle.then(|| ClaimToStay {
            is_known: self.is_known(),
            quiet_since: activity.since,
        })
    }
}

pub struct Connections {
    most: usize,
    read_time: Duration,
    open: Mutex<HashMap<u64, Open>>,
    tasks: TaskTracker,
    closing: CancellationToken,
}

impl Connections {
    pub fn new(limits: Limits) -> Arc<Self> {
        Self {
            most: limits.max_connections.get() as usize,
            read_time: limits.read_time,
            open: Mutex::default(),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
        }
        .into()
    }

    /// Connections are not kept alive past this point, or one caller could hold them all by using each now and then.
    pub fn is_crowded(&self) -> bool {
        self.count() > self.most - self.most.div_ceil(4)
    }

    pub fn count(&self) -> usize {
        lock(&self.open).len()
    }

    /// Goes on until it is dropped.
    pub async fn accept(self: Arc<Self>, mut listener: TcpListener, router: Router) {
        let refusing = Arc::new(Semaphore::new(MOST_BEING_REFUSED));
        for id in 0.. {
            // This waits out a lack of descriptors.
            let (mut stream, client): (TcpStream, SocketAddr) =
                Listener::accept(&mut listener).await;
            let Ok(server) = stream.local_addr() else {
                continue;
            };
            if !self.make_room() {
                let permit = refusing.clone().acquire_owned().await;
                tokio::spawn(async move {
                    let _ = stream.write_all(FULL).await;
                    linger(stream).await;
                    drop(permit);
                });
                continue;
            }
            let connection = Arc::new(Connection::new(Ends { client, server }));
            let serving = serve(
                stream,
                connection.clone(),
                router.clone(),
                self.read_time,
                self.closing.clone(),
            );
            let (this, mut open) = (self.clone(), lock(&self.open));
            let task = self.tasks.spawn(async move {
                serving.await;
                lock(&this.open).remove(&id);
            });
            let task = task.abort_handle();
            open.insert(id, Open { connection, task });
        }
    }

    /// Closes an idle connection if need be. Returns whether there is room for one more.
    fn make_room(&self) -> bool {
        let mut open = lock(&self.open);
        if open.len() >= self.most {
            let spare = open
                .iter()
                .filter_map(|(id, it)| Some((it.connection.claim_to_stay()?, *id)))
                .min();
            if let Some(Open { task, .. }) = spare.and_then(|(_, id)| open.remove(&id)) {
                task.abort();
            }
        }
        open.len() < self.most
    }

    /// Closes each connection once its response has been sent.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

async fn serve(
    mut stream: TcpStream,
    connection: Arc<Connection>,
    router: Router,
    read_time: Duration,
    closing: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let _ = setsockopt(&stream, sockopt::TcpUserTimeout, &STALL_MILLISECONDS);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request| {
        request.extensions_mut().insert(connection.clone());
        router.call(request)
    });
    {
        let mut http = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(read_time)
                .max_buf_size(MOST_HEADER_BYTES)
                .serve_connection(TokioIo::new(&mut stream), service)
        );
        if closing.run_until_cancelled(http.as_mut()).await.is_none() {
            http.as_mut().graceful_shutdown();
            let _ = http.await;
            return;
        }
    }
    closing.run_until_cancelled(linger(stream)).await;
}

/// Closing with input unread would reset the connection, and the client might never see its refusal.
async fn linger(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let (mut rest, mut nowhere) = (stream.take(MOST_LINGER_BYTES), tokio::io::sink());
    let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut rest, &mut nowhere)).await;
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
