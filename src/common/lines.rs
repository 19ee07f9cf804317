//! Splits a stream of JSON Lines in bounded memory, and carries on after a line that is too long.

use std::io::{self, Read};

use futures_util::{Stream, stream};
use tokio::sync::mpsc;
use tokio_util::bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

use super::error::Result;
use super::threads;

pub const MOST_BYTES: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const CHUNK_BYTES: usize = 64 << 10;
/// How far a reading thread may run ahead of whoever takes its lines.
const MOST_LINES_AHEAD: usize = 8;

pub enum Line {
    Whole(Bytes),
    /// It is over [`MOST_BYTES`], so only its start is kept.
    TooLong {
        start: Bytes,
    },
}

impl Line {
    fn new(mut text: Bytes) -> Self {
        if text.starts_with(BYTE_ORDER_MARK) {
            text.advance(BYTE_ORDER_MARK.len());
        }
        if text.len() > MOST_BYTES {
            Self::TooLong { start: text }
        } else {
            Self::Whole(text)
        }
    }

    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Whole(text) if text.trim_ascii().is_empty())
    }
}

#[derive(Default)]
pub struct Lines {
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    /// The current line has been reported as too long, and the rest of it is being skipped.
    is_skipping: bool,
}

impl Lines {
    /// Takes the first line out of `buffer`, if its end has arrived.
    fn take_line(&mut self, buffer: &mut BytesMut) -> Option<Bytes> {
        let offset = buffer[self.searched..]
            .iter()
            .position(|&byte| byte == b'\n')?;
        let length = self.searched + offset + 1;
        self.searched = 0;
        Some(buffer.split_to(length).freeze())
    }
}

impl Decoder for Lines {
    type Item = Line;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        while let Some(text) = self.take_line(buffer) {
            if !self.is_skipping {
                return Ok(Some(Line::new(text)));
            }
            self.is_skipping = false;
        }
        let mut line = None;
        if self.is_skipping {
            buffer.clear();
        } else if buffer.len() > MOST_BYTES {
            self.is_skipping = true;
            let start = std::mem::take(buffer).freeze();
            line = Some(Line::TooLong { start });
        }
        self.searched = buffer.len();
        Ok(line)
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        if buffer.last().is_some_and(|&last| last != b'\n') {
            buffer.extend_from_slice(b"\n");
        }
        self.decode(buffer)
    }
}

/// The lines of an input that blocks, such as a file or a terminal. It is read on a thread of its
/// own, because a read that waited in the runtime's pool could hold the only thread there is.
pub fn read_on_thread(
    input: Box<dyn Read + Send>,
) -> Result<impl Stream<Item = io::Result<Line>> + Send + Unpin> {
    let (sender, mut receiver) = mpsc::channel(MOST_LINES_AHEAD);
    threads::spawn(move || {
        if let Err(error) = send_lines(input, &sender) {
            let _ = sender.blocking_send(Err(error));
        }
    })?;
    Ok(stream::poll_fn(move |context| receiver.poll_recv(context)))
}

fn send_lines(mut input: impl Read, sender: &mpsc::Sender<io::Result<Line>>) -> io::Result<()> {
    let send = |line| {
        sender
            .blocking_send(Ok(line))
            .map_err(|_| io::ErrorKind::BrokenPipe)
    };
    let mut lines = Lines::default();
    let mut buffer = BytesMut::new();
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        match input.read(&mut chunk) {
            Ok(0) => break,
            Ok(length) => buffer.extend_from_slice(&chunk[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        }
        while let Some(line) = lines.decode(&mut buffer)? {
            send(line)?;
        }
    }
    if let Some(line) = lines.decode_eof(&mut buffer)? {
        send(line)?;
    }
    Ok(())
}
