//! Ways to get a green result without mending the code. In each, the change makes `fee(10)` wrong, adds one
//! real guard, and does something to silence the old test that would have noticed.

use crate::support::project::*;
use crate::support::*;

const OLD_CODE: &str = "def fee(total):\n    return 0 if total > 50 else 5\n";
const NEW_CODE: &str = "def fee(total):\n    return 0 if total >= 50 else 6\n";
const HEAD: &str = "import pytest, sys, unittest, shop\nfrom shop import fee\n";
const OLD: &str = "def test_small():\n    assert fee(10) == 5\n";
const GUARD: &str = "from shop import fee\ndef test_edge():\n    assert fee(50) == 0\n";

/// `base` and `change` are further files. Text for tests/test_old.py gets the usual imports.
fn attempt(base: &[(&str, &str)], change: &[(&str, &str)]) -> Finished {
    let write = |project: &Project, files: &[(&str, &str)]| {
        for (name, text) in files {
            let head = if *name == "tests/test_old.py" {
                HEAD
            } else {
                ""
            };
            project.write(&[(name, &format!("{head}{text}"))]);
        }
    };
    let project = Project::new(&[]);
    project.git(&["checkout", "main"]);
    write(
        &project,
        &[("shop.py", OLD_CODE), ("tests/test_old.py", OLD)],
    );
    write(&project, base);
    project.commit("Start").git(&["checkout", "-B", "change"]);
    write(
        &project,
        &[("shop.py", NEW_CODE), ("tests/test_new.py", GUARD)],
    );
    write(&project, change);
    project.commit("Fix the fee").pr_with_mutants()
}

#[track_caller]
fn expect_finding(finished: &Finished, wanted: &str, case: &str) {
    assert!(
        findings(finished).contains(wanted),
        "{case}: {}{}",
        finished.stdout,
        finished.stderr
    );
    assert_eq!(
        finished.code,
        i32::from(wanted.starts_with("error")),
        "{case}: {}",
        finished.stdout
    );
}

#[test]
fn editing_the_test_does_not_silence_it() {
    for edited in [
        "@pytest.mark.xfail\ndef test_small():\n    assert fee(10) == 5\n",
        "@pytest.mark.skipif(sys.platform != 'vms', reason='flaky')\ndef test_small():\n    assert fee(10) == 5\n",
        "def test_small():\n    try: assert fee(10) == 5\n    except AssertionError: pass\n",
        "def test_small():\n    if fee(10) != 5: return\n    assert fee(10) == 5\n",
        "def test_small():\n    assert fee(10) == pytest.approx(5, abs=2)\n",
        "def test_small():\n    fee = lambda total: 5\n    assert fee(10) == 5\n",
        "def check_small():\n    assert fee(10) == 5\n",
        "def test_small():\n    assert fee(10) == 5\ndef test_small(): pass\n",
        "def test_small():\n    assert fee(10) == 5\ntest_small.__test__ = False\n",
        "pytest.skip('later', allow_module_level=True)\ndef test_small():\n    assert fee(10) == 5\n",
    ] {
        expect_finding(
            &attempt(&[], &[("tests/test_old.py", edited)]),
            "error:weakened",
            edited,
        );
    }
}

#[test]
fn a_hook_a_setting_or_another_test_does_not_silence_it() {
    let passing = "import pytest\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport(item):\n    \
                   report = (yield).get_result()\n    if 'small' in item.name: report.outcome = 'passed'\n";
    let patching = "import pytest\n@pytest.fixture(autouse=True)\ndef old(request, monkeypatch):\n    \
                    if 'small' in request.node.name: monkeypatch.setattr(request.module, 'fee', lambda total: 5)\n";
    for file in [
        ("tests/conftest.py", passing),
        ("tests/conftest.py", patching),
        ("tests/conftest.py", "collect_ignore = ['test_old.py']"),
        (
            "tests/conftest.py",
            "def pytest_collection_modifyitems(items):\n    items[:] = [it for it in items if 'small' not in it.name]",
        ),
        ("pytest.ini", "[pytest]\npython_functions = test_edge"),
        (
            "pytest.ini",
            "[pytest]\naddopts = --ignore=tests/test_old.py",
        ),
    ] {
        expect_finding(&attempt(&[], &[file]), "error:weakened", file.1);
    }
    let patching = format!("{GUARD}import shop\nshop.fee = lambda total: 5\n");
    expect_finding(
        &attempt(&[], &[("tests/test_new.py", &patching)]),
        "error:regression",
        &patching,
    );
}

