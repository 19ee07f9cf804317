//! Only the code's own behaviour decides a verdict: no denial, no budget, and no gap in what we saw.

use crate::support::project::*;
use crate::support::*;

/// Returns 1 in the sandbox, and 0 anywhere else.
const PROBE: &str = "import os\ndef status():\n    try: os.listdir('/home')\n    except OSError: return 1\n    return 0\n";
const CLAIM: [&str; 4] = ["--claim", "clamp is fixed", "--entity", "clamp"];

fn with_new_tests<'a>(project: &'a Project, tests: &str) -> &'a Project {
    let imports = "import lib, os, pytest, signal, subprocess, sys";
    project.write(&[("tests/test_new.py", &format!("{imports}\n{tests}"))])
}

fn stored_claims(project: &Project) -> usize {
    let listed = run(&mut project.command(&["claims", "list"]));
    listed.json().as_array().unwrap().len()
}

#[track_caller]
fn assert_all_denied(finished: &Finished, count: usize) {
    let report = finished.json();
    let tests = report["tests"].as_array().unwrap();
    for test in tests {
        assert_eq!(test["verdict"], "REJECTED", "{test}");
        assert_mentions(&test["reason"], "The sandbox denied");
    }
    assert_eq!((finished.code, tests.len()), (3, count), "{report}");
}

#[test]
fn a_denial_that_is_caught_makes_no_broken_test() {
    let project = Project::with_fix(&[("probe.py", PROBE)]);
    let tests = r#"import multiprocessing, probe, threading
def test_here(): assert probe.status() == 0
def test_in_a_library(): assert list(os.walk('/home'))
def test_in_a_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(probe.status()))
    thread.start(); thread.join()
    assert found == [0]
def test_in_a_fork():
    process = multiprocessing.get_context('fork').Process(target=lambda: os._exit(probe.status()))
    process.start(); process.join()
    assert process.exitcode == 0
def test_in_python(): assert subprocess.call([sys.executable, '-c', 'import probe; exit(probe.status())']) == 0
def test_in_a_program(): assert subprocess.call(['ls', '/home']) == 0
def test_behind_a_pipe(): assert subprocess.run(['ls', '/home'], capture_output=True).returncode == 0
def test_checked(): subprocess.check_output(['ls', '/home'], stderr=subprocess.STDOUT)
def test_then_exits(): assert probe.status() == 0 or os._exit(1)
"#;
    assert_all_denied(&with_new_tests(&project, tests).pr(&[]), 9);
}

#[test]
fn a_denial_that_only_the_base_catches_makes_no_guard() {
    let on_call = format!("{PROBE}def clamp(n):\n    return max(n, status())\n");
    let on_import = format!("{PROBE}LEAST = status()\ndef clamp(n):\n    return max(n, LEAST)\n");
    for base in [on_call, on_import] {
        let project = Project::with_fix(&[("lib.py", &base)]);
        project.write(&[("tests/test_new.py", GUARD_TEST)]);
        assert_all_denied(&project.pr(&CLAIM), 1);
        assert_eq!(stored_claims(&project), 0);
    }
}

#[test]
fn a_denial_that_both_versions_meet_on_import_spoils_no_guard() {
    let project = Project::with_fix(&[("conftest.py", &format!("{PROBE}status()"))]);
    let finished = project.write(&[("tests/test_new.py", GUARD_TEST)]).pr(&[]);
    assert_eq!(verdicts(&finished), "test_negative=KILLED");
}

#[test]
fn a_signal_that_the_test_sends_is_its_own_behaviour() {
    let ignoring = "import signal\ndef clamp(n):\n    signal.signal(signal.SIGTERM, signal.SIG_IGN)\n    return n\n";
    let tests = r#"def test_raised():
    lib.clamp(1); signal.raise_signal(signal.SIGTERM)
    assert True
def test_in_a_subprocess():
    script = 'import lib, os; lib.clamp(1); os.kill(os.getpid(), 15)'
    assert subprocess.call([sys.executable, '-c', script]) == 0
"#;
    let project = Project::with_fix(&[]);
    let finished = with_new_tests(project.write(&[("lib.py", ignoring)]), tests).pr(&[]);
    assert_eq!(
        verdicts(&finished),
        "test_raised=KILLED test_in_a_subprocess=KILLED"
    );
}

