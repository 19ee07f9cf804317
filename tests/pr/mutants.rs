//! Where the base is not the right broken version.

use crate::support::project::*;
use crate::support::*;

const CODE: &str = "LIMIT = 3\ndef double(n):\n    return n * 2\n";

fn only_tests(tests: &str) -> Finished {
    let project = Project::new(&[
        ("lib.py", CODE),
        (
            "tests/test_old.py",
            "import lib\ndef test_old(): assert lib.double(0) == 0",
        ),
    ]);
    let annotated = CODE.replace("(n):", "(n: int) -> int:  # twice");
    project
        .write(&[
            ("lib.py", &annotated),
            (
                "tests/test_new.py",
                &format!("import lib, subprocess\n{tests}"),
            ),
        ])
        .pr_with_mutants()
}

#[test]
fn a_change_of_tests_alone_is_judged_against_mutants() {
    let tests = "def test_real(): assert lib.double(3) == 6\ndef test_again(): assert lib.double(0) + 1\n\
        def test_constant(): assert lib.LIMIT == 3\ndef test_nothing(): assert 1 + 1 == 2\n\
        def test_process(): subprocess.run(['python', '-c', 'import lib; assert lib.double(2) == 4'], check=True)\n";
    let finished = only_tests(tests);
    let wanted = "test_real=KILLED test_again=KILLED test_constant=KILLED test_nothing=DECORATIVE test_process=KILLED";
    expect(&finished, 0, wanted, "warning:hollow");
    let tally = |at: usize| finished.json()["tests"][at]["mutants"].clone();
    assert_eq!(
        tally(0),
        serde_json::json!({"noticed": 3, "tried": 3, "only_by_crashing": false, "catches_new": true})
    );
    assert_eq!(
        tally(1),
        serde_json::json!({"noticed": 1, "tried": 3, "only_by_crashing": true, "catches_new": false})
    );
}

#[test]
fn only_hollow_tests_are_an_error() {
    let finished = only_tests(
        "def test_calls(): lib.double(3)\ndef test_true(): assert lib.double(3) or True\n",
    );
    expect(
        &finished,
        1,
        "test_calls=NO_ASSERTIONS test_true=DECORATIVE",
        "error:empty warning:hollow warning:hollow",
    );
}

#[test]
fn a_test_of_new_code_must_do_more_than_find_the_name() {
    let new_code = format!("{CODE}def triple(n):\n    return n * 3\n");
    let project = Project::new(&[("lib.py", CODE)]);
    let test = |check| format!("from lib import triple\ndef test(): {check}");
    let finished = project
        .write(&[
            ("lib.py", &new_code),
            ("tests/test_new.py", &test("assert triple(2) == 6")),
        ])
        .pr_with_mutants();
    expect(&finished, 0, "test=KILLED", "");
    assert_eq!(finished.json()["tests"][0]["against"], "mutants");
    let finished = project
        .write(&[("tests/test_new.py", &test("triple(2)"))])
        .pr_with_mutants();
    expect(
        &finished,
        1,
        "test=NO_ASSERTIONS",
        "error:unguarded warning:hollow warning:part",
    );
}

#[test]
fn gaps_are_mutants_of_changed_lines_that_the_whole_suite_misses() {
    let project = Project::with_fix(&[]);
    let finished = project
        .write(&[("tests/test_new.py", GUARD_TEST)])
        .pr_with_mutants();
    expect(&finished, 0, "test_negative=KILLED", "warning:gap");
    let gaps: Vec<_> = finished.json()["gaps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|gap| gap["after"].clone())
        .collect();
    assert_eq!(gaps, ["    if n <= 0:", "    if n < 1:"]);
    // Of the two on that line, only the one that tells more is shown.
    let shown = project.check(&mut project.command(&["pr"])).stdout;
    assert!(
        shown.contains("n <= 0") && !shown.contains("n < 1"),
        "{shown}"
    );
}

#[test]
fn the_runs_that_look_for_hollow_rows_do_not_grow_with_their_number() {
    let project = Project::new(&[("lib.py", "def fee(age):\n    return age <= 18\n")]);
    let test = "import lib, pytest\n@pytest.mark.parametrize('age', range(500))\n\
        def test(age): assert lib.fee(age) == (age < 18)\n";
    project.write(&[
        ("lib.py", "def fee(age):\n    return age < 18\n"),
        ("tests/test_new.py", test),
    ]);
    let finished = project.check(&mut project.command(&["pr", "--json", "--verbose"]));
    assert_eq!(finished.json()["findings"], serde_json::json!([]));
    let runs = finished.stderr.matches("] Running ").count();
    assert!((1..250).contains(&runs), "{runs} runs");
}

#[test]
fn no_test_is_called_hollow_when_the_budget_runs_out() {
    let project = Project::new(&[("lib.py", CODE)]);
    project.write(&[("tests/test_new.py", "import lib\ndef test(): lib.double(3)")]);
    let finished = project.check(&mut project.command(&["pr", "--json", "--budget", "0.01"]));
    expect(
        &finished,
        3,
        "test=REJECTED",
        "warning:rejected note:incomplete",
    );
}

#[test]
fn a_test_that_only_follows_a_renaming_is_not_hollow() {
    let (code, test) = (
        "def old(n, more=False):\n    return n * 2\n",
        "from lib import old\ndef test(): assert old(3) == 6",
    );
    let project = Project::new(&[("lib.py", code), ("tests/test_lib.py", test)]);
    project.write(&[
        ("lib.py", &code.replace("old", "new")),
        ("tests/test_lib.py", &test.replace("old", "new")),
    ]);
    expect(
        &project.pr_with_mutants(),
        0,
        "test=DECORATIVE",
        "warning:part",
    );
}
