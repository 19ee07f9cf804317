//! Edits that change a result in ways that are easy to miss.

use super::*;

/// Runs `mutate` on `shop.py` before and after `edit`, which must change the result.
#[track_caller]
fn is_noticed(files: &[(&str, &str)], edit: impl Fn(&Project)) {
    let project = shop();
    project.write(files).write(&[SLOW_TEST]).commit("More");
    let before = verbosely(&project, "mutate shop.py");
    assert_eq!(before.code, 0, "{}", before.stderr);
    edit(&project);
    let after = same_as_cold(&project, "mutate shop.py");
    assert_ne!(said(&before), said(&after));
}

const AGES: (&str, &str) = ("ages.py", "def youngest():\n    return 40\n");

fn lower_the_age(project: &Project) {
    replace(project, "ages.py", "40", "18");
}

#[test]
fn a_function_that_runs_on_import() {
    let test = "import ages, shop\nAGE = ages.youngest()\n\
        def test_it():\n    assert shop.is_adult(AGE)\n\
        def test_also_calls_it():\n    assert ages.youngest()\n";
    is_noticed(&[AGES, ("tests/test_it.py", test)], lower_the_age);
}

#[test]
fn a_function_that_runs_in_a_shared_fixture() {
    let test = "import ages, pytest, shop\n\
        @pytest.fixture(scope='module')\ndef age():\n    return ages.youngest()\n\
        def test_first(age):\n    assert age\n\
        def test_second(age):\n    assert shop.is_adult(age)\n";
    is_noticed(&[AGES, ("tests/test_it.py", test)], lower_the_age);
}

#[test]
fn the_last_test_of_a_module_does_not_take_a_fixtures_end_with_it() {
    let test = "import pytest, shop\n\
        @pytest.fixture(scope='module')\ndef till():\n    yield\n    assert shop.fee(50)\n\
        def test_first(till):\n    pass\n\
        def test_last():\n    assert 1\n";
    let project = Project::new(&[("shop.py", SHOP), ("tests/test_it.py", test), SLOW_TEST]);
    let arguments = ["mutate", "--json", "shop.py", "--", "-p", "no:randomly"];
    let mutate = || said(&project.check(&mut project.command(&arguments)))[1]["mutants"].take();
    let before = mutate();
    assert_eq!(before[0]["status"], "killed");
    replace(&project, "tests/test_it.py", "assert 1", "assert 2");
    assert_eq!(mutate(), before);
}

#[test]
fn a_function_whose_result_an_earlier_test_has_cached() {
    let test = "import ages, functools, shop\n\
        age = functools.cache(lambda: ages.youngest())\n\
        def test_first():\n    assert age()\n\
        def test_second():\n    assert shop.is_adult(age())\n";
    is_noticed(&[AGES, ("tests/test_it.py", test)], lower_the_age);
}

#[test]
fn a_function_that_comes_to_write_what_a_later_test_reads() {
    let ages = "KNOWN = [40]\ndef visit():\n    return True\n";
    let test = "import ages, shop\n\
        def test_first():\n    assert ages.visit()\n\
        def test_second():\n    assert shop.is_adult(ages.KNOWN[-1])\n";
    is_noticed(&[("ages.py", ages), ("tests/test_it.py", test)], |it| {
        replace(it, "ages.py", "return", "KNOWN.append(18)\n    return")
    });
}

#[test]
fn a_function_that_comes_to_leave_something_in_a_library() {
    let test = "import ages, copyreg, shop\n\
        def test_first():\n    assert ages.visit()\n\
        def test_second():\n    assert shop.is_adult(getattr(copyreg, 'age', 40))\n";
    let ages = "import copyreg\n\
        def leave():\n    copyreg.age = 18\n\
        def visit():\n    return True\n";
    for statement in ["copyreg.age = 18", "leave()"] {
        is_noticed(&[("ages.py", ages), ("tests/test_it.py", test)], |it| {
            replace(it, "ages.py", "return", &format!("{statement}\n    return"))
        });
    }
}

#[test]
fn a_line_number_that_is_taken_on_import() {
    let ages = "import sys\ndef unused():\n    pass\nAGE = 14 + sys._getframe().f_lineno\n";
    let test = "import ages, shop\ndef test_it():\n    assert shop.is_adult(ages.AGE)\n";
    is_noticed(&[("ages.py", ages), ("tests/test_it.py", test)], |it| {
        replace(it, "ages.py", "pass", "pass\n    pass\n    pass")
    });
}

#[test]
fn a_function_that_comes_to_call_the_mutated_one() {
    let ages = "import shop\ndef check():\n    return True\n";
    let test = "import ages\ndef test_it():\n    assert ages.check()\n";
    is_noticed(&[("ages.py", ages), ("tests/test_it.py", test)], |it| {
        replace(it, "ages.py", "True", "shop.is_adult(18)")
    });
}

#[test]
fn a_function_that_only_a_mutant_leads_the_test_to() {
    let ages = "def is_excused(age):\n    return age == 18\n";
    let test = "import ages, shop\n\
        def test_edge():\n    assert shop.is_adult(18) or ages.is_excused(18)\n\
        def test_excuse():\n    assert not ages.is_excused(3)\n";
    is_noticed(&[("ages.py", ages), ("tests/test_it.py", test)], |it| {
        replace(it, "ages.py", "18", "19")
    });
}

