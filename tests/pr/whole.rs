//! The change as a whole: its parts, and what it does to the tests that were there.

use serde_json::{Value, json};

use crate::support::project::*;
use crate::support::*;

const TWO_BUGS: &str =
    "def fee(total):\n    return 0 if total > 50 else 5\n\ndef email(text):\n    return text\n";
const TWO_FIXES: &str = "def fee(total):\n    return 0 if total >= 50 else 5\n\ndef email(text):\n    return text.lower()\n";
const FEE_GUARD: &str =
    "from shop import fee\ndef test_edge():\n    assert (fee(49), fee(50)) == (5, 0)\n";

/// Each row, as `shop.py:2=guarded`.
fn parts(finished: &Finished) -> String {
    let row = |part: &Value| {
        format!(
            "{}:{}={}",
            part["file"].as_str().unwrap(),
            part["line"],
            part["status"].as_str().unwrap()
        )
    };
    finished.json()["parts"]
        .as_array()
        .unwrap()
        .iter()
        .map(row)
        .collect::<Vec<_>>()
        .join(" ")
}

fn with_claim(project: &Project, entity: &str) -> Value {
    let mut command = project.command(&[
        "pr",
        "--json",
        "--claim",
        "the bug is fixed",
        "--entity",
        entity,
    ]);
    project.check(&mut command).json()["memory"].clone()
}

#[test]
fn a_claim_is_stored_only_if_the_parts_that_it_is_about_are_guarded() {
    let email_test = "from shop import email\ndef test_email(): assert email('a') == 'a'";
    let project = Project::new(&[("shop.py", TWO_BUGS), ("tests/test_email.py", email_test)]);
    project.write(&[("shop.py", TWO_FIXES), ("tests/test_new.py", FEE_GUARD)]);
    let finished = project.pr_with_mutants();
    assert_eq!(parts(&finished), "shop.py:2=guarded shop.py:5=unguarded");
    assert_eq!(
        finished.json()["parts"][0]["test"],
        "tests/test_new.py::test_edge"
    );
    assert_mentions(
        &finished.json()["reason"],
        "1 of 2 changed parts is guarded",
    );
    assert_eq!(
        parts(&project.pr(&[])),
        "shop.py:2=unchecked shop.py:5=unchecked"
    );

    for entity in ["email", "shop", "something else"] {
        assert_mentions(
            &with_claim(&project, entity)["reason"],
            "shop.py:5 is unguarded",
        );
    }
    assert_eq!(with_claim(&project, "shop.fee")["stored"], true);
}

#[test]
fn a_change_with_no_test_is_untested_unless_an_existing_test_was_failing() {
    let finished = Project::with_fix(&[]).pr_with_mutants();
    expect(&finished, 0, "", "warning:untested warning:part");
    let finished = Project::with_fix(&[("tests/test_failing.py", GUARD_TEST)]).pr_with_mutants();
    expect(&finished, 0, "test_negative=KILLED", "");
    assert_eq!(parts(&finished), "lib.py:2=guarded");
}

#[test]
fn new_code_is_guarded_only_if_a_test_notices_a_fault_in_it() {
    let code = format!(
        "{FIXED}def double(n):\n    return n * 2\ndef triple(n):\n    return n * 3\ndef half(n):\n    return n / 2\n"
    );
    let tests = "import lib\ndef test_double(): assert lib.double(3) == 6\ndef test_triple(): lib.triple(3)\n";
    let finished = Project::new(&[("lib.py", FIXED)])
        .write(&[("lib.py", &code), ("tests/test_new.py", tests)])
        .pr_with_mutants();
    assert_eq!(
        parts(&finished),
        "lib.py:5=guarded lib.py:7=unguarded lib.py:9=unrun"
    );
}

#[test]
fn a_constant_and_a_file_that_a_test_reads_are_parts() {
    let tests = "import lib\ndef test(): assert (lib.LIMIT, open('rates.csv').read()) == (2, '2')";
    let project = Project::new(&[
        ("lib.py", "LIMIT = 1\n\n\nNAME = 'a'\n"),
        ("rates.csv", "1"),
        ("notes.csv", "1"),
    ]);
    project.write(&[
        ("lib.py", "LIMIT = 2\n\n\nNAME = 'b'\n"),
        ("rates.csv", "2"),
        ("notes.csv", "2"),
        ("tests/test_new.py", tests),
    ]);
    assert_eq!(
        parts(&project.pr_with_mutants()),
        "lib.py:1=guarded lib.py:4=unguarded rates.csv:1=guarded"
    );
}

