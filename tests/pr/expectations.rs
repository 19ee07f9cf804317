//! What a project's tests expect to find around them, and what they are told if it is withheld.

use std::net::TcpListener;

use crate::support::project::*;
use crate::support::*;

/// A project whose one new test does `first`, and then guards the fix.
fn guard_after(first: &str, base: &[(&str, &str)]) -> Project {
    let project = Project::with_fix(base);
    let test = format!(
        "import os, sys\nfrom lib import clamp\n\ndef test(tmp_path):\n    {first}\n    assert clamp(-5) == 0\n"
    );
    project.write(&[("tests/test_new.py", &test)]);
    project
}

#[test]
fn the_arguments_are_those_of_the_projects_own_command() {
    let check = "assert 'pytest' in sys.argv[0] and sys.argv[1:] == ['-q']";
    let finished = guard_after(check, &[]).pr(&["--", "-q"]);
    assert_eq!(verdicts(&finished), "test=KILLED");
}

#[test]
fn a_project_that_uses_xdist_finds_itself_in_a_worker() {
    let settings = ("pytest.ini", "[pytest]\naddopts = -n 2");
    let in_worker = "assert os.environ['PYTEST_XDIST_WORKER'] == 'gw0'";
    assert_eq!(
        verdicts(&guard_after(in_worker, &[settings]).pr(&[])),
        "test=KILLED"
    );
    let alone = "assert 'PYTEST_XDIST_WORKER' not in os.environ";
    assert_eq!(verdicts(&guard_after(alone, &[]).pr(&[])), "test=KILLED");
}

#[test]
fn a_basetemp_outside_the_sandbox_is_replaced() {
    let project = guard_after("(tmp_path / 'file').write_text('')", &[]);
    let outside = project.home.path().join("basetemp");
    let settings = format!("[pytest]\naddopts = --basetemp={}", outside.display());
    project.write(&[("pytest.ini", &settings)]);
    assert_eq!(verdicts(&project.pr(&[])), "test=KILLED");
    assert!(!outside.exists());
}

#[test]
fn a_hidden_file_or_variable_is_named_but_never_shown() {
    let through_dotenv = "import dotenv; dotenv.load_dotenv(); assert os.getenv('FROM_FILE')";
    let through_a_library = "from starlette.config import Config; Config()('SHOP_KEY')";
    let ways = [
        (through_a_library, "--env", "SHOP_KEY"),
        ("assert open('.env').read()", "--include", ".env"),
        (through_dotenv, "--include", ".env"),
        ("assert os.environ['SHOP_KEY']", "--env", "SHOP_KEY"),
        ("assert os.getenv('SHOP_KEY')", "--env", "SHOP_KEY"),
    ];
    for (first, option, name) in ways {
        let project = guard_after(first, &[(".gitignore", ".env")]);
        project.write(&[(".env", "FROM_FILE=swordfish")]);
        let pr = |more: &[&str]| {
            let mut command = project.command(&["pr", "--json", "--budget=0"]);
            run(command.args(more).env("SHOP_KEY", "swordfish"))
        };
        let finished = pr(&[]);
        assert_eq!(
            (finished.code, &*verdicts(&finished)),
            (3, "test=REJECTED"),
            "{first}"
        );
        assert_mentions(&finished.stdout, &format!("`{option} {name}`"));
        assert!(!finished.stdout.contains("swordfish"));
        assert_eq!(verdicts(&pr(&[option, name])), "test=KILLED", "{first}");
    }
}

#[test]
fn a_variable_that_the_user_lacks_too_is_the_tests_own_fault() {
    let finished = guard_after("assert os.environ['NOWHERE_SET']", &[]).pr(&[]);
    assert_eq!(verdicts(&finished), "test=BROKEN_TEST");
}

#[test]
fn a_refused_connection_is_the_sandboxs_doing_only_if_the_machine_serves_the_port() {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let tests = format!(
        "
import asyncio, socket, subprocess, sys
ADDRESS = '127.0.0.1', {}

def test_direct(): socket.create_connection(ADDRESS)
def test_async(): asyncio.run(asyncio.open_connection(*ADDRESS))
def test_caught(): assert socket.socket().connect_ex(ADDRESS) == 0

def test_in_words():
    client = f'''import socket, sys
if socket.socket().connect_ex({{ADDRESS}}): sys.exit('port {{ADDRESS[1]}} failed: Connection refused')'''
    subprocess.run([sys.executable, '-c', client], check=True)

def test_own_server():
    with socket.create_server(ADDRESS), socket.create_connection(ADDRESS):
        assert 1 == 2
",
        service.local_addr().unwrap().port()
    );
    let project = Project::with_fix(&[]);
    project.write(&[("tests/test_new.py", &tests)]);
    let in_order = ["--", "-p", "no:randomly"];
    let finished = project.pr(&in_order);
    assert_eq!(
        verdicts(&finished),
        "test_direct=REJECTED test_async=REJECTED test_caught=REJECTED test_in_words=REJECTED test_own_server=BROKEN_TEST"
    );
    assert_mentions(&finished.stdout, "`--allow network`");
    drop(service);
    assert!(!verdicts(&project.pr(&in_order)).contains("REJECTED"));
}

#[test]
fn a_denial_that_a_database_driver_puts_into_words_is_recognised() {
    let project = Project::with_fix(&[]);
    let test = r#"
class OperationalError(Exception): pass

def test():
    raise OperationalError('connection to server on socket "/run/db" failed: Permission denied')
"#;
    project.write(&[("tests/test_new.py", test)]);
    let finished = project.pr(&[]);
    assert_eq!(verdicts(&finished), "test=REJECTED");
    assert_mentions(&finished.stdout, "`--allow ipc`");
}
