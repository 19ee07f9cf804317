//! Survivors are settled without the whole suite, but only if they leave nothing behind.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::support::project::*;
use crate::support::*;
use crate::{mutants, mutate};

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Carrier {
    code: String,
    fixture: String,
    first: String,
    second: String,
    third: String,
}

/// A suite that is quick is simply run, so each of these has a slow test at its end.
fn slow_test(seconds: f32) -> String {
    format!("import time\ndef test_slow(): time.sleep({seconds})\n")
}

fn statuses(finished: &Finished) -> Vec<String> {
    let status = |it: &serde_json::Value| it["status"].as_str().unwrap().to_owned();
    mutants(&finished.json()).iter().map(status).collect()
}

impl Carrier {
    fn project(&self, slow_seconds: f32) -> Project {
        let parameters = if self.fixture.is_empty() {
            ""
        } else {
            "shared"
        };
        let test = |(name, body): (&str, &String)| {
            let body = body.replace('\n', "\n    ");
            format!("def test_{name}({parameters}):\n    {body}\n    pass\n")
        };
        let bodies = [("1", &self.first), ("2", &self.second), ("3", &self.third)];
        let tests = bodies.map(test).concat();
        let code = self.code.replace('\n', "  # pragma: no mutate\n");
        Project::new(&[
            (
                "lib.py",
                &format!("def value():\n    return 7\n{code}  # pragma: no mutate\n"),
            ),
            (
                "test_a.py",
                &format!(
                    "import lib, pytest\nfrom lib import value\n{}\n{tests}",
                    self.fixture
                ),
            ),
            ("test_z.py", &slow_test(slow_seconds)),
        ])
    }
}

/// The suites mostly sleep, so several run at a time.
fn assert_all_are_found(carriers: &str, slow_seconds: f32) {
    let carriers: BTreeMap<String, Carrier> = toml::from_str(carriers).unwrap();
    let missed = |(name, carrier): &(&String, &Carrier)| {
        let finished = mutate(&carrier.project(slow_seconds), &["--", "-p", "no:randomly"]);
        (statuses(&finished) != ["killed"]).then(|| format!("{name}: {}\n", finished.stdout))
    };
    let carriers = Vec::from_iter(&carriers);
    let missed: String = std::thread::scope(|scope| {
        let start =
            |share| scope.spawn(move || String::from_iter(<[_]>::iter(share).filter_map(missed)));
        let threads = Vec::from_iter(carriers.chunks(carriers.len().div_ceil(3)).map(start));
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    });
    assert!(missed.is_empty(), "{missed}");
}

#[test]
fn whatever_carries_a_mutant_to_a_later_test_is_found() {
    assert_all_are_found(include_str!("../cases/carriers.toml"), 0.4);
}

#[test]
fn whatever_carries_a_mutant_from_the_import_to_a_test_is_found() {
    assert_all_are_found(include_str!("../cases/import_carriers.toml"), 3.0);
}

#[test]
fn a_survivor_that_acts_on_import_needs_only_the_tests_that_read_what_it_changes() {
    // The order of a set of classes is luck, and `raises` gives an object of pytest's.
    let tests = "import lib, pytest\nKINDS = {type(it, (), {}) for it in 'ABCDEFGH'}\nFAILS = pytest.raises(OSError)\ndef test(): assert lib.fits(1)";
    let code = "LIMIT = 50\nclass Cart:\n    most = 9\ndef fits(n):\n    return n < LIMIT  # pragma: no mutate\n";
    let project = Project::new(&[
        ("lib.py", code),
        ("test_a.py", tests),
        ("test_z.py", &slow_test(5.0)),
    ]);
    let finished = mutate(&project, &["--verbose", "--", "-p", "no:randomly"]);
    assert_eq!(statuses(&finished), ["survived", "survived"]);
    let log = finished.stderr;
    assert!(!log.contains("to see if any test notices"), "{log}");
}

#[test]
fn mutants_are_tried_while_the_suite_sleeps_and_a_later_test_still_counts() {
    let code = "def early():\n    return 7\ndef late():\n    return 7\n";
    let first = "import lib\ndef test(): assert lib.early() == 7 and lib.late()";
    let last = slow_test(5.0) + "import lib\ndef test_last(): assert lib.late() == 7";
    let project = Project::new(&[("lib.py", code), ("test_a.py", first), ("test_z.py", &last)]);
    let finished = mutate(&project, &["--verbose", "--", "-p", "no:randomly"]);
    assert_eq!(statuses(&finished), ["killed", "killed"]);
    assert_mentions(
        finished.stderr,
        "Trying 2 mutants on the record of the first 1 test",
    );
    // With a way out of the sandbox, they could disturb the record.
    let arguments = ["--verbose", "--allow", "ipc", "--", "-p", "no:randomly"];
    let log = mutate(&project, &arguments).stderr;
    assert!(!log.contains("on the record of the first"), "{log}");
}

/// It has survivors in a body and in two defaults, and its tests leave the same things either way.
const HARMLESS: &str = r#"import decimal, logging, re
CALLS = []
def size(n, least=2, *, most=50):
    logging.getLogger("sizes").info("%s", n)
    CALLS.extend(re.findall("[0-9]", str(n)))  # pragma: no mutate
    return least <= n <= most  # pragma: no mutate
def is_large(n):
    return n > 100
def unused(n):
    return n + 1
"#;

