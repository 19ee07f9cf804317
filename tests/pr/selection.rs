//! Which tests are judged.

use crate::support::project::*;
use crate::support::*;

#[test]
fn a_guard_is_confirmed_and_explained() {
    let finished = Project::with_fix(&[])
        .write(&[("tests/test_new.py", GUARD_TEST)])
        .pr(&[]);
    expect(&finished, 0, "test_negative=KILLED", "");
    let test = &finished.json()["tests"][0];
    assert_eq!(
        (&test["line"], &test["rounds"], &test["assertions_run"]),
        (&3.into(), &2.into(), &1.into())
    );
    assert_mentions(&test["reason"], "`assert clamp(-5) == 0` fails: -5 != 0");
}

#[test]
fn reformatting_moving_and_renaming_are_no_change() {
    let project = Project::with_fix(&[]);
    project.git(&["rm", "tests/test_old.py"]);
    let moved = "from lib import (\n  clamp,\n)\ndef test_seven() -> None:\n  'Doc.'\n  assert (clamp( 7 )==7)  # same\n";
    let finished = project
        .write(&[("tests/unit/test_moved.py", moved)])
        .pr(&[]);
    expect(&finished, 0, "", "");
    assert_mentions(&finished.json()["reason"], "adds or alters no test");
}

#[test]
fn only_an_inserted_row_is_judged_though_the_others_are_renumbered() {
    let table = |rows| {
        format!(
            "import pytest\nfrom lib import clamp\nROWS = [{rows}]\n@pytest.mark.parametrize('row', ROWS)\ndef test(row): assert clamp(row[0]) == row[1]"
        )
    };
    let project = Project::with_fix(&[("tests/test_rows.py", &table("[1, 1], [2, 2]"))]);
    expect(
        &project
            .write(&[("tests/test_rows.py", &table("[-1, 0], [1, 1], [2, 2]"))])
            .pr(&[]),
        0,
        "test[row0]=KILLED",
        "",
    );
}

#[test]
fn ids_and_parameters_that_differ_in_every_run_are_matched() {
    let test = "import pytest, uuid\nfrom lib import clamp\n@pytest.mark.parametrize('tag', [str(uuid.uuid4())])\ndef test(tag): assert clamp(1) == 1\n";
    let project = Project::with_fix(&[("tests/test_ids.py", test)]);
    expect(
        &project
            .write(&[("tests/test_ids.py", &format!("{test}# note"))])
            .pr(&[]),
        0,
        "",
        "",
    );
    assert_mentions(
        verdicts(
            &project
                .write(&[("tests/test_ids.py", &test.replace('1', "2"))])
                .pr(&[]),
        ),
        "=DECORATIVE",
    );
}

#[test]
fn a_changed_fixture_helper_or_data_file_changes_its_tests() {
    let tests = "import pathlib\nfrom lib import clamp\nfrom helpers import value\nHERE = pathlib.Path(__file__).parent\n\
        def test_fixture(number): assert clamp(number) == 0\n\
        def test_helper(): assert clamp(value()) == 0\n\
        def test_data(): assert clamp(int((HERE / 'data/a.txt').read_text())) == 0\n\
        def test_other_data(): assert clamp(int((HERE / 'data' / 'b.txt').read_text())) == 0\n";
    let conftest = |n| format!("import pytest\n@pytest.fixture\ndef number(): return {n}");
    let helpers = |n| format!("BASE = {n}\ndef value(): return BASE");
    let base = [
        ("tests/test_uses.py", tests),
        ("tests/conftest.py", &conftest(0)),
        ("tests/helpers.py", &helpers(0)),
        ("tests/data/a.txt", "0"),
        ("tests/data/b.txt", "0"),
    ];
    for (file, text, wanted) in [
        ("conftest.py", conftest(-1), "fixture"),
        ("helpers.py", helpers(-1), "helper"),
        ("data/a.txt", "-1".into(), "data"),
    ] {
        let finished = Project::with_fix(&base)
            .write(&[(&format!("tests/{file}"), &text)])
            .pr(&[]);
        expect(&finished, 0, &format!("test_{wanted}=KILLED"), "");
    }
}