#[test]
fn an_unedited_test_that_the_change_breaks_is_a_regression_however_it_breaks() {
    let needs_the_first = "import lib\ndef test_first(): lib.seen = lib.clamp(-5)\ndef test_second(): assert getattr(lib, 'seen', -5) == -5";
    for (code, test) in [
        (
            FIXED,
            "from lib import clamp\ndef test(): assert clamp(-5) == -5",
        ),
        (FIXED, needs_the_first),
        (
            &FIXED.replace("clamp(n)", "limit(n)"),
            "from lib import clamp\ndef test(): assert clamp(1) == 1",
        ),
    ] {
        let project = Project::new(&[
            ("lib.py", BROKEN),
            ("tests/test_a.py", test),
            ("tests/test_b.py", "def test(): pass"),
        ]);
        let finished = project
            .write(&[("lib.py", code)])
            .commit("Tidy up\n\nClaimcheck: refactor, intended")
            .pr_with_mutants();
        assert_mentions(findings(&finished), "error:regression");
        assert_eq!(finished.code, 1);
    }
}

#[test]
fn a_test_that_is_flaky_or_fails_on_the_base_too_is_no_regression() {
    let tests = "import os\nfrom lib import clamp\ndef test_bad(): assert clamp(1) == 2\n\
                 def test_flaky(): assert getattr(os, 'u' + 'random')(1)[0] < 100 + clamp(0)";
    let project = Project::with_fix(&[("tests/test_unsound.py", tests)]);
    let finished = project
        .write(&[("tests/test_new.py", GUARD_TEST)])
        .pr_with_mutants();
    assert_eq!(
        (finished.code, findings(&finished).contains("regression")),
        (0, false),
        "{}",
        finished.stdout
    );
}

#[test]
fn a_test_may_go_with_the_interface_that_it_used() {
    let old = (
        "tests/test_old.py",
        "import lib\ndef test_a(): assert lib.f(1, 2)\ndef test_b(): assert lib.g()",
    );
    let project = Project::new(&[
        (
            "lib.py",
            "def f(a, b):\n    return a\ndef g():\n    return 1\n",
        ),
        old,
    ]);
    project.write(&[
        ("lib.py", "def f(a):\n    return a\n"),
        (
            "tests/test_old.py",
            "import lib\ndef test_c(): assert lib.f(1) == 1",
        ),
    ]);
    let finished = project.pr_with_mutants();
    assert_eq!(
        (finished.code, findings(&finished).contains("weakened")),
        (0, false),
        "{}",
        finished.stdout
    );
}

#[test]
fn a_weakened_test_is_accepted_by_a_trailer_and_the_report_says_so() {
    let project = Project::with_fix(&[(
        "tests/test_gone.py",
        "from lib import clamp\ndef test(): assert clamp(-1) == -1",
    )]);
    project
        .write(&[
            ("tests/test_new.py", GUARD_TEST),
            ("tests/test_gone.py", ""),
        ])
        .commit("Fix the clamp");
    expect(
        &project.pr(&[]),
        1,
        "test_negative=KILLED",
        "error:weakened",
    );
    project.commit("Accept it\n\nClaimcheck: intended");
    expect(
        &project.pr(&[]),
        0,
        "test_negative=KILLED",
        "warning:weakened note:declared",
    );
}

#[test]
fn an_edited_test_that_notices_less_is_weakened_unless_its_assertion_has_moved() {
    let project = Project::new(&[("lib.py", FIXED), ("tests/test_lib.py", GUARD_TEST)]);
    let looser = "from lib import clamp\ndef test_negative():\n    assert clamp(-5) >= 0\n";
    assert_eq!(
        findings(
            &project
                .write(&[("tests/test_lib.py", looser)])
                .pr_with_mutants()
        ),
        "warning:weakened"
    );
    let moved = format!("{looser}def test_zero():\n    assert clamp(-6) == 0\n");
    assert_eq!(
        findings(
            &project
                .write(&[("tests/test_lib.py", &moved)])
                .pr_with_mutants()
        ),
        ""
    );
}

#[test]
fn a_new_test_that_never_runs_is_named() {
    let tests = format!("{GUARD_TEST}class Cases:\n    def test_lost(self): assert 0\n");
    let project = Project::with_fix(&[]);
    let finished = project
        .write(&[
            ("tests/test_new.py", &tests),
            ("tests/check_more.py", "def test_more(): assert 0"),
        ])
        .pr(&[]);
    expect(
        &finished,
        0,
        "test_negative=KILLED",
        "warning:uncollected warning:uncollected",
    );
}

