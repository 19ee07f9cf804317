//! The start and the end of what a run prints, in bounded memory.

use std::collections::VecDeque;
use std::os::fd::AsFd;

use tokio::net::unix::pipe;

use crate::common::text::clip;

pub struct Output {
    characters: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
}

impl Output {
    pub fn new(characters: usize) -> Self {
        Self {
            characters,
            head: Vec::new(),
            tail: VecDeque::new(),
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        // Enough for the whole allowance at four bytes a character, so the seam is always clipped away.
        let room = self.characters.saturating_mul(4).saturating_add(4);
        let (head, tail) = bytes.split_at(bytes.len().min(room - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(room));
    }

    /// Returns whether more may come.
    pub fn read_from(&mut self, pipe: &pipe::Receiver) -> bool {
        let mut buffer = Vec::with_capacity(1 << 16);
        let result = pipe.try_read_buf(&mut buffer);
        self.push(&buffer);
        result.map_or_else(
            |error| error.kind() == std::io::ErrorKind::WouldBlock,
            |length| length > 0,
        )
    }

    /// Takes what the pipe holds now, whether or not the runtime has noticed it. Returns its length.
    pub fn read_rest(&mut self, pipe: impl AsFd) -> usize {
        let mut buffer = [0; 1 << 16];
        let length = nix::unistd::read(pipe, &mut buffer).unwrap_or(0);
        self.push(&buffer[..length]);
        length
    }

    pub fn into_text(mut self) -> String {
        self.head.extend(self.tail);
        clip(&String::from_utf8_lossy(&self.head), self.characters).into_owned()
    }
}
