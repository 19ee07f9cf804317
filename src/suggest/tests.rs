//! The decisions of a search, with no Python.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::excerpt::Excerpt;
use super::expectation::{self, Expectation};
use super::inputs::Inputs;
use super::lead::Lead;
use super::literal::{self, Imports};
use super::script::{Script, Statement};
use super::syntax::{self, Constant};
use super::*;
use crate::python::with_module;
use crate::sandbox::observing::{Seen, Value};

fn script(lines: &[&str]) -> Script {
    Script {
        statements: lines
            .iter()
            .map(|it| Statement::parse(it).unwrap())
            .collect(),
        provisions: Default::default(),
        twist: None,
        oddness: 0,
    }
}

fn file(text: &str) -> TestFile {
    TestFile::new("test_a.py", text.into(), Style::Pytest).unwrap()
}

fn seen(ending: serde_json::Value) -> Seen {
    serde_json::from_value(json!({ "ending": ending })).unwrap()
}

fn between(control: serde_json::Value, variant: serde_json::Value) -> Vec<Expectation> {
    expectation::between(&seen(control), &seen(variant), &|file| file == "lib.py")
}

/// The first variations of `call`, for the mutant that turns `from` into `to`.
fn first_inputs(code: &str, (from, to): (&str, &str), call: &str) -> Vec<String> {
    let fault = Fault::between("lib.py", code, &code.replacen(from, to, 1)).unwrap();
    let seed = script(&[call]);
    let variations = Inputs::new(&fault, &file(""), std::slice::from_ref(&seed)).variations(&seed);
    let texts = variations
        .iter()
        .filter_map(|it| it.of(&seed))
        .map(|it| it.text());
    texts.take(6).collect()
}

#[test]
fn the_faulty_statement_says_which_inputs_come_first() {
    let cases = [
        (
            "def f(n):\n    return n >= 50\n",
            (">=", ">"),
            "f(3)",
            "f(50)",
        ),
        (
            "def f(n, k=7):\n    return n * k\n",
            ("7", "8"),
            "f(3, k=2)",
            "f(3)",
        ),
        (
            "def f(n, up=False):\n    return n if up else 0\n",
            ("n if", "None if"),
            "f(3)",
            "f(3, up=True)",
        ),
        (
            "def f(n, most):\n    return n <= most\n",
            ("<=", "<"),
            "f(3, 70)",
            "f(70, 70)",
        ),
        (
            "def f(s):\n    return len(s) > 63\n",
            (">", ">="),
            "f('abc')",
            "f(\"a\" * 63)",
        ),
        (
            "def f(**options):\n    return options.pop('strict', False)\n",
            ("'strict'", "'XXstrict'"),
            "f()",
            "f(strict=True)",
        ),
        (
            "M = {\n'Jan': 1,\n'Feb': 2,\n}\n",
            ("2", "3"),
            "f('1 Jan')",
            "f(\"1 Feb\")",
        ),
        (
            "def f(s):\n    return match(r'(t)hes[ie]s$', s)\n",
            ("r'", "r'XX"),
            "f('a')",
            "f(\"theses\")",
        ),
        (
            "ENDINGS = ('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h')\n",
            ("'h'", "'XXh'"),
            "f(1)",
            "f(7)",
        ),
        (
            "def f(n):\n    exponent = log10(n)\n    return exponent >= 33\n",
            (">=", ">"),
            "f(1.5)",
            "f(10**33)",
        ),
    ];
    for (code, edit, call, wanted) in cases {
        let inputs = first_inputs(code, edit, call);
        assert!(inputs.iter().any(|it| it == wanted), "{inputs:?}");
        assert!(!inputs.concat().contains("XX"), "{inputs:?}");
    }
}

