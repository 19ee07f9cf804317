//! Splits a stream of JSON Lines in bounded memory, and carries on after a line that is too long.

use tokio_util::bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

pub const MOST_BYTES: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub enum Line {
    Whole(Bytes),
    TooLong { start: Bytes },
}

#[derive(Default)]
pub struct Lines {
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    discarding: bool,
}

impl Decoder for Lines {
    type Item = Line;
    type Error = std::io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> std::io::Result<Option<Line>> {
        while let Some(at) = buffer[self.searched..]
            .iter()
            .position(|&byte| byte == b'\n')
        {
            let mut line = buffer
                .split_to(std::mem::take(&mut self.searched) + at + 1)
                .freeze();
            if !std::mem::take(&mut self.discarding) {
                line.advance(if line.starts_with(BYTE_ORDER_MARK) {
                    BYTE_ORDER_MARK.len()
                } else {
                    0
                });
                return Ok(Some(if line.len() > MOST_BYTES {
                    Line::TooLong { start: line }
                } else {
                    Line::Whole(line)
                }));
            }
        }
        self.searched = buffer.len();
        if self.discarding || buffer.len() > MOST_BYTES {
            let start = std::mem::take(buffer).freeze();
            self.searched = 0;
            return Ok(
                (!std::mem::replace(&mut self.discarding, true)).then_some(Line::TooLong { start })
            );
        }
        Ok(None)
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> std::io::Result<Option<Line>> {
        if buffer.last().is_some_and(|&last| last != b'\n') {
            buffer.extend_from_slice(b"\n");
        }
        self.decode(buffer)
    }
}
