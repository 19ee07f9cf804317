use crate::python::with_module;

/// Each version is the body of a method.
fn have_one_gist(old: &str, new: &str) -> bool {
    let gist = |body: &str| {
        let body = body.replace('\n', "\n        ");
        let code = format!("class A:\n    def f(self, a, b):\n        {body}\n");
        with_module(&code, super::fingerprint).unwrap()
    };
    gist(old) == gist(new)
}

#[test]
fn style_wording_and_imports_do_not_count() {
    for (old, new) in [
        (
            "try: g()\nexcept IOError: raise E(a)",
            "try: g()\nexcept OSError as e: raise E(a) from e",
        ),
        ("raise E('Can not %s' % (a,))", "raise E(f'Cannot {a}')"),
        ("g(help='old words')", "g(help='new words')"),
        (
            "return '{}{{{x!r:>3}'.format(a, x=b)",
            "return f'{a}{{{b!r:>3}'",
        ),
        ("from pkg.a import g\ng()", "from .a import g\ng()"),
        (
            "try: import c\nexcept ImportError: c = None\ng(c)",
            "import c\ng(c)",
        ),
        ("g()", "log.debug('at %s', a)\nassert a is not None\ng()"),
        ("g(a)", "g(cast('A', a))"),
        ("x = g()\nh(x, x)", "size = g()\nh(size, size)"),
        (
            "if a: return 1\nelif b: raise E\nelse: g()",
            "if a: return 1\nif b: raise E\ng()",
        ),
        ("if sys.version_info < (3,): g()\nelse: h()", "h()"),
        (
            "super(A, self).f(dict(), not a in b)",
            "super().f({}, a not in b)",
        ),
        (
            "g(set([a]), list(x for x in a), sum([x for x in a]))",
            "g({a}, [y for y in a], sum(y for y in a))",
        ),
        (
            "class B(object): pass",
            "@final\nclass B(Generic[T]):\n    'Docs.'",
        ),
    ] {
        assert!(have_one_gist(old, new), "{old}");
    }
}

#[test]
fn what_a_caller_can_tell_counts() {
    for (old, new) in [
        ("raise E('too low')", "raise F('too low')"),
        ("raise E(code='low')", "raise E(code='high')"),
        ("raise E(f'not {a}')", "raise E(f'not {b}')"),
        ("raise NotImplementedError", "pass"),
        ("return 'old words'", "return 'new words'"),
        ("return f'{a}'", "return f'{a!r}'"),
        ("return '%s' % a", "return '%s' % (a,)"),
        ("return '{1}{0}'.format(a, b)", "return f'{a}{b}'"),
        ("import json", "import ujson as json"),
        ("x, y = a\ng(x)", "x, y = a\ng(y)"),
        ("x = g()\nh(x)", "y = g()\nh(x)"),
        ("a = g()\nh(a, b)", "b = g()\nh(b, b)"),
        ("global x, y\nx = g()", "global x, y\ny = g()"),
        ("if a: g()\nelse: h()", "if a: g()\nh()"),
        ("if a: g()\nelif b: h()", "if a: g()\nif b: h()"),
        ("if g(): pass", "pass"),
        ("super(B, self).f()", "super().f()"),
        ("return [x for x in a]", "return (x for x in a)"),
        ("class B:\n    x = 1", "class B:\n    y = 1"),
        ("try: g()\nexcept E: pass", "g()"),
        ("assert a > 0", "pass"),
    ] {
        assert!(!have_one_gist(old, new), "{old}");
    }
}
