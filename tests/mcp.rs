//! The MCP server, as its clients see it.

mod support;

use std::process::Command;

use serde_json::{Value, json};
use support::http::{HttpServer, node};
use support::project::{GUARD_TEST, Project};
use support::*;

const VERSIONS: [&str; 4] = ["2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"];

/// Runs an SDK's script over both transports, and checks the protocol version that it agreed on.
fn through_sdk(script: impl Fn() -> Command) {
    let settings = [
        ("CLAIMCHECK_TOKEN", "a-token-for-the-sdks".into()),
        ("CLAIMCHECK_PYTHON", python()),
    ];
    let server = HttpServer::of(claimcheck(&["streamable-http"]).envs(settings.clone()));
    for target in [env!("CARGO_BIN_EXE_claimcheck"), &server.url()] {
        for version in VERSIONS {
            let finished = run(script().args([version, target]).envs(settings.clone()));
            assert_eq!(
                (finished.code, finished.stdout.trim()),
                (0, version),
                "{target}: {}",
                finished.stderr
            );
        }
    }
}

#[test]
fn the_python_sdk() {
    through_sdk(|| {
        let mut command = Command::new(python());
        command.arg(in_checkout("tests/clients/python_sdk.py"));
        command
    });
}

#[test]
fn the_typescript_sdk() {
    through_sdk(|| node("typescript_sdk.js"));
}

#[test]
fn schemas_are_plain_and_annotations_are_complete() {
    fn check(schema: &Value) {
        assert!(schema["type"].is_string(), "{schema}");
        assert!(
            ["$ref", "anyOf", "oneOf", "format"]
                .iter()
                .all(|key| schema.get(key).is_none()),
            "{schema}"
        );
        let properties = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|it| it.values());
        properties
            .chain(schema.get("items"))
            .chain(
                schema
                    .get("additionalProperties")
                    .filter(|it| **it != false),
            )
            .for_each(check);
    }
    for tool in Client::start().request("tools/list", json!({}))["result"]["tools"]
        .as_array()
        .unwrap()
    {
        check(&tool["inputSchema"]);
        assert_eq!(tool["outputSchema"]["type"], "object");
        for hint in [
            "readOnlyHint",
            "destructiveHint",
            "idempotentHint",
            "openWorldHint",
        ] {
            assert!(tool["annotations"][hint].is_boolean(), "{tool}");
        }
    }
}

#[test]
fn the_list_of_tools_is_short_and_names_nested_fields() {
    let list = Client::start().request("tools/list", json!({}));
    let tools = &list["result"]["tools"];
    let length = tools.to_string().len();
    assert!(
        length < 16_600,
        "every conversation would pay for {length} characters"
    );
    let fields = &tools[0]["outputSchema"]["properties"];
    assert_eq!(fields["findings"]["type"], "array");
    assert!(fields["findings"]["items"]["properties"]["message"].is_object());
    assert!(fields["memory"]["properties"]["claim"]["properties"]["codeChanged"].is_object());
}

#[test]
fn the_instructions_lead_with_the_best_tool_and_name_only_those_on_offer() {
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let offer = |set| {
        let mut client = Client::of(&mut claimcheck(&["stdio", "--tools", set]));
        let tools = client.request("tools/list", json!({}))["result"]["tools"].clone();
        let names = tools
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap().to_owned());
        let resources = client.request("resources/list", json!({}))["result"]["resources"].clone();
        let instructions =
            client.request("initialize", hello.clone())["result"]["instructions"].to_string();
        let names = Vec::from_iter(names);
        for word in instructions
            .split([' ', ',', '.', ';'])
            .filter(|it| it.contains('_'))
        {
            assert!(names.iter().any(|it| it == word), "{word} with {set}");
        }
        (names, resources.as_array().unwrap().len(), instructions)
    };
    let (checks, memory, all) = (offer("checks"), offer("memory"), offer("all"));
    assert_eq!(
        (checks.0.len(), checks.1, memory.0.len(), memory.1),
        (5, 0, 7, 1)
    );
    assert!(memory.0.iter().all(|name| name.starts_with("claim")));
    assert_eq!([checks.0, memory.0].concat(), all.0);
    assert!(all.2.starts_with("\"Call verify_changes"), "{}", all.2);

    let server = HttpServer::of(&mut claimcheck(&["streamable-http", "--tools", "checks"]));
    let said = server
        .post("", &support::http::message("initialize", hello))
        .body;
    assert!(
        said.contains("verify_guard")
            && !said.contains("verify_changes")
            && !said.contains("claim_add"),
        "{said}"
    );
    let nothing = run(&mut claimcheck(&[
        "streamable-http",
        "--tools",
        "memory",
        "--no-claims",
    ]));
    assert_eq!(nothing.code, 2);
}