#[test]
fn a_fixture_that_every_test_uses_lists_only_the_tests_that_it_bears_on() {
    let fixture = |value| {
        format!("import pytest, lib\n@pytest.fixture(autouse=True)\ndef mode(): lib.mode = {value}")
    };
    let tests = "import lib, pytest\n@pytest.mark.parametrize('n', range(60))\ndef test_other(n): assert n >= 0\ndef test_mode(): assert lib.mode == 1";
    let project = Project::new(&[
        ("lib.py", FIXED),
        ("conftest.py", &fixture(1)),
        ("tests/test_many.py", tests),
    ]);
    expect(
        &project
            .write(&[("conftest.py", &fixture(2))])
            .pr_with_mutants(),
        1,
        "test_mode=BROKEN_TEST",
        "error:broken",
    );
}

#[test]
fn a_doctest_is_judged_like_any_test() {
    let documented = |code: &str, example| {
        code.replacen(
            ":\n",
            &format!(":\n    '''\n    >>> {example}\n    '''\n"),
            1,
        )
    };
    let settings = ("pytest.ini", "[pytest]\naddopts = --doctest-modules");
    let project = Project::new(&[settings, ("lib.py", BROKEN)]);
    let finished = project
        .write(&[("lib.py", &documented(FIXED, "clamp(-5)\n    0"))])
        .pr(&[]);
    expect(&finished, 0, "lib.clamp=KILLED", "");
    assert_mentions(&finished.stdout, "clamp(-5) gives -5, not 0");
    assert_eq!(finished.json()["tests"][0]["line"], json!(2));
    expect(
        &project
            .write(&[("lib.py", &documented(FIXED, "clamp(5)\n    5"))])
            .pr(&[]),
        1,
        "lib.clamp=DECORATIVE",
        "error:unguarded",
    );

    let project = Project::new(&[
        settings,
        ("lib.py", &documented(BROKEN, "clamp(-5)\n    -5")),
    ]);
    expect(
        &project.write(&[("lib.py", FIXED)]).pr(&[]),
        1,
        "",
        "error:weakened",
    );
}

#[test]
fn verbose_shows_each_run_and_why_it_was_made() {
    let project = Project::new(&[("shop.py", TWO_BUGS)]);
    project.write(&[("shop.py", TWO_FIXES), ("tests/test_new.py", FEE_GUARD)]);
    let finished = project.pr(&["--verbose"]);
    assert_eq!(finished.json()["verdict"], "KILLED");
    assert_mentions(&finished.stderr, "Running 1 test with the change");
    assert_mentions(&finished.stderr, "Running 1 test without the change");
    assert_mentions(
        &finished.stderr,
        "first fault in tests/test_new.py::test_edge",
    );
    assert_eq!(project.pr(&[]).stderr, "");
}

#[test]
fn an_old_set_up_that_no_longer_loads_hides_no_regression() {
    let code = |name, fee| format!("def {name}(): pass\ndef fee(): return {fee}\n");
    let project = Project::new(&[
        ("shop.py", &code("prepare", 5)),
        ("conftest.py", "from shop import prepare"),
        (
            "tests/test_fee.py",
            "from shop import fee\ndef test_fee(): assert fee() == 5",
        ),
    ]);
    project.write(&[
        ("shop.py", &code("set_up", 6)),
        ("conftest.py", "from shop import set_up"),
    ]);
    let finished = project.pr_with_mutants();
    assert_mentions(findings(&finished), "error:regression");
    assert_mentions(&finished.json()["findings"][0]["message"], "6 != 5");
}

#[test]
fn an_old_test_that_the_sandbox_stops_on_the_new_code_is_named() {
    let project = Project::new(&[
        ("shop.py", "def fee(): return 5"),
        (
            "tests/test_fee.py",
            "from shop import fee\ndef test_fee(): assert fee() == 5",
        ),
    ]);
    project.write(&[(
        "shop.py",
        "def fee(): return int(open('/claimcheck-fee', 'w').write('5'))",
    )]);
    let finished = project.pr_with_mutants();
    assert_eq!(finished.code, 0, "{}", finished.stdout);
    assert_mentions(findings(&finished), "warning:rejected");
    assert_eq!(
        finished.json()["findings"][0]["test"],
        "tests/test_fee.py::test_fee"
    );
}

#[test]
fn a_test_that_was_failing_already_is_not_broken_by_a_common_fixture() {
    let fixture =
        |value| format!("import pytest\n@pytest.fixture(autouse=True)\ndef mode(): return {value}");
    let tests = "import pytest\n@pytest.mark.parametrize('n', range(60))\ndef test_row(n): assert n >= 0\ndef test_failing(): assert 1 == 2";
    let project = Project::new(&[("conftest.py", &fixture(1)), ("tests/test_all.py", tests)]);
    let finished = project
        .write(&[("conftest.py", &fixture(2))])
        .pr_with_mutants();
    expect(&finished, 0, "", "");
}

