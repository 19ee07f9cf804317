//! Socket options that the warden only remembers, because on the real socket they would be unsafe or wrong.
//!
//! With `SO_REUSEPORT`, a real socket could share its port with one of the host's. With IP options,
//! it could route packets off the loopback. And what stands in for a UDP socket has no IP options.

use std::collections::BTreeMap;

use nix::errno::Errno;

use super::super::call::Call;
use super::super::listener::{Answer, Reply};
use super::socket::{Family, Kind, View};

/// A level and a name, as `setsockopt` takes them.
type Key = (i32, i32);

const REUSE_ADDRESS: Key = (libc::SOL_SOCKET, libc::SO_REUSEADDR);
const REUSE_PORT: Key = (libc::SOL_SOCKET, libc::SO_REUSEPORT);
const ONLY_IPV6: Key = (libc::IPPROTO_IPV6, libc::IPV6_V6ONLY);
/// Linux has no IP option with a higher number. This also bounds what a session can make us store.
const LAST_NAME: i32 = 80;

#[derive(Clone, Default)]
pub struct Options(BTreeMap<Key, i32>);

impl Options {
    pub fn reuses_address(&self) -> bool {
        self.is_on(REUSE_ADDRESS)
    }

    pub fn reuses_port(&self) -> bool {
        self.is_on(REUSE_PORT)
    }

    pub fn only_ipv6(&self) -> bool {
        self.is_on(ONLY_IPV6)
    }

    fn is_on(&self, key: Key) -> bool {
        self.0.get(&key).is_some_and(|value| *value != 0)
    }
}

/// `setsockopt(socket, level, name, value, length)`. It never continues, even for a socket that the
/// warden does not know, since another thread could swap in one that it does.
pub fn set(call: &Call<'_>, view: Option<&mut View>) -> Answer {
    let key @ (level, name) = (call.int(1), call.int(2));
    let is_unix = view.as_ref().is_none_or(|it| it.family == Family::Unix);
    if is_unix && level != libc::SOL_SOCKET {
        return Err(Errno::EOPNOTSUPP);
    }
    let Some(view) = view else {
        return Ok(Reply::DONE);
    };
    if !(0..=LAST_NAME).contains(&name)
        || (level, view.family) == (libc::IPPROTO_IPV6, Family::Ipv4)
    {
        return Err(Errno::ENOPROTOOPT);
    }
    let value = match call.int(4) {
        4.. => call.read_int(call.arguments[3])?,
        1.. if level == libc::IPPROTO_IP => call.read(call.arguments[3], 1)?[0].into(),
        _ => return Err(Errno::EINVAL),
    };
    let is_switch = [REUSE_ADDRESS, REUSE_PORT, ONLY_IPV6].contains(&key);
    let value = if is_switch {
        (value != 0).into()
    } else {
        value
    };
    view.options.0.insert(key, value);
    Ok(Reply::DONE)
}

/// `getsockopt(socket, level, name, value, length)`
pub fn get(call: &Call<'_>, view: &View) -> Answer {
    let key = (call.int(1), call.int(2));
    let is_udp = view.kind == Kind::Datagram && view.family != Family::Unix;
    let value = match key {
        _ if let Some(value) = view.options.0.get(&key) => *value,
        (libc::SOL_SOCKET, libc::SO_TYPE) => view.kind as i32,
        (libc::SOL_SOCKET, libc::SO_DOMAIN) => view.family as i32,
        (libc::SOL_SOCKET, libc::SO_PROTOCOL) if is_udp => libc::IPPROTO_UDP,
        _ if is_udp => 0,
        _ => return Ok(Reply::Continue),
    };
    let bytes = value.to_ne_bytes();
    let length = call.read_room(call.arguments[4])?.min(bytes.len());
    call.write(call.arguments[3], &bytes[..length])?;
    call.write_int(call.arguments[4], length as i32)?;
    Ok(Reply::DONE)
}
