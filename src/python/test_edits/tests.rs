use super::assertions::Loss;
use super::*;

fn obstacles(text: &str) -> Vec<(String, Option<Obstacle>)> {
    let tests: Vec<DefinedTest> = defined_tests(text).unwrap();
    tests.into_iter().map(|it| (it.name, it.obstacle)).collect()
}

#[test]
fn lists_tests_with_what_keeps_them_from_running() {
    let text = "\
def test_a(): pass
def test_a():
    def test_inner(): pass
class Cases:
    def test_b(self): pass
class TestBuilt:
    def __init__(self): pass
    def test_c(self): pass
class TestTwice:
    def test_d(self): pass
class TestTwice(Base):
    async def test_e(self): pass
";
    let expected = [
        ("test_a", Some(Obstacle::Shadowed { by_line: 2 })),
        ("test_a", None),
        ("test_a.test_inner", Some(Obstacle::InsideFunction)),
        ("Cases.test_b", Some(Obstacle::ClassName)),
        ("TestBuilt.test_c", Some(Obstacle::ClassHasConstructor)),
        ("TestTwice.test_d", Some(Obstacle::Shadowed { by_line: 11 })),
        ("TestTwice.test_e", None),
    ];
    assert_eq!(
        obstacles(text),
        expected.map(|(name, it)| (name.to_owned(), it))
    );
}

#[test]
fn fixtures_callbacks_and_alternatives_are_not_lost_tests() {
    let text = "\
@pytest.fixture
def test_client(): pass
if WINDOWS:
    def test_a(): pass
else:
    def test_a():
        @app.route('/')
        def test(): pass
        def test_callback(): pass
        run(test_callback)
";
    assert_eq!(obstacles(text), vec![("test_a".to_owned(), None); 2]);
}

#[test]
fn a_decorated_test_has_two_lines() {
    let tests = defined_tests("@slow\ndef test_a(): pass\n").unwrap();
    assert_eq!((tests[0].first_line, tests[0].line), (1, 2));
}

fn loss_in_body(old: &str, new: &str) -> Option<Loss> {
    let file = |body: &str| format!("def test_it():\n    {}\n", body.replace('\n', "\n    "));
    loss(&[&file(old)], &[&file(new)], "test_it").unwrap()
}

#[test]
fn changed_set_up_loses_nothing() {
    for new in [
        "x = f(2)\nassert x == 5, 'why'",
        "with patch('g'):\n    x = f(1)\n    assert (x==5)\nassert y",
        "def g():\n    return 1\nassert x == 5",
        "try:\n    assert x == 5\nfinally:\n    close()",
        "assert x == 5\nreturn",
    ] {
        assert_eq!(loss_in_body("x = f(1)\nassert x == 5", new), None, "{new}");
    }
}

#[test]
fn every_kind_of_assertion_must_stay() {
    for (old, new) in [
        ("assert x == 5", "assert x > 0"),
        ("assert x\nf()\nassert x", "assert x\nf()"),
        ("self.assertEqual(x, 5)", "self.assertTrue(x)"),
        (
            "with pytest.raises(KeyError):\n    f()",
            "with pytest.raises(Exception):\n    f()",
        ),
        ("with pytest.warns(UserWarning):\n    f()", "f()"),
        ("mock.assert_called_once_with(1)", "mock.assert_called()"),
        ("if x:\n    raise AssertionError('no')", "pass"),
    ] {
        assert_eq!(loss_in_body(old, new), Some(Loss::AssertionGone), "{new}");
    }
}

#[test]
fn an_assertion_must_be_as_sure_to_run() {
    for new in [
        "if y:\n    assert x",
        "if y:\n    pass\nelse:\n    assert x",
        "try:\n    assert x\nexcept AssertionError:\n    pass",
        "for _ in []:\n    assert x",
        "if y:\n    return\nassert x",
        "pytest.skip()\nassert x",
        "with contextlib.suppress(Exception):\n    assert x",
        "def never():\n    assert x",
    ] {
        assert_eq!(
            loss_in_body("assert x", new),
            Some(Loss::AssertionMayNotRun),
            "{new}"
        );
        assert_eq!(loss_in_body(new, new), None, "{new}");
        assert_eq!(loss_in_body(new, "assert x"), None, "{new}");
    }
}

#[test]
fn helpers_are_followed_into_bases_and_other_files() {
    let test = "class TestIt(Base):\n    def test_it(self):\n        self.check(f())\n";
    let helpers = |body: &str| {
        format!(
            "class Base:\n    def check(self, x):\n        same(x)\ndef same(x):\n    {body}\n    same(x)\n"
        )
    };
    let after = |body| {
        loss(
            &[test, &helpers("assert x")],
            &[test, &helpers(body)],
            "TestIt.test_it",
        )
        .unwrap()
    };
    assert_eq!(after("log(x); assert x"), None);
    assert_eq!(after("log(x)"), Some(Loss::AssertionGone));
    assert_eq!(after("return; assert x"), Some(Loss::AssertionMayNotRun));
}

#[test]
fn a_new_mark_is_a_loss_but_new_set_up_is_not() {
    let test = "def test_it(x):\n    assert x\n";
    let with = |line: &str| loss(&[test], &[&format!("{line}\n{test}")], "test_it").unwrap();
    for line in [
        "@pytest.mark.xfail",
        "@unittest.skipIf(a, 'b')",
        "pytestmark = [pytest.mark.filterwarnings('ignore')]",
        "@pytest.mark.parametrize('x', [pytest.param(1, marks=pytest.mark.skip)])",
    ] {
        assert_eq!(with(line), Some(Loss::NewMark), "{line}");
    }
    for line in [
        "@mock.patch.object(a, 'b')",
        "@pytest.mark.parametrize('x', [1])",
    ] {
        assert_eq!(with(line), None, "{line}");
    }
}

#[test]
fn a_missing_test_keeps_nothing() {
    assert_eq!(
        loss(&["def test_a(): pass"], &[""], "test_a"),
        Ok(Some(Loss::TestNotFound))
    );
}
