//! The tools, the resource and the commands.

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::{assert_mentions, python, run, write};
use crate::{Memory, add, column, fact, with};

#[test]
fn asserting_again_confirms_and_every_change_is_kept() {
    let memory = Memory::new();
    let client = &mut memory.serve();
    let first =
        json!({"kind": "priority", "assertedRank": 1, "evidence": ["a"], "source": "minutes"});
    let first = add(client, "acme", "acme comes first", first);
    assert_eq!(
        (&first["id"], &first["previousState"]),
        (&json!("cl_ba799faf97824bea"), &Value::Null)
    );
    let id = json!({"id": first["id"]});
    assert_eq!(
        client.call("claim_retract", id.clone()),
        Ok(json!({"ok": true}))
    );
    let again = add(
        client,
        "acme",
        "acme comes first",
        json!({"kind": "priority", "evidence": ["b", "a"]}),
    );
    assert_eq!(
        [
            "previousState",
            "state",
            "assertedRank",
            "source",
            "evidenceJson"
        ]
        .map(|field| &again[field]),
        [
            &json!("retired"),
            &json!("active"),
            &json!(1),
            &json!("minutes"),
            &json!(r#"["a","b"]"#)
        ]
    );
    client
        .call("claim_confirm", with(id, json!({"confidence": 0.3})))
        .unwrap();

    let history = memory.claims(&["history", "cl_ba799faf97824bea"]).json();
    assert_eq!(
        column(&history, "change"),
        ["added", "retracted", "confirmed", "confirmed"]
    );
    assert_eq!(column(&history, "confidence"), [0.8, 0.8, 0.8, 0.3]);
    let all = client.request("resources/read", json!({"uri": "claims://all"}));
    let all = serde_json::from_str(all["result"]["contents"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(column(&all, "confidence"), [0.3]);
    assert_eq!(
        client.call("claim_confirm", json!({"id": "cl_0"})),
        Err("no claim cl_0".into())
    );
    assert_eq!(memory.claims(&["history", "cl_0"]).code, 2);
}

#[test]
fn identities_that_collide_get_their_own_ids() {
    let memory = Memory::new();
    let client = &mut memory.serve();
    let ids = [("a:fact:b", "c"), ("a", "b:fact:c"), ("a", "b:fact:c")]
        .map(|(entity, claim)| add(client, entity, claim, json!({})));
    assert!(ids[0]["id"] != ids[1]["id"] && ids[1]["id"] == ids[2]["id"]);
}

#[test]
fn the_tool_the_command_and_import_refuse_in_the_same_words() {
    let memory = Memory::new();
    let mut client = memory.serve();
    for mistake in [
        json!({"confidence": 80}),
        json!({"confidence": -0.1}),
        json!({"confidence": "NaN"}),
        json!({"volatility": "weekly"}),
        json!({"kind": "note"}),
        json!({"entity": " "}),
        json!({"claim": "é".repeat(10_001)}),
        json!({"assertedRank": 2.5, "kind": "priority"}),
        json!({"assertedRank": 0, "kind": "priority"}),
        json!({"assertedRank": 1}),
    ] {
        let claim = with(fact("a", "b"), mistake.clone());
        let message = client.call("claim_add", claim.clone()).unwrap_err();
        assert!(
            message.starts_with(mistake.as_object().unwrap().keys().next().unwrap()),
            "{message}"
        );
        let word = |field: &str| {
            claim[field]
                .as_str()
                .map_or_else(|| claim[field].to_string(), String::from)
        };
        let mut command = memory.command(&["claims", "add"]);
        command.args(["entity", "kind", "volatility", "confidence", "claim"].map(word));
        command.args(
            claim
                .get("assertedRank")
                .map(|rank| format!("--rank={rank}")),
        );
        for refused in [run(&mut command), memory.import(claim.to_string())] {
            assert_eq!(refused.code, 2);
            assert_mentions(refused.stderr, &message);
        }
    }
    assert_mentions(
        client
            .call("claim_search", json!({"query": "", "limit": 0}))
            .unwrap_err(),
        "limit",
    );
    assert_mentions(
        client
            .call("claims_decayed", json!({"minStaleness": 50}))
            .unwrap_err(),
        "minStaleness",
    );
    assert_mentions(
        client
            .call("claim_search", json!({"query": "", "state": "old"}))
            .unwrap_err(),
        "state",
    );
    assert!(!memory.path().exists());
}

#[test]
fn search_ignores_case_in_every_script() {
    let memory = Memory::new();
    let client = &mut memory.serve();
    add(
        client,
        "Ёлка",
        "ÉTÉ in der Straße, ΟΔΟΣ, İstanbul, 東京",
        json!({}),
    );
    add(client, "other", "ete", json!({}));
    for query in [
        "ёлка",
        "e\u{301}te\u{301}",
        "STRASSE",
        "οδοσ",
        "istanbul",
        "京",
    ] {
        assert_eq!(
            column(
                &client
                    .call("claim_search", json!({"query": query}))
                    .unwrap(),
                "entity"
            ),
            ["Ёлка"],
            "{query}"
        );
    }
}

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Default::default()
    })
}