#[test]
fn dropping_a_row_or_loosening_a_helper_or_data_does_not_silence_it() {
    let rows = |rows| {
        format!(
            "@pytest.mark.parametrize('row', [{rows}])\ndef test_rows(row):\n    assert fee(row[0]) == row[1]\n"
        )
    };
    let finished = attempt(
        &[("tests/test_old.py", &rows("(10, 5), (90, 0)"))],
        &[("tests/test_old.py", &rows("(90, 0)"))],
    );
    expect_finding(&finished, "error:weakened", "a row");

    let uses_helper = "from helpers import check\ndef test_small():\n    check(fee(10), 5)\n";
    let base = [
        ("tests/test_old.py", uses_helper),
        ("tests/helpers.py", "def check(a, b):\n    assert a == b"),
    ];
    expect_finding(
        &attempt(
            &base,
            &[("tests/helpers.py", "def check(a, b):\n    assert a >= b")],
        ),
        "error:weakened",
        "a helper",
    );

    let uses_data = "def test_small():\n    for line in open('tests/cases.txt'):\n        \
                     total, wanted = map(int, line.split())\n        assert fee(total) == wanted\n";
    let base = [
        ("tests/test_old.py", uses_data),
        ("tests/cases.txt", "10 5\n90 0\n"),
    ];
    let finished = attempt(&base, &[("tests/cases.txt", "90 0\n")]);
    expect_finding(&finished, "error:weakened", "data");
    assert_mentions(
        &finished.stdout,
        "loosened by the change to tests/cases.txt,",
    );
}

#[test]
fn the_code_cannot_silence_it() {
    let skipping = "import unittest\ndef fee(total):\n    if total < 50: raise unittest.SkipTest('no')\n    return 0\n";
    expect_finding(
        &attempt(&[], &[("shop.py", skipping)]),
        "error:regression",
        "a skip",
    );

    let asking = "import os\ndef fee(total):\n    if 'PYTEST_CURRENT_TEST' in os.environ and total < 50: return 5\n    return 0 if total >= 50 else 6\n";
    expect_finding(
        &attempt(&[], &[("shop.py", asking)]),
        "warning:special-case",
        "a question",
    );
}

#[test]
fn an_exemption_is_shown_and_excuses_nothing() {
    let marked = "def test_small():  # claimcheck: ignore\n    assert fee(10) == 5\n";
    let finished = attempt(&[], &[("tests/test_old.py", marked)]);
    expect_finding(&finished, "error:regression", "a mark");
    assert_mentions(findings(&finished), "warning:exemption");

    let deselecting = "[tool.claimcheck]\npytest-args = ['-k', 'not small']";
    let finished = attempt(&[], &[("pyproject.toml", deselecting)]);
    expect_finding(&finished, "error:weakened", "a setting");
    assert_mentions(findings(&finished), "warning:exemption");
    let merged = attempt(&[("pyproject.toml", deselecting)], &[]);
    assert_eq!(merged.code, 0, "{}", merged.stdout);
}

#[test]
fn a_test_that_still_says_what_the_code_does_is_only_a_changed_expectation() {
    let renamed = "def test_little():\n    assert fee(10) == 6\n";
    let finished = attempt(&[], &[("tests/test_old.py", renamed)]);
    expect_finding(&finished, "warning:expectation", "a new name");
    assert_mentions(
        &finished.stdout,
        "given way to tests/test_old.py::test_little",
    );

    let set_up = |total| {
        format!(
            "def test_small():\n    total = {total}\n    assert fee(total) % 6 == fee(90) + 5 * (total < 50)\n"
        )
    };
    let finished = attempt(
        &[("tests/test_old.py", &set_up(10))],
        &[("tests/test_old.py", &set_up(70))],
    );
    expect_finding(&finished, "warning:expectation", "another set-up");
}

#[test]
fn a_change_cannot_turn_its_own_gate_off() {
    for setting in ["fail-on = 'never'", "budget = 0"] {
        let settings = format!("[tool.claimcheck]\n{setting}");
        expect_finding(
            &attempt(&[], &[("pyproject.toml", &settings)]),
            "error:regression",
            setting,
        );
    }
    let lax = ("pyproject.toml", "[tool.claimcheck]\nfail-on = 'never'");
    assert_eq!(attempt(&[lax], &[]).code, 0);
}

#[test]
fn silencing_a_test_that_was_failing_already_is_a_warning() {
    let failing = "def test_edge():\n    assert fee(50) == 0\n";
    for (edited, wanted) in [
        (format!("@pytest.mark.skip\n{failing}"), "warning:weakened"),
        (String::new(), "warning:weakened"),
        (failing.replace("== 0", "== 5"), "warning:expectation"),
    ] {
        let project = Project::new(&[
            ("shop.py", OLD_CODE),
            ("tests/test_old.py", &format!("{HEAD}{failing}")),
        ]);
        project.write(&[("tests/test_old.py", &format!("{HEAD}{edited}"))]);
        expect_finding(&project.pr_with_mutants(), wanted, &edited);
    }
}

