//! A mutant is noticed only through the code's own behaviour: not by a denial, luck or a missing predecessor.

use serde_json::{Value, json};

use crate::mutants::find_gaps;
use crate::statuses::assert_agrees_with_pytest;
use crate::support::project::*;
use crate::support::*;
use crate::{mutants, mutate};

/// Each mutant reaches for what the sandbox denies, and then fails in its own way.
const DENIED_WHEN_MUTATED: &str = r#"import os
def works():  # pragma: no mutate
    try: return os.listdir('/home') is not None
    except OSError: return False
def catch(is_cached=True):
    return is_cached or works()  # pragma: no mutate
def is_cached():
    return True
IS_CACHED = True
if not IS_CACHED: os.listdir('/home')  # pragma: no mutate
"#;

fn module(code: &str, tests: &str) -> Project {
    Project::new(&[
        ("lib.py", code),
        ("test_lib.py", &format!("import lib, os\n{tests}")),
    ])
}

fn statuses(report: &Value) -> Vec<&str> {
    mutants(report)
        .iter()
        .map(|it| it["status"].as_str().unwrap())
        .collect()
}

#[test]
fn a_mutant_that_meets_a_denial_is_untried_whatever_it_does_next() {
    let tests = "def test_catch(): assert lib.catch()\ndef test_retry():\n    while not lib.is_cached() and not lib.works(): pass";
    let report = mutate(&module(DENIED_WHEN_MUTATED, tests), &[]).json();
    assert_eq!(statuses(&report), ["untried"; 3], "{report}");
    for mutant in mutants(&report) {
        assert_mentions(&mutant["reason"], "The sandbox denied");
    }
}

#[test]
fn find_gaps_gives_no_verdict_if_every_mutant_meets_a_denial() {
    let folder = tempfile::tempdir().unwrap();
    let policy = write(folder.path(), "policy.toml", "gate.modules = []");
    let mut client = Client::of(&mut claimcheck(&["stdio", "--policy", &policy]));
    let report = find_gaps(
        &mut client,
        DENIED_WHEN_MUTATED,
        "assert catch()\nassert is_cached() or works()",
    );
    assert_eq!(
        (&report["verdict"], &report["summary"]["untried"]),
        (&json!("REJECTED"), &json!(3)),
        "{report}"
    );
    assert_mentions(&report["reason"], "The sandbox denied");
}

#[test]
fn a_flaky_test_kills_nothing_with_or_without_a_sign_of_chance() {
    let code = "def f(n):\n    return [n + 1, n + 2, n + 3, n + 4]\n";
    for coin in [
        "random.random() < 0.5",
        "open('/dev/urandom', 'rb', 0).read(1) < b'\\x80'",
    ] {
        let tests = format!(
            "import random\ndef test_steady(): lib.f(1)\ndef test_flaky():\n    lib.f(1)\n    assert {coin}"
        );
        // That plugin would seed the coin, and make the test steady.
        let report = mutate(&module(code, &tests), &["--", "-p", "no:randomly"]).json();
        assert_eq!(statuses(&report), ["survived"; 9], "{coin}: {report}");
        assert_mentions(&report["notes"], "test_flaky");
    }
}

#[test]
fn what_earlier_tests_leave_in_memory_is_taken_into_account() {
    assert_agrees_with_pytest(&Project::new(&[
        (
            "leftovers.py",
            include_str!("../cases/leftovers/leftovers.py"),
        ),
        ("pytest.ini", include_str!("../cases/leftovers/pytest.ini")),
        (
            "tests/test_leftovers.py",
            include_str!("../cases/leftovers/tests/test_leftovers.py"),
        ),
    ]));
}

#[test]
fn a_test_that_an_earlier_ones_file_spares_kills_nothing() {
    let code = "def rate():\n    return 7\n";
    for (place, leave) in [
        ("os.path.expanduser('~/off')", "open(PLACE, 'w').close()"),
        ("'off'", "os.mkdir(PLACE)"),
        ("'off'", "os.system('touch off')"),
    ] {
        let tests = format!(
            "PLACE = {place}\ndef test_first(): {leave}\n\
             def test_second(): assert (lib.rate() == 7) + os.path.exists(PLACE)"
        );
        let report = mutate(&module(code, &tests), &["--", "-p", "no:randomly"]).json();
        assert_eq!(statuses(&report), ["survived"], "{leave}: {report}");
    }
}

#[test]
fn a_cache_on_disk_hides_no_mutant() {
    let code = "def rate():\n    return 7\n";
    // Like numba's, it is kept beside the source, and a hit does not run the function.
    let tests = r#"def test():
    for folder in '__pycache__', os.path.expanduser('~/.cache'):
        os.makedirs(folder, exist_ok=True)
        if not os.path.exists(f'{folder}/rate'):
            with open(f'{folder}/rate', 'w') as file: file.write(str(lib.rate()))
    assert '7' in (open('__pycache__/rate').read(), open(f'{folder}/rate').read())
"#;
    assert_eq!(
        statuses(&mutate(&module(code, tests), &[]).json()),
        ["killed"]
    );
}

#[test]
fn a_line_that_only_a_subprocess_runs_is_covered() {
    let code = "def rate():\n    return 7\ndef unused():\n    return 8\n";
    let tests = "import subprocess, sys\ndef test(): subprocess.check_call([sys.executable, '-c', 'import lib; lib.rate()'])";
    let report = mutate(&module(code, tests), &[]).json();
    assert_eq!(statuses(&report), ["survived", "uncovered"]);
}

#[test]
fn tooling_is_mutated_only_if_the_tests_run_it() {
    let code = "def rate():\n    return 7\n";
    let project = Project::new(&[
        ("tasks.py", code),
        ("noxfile.py", code),
        (
            "test_tasks.py",
            "import tasks\ndef test(): assert tasks.rate() == 7",
        ),
    ]);
    let report = mutate(&project, &[]).json();
    assert_eq!(
        (statuses(&report), &mutants(&report)[0]["file"]),
        (vec!["killed"], &json!("tasks.py"))
    );

    let finished = mutate(
        project.write(&[("test_tasks.py", "def test(): assert True")]),
        &[],
    );
    assert_eq!(finished.code, 2);
    assert_mentions(finished.stderr, "no Python code besides tests");
}
