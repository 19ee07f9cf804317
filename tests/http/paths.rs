//! A caller learns nothing of the server's files. The operator finds the details in the log.

use serde_json::json;

use super::support::http::{Reply, message};
use super::*;

#[track_caller]
fn assert_hides(reply: &Reply, path: &str) {
    assert!(!reply.body.contains(path), "{reply:?}");
}

#[test]
fn a_broken_claims_file_is_named_only_in_the_log() {
    let service = Service::open(&[]);
    let file = write(service.folder.path(), "claims.db", "not a database at all");
    let mut proof = sources(FIXED, BROKEN, GUARD);
    proof["claim"] = "negatives are fixed".into();
    proof["entity"] = "clamp".into();
    for request in [
        tool_call("claim_search", json!({"query": ""})),
        tool_call("verify_guard", proof),
        message("resources/read", json!({"uri": "claims://all"})),
    ] {
        let reply = service.post("", &request);
        assert_hides(&reply, service.folder.path().to_str().unwrap());
        reply.assert(200, "corrupt");
    }
    service.log_with(&file);
}

#[test]
fn a_missing_interpreter_is_named_only_in_the_log() {
    let service = Service::open(&["--python=/no/such/python"]);
    let reply = service.post("", &verify(GUARD));
    assert_hides(&reply, "/no/such");
    reply.assert(200, "log says why");
    let log = service.log_with("could not do a call");
    assert!(
        log.lines()
            .any(|line| line.contains("could not do a call") && line.contains("/no/such/python"))
    );
}

#[test]
fn a_result_has_labels_in_place_of_the_interpreters_folders() {
    let service = Service::open(&[]);
    let test = "import json, pytest\nassert 0, (json.__file__, pytest.__file__)";
    let reply = service.post("", &verify(test));
    assert_hides(&reply, "/lib/python");
    reply.assert(
        200,
        "'<stdlib>/json/__init__.py', '<site-packages>/pytest/__init__.py'",
    );
}
