use super::*;
use crate::python::with_module;

/// The changed lines of each mutant of one of `faults`, or of any fault if there is none.
fn mutated(code: &str, faults: &[Fault]) -> Vec<String> {
    let all = with_module(code, of).unwrap().all;
    let wanted = all
        .iter()
        .filter(|it| faults.is_empty() || faults.contains(&it.fault));
    let line_of = |mutant: &Mutant| {
        let text = apply(code, mutant);
        assert!(with_module(&text, |_| ()).is_ok(), "{text}");
        assert_eq!(text.matches('\n').count(), code.matches('\n').count());
        let line = text.lines().nth(mutant.line as usize - 1);
        line.unwrap().trim().to_owned()
    };
    wanted.map(line_of).collect()
}

fn in_function(body: &str) -> String {
    format!(
        "import os\ndef f(a, b):\n    {}\n",
        body.replace('\n', "\n    ")
    )
}

fn omissions(body: &str) -> Vec<String> {
    mutated(
        &in_function(body),
        &[Fault::MissingKeyword, Fault::MissingMethod],
    )
}

#[test]
fn a_method_is_dropped_if_the_code_can_run_on_without_it() {
    assert_eq!(
        omissions("return a.strip().lower().split()"),
        ["return a.lower().split()", "return a.strip().split()"]
    );
    assert_eq!(
        omissions("return (a).strip()if b else b"),
        ["return (a)if b else b"]
    );
    assert_eq!(
        omissions("return a.strip()if b else b"),
        ["return a if b else b"]
    );
    assert_eq!(omissions("return a.replace(\nb,\nb\n)"), ["return a\\"]);
    for body in [
        "return os.replace(a, b)",
        "return super().filter(a)",
        "a.replace(b)",
        "return (a.strip)()",
        "raise ValueError(a.strip())",
    ] {
        assert_eq!(omissions(body), [""; 0], "{body}");
    }
}

#[test]
fn a_keyword_is_dropped_if_that_is_likely_to_matter() {
    assert_eq!(omissions("g(x=a, y=(b))"), ["g(y=(b))", "g(x=a)"]);
    assert_eq!(omissions("g(\nx=[a,\nb],\n)"), ["\\"]);
    assert_eq!(
        omissions("def g(x, y=a, z=a): pass\ng(x=a, y=a, z=b)"),
        ["g(x=a, y=a)"]
    );
    for body in [
        "g(x=True, y=None, **a)",
        "open(a, encoding=b)",
        "return a.format(x=b)",
        "g(help=a, label=_('Name'))",
    ] {
        assert_eq!(omissions(body), [""; 0], "{body}");
    }
    assert_eq!(mutated("field = Key(on_delete=CASCADE)\n", &[]), [""; 0]);
}

#[test]
fn a_store_that_is_never_read_is_left_alone() {
    let values = |body| mutated(&in_function(body), &[Fault::WrongValue]);
    for body in [
        "n = 1",
        "n = 1\nlog.info('%d', n)",
        "n = 1\ng()\nif a:\n    n = a\nelse:\n    n = b\nreturn n",
    ] {
        assert_eq!(values(body), [""; 0], "{body}");
    }
    for body in [
        "n = 1\nreturn f'{n}'",
        "n = 1\nreturn locals()",
        "global n\nn = 1\ng()\nn = a",
        "n = 1\nif a:\n    n = a\nreturn n",
        "n = 1\nn += a",
        "h = lambda: n\nn = 1\nh()\nn = a",
        "try:\n    n = 1\n    n = g()\nfinally:\n    g(n)",
        "for _ in a:\n    n = 1\n    if b: break\n    n = a\nreturn n",
    ] {
        assert_eq!(values(body), ["n = 2"], "{body}");
    }
}

#[test]
fn a_private_default_is_left_alone_if_every_caller_overrides_it() {
    let count = |name: &str, usage: &str| {
        let code = format!("def {name}(self, a, b=1): pass\nx = {usage}\n");
        mutated(&code, &[Fault::WrongValue]).len()
    };
    assert_eq!(count("_f", "o._f(a, a), o._f(a, b=a)"), 0);
    assert_eq!(count("_f", "o._f(a, a), o._f(a)"), 1);
    assert_eq!(count("_f", "o._f(*a, a)"), 1);
    assert_eq!(count("_f", "o._f(a, a), o._f"), 1);
    assert_eq!(count("_f", "a"), 1);
    assert_eq!(count("f", "o.f(a, a)"), 1);
}

