//! Health, metrics, logs and stopping.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use super::support::http::{Reply, message};
use super::support::{Process, assert_mentions, descendants, run, signal};
use super::*;

#[test]
fn ready_means_that_a_confined_run_works() {
    let service = Service::shared(&[]);
    service
        .get("/readyz", "Host: 192.0.2.1\r\n")
        .assert(200, "ready");
    let broken = Service::open(&["--python=/no/such/python"]);
    broken.get("/healthz", "").assert(200, "ok");
    broken.get("/readyz", "").assert(503, "self-test failed");
    broken.log_with("/no/such/python");
}

#[test]
fn metrics_are_for_the_operator() {
    let service = Service::shared(&["--metrics-bind=127.0.0.1:0"]);
    service.assert_serves(&bearer("first"));
    service.get("/metrics", "").assert(401, "token");
    service
        .get("/metrics", &bearer("first"))
        .assert(403, "operator");
    service.await_metric(r#"calls_total{tool="verify_guard",outcome="KILLED"} 1"#);
    let log = service.log_with("metrics are at");
    let address = log
        .split("metrics are at http://")
        .nth(1)
        .unwrap()
        .split('/')
        .next()
        .unwrap();
    for (path, status, part) in [
        (
            "/metrics",
            200,
            r#"claimcheck_requests_total{status="200"} 1"#,
        ),
        ("/mcp", 404, ""),
    ] {
        let mut stream = TcpStream::connect(address).unwrap();
        stream
            .write_all(service.head(&format!("GET {path}"), "").as_bytes())
            .unwrap();
        Reply::on(&stream).assert(status, part);
    }
}

#[test]
fn logs_and_metrics_hold_nothing_that_a_caller_wrote() {
    let (service, secret) = (Service::shared(&[]), "PRIVATE");
    for body in [
        verify(&format!("assert '{secret}' == 1")),
        verify(&format!("import os as {secret}")),
        tool_call(secret, json!({})),
        tool_call("claim_retract", json!({"id": secret})),
        message(secret, json!({})),
        message("resources/read", json!({"uri": secret})),
        secret.into(),
    ] {
        service.post(&bearer(OPERATOR), &body);
    }
    tenants::add(&service, OPERATOR, secret).answer();
    for headers in [bearer(secret), format!("Origin: {secret}\r\n")] {
        Reply::on(&service.send(service.head(&format!("POST /mcp?{secret}"), &headers)));
    }
    service.assert_serves(&bearer("first"));
    let log = service.log_with("KILLED");
    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let last = lines
        .iter()
        .find(|line| line["outcome"] == "KILLED")
        .unwrap();
    assert_eq!(
        json!([last["identity"], last["tool"], last["status"]]),
        json!(["token-first", "verify_guard", 200])
    );
    let all = log + &service.get("/metrics", &bearer(OPERATOR)).body;
    assert!(
        !all.contains(secret) && !all.contains(OPERATOR) && !all.contains("clamp"),
        "{all}"
    );
}

#[test]
fn a_call_that_the_server_fails_is_logged_as_an_error() {
    let service = Service::shared(&[]);
    write(
        service.folder.path(),
        "claims.db",
        "not a database".repeat(99),
    );
    service
        .post(
            &bearer("first"),
            &tool_call("claim_retract", json!({"id": "none"})),
        )
        .assert(200, "no claim");
    tenants::add(&service, OPERATOR, "one").assert(200, "corrupt");
    let log = service.log_with(r#""outcome":"failed""#);
    let errors: Vec<_> = log
        .lines()
        .filter(|line| line.contains(r#""level":"ERROR""#))
        .collect();
    assert_eq!(errors.len(), 1, "{log}");
    assert_mentions(errors[0], r#""identity":"operator","tool":"claim_add""#);
}

#[test]
fn a_log_that_nobody_reads_stops_no_call() {
    let mut process = command(&["--bind=127.0.0.1:0"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let greeting = BufReader::new(process.stderr.as_mut().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let address = greeting
        .split("http://")
        .nth(1)
        .unwrap()
        .split('/')
        .next()
        .unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    stream
        .set_read_timeout(Some(std::time::Duration::from_secs(30)))
        .unwrap();
    for _ in 0..1500 {
        stream
            .write_all(b"GET /mcp HTTP/1.1\r\nHost: localhost\r\n\r\n")
            .unwrap();
        assert_eq!(Reply::on(&stream).status, 405);
    }
    signal(process.id() as i32, nix::sys::signal::SIGTERM);
    assert!(process.wait().unwrap().success());
}

#[test]
fn sigterm_finishes_running_and_queued_calls_and_refuses_new_ones() {
    let mut service = Service::shared(&["--max-requests=4096"]);
    let (slow, count) = (
        verify(&format!(
            "import threading\nthreading.Event().wait(1.5)\n{GUARD}"
        )),
        slots() / 2 + 1,
    );
    let calls: Vec<_> = (0..count)
        .map(|_| service.begin(&bearer("first"), &slow))
        .collect();
    let mut idle = service.send("");
    service.await_metric("calls_queued 1");
    let children = descendants(service.process.id());
    service.terminate();
    service.log_with("stopping");
    service.get("/readyz", "").assert(503, "stopping");
    service
        .post(&bearer("second"), &verify(GUARD))
        .assert(503, "stopping");
    calls
        .iter()
        .for_each(|call| assert_eq!(Reply::on(call).answer()["verdict"], "KILLED"));
    assert!(service.server.wait().success());
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
    assert!(!service.log_with(r#""stopped""#).contains("error"));
    eventually("its children end", || {
        !children.iter().any(|child| Process::is_running(child.pid))
    });
}

#[test]
fn the_drain_has_a_time_limit() {
    let service = Service::open(&["--drain-seconds=0.1"]);
    let _call = service.begin("", &verify(ENDLESS));
    service.await_metric("calls_running 1");
    service.terminate();
    service.log_with("stopped without waiting");
}

#[test]
fn every_option_has_an_environment_variable_and_is_in_the_manual() {
    let help = run(&mut command(&["--help"]))
        .stdout
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert_eq!(help.matches(" Options:").count(), 1);
    let flags = help
        .split(" Global options")
        .next()
        .unwrap()
        .split(' ')
        .filter_map(|word| word.strip_prefix("--"));
    for flag in flags.filter(|flag| *flag != "help") {
        assert_mentions(
            &help,
            &format!(
                "[env: CLAIMCHECK_{}=",
                flag.to_uppercase().replace('-', "_")
            ),
        );
        assert_mentions(
            include_str!("../../docs/operating.md"),
            &format!("`--{flag}"),
        );
    }
}
