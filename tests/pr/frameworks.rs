//! Projects whose tests are run by `python -m unittest`, with no pytest installed.

use std::process::Command;

use crate::support::project::*;
use crate::support::*;

const HEADER: &str = "import unittest\nfrom lib import clamp\n";
const GUARD: &str = "
class Clamp(unittest.TestCase):
    def test_negative(self):
        self.assertEqual(clamp(-5), 0)
";

/// The clamp bug and its fix, in a project whose `.venv` has nothing installed.
fn project(base: &[(&str, &str)]) -> Project {
    let project = Project::new(&[&[("lib.py", BROKEN), (".gitignore", ".venv")], base].concat());
    let mut venv = Command::new(python());
    venv.args(["-m", "venv", "--without-pip", ".venv"]);
    assert_eq!(run(venv.current_dir(&project.top)).code, 0);
    project.write(&[("lib.py", FIXED)]);
    project
}

fn command(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.command(&["--python", ".venv"]);
    command.args(arguments);
    command
}

fn pr(project: &Project, more: &[&str]) -> Finished {
    project.check(command(project, &["pr", "--json", "--budget=0"]).args(more))
}

fn pr_with_tests(tests: &str) -> Finished {
    let project = project(&[]);
    project.write(&[("test_lib.py", &format!("{HEADER}{tests}"))]);
    pr(&project, &[])
}

#[test]
fn tests_are_found_in_each_usual_layout() {
    let guard = format!("{HEADER}{GUARD}");
    let with_helper = format!("import helper\n{guard}");
    let layouts: [&[(&str, &str)]; 5] = [
        &[("test.py", &guard)],
        &[("app/testclamp.py", &guard), ("app/__init__.py", "")],
        &[("tests/test_a.py", &with_helper), ("tests/helper.py", "")],
        &[("tests/unit/test_a.py", &guard)],
        &[
            ("tests/test_a.py", &with_helper),
            ("tests/helper.py", ""),
            ("tests/__init__.py", ""),
        ],
    ];
    for files in layouts {
        let finished = pr(project(&[]).write(files), &[]);
        assert_eq!(finished.code, 0, "{}{}", finished.stdout, finished.stderr);
        assert_eq!(verdicts(&finished), "test_negative=KILLED");
        let id = format!("{}::Clamp::test_negative", files[0].0);
        assert_eq!(finished.json()["tests"][0]["id"], id);
        assert!(!finished.stdout.contains("pytest"));
    }
}