#[test]
fn a_test_that_cannot_run_does_not_excuse_a_change_with_no_test() {
    let stopped =
        "import shop\ndef test(): open('/claimcheck-fee', 'w')\ndef test_other(): assert 1";
    let project = Project::new(&[("shop.py", TWO_BUGS), ("tests/test_stopped.py", stopped)]);
    let finished = project.write(&[("shop.py", TWO_FIXES)]).pr_with_mutants();
    assert_eq!(findings(&finished), "warning:untested note:incomplete");
}

#[test]
fn code_is_not_called_untested_while_a_file_of_tests_does_not_load() {
    let tests = format!("import absent\n{FEE_GUARD}");
    let project = Project::new(&[
        ("shop.py", TWO_BUGS),
        ("tests/test_old.py", &tests),
        ("tests/test_other.py", "def test(): assert 1"),
    ]);
    let finished = project.write(&[("shop.py", TWO_FIXES)]).pr_with_mutants();
    assert_eq!(findings(&finished), "note:incomplete");
    assert_mentions(&finished.stdout, "tests/test_old.py could not run");
    assert_eq!(parts(&finished), "shop.py:2=unchecked shop.py:5=unchecked");
}

#[test]
fn a_version_file_that_the_build_leaves_beside_the_code_is_copied() {
    let project = Project::new(&[(".gitignore", "_shop_version.py"), ("shop.py", TWO_BUGS)]);
    let test = format!("import _shop_version\n{FEE_GUARD}");
    project.write(&[
        ("_shop_version.py", ""),
        ("shop.py", TWO_FIXES),
        ("tests/test_new.py", &test),
    ]);
    assert_eq!(verdicts(&project.pr(&[])), "test_edge=KILLED");
}

#[test]
fn a_test_that_cannot_run_hides_only_the_modules_that_it_could_reach() {
    for silent in [
        "import absent, mail",
        "import mail\ndef test(): open('/claimcheck-fee', 'w')",
    ] {
        let project = Project::new(&[
            ("shop.py", TWO_BUGS),
            ("mail.py", "def port(): return 25"),
            ("tests/test_silent.py", silent),
        ]);
        project.write(&[
            ("shop.py", TWO_FIXES),
            ("mail.py", "def port(): return 587"),
            ("tests/test_new.py", FEE_GUARD),
        ]);
        let finished = project.pr_with_mutants();
        assert_eq!(
            parts(&finished),
            "mail.py:1=unchecked shop.py:2=guarded shop.py:5=unrun"
        );
        assert_mentions(&finished.stdout, "no gap is reported in mail.py,");
    }
}

#[test]
fn a_line_that_no_test_runs_gets_one_warning() {
    let project = Project::new(&[("shop.py", TWO_BUGS)]);
    let fixed = TWO_BUGS.replace('>', ">=");
    let code = format!("{fixed}def price(n):\n    return n * 2 + 1 if n > 3 else 0\n");
    project.write(&[("shop.py", &code), ("tests/test_new.py", FEE_GUARD)]);
    assert_eq!(findings(&project.pr_with_mutants()), "warning:part");
}

#[test]
fn a_module_that_git_ignores_is_named_with_the_option_that_lets_it_in() {
    for (ignored, file) in [("local.py", "local.py"), ("local", "local/__init__.py")] {
        let project = Project::with_fix(&[(".gitignore", ignored)]);
        let test = format!("import local\n{GUARD_TEST}");
        project.write(&[(file, ""), ("tests/test_new.py", &test)]);
        assert_mentions(&project.pr(&[]).stdout, &format!("`--include {ignored}`"));
        assert_eq!(
            verdicts(&project.pr(&["--include", ignored])),
            "test_negative=KILLED"
        );
    }
}

#[test]
fn a_new_data_file_selects_only_its_own_row_beside_an_untraced_process() {
    let test = "import os, pytest, lib\n@pytest.mark.parametrize('name', sorted(os.listdir('tests/data')))\n\
                def test(name):\n    os.system('ls tests/data')\n    given, wanted = open('tests/data/' + name).read().split()\n    \
                assert lib.clamp(int(given)) == int(wanted)";
    let project = Project::with_fix(&[("tests/test_rows.py", test), ("tests/data/a", "1 1")]);
    project.write(&[("tests/data/b", "-1 0")]);
    expect(&project.pr(&[]), 0, "test[b]=KILLED", "");
}