#[test]
fn versions_slots_casts_and_translations_are_left_alone() {
    let code = "NEW = sys.version_info[:2] >= (3, 11)\nif not PY2:\n    a = cast('int', b)\n\
        @dataclass(slots=True)\nclass A:\n    b = Field(_('Name'), verbose_name='name')\n\
        \x20   c = self.ngettext('one', 'many', n)\n@lru_cache(maxsize=8)\ndef f(): pass\n";
    assert_eq!(mutated(code, &[]), [""; 0]);
    assert_eq!(
        mutated("q = Queue(maxsize=8)\n", &[]),
        ["q = Queue(maxsize=9)"]
    );
    assert_eq!(mutated("a = version >= b\n", &[]), ["a = version > b"]);
}

#[test]
fn of_a_web_applications_declarations_only_the_rules_are_mutated() {
    let code = "a = models.CharField('ISBN', max_length=13, unique=True)\nb = path('x/', v)\n\
        c = {'error': 'None left.'}\nd = messages.success(r, 'Done.')\n";
    assert_eq!(
        mutated(code, &[]),
        [
            "a = models.CharField('ISBN', max_length=13, unique=False)",
            "c = {'XXerror': 'None left.'}"
        ]
    );
}

#[test]
fn a_boundary_or_a_limit_that_cannot_matter_has_no_mutant() {
    let count = |body, fault| mutated(&in_function(body), &[fault]).len();
    for (body, mutants) in [
        ("if len(a) == 1: g()\nelif len(a) > 1: h()", 0),
        ("if a > len(b): a = len(b)", 0),
        ("return a if a > 0 else 0", 0),
        // Of two objects that rank alike, it may matter which one is kept.
        ("if a > b: a = b", 1),
        ("return a if a > b else b", 1),
        ("if a == b: g()\nelif a > b: h()", 1),
        ("if a == 2: g()\nelif a > 1: h()", 1),
        ("if a.pop() == 1: g()\nelif a.pop() > 1: h()", 1),
        (
            "if len(a) == 1: g()\nelif a.pop(): g()\nelif len(a) > 1: h()",
            1,
        ),
        ("if a > 1: a = 0", 1),
        ("if a > 1: a = 1\nelse: g()", 1),
        ("return a if a > 1 else b", 1),
    ] {
        assert_eq!(count(body, Fault::WrongBoundary), mutants, "{body}");
    }
    assert_eq!(count("return a.split(None, 1)[0]", Fault::WrongValue), 1);
    assert_eq!(count("return a.split(None, 1)[1]", Fault::WrongValue), 2);
    assert_eq!(count("return numpy.split(a, 2)[0]", Fault::WrongValue), 2);
    assert_eq!(count("return split(None, 1)[0]", Fault::WrongValue), 2);
    assert_eq!(count("return a.rsplit(None, 1)[0]", Fault::WrongValue), 2);
}

#[test]
fn the_choices_of_a_model_and_the_looks_of_a_form_have_no_mutant() {
    let code = "class A(models.TextChoices):\n    B = 'b', 'Big'\n\
        class Meta:\n    widgets = {'a': Input(attrs={'rows': 2})}\n    fields = ['a']\n\
        c = forms.ChoiceField(choices=[('b', 'Big')], widget=Input(attrs={'rows': 2}))\n\
        d = form.add_error('a', 'Too big.')\n";
    assert_eq!(
        mutated(code, &[]),
        ["fields = ['XXa']", "d = form.add_error('XXa', 'Too big.')"]
    );
}

#[test]
fn the_looks_of_the_admin_and_what_is_for_migrations_have_no_mutant() {
    let code = "class A(admin.ModelAdmin):\n    search_fields = ['a']\n    readonly_fields = ['a']\n\
        class B(Search):\n    extra = 0\n\
        class Meta:\n    indexes = [models.Index(name='a')]\n    permissions = [('a', 'Can a')]\n\
        \x20   constraints = [models.CheckConstraint(condition=Q(a=0), name='a')]\n\
        c = models.DateField(null=True, blank=True)\n\
        d.widget.attrs['class'] = 'wide'\nd.widget.attrs['disabled'] = e\n";
    assert_eq!(
        mutated(code, &[Fault::WrongText, Fault::WrongValue]),
        [
            "readonly_fields = ['XXa']",
            "extra = 1",
            "constraints = [models.CheckConstraint(condition=Q(a=1), name='a')]",
            "d.widget.attrs['XXdisabled'] = e"
        ]
    );
}

#[test]
fn the_only_keyword_of_a_method_goes_with_the_method() {
    assert_eq!(omissions("return a.filter(size=b)"), ["return a"]);
    assert_eq!(
        omissions("return a.dropna(subset=b)"),
        ["return a", "return a.dropna()"]
    );
}
