//! The verdict on each case in `tests/cases`.

mod support;

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde::Deserialize;
use serde_json::Value;
use support::*;

#[derive(Deserialize)]
struct Cases {
    default: BTreeMap<String, String>,
    case: BTreeMap<String, Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    fixed: Option<String>,
    broken: Option<String>,
    test: String,
    verdict: Value,
    mentions: Option<String>,
    killed_by: Option<String>,
    tests: Option<Vec<String>>,
    rounds: Option<u64>,
    repeat: Option<usize>,
}

impl Case {
    fn is_met_by(&self, report: &Value) -> bool {
        let of_tests = |field: &str| -> Vec<_> {
            report["tests"]
                .as_array()
                .unwrap()
                .iter()
                .map(|test| test[field].clone())
                .collect()
        };
        let is_capped = |run: &Value| {
            ["output", "error"]
                .iter()
                .all(|field| run[field].as_str().unwrap_or("").chars().count() <= 4000)
        };
        self.verdict
            .as_array()
            .map_or(self.verdict == report["verdict"], |any| {
                any.contains(&report["verdict"])
            })
            && self
                .mentions
                .as_ref()
                .is_none_or(|part| report["reason"].as_str().unwrap().contains(part))
            && self
                .killed_by
                .as_ref()
                .is_none_or(|cause| of_tests("killed_by").iter().any(|it| it == cause))
            && self
                .tests
                .as_ref()
                .is_none_or(|verdicts| of_tests("verdict") == *verdicts)
            && self.rounds.is_none_or(|rounds| report["rounds"] == rounds)
            && is_capped(&report["runs"]["with_fix"])
            && is_capped(&report["runs"]["without_fix"])
    }
}

fn check(file: &str, mut client: Client) {
    let cases: Cases =
        toml::from_str(&std::fs::read_to_string(in_checkout(file)).unwrap()).unwrap();
    let mut wrong = Vec::new();
    for (name, case) in &cases.case {
        let side = |given: &Option<String>, name: &str| {
            given.clone().unwrap_or_else(|| cases.default[name].clone())
        };
        let request = sources(
            &side(&case.fixed, "fixed"),
            &side(&case.broken, "broken"),
            &case.test,
        );
        let reports =
            (0..case.repeat.unwrap_or(1)).map(|_| client.call("verify_guard", request.clone()));
        let fault = reports
            .into_iter()
            .find(|report| !report.as_ref().is_ok_and(|report| case.is_met_by(report)));
        wrong.extend(fault.map(|report| {
            format!(
                "{name}: {:.900}",
                report.map_or_else(|error| error, |it| it.to_string())
            )
        }));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn each_rule() {
    check("tests/cases/guards.toml", Client::start());
}

#[test]
fn the_edges_of_each_rule() {
    check("tests/cases/edges.toml", Client::start());
}

#[test]
fn limits_and_crashes() {
    let folder = tempfile::tempdir().unwrap();
    let policy =
        "gate = { modules = [], builtins = [] }\nlimits = { cpu_seconds = 1, wall_seconds = 2 }";
    check(
        "tests/cases/limits.toml",
        Client::of(&mut claimcheck(&[
            "stdio",
            "--policy",
            &write(folder.path(), "p.toml", policy),
        ])),
    );
}

#[test]
fn a_stopped_run_is_an_error_and_no_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let policy = write(folder.path(), "p.toml", "limits.wall_seconds = 2");
    let mut client = Client::of(&mut claimcheck(&["stdio", "--policy", &policy]));
    let call = client.begin_call(
        "verify_guard",
        sources(FIXED, "def clamp(n):\n    while True: pass", GUARD),
    );
    let busy = || {
        descendants(client.process.id())
            .into_iter()
            .find(|it| it.cpu_ticks > 10 && it.parent != client.process.id() as i32)
    };
    eventually("the loop runs", || busy().is_some());
    signal(busy().unwrap().pid, nix::sys::signal::SIGSTOP);
    assert_mentions(client.finish_call(call).unwrap_err(), "too busy");
}

#[test]
fn deep_and_long_sources_are_refused_and_the_server_goes_on() {
    let mut client = Client::start();
    let deep = [
        ("(", "1", ")", 9000),
        ("-", "1", "", 19_000),
        ("lambda a,b:", "1", "", 1700),
        ("", "1", "+1", 9900),
        ("", "a", ".a", 9900),
    ];
    for (open, middle, close, times) in deep {
        let report = client.verify(&format!(
            "x = {}{middle}{}",
            open.repeat(times),
            close.repeat(times)
        ));
        assert_ne!(report["verdict"], "KILLED", "{open}{close}");
    }
    assert_mentions(
        &client.verify(&format!("{}1{}", "[".repeat(201), "]".repeat(201)))["reason"],
        "nested more deeply",
    );
    assert_mentions(
        &client.verify(&"#".repeat(20_001))["reason"],
        "limit of 20000",
    );
    assert_mentions(
        &client.verify("x = 1\n\0")["reason"],
        "test_code line 2 holds a NUL",
    );
    assert_eq!(
        client.verify(&format!("{GUARD} #{}", "é".repeat(19_900)))["verdict"],
        "KILLED"
    );
}

/// Instrumenting rewrites the text of an `assert`. Whatever its layout, it must mean what it meant.
#[test]
fn an_instrumented_assertion_agrees_with_a_plain_condition() {
    let leaf = prop::sample::select(vec![
        "0",
        "1",
        "clamp(-1)",
        "clamp(2)",
        "(n := 1)",
        "len([x for x in 'a'])",
        "any(x for x in [0])",
    ]);
    let condition = leaf
        .prop_map(String::from)
        .prop_recursive(4, 12, 2, |inner| {
            let operator = prop::sample::select(vec![
                "==",
                "!=",
                "<",
                ">=",
                " and ",
                " or ",
                "+",
                " if 1 else ",
                "<= 1 <",
            ]);
            prop_oneof![
                (inner.clone(), operator, inner.clone())
                    .prop_map(|(a, operator, b)| format!("{a}{operator}{b}")),
                (inner.clone(), inner.clone())
                    .prop_map(|(a, b)| format!("(({a}) # note\n not  in ({b}, 7))")),
                inner.clone().prop_map(|a| format!("(not({a}))")),
                inner.prop_map(|a| format!("(\n{a}\n)")),
            ]
        });
    let client = std::cell::RefCell::new(Client::start());
    let config = Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let agrees = |condition: String| {
        let test = format!("print(bool({condition}))\nassert {condition}\nprint('held')\nmissing");
        let report = client.borrow_mut().verify(&test);
        for run in report["runs"].as_object().unwrap().values() {
            prop_assert!(
                run["output"] == "True\nheld\n" || run["output"] == "False\n",
                "{}",
                run
            );
            let last_line = format!("(test_code line {})", test.lines().count());
            prop_assert_eq!(
                run["error"].as_str().unwrap().ends_with(&last_line),
                run["output"] != "False\n"
            );
        }
        Ok(())
    };
    TestRunner::new(config).run(&condition, agrees).unwrap();
}
