//! Claims that `verify_guard` proves.

use serde_json::{Value, json};

use crate::support::{BROKEN, Client, FIXED, GUARD, assert_mentions, run, sources, write};
use crate::{Memory, add, column, with};

fn request(test: &str, claim: &str) -> Value {
    with(
        sources(FIXED, BROKEN, test),
        json!({"claim": claim, "entity": "clamp"}),
    )
}

#[test]
fn only_a_kill_of_a_provable_claim_is_stored() {
    let memory = Memory::new();
    let client = &mut memory.serve();
    for (test, claim, why) in [
        ("assert clamp(1) == 1", "it is fixed", "DECORATIVE"),
        (GUARD, "it is 3x faster", "performance"),
        (
            GUARD,
            "Bananas are yellow. The endpoint is secure.",
            "security",
        ),
    ] {
        let report = client.call("verify_guard", request(test, claim)).unwrap();
        assert_eq!(report["memory"]["stored"], false);
        assert_mentions(&report["memory"]["reason"], why);
    }
    let alone = with(
        sources(FIXED, BROKEN, GUARD),
        json!({"claim": "it is fixed"}),
    );
    assert_mentions(client.call("verify_guard", alone).unwrap_err(), "entity");
    assert!(!memory.path().exists());

    let report = client
        .call("verify_guard", request(GUARD, "it is fixed"))
        .unwrap();
    let again = add(
        client,
        "clamp",
        "it is fixed",
        json!({"verification": {"digest": "made up"}}),
    );
    assert_eq!(again["id"], report["memory"]["claim"]["id"]);
    assert_eq!(
        (
            &again["verification"]["verdict"],
            &again["verification"]["digest"]
        ),
        (&json!("KILLED"), &report["digest"])
    );
    assert!(!memory.claims(&["export"]).stdout.contains("def clamp"));
}

#[test]
fn the_command_and_a_batch_store_claims_too() {
    let memory = Memory::new();
    let id = memory
        .claims(&["add", "clamp", "fact", "volatile", "0.1", "it is fixed"])
        .json()["id"]
        .clone();
    let file = |name, content: &str| write(memory.folder.path(), name, content);
    let mut command = memory.command(&["verify", "--claim", "it is fixed", "--entity", "clamp"]);
    command.args([
        "--fixed",
        &file("f.py", FIXED),
        "--broken",
        &file("b.py", BROKEN),
        "--test",
        &file("t.py", GUARD),
    ]);
    assert_mentions(run(&mut command).stdout, "The claim is stored as cl_");
    assert_eq!(
        column(
            &memory.claims(&["history", id.as_str().unwrap()]).json(),
            "change"
        ),
        ["added", "verified"]
    );
    let batch = file(
        "batch.jsonl",
        &request(GUARD, "negative input is fixed").to_string(),
    );
    assert_eq!(
        run(&mut memory.command(&["verify", "--batch", &batch])).json()["memory"]["stored"],
        true
    );
    assert_eq!(memory.all("volatility"), ["slow", "slow"]);
}

#[test]
fn a_locked_file_holds_up_no_verdict_and_no_reader() {
    let memory = Memory::new();
    let client = &mut memory.serve();
    let id = add(client, "a", "b", json!({}))["id"].clone();
    let other_writer = memory.sql();
    other_writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    let waiting = client.begin_call("claim_retract", json!({"id": id}));
    assert_eq!(client.verify(GUARD)["verdict"], "KILLED");
    assert_eq!(
        column(
            &client.call("claim_search", json!({"query": "b"})).unwrap(),
            "state"
        ),
        ["active"]
    );
    let report = client
        .call("verify_guard", request(GUARD, "it is fixed"))
        .unwrap();
    assert_eq!(report["verdict"], "KILLED");
    assert_mentions(&report["memory"]["reason"], "locked");
    drop(other_writer);
    assert_eq!(client.finish_call(waiting), Ok(json!({"ok": true})));
}

#[test]
fn a_snippet_cannot_read_the_file() {
    let memory = Memory::new();
    // With no gate, it is the kernel that refuses.
    let policy = write(
        memory.folder.path(),
        "policy.toml",
        "gate = { modules = [], builtins = [] }\nluck.most_rounds = 1\n",
    );
    let client = &mut Client::of(&mut memory.command(&["stdio", "--policy", &policy]));
    add(client, "a", "b", json!({}));
    for name in ["claims.db", "claims.db-wal"] {
        let test = format!("open({:?}, 'rb')", memory.folder.path().join(name));
        assert_mentions(&client.verify(&test)["reason"], "The sandbox denied");
    }
}
