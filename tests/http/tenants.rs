//! Each identity's own claims.

use serde_json::{Value, json};

use super::support::http::{Reply, message};
use super::support::{assert_mentions, run};
use super::*;

pub fn add(service: &Service, token: &str, claim: &str) -> Reply {
    let claim = json!({"claim": claim, "entity": "it", "kind": "fact", "volatility": "slow", "confidence": 1});
    service.post(&bearer(token), &tool_call("claim_add", claim))
}

/// What `claims://all` holds, which a search must agree with.
pub fn claims(service: &Service, token: &str) -> Vec<String> {
    let all = service
        .post(
            &bearer(token),
            &message("resources/read", json!({"uri": "claims://all"})),
        )
        .json();
    let all: Value =
        serde_json::from_str(all["result"]["contents"][0]["text"].as_str().unwrap()).unwrap();
    let found = service
        .post(
            &bearer(token),
            &tool_call("claim_search", json!({"query": "", "whole": true})),
        )
        .answer();
    let texts = |list: &Value| {
        list.as_array()
            .unwrap()
            .iter()
            .map(|it| it["claim"].as_str().unwrap().into())
            .collect()
    };
    let texts: [Vec<String>; 2] = [&all, &found["items"]].map(texts);
    assert_eq!(texts[0], texts[1]);
    texts[0].clone()
}

fn proving(claim: &str) -> String {
    let request = json!({"fixed_code": FIXED, "broken_code": BROKEN, "test_code": GUARD, "claim": claim, "entity": "clamp"});
    tool_call("verify_guard", request)
}

#[test]
fn no_identity_sees_or_changes_anothers_claims() {
    let service = Service::shared(&[]);
    let id = add(&service, "first", "one").answer()["id"].clone();
    add(&service, OPERATOR, "mine").answer();
    service
        .post(&bearer("second"), &proving("clamp is fixed"))
        .answer();
    service
        .post(
            &bearer("third"),
            &tool_call("claim_retract", json!({"id": id})),
        )
        .assert(200, "no claim");
    assert_eq!(claims(&service, "first"), ["one"]);
    assert_eq!(claims(&service, "second"), ["clamp is fixed"]);
    assert_eq!(claims(&service, "third"), [""; 0]);
    assert_eq!(claims(&service, OPERATOR), ["mine"]);

    // These paths are stored data: a later release must find the same files.
    for (file, claim) in [
        ("claims.db", "mine"),
        ("claims.db.tenants/token-first.db", "one"),
    ] {
        let listed =
            run(claimcheck(&["claims", "list", "--json", "--db"])
                .arg(service.folder.path().join(file)));
        assert_mentions(listed.stdout, &format!("\"{claim}\""));
    }
}

#[test]
fn many_tenants_keep_their_claims_and_few_files_open() {
    let (folder, names) = (
        tempfile::tempdir().unwrap(),
        (0..90).map(|number| format!("t{number}")),
    );
    let tokens = write(
        folder.path(),
        "tokens",
        names
            .clone()
            .map(|name| token_line(&name, &name))
            .collect::<String>(),
    );
    let service = Service::start(folder, &mut command(&["--tokens", &tokens]));
    names
        .clone()
        .for_each(|name| drop(add(&service, &name, &name).answer()));
    names.for_each(|name| assert_eq!(claims(&service, &name), [name]));
    eventually("files close", || {
        std::fs::read_dir(format!("/proc/{}/fd", service.process.id()))
            .unwrap()
            .count()
            < 250
    });
}

#[test]
fn a_full_file_takes_no_more_but_can_be_read() {
    let service = Service::shared(&["--max-claims-mib=1"]);
    let stored = (0..2000).take_while(|number| {
        !add(
            &service,
            "first",
            &format!("{number} {}", "word ".repeat(390)),
        )
        .body
        .contains("limit of 1 MiB")
    });
    let stored = stored.count();
    assert!((1..2000).contains(&stored));
    assert_eq!(claims(&service, "first").len(), stored);
    let report = service
        .post(&bearer("first"), &proving("clamp is fixed"))
        .answer();
    assert_eq!(
        (&report["verdict"], &report["memory"]["stored"]),
        (&json!("KILLED"), &json!(false))
    );
    add(&service, "second", "room for this").answer();
}

#[test]
fn without_claims_the_memory_is_hidden_and_nothing_is_written() {
    let service = Service::start(
        tempfile::tempdir().unwrap(),
        command(&[]).env("CLAIMCHECK_NO_CLAIMS", "1"),
    );
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "", "version": ""}});
    for (method, params) in [
        ("initialize", hello),
        ("tools/list", json!({})),
        ("resources/list", json!({})),
    ] {
        let reply = service.post("", &message(method, params));
        assert!(reply.json()["result"].is_object());
        assert!(
            !reply.body.contains("claim_add") && !reply.body.contains("claims://"),
            "{reply:?}"
        );
    }
    assert_mentions(add(&service, "", "one").body, "no tool named");
    assert_mentions(
        service
            .post(
                "",
                &message("resources/read", json!({"uri": "claims://all"})),
            )
            .body,
        "no resource",
    );
    let report = service.post("", &proving("clamp is fixed")).answer();
    assert_mentions(&report["memory"]["reason"], "keeps no claims");
    assert_eq!(
        (
            &report["verdict"],
            service.folder.path().read_dir().unwrap().count()
        ),
        (&json!("KILLED"), 0)
    );
}