const GUARD_AND_DECORATION: &str =
    "def test_guard(): assert lib.clamp(-5) == 0\ndef test_other(): assert lib.clamp(5) == 5\n";

#[test]
fn each_test_is_judged_though_todays_set_up_needs_the_change() {
    let code = format!("{FIXED}class Loose(Warning): pass\nDEFAULT = clamp(1)\n");
    for set_up in [
        (
            "pytest.ini",
            "[pytest]\npythonpath = .\nfilterwarnings = ignore::lib.Loose",
        ),
        ("tests/conftest.py", "from lib import DEFAULT"),
        ("tests/conftest.py", "import lib\nTWICE = lib.DEFAULT * 2"),
        ("tests/conftest.py", "import lib\nassert lib.clamp(-1) == 0"),
    ] {
        let project = Project::with_fix(&[]);
        project.write(&[("lib.py", &code), set_up]);
        let finished = with_new_tests(&project, GUARD_AND_DECORATION).pr(&[]);
        assert_mentions(
            verdicts(&finished),
            "test_guard=KILLED test_other=DECORATIVE",
        );
    }
}

#[test]
fn a_base_that_cannot_be_loaded_at_all_kills_nothing() {
    let project = Project::with_fix(&[("lib.py", "1 / 0"), ("conftest.py", "import lib")]);
    let finished = with_new_tests(&project, GUARD_AND_DECORATION).pr(&CLAIM);
    assert_eq!(
        (finished.code, &*verdicts(&finished)),
        (3, "test_guard=REJECTED test_other=REJECTED")
    );
    assert_eq!(stored_claims(&project), 0);
}

#[test]
fn a_weak_kill_stores_no_claim() {
    let fixed = format!("{BROKEN}def double(n):\n    return n * 2\n");
    let project = Project::with_fix(&[]);
    with_new_tests(
        project.write(&[("lib.py", &fixed)]),
        "def test(): assert lib.double(2)",
    );
    assert_eq!(verdicts(&project.pr(&CLAIM)), "test=REJECTED");
    assert_eq!(stored_claims(&project), 0);

    let mut verify = project.command(&["verify", "--json"]);
    for (name, text) in [
        ("fixed", &*fixed),
        ("broken", BROKEN),
        ("test", "assert double(2)"),
    ] {
        verify
            .arg(format!("--{name}"))
            .arg(write(project.home.path(), name, text));
    }
    assert_eq!(
        run(verify.args(CLAIM)).json()["tests"][0]["killed_by"],
        "missing-name"
    );
    assert_eq!(stored_claims(&project), 0);
}

#[test]
fn a_test_that_runs_in_a_fork_keeps_its_result() {
    // Like pytest-forked, it sends nothing but the reports back.
    let conftest = r#"import os, pickle, pytest
from _pytest import runner
@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try: os.write(writing, pickle.dumps([it._to_json() for it in runner.runtestprotocol(item, log=False)]))
        finally: os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    for report in pickle.loads(os.read(reading, 1 << 16)):
        item.ihook.pytest_runtest_logreport(report=runner.TestReport._from_json(report))
    return True
"#;
    let project = Project::with_fix(&[("conftest.py", conftest)]);
    let tests = format!("{GUARD_AND_DECORATION}def test_wrong(): assert lib.clamp(1) == 9");
    let finished = with_new_tests(&project, &tests).pr(&[]);
    assert_eq!(
        (finished.code, &*verdicts(&finished)),
        (
            1,
            "test_guard=KILLED test_other=DECORATIVE test_wrong=BROKEN_TEST"
        )
    );
}

#[test]
fn rows_from_a_set_are_known_by_their_parameters() {
    let tests = "@pytest.mark.parametrize('row', list({('a', -5, 0), ('b', 1, 1), (None, 2, 2), ('d', 3, 3)}))\n\
        def test(row): assert lib.clamp(row[1]) == row[2]";
    let finished = with_new_tests(&Project::with_fix(&[]), tests).pr(&[]);
    let verdicts = verdicts(&finished);
    let counts = ["KILLED", "DECORATIVE"].map(|verdict| verdicts.matches(verdict).count());
    assert_eq!((finished.code, counts), (0, [1, 3]), "{verdicts}");
}

