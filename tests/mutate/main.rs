//! `claimcheck mutate` and `find_gaps`.

mod encodings;
mod evidence;
mod leftovers;
mod mutants;
mod statuses;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;

use std::process::Stdio;

use serde_json::{Value, json};
use support::project::*;
use support::*;

fn mutate(project: &Project, more: &[&str]) -> Finished {
    project.check(project.command(&["mutate", "--json"]).args(more))
}

fn mutants(report: &Value) -> &Vec<Value> {
    report["mutants"].as_array().unwrap()
}

fn clamp_project() -> Project {
    let code = format!("{FIXED}def unused(n):\n    return n + 1\n");
    Project::new(&[
        ("lib.py", &code),
        ("tests/test_lib.py", &format!("{GUARD_TEST}{OLD_TEST}")),
    ])
}

#[test]
fn no_repository_is_needed_and_the_score_sets_the_exit_status() {
    let project = clamp_project();
    std::fs::remove_dir_all(project.top.join(".git")).unwrap();
    let report = mutate(&project, &[]).json();
    assert_eq!(
        report["summary"],
        json!({"killed": 3, "timeout": 0, "survived": 2, "uncovered": 3, "untried": 0})
    );
    assert_eq!(
        ["37", "38"].map(|least| mutate(&project, &["--min-score", least]).code),
        [0, 1]
    );
    assert_eq!(mutate(&project, &["absent.py"]).code, 2);
}

#[test]
fn an_id_survives_edits_elsewhere() {
    let project = clamp_project();
    let survivor = mutants(&mutate(&project, &[]).json())
        .iter()
        .find(|it| it["to"] == "<=")
        .unwrap()
        .clone();
    project.write(&[(
        "lib.py",
        &format!("def other(n):\n    if n < 0:\n        return 1\n{FIXED}"),
    )]);
    let again = mutate(
        &project,
        &["--only", &survivor["id"].as_str().unwrap()[..6]],
    )
    .json();
    assert_eq!(
        mutants(&again)
            .iter()
            .map(|it| (&it["line"], &it["status"]))
            .collect::<Vec<_>>(),
        [(&json!(5), &json!("survived"))]
    );
    assert_mentions(
        mutate(&project, &["--only", "0000"]).stderr,
        "no mutant has the id 0000",
    );
}

#[test]
fn joined_shards_equal_a_whole_run() {
    let project = clamp_project();
    let shards = ["1/3", "2/3", "3/3"].map(|shard| {
        write(
            project.home.path(),
            &shard[..1],
            mutate(&project, &["--shard", shard]).stdout,
        )
    });
    assert_eq!(
        run(project.command(&["report", "--json"]).args(&shards)).json(),
        mutate(&project, &[]).json()
    );
    assert_eq!(run(project.command(&["report"]).args(&shards[1..])).code, 2);
}

#[test]
fn a_test_that_fails_unchanged_is_left_out_and_named() {
    let project = clamp_project();
    let usual = mutate(&project, &[]).json();
    project.write(&[
        (
            "tests/test_bad.py",
            "import lib\ndef test_bad(): assert lib.unused(1) == 9",
        ),
        ("tests/test_needy.py", "import absent_library"),
    ]);
    let report = mutate(&project, &[]).json();
    let noticed = |report: &Value| report["summary"]["killed"].clone();
    assert_eq!(
        (noticed(&report), &report["summary"]["untried"]),
        (noticed(&usual), &json!(0))
    );
    assert_mentions(
        &report["notes"],
        "tests/test_bad.py::test_bad fails on the unchanged code",
    );
    assert_mentions(&report["notes"], "tests/test_needy.py");

    let finished = mutate(project.write(&[("tests/test_lib.py", "")]), &[]);
    assert_eq!(finished.code, 3);
    assert_mentions(finished.stderr, "no test passes");
}

#[test]
fn no_status_is_given_beside_a_test_that_the_sandbox_stops() {
    let denied = "import os\ndef test_denied(): os.listdir('/home')";
    let finished = mutate(
        clamp_project().write(&[("tests/test_denied.py", denied)]),
        &[],
    );
    assert_eq!(finished.code, 3);
    assert_mentions(finished.stderr, "test_denied: The sandbox denied");
}

#[test]
fn a_run_that_is_cut_short_reports_what_it_has() {
    let code = "import time\ndef first(n):\n    return n + 1\ndef slow(wait=False):\n    if wait: time.sleep(60)\n";
    let project = Project::new(&[
        ("lib.py", code),
        (
            "test_lib.py",
            "import lib\ndef test():\n    assert lib.first(1) == 2\n    lib.slow()",
        ),
    ]);
    let process = project
        .command(&["mutate", "--json"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let is_asleep = |it: &Process| {
        std::fs::read_to_string(format!("/proc/{}/wchan", it.pid))
            .is_ok_and(|at| at.contains("nanosleep"))
    };
    eventually("a mutant sleeps", || {
        descendants(process.id())
            .iter()
            .any(|it| it.parent != process.id() as i32 && is_asleep(it))
    });
    signal(process.id() as i32, nix::sys::signal::SIGINT);
    let output = process.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert_ne!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["summary"]["untried"],
        0
    );
    assert_ne!(
        mutate(&project, &["--budget", "1s"]).json()["summary"]["untried"],
        0
    );
}