#[test]
fn broken_messages_get_an_error_and_the_server_goes_on() {
    let mut client = Client::start();
    let start = r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":"#;
    let cases = [
        (b"not json".to_vec(), -32700, Value::Null, "not valid JSON"),
        (
            b"[1]".to_vec(),
            -32600,
            Value::Null,
            "not a JSON-RPC message",
        ),
        (
            [start.as_bytes(), b"{\"name\":\"\xff\"}}"].concat(),
            -32700,
            json!(7),
            "unicode",
        ),
        (
            format!("{start}{}", "[".repeat(9999)).into(),
            -32700,
            json!(7),
            "recursion",
        ),
        (
            format!("{start}\"{}\"}}", "x".repeat(17 << 20)).into(),
            -32600,
            json!(7),
            "16 MiB",
        ),
    ];
    for (line, code, id, cause) in cases {
        client.send_line(line);
        let reply = client.receive();
        assert_eq!(
            (&reply["error"]["code"], &reply["id"]),
            (&json!(code), &id),
            "{reply}"
        );
        assert_mentions(&reply["error"]["message"], cause);
    }
    assert_mentions(
        client.request("tools/call", json!({"name": "verify"})),
        "verify_guard",
    );
    assert_mentions(
        client
            .call("verify_guard", json!({"fixed_code": "", "broken_code": ""}))
            .unwrap_err(),
        "test_code",
    );
    assert_mentions(
        client
            .call("verify_guard", json!({"fixed_code": 1}))
            .unwrap_err(),
        "fixed_code",
    );
    assert_eq!(client.verify(GUARD)["verdict"], "KILLED");
}

#[test]
fn without_python_the_server_starts_and_says_so() {
    let mut client = Client::of(claimcheck(&["stdio"]).env("CLAIMCHECK_PYTHON", "/no/such/python"));
    assert!(client.request("tools/list", json!({}))["result"]["tools"].is_array());
    assert_mentions(
        client
            .call("verify_guard", sources(FIXED, BROKEN, GUARD))
            .unwrap_err(),
        "/no/such/python",
    );
    assert_eq!(
        client
            .call("check_claim_shape", json!({"claim": "it is fixed"}))
            .unwrap()["shape"],
        "fix"
    );
}

#[test]
fn an_endless_call_does_not_hold_up_another() {
    let mut client = Client::start();
    client.begin_call("verify_guard", sources(FIXED, BROKEN, "while True: pass"));
    let quick = client.begin_call("verify_guard", sources(FIXED, BROKEN, GUARD));
    assert_eq!(client.receive()["id"], quick);
}

#[test]
fn a_signal_to_stop_is_no_error() {
    let mut client = Client::of(claimcheck(&["stdio"]).stderr(std::process::Stdio::piped()));
    signal(client.process.id() as i32, nix::sys::signal::SIGTERM);
    assert_eq!(
        std::io::read_to_string(client.process.stderr.take().unwrap()).unwrap(),
        ""
    );
    assert_eq!(client.close().code(), Some(0));
}

