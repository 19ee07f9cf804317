//! The session's own addresses: giving one to a socket, and finding the socket that has one.
//!
//! These addresses exist only in the warden's table. That is why two sessions can use one port at once.

use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::rc::Rc;

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::{Mode, SFlag, fstat, mknodat};

use super::super::call::Call;
use super::super::listener::{Answer, Reply};
use super::super::paths::{self, LastLink, Place};
use super::address::Address;
use super::ip::{self, Binding};
use super::socket::{Family, Kind, Network, Socket, SocketId};
use super::{Sockets, system};
use crate::sandbox::policy::Allowance;

/// The file of a Unix socket. It is held open, so that its inode cannot pass to another file.
#[derive(Clone)]
pub struct SocketFile {
    handle: Rc<OwnedFd>,
    device_and_inode: (u64, u64),
}

impl SocketFile {
    fn new(handle: OwnedFd) -> nix::Result<Self> {
        let about = fstat(&handle)?;
        Ok(Self {
            handle: Rc::new(handle),
            device_and_inode: (about.st_dev, about.st_ino),
        })
    }
}

/// An address to connect or send to, with its path looked up.
#[derive(Clone)]
pub enum Destination {
    Ip(SocketAddr),
    File(SocketFile),
    Abstract(Vec<u8>),
}

impl Destination {
    pub fn of(call: &Call<'_>, socket: &Socket, address: &Address) -> nix::Result<Self> {
        socket.view.family.check(address)?;
        match address {
            Address::Ip(address) => {
                let destination = ip::destination(*address);
                if destination.is_ipv4() && socket.view.options.only_ipv6() {
                    return Err(Errno::ENETUNREACH);
                }
                Ok(Self::Ip(destination))
            }
            Address::Path(path) => {
                let handle = paths::open_path(call, libc::AT_FDCWD, path, LastLink::Follow)?;
                SocketFile::new(handle).map(Self::File)
            }
            Address::Abstract(name) => Ok(Self::Abstract(name.clone())),
            Address::Nowhere | Address::Unnamed => Err(Errno::EINVAL),
        }
    }

    pub fn leads_to(&self, socket: &Socket) -> bool {
        match (self, &socket.file, &socket.view.local) {
            (Self::Ip(target), ..) => socket.view.binding().is_some_and(|it| it.covers(*target)),
            (Self::File(target), Some(own), _) => target.device_and_inode == own.device_and_inode,
            (Self::Abstract(target), _, Address::Abstract(own)) => target == own,
            _ => false,
        }
    }
}

/// Who is at a destination. Any other answer is a denial.
pub enum Owner {
    Session(SocketId),
    /// It is one of the session's addresses, but no socket has it.
    Nobody,
    /// `--allow ipc` has opened the host's Unix sockets, and this is the warden's way to it.
    Host(Address),
}