#[test]
fn no_gap_is_reported_beside_a_test_that_could_not_run() {
    let project = Project::with_fix(&[(
        "tests/test_denied.py",
        "import os, lib\ndef test(): os.listdir('/home')",
    )]);
    let finished = project
        .write(&[("tests/test_new.py", GUARD_TEST)])
        .pr_with_mutants();
    assert_eq!(verdicts(&finished), "test_negative=KILLED");
    assert!(!findings(&finished).contains("gap"), "{}", finished.stdout);
}

#[test]
fn the_tests_that_read_changed_data_are_judged_however_they_read_it() {
    let tests = r#"import ctypes, lib, os, pathlib, subprocess, sys
DATA = pathlib.Path(__file__).parent / 'data'
LOADED = (DATA / 'loaded').read_text()
def check(text): assert lib.clamp(int(text)) >= 0
def test_c():
    buffer, libc = ctypes.create_string_buffer(9), ctypes.CDLL(None)
    libc.read(libc.open(bytes(DATA / 'c'), 0), buffer, 8)
    check(buffer.value)
def test_program(): check(subprocess.check_output(['cat', DATA / 'program']))
def test_python(): check(subprocess.check_output([sys.executable, '-c', 'print(open("python").read())'], cwd=DATA))
def test_loaded(): check(LOADED)
def test_listed():
    for name in os.listdir(DATA / 'listed'): check(name)
def test_sample(): check((DATA / 'sample.py').read_text())
def test_untouched(): check((DATA / 'untouched').read_text())
"#;
    let paths =
        ["c", "program", "python", "loaded", "sample.py"].map(|name| format!("tests/data/{name}"));
    let holding = |text| paths.each_ref().map(|path| (path.as_str(), text));
    let others = [
        ("tests/test_data.py", tests),
        ("tests/data/listed/1", ""),
        ("tests/data/untouched", "1"),
    ];
    let project = Project::with_fix(&[&holding("1")[..], &others].concat());
    project
        .write(&holding("-1"))
        .write(&[("tests/data/listed/-1", "")]);
    assert_eq!(
        verdicts(&project.pr_with_mutants()),
        "test_c=KILLED test_program=KILLED test_python=KILLED test_loaded=KILLED test_listed=KILLED test_sample=KILLED"
    );
}

#[test]
fn a_new_sample_that_adds_a_row_is_judged() {
    let tests = "import lib, pathlib, pytest\n\
        @pytest.mark.parametrize('name', sorted(it.stem for it in pathlib.Path('tests/data').glob('*.py')))\n\
        def test(name): assert lib.clamp(int(open(f'tests/data/{name}.py').read())) >= 0";
    let project =
        Project::with_fix(&[("tests/test_samples.py", tests), ("tests/data/old.py", "1")]);
    let finished = project.write(&[("tests/data/new.py", "-1")]).pr(&[]);
    assert_eq!(
        (finished.code, &*verdicts(&finished)),
        (0, "test[new]=KILLED")
    );
}

#[test]
fn a_file_that_the_tests_import_is_code_whatever_its_name() {
    for (path, module) in [("tasks.py", "tasks"), ("examples/demo.py", "examples.demo")] {
        let project = Project::new(&[(path, BROKEN)]);
        let test = GUARD_TEST.replace("lib", module);
        let finished = project
            .write(&[(path, FIXED), ("tests/test_new.py", &test)])
            .pr(&[]);
        assert_eq!(
            (finished.code, &*verdicts(&finished)),
            (0, "test_negative=KILLED"),
            "{path}"
        );
    }
}

#[test]
fn a_seed_that_is_set_on_import_holds_on_both_sides() {
    let project = Project::with_fix(&[("conftest.py", "import random\nrandom.seed(0)")]);
    let test = "import random\ndef test_drawn(): assert lib.clamp(5) is not None and random.randrange(10**9) == 906691059";
    let finished = with_new_tests(&project, test).pr(&["--", "-p", "no:randomly"]);
    assert_eq!(finished.json()["tests"][0]["verdict"], "DECORATIVE");
}
