//! A private loopback and private Unix sockets, without a namespace.
//!
//! The warden makes every socket, and hands the session a descriptor for it. Each is of a kind that
//! can reach nothing until it is bound or connected, and only the warden can do that. Data then flows
//! through the kernel as usual.
//!
//! | File | Job |
//! |---|---|
//! | `socket` | What is known about one socket |
//! | `names` | `bind`, and deciding who owns an address. **Every denial is decided here** |
//! | `streams` | `listen`, `connect` and `accept` |
//! | `datagrams` | Carrying UDP and Unix datagrams |
//! | `options` | Options that are only remembered |
//! | `ip` | The rules of addresses and ports |
//! | `address`, `message` | The layout of arguments in a caller's memory |
//! | `system` | The real calls |

mod address;
mod datagrams;
mod ip;
mod message;
mod names;
mod options;
mod socket;
mod streams;
mod system;

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, setsockopt, socketpair, sockopt};

use self::address::Address;
use self::datagrams::Relay;
use self::message::Message;
pub use self::socket::SocketId;
use self::socket::{Connection, Family, Kind, Network, Socket, State, View};
use super::call::{Call, errno};
use super::callers::Callers;
use super::holdings::{Holdings, Item};
use super::listener::{Answer, OnExec, Reply};
use super::paths::Territory;
use super::waiting::Progress;
use crate::sandbox::policy::Allowance;

/// With fewer sockets than this, the regular clearing up is enough.
const FEW_SOCKETS: usize = 128;
/// With fewer connections than this, the closed ones are not worth looking for.
const FEW_CONNECTIONS: usize = 4096;

pub struct Sockets<'a> {
    territory: &'a Territory,
    allowed: &'a [Allowance],
    open: HashMap<SocketId, Socket>,
    connections: HashMap<SocketId, Connection>,
    holdings: Holdings,
    callers: Callers,
    /// The sizes at which the two tables are next cleared of what the session has closed.
    release_at: usize,
    forget_at: usize,
    last_port: u16,
    closed_port: Option<(OwnedFd, Address)>,
}

impl<'a> Sockets<'a> {
    pub fn new(territory: &'a Territory, allowed: &'a [Allowance]) -> Self {
        Self {
            territory,
            allowed,
            open: HashMap::new(),
            connections: HashMap::new(),
            holdings: Holdings::default(),
            callers: Callers::default(),
            release_at: FEW_SOCKETS,
            forget_at: FEW_CONNECTIONS,
            last_port: ip::random_port(),
            closed_port: None,
        }
    }

    pub fn answer(&mut self, call: &Call<'_>) -> nix::Result<Progress> {
        match call.number {
            libc::SYS_socket => self.create(call).map(Progress::Done),
            libc::SYS_socketpair => self.create_datagram_pair(call).map(Progress::Done),
            _ => {
                let id = self.identify(call)?;
                self.answer_on(call, id)
            }
        }
    }