#[test]
fn only_an_error_that_the_code_raises_itself_is_expected() {
    let raised = |kind: &str, file: Option<&str>| json!({"raised": {"class": {"path": kind}, "kinds": [kind], "message": "", "raised_in": file}});
    let is_expected = |error| !between(error, json!({"returned": "none"})).is_empty();
    assert!(is_expected(raised("ValueError", Some("lib.py"))));
    assert!(!is_expected(raised("ValueError", None)));
    assert!(!is_expected(raised("ValueError", Some("test_a.py"))));
    assert!(!is_expected(raised("AssertionError", Some("lib.py"))));
}

#[test]
fn what_python_finds_equal_or_never_finished_is_no_difference() {
    let one = || json!({"returned": {"int": 1}});
    assert_eq!(between(one(), json!({"returned": {"float": "1.0"}})), []);
    assert_eq!(between(one(), json!("unknown")), []);
    assert_eq!(between(one(), json!({"returned": {"int": 2}})).len(), 1);
}

#[test]
fn a_report_cannot_bring_source_text_into_a_test() {
    for forged in [
        json!({"named": {"path": "print('x')"}}),
        json!({"named": {"path": "a", "import": {"module": "os; print"}}}),
        json!({"object": {"class": null, "attributes": [["a or b", "none"]], "views": []}}),
    ] {
        assert!(serde_json::from_value::<Value>(forged).is_err());
    }
    assert_eq!(
        literal::of(&Value::Float("print()".into()), &mut Imports::new()),
        None
    );
}

#[test]
fn no_import_shadows_a_name_of_the_file() {
    let class = json!({"path": "date", "import": {"module": "datetime"}});
    let day = json!({"returned": {"made": {"callee": class, "arguments": {"positional": [{"int": 2020}, {"int": 1}, {"int": 2}]}}}});
    let expectation = &between(day, json!({"returned": "none"}))[0];
    let draft = |text| {
        Draft::new(
            &script(&["due()"]),
            expectation,
            &Fault::default(),
            &file(text),
        )
    };
    assert_eq!(
        draft("").unwrap().code(),
        "from datetime import date\n\n\ndef test_due():\n    assert due() == date(2020, 1, 2)\n"
    );
    assert_eq!(draft("date = 3\n"), None);
    assert_eq!(draft("from a import *\ndate()\n"), None);
}

#[test]
fn imports_go_beside_the_files_own_and_tests_before_its_main_guard() {
    let test = "import pytest\n\n\ndef test_b():\n    pass\n";
    let text =
        file("import a  # why\n\ndef test_a(): pass\n\nif __name__ == '__main__':\n    main()")
            .with(&[test]);
    assert_eq!(
        text,
        "import a  # why\nimport pytest\n\ndef test_a(): pass\n\n\ndef test_b():\n    pass\n\n\nif __name__ == '__main__':\n    main()\n"
    );
}

#[test]
fn a_shortening_keeps_the_definitions_that_it_needs() {
    let shorter = simpler::versions_of(&script(&["a = A()", "a.add(1)", "b = B()", "a.total()"]));
    assert_eq!(shorter[0].text(), "a = A()\na.total()");
    assert!(shorter.iter().all(|it| it.binds("a")));
}

#[test]
fn an_import_joins_those_of_its_kind() {
    let test = "import pytest\nfrom shop import tax\n\n\ndef test_b():\n    pass\n";
    let opening = |text| {
        file(text)
            .with(&[test])
            .replace("\n\ndef test_b():\n    pass\n", "")
    };
    assert_eq!(
        opening("from shop import fee  # why\n"),
        "import pytest\nfrom shop import fee, tax  # why\n"
    );
    assert_eq!(
        opening("import os\n\nfrom shop import (fee)\nfrom z import y"),
        "import os\nimport pytest\n\nfrom shop import (fee)\nfrom shop import tax\nfrom z import y\n"
    );
}

