//! Each status is the one that plain pytest gives.

use std::process::Command;

use serde_json::Value;

use crate::support::project::*;
use crate::support::*;
use crate::{mutants, mutate};

/// Checks each status against plain pytest, with the edit on disk.
pub fn assert_agrees_with_pytest(project: &Project) -> Value {
    let report = mutate(project, &["--", "-p", "no:randomly"]).json();
    assert!(!mutants(&report).is_empty(), "{report}");
    for mutant in mutants(&report) {
        let path = project.top.join(mutant["file"].as_str().unwrap());
        let (source, [start, end]) = (
            std::fs::read(&path).unwrap(),
            ["start", "end"].map(|key| mutant[key].as_u64().unwrap() as usize),
        );
        std::fs::write(
            &path,
            [
                &source[..start],
                mutant["to"].as_str().unwrap().as_bytes(),
                &source[end..],
            ]
            .concat(),
        )
        .unwrap();
        let mut pytest = Command::new(python());
        pytest
            .args(["-B", "-m", "pytest", "-x", "-p", "no:cacheprovider"])
            .env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
        let passes = run(pytest
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .current_dir(&project.top))
        .code
            == 0;
        std::fs::write(&path, source).unwrap();
        // None of these mutants hangs or meets a denial, so neither `timeout` nor `untried` is right.
        let wanted: &[_] = if passes {
            &["survived", "uncovered"]
        } else {
            &["killed"]
        };
        assert!(
            wanted.contains(&mutant["status"].as_str().unwrap()),
            "{mutant}"
        );
    }
    report
}

#[test]
fn killers_behind_caches_fixtures_imports_and_processes_are_found() {
    let project = Project::new(&[
        ("hazards.py", include_str!("../cases/hazards/hazards.py")),
        ("pytest.ini", include_str!("../cases/hazards/pytest.ini")),
        (
            "tests/test_hazards.py",
            include_str!("../cases/hazards/tests/test_hazards.py"),
        ),
    ]);
    let summary = &assert_agrees_with_pytest(&project)["summary"];
    assert!(
        ["killed", "survived", "uncovered"]
            .iter()
            .all(|status| summary[status] != 0),
        "{summary}"
    );
}

#[test]
fn a_failure_that_plain_pytest_would_not_have_is_no_kill() {
    let code = "\u{FEFF}seen = []\r\ndef scale(n):\r\n    return n * 2\r\nTABLE = {1: scale(1)}\r\ndef note():\r\n    seen.append('é')\r\ndef size():\r\n    return len(seen) + 5\r\n";
    let tests = "import lib\ndef test_table(): assert lib.TABLE[1] == lib.scale(1)\ndef test_first(): lib.note()\n\
        def test_needs_the_first():\n    lib.size()\n    assert lib.seen\n";
    assert_agrees_with_pytest(&Project::new(&[("lib.py", code), ("test_lib.py", tests)]));
}

#[test]
fn mutants_that_loop_crash_or_do_damage_leave_the_others_alone() {
    let code = "import os, shutil\ndef run(n):\n\
        \x20   while n < 0: pass\n\
        \x20   if n == 1: bytearray(1 << 40)\n\
        \x20   if n == 2: os.abort()\n\
        \x20   if n == 3: shutil.rmtree(os.path.dirname(__file__))\n\
        \x20   if n == 4: os.kill(os.getppid(), signal)\n\
        \x20   return n + 1\nfrom signal import SIGKILL as signal\n";
    let project = Project::new(&[
        ("lib.py", code),
        ("data", "x"),
        (
            "test_lib.py",
            "import lib\ndef test():\n    assert lib.run(0) == 1\n    assert open('data').read()",
        ),
    ]);
    let report = mutate(&project, &[]).json();
    let status = |after: &str| {
        mutants(&report)
            .iter()
            .find(|it| it["after"].as_str().unwrap().contains(after))
            .unwrap()["status"]
            .clone()
    };
    assert_eq!(
        ["n <= 0", "n != 1", "n != 2", "n != 3", "n + 2"].map(status),
        ["timeout", "killed", "killed", "killed", "killed"]
    );
    assert_eq!(
        ["n == 5", "n == 4: shutil", "n == 3: os.abort"].map(status),
        ["survived"; 3]
    );
}

