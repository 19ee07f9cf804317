//! The HTTP service.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod conformance;
mod limits;
mod oauth;
mod operations;
mod paths;
mod tenants;

use std::ops::Deref;
use std::process::Command;

use sha2::{Digest, Sha256};
use support::http::{HttpServer, bearer, tool_call};
use support::{BROKEN, FIXED, GUARD, claimcheck, eventually, sources, write};

const OPERATOR: &str = "the-operators-own-token";
const ENDLESS: &str = "while True: pass";
/// Each one's token is its name.
const TENANTS: [&str; 3] = ["first", "second", "third"];

/// A server with a folder of its own for claims.
struct Service {
    server: HttpServer,
    folder: tempfile::TempDir,
}

impl Service {
    fn open(arguments: &[&str]) -> Self {
        Self::start(tempfile::tempdir().unwrap(), &mut command(arguments))
    }

    /// With the operator's token, and `TENANTS` in the file `tokens`.
    fn shared(arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let tokens = write(
            folder.path(),
            "tokens",
            TENANTS.map(|name| token_line(name, name)).concat(),
        );
        Self::start(
            folder,
            command(arguments)
                .env("CLAIMCHECK_TOKEN", OPERATOR)
                .args(["--tokens", &tokens]),
        )
    }

    fn start(folder: tempfile::TempDir, command: &mut Command) -> Self {
        Self {
            server: HttpServer::of(command.env("CLAIMS_MCP_DB", folder.path().join("claims.db"))),
            folder,
        }
    }

    #[track_caller]
    fn assert_serves(&self, headers: &str) {
        assert_eq!(
            self.post(headers, &verify(GUARD)).answer()["verdict"],
            "KILLED"
        );
    }

    #[track_caller]
    fn await_metric(&self, line: &str) {
        eventually(line, || {
            self.get("/metrics", &bearer(OPERATOR))
                .body
                .contains(&format!("\nclaimcheck_{line}\n"))
        });
    }
}

impl Deref for Service {
    type Target = HttpServer;

    fn deref(&self) -> &HttpServer {
        &self.server
    }
}

fn command(arguments: &[&str]) -> Command {
    claimcheck(&[&["streamable-http"], arguments].concat())
}

fn token_line(name: &str, token: &str) -> String {
    format!("{name} sha256:{}\n", hex::encode(Sha256::digest(token)))
}

fn verify(test: &str) -> String {
    tool_call("verify_guard", sources(FIXED, BROKEN, test))
}

/// How many calls run code at once.
fn slots() -> usize {
    2 * std::thread::available_parallelism().unwrap().get()
}
