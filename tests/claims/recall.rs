//! What makes a recalled claim fit for a conversation: its rank, its size, its conflicts and its project.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::project::{GUARD_TEST, Project};
use crate::support::{Client, FIXED, assert_mentions, in_checkout, python, run};
use crate::{Memory, add, column, fact, with};

fn reply(client: &mut Client, tool: &str, arguments: Value) -> Value {
    client.request("tools/call", json!({"name": tool, "arguments": arguments}))["result"].clone()
}

fn manual(page: &str) -> String {
    std::fs::read_to_string(in_checkout("docs").join(page)).unwrap()
}

/// What a shell shows for `line`, on a terminal.
fn on_terminal(memory: &Memory, folder: &Path, line: &str) -> String {
    let mut command = std::process::Command::new(python());
    command
        .args([
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:])",
            env!("CARGO_BIN_EXE_claimcheck"),
        ])
        .args(shlex::split(line).unwrap())
        .envs([("CLAIMS_MCP_DB", memory.path()), ("NO_COLOR", "1".into())]);
    run(command.current_dir(folder)).stdout.replace('\r', "")
}

#[test]
fn the_manuals_samples_are_what_the_commands_print() {
    let (memory, project, page) = (Memory::new(), fixed_project("one"), manual("claims.md"));
    let blocks = page.split("```console\n").skip(1);
    let blocks = Vec::from_iter(blocks.map(|it| it.split_once("```").unwrap().0));
    let check = |block: &str| {
        for step in block.split("$ claimcheck ").skip(1) {
            let (line, shown) = step.split_once('\n').unwrap();
            assert_eq!(on_terminal(&memory, &project.top, line), shown);
        }
    };
    check(blocks[0]);

    let claim = ["--entity=fee", "--claim=free shipping from 50 is fixed"];
    run(project
        .command(&["pr", "--budget=0"])
        .args(claim)
        .env("CLAIMS_MCP_DB", memory.path()));
    project.write(&[("lib.py", "")]);
    let (top, commit) = (
        project.top.canonicalize().unwrap(),
        project.git(&["rev-parse", "HEAD"]),
    );
    check(
        &blocks[1]
            .replace("/home/ada/shop", top.to_str().unwrap())
            .replace("c0abe4386a", &commit[..10]),
    );
}

#[test]
fn with_a_limit_the_best_come_first() {
    let memory = Memory::new();
    let best_first = [
        ("Redis cache", "is shared", json!({})),
        ("d", "has a Redis cache", json!({"confidence": 1})),
        ("c", "keeps its Redis cache", json!({"confidence": 0.3})),
        ("b", "the cache uses Redis", json!({})),
        ("cache", "uses Redis", json!({"confidence": 0.5})),
        ("a", "predis caches", json!({})),
        ("a", "had a Redis cache", json!({"state": "retired"})),
    ];
    let claims = best_first
        .iter()
        .map(|(entity, claim, more)| with(fact(entity, claim), more.clone()));
    let lines = claims
        .chain([fact("a", "uses Redis")])
        .map(|it| it.to_string());
    memory.import(Vec::from_iter(lines).join("\n"));
    let found = memory
        .claims(&["search", "redis", "cache", "--limit", "9"])
        .json();
    assert_eq!(column(&found, "claim"), best_first.map(|it| it.1));
    let unranked = memory.claims(&["search", "redis cache"]).json();
    let as_a_question = memory.claims(&["search", "redis, cache?"]).json();
    assert_eq!(column(&as_a_question, "id"), column(&unranked, "id"));
    assert_eq!(
        column(&unranked, "entity"),
        ["Redis cache", "a", "a", "b", "c", "cache", "d"]
    );
}

