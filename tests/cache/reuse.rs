//! What a warm run is spared.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::SIGINT;

use super::*;

/// The ids of the mutants that a run has tried.
fn tried(finished: &Finished) -> Vec<&str> {
    let lines = finished
        .stderr
        .lines()
        .filter(|it| it.contains("settled by"));
    lines
        .filter_map(|it| it.split("mutant ").nth(1)?.get(..12))
        .collect()
}

/// The ids of the mutants on a line that tests have killed.
fn killed_on(line: u32, finished: &Finished) -> Vec<String> {
    let result = finished.json();
    let mutants = result["mutants"].as_array().unwrap().iter();
    let killed = mutants.filter(|it| it["line"] == line && it["status"] == "killed");
    let ids: Vec<_> = killed.map(|it| it["id"].as_str().unwrap().into()).collect();
    assert!(!ids.is_empty());
    ids
}

#[test]
fn with_nothing_changed_no_test_is_run() {
    let project = shop();
    let first = verbosely(&project, "mutate");
    project.write(&[("shop.py", SHOP)]);
    let second = verbosely(&project, "mutate");
    assert_eq!(second.stdout, first.stdout);
    assert!(!second.stderr.contains("Running"), "{}", second.stderr);
}

#[test]
fn an_edit_to_one_function_spares_the_tests_and_the_kills_of_another() {
    let project = shop();
    let kills = killed_on(5, &verbosely(&project, "mutate"));
    replace(&project, "shop.py", "return", "total += 0\n    return");
    let warm = same_as_cold(&project, "mutate");
    let why = "test_fee is recorded again, because it runs `fee` in shop.py";
    assert_mentions(&warm.stderr, why);
    assert_mentions(&warm.stderr, "to record what each test uses: 1 test ran");
    assert_mentions(&warm.stderr, "again, because its function has changed");
    assert_eq!(killed_on(6, &warm), kills);
    assert!(kills.iter().all(|id| !tried(&warm).contains(&id.as_str())));
}

#[test]
fn a_new_test_is_recorded_alone() {
    let project = shop();
    verbosely(&project, "mutate");
    let more = format!("{SHOP_TESTS}\ndef test_edge():\n    assert shop.fee(50)\n");
    project.write(&[("tests/test_shop.py", &more)]);
    let warm = same_as_cold(&project, "mutate");
    assert_mentions(warm.stderr, "the record of 2 of 3 tests still holds");
}

#[test]
fn a_mutant_that_is_asked_for_is_really_tried() {
    let project = shop();
    let id = killed_on(2, &verbosely(&project, "mutate")).remove(0);
    assert_eq!(
        tried(&verbosely(&project, &format!("mutate --only {id}"))),
        [id]
    );
    assert!(!tried(&verbosely(&project, "mutate --no-shortcuts")).is_empty());
}

#[test]
fn an_interrupted_run_resumes() {
    // A mutant of the last function keeps the first run waiting.
    let project = shop();
    let code = format!("{SHOP}\ndef is_ready():\n    return True\n");
    let test = "import shop, time\n\
        def test_waits():\n    if not shop.is_ready():\n        time.sleep(1)\n";
    project.write(&[("shop.py", &code), ("tests/test_waits.py", test)]);
    let mut command = project.command(&["mutate", "--json", "--verbose"]);
    let piped = command.stdout(Stdio::null()).stderr(Stdio::piped());
    let mut running = piped.spawn().unwrap();
    let mut lines = BufReader::new(running.stderr.take().unwrap()).lines();
    let is_a_kill = |line: &String| line.contains("settled by") && line.contains("noticed by");
    let first_kill = lines.by_ref().map(Result::unwrap).find(is_a_kill).unwrap();
    signal(running.id() as i32, SIGINT);
    lines.for_each(drop);
    running.wait().unwrap();

    let resumed = same_as_cold(&project, "mutate");
    assert!(!tried(&resumed).iter().any(|id| first_kill.contains(id)));
    assert!(!verbosely(&project, "mutate").stderr.contains("Running"));
}

#[test]
fn pr_runs_only_the_tests_that_an_edit_concerns() {
    let project = shop();
    replace(&project, "shop.py", ">= 50", "> 49");
    verbosely(&project, "pr");
    replace(&project, "shop.py", "> 49", "> 48");
    let warm = same_as_cold(&project, "pr");
    assert_mentions(&warm.stderr, "the record of 1 of 2 tests still holds");
    assert_mentions(&warm.stderr, "2 of 2 old tests need not be run");
    replace(&project, "tests/test_shop.py", "fee(90)", "fee(49)");
    let warm = same_as_cold(&project, "pr");
    assert_mentions(&warm.stderr, "1 of 1 old test need not be run");
}

#[test]
fn undoing_the_latest_edit_gives_a_version_whose_passes_are_known() {
    let project = shop();
    replace(&project, "shop.py", ">= 50", "> 49");
    verbosely(&project, "pr");
    replace(&project, "shop.py", ">= 18", "> 17");
    let warm = same_as_cold(&project, "pr").stderr;
    assert_mentions(
        &warm,
        "1 of 1 test need not be run with the part at shop.py:5 undone",
    );
    assert!(!warm.contains("Running 1 test with the part at shop.py:5"));
    assert_mentions(&warm, "1 of 2 tests need not be run without the change");
}

#[test]
fn a_test_that_failed_on_a_known_version_is_found_to_guard_its_fix() {
    let project = shop();
    replace(&project, "shop.py", ">= 50", "> 90");
    verbosely(&project, "pr");
    project.commit("Break it").git(&["branch", "-f", "main"]);
    replace(&project, "shop.py", ">= 18", "> 17");
    verbosely(&project, "pr");
    replace(&project, "shop.py", "> 90", ">= 50");
    let warm = same_as_cold(&project, "pr").json();
    assert_eq!(warm["parts"][0]["test"], "tests/test_shop.py::test_fee");
}

#[test]
fn the_old_tests_that_an_edit_concerns_run_while_the_record_is_renewed() {
    let slow = "import shop, time\ndef test_slow():\n    time.sleep(1)\n    shop.is_adult(1)\n";
    let project = shop();
    project.write(&[("tests/test_slow.py", slow)]);
    project.commit("Add a test").git(&["branch", "-f", "main"]);
    replace(&project, "shop.py", ">= 50", "> 49");
    project.write(&[("tests/test_new.py", "def test_new():\n    pass\n")]);
    verbosely(&project, "pr");
    replace(&project, "shop.py", ">= 18", "> 17");
    let warm = verbosely(&project, "pr").stderr;
    let (before, after) = warm.split_once("1 of 3 old tests need not be run").unwrap();
    assert_mentions(before, "Running 2 tests of the old suite");
    assert!(!after.contains("of the old suite"));
}

#[test]
fn verify_changes_shares_the_cache_of_pr() {
    let project = shop();
    replace(&project, "shop.py", ">= 50", "> 49");
    let mut client = Client::of(&mut project.command(&["stdio"]));
    client
        .call("verify_changes", serde_json::json!({}))
        .unwrap();
    client.close();
    let warm = verbosely(&project, "pr");
    assert_mentions(warm.stderr, "the record of 2 of 2 tests still holds");
}
