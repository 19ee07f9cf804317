//! `claimcheck doctor`, in a project.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::support::project::*;
use crate::support::*;

fn doctor(project: &Project, arguments: &[&str]) -> Finished {
    let mut command = project.command(&["doctor"]);
    project.check(command.args(arguments).env("SHOP_KEY", "swordfish"))
}

#[test]
fn each_cause_is_named_with_the_option_that_mends_it() {
    let project = Project::with_fix(&[(".gitignore", ".env")]);
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = project.home.path().join("socket");
    let _unix_service = UnixListener::bind(&socket).unwrap();
    let tests = format!(
        "
import os, socket
def test_key(): assert os.environ['SHOP_KEY']
def test_key_again(): assert os.getenv('SHOP_KEY')
def test_file(): assert open('.env').read()
def test_port(): socket.create_connection(('127.0.0.1', {})).close()
def test_socket(): socket.socket(socket.AF_UNIX).connect({socket:?})
def test_wrong(): assert 1 == 2
",
        service.local_addr().unwrap().port()
    );
    project.write(&[(".env", "KEY=swordfish"), ("tests/test_new.py", &tests)]);

    let finished = doctor(&project, &[]);
    assert_eq!(finished.code, 3, "{}", finished.stdout);
    for words in [
        "1 test passed in the sandbox, 1 failed, 5 could not run",
        "Pass `--env SHOP_KEY` for 2 tests:\n  tests/test_new.py::test_key\n",
        "Pass `--include .env` for 1 test:",
        "Pass `--allow network` for 1 test:",
        "Pass `--allow ipc` for 1 test:",
        "the cause:\n  tests/test_new.py::test_wrong",
    ] {
        assert_mentions(&finished.stdout, words);
    }
    assert!(!finished.stdout.contains("swordfish"));

    let remedy = ["--env=SHOP_KEY", "--include=.env", "--allow=network,ipc"];
    let arguments = [&remedy[..], &["--json", "--", "-k", "not wrong"]].concat();
    let finished = doctor(&project, &arguments);
    assert_eq!(finished.code, 0);
    let suite = json!({"passed": 6, "skipped": 0, "needs": [], "failed": []});
    assert_eq!(finished.json()["suite"], suite);
}

#[test]
fn a_limit_is_named() {
    let project = Project::with_fix(&[]);
    let test = "
import subprocess
def test_crowd():
    for process in [subprocess.Popen(['sleep', '5']) for _ in range(12)]:
        process.wait()
";
    project.write(&[("tests/test_new.py", test)]);
    let policy = write(project.home.path(), "policy.toml", "limits.processes = 8");
    let finished = doctor(&project, &["--policy", &policy]);
    assert_mentions(&finished.stdout, "Pass `--policy` for 1 test:");
    assert_mentions(&finished.stdout, "limit on processes");
}

#[test]
fn a_suite_that_does_not_load_names_what_it_needs() {
    let conftest = ("conftest.py", "import os\nos.environ['SHOP_KEY']");
    let finished = doctor(&Project::with_fix(&[conftest]), &[]);
    assert_eq!(finished.code, 3);
    assert_mentions(&finished.stdout, "--env SHOP_KEY");
}

#[test]
fn a_long_suite_is_stopped_or_left_out() {
    let project = Project::with_fix(&[]);
    project.write(&[(
        "tests/test_new.py",
        "import time\ndef test(): time.sleep(600)",
    )]);
    let finished = doctor(&project, &["--budget=1s"]);
    assert_eq!(finished.code, 0);
    assert_mentions(finished.stdout, "still running after 1s");
    assert_eq!(
        doctor(&project, &["--budget=0", "--json"]).json()["suite"],
        json!(null)
    );
}
