//! What the warden knows about one socket of the session.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::socket::{getsockopt, sockopt};
use nix::sys::stat::fstat;
use nix::sys::time::TimeValLike;

use super::super::waiting::{Progress, Until, Wait};
use super::address::Address;
use super::datagrams::Relay;
use super::ip::Binding;
use super::names::SocketFile;
use super::options::Options;
use super::streams::{Attempt, Server};
use super::system;

/// A socket's inode, which is the same in every process that has a descriptor for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SocketId(pub u64);

impl SocketId {
    pub fn of(socket: &OwnedFd) -> nix::Result<Self> {
        fstat(socket).map(|about| Self(about.st_ino))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Ipv4 = libc::AF_INET as isize,
    Ipv6 = libc::AF_INET6 as isize,
    Unix = libc::AF_UNIX as isize,
}

impl Family {
    pub fn from_number(number: i32) -> Option<Self> {
        let all = [Self::Ipv4, Self::Ipv6, Self::Unix];
        all.into_iter().find(|family| *family as i32 == number)
    }

    /// The address of a socket that has not been bound.
    pub fn unbound(self) -> Address {
        match self {
            Self::Ipv4 => Address::Ip((Ipv4Addr::UNSPECIFIED, 0).into()),
            Self::Ipv6 => Address::Ip((Ipv6Addr::UNSPECIFIED, 0).into()),
            Self::Unix => Address::Unnamed,
        }
    }

    /// `address` as a socket of this family writes it. For IPv6, `127.0.0.1` is `::ffff:127.0.0.1`.
    pub fn express(self, address: Address) -> Address {
        match (self, address) {
            (Self::Ipv6, Address::Ip(SocketAddr::V4(it))) => {
                let ip = IpAddr::from(it.ip().to_ipv6_mapped());
                Address::Ip(SocketAddr::new(ip, it.port()))
            }
            (_, address) => address,
        }
    }

    /// Fails unless a socket of this family can use `address`.
    pub fn check(self, address: &Address) -> nix::Result<()> {
        match (self, address) {
            (Self::Ipv4, Address::Ip(SocketAddr::V4(_)))
            | (Self::Ipv6, Address::Ip(SocketAddr::V6(_)))
            | (Self::Unix, Address::Path(_) | Address::Abstract(_) | Address::Unnamed) => Ok(()),
            (Self::Unix, _) => Err(Errno::EINVAL),
            _ => Err(Errno::EAFNOSUPPORT),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Stream = libc::SOCK_STREAM as isize,
    Datagram = libc::SOCK_DGRAM as isize,
    /// Connected like a stream, with messages like datagrams.
    Packets = libc::SOCK_SEQPACKET as isize,
}

impl Kind {
    /// From the `type` argument of `socket`, which also carries flags.
    pub fn from_type(number: i32) -> Option<Self> {
        let number = number & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC);
        let all = [Self::Stream, Self::Datagram, Self::Packets];
        all.into_iter().find(|kind| *kind as i32 == number)
    }
}

/// Whose addresses a socket uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Private,
    /// `--allow network` has opened it, so the socket's addresses are real.
    Host,
}

/// A socket as the session believes it to be.
#[derive(Clone)]
pub struct View {
    pub family: Family,
    pub kind: Kind,
    pub network: Network,
    pub local: Address,
    pub peer: Option<Address>,
    pub options: Options,
}

impl View {
    pub fn new(family: Family, kind: Kind, network: Network) -> Self {
        Self {
            family,
            kind,
            network,
            local: family.unbound(),
            peer: None,
            options: Options::default(),
        }
    }

    pub fn is_bound(&self) -> bool {
        self.local != self.family.unbound()
    }

    pub fn binding(&self) -> Option<Binding> {
        let address = self.local.ip().filter(|address| address.port() != 0)?;
        Some(Binding::new(address, self.options.only_ipv6()))
    }
}

/// A socket that the warden may still have to act on, and so keeps a copy of.
pub struct Socket {
    pub view: View,
    pub copy: Rc<OwnedFd>,
    /// Set if it is bound to a path.
    pub file: Option<SocketFile>,
    pub state: State,
}

pub enum State {
    Idle,
    Connecting(Attempt),
    Listening(Server),
    /// A datagram socket of the private network.
    Relayed(Relay),
}

impl Socket {
    pub fn is_listening(&self) -> bool {
        matches!(self.state, State::Listening(_))
    }

    pub fn has_blocked_call(&self) -> bool {
        Rc::strong_count(&self.copy) > 1
    }

    /// Blocks the call, or fails it if the socket does not block.
    pub fn block(&self, id: SocketId, until: Until) -> nix::Result<Progress> {
        if !system::is_blocking(&self.copy) {
            return Err(match until {
                Until::Connected => Errno::EINPROGRESS,
                Until::Readable | Until::Room => Errno::EAGAIN,
            });
        }
        let timeout = match until {
            Until::Readable => getsockopt(&self.copy, sockopt::ReceiveTimeout)?,
            Until::Connected | Until::Room => getsockopt(&self.copy, sockopt::SendTimeout)?,
        };
        // Zero means no limit, and so does a time too long to count.
        let microseconds = timeout.num_seconds().checked_mul(1_000_000);
        let timeout = microseconds.and_then(|it| it.checked_add(timeout.tv_usec()));
        let timeout = timeout.filter(|it| *it > 0).map(|it| it as u64);
        Ok(Progress::Blocked(Wait {
            socket: id,
            copy: self.copy.clone(),
            until,
            deadline: timeout.and_then(|it| Instant::now().checked_add(Duration::from_micros(it))),
        }))
    }
}

/// A connected socket. The warden keeps no copy, so that it closes when the session closes it.
pub struct Connection {
    pub view: View,
    /// It was made after `connect` had returned, so the next `connect` reports success.
    pub is_news: bool,
}
