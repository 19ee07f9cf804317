use super::Names;
use crate::python::with_module;

fn names(source: &str) -> Names {
    with_module(source, Names::of).unwrap()
}

fn joined<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    words
        .into_iter()
        .map(|word| word.as_ref().to_owned())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_use_is_global_by_pythons_rules_of_scope() {
    for (source, is_global) in [
        ("def f(): x", true),
        ("def f(x): x", false),
        ("def f(x=x): pass", true),
        ("def f() -> x: pass", true),
        ("@x\ndef f(x): pass", true),
        ("def f(x):\n def g(): x", false),
        ("def f(x):\n def g():\n  global x\n  x", true),
        ("lambda x: x", false),
        ("class C:\n x = 1\n x", false),
        ("class C:\n x = 1\n def f(): x", true),
        ("class C(x): x = 1", true),
        ("[x for x in y]", false),
        ("{x for x in y}", false),
        ("(x for x in y)", false),
        ("{x: x for x in y}", false),
        ("[1 for x in x]", true),
        ("class C:\n x = 1\n [1 for y in x]", false),
        ("[1 for x in y for z in x]", false),
        ("[1 for y in z for w in x]", true),
        ("[1 for y in z if x]", true),
        ("def f():\n [(x := 1) for y in z]\n x", false),
        ("(y := x)", true),
        ("def f():\n try: pass\n except E as x: x", false),
        ("try: pass\nexcept x: pass", true),
        ("def f():\n match y:\n  case x: x", false),
        ("def f():\n match y:\n  case [*x]: x", false),
        ("def f():\n match y:\n  case {**x}: x", false),
        ("x.y", true),
    ] {
        assert_eq!(names(source).uses("x"), is_global, "{source}");
    }
    assert_eq!(names("\nx").global_uses, [("x".into(), 2)]);
}

#[test]
fn what_a_source_defines() {
    let found = names(
        "a = 1\nclass B:\n c = 1\n def d(e):\n  global f\n  f = g = e.h = e.i\n[(j := k) for k in a]",
    );
    assert_eq!(joined(found.globals), "B a f j");
    assert_eq!(joined(found.defined), "B a c d e f h j");
}

#[test]
fn what_a_source_imports() {
    let found =
        names("import a.b, c as d\nfrom e.f import g, h as i\nfrom .j import k\nfrom l import *");
    assert_eq!(joined(found.packages()), "a c e l");
    assert_eq!(joined(&found.globals), "a d g i k");
    assert_eq!(joined(&found.plain_imports), "a");
    assert_eq!(found.builtin_uses, []);
}
