//! The protocol's own conformance suite.

use serde_json::Value;

use super::support::http::node;
use super::support::run;
use super::*;

/// The other scenarios need the suite's own tools, prompts and resources, or sessions, which this server does not have.
const SCENARIOS: [&str; 10] = [
    "server-initialize",
    "server-stateless",
    "ping",
    "tools-list",
    "resources-list",
    "sep-2164-resource-not-found",
    "dns-rebinding-protection",
    "caching",
    "http-header-validation",
    "input-required-result-unsupported-methods",
];

fn does_not_apply(check: &Value) -> bool {
    check["id"] == "sep-2549-prompts-list-caching-hints"
        || check["errorMessage"]
            .as_str()
            .is_some_and(|why| why.contains("does not list the diagnostic tool"))
}

#[test]
fn every_scenario_for_a_general_server_passes() {
    let (service, results) = (Service::open(&[]), tempfile::tempdir().unwrap());
    let arguments = [
        "server",
        "--suite=all",
        "--url",
        &service.url(),
        "--output-dir",
    ];
    let finished = run(node("node_modules/.bin/conformance")
        .args(arguments)
        .arg(results.path()));
    for scenario in SCENARIOS {
        let mut folders = results.path().read_dir().unwrap().map(Result::unwrap);
        let folder = folders.find(|it| {
            it.file_name()
                .to_string_lossy()
                .starts_with(&format!("server-{scenario}-20"))
        });
        let checks =
            std::fs::read(folder.expect(&finished.stderr).path().join("checks.json")).unwrap();
        let checks: Vec<Value> = serde_json::from_slice(&checks).unwrap();
        assert!(
            checks.iter().any(|check| check["status"] == "SUCCESS"),
            "{scenario}"
        );
        for check in checks.iter().filter(|check| !does_not_apply(check)) {
            assert!(
                check["status"] != "FAILURE" && check["status"] != "WARNING",
                "{scenario}: {check}"
            );
        }
    }
}