#[test]
fn a_statement_is_held_on_one_line_and_broken_again_only_if_it_is_long() {
    let one_line = |text| Statement::parse(text).unwrap().text.clone();
    assert_eq!(
        one_line("f(  # why\n    (1,\n),\n    [2,\n    ],\n    '#',\n)"),
        "f((1,), [2], '#')"
    );
    let text = "x = make(1).run({'alpha': f'{a}, {b}', 'beta': [1, 2]}, lambda p, q: p)".into();
    let lines = layout::broken(&layout::Line { depth: 0, text }, 36);
    let lines = Vec::from_iter(lines.iter().map(|it| (it.depth, it.text.as_str())));
    let wanted = [
        (0, "x = make(1).run("),
        (1, "{"),
        (2, "'alpha': f'{a}, {b}',"),
        (2, "'beta': [1, 2],"),
        (1, "},"),
        (1, "lambda p, q: p,"),
        (0, ")"),
    ];
    assert_eq!(lines, wanted);
}

#[test]
fn a_long_input_is_offered_with_each_part_alone() {
    let long = script(&[
        "check({'name': 'a long enough name', 'age': 3, 'town': 'somewhere'}, strict=True)",
    ]);
    let texts = Vec::from_iter(simpler::versions_of(&long).iter().map(Script::text));
    assert!(
        texts.contains(&"check({'age': 3}, strict=True)".into()),
        "{texts:?}"
    );
    assert!(simpler::versions_of(&script(&["check([1, 2], strict=True)"])).is_empty());
}

#[test]
fn no_input_is_of_the_wrong_kind_for_its_parameter() {
    let code = "def f(s, separator='-', until=None):\n    return sub('%s{2,}' % separator, 'ab', s, until)\n";
    let fault = Fault::between("lib.py", code, &code.replace("sub(", "add(")).unwrap();
    let seed = script(&["f({1: 1, 2: 2}, until=None)"]);
    let inputs = Inputs::new(&fault, &file(""), std::slice::from_ref(&seed));
    let texts = Vec::from_iter(
        inputs
            .variations(&seed)
            .iter()
            .map(|it| it.of(&seed).unwrap().text()),
    );
    let has = |part: &str| texts.iter().any(|it| it.contains(part));
    assert!(has("separator=\"_\""), "{texts:?}");
    for nonsense in ["separator=\"s", "separator=\"a", "until=1", "{2: 1, 2: 2}"] {
        assert!(!has(nonsense), "{nonsense}");
    }
}

/// The test of a script that returns `control` on the code and `variant` on the variant.
fn written(
    script: Script,
    tests: &str,
    control: serde_json::Value,
    variant: serde_json::Value,
) -> Option<String> {
    let [control, variant] = [control, variant].map(|it| json!({ "returned": it }));
    let (fault, file) = (Fault::default(), file(tests));
    let found = between(control, variant.clone());
    let lead = Lead::best(script, found, seen(variant), &fault, &file)?;
    Some(Draft::new(&lead.script, &lead.expectation, &fault, &file)?.code())
}

#[test]
fn of_a_result_that_the_variant_lacks_the_field_that_tests_read_most_is_asserted() {
    let fields = json!([["named", {"dict": []}], ["span", {"int": 5}], ["value", {"str": "what the call has really found"}]]);
    let result = json!({"object": {"class": null, "attributes": fields, "views": []}});
    let tests = "r.named, r.named, r.span, r.value, r.value";
    let code = written(script(&["find()"]), tests, result, json!("none")).unwrap();
    assert!(code.contains("find().value =="), "{code}");
}

#[test]
fn neither_a_piece_of_a_repr_nor_a_spoilt_equality_is_asserted() {
    let shown = |end: &str| json!({"object": {"class": null, "attributes": [], "views": [["repr", {"str": "<a b> ".repeat(40) + end}]]}});
    assert_eq!(written(script(&["f()"]), "", shown("c"), shown("d")), None);
    let varied = Script {
        oddness: 1,
        ..script(&["f(3) == g(2)"])
    };
    assert_eq!(
        written(varied, "", json!({"bool": false}), json!({"bool": true})),
        None
    );
}

