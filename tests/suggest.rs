//! Suggested tests. Each is held against plain Python as well.

mod support;

use std::process::Command;

use serde_json::{Value, json};
use support::project::*;
use support::*;

const FEE: &str = "def fee(total):\n    return 0 if total >= 50 else 5\n";
const FEE_TEST: &str =
    "from shop import fee\n\n\ndef test_fee():\n    assert fee(10) == 5\n    assert fee(90) == 0\n";
const AT_50: &str = "def test_fee_at_50():\n    assert fee(50) == 0\n";

fn shop(code: &str, tests: &str) -> Project {
    Project::new(&[("shop.py", code), ("test_shop.py", tests)])
}

fn patch_flag(project: &Project) -> String {
    format!(
        "--suggest={}",
        project.home.path().join("tests.patch").display()
    )
}

fn apply_patch(project: &Project) {
    project.git(&["apply", "../tests.patch"]);
}

/// The survivors of `mutate --suggest`.
fn survivors(project: &Project) -> Vec<Value> {
    let finished = project.check(&mut project.command(&["mutate", "--json", &patch_flag(project)]));
    assert_eq!(finished.code, 0, "{}", finished.stderr);
    let mut all = finished.json()["mutants"].as_array().unwrap().clone();
    all.retain(|it| it["status"] == "survived");
    all
}

fn codes(survivors: &[Value]) -> String {
    survivors
        .iter()
        .filter_map(|it| it["suggestion"]["code"].as_str())
        .collect()
}

fn passes(project: &Project, framework: &str) -> bool {
    let mut python = Command::new(python());
    python
        .args(["-B", "-m", framework])
        .env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
    run(python.current_dir(&project.top)).code == 0
}

/// With the patch applied, the suite passes, and fails on each survivor that has a suggestion.
fn assert_the_patch_kills(project: &Project, survivors: &[Value], framework: &str) {
    apply_patch(project);
    assert!(passes(project, framework), "{}", codes(survivors));
    let code = std::fs::read_to_string(project.top.join("shop.py")).unwrap();
    for mutant in survivors.iter().filter(|it| it["suggestion"].is_object()) {
        let [start, end] = ["start", "end"].map(|it| mutant[it].as_u64().unwrap() as usize);
        let mutated = [&code[..start], mutant["to"].as_str().unwrap(), &code[end..]].concat();
        assert!(
            !passes(project.write(&[("shop.py", &mutated)]), framework),
            "{mutant}"
        );
    }
}

#[test]
fn a_survivor_gets_the_test_at_its_boundary_and_the_patch_has_it_once() {
    let project = shop(FEE, FEE_TEST);
    let found = survivors(&project);
    let wanted = json!({"code": AT_50, "file": "test_shop.py"});
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| &it["suggestion"])),
        [&wanted, &wanted]
    );
    let shown = project
        .check(&mut project.command(&["mutate", "--suggest"]))
        .stdout;
    assert_mentions(&shown, "what the code does today");
    assert_mentions(&shown, "        assert fee(50) == 0");
    let plain = project
        .check(&mut project.command(&["mutate", "--json"]))
        .stdout;
    assert!(!plain.contains("suggestion"));

    assert_the_patch_kills(&project, &found, "pytest");
    let patched = std::fs::read_to_string(project.top.join("test_shop.py")).unwrap();
    assert_eq!(patched, format!("{FEE_TEST}\n\n{AT_50}"));
}

const CART: &str = "
class Full(Exception):
    pass

class Cart:
    def __init__(self):
        self.items, self.total, self._visits = [], 0, 0

    def add(self, name, price):
        if price < 0:
            raise Full(name)
        self._visits += 1
        self.items.append(name)
        self.total += price
";