fn client_with_batches() -> Client {
    let mut client = Client::start();
    let about = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": about});
    client.request("initialize", hello);
    client
}

fn ping(id: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "ping"})
}

fn verify_request(id: &str, test: &str) -> Value {
    let params = json!({"name": "verify_guard", "arguments": sources(FIXED, BROKEN, test)});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

/// Each reply's id and error code, in order of id.
fn gist(replies: &Value) -> Value {
    let replies = replies.as_array().unwrap_or_else(|| panic!("{replies}"));
    let mut gist: Vec<_> = replies
        .iter()
        .map(|reply| json!([reply["id"], reply["error"]["code"]]))
        .collect();
    gist.sort_by_key(Value::to_string);
    gist.into()
}

#[test]
fn a_batch_gets_one_array_of_replies_on_both_transports() {
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let unknown = json!({"jsonrpc": "2.0", "id": "c", "method": "nothing"});
    let batch = json!([
        verify_request("a", GUARD),
        notification,
        ping("b"),
        ping("b"),
        unknown,
        1
    ])
    .to_string();
    let silent = json!([notification]).to_string();

    let mut client = client_with_batches();
    client.send_line(&silent);
    client.send_line(&batch);
    let server = HttpServer::of(&mut claimcheck(&["streamable-http", "--no-claims"]));
    for replies in [client.receive(), server.post("", &batch).json()] {
        assert_eq!(
            gist(&replies),
            json!([
                ["a", null],
                ["b", -32600],
                ["b", null],
                ["c", -32601],
                [null, -32600]
            ])
        );
        assert_mentions(replies, "KILLED");
    }

    client.send_line("[]");
    assert_eq!(client.receive()["error"]["code"], -32600);
    server.post("", "[]").assert(400, "empty");
    server.post("", &silent).assert(202, "");
    server
        .post("MCP-Protocol-Version: 2025-06-18\r\n", &batch)
        .assert(400, "no batches");
}

#[test]
fn a_batch_does_not_wait_for_a_cancelled_member() {
    let mut client = client_with_batches();
    client.send_line(json!([verify_request("a", "while True: pass"), ping("b")]).to_string());
    client.notify("notifications/cancelled", json!({"requestId": "a"}));
    assert_eq!(gist(&client.receive()), json!([["b", null]]));
}

#[test]
fn no_progress_follows_the_result() {
    let project = Project::with_fix(&[]);
    project.write(&[("tests/test_new.py", GUARD_TEST)]);
    let mut client = Client::of(&mut project.command(&["stdio"]));
    for token in 0..3 {
        let params = json!({"name": "verify_changes", "_meta": {"progressToken": token}});
        let call = client.send("tools/call", params);
        assert_eq!(client.receive()["params"]["progressToken"], token);
        client.finish_call(call).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(300));
        let ping = client.send("ping", json!({}));
        assert_eq!(client.receive()["id"], ping);
    }
}

#[test]
fn the_newest_protocol_is_asked_for_roots_in_a_result() {
    let (project, elsewhere) = (Project::with_fix(&[]), Project::with_fix(&[]));
    let mut client = Client::of(&mut project.command(&["stdio"]));
    let call = |capabilities: Value| {
        json!({"name": "claims_recheck", "arguments": {"path": elsewhere.top}, "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        }})
    };
    assert_mentions(client.request("tools/call", call(json!({}))), "not beneath");

    let mut params = call(json!({"roots": {}}));
    client.send("tools/call", params.clone());
    let question = client.receive()["result"].take();
    assert_eq!(question["resultType"], "input_required");
    assert_eq!(question["inputRequests"]["roots"]["method"], "roots/list");

    let uri = format!("file://{}", elsewhere.top.display());
    params["inputResponses"] = json!({"roots": {"roots": [{"uri": uri}]}});
    let retry = client.send("tools/call", params);
    assert_eq!(client.finish_call(retry), Ok(json!([])));
}
