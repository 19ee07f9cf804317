//! `verify_changes`, and claims that are proved again.

use serde_json::{Value, json};

use crate::support::project::*;
use crate::support::*;

#[test]
fn a_proved_fix_follows_the_project() {
    let project = Project::with_fix(&[]);
    let proved = project
        .write(&[("tests/test_new.py", GUARD_TEST)])
        .pr(&["--claim", "negatives are fixed", "--entity", "clamp"])
        .json();
    assert_eq!(
        proved["memory"]["claim"]["verification"]["verdict"],
        "KILLED"
    );
    project.commit("Fix it");
    let moved = format!("import math\n\n\n{FIXED}");
    let steps = [
        ("lib.py", &*moved, 0, "active", "fails"),
        ("lib.py", BROKEN, 1, "contradicted", "The bug may be back"),
        (
            "lib.py",
            "def clamp(n):\n    return max(n, 0)\n",
            1,
            "stale",
            "no longer applies",
        ),
        ("lib.py", FIXED, 0, "active", "fails"),
        (
            "tests/conftest.py",
            "1 / 0",
            3,
            "active",
            "ZeroDivisionError",
        ),
        ("tests/conftest.py", "", 0, "active", "fails"),
        (
            "tests/test_new.py",
            "def test_negative(): assert True",
            1,
            "stale",
            "no longer notice",
        ),
        ("tests/test_new.py", "", 1, "stale", "gone"),
    ];
    for (file, text, code, state, why) in steps {
        let finished = project
            .write(&[(file, text)])
            .check(&mut project.command(&["claims", "recheck"]));
        assert_mentions(&finished.stdout, why);
        assert_eq!(
            (
                finished.code,
                &run(&mut project.command(&["claims", "list"])).json()[0]["state"]
            ),
            (code, &json!(state)),
            "{why}"
        );
    }
    let other = Project::new(&[("other.py", "")]);
    assert_eq!(
        run(project
            .command(&["claims", "recheck"])
            .current_dir(&other.top))
        .json(),
        json!([])
    );
    run(&mut project.command(&[
        "claims",
        "retract",
        proved["memory"]["claim"]["id"].as_str().unwrap(),
    ]));
    assert_eq!(
        run(&mut project.command(&["claims", "recheck"])).json(),
        json!([])
    );
}

#[test]
fn an_assistant_checks_its_own_work_with_progress() {
    let project = Project::with_fix(&[]);
    let mut client = Client::of(
        &mut project
            .write(&[("tests/test_new.py", GUARD_TEST)])
            .command(&["stdio"]),
    );
    let arguments = json!({"claim": "negatives are fixed", "entity": "clamp"});
    let call = client.send(
        "tools/call",
        json!({"name": "verify_changes", "arguments": arguments, "_meta": {"progressToken": 1}}),
    );
    assert_eq!(client.receive()["method"], "notifications/progress");
    let report = client.finish_call(call).unwrap();
    assert_eq!(
        (&report["verdict"], &report["memory"]["stored"]),
        (&json!("KILLED"), &json!(true))
    );
    project.write(&[("lib.py", BROKEN)]);
    assert_eq!(
        client.call("claims_recheck", json!({})).unwrap()[0]["state"],
        "contradicted"
    );
}

#[test]
fn the_tool_works_only_beneath_the_clients_roots() {
    let (project, elsewhere) = (Project::with_fix(&[]), Project::with_fix(&[]));
    std::os::unix::fs::symlink(&elsewhere.top, project.top.join("link")).unwrap();
    let mut client = Client::of(&mut project.command(&["stdio"]));
    for path in [elsewhere.top.to_str().unwrap(), "link", ".."] {
        assert_mentions(
            client
                .call("verify_changes", json!({"path": path}))
                .unwrap_err(),
            "not beneath",
        );
    }
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"roots": {}}, "clientInfo": {"name": "test", "version": "1"}});
    client.request("initialize", hello);
    let call = client.begin_call("verify_changes", json!({"path": elsewhere.top}));
    let question = client.receive();
    let uri = format!("file://{}", elsewhere.top.display()).replace("repository", "%72epository");
    client.send_line(
        json!({"jsonrpc": "2.0", "id": question["id"], "result": {"roots": [{"uri": uri}]}})
            .to_string(),
    );
    assert_eq!(client.finish_call(call).unwrap()["verdict"], Value::Null);
}
