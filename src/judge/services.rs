//! Finds that a test has failed for lack of one of the machine's services, such as its database.
//!
//! A session has a loopback of its own, on which the machine's ports look closed. So the test sees a
//! refused connection, just as if the service were not running.

use super::evidence::Sources;
use super::facts::{Link, Observation};
use super::obstacles::Withheld;
use crate::common::text::brief;

/// What stands before the number in messages, as in "127.0.0.1:6379" and "port 5432 failed".
const BEFORE_A_PORT: [&str; 3] = [":", "port ", "port="];

/// If the other version passes without the service, only an error that tells of a refusal shows
/// that it is needed.
pub fn unreached(
    seen: &Observation,
    passing: Option<&Observation>,
    sources: &dyn Sources,
) -> Option<String> {
    let links = || seen.exception().into_iter().flat_map(|error| &error.chain);
    // A client that is written in C, or is another process, names the port only in words.
    let refusals: Vec<_> = links()
        .map(|link| link.message.as_str())
        .chain(seen.subprocess_errors.as_deref())
        .flat_map(str::lines)
        .filter(|line| line.contains("Connection refused"))
        .collect();
    let is_refused = |link: &Link| link.errno == Some(libc::ECONNREFUSED);
    if passing.is_some() && refusals.is_empty() && !links().any(is_refused) {
        return None;
    }
    let hindrances = &seen.hindrances;
    let port = (hindrances.called_ports.iter().copied())
        .chain(refusals.into_iter().flat_map(ports_in))
        .filter(|port| !hindrances.bound_ports.contains(port))
        .find(|&port| sources.is_withheld(Withheld::Port(port)))?;
    Some(format!(
        "The test fails after connecting to port {port}. A service on this machine listens there, but tests reach \
         only the servers that they start. Pass `--allow network` to let them reach it."
    ))
}

/// A database's driver passes on a denial only in words, and often raises the error by hand.
pub fn denied_to_a_driver(seen: &Observation, sources: &dyn Sources) -> Option<String> {
    let is_denial = |link: &&Link| {
        let says = |words: &str| link.message.contains(words);
        link.is("OperationalError")
            && says("connection to server")
            && (says("Operation not permitted") || says("Permission denied"))
    };
    let denial = seen.exception()?.chain.iter().find(is_denial)?;
    Some(format!(
        "The sandbox denied a connection to the database: {}. {}",
        brief(&denial.message, 200),
        sources.advice_on_denial(denial)
    ))
}

fn ports_in(line: &str) -> impl Iterator<Item = u16> {
    BEFORE_A_PORT
        .into_iter()
        .flat_map(move |words| line.split(words).skip(1))
        .filter_map(|rest| {
            rest.split(|it: char| !it.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        })
}