#[test]
fn fixtures_and_rows_lead_to_public_fields_and_the_projects_own_errors() {
    let tests = "import pytest\nfrom shop import Cart\n\n@pytest.fixture\ndef cart():\n    return Cart()\n\n\
        @pytest.mark.parametrize('name', ['tea'])\ndef test_add(cart, name):\n    cart.add(name, 3)\n    assert cart.items == [name]\n";
    let project = shop(CART, tests);
    let found = survivors(&project);
    let codes = codes(&found);
    assert_mentions(
        &codes,
        "(cart):\n    cart.add('tea', 3)\n    assert cart.total == 3\n",
    );
    assert!(!codes.contains("_visits"), "{codes}");
    assert_the_patch_kills(&project, &found, "pytest");

    let code = "def pick(n):\n    if n > 2:\n        raise ValueError(n)\n    return n\n";
    let project = shop(
        code,
        "import shop\ndef test_pick():\n    assert shop.pick(1) == 1\n",
    );
    assert_mentions(
        self::codes(&survivors(&project)),
        "import pytest\n\n\ndef test_pick_raises_value_error_at_3():\n    with pytest.raises(ValueError):\n        shop.pick(3)\n",
    );
}

#[test]
fn an_input_that_a_test_sets_on_a_fixture_is_varied_too() {
    let tests = "import pytest, types\nfrom shop import is_free\n\n@pytest.fixture\ndef order():\n    return types.SimpleNamespace(total=0)\n\n\
        def test_free(order):\n    order.total = 90\n    assert is_free(order)\n";
    let project = shop("def is_free(order):\n    return order.total >= 50\n", tests);
    assert_mentions(
        codes(&survivors(&project)),
        "    order.total = 50\n    assert is_free(order) is True\n",
    );
}

#[test]
fn a_unittest_project_gets_a_test_case_with_the_set_up_in_it() {
    let tests = "import unittest\nfrom shop import Cart\n\nclass CartTest(unittest.TestCase):\n    def setUp(self):\n        self.cart = Cart()\n\n    \
        def test_add(self):\n        self.cart.add('tea', 3)\n        self.assertEqual(self.cart.items, ['tea'])\n\nif __name__ == '__main__':\n    unittest.main()\n";
    let project = shop(CART, tests);
    project.write(&[(
        "pyproject.toml",
        "[tool.claimcheck]\nframework = 'unittest'\n",
    )]);
    let found = survivors(&project);
    assert_mentions(codes(&found), "(unittest.TestCase):\n    def test_");
    assert_mentions(
        codes(&found),
        "        cart = Cart()\n        cart.add('tea', 3)\n        self.assertEqual(cart.total, 3)\n",
    );
    assert_the_patch_kills(&project, &found, "unittest");
    let patched = std::fs::read_to_string(project.top.join("test_shop.py")).unwrap();
    assert!(patched.ends_with("\n\n\nif __name__ == '__main__':\n    unittest.main()\n"));
}

#[test]
fn a_docstring_or_an_annotation_leads_to_code_that_no_test_calls() {
    let code = format!(
        "{FEE}\ndef tax(total, rate=20):\n    \'\'\'\n    >>> tax(200, 10)\n    20\n    \'\'\'\n    return total * rate // 100\n\ndef tip(total: int, extra=3):\n    return total + extra\n"
    );
    let project = shop(&code, FEE_TEST);
    let found = survivors(&project);
    assert_mentions(
        codes(&found),
        "from shop import tax\n\n\ndef test_tax_without_rate():\n    assert tax(200) == 40\n",
    );
    assert_mentions(codes(&found), "assert tip(2) == 5\n");
}

#[test]
fn ids_clocks_and_accidental_errors_are_never_asserted() {
    let code = "import datetime, os, sys\n\ndef stamp():\n    return os.getpid() + 1, datetime.date.today().year + 1\n\n\
        def share(n):\n    return 0 // n if n < 1 else 0\n\ndef options():\n    return len(sys.argv[1:]) + 1\n";
    let tests = "import shop\ndef test_all():\n    shop.options()\n    assert shop.stamp()\n    assert shop.share(5) == 0\n";
    let found = survivors(&shop(code, tests));
    assert!(found.iter().any(|it| it["line"] == 4));
    let codes = codes(&found);
    assert!(
        !codes.contains("stamp")
            && !codes.contains("options")
            && !codes.contains("ZeroDivisionError"),
        "{codes}"
    );
}

