//! The claims memory.

#[path = "../support/mod.rs"]
mod support;

mod files;
mod proofs;
mod recall;
mod tools;
mod transfer;

use std::path::PathBuf;
use std::process::Command;

use rusqlite::Connection;
use serde_json::{Value, json};
use support::{Client, Finished, claimcheck, in_checkout, run};

/// A claims file of its own, which does not exist at first.
struct Memory {
    folder: tempfile::TempDir,
}

impl Memory {
    fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
        }
    }

    fn from_sample(name: &str) -> Self {
        let (memory, sample) = (Self::new(), in_checkout("tests/formats").join(name));
        match name.ends_with(".sql") {
            true => memory
                .sql()
                .execute_batch(&std::fs::read_to_string(sample).unwrap())
                .unwrap(),
            false => drop(std::fs::copy(sample, memory.path()).unwrap()),
        }
        memory
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("claims.db")
    }

    /// As another program would open it.
    fn sql(&self) -> Connection {
        Connection::open(self.path()).unwrap()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = claimcheck(arguments);
        command.env("CLAIMS_MCP_DB", self.path());
        command
    }

    fn serve(&self) -> Client {
        Client::of(&mut self.command(&["stdio"]))
    }

    fn claims(&self, arguments: &[&str]) -> Finished {
        run(self.command(&["claims"]).args(arguments))
    }

    fn import(&self, content: impl AsRef<[u8]>) -> Finished {
        self.claims(&[
            "import",
            &support::write(self.folder.path(), "import.jsonl", content),
        ])
    }

    /// One field of every claim.
    fn all(&self, field: &str) -> Vec<Value> {
        column(&self.claims(&["list"]).json(), field)
    }
}

fn column(list: &Value, field: &str) -> Vec<Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    base
}

fn fact(entity: &str, claim: &str) -> Value {
    json!({"entity": entity, "claim": claim, "kind": "fact", "volatility": "slow", "confidence": 0.8})
}

fn add(client: &mut Client, entity: &str, claim: &str, more: Value) -> Value {
    client
        .call("claim_add", with(fact(entity, claim), more))
        .unwrap()
}
