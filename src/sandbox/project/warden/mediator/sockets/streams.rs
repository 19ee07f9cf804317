//! `listen`, `connect` and `accept`, for TCP and for Unix sockets.
//!
//! A listener really listens on a random address, which the warden's copy keeps from everyone else.
//! The warden makes every connection to it, and so can tell those from a stranger's.

use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::poll::PollFlags;
use nix::sys::socket::{Shutdown, shutdown};

use super::super::call::Call;
use super::super::listener::{Answer, OnExec, Reply};
use super::super::waiting::{Progress, Until};
use super::address::Address;
use super::names::{Destination, Owner, bind_really};
use super::socket::{Connection, Family, Kind, Network, SocketId, State, View};
use super::{Sockets, ip, system};

pub struct Server {
    /// Where it really listens.
    real: Address,
    /// The connections that the warden has made to it, and that have not been accepted yet.
    expected: Vec<Client>,
}

struct Client {
    id: SocketId,
    /// Where it really comes from.
    real: Address,
    /// The two ends, as the session believes them to be.
    from: Address,
    to: Address,
}

/// A TCP handshake that is under way.
pub struct Attempt {
    server: Option<SocketId>,
    from: Address,
    to: Address,
}

/// How to make a connection that the session has asked for.
struct Route {
    real: Address,
    attempt: Attempt,
}