#[test]
fn following_the_offsets_gives_every_claim_once_in_replies_that_fit() {
    let memory = Memory::new();
    let line = |n: usize| {
        let claim = fact(
            ["a b", "x", "b"][n % 3],
            &format!("{} {n}", ["a b", "a"][n % 2]),
        );
        with(claim, json!({"confidence": n % 7 / 6})).to_string()
    };
    memory.import(Vec::from_iter((0..540).map(line)).join("\n"));
    let client = &mut memory.serve();
    for search in [
        json!({"query": "a b"}),
        json!({"query": "a b", "limit": 500}),
    ] {
        let whole = client.call("claim_search", with(search.clone(), json!({"whole": true})));
        let (mut paged, mut offset) = (Vec::new(), json!(0));
        while !offset.is_null() {
            let page = reply(
                client,
                "claim_search",
                with(search.clone(), json!({"offset": offset})),
            );
            assert!(page["content"][0]["text"].as_str().unwrap().len() <= 20_000);
            paged.extend(column(&page["structuredContent"]["items"], "id"));
            offset = page["structuredContent"]["nextOffset"].clone();
            if !offset.is_null() {
                assert_mentions(&page["content"][1]["text"], &format!("offset {offset}"));
            }
        }
        assert_eq!((paged.len(), paged), (450, column(&whole.unwrap(), "id")));
    }
    assert_eq!(memory.all("id").len(), 540);
}

#[test]
fn a_short_word_is_found_in_old_claims_as_in_the_latest() {
    let memory = Memory::new();
    let line = |n: usize| match n {
        ..120 => fact("early item", &format!("{n}q")).to_string(),
        _ => fact("item", &n.to_string()).to_string(),
    };
    memory.import(Vec::from_iter((0..2_100).map(line)).join("\n"));
    let latest_first = Vec::from_iter((0..120).rev().map(|n| format!("{n}q")));
    // Alone, beside a common word, and beside a rare one.
    for query in ["q", "q item", "q early"] {
        let found = memory.claims(&["search", query, "--limit=150"]).json();
        assert_eq!(column(&found, "claim"), latest_first, "{query}");
        let unranked = memory.claims(&["search", query]).json();
        assert_eq!(column(&unranked, "claim").len(), 120, "{query}");
    }
}

#[test]
fn a_long_claim_is_shortened_in_a_reply_but_not_in_the_file() {
    let memory = Memory::new();
    let client = &mut memory.serve();
    let evidence = Vec::from_iter((0..900).map(|n| format!("{n:0100}")));
    let added = add(client, "a", "b", json!({"evidence": evidence}));
    assert_mentions(&added["shortened"], "`evidenceJson` is cut");
    let cut = reply(client, "claim_search", json!({"query": "a"}));
    assert!(cut["content"][0]["text"].as_str().unwrap().len() <= 20_000);
    assert_mentions(&cut["content"][1]["text"], "`whole: true`");
    let whole = client.call("claim_search", json!({"query": "a", "whole": true}));
    assert_eq!(
        whole.unwrap()[0]["evidenceJson"],
        json!(evidence).to_string()
    );
    let wrong = client.call("claim_search", json!({"query": "a", "whole": "yes"}));
    assert_mentions(wrong.unwrap_err(), "whole must be true or false");
}

#[test]
fn each_row_says_whether_it_is_in_conflict() {
    let memory = Memory::new();
    let client = &mut memory.serve();
    add(client, "api", "is fast", json!({}));
    add(client, "api", "uses Redis", json!({}));
    let denial = add(client, "api", "does not use Redis", json!({}));
    assert_eq!(memory.all("inConflict"), [true, false, true]);
    client
        .call("claim_retract", json!({"id": denial["id"]}))
        .unwrap();
    assert_eq!(memory.all("inConflict"), [false; 3]);
}

/// A project of its own, whose first commit is like no other's.
fn fixed_project(name: &str) -> Project {
    let project = Project::with_fix(&[("NAME", name)]);
    project.write(&[("tests/test_new.py", GUARD_TEST)]);
    project
}

fn prove(memory: &Memory, project: &Project, claim: &str) -> Value {
    let mut pr = project.command(&[
        "pr",
        "--json",
        "--budget=0",
        "--entity=clamp",
        "--claim",
        claim,
    ]);
    run(pr.env("CLAIMS_MCP_DB", memory.path())).json()["memory"]["claim"].clone()
}

fn claims_in(memory: &Memory, folder: &Path, arguments: &[&str]) -> Value {
    run(memory
        .command(&["claims"])
        .args(arguments)
        .current_dir(folder))
    .json()
}

