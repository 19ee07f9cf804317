//! Asks the kernel which user owns the other end of a loopback connection. See sock_diag(7).

use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket,
};

use crate::http::connections::Ends;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const REQUEST_BYTES: u32 = 72;
const TCP_LISTEN: u8 = 10;
// Offsets in the reply, which is an `nlmsghdr` and then an `inet_diag_msg` or an error number.
const KIND: usize = 4;
const ERROR: usize = 16;
const STATE: usize = 17;
const UID: usize = 80;
const INODE: usize = 84;

/// Whether the client is this user or root.
pub fn is_trusted(ends: Ends) -> nix::Result<bool> {
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let kernel = socket(
        AddressFamily::Netlink,
        SockType::Datagram,
        flags,
        SockProtocol::NetlinkSockDiag,
    )?;
    send(kernel.as_raw_fd(), &request(ends), MsgFlags::empty())?;
    let mut reply = [0; INODE + 4];
    recv(kernel.as_raw_fd(), &mut reply, MsgFlags::empty())?;
    let number = |at: usize| u32::from_ne_bytes(std::array::from_fn(|byte| reply[at + byte]));
    if reply[KIND..KIND + 2] != SOCK_DIAG_BY_FAMILY.to_ne_bytes() {
        return Err(Errno::from_raw(number(ERROR).cast_signed().wrapping_neg()));
    }
    // A socket that its process has closed has no inode, and passes for root's.
    let is_connected = number(INODE) != 0 && reply[STATE] != TCP_LISTEN;
    Ok(is_connected && [0, nix::unistd::geteuid().as_raw()].contains(&number(UID)))
}

/// An `nlmsghdr`, then an `inet_diag_req_v2` for the client's socket.
fn request(Ends { client, server }: Ends) -> Vec<u8> {
    let family = if client.is_ipv4() {
        libc::AF_INET
    } else {
        libc::AF_INET6
    };
    let address = |end: SocketAddr| match end.ip() {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    };
    let (sequence_and_sender, any_state, any_interface, no_cookie) =
        ([0; 8], [0xff; 4], [0; 4], [0xff; 8]);
    [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &sequence_and_sender,
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &any_state,
        &client.port().to_be_bytes(),
        &server.port().to_be_bytes(),
        &address(client),
        &address(server),
        &any_interface,
        &no_cookie,
    ]
    .concat()
}