#[test]
fn a_message_of_a_few_sentences_is_asserted_whole_on_short_lines() {
    let message = "The function 'compare' is deprecated. It has been so since version 3.0.0. Use the method of the same name instead.";
    let [own, other] = [message, &message.replace("Use", "XXUse")].map(|it| json!({"str": it}));
    assert_eq!(
        written(script(&["advice()"]), "", own, other).unwrap(),
        "def test_advice():\n    result = advice()\n    assert result == (\n        \
         \"The function 'compare' is deprecated. It has been so since version \"\n        \
         \"3.0.0. Use the method of the same name instead.\"\n    )\n"
    );
}

#[test]
fn a_long_text_is_offered_without_its_indent_and_with_each_line_alone() {
    let page = script(&[r"read('\n        <html>\n        <meta name=a>\n        </html>\n    ')"]);
    let texts = Vec::from_iter(simpler::versions_of(&page).iter().map(Script::text));
    for wanted in [
        r#"read("<meta name=a>")"#,
        r#"read("<html>\n<meta name=a>\n</html>")"#,
    ] {
        assert!(texts.contains(&wanted.into()), "{texts:?}");
    }
}

/// Each variation of `call`, with its oddness, for a fault in the last line of `code`.
fn all_inputs(code: &str, call: &str) -> BTreeMap<String, u32> {
    let fault = Fault::between(
        "lib.py",
        &format!("{code} or 0\n"),
        &format!("{code} and 0\n"),
    )
    .unwrap();
    let seed = script(&[call]);
    let variations = Inputs::new(&fault, &file(""), std::slice::from_ref(&seed)).variations(&seed);
    let varied = variations.iter().rev().filter_map(|it| it.of(&seed));
    varied.map(|it| (it.text(), it.oddness)).collect()
}

#[test]
fn inputs_that_read_as_nonsense_are_left_out_or_come_last() {
    let joined = all_inputs("def f(tags):\n    return '|'.join(tags)", "f(['a'])");
    assert!(joined.keys().all(|it| !it.contains('|')), "{joined:?}");
    let words = all_inputs("def f(s):\n    return s == 'series'", "f('word')");
    assert!(
        words.keys().all(|it| !it.contains("wordseries")),
        "{words:?}"
    );
    let other = all_inputs("def g(kind): pass\ndef f(path):\n    return path", "g(int)");
    assert!(!other.contains_key("f(int)"), "{other:?}");
    let marks = all_inputs("def f(s):\n    return s in ('[', '-')", "f('a-b')");
    assert_eq!(marks["f(\"a[b\")"], 5);
}

#[test]
fn a_mark_goes_between_words_sooner_than_at_an_end() {
    let code = "def f(s):\n    return s.split('-')";
    for call in ["f('Big Dog')", "f('BigDog')"] {
        let inputs = all_inputs(code, call);
        assert_eq!(inputs["f(\"Big-Dog\")"], 2);
        let mut at_the_end = inputs.iter().filter(|(text, _)| text.ends_with("Dog-\")"));
        assert!(at_the_end.all(|(_, oddness)| *oddness > 3), "{inputs:?}");
    }
}

#[test]
fn a_large_number_goes_up_by_thousands_and_not_to_the_end_of_our_own_integers() {
    let inputs = all_inputs("def f(n):\n    return n", "f(1e30)");
    assert!(inputs.contains_key("f(2 * 10**24)"), "{inputs:?}");
    assert!(inputs.keys().all(|it| !it.contains("9.22")), "{inputs:?}");
}

#[test]
fn a_comprehension_is_offered_as_each_of_its_turns() {
    let batch = script(&[
        "found = []",
        "found.append([f(n, side=side) for side in ('a', 'b') for n in range(3)])",
    ]);
    let texts = Vec::from_iter(simpler::versions_of(&batch).iter().map(Script::text));
    assert!(texts.contains(&"f(2, side='b')".into()), "{texts:?}");
}

#[test]
fn a_constant_that_is_used_once_is_offered_in_its_place() {
    let named = script(&["word = 'cow'", "plural(word)"]);
    let texts = Vec::from_iter(simpler::versions_of(&named).iter().map(Script::text));
    assert!(texts.contains(&"plural('cow')".into()), "{texts:?}");
}