#[test]
fn a_survivor_that_leaves_nothing_needs_no_run_of_the_suite() {
    let with_pytest = "import lib, pytest, uuid
@pytest.fixture(scope='session')
def token(): return [uuid.uuid4()]
def test_leaves_noise(): lib.CALLS.append(uuid.uuid4())
def test_size(token, tmp_path):
    (tmp_path / 'n').write_text(str(token))
    assert lib.size(7)
def test_other(): pass
def test_large(): assert lib.is_large(999)";
    let with_unittest = "import lib, time, unittest, uuid
class Test(unittest.TestCase):
    @classmethod
    def setUpClass(cls): cls.token = [uuid.uuid4()]
    def test_a(self): self.assertTrue(lib.size(7))
    def test_b(self): time.sleep(4)
    def test_c(self): self.assertTrue(lib.is_large(999))";
    let pytest_project = [("test_a.py", with_pytest), ("test_z.py", &slow_test(4.0))];
    let unittest_project = [
        ("test_a.py", with_unittest),
        (
            "pyproject.toml",
            "[tool.claimcheck]\nframework = 'unittest'",
        ),
    ];
    for files in [pytest_project, unittest_project] {
        let project = Project::new(&files);
        let finished = mutate(project.write(&[("lib.py", HARMLESS)]), &["--verbose"]);
        let summary = &finished.json()["summary"];
        assert_eq!(
            [&summary["survived"], &summary["uncovered"]],
            [4, 3],
            "{summary}"
        );
        assert!(
            !finished.stderr.contains("to see if any test notices"),
            "{}",
            finished.stderr
        );
    }
}

#[test]
fn a_slow_test_runs_first_if_it_writes_what_the_mutant_reads() {
    let code = "MODE = {}\ndef size():\n    return 7 if MODE else None\n";
    let tests = "import lib, time
def test_writes():
    time.sleep(0.1)
    lib.MODE['strict'] = True
def test_reads(): assert lib.size() in (7, None)";
    let project = Project::new(&[
        ("lib.py", code),
        ("test_a.py", tests),
        ("test_z.py", &slow_test(1.0)),
    ]);
    let report = mutate(&project, &[]).json();
    let eight = mutants(&report).iter().find(|it| it["to"] == "8");
    assert_eq!(eight.unwrap()["status"], "killed");
}

#[test]
fn a_server_that_outlives_its_test_carries_only_what_it_has_run() {
    let code = "def served():\n    return 7\ndef other():\n    return 7\n";
    let tests = r#"import lib, pytest, subprocess, sys
SERVE = "import lib, sys\nfor _ in sys.stdin: print(lib.served(), flush=True)"
@pytest.fixture(scope="session")
def ask():
    with subprocess.Popen([sys.executable, "-c", SERVE], stdin=-1, stdout=-1, bufsize=0) as server:
        yield lambda: server.stdin.write(b"\n") and server.stdout.readline()
def test_first(ask): ask()
def test_second(ask): assert ask() == b"7\n"
"#;
    let project = Project::new(&[
        ("lib.py", code),
        ("test_a.py", tests),
        ("test_z.py", &slow_test(0.4)),
    ]);
    let finished = mutate(&project, &["--verbose"]);
    assert_eq!(statuses(&finished), ["killed", "uncovered"]);
    assert_mentions(finished.stderr, "(lib.py:4), settled by 0 tests");
}

#[test]
fn a_default_that_is_worked_out_can_break_the_import() {
    let code = "SIZES = [5]  # pragma: no mutate\ndef unused(size=SIZES[0]):\n    pass\n";
    let project = Project::new(&[
        ("lib.py", code),
        ("test_a.py", "import lib\ndef test(): pass"),
    ]);
    assert_eq!(statuses(&mutate(&project, &[])), ["killed"]);
}

#[test]
fn with_no_shortcuts_every_mutant_meets_the_whole_suite_in_a_new_process() {
    let project = crate::clamp_project();
    let finished = mutate(&project, &["--no-shortcuts", "--verbose"]);
    assert_eq!(statuses(&finished), statuses(&mutate(&project, &[])));
    let runs = finished
        .stderr
        .matches("the suite from the very start with mutant");
    assert_eq!(runs.count(), statuses(&finished).len());
}

#[test]
fn code_that_runs_only_as_the_session_ends_is_not_uncovered() {
    let conftest = "import lib\ndef pytest_sessionfinish(session):\n    if lib.value() != 7: session.exitstatus = 1";
    let project = Project::new(&[
        ("lib.py", "def value():\n    return 7\n"),
        ("conftest.py", conftest),
        ("test_a.py", "def test(): pass"),
    ]);
    assert_eq!(statuses(&mutate(&project, &[])), ["killed"]);
}

#[test]
fn a_policy_that_lets_tests_write_outside_takes_the_whole_suite() {
    let project = Project::new(&[
        ("lib.py", "def value():\n    return 7\n"),
        ("test_a.py", "import lib\ndef test(): lib.value()"),
        ("test_z.py", &slow_test(0.4)),
    ]);
    let outside = tempfile::tempdir().unwrap();
    let policy = format!("[paths]\nwrite = ['/dev/null', {:?}]", outside.path());
    let policy = write(project.home.path(), "policy.toml", policy);
    let finished = mutate(&project, &["--verbose", "--policy", &policy]);
    assert_mentions(finished.stderr, "may leave something outside the sandbox");
}
