//! MCP on standard input and output. rmcp's own transport answers broken JSON with silence, which
//! leaves a client waiting, so this one says what is wrong.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::io::{StdioReader, stdio_pipes};
use rmcp::{ErrorData, RoleServer};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, mpsc};
use tokio_util::codec::FramedRead;

use super::Server;
use crate::common::error::Result;
use crate::common::lines::{Line, Lines, MOST_BYTES};

/// After the client closes its end, calls that are nearly done may still answer. The rest are killed.
const GRACE: Duration = Duration::from_secs(1);

pub async fn serve(server: Server) -> Result<()> {
    let (input, mut output) = stdio_pipes();
    let (outbox, mut outgoing) = mpsc::channel::<Vec<u8>>(16);
    let closed = Arc::new(Notify::new());
    let transport = Stdio {
        lines: FramedRead::new(input, Lines::default()),
        outbox,
        closed: closed.clone(),
    };
    // One writer takes whole messages, so a cancelled call cannot leave half of one on the wire.
    let write = async {
        while let Some(message) = outgoing.recv().await {
            output.write_all(&message).await?;
            output.flush().await?;
        }
        io::Result::Ok(())
    };
    let grace = async {
        closed.notified().await;
        tokio::time::sleep(GRACE).await;
    };
    // Without a handshake to insist on, no early mistake by the client ends the server.
    let _service = rmcp::service::serve_directly(server, transport, None);
    tokio::select! {
        _ = write => {}
        () = grace => {}
    }
    Ok(())
}

struct Stdio {
    lines: FramedRead<StdioReader, Lines>,
    outbox: mpsc::Sender<Vec<u8>>,
    closed: Arc<Notify>,
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outbox = self.outbox.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            drop(message);
            outbox
                .send(line)
                .await
                .map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(Ok(line)) = self.lines.next().await {
            match read_message(line) {
                Ok(Some(message)) => return Some(message),
                Ok(None) => {}
                // This future is dropped whenever a reply is ready, so the error is sent apart from it.
                Err(reply) => drop(tokio::spawn(self.send(*reply))),
            }
        }
        self.closed.notify_one();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn read_message(line: Line) -> Result<Option<ClientJsonRpcMessage>, Box<ServerJsonRpcMessage>> {
    let text = match line {
        Line::Whole(text) if text.trim_ascii().is_empty() => return Ok(None),
        Line::Whole(text) => text,
        Line::TooLong { start } => {
            let error = ErrorData::invalid_request(
                format!("the message is over the limit of {} MiB", MOST_BYTES >> 20),
                None,
            );
            return Err(ServerJsonRpcMessage::error(error, find_id(&start)).into());
        }
    };
    serde_json::from_slice(&text).map(Some).map_err(|cause| {
        let error = match cause.is_data() {
            true => ErrorData::invalid_request(r#"not a JSON-RPC message: it needs "jsonrpc": "2.0", a string "method", and an object for any "params""#, None),
            false => ErrorData::parse_error(format!("not valid JSON: {cause}"), None),
        };
        ServerJsonRpcMessage::error(error, find_id(&text)).into()
    })
}

/// The id of a message that does not parse, if it comes before the damage.
fn find_id(text: &[u8]) -> Option<RequestId> {
    struct Finder<'a>(&'a mut Option<RequestId>);

    impl<'de> serde::de::Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<Map: serde::de::MapAccess<'de>>(self, mut map: Map) -> Result<(), Map::Error> {
            while map.next_key::<String>()?.is_some_and(|key| key != "id") {
                map.next_value::<serde::de::IgnoredAny>()?;
            }
            *self.0 = Some(map.next_value()?);
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde::Deserializer::deserialize_map(
        &mut serde_json::Deserializer::from_slice(text),
        Finder(&mut id),
    );
    id
}