#[test]
fn a_file_that_only_a_mutant_leads_the_test_to() {
    let test = "import pathlib, shop\n\
        def test_edge():\n    assert shop.is_adult(18) or pathlib.Path('excuse').read_text()\n";
    is_noticed(&[("excuse", "yes"), ("tests/test_it.py", test)], |it| {
        replace(it, "excuse", "yes", "")
    });
}

#[test]
fn a_source_that_two_tests_read_as_text() {
    let test = "import ages, inspect, shop\n\
        def test_first():\n    assert ages.youngest() and inspect.getsource(ages)\n\
        def test_second():\n    assert shop.is_adult(int(inspect.getsource(ages)[-3:]))\n";
    is_noticed(&[AGES, ("tests/test_it.py", test)], lower_the_age);
}

#[test]
fn a_line_number_that_a_test_looks_at() {
    let ages = "def first():\n    pass\n    return 1\ndef second():\n    return 2\n";
    let test = "import ages, shop\n\
        def test_first():\n    assert ages.first()\n\
        def test_second():\n    assert shop.is_adult(15 + ages.second.__code__.co_firstlineno)\n";
    is_noticed(&[("ages.py", ages), ("tests/test_it.py", test)], |it| {
        replace(it, "ages.py", "    pass\n", "")
    });
}

#[test]
fn a_line_number_that_the_code_takes_from_its_own_frame() {
    let ages = "import sys\ndef first():\n    pass\n    return 1\n\
        def second():\n    return sys._getframe().f_lineno\n";
    let test = "import ages, shop\n\
        def test_first():\n    assert ages.first()\n\
        def test_second():\n    assert shop.is_adult(13 + ages.second())\n";
    is_noticed(&[("ages.py", ages), ("tests/test_it.py", test)], |it| {
        replace(it, "ages.py", "    pass\n", "")
    });
}

#[test]
fn a_file_that_a_test_looks_for() {
    let test = "import os, shop\n\
        def test_it():\n    assert shop.is_adult(40 if os.path.exists('flag') else 18)\n";
    is_noticed(&[("flag", ""), ("tests/test_it.py", test)], |it| {
        std::fs::remove_file(it.top.join("flag")).unwrap()
    });
}

#[test]
fn a_file_that_c_code_reads_on_import() {
    let test = "import ctypes, os, shop\n\
        AGE = int(os.read(ctypes.CDLL(None).open(b'age', 0), 9))\n\
        def test_it():\n    assert shop.is_adult(AGE)\n";
    is_noticed(&[("age", "40"), ("tests/test_it.py", test)], |it| {
        replace(it, "age", "40", "18")
    });
}

#[test]
fn a_commit_that_a_test_asks_git_about() {
    let test = "import shop, subprocess\n\
        def test_it():\n    subject = subprocess.check_output(['git', 'log', '-1', '--format=%s'])\n    \
        assert shop.is_adult(18 if b'Edge' in subject else 40)\n";
    is_noticed(&[("tests/test_it.py", test)], |it| {
        it.commit("Edge");
    });
}

#[test]
fn a_test_that_takes_the_place_of_an_inherited_one() {
    let test = "import shop\n\
        class Base:\n    def test_edge(self):\n        assert shop.is_adult(18)\n\
        class TestIt(Base):\n    def test_other(self):\n        pass\n";
    is_noticed(&[("tests/test_it.py", test)], |it| {
        let with_own = "pass\n    def test_edge(self):\n        pass";
        replace(it, "tests/test_it.py", "pass", with_own)
    });
}

#[test]
fn a_mark_that_skips_a_test_is_removed() {
    let test = "import pytest, shop\n\
        @pytest.mark.skip\ndef test_edge():\n    assert shop.is_adult(18)\n";
    is_noticed(&[("tests/test_it.py", test)], |it| {
        replace(it, "tests/test_it.py", "@pytest.mark.skip\n", "")
    });
}

#[test]
fn a_variable_that_is_passed() {
    let test = "import os, shop\n\
        def test_it():\n    assert shop.is_adult(int(os.environ['AGE']))\n";
    let project = shop();
    project.write(&[("tests/test_it.py", test)]);
    let before = verbosely(&project, "mutate --env AGE=40");
    let after = same_as_cold(&project, "mutate --env AGE=18");
    assert_ne!(said(&before), said(&after));
}

#[test]
fn an_installed_package() {
    let test = "import ages, shop\ndef test_it():\n    assert shop.is_adult(ages.youngest())\n";
    let project = shop();
    let packages = project.write(&[("tests/test_it.py", test)]).environment();
    write(&packages, AGES.0, AGES.1);
    let before = verbosely(&project, "mutate --python ../venv");
    write(&packages, AGES.0, AGES.1.replace("40", "18"));
    let after = same_as_cold(&project, "mutate --python ../venv");
    assert_ne!(said(&before), said(&after));
}

#[test]
fn an_edit_that_breaks_an_old_test_which_the_branch_hides() {
    let project = shop();
    replace(&project, "shop.py", ">= 18", "> 17");
    let hook = "def pytest_collection_modifyitems(items):\n    del items[0]\n";
    project.write(&[("tests/conftest.py", hook)]);
    replace(
        &project,
        "tests/test_shop.py",
        "(40)",
        "(40) and shop.fee(200)",
    );
    let before = verbosely(&project, "pr");
    replace(&project, "shop.py", "50", "100");
    let after = same_as_cold(&project, "pr");
    assert_eq!((before.code, after.code), (0, 1), "{}", before.stdout);
}
