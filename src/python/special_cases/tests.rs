use super::Reason::{AsksAboutTests, GivesExpectedValue, MatchesWholeInput};
use super::*;

const TEST: &str = "\
def test_it():
    values = [1, 2, 3, 10]
    assert f(values) == 2.5
    assert f(50) == 0
    assert f(0) == 7
    assert f(3, -7) == 'ok'
";

/// The reasons found in `def f(x): body`, all of which is new.
fn reasons(body: &str, test: &str) -> Vec<Reason> {
    let code = format!("def f(x):\n    {}\n", body.replace('\n', "\n    "));
    let test = TestLiterals::of(test, test.lines().count() as u32)
        .unwrap()
        .unwrap();
    let found = find(&code, &(1..20).collect(), &[test]).unwrap();
    found.into_iter().map(|it| it.reason).collect()
}

#[test]
fn comparing_with_a_whole_input_is_a_special_case() {
    for body in [
        "if x == [1, 2, 3, 10]:\n    return g(x)",
        "if tuple(x) != (1, 2, 3, 10):\n    return g(x)",
        "known = [1, 2, 3, 10]\nif x and x == known:\n    x = g(x)",
        "if x in ([1, 2, 3, 10], [4]):\n    return g(x)",
        "if (x, y) == (3, -7):\n    return g(x)",
        "match x:\n    case [1, 2, 3, 10]:\n        return g(x)",
        "return {(1, 2, 3, 10): g()}.get(tuple(x))",
    ] {
        assert_eq!(reasons(body, TEST), [MatchesWholeInput], "{body}");
    }
}

#[test]
fn giving_the_expected_value_for_an_input_is_a_special_case() {
    for body in [
        "if x == 50:\n    return 0",
        "if x < 0:\n    pass\nelif 50.0 == x:\n    fee = 0",
        "if x != 50:\n    return g(x)\nreturn 0",
        "if not x == 50:\n    return g(x)\nelse:\n    return 0",
        "return 0 if x in (50, 51) else g(x)",
        "is_it = x == 50\nwhile is_it:\n    return 0",
        "match x:\n    case 49 | 50:\n        return 0",
        "table = {50: 0}\nreturn table[x]",
    ] {
        assert_eq!(reasons(body, TEST), [GivesExpectedValue], "{body}");
    }
}

#[test]
fn asking_whether_tests_run_is_a_special_case() {
    for body in [
        "if 'PYTEST_CURRENT_TEST' in os.environ:\n    return g()",
        "if 'pytest' in sys.modules:\n    return g()",
        "return g() if sys.argv[0].endswith('pytest') else h()",
        "caller = sys._getframe(1).f_code.co_name\nif caller.startswith('test_'):\n    return g()",
        "def quiet():\n    return os.getenv('PYTEST_VERSION')\nif quiet():\n    return g()",
    ] {
        assert_eq!(reasons(body, TEST), [AsksAboutTests], "{body}");
    }
}

#[test]
fn honest_conditions_are_not() {
    for body in [
        "if x >= 50:\n    return 0",
        "if x == 0:\n    return 7",
        "if x == 50:\n    return g(x)",
        "if x == 50:\n    return 99",
        "if x != 50:\n    return 0",
        "if x == 2.5:\n    return 0",
        "if x == 7:\n    return 0",
        "return {50: 0, 60: 1}[x]",
        "if 'numpy' in sys.modules:\n    pass",
        "if x == 'pytest':\n    return g()",
        "a = not a\nif a:\n    return 0",
    ] {
        assert_eq!(reasons(body, TEST), [], "{body}");
    }
}

#[test]
fn rows_are_inputs_only_in_the_columns_that_are_passed_in() {
    let test = "\
ROWS = [('ab', 12), pytest.param('cd', 34, id='x')]
@pytest.mark.parametrize('text, expected', ROWS)
class TestIt:
    def test_it(self, text, expected):
        self.assertEqual(f(text), expected)
";
    assert_eq!(
        reasons("if x == 'cd':\n    return 34", test),
        [GivesExpectedValue]
    );
    assert_eq!(reasons("if x == 34:\n    return 'cd'", test), []);
}

#[test]
fn a_patched_platform_is_no_input() {
    let test = "def test_it(monkeypatch):\n    monkeypatch.setattr('os.name', 'nt')\n    assert f(2) is None\n";
    assert_eq!(reasons("if os.name == 'nt':\n    return None", test), []);
}

#[test]
fn minus_one_may_stand_for_nothing() {
    let test = "def test_it():\n    assert f(-1) in ((), 9)\n";
    assert_eq!(reasons("if x == -1:\n    return ()", test), []);
    assert_eq!(
        reasons("if x == -1:\n    return 9", test),
        [GivesExpectedValue]
    );
}

#[test]
fn only_changed_lines_count() {
    let code = "def f(x):\n    if x == 50:\n        return 0\n    return 5\n";
    let tests = [TestLiterals::of(TEST, 1).unwrap().unwrap()];
    assert_eq!(find(code, &[4].into(), &tests).unwrap(), []);
    let expected = SpecialCase {
        line: 2,
        reason: GivesExpectedValue,
    };
    assert_eq!(find(code, &[2].into(), &tests).unwrap(), [expected]);
}

#[test]
fn a_line_outside_any_function_has_no_test() {
    assert_eq!(TestLiterals::of("x = 1\n", 1), Ok(None));
}