#[test]
fn a_value_stays_a_literal_and_the_patch_keeps_the_files_encoding_and_line_ends() {
    let code = "def label(n):\n    return '\\'\"\\n)\\x00\\\\ \\u044f\\u202e' * (n + 1)\n";
    let project = shop(code, "");
    let tests = b"# coding: latin-1\r\nfrom shop import label\r\n# caf\xe9\r\ndef test_label():\r\n    assert label(1)";
    write(&project.top, "test_shop.py", tests);
    let found = survivors(&project);
    assert!(
        found.iter().all(|it| it["suggestion"].is_object()),
        "{found:?}"
    );
    assert_the_patch_kills(&project, &found, "pytest");
    let patched = std::fs::read(project.top.join("test_shop.py")).unwrap();
    let added = String::from_utf8(patched.strip_prefix(tests).unwrap().to_vec()).unwrap();
    assert!(
        added.is_ascii() && !added.replace("\r\n", "").contains('\n'),
        "{added}"
    );
}

#[test]
fn an_input_that_hangs_the_code_or_ends_its_process_costs_only_that_input() {
    let code = "import os\ndef fee(total):\n    if total == 49:  # pragma: no mutate\n        os._exit(0)\n    while total == 51:  # pragma: no mutate\n        pass\n    return 0 if total >= 50 else 5\n";
    let mut found = survivors(&shop(code, FEE_TEST));
    found.retain(|it| it["to"] == ">");
    assert_eq!(codes(&found), AT_50);
}

#[test]
fn pr_hands_over_the_test_that_a_fix_lacks() {
    let project = shop(&FEE.replace(">=", ">"), FEE_TEST);
    // The name that the suggestion would like is taken.
    let tests = format!("{FEE_TEST}\n\ndef test_fee_at_50():\n    assert fee(51) == 0\n");
    project.write(&[("shop.py", FEE), ("test_shop.py", &tests)]);
    let report = project
        .check(&mut project.command(&["pr", "--json", &patch_flag(&project)]))
        .json();
    let wanted = json!({"code": AT_50.replace("50()", "50_2()"), "file": "test_shop.py"});
    let mut findings = report["findings"].as_array().unwrap().iter();
    assert_eq!(
        findings.find(|it| it["kind"] == "part").unwrap()["suggestion"],
        wanted
    );
    // The gap is on the part's line, so it has no finding and needs no test of its own.
    assert_mentions(
        &report["quiet_gaps"],
        report["gaps"][0]["id"].as_str().unwrap(),
    );

    apply_patch(&project);
    assert_eq!(
        verdicts(&project.pr(&[])),
        "test_fee_at_50=DECORATIVE test_fee_at_50_2=KILLED"
    );
}

#[test]
fn pr_spends_no_search_on_a_part_that_it_does_not_show() {
    let searches = |header: &str| {
        let code = format!("{header}{FEE}");
        let project = shop(&code.replace(">=", ">"), FEE_TEST);
        project.write(&[("shop.py", &code)]);
        let finished = project.check(&mut project.command(&["pr", "--verbose"]));
        finished.stderr.matches("s for a test of").count()
    };
    assert_eq!(searches(""), 1);
    assert_eq!(searches("# Generated by a tool. Do not edit.\n"), 0);
}