#[test]
fn a_docstring_that_expects_an_error_offers_the_call_that_raises_it() {
    let code = "def f(n):\n    \"\"\"\n    >>> with raises(Low):\n    ...     f(-1)\n    \"\"\"\n    raise Low('a')\n";
    let fault = Fault::between("lib.py", code, &code.replace("'a'", "'b'")).unwrap();
    let replays = replay::examples::of(&fault, &file(""));
    assert_eq!(replays[0].moves[0].statement.text, "f(-1)");
}

#[test]
fn a_test_is_named_after_the_faulty_class_and_not_after_what_wraps_it() {
    let code = "class Range:\n    def __call__(self, n):\n        return n\n";
    let fault = Fault::between("lib.py", code, &code.replace("return n", "pass")).unwrap();
    let script = script(&["Schema(Range()).check(1)"]);
    let draft = Draft::new(&script, &Expectation::Succeeds, &fault, &file(""));
    assert_eq!(draft.unwrap().name, "range_succeeds");
}

#[test]
fn two_tests_of_one_file_never_import_different_things_under_one_name() {
    let file = file("");
    let drafts = ["shop", "bank"].map(|module| {
        let class = json!({"returned": {"named": {"path": "Error", "import": {"module": module}}}});
        let expectation = &between(class, json!({"returned": "none"}))[0];
        Draft::new(&script(&["f()"]), expectation, &Fault::default(), &file).unwrap()
    });
    let found = with_distinct_names(drafts.iter().map(|it| Some((&file, it))));
    assert_eq!(
        found[1].as_ref().unwrap().code,
        "def test_f_2():\n    from bank import Error\n    assert f() == Error\n"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_or_bytes_read_back_as_the_one_literal(text in any::<String>(), data in any::<Vec<u8>>()) {
        for constant in [Constant::Str(text), Constant::Bytes(data)] {
            let source = format!("x = {}", constant.source());
            let read = with_module(&source, |it| Vec::from_iter(syntax::expressions(it.body).into_iter().filter_map(Constant::of)));
            prop_assert_eq!(read, Ok(vec![constant]));
            prop_assert!(!source.contains(char::is_control));
        }
    }

    #[test]
    fn a_string_that_is_broken_over_lines_keeps_its_value(text in "[a \\\\\"'\n{N]{0,120}") {
        let source = literal::string(&text);
        for statement in [format!("x = {source}"), format!("f({source}, y)")] {
            let lines = layout::broken(&layout::Line { depth: 0, text: statement }, 30);
            let joined = Vec::from_iter(lines.into_iter().map(|it| it.text)).join("\n");
            let read = with_module(&joined, |it| Vec::from_iter(syntax::expressions(it.body).into_iter().filter_map(Constant::of)));
            prop_assert_eq!(read, Ok(vec![Constant::Str(text.clone())]));
        }
    }

    #[test]
    fn an_excerpt_holds_for_its_text_and_not_for_the_other(start in "[aé \n]{0,200}", own in "[ab ]{0,3}", other in "[ab ]{0,3}", end in "[aé ]{0,90}") {
        prop_assume!(own != other);
        let [text, other] = [own, other].map(|middle| format!("{start}{middle}{end}"));
        let excerpt = Excerpt::telling_apart(&text, &other);
        let holds = |text: &str| match &excerpt {
            Excerpt::Whole(it) => text == it,
            Excerpt::Start(it) => text.starts_with(it),
            Excerpt::Part(it) => text.contains(it),
        };
        prop_assert!(holds(&text) && !holds(&other));
    }
}

#[test]
fn a_turn_is_one_that_the_comprehension_takes() {
    assert_eq!(
        super::turns::of("[f(n**2, n) for n in [-1]]"),
        ["f((-1)**2, -1)"]
    );
    assert_eq!(super::turns::of("[f(n) for n in range(3) if n]"), [""; 0]);
}
