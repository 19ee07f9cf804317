//! MCP on standard input and output. rmcp's own transport answers broken JSON with silence, which
//! leaves a client waiting, and it takes no batches. This one says what is wrong, and takes them.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use nix::sys::stat::fstat;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, ProtocolVersion, RequestId,
    ServerJsonRpcMessage, ServerResult,
};
use rmcp::transport::Transport;
use rmcp::transport::io::{StdioWriter, stdio_pipes};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, mpsc};
use tokio_util::codec::FramedRead;

use super::Server;
use super::batches::{Batch, OpenBatches, Outgoing};
use super::message::{self, ErrorReply};
use crate::common::error::{Context, Result, ignore_closed_pipe};
use crate::common::limits;
use crate::common::lines::{self, Line, Lines, MOST_BYTES};

/// After the client closes its end, calls that are nearly done may still answer. The rest are killed.
const GRACE: Duration = Duration::from_secs(1);
const MOST_UNWRITTEN_LINES: usize = 16;

pub async fn serve(server: Server) -> Result<()> {
    let (input, output) = stdio_pipes();
    // rmcp reads without a thread only if both streams are pipes.
    let lines = if is_pipe(io::stdin()) && is_pipe(io::stdout()) {
        FramedRead::new(input, Lines::default()).boxed()
    } else {
        lines::read_on_thread(Box::new(io::stdin()))?.boxed()
    };
    let (outbox, unwritten) = mpsc::channel(MOST_UNWRITTEN_LINES);
    let closed = Arc::new(Notify::new());
    let transport = Stdio {
        lines,
        inbox: VecDeque::new(),
        outbox,
        batches: OpenBatches::default(),
        version: None,
        closed: closed.clone(),
    };
    let grace = async {
        closed.notified().await;
        tokio::time::sleep(GRACE).await;
    };
    // Without a handshake to insist on, no early mistake by the client ends the server.
    let _service = rmcp::service::serve_directly(server, transport, None);
    tokio::select! {
        written = limits::catch_async(write_lines(unwritten, output)) => {
            ignore_closed_pipe(written?).or_fail("cannot write to the client")
        }
        () = grace => Ok(()),
    }
}

fn is_pipe(stream: impl AsFd) -> bool {
    fstat(stream).is_ok_and(|status| status.st_mode & libc::S_IFMT == libc::S_IFIFO)
}

/// The only writer. It takes whole lines, so a cancelled call cannot leave half of one on the wire.
async fn write_lines(
    mut lines: mpsc::Receiver<Vec<u8>>,
    mut output: StdioWriter,
) -> io::Result<()> {
    while let Some(line) = lines.recv().await {
        output.write_all(&line).await?;
        output.flush().await?;
    }
    Ok(())
}

struct Stdio {
    lines: BoxStream<'static, io::Result<Line>>,
    /// Messages that have been read, and that rmcp has not taken yet.
    inbox: VecDeque<ClientJsonRpcMessage>,
    outbox: mpsc::Sender<Vec<u8>>,
    batches: OpenBatches,
    /// What the handshake agreed on, if there was one.
    version: Option<ProtocolVersion>,
    closed: Arc<Notify>,
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        if let JsonRpcMessage::Response(response) = &message
            && let ServerResult::InitializeResult(handshake) = &response.result
        {
            self.version = Some(handshake.protocol_version.clone());
        }
        enqueue(self.outbox.clone(), self.batches.route(message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.inbox.is_empty() {
            let Some(Ok(line)) = self.lines.next().await else {
                self.closed.notify_one();
                return None;
            };
            if let Err(reply) = self.read(line) {
                self.send_later(Outgoing::Single(reply));
            }
        }
        let message = self.inbox.pop_front()?;
        if let Some(replies) = cancelled_request(&message).and_then(|id| self.batches.cancel(id)) {
            self.send_later(replies);
        }
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stdio {
    /// Puts the line's messages in the inbox.
    fn read(&mut self, line: Line) -> Result<(), ErrorReply> {
        match line {
            _ if line.is_blank() => {}
            Line::Whole(text) if message::is_batch(&text) => self.read_batch(&text)?,
            Line::Whole(text) => self.inbox.push_back(message::parse(&text)?),
            Line::TooLong { start } => {
                let reason = format!("the message is over the limit of {} MiB", MOST_BYTES >> 20);
                return Err(message::invalid_request(reason, message::find_id(&start)));
            }
        }
        Ok(())
    }

    fn read_batch(&mut self, text: &[u8]) -> Result<(), ErrorReply> {
        let version = self.version.as_ref().map(ProtocolVersion::as_str);
        let mut batch = Batch::default();
        for member in message::parse_batch(text, version)? {
            match member.message {
                Ok(message) => {
                    if let JsonRpcMessage::Request(request) = &message {
                        batch.unanswered.insert(request.id.clone());
                    }
                    self.inbox.push_back(message);
                }
                Err(reply) => batch.replies.push(*reply),
            }
        }
        if let Some(replies) = self.batches.open(batch) {
            self.send_later(replies);
        }
        Ok(())
    }

    /// rmcp drops the future of `receive` whenever a reply is ready, so it cannot wait for a send.
    fn send_later(&self, outgoing: Outgoing) {
        tokio::spawn(enqueue(self.outbox.clone(), Some(outgoing)));
    }
}

async fn enqueue(outbox: mpsc::Sender<Vec<u8>>, outgoing: Option<Outgoing>) -> io::Result<()> {
    let Some(outgoing) = outgoing else {
        return Ok(());
    };
    let mut line = serde_json::to_vec(&outgoing)?;
    line.push(b'\n');
    // A long reply should not be in memory twice while it waits.
    drop(outgoing);
    outbox
        .send(line)
        .await
        .map_err(|_| io::ErrorKind::BrokenPipe.into())
}

fn cancelled_request(message: &ClientJsonRpcMessage) -> Option<&RequestId> {
    let JsonRpcMessage::Notification(message) = message else {
        return None;
    };
    match &message.notification {
        ClientNotification::CancelledNotification(cancelled) => {
            cancelled.params.request_id.as_ref()
        }
        _ => None,
    }
}
