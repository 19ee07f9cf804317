//! What is particular to MCP over HTTP.

mod support;

use serde_json::json;
use support::http::HttpServer;
use support::*;

fn verify(test: &str) -> String {
    let params = json!({"name": "verify_guard", "arguments": sources(FIXED, BROKEN, test)});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string()
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let server = HttpServer::of(&mut claimcheck(&["streamable-http"]));
    let host = format!("Host: {}", server.address);
    for foreign in [
        "Host: other.example".into(),
        format!("{host}\r\nOrigin: http://other.example"),
        format!("{host}\r\nOrigin: null"),
    ] {
        assert_mentions(server.exchange(&foreign, &verify(GUARD)), "403 Forbidden");
    }
    assert_mentions(server.exchange(&host, "{broken"), "HTTP/1.1 4");
    assert_mentions(server.exchange(&format!("{host}\r\nOrigin: http://{}", server.address), &verify(GUARD)), "KILLED");
}

#[test]
fn only_loopback_is_served() {
    let finished = run(&mut claimcheck(&["streamable-http", "--bind", "0.0.0.0:0"]));
    assert_eq!(finished.code, 2);
    assert_mentions(finished.stderr, "loopback");
}

#[test]
fn closing_the_connection_kills_the_runs() {
    let server = HttpServer::of(&mut claimcheck(&["streamable-http"]));
    let connection = server.post(&format!("Host: {}", server.address), &verify("while True: pass"));
    let pid = server.process.id();
    let most_ticks =
        || descendants(pid).iter().filter(|it| it.parent != pid as i32).map(|it| it.cpu_ticks).max().unwrap_or(0);
    eventually("the loop runs", || most_ticks() > 5);
    drop(connection);
    eventually("the loop is killed", || {
        assert!(most_ticks() < 400, "it ran on to its limit");
        most_ticks() <= 5
    });
}