    /// Answers a call whose first argument is the socket `id`.
    pub fn answer_on(&mut self, call: &Call<'_>, id: SocketId) -> nix::Result<Progress> {
        let is_relayed = self.relay(id).is_ok();
        match call.number {
            libc::SYS_bind => self.bind(call, id).map(Progress::Done),
            libc::SYS_listen => self.listen(call, id).map(Progress::Done),
            libc::SYS_connect => self.connect(call, id),
            libc::SYS_accept => self.accept(call, id, 0),
            libc::SYS_accept4 => self.accept(call, id, call.int(3)),
            libc::SYS_setsockopt => options::set(call, self.view(id)).map(Progress::Done),
            libc::SYS_getsockopt | libc::SYS_getsockname | libc::SYS_getpeername => {
                self.describe(call, id).map(Progress::Done)
            }
            libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg if is_relayed => {
                self.send(call, id)
            }
            libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => {
                self.send_directly(call, id).map(Progress::Done)
            }
            libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_recvmmsg if is_relayed => {
                self.receive(call, id)
            }
            libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_recvmmsg => {
                Ok(Progress::Done(Reply::Continue))
            }
            _ => Err(Errno::ENOSYS),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// The sockets that may need attention although no call is made on them.
    pub fn interests(&self) -> impl Iterator<Item = (SocketId, PollFd<'_>)> {
        self.open.iter().filter_map(|(id, socket)| {
            let interest = match &socket.state {
                State::Connecting(_) => PollFd::new(socket.copy.as_fd(), PollFlags::POLLOUT),
                State::Relayed(relay) => relay.interest()?,
                State::Idle | State::Listening(_) => return None,
            };
            Some((*id, interest))
        })
    }

    pub fn attend_to(&mut self, id: SocketId) {
        self.settle(id);
        self.carry_outgoing(id);
    }

    /// Drops the warden's copy of every socket that the session has closed.
    pub fn release_closed(&mut self) {
        // What was written before a socket was closed still has to arrive.
        for id in self.closed(|_| true) {
            self.carry_outgoing(id);
            self.release(id);
        }
        self.release_at = FEW_SOCKETS.max(self.open.len() * 2);
    }

    /// The sockets that `is_wanted` picks, except those that turn out to be closed.
    fn still_open(&mut self, is_wanted: impl Fn(&Socket) -> bool) -> Vec<SocketId> {
        for id in self.closed(&is_wanted) {
            self.release(id);
        }
        let wanted = self.open.iter().filter(|(_, socket)| is_wanted(socket));
        wanted.map(|(id, _)| *id).collect()
    }

    fn closed(&mut self, is_wanted: impl Fn(&Socket) -> bool) -> Vec<SocketId> {
        let candidates = self.open.iter();
        let candidates = candidates.filter(|(_, it)| is_wanted(it) && !it.has_blocked_call());
        let mut ids: Vec<_> = candidates.map(|(id, _)| *id).collect();
        let items = ids.iter().map(|id| Item::Socket(id.0));
        let closed = self.holdings.closed_among(items);
        ids.retain(|id| closed.contains(&Item::Socket(id.0)));
        ids
    }

    fn release(&mut self, id: SocketId) {
        self.stop_handshakes(id);
        self.open.remove(&id);
    }

    fn remember(&mut self, id: SocketId, connection: Connection) {
        self.holdings.forget(Item::Socket(id.0));
        if self.connections.len() >= self.forget_at {
            let items = self.connections.keys().map(|id| Item::Socket(id.0));
            let closed = self.holdings.closed_among(items);
            self.connections
                .retain(|id, _| !closed.contains(&Item::Socket(id.0)));
            self.forget_at = FEW_CONNECTIONS.max(self.connections.len() * 2);
        }
        self.connections.insert(id, connection);
    }

    fn socket(&mut self, id: SocketId) -> nix::Result<&mut Socket> {
        self.open.get_mut(&id).ok_or(Errno::EBADF)
    }

    /// `None` for a socket that the warden did not make, such as one of a pair.
    fn view(&mut self, id: SocketId) -> Option<&mut View> {
        match self.open.get_mut(&id) {
            Some(socket) => Some(&mut socket.view),
            None => self.connections.get_mut(&id).map(|it| &mut it.view),
        }
    }

    /// The socket that is the call's first argument.
    fn identify(&mut self, call: &Call<'_>) -> nix::Result<SocketId> {
        let about = self.callers.look_up(call, call.int(0))?;
        if about.st_mode & libc::S_IFMT != libc::S_IFSOCK {
            return Err(Errno::ENOTSOCK);
        }
        let id = SocketId(about.st_ino);
        if self.open.contains_key(&id) {
            let link = call.proc_entry(format_args!("fd/{}", call.int(0)));
            self.holdings.note(Item::Socket(id.0), link);
        }
        Ok(id)
    }

    /// `socket(family, type, protocol)`
    fn create(&mut self, call: &Call<'_>) -> Answer {
        let (flags, protocol) = (call.int(1), call.int(2));
        let family = Family::from_number(call.int(0)).ok_or(Errno::EPERM)?;
        let kind = Kind::from_type(flags).ok_or(Errno::EPERM)?;
        let network = if family != Family::Unix && self.allowed.contains(&Allowance::Network) {
            Network::Host
        } else {
            Network::Private
        };
        if self.open.len() >= self.release_at {
            self.release_closed();
        }
        let (copy, state) = match network {
            Network::Host => (
                system::socket(family as i32, kind as i32, protocol)?,
                State::Idle,
            ),
            Network::Private => private_socket(family, kind, protocol)?,
        };
        if flags & libc::SOCK_NONBLOCK != 0 {
            system::stop_blocking(&copy)?;
        }
        let (id, theirs) = (SocketId::of(&copy)?, copy.try_clone().map_err(errno)?);
        let socket = Socket {
            view: View::new(family, kind, network),
            copy: Rc::new(copy),
            file: None,
            state,
        };
        self.open.insert(id, socket);
        let on_exec = OnExec::from_flags(flags, libc::SOCK_CLOEXEC);
        Ok(Reply::Descriptor(theirs, on_exec))
    }

    /// `socketpair(AF_UNIX, SOCK_DGRAM, protocol, result)`. A real pair could send to any address.
    fn create_datagram_pair(&mut self, call: &Call<'_>) -> Answer {
        let flags = call.int(1);
        if call.int(0) != libc::AF_UNIX {
            return Err(Errno::EOPNOTSUPP);
        }
        let ends = <[OwnedFd; 2]>::from(packet_pair(SockFlag::from_bits_truncate(flags))?);
        let mut numbers = Vec::new();
        for end in &ends {
            let view = View {
                peer: Some(Address::Unnamed),
                ..View::new(Family::Unix, Kind::Datagram, Network::Private)
            };
            let is_news = false;
            let on_exec = OnExec::from_flags(flags, libc::SOCK_CLOEXEC);
            numbers.extend(call.add_descriptor(end, on_exec)?.to_ne_bytes());
            self.remember(SocketId::of(end)?, Connection { view, is_news });
        }
        call.write(call.arguments[3], &numbers)?;
        Ok(Reply::DONE)
    }

    /// Sending continues on any socket but a relayed one. That is safe because none of the session's
    /// private sockets heeds an address in a message, and the policy refuses `MSG_FASTOPEN`.
    fn send_directly(&mut self, call: &Call<'_>, id: SocketId) -> Answer {
        let pair = self.connections.get(&id);
        let is_datagram_pair = pair.is_some_and(|it| it.view.kind == Kind::Datagram);
        // The message would go to the other end instead, and the session should know that it did not arrive.
        if is_datagram_pair && Message::of(call)?.destination()?.is_some() {
            return Err(Errno::EACCES);
        }
        Ok(Reply::Continue)
    }

    /// `getsockname`, `getpeername` and `getsockopt`. They change nothing, so they may continue.
    fn describe(&mut self, call: &Call<'_>, id: SocketId) -> Answer {
        self.settle(id);
        let Some(view) = self.view(id).filter(|it| it.network == Network::Private) else {
            return Ok(Reply::Continue);
        };
        let address = match call.number {
            libc::SYS_getsockname => &view.local,
            libc::SYS_getpeername => view.peer.as_ref().ok_or(Errno::ENOTCONN)?,
            _ => return options::get(call, view),
        };
        address.write(call, call.arguments[1], call.arguments[2])?;
        Ok(Reply::DONE)
    }
}

/// A real socket that can reach nothing without the warden.
fn private_socket(family: Family, kind: Kind, protocol: i32) -> nix::Result<(OwnedFd, State)> {
    let usual_protocol = match (family, kind) {
        (Family::Unix, _) => libc::PF_UNIX,
        (_, Kind::Stream) => libc::IPPROTO_TCP,
        (_, Kind::Datagram) => libc::IPPROTO_UDP,
        (_, Kind::Packets) => return Err(Errno::EPERM),
    };
    // Others, such as SCTP and multipath TCP, have ways of their own to reach more addresses.
    if protocol != 0 && protocol != usual_protocol {
        return Err(Errno::EPERM);
    }
    if kind == Kind::Datagram {
        let (near_end, far_end) = packet_pair(SockFlag::empty())?;
        return Ok((near_end, State::Relayed(Relay::new(far_end))));
    }
    let socket = system::socket(family as i32, kind as i32, 0)?;
    if family == Family::Ipv6 {
        // It will really use the IPv4 loopback.
        setsockopt(&socket, sockopt::Ipv6V6Only, &false)?;
    }
    Ok((socket, State::Idle))
}

fn packet_pair(flags: SockFlag) -> nix::Result<(OwnedFd, OwnedFd)> {
    socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags)
}