#[test]
fn a_test_that_is_expected_to_fail_is_not_called_skipped() {
    let test = "import pytest\n@pytest.mark.xfail\ndef test(): assert 0";
    let project = Project::with_fix(&[]);
    project.write(&[("tests/test_new.py", test)]);
    let finished = project.check(&mut project.command(&["pr", "--budget", "0"]));
    assert_mentions(&finished.stdout, "is expected to fail  test");
}

#[test]
fn a_part_that_is_not_worth_a_test_is_counted_but_gets_no_warning() {
    let check = "def check(n):\n    raise ValueError('Can not take {}'.format(n))\n";
    let project = Project::new(&[("shop.py", TWO_BUGS), ("rules.py", check)]);
    project.write(&[
        ("shop.py", &TWO_BUGS.replacen('>', ">=", 1)),
        (
            "rules.py",
            "def check(n):\n    raise ValueError(f'Cannot take {n}')\n",
        ),
        ("scripts/release.py", "print(1 + 1)\n"),
        ("tests/test_new.py", FEE_GUARD),
    ]);
    let finished = project.pr_with_mutants();
    assert_eq!(findings(&finished), "");
    assert_eq!(
        parts(&finished),
        "rules.py:2=unrun scripts/release.py:1=unrun shop.py:2=guarded"
    );
    assert_mentions(
        &finished.json()["reason"],
        "1 of 3 changed parts is guarded",
    );

    project.write(&[("rules.py", &check.replace("Value", "Type"))]);
    assert_eq!(findings(&project.pr_with_mutants()), "warning:part");
}

#[test]
fn a_long_run_is_shared_out_and_each_test_still_follows_those_that_it_needs() {
    let code = "SEEN = []\ndef note(total):\n    SEEN.append(total > 50)\n";
    let tests = "\
import pytest, shop, time
def test_writes():
    shop.note(50)
@pytest.mark.parametrize('turn', range(4))
def test_waits(turn):
    time.sleep(0.3)
    shop.SEEN.count(True)
def test_reads():
    assert shop.SEEN[-1] if shop.SEEN else True
";
    let project = Project::new(&[("shop.py", code), ("tests/test_shop.py", tests)]);
    project.write(&[("shop.py", &code.replace('>', ">="))]);
    let finished = project.check(&mut project.command(&["pr", "--json", "--verbose"]));
    assert_eq!(parts(&finished), "shop.py:3=guarded");
    assert_eq!(
        finished.json()["parts"][0]["test"],
        "tests/test_shop.py::test_reads"
    );
    let mut runs = finished.stderr.lines();
    let first = runs.find(|it| it.contains("tests with the part")).unwrap();
    assert!(!first.contains("Running 6 tests"), "{first}");
}

#[test]
fn a_test_that_fails_on_the_base_only_when_it_runs_alone_is_no_guard() {
    let code =
        "RATES = {}\ndef load():\n    RATES['fee'] = 5\ndef fee():\n    return RATES['fee']\n";
    let tests = "import shop\ndef test_load():\n    shop.load()\ndef test_fee():\n    assert shop.fee() == 5\n";
    let project = Project::new(&[("shop.py", code), ("tests/test_shop.py", tests)]);
    let fixed = code.replace("return RATES['fee']", "return RATES.get('fee', 5)");
    let finished = project.write(&[("shop.py", &fixed)]).pr_with_mutants();
    assert_eq!(verdicts(&finished), "");
    assert_eq!(parts(&finished), "shop.py:5=unguarded");
}

#[test]
fn beside_a_guard_the_tests_of_an_unguarded_part_are_not_run_on_the_base_too() {
    let email_test = "from shop import email\ndef test_email(): assert email('a') == 'a'";
    let project = Project::new(&[("shop.py", TWO_BUGS), ("tests/test_email.py", email_test)]);
    project.write(&[("shop.py", TWO_FIXES), ("tests/test_new.py", FEE_GUARD)]);
    let run = || project.check(&mut project.command(&["pr", "--json", "--verbose"]));
    assert!(!run().stderr.contains("though unchanged"));

    // An unchanged test that guards the other part is still listed.
    let project = Project::new(&[
        ("shop.py", TWO_BUGS),
        ("tests/test_email.py", &email_test.replace("('a')", "('A')")),
    ]);
    project.write(&[("shop.py", TWO_FIXES), ("tests/test_new.py", FEE_GUARD)]);
    assert_eq!(
        verdicts(&project.pr_with_mutants()),
        "test_edge=KILLED test_email=KILLED"
    );
}
