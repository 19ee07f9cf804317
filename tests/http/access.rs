//! Who gets in.

use std::os::unix::process::CommandExt;

use nix::sys::signal::{SIGCONT, SIGSTOP};
use serde_json::json;

use super::support::http::{Reply, message};
use super::support::{assert_mentions, run, signal};
use super::*;

#[test]
fn an_unsafe_configuration_does_not_start() {
    let issuer = "--oauth-issuer=https://issuer.invalid";
    for (arguments, token, cause) in [
        (&["--bind=0.0.0.0:0"][..], None, "CLAIMCHECK_TOKEN"),
        (&["--bind=[::]:0"], None, "not a loopback address"),
        (
            &["--public-url=https://checks.invalid"],
            None,
            "CLAIMCHECK_TOKEN",
        ),
        (
            &["--public-url=http://checks.invalid"],
            Some(OPERATOR),
            "https://",
        ),
        (&["--oauth-issuer=http://issuer.invalid"], None, "https://"),
        (&["--bind=0.0.0.0:0", issuer], None, "--public-url"),
        (&["--oauth-scope=run"], None, "--oauth-issuer"),
        (&["--tokens=/no/such/file"], None, "/no/such/file"),
        (&["--tokens=/dev/null"], None, "no tokens"),
        (&["--db=/dev/null/deep/claims.db"], None, "--no-claims"),
        (
            &["--db=/proc/claims.db"],
            Some(OPERATOR),
            "cannot keep claims in /proc",
        ),
        (&["--rate=0"], None, "--rate"),
        (&["--read-seconds=NaN"], None, "seconds"),
        (&[], Some(""), "at least 16"),
        (&[], Some("short"), "at least 16"),
    ] {
        let token = token.map(|token| ("CLAIMCHECK_TOKEN", token));
        let finished = run(command(arguments)
            .env("CLAIMCHECK_BIND", "127.0.0.1:0")
            .envs(token));
        assert_eq!(finished.code, 2, "{arguments:?}");
        assert_mentions(finished.stderr, cause);
    }
}

#[test]
fn without_authentication_only_direct_requests_are_served() {
    let service = Service::open(&[]);
    for (header, cause) in [
        ("Host: other.example", "Host"),
        ("Host: localhost.other.example", "Host"),
        ("Origin: http://other.example", "Origin"),
        ("Origin: http://localhost:1", "Origin"),
        ("Origin: null", "Origin"),
        ("Forwarded: for=192.0.2.1", "proxy"),
        ("X-Forwarded-For: 192.0.2.1", "proxy"),
        ("X-Real-IP: 192.0.2.1", "proxy"),
        ("Via: 1.1 proxy", "proxy"),
    ] {
        service
            .post(&format!("{header}\r\n"), &verify(GUARD))
            .assert(403, cause);
        service
            .get("/metrics", &format!("{header}\r\n"))
            .assert(403, cause);
    }
    service.assert_serves(&format!("Origin: http://{}\r\n", service.address));
    service.assert_serves("Host: localhost\r\n");
}