#[test]
fn a_slow_path_is_no_timeout_and_the_end_of_the_session_counts() {
    let code = "ok = True\ndef count(n, fast=True):\n    if fast: return n\n    i = 0  # pragma: no mutate\n    while i < n: i += 1  # pragma: no mutate\n    return i\n";
    let conftest = "import lib\ndef pytest_sessionfinish(session):\n    session.exitstatus = int(session.exitstatus or not lib.ok)";
    let test = "import lib\ndef test(): assert lib.count(9_000_000) == 9_000_000";
    assert_agrees_with_pytest(&Project::new(&[
        ("lib.py", code),
        ("conftest.py", conftest),
        ("test_lib.py", test),
    ]));
}

#[test]
fn what_only_pytests_own_hooks_would_notice_is_noticed() {
    let code = r#"import logging, threading, warnings
class Handle:
    def __del__(self):
        assert self.size == 1
def quiet():
    warnings.simplefilter("ignore")
def old(is_new=True):
    if not is_new:
        warnings.warn("old")
def record():
    values = (1, 2)[:2]
    logging.getLogger("lib").warning("%d %d", *values[0:])
def drop():
    handle = Handle()
    handle.size = 1
def background():
    thread = threading.Thread(target=lambda: [7][0])
    thread.start()
    thread.join()
def ask(wait=False):
    if wait:
        __import__("sys").stdin.read()
"#;
    let tests = ["quiet", "old", "record", "drop", "background", "ask"]
        .map(|it| format!("def test_{it}(): lib.{it}()\n"));
    assert_agrees_with_pytest(&Project::new(&[
        ("lib.py", code),
        ("pytest.ini", "[pytest]\nfilterwarnings = error"),
        ("test_lib.py", &format!("import lib\n{}", tests.concat())),
    ]));
}

#[test]
fn a_projects_own_hooks_decide_what_fails() {
    let code = "held = []\ndef work():\n    held.append(1)\n    held.clear()\ndef find(n):\n    return {1: 'a'}[n + 1]\n";
    let conftest = "import lib, pytest\ndef pytest_runtest_teardown(): assert not lib.held\n\
        @pytest.hookimpl(wrapper=True)\ndef pytest_runtest_call():\n    try: return (yield)\n    except KeyError: pytest.skip()";
    let tests = "import lib\ndef test_work(): lib.work()\ndef test_find(): assert lib.find(0)";
    assert_agrees_with_pytest(&Project::new(&[
        ("lib.py", code),
        ("conftest.py", conftest),
        ("test_lib.py", tests),
    ]));
}

#[test]
fn tests_that_cannot_do_without_the_hooks_get_them() {
    let tests = "import lib\ndef test(request):\n    assert lib.double(2) == 4 and not request.getfixturevalue('caplog').text";
    assert_agrees_with_pytest(&Project::new(&[
        ("lib.py", "def double(n):\n    return n * 2\n"),
        ("test_lib.py", tests),
    ]));
}

#[test]
fn an_import_hook_rewrites_each_mutant_too() {
    let conftest = r#"import importlib.machinery, importlib.util, sys
class Checking(importlib.machinery.SourceFileLoader):
    def source_to_code(self, data, path):
        return super().source_to_code(data.replace(b'# checked', b"; assert size < 3"), path)
class Finder:
    def find_spec(self, name, *_):
        return importlib.util.spec_from_loader(name, Checking(name, path)) if name == "lib" else None
path = __file__.replace("conftest", "lib")
sys.meta_path.insert(0, Finder())
"#;
    let code = "def make():\n    size = 2 # checked\n    return size\n";
    let tests = "import lib\ndef test(): assert lib.make()";
    assert_agrees_with_pytest(&Project::new(&[
        ("lib.py", code),
        ("conftest.py", conftest),
        ("test_lib.py", tests),
    ]));
}

#[test]
fn tables_defaults_and_a_source_that_is_read_back() {
    let code = "SIZES = {'a': 1, 'b': 2, 'c': 3}\nNAME = 'lib'\n\
        def grow(n, by=2):\n    return n + by\ndef shrink(n, by=2):\n    return n - by\n";
    let tests = r#"import lib, pytest
@pytest.mark.parametrize("twice", [False, True])
@pytest.mark.parametrize("key, size", [("a", 1), pytest.param("b", 2, id="second")])
def test_size(key, size, twice): assert lib.SIZES[key] == size
@pytest.mark.parametrize("key", lib.SIZES)
def test_key(key): assert lib.SIZES[key]
def test_name(): assert repr(lib.NAME) in open(lib.__file__).read()
def test_both(): assert lib.shrink(lib.grow(5)) == 5
"#;
    let report =
        assert_agrees_with_pytest(&Project::new(&[("lib.py", code), ("test_lib.py", tests)]));
    let second = mutants(&report)
        .iter()
        .find(|it| it["after"].as_str().unwrap().contains("'b': 3"))
        .unwrap();
    assert_eq!(second["test"], "test_lib.py::test_size[second-False]");
}