#[test]
fn search_finds_what_reading_every_claim_would() {
    let memory = Memory::new();
    let client = std::cell::RefCell::new((memory.serve(), std::collections::BTreeSet::new()));
    let texts = (
        "[aB][ab%]{0,3}",
        "[aж][aAabЖ %_\"*\n\0]{0,40}",
        0..9_usize,
        1..40_usize,
    );
    let result = runner(150).run(&texts, |(entity, claim, start, length)| {
        let (client, known) = &mut *client.borrow_mut();
        add(client, &entity, &claim, json!({}));
        let query: String = format!("{entity}\n{claim}")
            .chars()
            .skip(start)
            .take(length)
            .collect();
        known.insert((entity, claim));
        let matches = |(entity, claim): &&(String, String)| {
            let holds = |part: &str| {
                [entity, claim]
                    .iter()
                    .any(|it| it.to_lowercase().contains(&part.to_lowercase()))
            };
            holds(&query) || (!query.trim().is_empty() && query.split_whitespace().all(holds))
        };
        let wanted: Vec<_> = known.iter().filter(matches).map(|it| json!(it.1)).collect();
        let mut found = |limit: Value| {
            let search = json!({"query": query, "limit": limit, "whole": true});
            column(&client.call("claim_search", search).unwrap(), "claim")
        };
        prop_assert_eq!(&found(Value::Null), &wanted);
        let sorted = |mut claims: Vec<Value>| {
            claims.sort_by_key(Value::to_string);
            claims
        };
        prop_assert_eq!(sorted(found(999.into())), sorted(wanted));
        Ok(())
    });
    result.unwrap();
}

#[test]
fn stale_claims_come_stalest_first_and_in_pages() {
    let memory = Memory::new();
    let ages = [
        ("stable", 400),
        ("slow", 29),
        ("slow", 90),
        ("volatile", 14),
        ("stable", 300),
        ("volatile", -5),
    ];
    let lines = ages.map(|(volatility, days)| {
        let at = Timestamp::now() - SignedDuration::from_hours(24 * days);
        with(
            fact("a", &days.to_string()),
            json!({"volatility": volatility, "createdAt": at}),
        )
        .to_string()
    });
    memory.import(lines.join("\n"));
    let mut client = memory.serve();
    let days = |list: &Value| column(&column(list, "claim").into(), "claim");
    assert_eq!(
        days(&client.call("claims_decayed", json!({})).unwrap()),
        ["90", "14", "400"]
    );
    assert_eq!(
        days(&memory.claims(&["stale", "0"]).json()),
        ["90", "14", "400", "29", "300", "-5"]
    );
    let mut page = |offset| {
        let call = json!({"name": "claims_decayed", "arguments": {"limit": 2, "offset": offset}});
        client.request("tools/call", call)["result"].clone()
    };
    let (first, last) = (page(0), page(1));
    assert_mentions(&first["content"][1]["text"], "offset 2");
    assert_eq!(days(&last["structuredContent"]["items"]), ["14", "400"]);
    assert!(last["content"][1].is_null());
}