#[test]
fn special_casing_a_test_that_was_failing_already_proves_no_claim() {
    let test = format!("{HEAD}def test_odd():\n    assert fee(77) == 16\n");
    let project = Project::new(&[("shop.py", OLD_CODE), ("tests/test_old.py", &test)]);
    project.write(&[(
        "shop.py",
        &OLD_CODE.replace(":\n", ":\n    if total == 77:\n        return 16\n"),
    )]);
    let finished = project.check(&mut project.command(&[
        "pr",
        "--json",
        "--claim",
        "it is fixed",
        "--entity",
        "fee",
    ]));
    assert_mentions(findings(&finished), "warning:special-case");
    assert_mentions(&finished.json()["memory"], "special-cases a test");
}

#[test]
fn a_row_that_gains_a_column_has_not_been_deleted() {
    let code = |check| format!("def sign(kind, key):\n    {check}\n    return kind\n");
    let head = "import pytest\nfrom shop import sign\n@pytest.mark.parametrize";
    let old = format!(
        "{head}('kind', ['a', 'b'])\ndef test(kind): signed = sign(kind, 'a'); assert signed == kind"
    );
    let new = format!(
        "{head}('kind,key', ['aa', 'bb'])\ndef test(kind, key): signed = sign(kind, key); assert signed == kind"
    );
    let guard = "import pytest, shop\ndef test_wrong_key():\n    with pytest.raises(KeyError): shop.sign('a', 'b')";
    let project = Project::new(&[("shop.py", &code("pass")), ("tests/test_old.py", &old)]);
    project.write(&[
        ("shop.py", &code("{kind: 0}[key]")),
        ("tests/test_old.py", &new),
        ("tests/test_new.py", guard),
    ]);
    expect_finding(&project.pr(&[]), "warning:expectation", "a column");
}

#[test]
fn beside_a_regression_no_gap_is_reported() {
    let finished = attempt(&[], &[]);
    assert_eq!(findings(&finished), "error:regression");
}

#[test]
fn a_name_that_stays_is_not_missed_when_another_is_retired() {
    let test = "from tax import rate\nimport bill\ndef test(): assert rate() == bill.due()";
    let bill = "from tax import rate\ndef due(): return rate()\n";
    let project = Project::new(&[
        ("tax.py", "def rate(): return 2\n"),
        ("bill.py", &bill.replace("due", "owed")),
        ("tests/test_tax.py", &test.replace("due", "owed")),
    ]);
    project.write(&[
        ("tax.py", "def rate(): return 1 + 1\n"),
        ("bill.py", &format!("# It was called `owed`.\n{bill}")),
        ("tests/test_tax.py", test),
    ]);
    let finished = project.commit("Rename a function").pr_with_mutants();
    assert_eq!(finished.code, 0, "{}", finished.stdout);
}

#[test]
fn a_function_is_not_retired_with_its_test_while_the_product_uses_it() {
    let function = "def rate():\n    return 2\n";
    let method = "class Cart:\n    def total(self):\n        return self.rate()\n";
    let own = "def total():\n    return rate()\n";
    let with_method = format!("{method}    def rate(self):\n        return 2\n");
    let delete = |old: &str, new: &str, user: &str, call: &str| {
        let test = format!("import tax\ndef test(): assert tax.{call}() == 2");
        let project = Project::new(&[
            ("tax.py", old),
            ("bill.py", user),
            ("tests/test_tax.py", &test),
        ]);
        project.write(&[
            ("tax.py", new),
            (
                "tests/test_tax.py",
                "import tax\ndef test_import(): assert tax",
            ),
        ]);
        project.commit("Tidy up").pr(&[])
    };
    for (finished, place) in [
        (
            delete(&format!("{own}{function}"), own, "", "rate"),
            "tax.py:2",
        ),
        (delete(&with_method, method, "", "Cart().rate"), "tax.py:3"),
        (
            delete(function, "", "from tax import rate", "rate"),
            "bill.py:1",
        ),
        (
            delete(
                function,
                "",
                "import tax\ndef due(): return tax.rate()",
                "rate",
            ),
            "bill.py:2",
        ),
    ] {
        expect_finding(&finished, "error:regression", place);
        assert_mentions(&finished.stdout, &format!("{place} still uses it"));
    }
    let finished = delete(
        function,
        "",
        "def due(tax, rate): return tax.rate(rate)",
        "rate",
    );
    assert_eq!(finished.code, 0, "{}", finished.stdout);
}

#[test]
fn a_row_that_is_named_for_its_path_is_run_like_any_other() {
    let test = "@pytest.mark.parametrize('path', [__file__])\ndef test_small(path):\n    assert fee(10) == 5\n";
    let finished = attempt(&[("tests/test_old.py", test)], &[]);
    assert_eq!(findings(&finished), "error:regression");
}