#[test]
fn a_test_that_notices_the_shortcuts_kills_nothing() {
    let code = "def parse(text):\n    import fractions\n    return fractions.Fraction(text) * 2\n";
    let tests = "import lib, sys\ndef test_lazy(): assert 'fractions' not in sys.modules\ndef test(): assert lib.parse('1')";
    assert_agrees_with_pytest(&Project::new(&[("lib.py", code), ("test_lib.py", tests)]));
}

#[test]
fn a_slow_first_use_is_no_timeout() {
    let code = "import functools\n@functools.cache\ndef load():  # pragma: no mutate\n    n = 0\n    while n < 9_000_000: n += 1\n\
        def area(n):\n    load()\n    return n * 2\n";
    let tests = "import lib\ndef test_load(): lib.load()\ndef test_area(): assert lib.area(1)";
    assert_agrees_with_pytest(&Project::new(&[("lib.py", code), ("test_lib.py", tests)]));
}

#[test]
fn a_mutant_that_the_sandbox_stops_is_untried_and_says_why() {
    let code = "import socket\ndef fetch(is_cached=True):\n    if not is_cached: socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM)  # pragma: no mutate\n";
    let report = mutate(
        &Project::new(&[
            ("lib.py", code),
            ("test_lib.py", "import lib\ndef test(): lib.fetch()"),
        ]),
        &[],
    )
    .json();
    assert_eq!(report["summary"]["untried"], 1);
    assert_mentions(&mutants(&report)[0]["reason"], "The sandbox denied");
}

#[test]
fn an_assertion_keeps_its_objects_alive_as_in_pytest() {
    let tests = "from lib import make\ndef test(): assert id(make()) != id(make())";
    let project = Project::new(&[
        ("lib.py", "def make():\n    return [1]\n"),
        ("test_lib.py", tests),
    ]);
    assert_agrees_with_pytest(&project);
    project
        .write(&[("lib.py", "def make():\n    return ()\n")])
        .commit("Break");
    project.git(&["branch", "--force", "main"]);
    project.write(&[
        ("lib.py", "def make():\n    return [1]\n"),
        ("test_new.py", &format!("{tests}, 'same'")),
    ]);
    assert_eq!(project.pr(&[]).json()["verdict"], "KILLED");
}

fn assert_module_agrees(code: &str, tests: &str) -> Value {
    assert_agrees_with_pytest(&Project::new(&[
        ("lib.py", code),
        (
            "test_lib.py",
            &format!("import lib, pytest, unittest\n{tests}"),
        ),
    ]))
}

#[test]
fn a_test_is_given_the_state_that_earlier_ones_leave_it() {
    let code = r#"class Lazy:
    rows = None
    def load(self):
        if self.rows is None:
            self.rows = {}
    def put(self, key):
        self.load()
        self.rows[key] = key
    def has(self, key):
        self.load()
        return key in self.rows
one = Lazy()
"#;
    assert_module_agrees(
        code,
        "def test_put(): lib.one.put(1)\ndef test_has(): assert not lib.one.has(2)",
    );
    let fixture = "@pytest.fixture(scope='module')\ndef own(): return lib.Lazy()\n";
    assert_module_agrees(
        code,
        &format!(
            "{fixture}def test_put(own): own.put(1)\ndef test_has(own): assert not own.has(2)"
        ),
    );
}

#[test]
fn survivors_cannot_cancel_out_behind_a_callers_cache() {
    let code = "import functools\ndef is_blank(s):\n    return s == ''\ndef has_text(s):\n    return not is_blank(s)\n\
        @functools.cache\ndef label(s):\n    return has_text(s)\n";
    assert_module_agrees(
        code,
        "def test_runs(): lib.label('a')\ndef test_checks(): assert lib.label('a') is True",
    );
}

#[test]
fn a_generator_that_was_made_on_import_runs_the_mutant_too() {
    let code = "def count(step=10):\n    n = 100\n    while True:  # pragma: no mutate\n        yield n\n        n += step\nIDS = count()\n";
    assert_module_agrees(
        code,
        "def test(): assert [next(lib.IDS), next(lib.IDS)] == [100, 110]",
    );
}

#[test]
fn marks_and_skips_that_come_in_mid_test_are_honoured() {
    let code = "def double(n):\n    return n * 2\n";
    assert_module_agrees(
        code,
        "def test(request):\n    request.applymarker(pytest.mark.xfail)\n    assert lib.double(3) == 6",
    );
    let case = "class Test(unittest.TestCase):\n    def tearDown(self): assert lib.double(3) == 6\n    def test(self): self.skipTest('no')";
    assert_module_agrees(code, case);
}

