//! UDP and Unix datagram sockets.
//!
//! A real one can send to any address, and seccomp cannot see the address in `sendmsg`. So the session
//! gets one end of a `SOCK_SEQPACKET` pair instead, which ignores addresses and can reach only its
//! other end. The warden holds that end, and carries messages from one pair to another.

use std::collections::VecDeque;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags};
use nix::sys::socket::{MsgFlags, recv};

use super::super::call::Call;
use super::super::listener::{Answer, Reply};
use super::super::waiting::{Progress, Until};
use super::address::Address;
use super::message::Message;
use super::names::{Destination, Owner};
use super::socket::{Family, Kind, SocketId, State};
use super::{Sockets, ip, system};

const LONGEST_UDP_MESSAGE: usize = 65_507;
/// The size of a Unix socket's buffer, by default.
const LONGEST_MESSAGE: usize = 212_992;
/// More than fit in a socket's buffer.
const MOST_ARRIVALS: usize = 4096;
/// How many of one socket's messages are carried before other work gets a turn.
const BURST: usize = 256;

pub struct Relay {
    far_end: OwnedFd,
    /// Where a message goes if it names no address.
    peer: Option<Destination>,
    /// One for each message that waits at the session's end, oldest first.
    arrivals: VecDeque<Arrival>,
    flow: Flow,
}

struct Arrival {
    length: usize,
    /// `None` for an empty message that only wakes the reader, to say that its peer's port is closed.
    sender: Option<Address>,
}

/// The state of the messages that the session writes without the warden's help, as `send` does.
#[derive(PartialEq, Eq)]
enum Flow {
    Open,
    /// The next one is waiting for room at its receiver.
    Stalled,
    /// The session has shut its end down.
    Ended,
}

impl Relay {
    pub fn new(far_end: OwnedFd) -> Self {
        Self {
            far_end,
            peer: None,
            arrivals: VecDeque::new(),
            flow: Flow::Open,
        }
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        (self.flow == Flow::Open).then(|| PollFd::new(self.far_end.as_fd(), PollFlags::POLLIN))
    }

    fn deliver(&mut self, payload: &[u8], sender: Option<Address>) -> nix::Result<()> {
        system::send(&self.far_end, payload, None)?;
        if self.arrivals.len() == MOST_ARRIVALS {
            self.arrivals.pop_front();
        }
        let length = payload.len();
        self.arrivals.push_back(Arrival { length, sender });
        Ok(())
    }

    /// Forgets the messages that the session has read without the warden's help, as `recv` does. It
    /// knows them by how many bytes were `unread`, and by the `length` of the first that was left.
    fn catch_up(&mut self, unread: usize, length: usize) {
        let mut listed: usize = self.arrivals.iter().map(|arrival| arrival.length).sum();
        while let Some(first) = self.arrivals.front()
            && (listed > unread || first.length != length)
        {
            listed -= first.length;
            self.arrivals.pop_front();
        }
    }

    /// The next message that the session has written, which stays in the queue.
    fn peek_outgoing(&mut self) -> Option<Vec<u8>> {
        let (far_end, peek) = (self.far_end.as_raw_fd(), MsgFlags::MSG_PEEK);
        let length = receive(far_end, &mut [], peek).ok()?;
        // The end of a stream reads like an empty message.
        let hung_up = PollFlags::from_bits_retain(libc::POLLRDHUP);
        if length == 0 && system::is_ready(&self.far_end, hung_up) {
            self.flow = Flow::Ended;
            return None;
        }
        let mut payload = vec![0; length];
        receive(far_end, &mut payload, peek).ok().map(|_| payload)
    }
}

/// Returns the message's whole length, however much of it fits.
fn receive(socket: i32, buffer: &mut [u8], flags: MsgFlags) -> nix::Result<usize> {
    let flags = flags | MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_TRUNC;
    recv(socket, buffer, flags)
}

