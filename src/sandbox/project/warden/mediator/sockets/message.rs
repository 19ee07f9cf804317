//! Where a message is in a caller's memory, for each of the calls that send or receive one.

use nix::errno::Errno;

use super::super::call::Call;
use super::super::listener::{Answer, Reply};
use super::address::Address;

// Where the fields of `struct msghdr` are, and the one that `struct mmsghdr` adds.
const NAME_LENGTH: u64 = 8;
const CONTROL_LENGTH: u64 = 40;
const RESULT_FLAGS: u64 = 48;
const RESULT_LENGTH: u64 = 56;
/// `IOV_MAX`
const MOST_BUFFERS: u64 = 1024;

struct Buffer {
    start: u64,
    length: usize,
}

#[derive(Clone, Copy)]
enum Form {
    /// `sendto` and `recvfrom`.
    Arguments,
    /// `sendmsg` and `recvmsg`, with the place of their header.
    Header(u64),
    /// `sendmmsg` and `recvmmsg`. They may handle fewer messages than asked, and here handle the first.
    Batch(u64),
}

pub struct Message<'a> {
    call: &'a Call<'a>,
    form: Form,
    buffers: Vec<Buffer>,
    /// Where the other side's address is, or zero.
    name: u64,
    name_length: i32,
    pub has_control_data: bool,
    pub flags: i32,
}

impl<'a> Message<'a> {
    pub fn of(call: &'a Call<'a>) -> nix::Result<Self> {
        let [_, pointer, size, _, name, _] = call.arguments;
        match call.number {
            libc::SYS_sendto | libc::SYS_recvfrom => Ok(Self {
                call,
                form: Form::Arguments,
                buffers: vec![Buffer {
                    start: pointer,
                    length: size as usize,
                }],
                name,
                name_length: call.int(5),
                has_control_data: false,
                flags: call.int(3),
            }),
            libc::SYS_sendmsg | libc::SYS_recvmsg => {
                Self::from_header(call, Form::Header(pointer), call.int(2))
            }
            _ if call.int(2) == 0 => Err(Errno::EINVAL),
            _ => Self::from_header(call, Form::Batch(pointer), call.int(3)),
        }
    }

    fn from_header(call: &'a Call<'a>, form: Form, flags: i32) -> nix::Result<Self> {
        let header = call.read_words(call.arguments[1], 6)?;
        let [name, name_length, list, count, _, control_length] = header[..] else {
            return Err(Errno::EFAULT);
        };
        if count > MOST_BUFFERS {
            return Err(Errno::EMSGSIZE);
        }
        let list = call.read_words(list, count as usize * 2)?;
        let buffers = list.as_chunks().0.iter().map(|&[start, length]| Buffer {
            start,
            length: length as usize,
        });
        Ok(Self {
            call,
            form,
            buffers: buffers.collect(),
            name,
            name_length: name_length as i32,
            has_control_data: control_length != 0,
            flags,
        })
    }

    pub fn size(&self) -> usize {
        let lengths = self.buffers.iter().map(|buffer| buffer.length);
        lengths.fold(0, usize::saturating_add)
    }

    pub fn destination(&self) -> nix::Result<Option<Address>> {
        if self.name == 0 || self.name_length == 0 {
            return Ok(None);
        }
        Address::read(self.call, self.name, self.name_length).map(Some)
    }

    pub fn payload(&self, longest: usize) -> nix::Result<Vec<u8>> {
        if self.size() > longest {
            return Err(Errno::EMSGSIZE);
        }
        let mut payload = Vec::new();
        for buffer in &self.buffers {
            payload.extend(self.call.read(buffer.start, buffer.length)?);
        }
        Ok(payload)
    }

    /// Stores a message that was `length` bytes long, of which `payload` is what fits.
    pub fn fill(&self, mut payload: &[u8], length: usize, sender: &Address) -> Answer {
        let stored = payload.len();
        for buffer in &self.buffers {
            let (part, rest) = payload.split_at(buffer.length.min(payload.len()));
            self.call.write(buffer.start, part)?;
            payload = rest;
        }
        let name_length_at = match self.form {
            Form::Arguments => self.call.arguments[5],
            Form::Header(header) | Form::Batch(header) => {
                let flags = if stored < length { libc::MSG_TRUNC } else { 0 };
                self.call.write_int(header + RESULT_FLAGS, flags)?;
                self.call.write(header + CONTROL_LENGTH, &[0; 8])?;
                header + NAME_LENGTH
            }
        };
        match (self.name, sender) {
            (0, _) => {}
            (_, Address::Unnamed) => self.call.write_int(name_length_at, 0)?,
            _ => sender.write(self.call, self.name, name_length_at)?,
        }
        let wants_whole_length = self.flags & libc::MSG_TRUNC != 0;
        self.conclude(if wants_whole_length { length } else { stored })
    }

    /// What the call returns for a message of `length` bytes.
    pub fn conclude(&self, length: usize) -> Answer {
        let Form::Batch(header) = self.form else {
            return Ok(Reply::Value(length as i64));
        };
        self.call.write_int(header + RESULT_LENGTH, length as i32)?;
        Ok(Reply::Value(1))
    }
}
