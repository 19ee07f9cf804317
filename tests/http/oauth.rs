//! OAuth, against a real issuer.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::support::http::node;
use super::support::{assert_mentions, run};
use super::tenants::{add, claims};
use super::*;

const RESOURCE: &str = "https://checks.example/mcp";

/// `tests/clients/issuer.js`.
struct Issuer {
    process: Child,
    url: String,
}

impl Issuer {
    fn start() -> Self {
        Self::of(&mut node("issuer.js"))
    }

    fn of(command: &mut Command) -> Self {
        let process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut issuer = Self {
            process,
            url: String::new(),
        };
        issuer.url = issuer.ask("url", json!({}));
        issuer
    }

    fn ask(&mut self, command: &str, options: Value) -> String {
        writeln!(
            self.process.stdin.as_mut().unwrap(),
            "{}",
            json!([command, options])
        )
        .unwrap();
        BufReader::new(self.process.stdout.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap()
    }

    fn token(&mut self, client: &str) -> String {
        self.ask("grant", json!({"client": client, "resource": RESOURCE}))
    }

    fn service(&self, arguments: &[&str]) -> Service {
        Service::open(
            &[
                &[
                    "--oauth-issuer",
                    &self.url,
                    "--public-url=https://checks.example",
                ],
                arguments,
            ]
            .concat(),
        )
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_refusal_leads_a_client_to_the_issuer() {
    let issuer = Issuer::start();
    let service = issuer.service(&["--oauth-scope=check"]);
    let reply = service.post("", &verify(GUARD));
    let path = "/.well-known/oauth-protected-resource";
    let expected =
        format!(r#"scope="check", resource_metadata="https://checks.example{path}/mcp""#);
    assert_mentions(reply.header("www-authenticate").unwrap(), &expected);
    for metadata in [path, &format!("{path}/mcp")].map(|path| service.get(path, "").json()) {
        assert_eq!(
            (&metadata["resource"], &metadata["authorization_servers"]),
            (&json!(RESOURCE), &json!([issuer.url]))
        );
    }
    // The SDK is given only the server's URL and a client's credentials.
    let service = Service::open(&["--oauth-issuer", &issuer.url, "--oauth-scope=check"]);
    let finished = run(node("typescript_sdk.js")
        .args(["2025-11-25", &service.url()])
        .env("OAUTH_CLIENT", "first"));
    assert_eq!(finished.code, 0, "{}", finished.stderr);
}

#[test]
fn each_subject_is_a_tenant_with_any_accepted_algorithm() {
    let mut issuer = Issuer::start();
    let service = issuer.service(&[]);
    add(&service, &issuer.token("first"), "one").answer();
    assert_eq!(claims(&service, &issuer.token("second")), [""; 0]);
    for alg in [
        "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA",
    ] {
        let token = issuer.ask(
            "grant",
            json!({"client": "first", "resource": RESOURCE, "alg": alg}),
        );
        assert_eq!(claims(&service, &token), ["one"], "{alg}");
    }
    let token = issuer.ask(
        "sign",
        json!({"claims": {"aud": ["other", RESOURCE], "sub": "../../first"}, "kid": null}),
    );
    add(&service, &token, "two").answer();
    assert_eq!(claims(&service, &token), ["two"]);
    assert_eq!(service.folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn bad_tokens_are_refused() {
    let mut issuer = Issuer::start();
    let service = issuer.service(&["--oauth-scope=check"]);
    let refuses = |token: String, cause| {
        let reply = service.post(&bearer(&token), &verify(GUARD));
        reply.assert(401, cause);
        assert_mentions(reply.header("www-authenticate").unwrap(), "invalid_token");
    };
    refuses(
        issuer.ask(
            "grant",
            json!({"client": "first", "resource": "https://other.example"}),
        ),
        "another audience",
    );
    refuses(Issuer::start().token("first"), "not signed");
    refuses("not.a.token".into(), "not known");
    let (first, second) = (issuer.token("first"), issuer.token("second"));
    refuses(
        [
            first.rsplit_once('.').unwrap().0,
            second.rsplit_once('.').unwrap().1,
        ]
        .join("."),
        "not signed",
    );
    for (mut options, cause) in [
        (
            json!({"claims": {"iss": "https://other.example"}}),
            "another issuer",
        ),
        (
            json!({"claims": {"exp": jiff::Timestamp::now().as_second() - 10}}),
            "expired",
        ),
        (
            json!({"claims": {"nbf": jiff::Timestamp::now().as_second() + 900}}),
            "not valid yet",
        ),
        (json!({"claims": {"exp": null}}), "`exp`"),
        (json!({"claims": {"iss": null}}), "`iss`"),
        (json!({"claims": {"sub": null}}), "`sub`"),
        (json!({"claims": {"sub": ""}}), "`sub`"),
        (json!({"alg": "none"}), "algorithm"),
        (json!({"alg": "HS256"}), "algorithm"),
    ] {
        options["claims"]["aud"] = RESOURCE.into();
        refuses(issuer.ask("sign", options), cause);
    }
    refuses(issuer.ask("sign", json!({})), "`aud`");

    let unscoped = issuer.ask(
        "sign",
        json!({"claims": {"aud": RESOURCE, "scope": "checker other"}}),
    );
    let reply = service.post(&bearer(&unscoped), &verify(GUARD));
    reply.assert(403, "scope check");
    assert_mentions(
        reply.header("www-authenticate").unwrap(),
        "insufficient_scope",
    );
    service.assert_serves(&bearer(&issuer.ask(
        "sign",
        json!({"claims": {"aud": RESOURCE, "scp": ["check"]}}),
    )));
    service.assert_serves(&bearer(&first));
}

#[test]
fn keys_rotate_and_outlast_the_issuer() {
    let mut issuer = Issuer::start();
    let (service, old) = (issuer.service(&[]), bearer(&issuer.token("first")));
    service.assert_serves(&old);
    issuer.ask("rotate", json!({}));
    let new = bearer(&issuer.token("first"));
    service.assert_serves(&new);
    service.post(&old, &verify(GUARD)).assert(401, "not signed");

    issuer.ask("stop", json!({}));
    service
        .post(&old, &verify(GUARD))
        .assert(503, "cannot be fetched");
    service.assert_serves(&new);
    let started_meanwhile = issuer.service(&[]);
    started_meanwhile
        .post(&new, &verify(GUARD))
        .assert(503, "cannot be fetched");
    issuer.ask("resume", json!({}));
    started_meanwhile.assert_serves(&new);
}

#[test]
fn an_issuers_certificate_is_checked() {
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=issuer \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    assert_eq!(
        run(Command::new("openssl")
            .args(request.split_whitespace())
            .current_dir(&folder))
        .code,
        0
    );
    let [key, certificate] = ["key", "certificate"].map(|name| folder.path().join(name));
    let mut issuer = Issuer::of(
        node("issuer.js")
            .args([&key, &certificate])
            .env("NODE_EXTRA_CA_CERTS", &certificate),
    );
    let token = bearer(&issuer.token("first"));
    let doubting = issuer.service(&[]);
    doubting
        .post(&token, &verify(GUARD))
        .assert(503, "cannot be fetched");
    doubting.log_with("certificate");
    let mut trusting = command(&["--oauth-issuer", &issuer.url, "--oauth-audience", RESOURCE]);
    Service::start(folder, trusting.env("SSL_CERT_FILE", certificate)).assert_serves(&token);
}