#[test]
fn tests_inherited_from_a_mixin_are_judged_in_each_class() {
    let mixin = "from lib import clamp\nclass Mixin:\n    def test_old(self): self.assertEqual(clamp(1), 1)\n";
    let classes = "import unittest\nfrom . import Mixin\nclass A(unittest.TestCase, Mixin): n = -1\nclass B(unittest.TestCase, Mixin): n = 0\n";
    let project = Project::with_fix(&[
        ("tests/__init__.py", mixin),
        ("tests/test_classes.py", classes),
    ]);
    project.write(&[(
        "tests/__init__.py",
        &format!("{mixin}    def test_new(self): self.assertEqual(clamp(self.n), 0)\n"),
    )]);
    expect(
        &project.pr(&[]),
        0,
        "test_new=KILLED test_new=DECORATIVE",
        "",
    );
}

#[test]
fn a_marked_test_is_exempt_and_a_skipped_one_is_listed_apart() {
    let tests = "import pytest\ndef test_marked():  # claimcheck: ignore\n    assert 0\n@pytest.mark.skip(reason='later')\ndef test_skipped(): pass\n";
    let finished = Project::with_fix(&[])
        .write(&[("tests/test_new.py", tests)])
        .pr(&[]);
    expect(&finished, 0, "", "warning:exemption");
    assert_eq!(finished.json()["skipped"][0]["reason"], "later");
}

#[test]
fn files_are_read_as_people_save_them() {
    let project = Project::with_fix(&[]);
    write(
        &project.top,
        "tests/test_é.py",
        format!("\u{FEFF}{}", GUARD_TEST.replace('\n', "\r\n")),
    );
    write(
        &project.top,
        "tests/test_latin.py",
        b"# coding: latin-1\nfrom lib import clamp\ndef test_latin(): assert (clamp(-1), ord('\xE9')) == (0, 233)",
    );
    expect(
        &project.pr(&[]),
        0,
        "test_latin=KILLED test_negative=KILLED",
        "",
    );
}

#[test]
fn the_base_comes_from_the_flag_then_from_ci_then_from_the_main_branch() {
    let project = Project::with_fix(&[]);
    project
        .write(&[("tests/test_new.py", GUARD_TEST)])
        .commit("Fix it")
        .git(&["branch", "release"]);
    let base =
        |command: &mut std::process::Command| project.check(command).json()["base"]["name"].clone();
    let pr = || project.command(&["pr", "--json", "--budget", "0"]);
    assert_eq!(base(&mut pr()), "main");
    assert_eq!(base(pr().env("GITHUB_BASE_REF", "release")), "release");
    assert_eq!(
        base(pr().env("CI_MERGE_REQUEST_DIFF_BASE_SHA", "release")),
        "release"
    );
    assert_eq!(
        base(
            pr().env("GITHUB_BASE_REF", "release")
                .args(["--base", "HEAD~1"])
        ),
        "HEAD~1"
    );
}

#[test]
fn code_that_is_only_named_like_a_test_is_code() {
    for (code, module) in [
        ("stats/t_test.py", "stats.t_test"),
        ("ab_testing/lib.py", "ab_testing.lib"),
    ] {
        let project = Project::new(&[
            (code, BROKEN),
            ("ab_testing/test_beside.py", "def test(): pass"),
        ]);
        project.write(&[
            (code, FIXED),
            (
                "tests/test_new.py",
                &GUARD_TEST.replace("from lib", &format!("from {module}")),
            ),
        ]);
        expect(&project.pr(&[]), 0, "test_negative=KILLED", "");
    }
}

#[test]
fn a_new_file_that_the_base_lacks_is_weak_evidence() {
    let test = "from lib import clamp\ndef test(): assert clamp(int(open('samples/five.txt').read())) == int(open('tests/.five').read())";
    let project = Project::with_fix(&[]);
    let finished = project
        .write(&[
            ("samples/five.txt", "5"),
            ("tests/.five", "5"),
            ("tests/test_new.py", test),
        ])
        .pr(&[]);
    let test = &finished.json()["tests"][0];
    assert_eq!(
        [&test["against"], &test["verdict"]],
        ["mutants", "REJECTED"]
    );
}

#[test]
fn a_fixture_that_is_asked_for_by_name_counts() {
    let conftest = |n| format!("import pytest\n@pytest.fixture\ndef number(): return {n}");
    let test = "from lib import clamp\ndef test(request): assert clamp(request.getfixturevalue('number')) == 0";
    let project = Project::with_fix(&[("conftest.py", &conftest(0)), ("tests/test_uses.py", test)]);
    expect(
        &project.write(&[("conftest.py", &conftest(-1))]).pr(&[]),
        0,
        "test=KILLED",
        "",
    );
}