impl Sockets<'_> {
    /// Decides where a socket of this kind may connect or send to.
    pub(super) fn owner(&mut self, destination: &Destination, kind: Kind) -> nix::Result<Owner> {
        if let Some(id) = self.receiver(destination, kind) {
            return Ok(Owner::Session(id));
        }
        let has_ipc = self.allowed.contains(&Allowance::Ipc);
        match destination {
            Destination::Ip(target) if target.ip().is_loopback() => Ok(Owner::Nobody),
            Destination::Ip(_) => Err(Errno::EACCES),
            Destination::Abstract(name) if has_ipc => {
                Ok(Owner::Host(Address::Abstract(name.clone())))
            }
            Destination::Abstract(_) => Ok(Owner::Nobody),
            Destination::File(file) => match self.territory.place_of(&file.handle)? {
                Place::Folder | Place::Inside => Ok(Owner::Nobody),
                _ if has_ipc => Ok(Owner::Host(Address::Path(paths::path_to(&file.handle)))),
                _ => Err(Errno::EACCES),
            },
        }
    }

    fn receiver(&mut self, destination: &Destination, kind: Kind) -> Option<SocketId> {
        let receives = |socket: &Socket| {
            socket.view.kind == kind
                && (kind == Kind::Datagram || socket.is_listening())
                && destination.leads_to(socket)
        };
        let candidates = self.still_open(receives);
        // An exact address wins over a wildcard. Sockets that share a port get its clients by chance.
        candidates.into_iter().min_by_key(|id| {
            let binding = self.open[id].view.binding();
            let is_wildcard = binding.is_some_and(Binding::is_wildcard);
            (is_wildcard, ip::random_number())
        })
    }

    /// `bind(socket, address, length)`
    pub(super) fn bind(&mut self, call: &Call<'_>, id: SocketId) -> Answer {
        let address = Address::read(call, call.arguments[1], call.int(2))?;
        let view = &self.open.get(&id).ok_or(Errno::EINVAL)?.view;
        view.family.check(&address)?;
        if view.network == Network::Host {
            // Our copy of a socket that the session has closed would still hold its port.
            self.release_closed();
            return system::bind(&self.socket(id)?.copy, &address).map(|()| Reply::DONE);
        }
        if view.is_bound() {
            return Err(Errno::EINVAL);
        }
        let local = match address {
            Address::Ip(wanted) => Address::Ip(self.claim_port(id, wanted)?),
            Address::Path(path) => {
                self.socket(id)?.file = Some(self.create_file(call, &path)?);
                Address::Path(path)
            }
            Address::Abstract(name) => self.claim_abstract_name(id, name)?,
            Address::Nowhere | Address::Unnamed => {
                let name = format!("{:05x}", ip::random_number() & 0xf_ffff);
                self.claim_abstract_name(id, name.into_bytes())?
            }
        };
        self.socket(id)?.view.local = local;
        Ok(Reply::DONE)
    }

    /// Gives an IP socket a port if it has none, as the kernel does when one listens or sends.
    pub(super) fn bind_if_needed(&mut self, id: SocketId) -> nix::Result<()> {
        if let Some(local) = self.socket(id)?.view.local.ip()
            && local.port() == 0
        {
            let port = self.free_port()?;
            self.socket(id)?.view.local = Address::Ip(SocketAddr::new(local.ip(), port));
        }
        Ok(())
    }

    fn claim_port(&mut self, id: SocketId, wanted: SocketAddr) -> nix::Result<SocketAddr> {
        if !ip::is_of_this_machine(wanted.ip()) {
            return Err(Errno::EACCES);
        }
        if wanted.port() == 0 {
            return Ok(SocketAddr::new(wanted.ip(), self.free_port()?));
        }
        self.check_port_is_free(id, wanted).map(|()| wanted)
    }

    /// Fails if another socket has `address`, and the two have not both agreed to share it.
    pub(super) fn check_port_is_free(
        &mut self,
        id: SocketId,
        address: SocketAddr,
    ) -> nix::Result<()> {
        let view = self.socket(id)?.view.clone();
        let wanted = Binding::new(address, view.options.only_ipv6());
        let is_in_the_way = |other: &Socket| {
            let (ours, theirs) = (&view.options, &other.view.options);
            let may_share = (ours.reuses_port() && theirs.reuses_port())
                || (ours.reuses_address() && theirs.reuses_address() && !other.is_listening());
            other.view.kind == view.kind
                && other.view.binding().is_some_and(|it| it.overlaps(wanted))
                && !may_share
        };
        if self.still_open(is_in_the_way).iter().any(|it| *it != id) {
            return Err(Errno::EADDRINUSE);
        }
        Ok(())
    }

    /// Ports are given out in turn, so a port that was just freed is not given out again soon.
    fn free_port(&mut self) -> nix::Result<u16> {
        for _ in ip::EPHEMERAL_PORTS {
            self.last_port += 1;
            if !ip::EPHEMERAL_PORTS.contains(&self.last_port) {
                self.last_port = ip::EPHEMERAL_PORTS.start;
            }
            let mut bound = self.open.values().filter_map(|it| it.view.local.ip());
            if bound.all(|address| address.port() != self.last_port) {
                return Ok(self.last_port);
            }
        }
        Err(Errno::EADDRINUSE)
    }

    fn claim_abstract_name(&mut self, id: SocketId, name: Vec<u8>) -> nix::Result<Address> {
        let (address, kind) = (Address::Abstract(name), self.socket(id)?.view.kind);
        let has_it = |other: &Socket| other.view.local == address && other.view.kind == kind;
        if self.still_open(has_it).is_empty() {
            Ok(address)
        } else {
            Err(Errno::EADDRINUSE)
        }
    }

    /// Makes the file that `bind` would. No real socket is behind it, so only the warden can use it.
    fn create_file(&self, call: &Call<'_>, path: &Path) -> nix::Result<SocketFile> {
        let name = path.file_name().ok_or(Errno::EADDRINUSE)?;
        let parent = Path::new(".").join(path.parent().ok_or(Errno::EADDRINUSE)?);
        let parent = paths::open_path(call, libc::AT_FDCWD, &parent, LastLink::Follow)?;
        let (Place::Folder | Place::Inside) = self.territory.place_of(&parent)? else {
            return Err(Errno::EACCES);
        };
        match mknodat(
            &parent,
            name,
            SFlag::S_IFSOCK,
            call.creation_mode(0o777)?,
            0,
        ) {
            Err(Errno::EEXIST) => return Err(Errno::EADDRINUSE),
            result => result?,
        }
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW;
        SocketFile::new(openat(&parent, name, flags, Mode::empty())?)
    }
}

/// Binds the real socket to an address that only it has, and returns that in canonical form.
///
/// The warden picks the port itself. A port that the kernel picked would be given up when the session
/// shuts the socket down, and the warden would go on connecting to whoever took it next.
pub fn bind_really(socket: &OwnedFd, family: Family) -> nix::Result<Address> {
    const ATTEMPTS: usize = 1000;
    for _ in 0..ATTEMPTS {
        let address = match family {
            // Containers often have no ::1, so IPv6 sockets use the IPv4 loopback too.
            Family::Ipv4 | Family::Ipv6 => Address::Ip(([127, 0, 0, 1], ip::random_port()).into()),
            Family::Unix => {
                Address::Abstract(format!("claimcheck-{:016x}", ip::random_number()).into_bytes())
            }
        };
        match system::bind(socket, &family.express(address.clone())) {
            Err(Errno::EADDRINUSE) => {}
            result => return result.map(|()| address),
        }
    }
    // The host is out of ports. That is no fault of the tests, so it must look like a limit.
    Err(Errno::EMFILE)
}
