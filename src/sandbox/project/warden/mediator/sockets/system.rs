//! The real socket calls, which the warden makes on its own copies. None of them blocks.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::address::{self, Address};

pub fn socket(family: i32, kind: i32, protocol: i32) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes only integers.
    let descriptor = Errno::result(unsafe { libc::socket(family, kind, protocol) })?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

pub fn bind(socket: &OwnedFd, address: &Address) -> nix::Result<()> {
    let bytes = address.to_bytes();
    let length = bytes.len() as libc::socklen_t;
    // SAFETY: the call reads `length` bytes, which `bytes` has.
    let status = unsafe { libc::bind(socket.as_raw_fd(), bytes.as_ptr().cast(), length) };
    Errno::result(status).map(drop)
}

pub fn listen(socket: &OwnedFd, backlog: i32) -> nix::Result<()> {
    // SAFETY: the call takes only integers.
    Errno::result(unsafe { libc::listen(socket.as_raw_fd(), backlog) }).map(drop)
}

/// Connects as a non-blocking socket does. The session shares the socket's flags, so they are put back.
pub fn connect(socket: &OwnedFd, address: &Address) -> nix::Result<()> {
    let bytes = address.to_bytes();
    let length = bytes.len() as libc::socklen_t;
    let flags = status_flags(socket)?;
    fcntl(socket, FcntlArg::F_SETFL(flags | OFlag::O_NONBLOCK))?;
    // SAFETY: the call reads `length` bytes, which `bytes` has.
    let status = unsafe { libc::connect(socket.as_raw_fd(), bytes.as_ptr().cast(), length) };
    let result = Errno::result(status).map(drop);
    fcntl(socket, FcntlArg::F_SETFL(flags))?;
    result
}

/// The next connection and its real peer, or `EAGAIN`.
pub fn accept(listener: &OwnedFd, flags: i32) -> nix::Result<(OwnedFd, Address)> {
    // Only the warden accepts, so a connection that is waiting now is still there in a moment.
    if !is_ready(listener, PollFlags::POLLIN) {
        return Err(Errno::EAGAIN);
    }
    let mut peer = [0_u8; address::LONGEST];
    let mut length = peer.len() as libc::socklen_t;
    let (listener, pointer) = (listener.as_raw_fd(), peer.as_mut_ptr().cast());
    // SAFETY: the call writes at most `length` bytes to `peer`, and then their number to `length`.
    let descriptor =
        Errno::result(unsafe { libc::accept4(listener, pointer, &mut length, flags) })?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    let connection = unsafe { OwnedFd::from_raw_fd(descriptor) };
    Ok((connection, Address::parse(&peer[..length as usize])?))
}

pub fn local_address(socket: &OwnedFd) -> nix::Result<Address> {
    let mut bytes = [0_u8; address::LONGEST];
    let mut length = bytes.len() as libc::socklen_t;
    let pointer = bytes.as_mut_ptr().cast();
    // SAFETY: the call writes at most `length` bytes to `bytes`, and then their number to `length`.
    Errno::result(unsafe { libc::getsockname(socket.as_raw_fd(), pointer, &mut length) })?;
    Address::parse(&bytes[..length as usize])
}

pub fn is_connected(socket: &OwnedFd) -> bool {
    use nix::sys::socket::{SockaddrStorage, getpeername};
    getpeername::<SockaddrStorage>(socket.as_raw_fd()).is_ok()
}

/// Sends one message, to `address` or else to the socket's peer.
pub fn send(socket: &OwnedFd, payload: &[u8], address: Option<&Address>) -> nix::Result<()> {
    let address = address.map(Address::to_bytes);
    let (pointer, length) = match &address {
        Some(bytes) => (bytes.as_ptr().cast(), bytes.len() as libc::socklen_t),
        None => (std::ptr::null(), 0),
    };
    let flags = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
    let (socket, start) = (socket.as_raw_fd(), payload.as_ptr().cast());
    // SAFETY: the call reads `payload`, and `length` bytes of `address`, which outlives it.
    let status = unsafe { libc::sendto(socket, start, payload.len(), flags, pointer, length) };
    Errno::result(status).map(drop)
}

/// The total length of the messages that wait to be read.
pub fn unread_bytes(socket: &OwnedFd) -> nix::Result<usize> {
    let mut count: libc::c_int = 0;
    // SAFETY: this request writes one int.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::FIONREAD, &raw mut count) })?;
    Ok(count as usize)
}

/// Whether one of `events`, a hang-up or an error has come.
pub fn is_ready(socket: &OwnedFd, events: PollFlags) -> bool {
    let source = PollFd::new(socket.as_fd(), events);
    poll(&mut [source], PollTimeout::ZERO) == Ok(1)
}

pub fn is_blocking(socket: &OwnedFd) -> bool {
    status_flags(socket).is_ok_and(|flags| !flags.contains(OFlag::O_NONBLOCK))
}

pub fn stop_blocking(socket: &OwnedFd) -> nix::Result<()> {
    fcntl(socket, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map(drop)
}

fn status_flags(socket: &OwnedFd) -> nix::Result<OFlag> {
    fcntl(socket, FcntlArg::F_GETFL).map(OFlag::from_bits_retain)
}