#[test]
fn without_authentication_another_user_is_refused() {
    if !nix::unistd::geteuid().is_root() {
        return eprintln!("not run: only root can act as another user");
    }
    let service = Service::open(&[]);
    let request = service.head("GET /metrics", "Connection: close\r\n");
    let as_user = |user, request: &str, then: &str| {
        let script = format!(
            r#"exec 3<>/dev/tcp/{}; printf %s "$0" >&3; {then}"#,
            service.address.replace(':', "/")
        );
        run(Command::new("bash")
            .args(["-c", &script, request])
            .uid(user)
            .current_dir("/"))
        .stdout
    };
    assert_mentions(as_user(0, &request, "cat <&3"), "200 OK");
    assert_mentions(as_user(65534, &request, "cat <&3"), "another user");

    // The kernel shows a socket as root's once its process has closed it.
    signal(service.process.id() as i32, SIGSTOP);
    as_user(
        65534,
        &(service.head("POST /mcp", "Content-Length: 2\r\n") + "{}"),
        "",
    );
    signal(service.process.id() as i32, SIGCONT);
    assert!(
        !service
            .log_with(r#""message":"request""#)
            .contains("operator")
    );
}

#[test]
fn ipv6_loopback_is_served() {
    if std::net::TcpListener::bind("[::1]:0").is_err() {
        return eprintln!("not run: this machine has no IPv6");
    }
    Service::open(&["--bind=[::1]:0"]).assert_serves("");
}

#[test]
fn a_token_is_needed_and_works_behind_a_proxy() {
    let service = Service::shared(&["--public-url=https://checks.example"]);
    let twice = bearer("first") + &bearer("second");
    for headers in [
        "",
        "Authorization: Basic first\r\n",
        "Authorization: first\r\n",
        &bearer(""),
        &twice,
    ] {
        let reply = service.post(headers, &verify(GUARD));
        reply.assert(401, "send a token");
        assert_eq!(
            reply.header("www-authenticate"),
            Some(r#"Bearer realm="claimcheck""#)
        );
    }
    for wrong in [
        "firs",
        "First",
        token_line("", "first").trim(),
        &OPERATOR[1..],
    ] {
        let reply = service.post(&bearer(wrong), &verify(GUARD));
        reply.assert(401, "not known");
        assert_mentions(reply.header("www-authenticate").unwrap(), "invalid_token");
    }
    let proxied =
        "Host: checks.example\r\nX-Forwarded-For: 192.0.2.1\r\nOrigin: https://checks.example\r\n";
    service.assert_serves(&(bearer(OPERATOR) + proxied));
    service.assert_serves("authorization: bearer first\r\n");
    for origin in [
        "https://other.example".into(),
        format!(
            "http://{}",
            service.address.replace("127.0.0.1", "localhost")
        ),
    ] {
        service
            .post(
                &format!("{}Origin: {origin}\r\n", bearer("first")),
                &verify(GUARD),
            )
            .assert(403, "Origin");
    }
}

#[test]
fn the_challenge_can_be_left_out() {
    let reply = Service::shared(&["--no-www-authenticate"]).post("", &verify(GUARD));
    assert_eq!(
        (reply.status, reply.header("www-authenticate")),
        (401, None)
    );
}

#[test]
fn edits_of_the_tokens_file_apply_unless_they_are_broken() {
    let service = Service::shared(&[]);
    let edit = |text: String| {
        let draft = write(service.folder.path(), "draft", text);
        std::fs::rename(draft, service.folder.path().join("tokens")).unwrap();
    };
    let as_saved_on_windows = token_line("first", "renewed")
        .replace(' ', "\t")
        .replace('\n', "  # new\r\n");
    edit(format!(
        "\u{feff}# Callers\r\n\r\n# One\r{as_saved_on_windows}"
    ));
    service.log_with("the tokens file changed");
    service
        .post(&bearer("first"), &verify(GUARD))
        .assert(401, "not known");
    edit("first a-token-by-mistake".into());
    assert!(!service.log_with("line 1").contains("by-mistake"));
    service.assert_serves(&bearer("renewed"));
}

#[test]
fn a_bad_tokens_file_names_its_line() {
    let folder = tempfile::tempdir().unwrap();
    for (line, cause) in [
        (token_line("../up", "token"), "a name is"),
        (
            token_line("other", "token").replace("sha256:", ""),
            "sha256sum",
        ),
        (token_line("other", ""), "empty token"),
        (token_line("other", "first"), "same token"),
        ("other".into(), "NAME sha256:HEX"),
    ] {
        let file = write(
            folder.path(),
            "tokens",
            token_line("first", "first") + &line,
        );
        let finished = run(&mut command(&["--bind=127.0.0.1:0", "--tokens", &file]));
        assert_eq!(finished.code, 2);
        ["line 2", cause]
            .iter()
            .for_each(|part| assert_mentions(&finished.stderr, part));
    }
}

#[test]
fn nobody_gets_the_tools_that_read_this_machines_projects() {
    for service in [
        Service::open(&[]),
        Service::shared(&[]),
        Service::open(&["--no-claims"]),
    ] {
        let listed = service
            .post(&bearer(OPERATOR), &message("tools/list", json!({})))
            .json();
        let names: Vec<_> = listed["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| &tool["name"])
            .collect();
        assert!(names.contains(&&json!("find_gaps")));
        for tool in ["verify_changes", "claims_recheck"] {
            assert!(!names.contains(&&json!(tool)));
            service
                .post(&bearer(OPERATOR), &tool_call(tool, json!({})))
                .assert(200, "no tool named");
        }
    }
}

#[test]
fn a_client_need_not_ask_for_a_stream() {
    let (service, body) = (Service::open(&[]), verify(GUARD));
    for accept in ["", "Accept: */*\r\n", "Accept: application/json\r\n"] {
        let head = format!(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{accept}"
        );
        let stream = service.send(format!(
            "{head}Content-Length: {}\r\n\r\n{body}",
            body.len()
        ));
        assert_eq!(Reply::on(&stream).answer()["verdict"], "KILLED");
    }
}
