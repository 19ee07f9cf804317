//! `check_claim_shape` and `evidence_digest`.

mod support;

use std::collections::BTreeMap;

use serde_json::json;
use support::*;

#[test]
fn each_claim_has_its_shape() {
    let mut client = Client::start();
    let mut wrong = Vec::new();
    for file in [
        include_str!("cases/shapes.toml"),
        include_str!("cases/shape_edges.toml"),
    ] {
        for (shape, claims) in toml::from_str::<BTreeMap<String, Vec<String>>>(file).unwrap() {
            for claim in claims {
                let report = client
                    .call("check_claim_shape", json!({"claim": claim}))
                    .unwrap();
                let checkable = ["fix", "coverage", "behaviour"].contains(&shape.as_str());
                if report["shape"] != shape
                    || report["checkable_here"] != checkable
                    || report["tool"].is_string() != checkable
                {
                    wrong.push(format!("{claim}: wanted {shape}, got {}", report["shape"]));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn several_claims_are_listed_apart() {
    let report = run(&mut claimcheck(&[
        "shape",
        "--json",
        "f(1, 2) returns 3. It is secure, and much cleaner",
    ]))
    .json();
    let shapes: Vec<_> = report["parts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|part| &part["shape"])
        .collect();
    assert_eq!(shapes, ["behaviour", "security", "opinion"]);
    assert_eq!(report["shape"], "security");
    assert_eq!(run(&mut claimcheck(&["shape", " "])).code, 2);
    assert_mentions(
        run(&mut claimcheck(&["shape", &"a ".repeat(2000)])).stderr,
        "limit",
    );
}

#[test]
fn the_digest_is_what_sha256sum_prints() {
    let shell = run(std::process::Command::new("bash")
        .args(["-c", r"printf '%s\0%s' größe '-1 ms' | sha256sum"]));
    let digest = format!("sha256:{}", &shell.stdout[..64]);
    assert_eq!(
        run(&mut claimcheck(&["digest", "größe", "-1 ms"]))
            .stdout
            .trim(),
        digest
    );
    assert_eq!(
        run(&mut claimcheck(&[
            "digest",
            "größe",
            "-1 ms",
            "--expected",
            &digest
        ]))
        .code,
        0
    );
    assert_eq!(
        run(&mut claimcheck(&[
            "digest",
            "größe",
            "-2 ms",
            "--expected",
            &digest
        ]))
        .code,
        1
    );
    assert_mentions(
        Client::start()
            .call(
                "evidence_digest",
                json!({"label": "a\0", "measurement": ""}),
            )
            .unwrap_err(),
        "NUL",
    );
}

#[test]
fn parts_keep_their_code_and_letters() {
    let claim = "Größe(`é, and`) returns 'a. b'. The parser is fixed";
    let report = run(&mut claimcheck(&["shape", "--json", claim])).json();
    let parts: Vec<_> = report["parts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|part| &part["claim"])
        .collect();
    assert_eq!(
        parts,
        ["Größe(`é, and`) returns 'a. b'", "The parser is fixed"]
    );
}