#[test]
fn each_kind_of_outcome_is_understood() {
    let finished = pr_with_tests(
        "
class Kinds(unittest.TestCase):
    def test_a_subtest(self):
        for n in 1, -1, 2:
            with self.subTest(n):
                if n == 2:
                    self.skipTest('later')
                self.assertGreaterEqual(clamp(n), 0)

    def test_b_decorative(self):
        self.assertEqual(clamp(3), 3)

    @unittest.skip('not today')
    def test_c_skipped(self):
        self.fail()

    @unittest.expectedFailure
    def test_d_expected(self):
        self.assertEqual(clamp(3), 4)

    @unittest.expectedFailure
    def test_e_unexpected(self):
        self.assertEqual(clamp(3), 3)

class Later(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        self.value = clamp(-1)

    async def test_f_async(self):
        self.assertEqual(self.value, 0)
",
    );
    assert_eq!(
        verdicts(&finished),
        "test_a_subtest=KILLED test_b_decorative=DECORATIVE test_e_unexpected=BROKEN_TEST test_f_async=KILLED"
    );
    assert_mentions(&finished.json()["skipped"], "not today");
    assert_mentions(&finished.json()["skipped"], "expected failure");
}

#[test]
fn shared_fixtures_run_once_and_their_failures_reach_each_test() {
    let finished = pr_with_tests(
        "
events = []

def setUpModule():
    events.append('module')

class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        events.append('class')
        cls.addClassCleanup(events.append, 'cleanup')
        assert clamp(-1) == 0

    def test_first(self):
        self.assertEqual(events, ['module', 'class'])

    def test_second(self):
        self.assertEqual(events, ['module', 'class'])

class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise unittest.SkipTest('no printer')

    def test_skipped(self):
        self.fail()

class C(unittest.TestCase):
    def test_after(self):
        self.assertEqual(events.count('class'), events.count('cleanup'))

class D(unittest.TestCase):
    @classmethod
    def tearDownClass(cls):
        raise ValueError('left a mess')

    def test_messy(self):
        self.assertEqual(clamp(-1), 0)
",
    );
    assert_eq!(
        verdicts(&finished),
        "test_first=KILLED test_second=KILLED test_after=DECORATIVE test_messy=BROKEN_TEST"
    );
    assert_mentions(&finished.json()["skipped"], "no printer");

    let second = "    def test_other(self):\n        self.assertTrue(clamp)\n";
    let finished = pr_with_tests(&format!("def setUpModule(): 1 / 0\n{GUARD}{second}"));
    assert_eq!(
        verdicts(&finished),
        "test_negative=BROKEN_TEST test_other=BROKEN_TEST"
    );
    assert_mentions(&finished.stdout, "ZeroDivisionError");
}

#[test]
fn load_tests_decides_what_the_tests_are() {
    let finished = pr_with_tests(
        "
import doctest

def example():
    '''
    >>> clamp(-2)
    0
    '''

class Row(unittest.TestCase):
    def check(self):
        self.assertGreaterEqual(clamp(self.n), 0)

    def test_left_out(self):
        self.fail()

def load_tests(loader, tests, pattern):
    rows = [Row('check'), Row('check')]
    rows[0].n, rows[1].n = 1, -1
    return unittest.TestSuite([*rows, doctest.DocTestSuite(__name__)])
",
    );
    assert_eq!(
        verdicts(&finished),
        "check=DECORATIVE check[1]=KILLED test_lib.example=KILLED"
    );
}

#[test]
fn a_new_example_in_the_code_is_judged_if_load_tests_adds_it() {
    let loader = "
import doctest, lib

def load_tests(loader, tests, pattern):
    tests.addTests(doctest.DocTestSuite(lib))
    return tests
";
    let project = project(&[("tests/test_docs.py", loader)]);
    let fixed = "def clamp(n):\n    '''\n    >>> clamp(-5)\n    0\n    '''\n    return max(n, 0)\n";
    let finished = pr(project.write(&[("lib.py", fixed)]), &[]);
    assert_eq!(verdicts(&finished), "lib.clamp=KILLED");
    assert_eq!(finished.json()["tests"][0]["id"], "lib.py::lib.clamp");
}

#[test]
fn a_file_that_does_not_load_is_reported_with_its_own_error() {
    let finished = pr_with_tests(&format!("{GUARD}\n1 / 0\n"));
    assert_eq!(verdicts(&finished), "test_lib.py=BROKEN_TEST");
    assert_mentions(&finished.stdout, "collected: ZeroDivisionError");

    let finished = pr_with_tests(&format!("raise unittest.SkipTest('not here')\n{GUARD}"));
    assert_mentions(&finished.json()["skipped"], "not here");
}

#[test]
fn a_denial_that_only_a_subprocess_saw_is_no_failure() {
    let finished = pr_with_tests(
        "
import subprocess

class Tools(unittest.TestCase):
    def test_tool(self):
        self.assertEqual(subprocess.call(['ls', '/var']), 0)
",
    );
    assert_eq!(verdicts(&finished), "test_tool=REJECTED");
}

#[test]
fn arguments_go_to_unittest() {
    let project = project(&[]);
    let other = "    def test_other(self):\n        self.fail()\n";
    project.write(&[("tests/test_a.py", &format!("{HEADER}{GUARD}{other}"))]);
    let chosen: [&[&str]; 3] = [
        &["--", "-k", "negative"],
        &["--", "discover", "-s", "tests", "-k", "negative"],
        &["--", "tests.test_a.Clamp.test_negative"],
    ];
    for arguments in chosen {
        assert_eq!(verdicts(&pr(&project, arguments)), "test_negative=KILLED");
    }
    let finished = pr(&project, &["--", "--nonsense"]);
    assert_mentions(&finished.stderr, "unrecognized arguments: --nonsense");
    assert!(!finished.stderr.contains("pytest"));
}

#[test]
fn the_setting_chooses_unittest_although_pytest_is_installed() {
    let setting = ("pyproject.toml", "tool.claimcheck.framework = 'unittest'");
    let project = project(&[setting]);
    let check = "import sys\nassert 'unittest' in sys.argv[0]\n";
    project.write(&[("test_a.py", &format!("{check}{HEADER}{GUARD}"))]);
    let finished = project.pr(&["--python", python().to_str().unwrap()]);
    assert_eq!(verdicts(&finished), "test_negative=KILLED");
}

#[test]
fn mutants_are_judged() {
    let project = project(&[]);
    let code = "def double(n):\n    return n * 2\n\ndef half(n):\n    return n / 2\n";
    let tests = "
import unittest, lib

class Numbers(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.six = lib.double(3)

    def test_a(self):
        lib.half(4)

    def test_b(self):
        self.assertEqual(self.six, 6)
";
    project.write(&[("lib.py", code), ("test_lib.py", tests)]);
    let report = project
        .check(&mut command(&project, &["mutate", "--json"]))
        .json();
    let mutants = report["mutants"].as_array().unwrap();
    assert!(mutants.len() >= 4, "{report}");
    for mutant in mutants {
        let is_checked = mutant["line"] == 2;
        let wanted = if is_checked { "killed" } else { "survived" };
        assert_eq!(mutant["status"], wanted, "{mutant}");
    }
}

#[test]
fn a_claim_is_proved_again() {
    let project = project(&[]);
    project.write(&[("test_lib.py", &format!("{HEADER}{GUARD}"))]);
    let claim = ["--claim", "clamp stops at zero", "--entity", "clamp"];
    assert_eq!(pr(&project, &claim).code, 0);
    let recheck = || run(&mut command(&project, &["claims", "recheck", "--json"]));
    assert_mentions(recheck().stdout, "KILLED");
    project.write(&[("lib.py", BROKEN)]);
    assert_mentions(recheck().stdout, "contradicted");
}

#[test]
fn a_test_that_already_fails_hides_no_other() {
    let tests = "import lib, unittest\nclass Test(unittest.TestCase):\n    \
        def test_a(self): self.assertEqual(1, 2)\n    \
        def test_b(self): self.assertEqual(lib.size(), 7)\n";
    let project = Project::new(&[
        ("lib.py", "def size():\n    return 7\n"),
        ("test_lib.py", tests),
        (
            "pyproject.toml",
            "[tool.claimcheck]\nframework = 'unittest'",
        ),
    ]);
    let report = project
        .check(&mut project.command(&["mutate", "--json"]))
        .json();
    assert_eq!(report["summary"]["killed"], 1, "{report}");
}