impl Sockets<'_> {
    pub(super) fn relay(&mut self, id: SocketId) -> nix::Result<&mut Relay> {
        match &mut self.socket(id)?.state {
            State::Relayed(relay) => Ok(relay),
            _ => Err(Errno::EOPNOTSUPP),
        }
    }

    /// `connect(socket, address, length)`, which only says where later messages go.
    pub(super) fn choose_peer(&mut self, call: &Call<'_>, id: SocketId) -> Answer {
        self.carry_outgoing(id);
        let address = Address::read(call, call.arguments[1], call.int(2))?;
        if address == Address::Nowhere {
            self.relay(id)?.peer = None;
            self.socket(id)?.view.peer = None;
            return Ok(Reply::DONE);
        }
        let destination = Destination::of(call, self.socket(id)?, &address)?;
        let owner = self.owner(&destination, Kind::Datagram)?;
        self.bind_if_needed(id)?;
        let view = &mut self.socket(id)?.view;
        view.peer = Some(match (&destination, view.local.ip(), owner) {
            (Destination::Ip(target), Some(local), _) => {
                view.local = view.family.express(Address::Ip(ip::source(local, *target)));
                view.family.express(Address::Ip(*target))
            }
            (.., Owner::Nobody) => return Err(Errno::ECONNREFUSED),
            _ => address,
        });
        self.relay(id)?.peer = Some(destination);
        Ok(Reply::DONE)
    }

    /// `sendto`, `sendmsg` and `sendmmsg`.
    pub(super) fn send(&mut self, call: &Call<'_>, id: SocketId) -> nix::Result<Progress> {
        self.carry_outgoing(id);
        let message = Message::of(call)?;
        let socket = self.socket(id)?;
        let (longest, no_peer) = match socket.view.family {
            // That would be descriptors or credentials, which the warden cannot pass on.
            Family::Unix if message.has_control_data => return Err(Errno::EPERM),
            Family::Unix => (LONGEST_MESSAGE, Errno::ENOTCONN),
            Family::Ipv4 | Family::Ipv6 => (LONGEST_UDP_MESSAGE, Errno::EDESTADDRREQ),
        };
        let destination = match message.destination()? {
            Some(address) => Destination::of(call, socket, &address)?,
            None => self.relay(id)?.peer.clone().ok_or(no_peer)?,
        };
        let payload = message.payload(longest)?;
        match self.carry(id, &payload, &destination) {
            Ok(()) => message.conclude(payload.len()).map(Progress::Done),
            Err(Errno::EAGAIN) if message.flags & libc::MSG_DONTWAIT == 0 => {
                self.socket(id)?.block(id, Until::Room)
            }
            Err(error) => Err(error),
        }
    }

    /// `recvfrom`, `recvmsg` and `recvmmsg`.
    pub(super) fn receive(&mut self, call: &Call<'_>, id: SocketId) -> nix::Result<Progress> {
        let message = Message::of(call)?;
        if message.flags & libc::MSG_ERRQUEUE != 0 {
            return Err(Errno::EAGAIN);
        }
        let peek = MsgFlags::from_bits_truncate(message.flags & libc::MSG_PEEK);
        let socket = self.socket(id)?;
        let (family, unread) = (socket.view.family, system::unread_bytes(&socket.copy)?);
        let mut payload = vec![0; message.size().min(unread)];
        let length = match receive(socket.copy.as_raw_fd(), &mut payload, peek) {
            Err(Errno::EAGAIN) if message.flags & libc::MSG_DONTWAIT == 0 => {
                return socket.block(id, Until::Readable);
            }
            result => result?,
        };
        payload.truncate(length);
        let relay = self.relay(id)?;
        relay.catch_up(unread, length);
        let sender = relay.arrivals.front().map(|it| it.sender.clone());
        if peek.is_empty() {
            relay.arrivals.pop_front();
        }
        let sender = match sender {
            Some(Some(sender)) => family.express(sender),
            Some(None) => return Err(Errno::ECONNREFUSED),
            // The socket has been shut down.
            None => Address::Unnamed,
        };
        message.fill(&payload, length, &sender).map(Progress::Done)
    }

    /// Carries the messages that the session has written to a socket without naming an address.
    pub(super) fn carry_outgoing(&mut self, id: SocketId) {
        for _ in 0..BURST {
            let Ok(relay) = self.relay(id) else { return };
            let Some(payload) = relay.peek_outgoing() else {
                return;
            };
            // The write has returned, so any other error can only lose the message.
            let peer = relay.peer.clone();
            let result = peer.map(|peer| self.carry(id, &payload, &peer));
            let Ok(relay) = self.relay(id) else { return };
            if result == Some(Err(Errno::EAGAIN)) {
                relay.flow = Flow::Stalled;
                return;
            }
            let _ = receive(relay.far_end.as_raw_fd(), &mut [], MsgFlags::empty());
        }
    }

    /// Lets the messages that found no room try again.
    pub fn relay_stalled(&mut self) {
        for socket in self.open.values_mut() {
            if let State::Relayed(relay) = &mut socket.state
                && relay.flow == Flow::Stalled
            {
                relay.flow = Flow::Open;
            }
        }
    }

    fn carry(&mut self, id: SocketId, payload: &[u8], to: &Destination) -> nix::Result<()> {
        self.bind_if_needed(id)?;
        let sender = match (self.socket(id)?.view.local.clone(), to) {
            (Address::Ip(local), Destination::Ip(target)) => {
                Address::Ip(ip::source(local, *target))
            }
            (local, _) => local,
        };
        let is_udp = matches!(to, Destination::Ip(_));
        match self.owner(to, Kind::Datagram)? {
            Owner::Session(receiver) if self.listens_to(receiver, id) => {
                let result = self.relay(receiver)?.deliver(payload, Some(sender));
                // UDP drops what finds no room. A Unix socket waits.
                if is_udp { Ok(()) } else { result }
            }
            Owner::Session(_) | Owner::Nobody if is_udp => {
                // Only a connected socket hears that the port is closed.
                if let Ok(relay) = self.relay(id)
                    && relay.peer.is_some()
                {
                    let _ = relay.deliver(&[], None);
                }
                Ok(())
            }
            Owner::Session(_) | Owner::Nobody => Err(Errno::ECONNREFUSED),
            Owner::Host(address) => {
                let socket = system::socket(libc::AF_UNIX, libc::SOCK_DGRAM, 0)?;
                system::send(&socket, payload, Some(&address))
            }
        }
    }

    /// A connected socket takes messages only from its peer.
    fn listens_to(&self, receiver: SocketId, sender: SocketId) -> bool {
        let receiver = self.open.get(&receiver).map(|socket| &socket.state);
        match (receiver, self.open.get(&sender)) {
            (Some(State::Relayed(relay)), Some(sender)) => {
                relay.peer.as_ref().is_none_or(|it| it.leads_to(sender))
            }
            _ => false,
        }
    }
}