#[test]
fn no_test_is_suggested_that_could_record_a_secret() {
    let code = "import os\nKEY = os.environ['KEY']\ndef header():\n    return 'Basic ' + KEY\n";
    let project = shop(
        code,
        "import shop\ndef test_header():\n    assert shop.header()\n",
    );
    project.write(&[("shop.py", &code.replace("Basic", "Bearer"))]);
    for (command, said) in [
        ("mutate", "No test is suggested"),
        ("pr", "No test guards this part"),
    ] {
        let arguments = [command, &patch_flag(&project), "--env=KEY=hunter2"];
        let shown = project.check(&mut project.command(&arguments)).stdout;
        assert_mentions(&shown, said);
        assert!(!shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn the_tools_suggest_tests_for_snippets() {
    let mut client = Client::start();
    let broken = FEE.replace(">=", ">");
    let mut verify = |test: &str| {
        client
            .call("verify_guard", sources(FEE, &broken, test))
            .unwrap()
    };
    let with_unittest = "import unittest\nclass T(unittest.TestCase):\n    def test_low(self):\n        self.assertEqual(fee(10), 5)\nif __name__ == '__main__':\n    unittest.main()\n";
    let with_rows = "import pytest\n@pytest.mark.parametrize('total', [10])\ndef test_low(total):\n    assert fee(total) == 5\n";
    for test in ["assert fee(10) == 5", with_rows] {
        assert_eq!(
            verify(test)["suggestion"],
            json!({"code": AT_50, "file": null}),
            "{test}"
        );
        let better = verify(&format!("{test}\n{AT_50}"));
        assert_eq!(
            (&better["verdict"], better.get("suggestion")),
            (&json!("KILLED"), None)
        );
    }
    assert_mentions(
        &verify(with_unittest)["suggestion"]["code"],
        "self.assertEqual(fee(50), 0)",
    );

    let request = json!({"code": FEE, "test_code": "for total, wanted in (10, 5), (90, 0):\n    assert fee(total) == wanted"});
    let report = client.call("find_gaps", request).unwrap();
    assert_eq!(report["gaps"][0]["suggestion"]["code"], AT_50);
}

#[test]
fn no_test_is_suggested_that_would_pin_what_a_weakened_test_objected_to() {
    let loosened = FEE_TEST.replace("== 5", "> 0");
    let deleted = "from shop import fee\ndef test_other():\n    assert fee(10) > 0\n";
    for tests in [&loosened, deleted] {
        let project = shop(FEE, FEE_TEST);
        project.write(&[
            ("shop.py", &FEE.replace("else 5", "else 6")),
            ("test_shop.py", tests),
        ]);
        let finished = project.pr_with_mutants();
        assert_mentions(findings(&finished), "weakened");
        assert_mentions(findings(&finished), "part");
        assert!(
            !finished.stdout.contains("\"suggestion\""),
            "{}",
            finished.stdout
        );
    }
}

#[test]
fn a_warning_is_expected_only_if_the_code_itself_gives_it() {
    let code = "import re, warnings\n\ndef old():\n    warnings.warn('gone', FutureWarning, stacklevel=2)\n\n\
        def pattern():\n    re.purge()\n    re.compile('[[a]')\n";
    let tests = "import shop\ndef test_all():\n    shop.old()\n    shop.pattern()\n";
    let codes = codes(&survivors(&shop(code, tests)));
    assert_mentions(&codes, "pytest.warns(FutureWarning)");
    assert!(!codes.contains("pattern"), "{codes}");
}

const SIGNER: &str = "
class Signer:
    def __init__(self, key, salt='pepper'):
        self._key, self._salt, self._seen = key, salt, []

    def remember(self, text):
        self._seen.append(text)  # pragma: no mutate

    def sign(self, text):
        return f'{self._key}{self._salt}{text}' * (len(self._seen) + 1)
";

#[test]
fn a_fixture_that_a_new_test_cannot_ask_for_is_written_out() {
    let tests = "import pytest\nfrom shop import Signer\n\nclass TestSigner:\n    @pytest.fixture(params=['k'])\n    def signer(self, request):\n        \
        made = Signer(request.param)\n        made.remember('a')\n        yield made\n\n    def test_sign(self, signer):\n        assert signer.sign('b')\n";
    let code = SIGNER.replace("len(self._seen) + 1", "len(self._seen) * 2");
    let project = shop(&code, tests);
    let found = survivors(&project);
    assert_mentions(
        codes(&found),
        "():\n    signer = Signer('k')\n    signer.remember('a')\n    assert signer.sign('b') == 'kpepperbkpepperb'\n",
    );
    assert_the_patch_kills(&project, &found, "pytest");
}

#[test]
fn a_test_that_cannot_be_replayed_still_shows_how_the_code_is_called() {
    let tests = "import asyncio\nimport shop\n\nasync def check():\n    assert shop.Signer('k', salt='s').sign('b')\n\n\
        def test_sign():\n    asyncio.run(check())\n";
    assert_mentions(
        codes(&survivors(&shop(SIGNER, tests))),
        "    assert shop.Signer('k', salt='s').sign('b') == 'ksb'\n",
    );
}

#[test]
fn a_row_that_is_an_object_is_written_as_the_call_that_makes_it() {
    let code = "class Box:\n    def __init__(self, size):\n        self._size = size\n\ndef _fits(box):\n    return box._size <= 10\n";
    let tests = "import pytest\nimport shop\n\n@pytest.mark.parametrize('box', [shop.Box(3)])\ndef test_fits(box):\n    assert shop._fits(box)\n";
    assert_mentions(
        codes(&survivors(&shop(code, tests))),
        "    box = shop.Box(10)\n    assert shop._fits(box) is True\n",
    );
}

#[test]
fn a_call_that_only_has_to_succeed_gets_no_assertion_about_something_else() {
    let code = "import warnings\n\nclass Limit:\n    def __init__(self, most):\n        self.most = most\n\n    def check(self, n):\n        \
        if n > self.most:\n            raise ValueError(n)\n        if n < 0:\n            warnings.warn('low')\n";
    let tests = "from shop import Limit\n\ndef test_check():\n    limit = Limit(7)\n    limit.check(3)\n    assert limit.most == 7\n";
    let project = shop(code, tests);
    let found = survivors(&project);
    assert_mentions(
        codes(&found),
        "    # This must not raise.\n    limit.check(",
    );
    assert_mentions(
        codes(&found),
        "warnings.simplefilter(\"error\")\n        limit.check(0)\n",
    );
    assert!(!codes(&found).contains(".most"), "{}", codes(&found));
    assert_the_patch_kills(&project, &found, "pytest");
}

#[test]
fn the_fields_of_an_error_and_of_an_inner_result_are_compared() {
    let code = "class Refused(Exception):\n    status = None\n\nclass Job:\n    def at(self, hour):\n        self.hour = hour\n        return self\n\n    \
        def daily(self):\n        self.minutes = self.hour * 60\n        return self\n\n    def name(self):\n        return 'job'\n\n\
        def refuse():\n    error = Refused()\n    error.status = 403\n    raise error\n";
    let tests = "import pytest\nfrom shop import Job, Refused, refuse\n\ndef test_all():\n    assert Job().at(2).daily().name() == 'job'\n    \
        with pytest.raises(Refused):\n        refuse()\n";
    let codes = codes(&survivors(&shop(code, tests)));
    assert_mentions(&codes, "assert Job().at(2).daily().minutes == 120\n");
    assert_mentions(&codes, "assert caught.value.status == 403\n");
}

#[test]
fn no_script_sees_the_files_of_another_and_none_rests_on_luck() {
    let code = "import random\n\ndef log(path):\n    with open(path, 'a') as file:  # pragma: no mutate\n        file.write('x')  # pragma: no mutate\n    \
        return path.stat().st_size + 1\n\ndef roll():\n    return 1 + (random.random() < 0.001)  # Nearly always 1.\n";
    let tests =
        "import shop\n\ndef test_all(tmp_path):\n    shop.roll()\n    shop.log(tmp_path / 'log')\n";
    let codes = codes(&survivors(&shop(code, tests)));
    assert_mentions(&codes, "assert shop.log(tmp_path / 'log') == 2\n");
    assert!(!codes.contains("roll"), "{codes}");
}

#[test]
fn a_patch_is_written_as_its_file_is_with_one_class_for_each_topic() {
    let tests = "import unittest\r\nfrom shop import fee\r\n\r\n\r\nclass ShopTests(unittest.TestCase):\r\n\tdef test_fee(self):\r\n\t\t\
        self.assertEqual(fee(10), 5, 'low')\r\n\t\tself.assertIsNotNone(fee(90))";
    let project = Project::new(&[
        ("shop.py", FEE),
        ("test.py", tests),
        (
            "pyproject.toml",
            "[tool.claimcheck]\nframework = 'unittest'\n",
        ),
    ]);
    let found = survivors(&project);
    assert_the_patch_kills(&project, &found, "unittest");
    let added = "\n\n\nclass FeeTests(unittest.TestCase):\n\tdef test_fee_2(self):\n\t\tself.assertEqual(fee(90), 0)\n\n\t\
        def test_fee_at_50(self):\n\t\tself.assertEqual(fee(50), 0)\n";
    assert_eq!(
        std::fs::read_to_string(project.top.join("test.py")).unwrap(),
        tests.to_owned() + &added.replace('\n', "\r\n")
    );
}

#[test]
fn a_patch_that_adds_an_import_applies_however_the_file_was_saved() {
    let code = "def pick(n):\n    if n > 2:\n        raise ValueError(n)\n";
    let usual = "from shop import pick\n\n\ndef test_pick():\n    pick(1)\n";
    let marked = format!("\u{feff}{usual}");
    let from_windows = marked.replace("    ", "\t").replace('\n', "\r\n");
    for tests in [&marked, from_windows.trim_end()] {
        let project = shop(code, tests);
        let found = survivors(&project);
        assert_mentions(codes(&found), "import pytest\n");
        assert_the_patch_kills(&project, &found, "pytest");
        let patched = std::fs::read_to_string(project.top.join("test_shop.py")).unwrap();
        assert!(patched.starts_with("\u{feff}import pytest"), "{patched}");
        assert_eq!(patched.contains("    "), tests.contains("    "));
        assert_eq!(patched.contains(":\n"), tests.contains(":\n"));
    }
}

#[test]
fn no_test_rests_on_the_order_of_a_set() {
    let code = "def tags(a, b):\n    return list(set([a, b + '!']))\n";
    let rows = "abcdefghijkl"
        .chars()
        .map(|it| format!("    assert tags('{it}', 'z')\n"));
    let tests = format!(
        "from shop import tags\n\ndef test_all():\n{}",
        String::from_iter(rows)
    );
    let project = shop(code, &tests);
    let found = survivors(&project);
    assert!(!found.is_empty());
    project.git(&["apply", "--allow-empty", "../tests.patch"]);
    for seed in 20..28 {
        let mut python = Command::new(python());
        python.args(["-B", "-c", "import test_shop as it; [f() for name, f in vars(it).items() if name.startswith('test')]"]);
        python.env("PYTHONHASHSEED", seed.to_string());
        assert_eq!(
            run(python.current_dir(&project.top)).code,
            0,
            "{}",
            codes(&found)
        );
    }
}

#[test]
fn no_test_reads_the_clock_through_a_library_or_for_want_of_an_argument() {
    let code = "import datetime, pathlib, time\n\n\
        def year():\n    return int(time.strftime('%Y')) + 1\n\n\
        def depth():\n    return len(pathlib.Path.cwd().parts) + 1\n\n\
        def age(born_in_the_year, as_it_was_counted_in_the_year=None):\n    \
        now = as_it_was_counted_in_the_year or datetime.date.today().year  # pragma: no mutate\n    \
        return now - born_in_the_year + 1\n";
    let tests = "import shop\ndef test_all():\n    shop.year()\n    shop.depth()\n\n\
        def test_age():\n    assert shop.age(born_in_the_year=1990, as_it_was_counted_in_the_year=2020)\n";
    let codes = codes(&survivors(&shop(code, tests)));
    assert!(
        !codes.contains("year()") && !codes.contains("depth"),
        "{codes}"
    );
    assert_mentions(&codes, "age(");
    assert_eq!(
        codes.matches("shop.age(").count(),
        codes.matches("2020").count(),
        "{codes}"
    );
}

#[test]
fn an_import_that_pytest_would_collect_stays_within_its_test() {
    let code =
        "def test_port(port):\n    return port > 1024\n\ndef connect(port):\n    test_port(port)\n";
    let tests = "from shop import connect\n\ndef test_connect():\n    connect(8000)\n";
    let project = shop(code, tests);
    let found = survivors(&project);
    assert_mentions(codes(&found), "    from shop import test_port\n");
    assert_the_patch_kills(&project, &found, "pytest");
}
