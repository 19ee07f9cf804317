//! Overload, and requests that are too large, too slow or malformed.

use std::io::Read;
use std::net::TcpStream;

use serde_json::json;

use super::support::descendants;
use super::support::http::{Reply, message};
use super::*;

/// Holds its slot without using a core.
const ASLEEP: &str = "import time\ntime.sleep(9)";

fn flood(service: &Service, token: &str, calls: usize) -> Vec<TcpStream> {
    (0..calls)
        .map(|_| service.begin(&bearer(token), &verify(ASLEEP)))
        .collect()
}

fn is_unanswered(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    stream.peek(&mut [0]).is_err()
}

#[test]
fn one_identitys_endless_calls_leave_room_for_another() {
    let service = Service::shared(&["--max-requests=4096"]);
    let endless = flood(&service, "first", 2 * slots());
    service.await_metric(&format!("calls_queued {}", slots() * 3 / 2));
    service.assert_serves(&bearer("second"));
    service
        .post(
            &bearer("first"),
            &tool_call("claim_search", json!({"query": ""})),
        )
        .answer();
    assert!(endless.iter().all(is_unanswered));
    drop(endless);
    service.await_metric("requests_in_progress 0");
    service.assert_serves(&bearer("first"));
}

#[test]
fn a_lone_caller_has_every_slot() {
    let service = Service::open(&["--max-requests=4096"]);
    let _endless = flood(&service, "", slots());
    service.await_metric(&format!("calls_running {}", slots()));
}

#[test]
fn a_call_that_waits_too_long_is_refused_not_judged() {
    let service = Service::shared(&["--queue-seconds=0.1"]);
    let _endless = flood(&service, "first", slots() / 2);
    service.await_metric(&format!("calls_running {}", slots() / 2));
    for call in [
        verify(GUARD),
        tool_call("find_gaps", json!({"code": FIXED, "test_code": GUARD})),
    ] {
        service
            .post(&bearer("first"), &call)
            .assert(429, "did not run");
        assert_eq!(
            service.post(&bearer("second"), &call).answer()["verdict"],
            "KILLED"
        );
    }
}

#[test]
fn requests_in_progress_are_bounded_and_shared() {
    let service = Service::shared(&["--max-requests=2"]);
    let _first = flood(&service, "first", 1);
    service.await_metric("requests_in_progress 1");
    service
        .post(&bearer("first"), &verify(GUARD))
        .assert(429, "in progress");
    let _second = flood(&service, "second", 1);
    service.await_metric("requests_in_progress 2");
    service
        .post(&bearer("third"), &verify(GUARD))
        .assert(503, "in progress");
    service.get("/healthz", "").assert(200, "ok");
}

#[test]
fn each_identity_has_its_own_rate_and_large_bodies_cost_more() {
    let (service, ping) = (Service::shared(&["--rate=1"]), message("ping", json!({})));
    let mut replies = (0..50).map(|_| service.post(&bearer("first"), &ping));
    assert!(replies.by_ref().take(5).all(|reply| reply.status == 200));
    replies
        .find(|reply| reply.status != 200)
        .unwrap()
        .assert(429, "1 requests a second");
    let large = format!("{ping}{}", " ".repeat(100_000));
    assert_eq!(
        [(); 2].map(|()| service.post(&bearer("second"), &large).status),
        [200, 429]
    );
}