impl Sockets<'_> {
    /// `listen(socket, backlog)`
    pub(super) fn listen(&mut self, call: &Call<'_>, id: SocketId) -> Answer {
        let backlog = call.int(1);
        let socket = self.open.get(&id).ok_or(Errno::EINVAL)?;
        match socket.state {
            State::Idle => self.start_listening(id, backlog)?,
            State::Listening(_) => system::listen(&socket.copy, backlog)?,
            State::Connecting(_) => return Err(Errno::EINVAL),
            State::Relayed(_) => return Err(Errno::EOPNOTSUPP),
        }
        Ok(Reply::DONE)
    }

    fn start_listening(&mut self, id: SocketId, backlog: i32) -> nix::Result<()> {
        let real = match self.socket(id)?.view.network {
            Network::Host => system::local_address(&self.socket(id)?.copy)?,
            Network::Private => {
                self.bind_if_needed(id)?;
                match self.socket(id)?.view.local {
                    Address::Ip(local) => self.check_port_is_free(id, local)?,
                    Address::Unnamed => return Err(Errno::EINVAL),
                    _ => {}
                }
                let socket = self.socket(id)?;
                bind_really(&socket.copy, socket.view.family)?
            }
        };
        let socket = self.socket(id)?;
        system::listen(&socket.copy, backlog)?;
        let expected = Vec::new();
        socket.state = State::Listening(Server { real, expected });
        Ok(())
    }

    /// `connect(socket, address, length)`
    pub(super) fn connect(&mut self, call: &Call<'_>, id: SocketId) -> nix::Result<Progress> {
        self.settle(id);
        let Some(socket) = self.open.get(&id) else {
            return self.report_connection(id);
        };
        match socket.state {
            State::Idle => {}
            State::Connecting(_) if system::is_blocking(&socket.copy) => {
                return socket.block(id, Until::Connected);
            }
            State::Connecting(_) => return Err(Errno::EALREADY),
            State::Listening(_) => return Err(Errno::EISCONN),
            State::Relayed(_) => return self.choose_peer(call, id).map(Progress::Done),
        }
        let address = Address::read(call, call.arguments[1], call.int(2))?;
        if socket.view.network == Network::Host && socket.view.kind == Kind::Datagram {
            return system::connect(&socket.copy, &address).map(|()| Progress::Done(Reply::DONE));
        }
        if socket.view.network == Network::Host {
            // Our copy of a listener that the session has closed would still take connections.
            self.release_closed();
            let (server, from, to) = (None, Address::Nowhere, address.clone());
            let (real, attempt) = (address, Attempt { server, from, to });
            return self.follow(id, Route { real, attempt });
        }
        let destination = Destination::of(call, socket, &address)?;
        let route = self.route(id, &destination, address)?;
        self.follow(id, route)
    }

    /// What `connect` says about a socket that is connected already.
    fn report_connection(&mut self, id: SocketId) -> nix::Result<Progress> {
        let connection = self.connections.get_mut(&id).ok_or(Errno::EISCONN)?;
        if std::mem::take(&mut connection.is_news) {
            Ok(Progress::Done(Reply::DONE))
        } else {
            Err(Errno::EISCONN)
        }
    }

    fn route(
        &mut self,
        id: SocketId,
        destination: &Destination,
        asked: Address,
    ) -> nix::Result<Route> {
        let kind = self.socket(id)?.view.kind;
        let owner = self.owner(destination, kind)?;
        self.bind_if_needed(id)?;
        let (from, mut to) = match (self.socket(id)?.view.local.clone(), destination) {
            (Address::Ip(local), Destination::Ip(target)) => (
                Address::Ip(ip::source(local, *target)),
                Address::Ip(*target),
            ),
            (local, _) => (local, asked),
        };
        let (real, server) = match (owner, destination) {
            (Owner::Session(server), _) => {
                let listener = self.socket(server)?;
                // A Unix socket's peer is known by the name that it was bound with.
                if listener.view.family == Family::Unix {
                    to = listener.view.local.clone();
                }
                (self.server(server)?.real.clone(), Some(server))
            }
            (Owner::Host(address), _) => (address, None),
            (Owner::Nobody, Destination::Ip(_)) => (self.closed_port()?, None),
            (Owner::Nobody, _) => return Err(Errno::ECONNREFUSED),
        };
        let attempt = Attempt { server, from, to };
        Ok(Route { real, attempt })
    }

    /// A real port that the warden holds and never listens on. By connecting there, the session gets
    /// the kernel's own refusal, which a non-blocking socket reports later through `SO_ERROR`.
    fn closed_port(&mut self) -> nix::Result<Address> {
        if let Some((_, address)) = &self.closed_port {
            return Ok(address.clone());
        }
        let socket = system::socket(libc::AF_INET, libc::SOCK_STREAM, 0)?;
        let address = bind_really(&socket, Family::Ipv4)?;
        self.closed_port = Some((socket, address.clone()));
        Ok(address)
    }

    fn follow(&mut self, id: SocketId, route: Route) -> nix::Result<Progress> {
        let Route { real, attempt } = route;
        let socket = self.socket(id)?;
        // The listener can tell a Unix client from a stranger only by its name.
        if attempt.server.is_some()
            && socket.view.family == Family::Unix
            && system::local_address(&socket.copy)? == Address::Unnamed
        {
            bind_really(&socket.copy, Family::Unix)?;
        }
        let result = system::connect(&socket.copy, &socket.view.family.express(real));
        match result {
            Ok(()) | Err(Errno::EINPROGRESS) => {}
            // A Unix listener's queue is full.
            Err(Errno::EAGAIN) => return socket.block(id, Until::Room),
            Err(error) => return Err(error),
        }
        let must_wait = result.is_ok() || system::is_blocking(&socket.copy);
        let client = Client {
            id,
            real: system::local_address(&socket.copy)?.canonical(),
            from: attempt.from.clone(),
            to: attempt.to.clone(),
        };
        if let Some(server) = attempt.server {
            self.server(server)?.expected.push(client);
        }
        self.socket(id)?.state = State::Connecting(attempt);
        if result.is_ok() {
            self.establish(id);
        }
        // On the loopback, the handshake is usually over by now.
        self.settle(id);
        match self.open.get(&id) {
            _ if !must_wait => Err(Errno::EINPROGRESS),
            Some(socket) => socket.block(id, Until::Connected),
            None => self.report_connection(id),
        }
    }

    /// Takes note if the socket's handshake has ended. After a failure the kernel keeps the error, and
    /// gives it to the next `connect` or `SO_ERROR`.
    pub(super) fn settle(&mut self, id: SocketId) {
        if let Some(socket) = self.open.get(&id)
            && matches!(socket.state, State::Connecting(_))
            && system::is_ready(&socket.copy, PollFlags::POLLOUT)
        {
            if system::is_connected(&socket.copy) {
                self.establish(id);
            } else {
                self.abandon(id);
            }
        }
    }

    fn establish(&mut self, id: SocketId) {
        if let Some(socket) = self.open.remove(&id)
            && let State::Connecting(attempt) = socket.state
        {
            let view = connected(socket.view, attempt.from, attempt.to);
            let is_news = true;
            self.remember(id, Connection { view, is_news });
        }
    }

    /// Ends a handshake that has not succeeded.
    fn abandon(&mut self, id: SocketId) {
        if let Some(socket) = self.open.get_mut(&id)
            && let State::Connecting(attempt) = std::mem::replace(&mut socket.state, State::Idle)
            && let Some(Ok(server)) = attempt.server.map(|server| self.server(server))
        {
            server.expected.retain(|client| client.id != id);
        }
    }

    /// Stops every handshake to or from a socket that is about to be released. The kernel repeats an
    /// unanswered one for minutes, and by then the listener's port could belong to a stranger.
    pub(super) fn stop_handshakes(&mut self, released: SocketId) {
        let involved = self.open.iter().filter(|(id, socket)| {
            matches!(&socket.state, State::Connecting(attempt)
                if **id == released || attempt.server == Some(released))
        });
        for id in involved.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.settle(id);
            if let Some(socket) = self.open.get(&id)
                && matches!(socket.state, State::Connecting(_))
            {
                let _ = shutdown(socket.copy.as_raw_fd(), Shutdown::Both);
                self.abandon(id);
            }
        }
    }

    /// `accept4(socket, address, length, flags)`
    pub(super) fn accept(
        &mut self,
        call: &Call<'_>,
        id: SocketId,
        flags: i32,
    ) -> nix::Result<Progress> {
        let socket = self.open.get_mut(&id).ok_or(Errno::EINVAL)?;
        let State::Listening(server) = &mut socket.state else {
            return Err(Errno::EINVAL);
        };
        let (connection, local, peer) = loop {
            let (connection, real) = match system::accept(&socket.copy, flags) {
                Err(Errno::EAGAIN) => return socket.block(id, Until::Readable),
                result => result?,
            };
            if socket.view.network == Network::Host {
                break (connection, Address::Nowhere, real);
            }
            // A stranger's connection is dropped here, before anything is read from it.
            if let Some(client) = server.take_client(&real.canonical()) {
                break (connection, client.to, client.from);
            }
        };
        let mut view = connected(socket.view.clone(), local, peer);
        if view.family == Family::Unix {
            view.local = socket.view.local.clone();
        }
        if let (Some(peer), pointer @ 1..) = (&view.peer, call.arguments[1]) {
            peer.write(call, pointer, call.arguments[2])?;
        }
        let is_news = false;
        self.remember(SocketId::of(&connection)?, Connection { view, is_news });
        let on_exec = OnExec::from_flags(flags, libc::SOCK_CLOEXEC);
        Ok(Progress::Done(Reply::Descriptor(connection, on_exec)))
    }

    fn server(&mut self, id: SocketId) -> nix::Result<&mut Server> {
        match &mut self.socket(id)?.state {
            State::Listening(server) => Ok(server),
            _ => Err(Errno::ECONNREFUSED),
        }
    }
}

impl Server {
    fn take_client(&mut self, real: &Address) -> Option<Client> {
        let position = self.expected.iter().position(|it| it.real == *real)?;
        Some(self.expected.remove(position))
    }
}

fn connected(view: View, local: Address, peer: Address) -> View {
    View {
        local: view.family.express(local),
        peer: Some(view.family.express(peer)),
        ..view
    }
}
