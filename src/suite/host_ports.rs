//! Tells whether a service on this machine listens on a port, without connecting to it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
/// The state of a listening socket in those tables.
const LISTENING: &str = "0A";

/// Whether a connection to `port` on the machine's loopback would find a listener.
pub fn is_served(port: u16) -> bool {
    TABLES
        .iter()
        .flat_map(std::fs::read_to_string)
        .any(|table| table.lines().any(|row| loopback_port(row) == Some(port)))
}

/// A row starts as `0: 0100007F:1538 00000000:0000 0A`: its number, both addresses and the state.
fn loopback_port(row: &str) -> Option<u16> {
    let [_, local, _, LISTENING, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (address, port) = local.split_once(':')?;
    let address = parse_address(address)?.to_canonical();
    let port = u16::from_str_radix(port, 16).ok()?;
    (address.is_loopback() || address.is_unspecified()).then_some(port)
}

/// The kernel prints each four bytes as a number, in the machine's byte order.
fn parse_address(digits: &str) -> Option<IpAddr> {
    let mut bytes = Vec::new();
    for start in (0..digits.len()).step_by(8) {
        let word = u32::from_str_radix(digits.get(start..start + 8)?, 16).ok()?;
        bytes.extend(word.to_ne_bytes());
    }
    match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(four) => Some(Ipv4Addr::from(four).into()),
        Err(_) => Some(Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).into()),
    }
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_listener_that_the_loopback_reaches_counts() {
        let port = |local, state| loopback_port(&format!("0: {local}:1538 0:0 {state} more"));
        for local in ["0100007F", "00000000", "00000000000000000000000001000000"] {
            assert_eq!(port(local, "0A"), Some(5432));
        }
        assert_eq!(port("0100007F", "01"), None);
        assert_eq!(port("010200C0", "0A"), None);
    }
}