#[test]
fn the_same_words_in_two_projects_are_two_claims() {
    let (memory, one, other) = (Memory::new(), fixed_project("one"), fixed_project("other"));
    let first = prove(&memory, &one, "it raises an error");
    assert_eq!(first["project"], json!(one.top.canonicalize().unwrap()));
    assert_eq!(first["commit"], one.git(&["rev-parse", "HEAD"]).trim());
    let denial = prove(&memory, &other, "it does not raise an error");
    assert_eq!(
        (&denial["conflicts"], &denial["inConflict"]),
        (&json!([]), &json!(false))
    );
    assert_eq!(memory.claims(&["contradictions"]).json(), json!([]));

    let second = prove(&memory, &other, "it raises an error");
    assert_eq!(second["entity"], "clamp (repository)");
    assert_eq!(
        prove(&memory, &other, "it raises an error")["id"],
        second["id"]
    );
    let kept_to = |folder: &Path| {
        column(
            &claims_in(
                &memory,
                folder,
                &["search", "clamp raises", "--project", "."],
            ),
            "id",
        )
    };
    assert_eq!(kept_to(&one.top.join("tests")), [first["id"].clone()]);
    assert_eq!(kept_to(&other.top), [second["id"].clone()]);
    assert_eq!(memory.claims(&["list", "--project", "no/such"]).code, 2);

    // A claim with no project may be about either.
    let declared = memory.claims(&[
        "add",
        "clamp",
        "fact",
        "slow",
        "1",
        "it never raises an error",
    ]);
    assert_eq!(
        column(&declared.json()["conflicts"], "otherClaimId"),
        [first["id"].clone()]
    );
}

#[test]
fn a_claim_shows_in_its_project_that_its_code_has_changed() {
    let (memory, project) = (Memory::new(), fixed_project("one"));
    prove(&memory, &project, "negatives are fixed");
    let has_changed = |memory: &Memory, folder: &Path| {
        claims_in(memory, folder, &["list"])[0]["codeChanged"].clone()
    };
    let respaced = format!("# Clamps.\n\n{}", FIXED.replace("n < 0", "n<0"));
    project
        .write(&[("lib.py", &respaced), ("other.py", "x = 1")])
        .commit("Fix it");
    assert_eq!(has_changed(&memory, &project.top), false);
    assert_eq!(has_changed(&memory, memory.folder.path()), Value::Null);

    project.write(&[("lib.py", &FIXED.replace("return n", "return +n"))]);
    let search = json!({"query": "", "project": project.top});
    assert_eq!(
        memory.serve().call("claim_search", search).unwrap()[0]["codeChanged"],
        true
    );
    let stale = claims_in(&memory, &project.top, &["stale", "0"]);
    assert_eq!(stale[0]["claim"]["codeChanged"], true);

    // An export carries all of this, and a clone is the same project.
    let (copy, clone) = (Memory::new(), project.home.path().join("clone"));
    copy.import(memory.claims(&["export"]).stdout);
    project.git(&["clone", ".", clone.to_str().unwrap()]);
    assert_eq!(has_changed(&copy, &clone), false);

    project.write(&[("lib.py", &format!("LIMIT = 0\n{FIXED}"))]);
    assert_eq!(has_changed(&memory, &project.top), true);
    assert_eq!(
        column(&claims_in(&memory, &project.top, &["recheck"]), "state"),
        ["active"]
    );
    assert_eq!(has_changed(&memory, &project.top), false);
}

#[test]
fn a_claim_that_the_first_release_proved_names_its_project() {
    let (memory, project) = (Memory::new(), fixed_project("one"));
    let proved = prove(&memory, &project, "negatives are fixed");
    let as_it_was = "UPDATE proofs SET verification = json_remove(verification, '$.origin')";
    memory.sql().execute_batch(as_it_was).unwrap();
    let old = &claims_in(&memory, &project.top, &["list", "--project", "."])[0];
    assert_eq!(old["project"], proved["project"]);
    assert_eq!(
        (&old["commit"], &old["codeChanged"]),
        (&Value::Null, &Value::Null)
    );
}