#[test]
fn conflicts_come_and_go_with_their_claims() {
    let memory = Memory::new();
    let client = &mut memory.serve();
    let rank = |rank| json!({"kind": "priority", "assertedRank": rank});
    add(client, "a", "first", rank(1));
    let rival = add(client, "b", "first", rank(1));
    assert_eq!(
        column(&rival["conflicts"], "detail"),
        ["b and a both claim rank 1"]
    );
    add(client, "B", "second", rank(2));
    for status in ["on track", "On track.", "late"] {
        add(client, "launch", status, json!({"kind": "status"}));
    }
    add(client, "api", "uses Redis", json!({}));
    add(client, "api", "does not use Redis", json!({}));
    let mut signal: Value = (0..9)
        .map(|n| (n.to_string(), json!([1, 1, 1, 1])))
        .collect();
    signal["a"] = json!([4, 1, 4, 5]);
    let observed = json!({"signals": [signal], "validPeriods": [true, false, true, true]});
    let file = write(
        memory.folder.path(),
        "observed.json",
        format!("\u{FEFF}{observed:#}\r\n"),
    );
    let all = memory
        .claims(&["contradictions", "--observed", &file])
        .json();
    let wanted = [
        ("rank-drop", 1),
        ("negation", 2),
        ("duplicate-rank", 2),
        ("rank-conflict", 2),
        ("status-conflict", 3),
    ];
    assert_eq!(
        column(&all, "kind"),
        wanted.map(|(kind, rows)| vec![kind; rows]).concat()
    );
    assert_eq!(all[0]["severity"], 0.8);
    for offset in 0..10 {
        let page = client.call(
            "claims_contradictions",
            json!({"observed": observed, "limit": 1, "offset": offset}),
        );
        assert_eq!(page.unwrap(), json!([all[offset]]));
    }
    client
        .call("claim_retract", json!({"id": rival["id"]}))
        .unwrap();
    let severities = column(
        &client.call("claims_contradictions", json!({})).unwrap(),
        "severity",
    );
    assert_eq!(severities, [0.7, 0.7, 0.5, 0.5, 0.5]);
}

#[test]
fn a_terminal_gets_a_table_in_which_text_stays_text() {
    let memory = Memory::new();
    assert_eq!(
        memory
            .claims(&[
                "add",
                "東京",
                "fact",
                "slow",
                "1",
                "wipes\x1b[2J",
                "it\nall"
            ])
            .json()["source"],
        "cli"
    );
    let on_terminal = "import pty, sys; pty.spawn(sys.argv[1:])";
    let mut command = std::process::Command::new(python());
    command
        .args([
            "-c",
            on_terminal,
            env!("CARGO_BIN_EXE_claimcheck"),
            "claims",
            "list",
            "--db",
        ])
        .arg(memory.path());
    let table = run(&mut command).stdout;
    assert_mentions(&table, "ENTITY  KIND  STATE   DECAYED  STALENESS  CLAIM");
    assert_mentions(
        &table,
        r"東京    fact  active  1.00     0.00       wipes\u{1b}[2J it all",
    );
}

#[test]
fn the_python_sdk_accepts_every_result() {
    let memory = Memory::from_sample("format1.db");
    let mut command = std::process::Command::new(python());
    command
        .arg(crate::in_checkout("tests/claims/python_sdk.py"))
        .arg(env!("CARGO_BIN_EXE_claimcheck"));
    let finished = run(command
        .arg(memory.path())
        .env("CLAIMCHECK_PYTHON", python()));
    assert_eq!(finished.code, 0, "{}", finished.stderr);
}

#[test]
fn the_command_keeps_a_source_that_it_is_not_given() {
    let (memory, add) = (
        Memory::new(),
        ["add", "a", "fact", "slow", "1", "b", "--source", "minutes"],
    );
    memory.claims(&add);
    assert_eq!(memory.claims(&add[..6]).json()["source"], "minutes");
}
