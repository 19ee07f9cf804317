//! Socket addresses, and their layout in a caller's memory.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::errno::Errno;

use super::super::call::Call;

/// The size of `struct sockaddr_storage`.
pub const LONGEST: usize = 128;
const LONGEST_UNIX_NAME: usize = 108;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    /// `AF_UNSPEC`. Connecting to it undoes a connection.
    Nowhere,
    Ip(SocketAddr),
    /// A Unix socket with a file.
    Path(PathBuf),
    /// A Unix socket with a name but no file.
    Abstract(Vec<u8>),
    /// A Unix socket with no name.
    Unnamed,
}

impl Address {
    pub fn read(call: &Call<'_>, pointer: u64, length: i32) -> nix::Result<Self> {
        match usize::try_from(length) {
            Ok(length @ ..=LONGEST) => Self::parse(&call.read(pointer, length)?),
            _ => Err(Errno::EINVAL),
        }
    }

    /// Stores it as `getsockname` does: as much as fits, and its whole length.
    pub fn write(&self, call: &Call<'_>, pointer: u64, length_pointer: u64) -> nix::Result<()> {
        let bytes = self.to_bytes();
        let room = call.read_room(length_pointer)?;
        call.write(pointer, &bytes[..bytes.len().min(room)])?;
        if room == bytes.len() {
            return Ok(());
        }
        call.write_int(length_pointer, bytes.len() as i32)
    }

    pub fn parse(bytes: &[u8]) -> nix::Result<Self> {
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::EINVAL)?;
        let address = match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_UNSPEC => Some(Self::Nowhere),
            libc::AF_INET => parse_ipv4(rest).map(Self::Ip),
            libc::AF_INET6 => parse_ipv6(rest).map(Self::Ip),
            libc::AF_UNIX => parse_unix(rest),
            _ => return Err(Errno::EAFNOSUPPORT),
        };
        address.ok_or(Errno::EINVAL)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let (family, rest) = match self {
            Self::Nowhere => (libc::AF_UNSPEC, vec![0; 14]),
            Self::Ip(SocketAddr::V4(it)) => {
                let fields: [&[u8]; 3] = [&it.port().to_be_bytes(), &it.ip().octets(), &[0; 8]];
                (libc::AF_INET, fields.concat())
            }
            Self::Ip(SocketAddr::V6(it)) => {
                let fields: [&[u8]; 4] = [
                    &it.port().to_be_bytes(),
                    &it.flowinfo().to_be_bytes(),
                    &it.ip().octets(),
                    &it.scope_id().to_ne_bytes(),
                ];
                (libc::AF_INET6, fields.concat())
            }
            Self::Path(path) => (libc::AF_UNIX, [path.as_os_str().as_bytes(), &[0]].concat()),
            Self::Abstract(name) => (libc::AF_UNIX, [&[0], name.as_slice()].concat()),
            Self::Unnamed => (libc::AF_UNIX, Vec::new()),
        };
        [&(family as u16).to_ne_bytes(), rest.as_slice()].concat()
    }

    pub fn ip(&self) -> Option<SocketAddr> {
        match self {
            Self::Ip(address) => Some(*address),
            _ => None,
        }
    }

    /// With `::ffff:127.0.0.1` written as `127.0.0.1`, so that the two compare equal.
    pub fn canonical(self) -> Self {
        match self {
            Self::Ip(it) => Self::Ip(SocketAddr::new(it.ip().to_canonical(), it.port())),
            other => other,
        }
    }
}

fn parse_ipv4(bytes: &[u8]) -> Option<SocketAddr> {
    let (port, bytes) = bytes.split_first_chunk()?;
    let (ip, _) = bytes.split_first_chunk::<4>()?;
    Some((Ipv4Addr::from(*ip), u16::from_be_bytes(*port)).into())
}

fn parse_ipv6(bytes: &[u8]) -> Option<SocketAddr> {
    let (port, bytes) = bytes.split_first_chunk()?;
    let (flow, bytes) = bytes.split_first_chunk()?;
    let (ip, bytes) = bytes.split_first_chunk::<16>()?;
    // An older form of the address has no scope.
    let scope = bytes.first_chunk().copied().map_or(0, u32::from_ne_bytes);
    let (port, flow) = (u16::from_be_bytes(*port), u32::from_be_bytes(*flow));
    Some(SocketAddrV6::new(Ipv6Addr::from(*ip), port, flow, scope).into())
}

fn parse_unix(bytes: &[u8]) -> Option<Address> {
    match bytes {
        _ if bytes.len() > LONGEST_UNIX_NAME => None,
        [] => Some(Address::Unnamed),
        [0, name @ ..] => Some(Address::Abstract(name.to_vec())),
        _ => {
            let path = bytes.split(|&byte| byte == 0).next()?;
            Some(Address::Path(OsStr::from_bytes(path).into()))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_kind_survives_the_round_trip() {
        for address in [
            Address::Nowhere,
            Address::Ip("127.0.0.9:80".parse().unwrap()),
            Address::Ip("[::1%2]:443".parse().unwrap()),
            Address::Path("a/b.sock".into()),
            Address::Abstract(b"with\0zero".to_vec()),
            Address::Unnamed,
        ] {
            assert_eq!(Address::parse(&address.to_bytes()), Ok(address));
        }
    }

    proptest! {
        /// The warden judges what it parsed and hands the kernel what it wrote, so the two must agree.
        #[test]
        fn whatever_is_parsed_is_written_with_the_same_meaning(
            family in prop::sample::select(vec![0_u16, 1, 2, 10, 16]),
            rest in prop::collection::vec(any::<u8>(), 0..LONGEST_UNIX_NAME),
        ) {
            if let Ok(address) = Address::parse(&[&family.to_ne_bytes()[..], &rest].concat()) {
                prop_assert_eq!(Address::parse(&address.to_bytes()), Ok(address));
            }
        }
    }
}
