use super::Caution;
use crate::python::with_module;

fn gist_of(code: &str, caution: Caution) -> u64 {
    with_module(code, |module| super::fingerprint(module, caution)).unwrap()
}

/// Each version is the body of a method.
fn have_one_gist(old: &str, new: &str) -> bool {
    let gist = |body: &str| {
        let body = body.replace('\n', "\n        ");
        let code = format!("class A:\n    def f(self, a, b):\n        {body}\n");
        gist_of(&code, Caution::Strict)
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
        ("g(any([x > 1 for x in a]))", "g(any(x > 1 for x in a))"),
        ("g(dict(a=1, b=b))", "g({'a': 1, 'b': b})"),
        ("return h()", "x = h()\nreturn x"),
        (
            "if a: raise E('no a')\nraise F('no b')",
            "if a:\n    msg = 'no a'\n    raise E(msg)\nmsg = 'no b'\nraise F(msg)",
        ),
        (
            "if a: self.x = 1\nelse: self.x = 2",
            "self.x = 2 if not a else 1",
        ),
        ("if a: return a\nreturn b", "return a or b"),
        ("if a:\n    if b: g()", "if a and b: g()"),
        (
            "g(isinstance(a, B) or isinstance(a, C) or b)",
            "g(isinstance(a, (B, C)) or b)",
        ),
        (
            "for x in [a, b]: g(x in [1, 2])\nreturn None",
            "for x in (a, b): g(x in (1, 2))",
        ),
        (
            "pass",
            "class B(typing.Protocol[T]):\n    def g(self, c): ...",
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
        ("g(dict(a=1))", "g({a: 1})"),
        ("g(dict(a=1, **b))", "g({'a': 1, **b})"),
        ("g(dict(slots=a))", "g(dict(slots=b))"),
        ("if x := a: pass\ng(x)", "if x := b: pass\ng(x)"),
        ("all([g(x) for x in a])", "all(g(x) for x in a)"),
        ("numpy.max([x for x in a])", "numpy.max(x for x in a)"),
        ("super(B, self).f()", "super().f()"),
        ("return [x for x in a]", "return (x for x in a)"),
        ("class B:\n    x = 1", "class B:\n    y = 1"),
        ("try: g()\nexcept E: pass", "g()"),
        ("assert a > 0", "pass"),
        ("x = h()\ny = k()\ng(x, y)", "y = k()\nx = h()\ng(x, y)"),
        ("x = h()\nreturn a or x", "return a or h()"),
        ("x = h()\nreturn self.size, x", "return self.size, h()"),
        ("x = h()\ng()\nreturn x", "g()\nreturn h()"),
        ("x = h()\nwhile x: g()", "while h(): g()"),
        (
            "if a: self.x = 1\nelse: self.y = 2",
            "self.x = 1 if a else 2",
        ),
        (
            "if a:\n    if b: g()\nelse: h()",
            "if a and b: g()\nelse: h()",
        ),
        ("a.startswith('x')", "a.startswith(('x', 'y'))"),
        ("x = h()\ng(x.name)", "g(h().name)"),
        ("a.get(b, None)", "a.get(b)"),
        ("g(b in a.keys())", "g(b in a)"),
        ("x = h()\nreturn a.queue.put(x)", "return a.queue.put(h())"),
        ("x = h()\nb = x.fileno()\ng(b)", "b = h().fileno()\ng(b)"),
        (
            "x = 0\ntry:\n    x = h()\n    return x\nfinally: g(x)",
            "x = 0\ntry: return h()\nfinally: g(x)",
        ),
        (
            "g(a.pop().startswith(('x', 'y')))",
            "g(a.pop().startswith('x') or a.pop().startswith('y'))",
        ),
        ("x = a.list[0]\ng(x)", "x = a.list[1]\ng(x)"),
        ("x = dict['a']\ng(x)", "x = dict['b']\ng(x)"),
        ("pass", "class B(TypedDict):\n    size: int"),
        (
            "pass",
            "class B(typing.Protocol):\n    @abstractmethod\n    def g(self): ...",
        ),
        (
            "def __repr__(self): return f'A({a}, {b})'",
            "def __repr__(self): return f'B({a}, {b})'",
        ),
        ("class B(C): pass", "class B(C):\n    def close(self): ..."),
        (
            "pass",
            "class B(typing.Protocol):\n    def g(self): return 1",
        ),
        ("pass", "class B(asyncio.Protocol):\n    def g(self): ..."),
        ("x = list[a]\ng(x)", "x = list[b]\ng(x)"),
        ("g(any([x[0] for x in a]))", "g(any(x[0] for x in a))"),
        (
            "g(a.startswith('x') or a.startswith('y'))",
            "g(a.startswith(('x', 'y')))",
        ),
    ] {
        assert!(!have_one_gist(old, new), "{old}");
    }
}

#[test]
fn a_bare_cast_does_not_count_if_it_comes_from_typing() {
    let is_idle = |library: &str| {
        let gist = |value| {
            gist_of(
                &format!("from {library} import cast\ng({value})"),
                Caution::Strict,
            )
        };
        gist("cast(A, b)") == gist("b")
    };
    assert!(is_idle("typing"));
    assert!(!is_idle("sqlalchemy"));
}

#[test]
fn a_bare_protocol_does_not_count_if_it_comes_from_typing() {
    let is_idle = |library: &str| {
        let import = format!("from {library} import Protocol\n");
        let class = format!("{import}class B(Protocol):\n    def g(self): ...");
        gist_of(&class, Caution::Strict) == gist_of(&import, Caution::Strict)
    };
    assert!(is_idle("typing"));
    assert!(!is_idle("asyncio"));
}