#[test]
fn oversized_and_malformed_requests_are_refused() {
    let service = Service::open(&[]);
    let chunked = |body: &str| service.head("POST /mcp", "Transfer-Encoding: chunked\r\n") + body;
    for (request, status, cause) in [
        (
            service.head("POST /mcp", "Content-Length: 99999999999\r\n"),
            413,
            "1024 KiB",
        ),
        (
            chunked(&format!("10000\r\n{}\r\n", " ".repeat(0x10000)).repeat(17)),
            413,
            "1024 KiB",
        ),
        (chunked("no size\r\n"), 400, "framed"),
        (
            service.head(
                "POST /mcp",
                &format!("Padding: {}\r\n", "x".repeat(200_000)),
            ),
            431,
            "",
        ),
        ("\0\0 not HTTP\r\n\r\n".into(), 400, ""),
        (service.head("GET /mcp", ""), 405, ""),
        (service.head("GET /", ""), 404, "/mcp"),
    ] {
        Reply::on(&service.send(request)).assert(status, cause);
    }
    for (body, status, cause) in [
        (" ".repeat(8 << 20), 413, "1024 KiB"),
        (
            message("ping", json!({"many": vec![0; 30_000]})),
            413,
            "JSON values",
        ),
        ("[".repeat(9999), 400, "recursion"),
        ("{broken".into(), 400, "-32700"),
        (String::new(), 400, "-32700"),
        (r#"{"id": 1}"#.into(), 400, "-32600"),
    ] {
        service.post("", &body).assert(status, cause);
    }
    let punctuation = json!({"label": "\\", "measurement": "\",[{".repeat(30_000)});
    service
        .post("", &tool_call("evidence_digest", punctuation))
        .answer();
    service.assert_serves("");
}

#[test]
fn large_replies_that_nobody_reads_do_not_pile_up() {
    let service = Service::shared(&["--max-body-kib=16384", "--rate=100000"]);
    // The id comes back in the reply, and is more than the kernel will buffer.
    let large = json!({"jsonrpc": "2.0", "id": "x".repeat(8 << 20), "method": "ping"}).to_string();
    let unread = [(); 4].map(|()| service.begin(&bearer("first"), &large));
    unread
        .iter()
        .for_each(|stream| assert_eq!(stream.peek(&mut [0]).unwrap(), 1));
    service
        .post(&bearer("first"), &large)
        .assert(429, "large replies");
    assert!(Reply::on(&unread[0]).body.len() > 8 << 20);
    assert_eq!(service.post(&bearer("first"), &large).status, 200);
}

#[test]
fn slow_requests_hold_no_slot_and_are_cut_off() {
    let service = Service::open(&["--read-seconds=2", "--max-requests=4096"]);
    let silent = ["", "POST /mcp HTTP/1.1\r\nHo"].map(|start| service.send(start));
    let unfinished = service.head("POST /mcp", "Content-Length: 9\r\n") + "{";
    let unfinished: Vec<_> = (0..=slots()).map(|_| service.send(&unfinished)).collect();
    service.await_metric("calls_running 0");
    service.assert_serves("");
    unfinished
        .iter()
        .for_each(|stream| Reply::on(stream).assert(408, "2s"));
    silent
        .into_iter()
        .for_each(|mut stream| assert_eq!(stream.read(&mut [0]).unwrap(), 0));
}

#[test]
fn at_the_connection_limit_idle_strangers_make_way_but_calls_do_not() {
    let service = Service::shared(&["--max-connections=2", "--read-seconds=600"]);
    let (call, mut stranger) = (flood(&service, "first", 1), service.send("POST"));
    eventually("the stranger makes way", || {
        let reply = service.post(&bearer("second"), &verify(GUARD));
        reply.assert(
            reply.status,
            if reply.status == 503 {
                "too many connections"
            } else {
                "KILLED"
            },
        );
        reply.status == 200
    });
    assert_eq!(stranger.read(&mut [0]).unwrap_or(0), 0);
    let expecting = bearer("second") + "Content-Length: 2\r\nExpect: 100-continue\r\n";
    let mut newcomer = None;
    eventually("a second request is admitted", || {
        Reply::on(newcomer.insert(service.send(service.head("POST /mcp", &expecting)))).status
            == 100
    });
    service
        .get("/healthz", "")
        .assert(503, "too many connections");
    assert!(is_unanswered(&call[0]));
}

#[test]
fn one_caller_cannot_keep_every_connection_alive() {
    let (service, ping) = (
        Service::shared(&["--max-connections=8", "--read-seconds=600"]),
        message("ping", json!({})),
    );
    let kept: Vec<_> = (0..6)
        .map(|_| service.begin(&bearer("first"), &ping))
        .collect();
    kept.iter()
        .for_each(|stream| assert_eq!(Reply::on(stream).header("connection"), None));
    let mut extra = service.begin(&bearer("first"), &ping);
    assert_eq!(Reply::on(&extra).header("connection"), Some("close"));
    assert_eq!(extra.read(&mut [0]).unwrap(), 0);
    service.assert_serves(&bearer("second"));
}

#[test]
fn closing_the_connection_kills_the_runs() {
    let service = Service::open(&[]);
    let connection = service.begin("", &verify(ENDLESS));
    let pid = service.process.id();
    let most_ticks = || {
        descendants(pid)
            .iter()
            .filter(|it| it.parent != pid as i32)
            .map(|it| it.cpu_ticks)
            .max()
            .unwrap_or(0)
    };
    eventually("the loop runs", || most_ticks() > 5);
    drop(connection);
    eventually("the loop is killed", || {
        assert!(most_ticks() < 400, "it ran on to its limit");
        most_ticks() <= 5
    });
    service.log_with(r#""outcome":"cancelled""#);
}

#[test]
fn each_member_of_a_batch_counts_towards_the_rate() {
    let service = Service::open(&["--rate=1"]);
    let ping = |id| serde_json::json!({"jsonrpc": "2.0", "id": id, "method": "ping"});
    let batch = serde_json::Value::from_iter((0..50).map(ping));
    let replies = service.post("", &batch.to_string()).json();
    assert!(replies[0]["result"].is_object(), "{replies}");
    assert_eq!(replies[49]["id"], 49);
    support::assert_mentions(&replies[49]["error"]["message"], "requests a second");
}