#[test]
fn a_mutant_can_make_a_conftest_skip_the_tests() {
    let conftest = "import lib\ndef pytest_collection_modifyitems(items):\n    if not lib.ON: items[0].add_marker('skip')";
    assert_agrees_with_pytest(&Project::new(&[
        ("lib.py", "ON = True\ndef is_on():\n    return ON\n"),
        ("conftest.py", conftest),
        ("test_lib.py", "import lib\ndef test(): assert lib.is_on()"),
    ]));
}

#[test]
fn a_thread_that_keeps_pytest_from_exiting_is_a_timeout() {
    let code = "import threading, time\ndef work():\n    done = threading.Event()\n    \
        threading.Thread(target=done.wait).start()  # pragma: no mutate\n    done.set()\n    return time.sleep(0.001)\n";
    let report = mutate(
        &Project::new(&[
            ("lib.py", code),
            ("test_lib.py", "import lib\ndef test(): lib.work()"),
        ]),
        &[],
    )
    .json();
    let statuses: Vec<_> = mutants(&report)
        .iter()
        .map(|it| [&it["from"], &it["status"]])
        .collect();
    assert_eq!(
        statuses,
        [["done.set()", "timeout"], ["time.sleep(0.001)", "survived"]]
    );
}

#[test]
fn defaults_that_a_test_compares_cannot_cancel_out() {
    let code = "def get(wait=5): pass\nasync def fetch(wait=5): pass\n";
    assert_module_agrees(
        code,
        "def test(): assert lib.get.__defaults__ == lib.fetch.__defaults__",
    );
}

#[test]
fn a_module_that_loads_before_the_mutants_own_may_write_a_file_or_read_its_text() {
    let cases = [
        (
            "open('made', 'w').close()",
            "open('made') and lib.LIMIT == 7",
        ),
        ("TEXT = open('lib.py').read()", "'7' in early.TEXT"),
        ("", "lib.LIMIT == 7"),
    ];
    for (early, check) in cases {
        let test = format!("import early, lib\ndef test(): assert {check}");
        let project = Project::new(&[
            ("early.py", early),
            ("lib.py", "LIMIT = 7\nSPARE = 3\n"),
            ("test_lib.py", &test),
        ]);
        let report = mutate(&project, &["lib.py"]).json();
        let statuses = Vec::from_iter(mutants(&report).iter().map(|it| &it["status"]));
        assert_eq!(statuses, ["killed", "survived"], "{early}");
    }
}

#[test]
fn a_test_that_fails_first_and_twice_is_not_run_again_to_confirm_it() {
    let with_unittest = "import lib, unittest\n\
        class Test(unittest.TestCase):\n    def test(self): self.assertEqual(lib.size(), 7)";
    let cases = [
        ("pytest", "import lib\ndef test(): assert lib.size() == 7"),
        ("pytest", with_unittest),
        ("unittest", with_unittest),
    ];
    for (framework, test) in cases {
        let project = Project::new(&[
            ("lib.py", "def size():\n    return 7\n"),
            ("test_lib.py", test),
            (
                "pyproject.toml",
                &format!("[tool.claimcheck]\nframework = '{framework}'"),
            ),
        ]);
        let finished = mutate(&project, &["--verbose"]);
        assert_eq!(finished.json()["summary"]["killed"], 1);
        assert!(
            !finished.stderr.contains("to confirm"),
            "{}",
            finished.stderr
        );
    }
}

#[test]
fn the_cache_of_bytecode_is_hidden_from_mocks_and_hides_no_warning() {
    let tests = r#"import os, pytest, tempfile, importlib.util
from unittest import mock

def test_import():
    with mock.patch("os.open") as opened:
        import lib
    opened.assert_not_called()
    assert lib.value()

def test_warning():
    path = os.path.join(tempfile.gettempdir(), "odd.py")
    with open(path, "w") as file:
        file.write("x = 1 is 1")
    spec = importlib.util.spec_from_file_location("odd", path)
    for _ in range(2):
        with pytest.warns(SyntaxWarning):
            spec.loader.get_code("odd")
"#;
    let code = "def value():\n    return 7\n";
    let project = Project::new(&[("lib.py", code), ("test_lib.py", tests)]);
    let report = mutate(&project, &[]).json();
    assert_eq!(mutants(&report)[0]["status"], "survived", "{report}");
    assert!(!report.to_string().contains("test_warning"), "{report}");
}
