//! Settings, plugins and habits of real suites.

use crate::support::project::*;
use crate::support::*;

fn with_tests(tests: &str) -> Finished {
    Project::with_fix(&[])
        .write(&[(
            "tests/test_new.py",
            &format!("import os, sys, pytest\nfrom lib import clamp\n{tests}"),
        )])
        .pr(&[])
}

#[test]
fn addopts_change_no_verdict() {
    let tests = format!(
        "{GUARD_TEST}def test_later(): assert clamp(-1) == 0\ndef test_same(): assert clamp(2) == 2\n"
    );
    for options in [
        "--cov=lib --cov-fail-under=100 -x",
        "-n auto --reruns 3 -p randomly",
        "--import-mode=importlib -s --pdb",
    ] {
        let settings = format!("[pytest]\naddopts = {options}\nfilterwarnings = error");
        let finished = Project::with_fix(&[("pytest.ini", &settings)])
            .write(&[("tests/test_new.py", &tests)])
            .pr(&[]);
        expect(
            &finished,
            0,
            "test_negative=KILLED test_later=KILLED test_same=DECORATIVE",
            "",
        );
    }
}

#[test]
fn a_test_may_depend_on_an_earlier_one() {
    let first = "import lib\ndef test_first(): lib.ready = True\n";
    let second = "import lib\ndef test_second(): assert lib.ready and lib.clamp(-1) == 0\n";
    for (file, text) in [
        ("tests/test_a.py", format!("{first}{second}")),
        ("tests/test_b.py", second.into()),
    ] {
        expect(
            &Project::with_fix(&[("tests/test_a.py", first)])
                .write(&[(file, &text)])
                .pr(&[]),
            0,
            "test_second=KILLED",
            "",
        );
    }
}

#[test]
fn tests_may_clear_the_environment_change_folder_and_patch_what_the_runner_uses() {
    let tests = "def test_a(monkeypatch):\n    os.environ.clear()\n    os.chdir('/')\n    monkeypatch.setattr(os, 'write', None)\n    assert clamp(1) == 1\n\
        def test_b(): assert clamp(-1) == 0\ndef test_main(): assert sys.modules['__main__'].__file__ and os.listdir('/dev/fd')\n";
    expect(
        &with_tests(tests),
        0,
        "test_a=DECORATIVE test_b=KILLED test_main=DECORATIVE",
        "",
    );
}

#[test]
fn a_hang_or_a_crash_on_the_base_leaves_the_others_their_verdicts() {
    let tests = "def test_hang():\n    while clamp(-1): pass\ndef test_crash(): clamp(-1) and os.abort()\n\
        def test_kills_pytest(): clamp(-1) and os.kill(os.getppid(), 9) or clamp(-1) and os._exit(0)\ndef test_same(): assert clamp(1) == 1\n";
    let finished = with_tests(tests);
    expect(
        &finished,
        0,
        "test_hang=KILLED test_crash=KILLED test_kills_pytest=KILLED test_same=DECORATIVE",
        "",
    );
    assert_eq!(
        [0, 1].map(|at| finished.json()["tests"][at]["killed_by"].clone()),
        ["timeout", "crash"]
    );
}

#[test]
fn what_one_side_writes_is_gone_for_the_next() {
    let tests = "def test_writes():\n    assert not os.path.exists('made') and os.path.exists('tests/test_old.py')\n    os.mkdir('made', 0)\n    os.remove('tests/test_old.py')\n";
    expect(
        &with_tests(tests),
        1,
        "test_writes=DECORATIVE",
        "error:unguarded",
    );
}

#[test]
fn luck_is_no_guard() {
    for test in [
        "def test(): assert list({'north', 'south'})[0] == 'north' and clamp(-1) == 0",
        "import random\ndef test(): assert random.random() < 0.5",
    ] {
        assert_eq!(verdicts(&with_tests(test)), "test=BROKEN_TEST");
    }
}

#[test]
fn a_thread_started_on_import_keeps_running() {
    let tests = "import queue, threading\nasked, answered = queue.Queue(), queue.Queue()\n\
        threading.Thread(target=lambda: answered.put(clamp(asked.get())), daemon=True).start()\n\
        def test():\n    asked.put(-1)\n    assert answered.get(timeout=3) == 0\n";
    expect(&with_tests(tests), 0, "test=KILLED", "");
}

#[test]
fn arguments_and_settings_reach_pytest() {
    let project = Project::with_fix(&[(
        "pyproject.toml",
        "[tool.claimcheck]\npytest-args = ['-m', 'not slow']",
    )]);
    let tests = format!(
        "import pytest\n{GUARD_TEST}@pytest.mark.slow\ndef test_slow(): assert 0\ndef test_other(): assert 0\n"
    );
    expect(
        &project
            .write(&[("tests/test_new.py", &tests)])
            .pr(&["--", "-k", "not other"]),
        0,
        "test_negative=KILLED",
        "",
    );
}

#[test]
fn a_test_is_not_killed_by_what_a_failed_neighbour_leaves() {
    let tests = "left = []\ndef test_guard():\n    left.append(1)\n    assert clamp(-1) == 0\n    left.pop()\ndef test_innocent(): assert not left\n";
    expect(
        &with_tests(tests),
        0,
        "test_guard=KILLED test_innocent=DECORATIVE",
        "",
    );
}

#[test]
fn a_test_is_found_again_whatever_its_id_looks_like() {
    let renaming = "import pytest\ndef pytest_pycollect_makeitem(collector, name, obj):\n    \
        if name == 'spec': return pytest.Function.from_parent(collector, name='clamps', callobj=obj)";
    let project = Project::with_fix(&[("conftest.py", renaming)]);
    let tests = format!("{GUARD_TEST}def test_seven(): assert clamp(7) == 7\n");
    project.write(&[("tests/[v2]/test_new.py", &tests)]);
    let verdicts = |project: &Project| {
        let report = project.pr(&[]).json();
        report["tests"]
            .as_array()
            .unwrap()
            .iter()
            .map(|test| test["verdict"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(verdicts(&project), ["KILLED", "DECORATIVE"]);
    project.write(&[(
        "tests/[v2]/test_new.py",
        &GUARD_TEST.replace("test_negative", "spec"),
    )]);
    assert_eq!(verdicts(&project), ["KILLED"]);
}
