//! The rules of IP addresses and ports, as the kernel would apply them to a loopback of the session's own.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;

/// The ports that Linux gives out by default, to sockets that ask for none in particular.
pub const EPHEMERAL_PORTS: Range<u16> = 32768..61000;

/// The addresses that a bound socket answers to.
#[derive(Debug, Clone, Copy)]
pub struct Binding {
    address: SocketAddr,
    only_ipv6: bool,
}

impl Binding {
    pub fn new(address: SocketAddr, only_ipv6: bool) -> Self {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        Self { address, only_ipv6 }
    }

    pub fn is_wildcard(self) -> bool {
        self.address.ip().is_unspecified()
    }

    /// `target` must be canonical.
    pub fn covers(self, target: SocketAddr) -> bool {
        let covers_ip = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => target.is_ipv4(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => target.is_ipv6() || !self.only_ipv6,
            own => own == target.ip(),
        };
        covers_ip && self.address.port() == target.port()
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.covers(other.address) || other.covers(self.address)
    }
}

/// Where a connection to `address` goes. One to the wildcard address goes to the loopback.
pub fn destination(address: SocketAddr) -> SocketAddr {
    let ip = match address.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    SocketAddr::new(ip, address.port())
}

/// Where a connection to `destination` comes from, for a socket that is bound to `bound`.
pub fn source(bound: SocketAddr, destination: SocketAddr) -> SocketAddr {
    let ip = match (bound.ip().to_canonical(), destination.ip()) {
        (own, _) if !own.is_unspecified() => own,
        (_, IpAddr::V4(other)) if other.is_loopback() => Ipv4Addr::LOCALHOST.into(),
        (_, other) => other,
    };
    SocketAddr::new(ip, bound.port())
}

/// Whether a program could bind to `ip` on this machine. In a container, the machine's own name
/// stands for the address of its network interface, and servers bind to that.
pub fn is_of_this_machine(ip: IpAddr) -> bool {
    let ip = ip.to_canonical();
    ip.is_loopback() || ip.is_unspecified() || interface_addresses().any(|own| own == ip)
}

fn interface_addresses() -> impl Iterator<Item = IpAddr> {
    let interfaces = nix::ifaddrs::getifaddrs().into_iter().flatten();
    interfaces.filter_map(|interface| {
        let address = interface.address?;
        let ipv4 = address.as_sockaddr_in().map(|it| IpAddr::from(it.ip()));
        ipv4.or(address.as_sockaddr_in6().map(|it| IpAddr::from(it.ip())))
    })
}

/// The standard library seeds each of these hashers from the system's randomness.
pub fn random_number() -> u64 {
    RandomState::new().hash_one(())
}

pub fn random_port() -> u16 {
    EPHEMERAL_PORTS.start + (random_number() % EPHEMERAL_PORTS.len() as u64) as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binding(address: &str, only_ipv6: bool) -> Binding {
        Binding::new(address.parse().unwrap(), only_ipv6)
    }

    #[test]
    fn bindings_overlap_as_in_the_kernel() {
        for (first, only_ipv6, second, overlap) in [
            ("127.0.0.1:80", false, "127.0.0.1:80", true),
            ("127.0.0.1:80", false, "127.0.0.1:81", false),
            ("127.0.0.1:80", false, "127.0.0.2:80", false),
            ("0.0.0.0:80", false, "127.0.0.2:80", true),
            ("0.0.0.0:80", false, "[::1]:80", false),
            ("[::]:80", false, "0.0.0.0:80", true),
            ("[::]:80", true, "0.0.0.0:80", false),
            ("[::]:80", true, "[::1]:80", true),
            ("[::ffff:127.0.0.1]:80", false, "127.0.0.1:80", true),
        ] {
            let (first, second) = (binding(first, only_ipv6), binding(second, false));
            assert_eq!(first.overlaps(second), overlap, "{first:?} {second:?}");
            assert_eq!(second.overlaps(first), overlap, "{second:?} {first:?}");
        }
    }
}
