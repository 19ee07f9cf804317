use super::*;

fn file<'a>(path: &'a str, old: &'a str, new: &'a str) -> ChangedFile<'a> {
    ChangedFile {
        path,
        old: Some(old),
        new: Some(new),
    }
}

fn parts_of(old: &str, new: &str) -> Vec<Part> {
    split(&[file("shop.py", old, new)])
}

/// Such as "2 5-6".
fn lines(places: &[Place]) -> String {
    let range = |it: &Place| match it.end_line - it.line {
        0 => it.line.to_string(),
        _ => format!("{}-{}", it.line, it.end_line),
    };
    places.iter().map(range).collect::<Vec<_>>().join(" ")
}

fn summary(parts: &[Part]) -> Vec<String> {
    parts
        .iter()
        .map(|it| format!("{:?} {}", it.action, lines(&it.places)))
        .collect()
}

fn undone(part: &Part) -> Vec<Option<String>> {
    part.undo().unwrap().into_iter().map(|it| it.text).collect()
}

/// The change is one part, and undoing it gives the old text exactly.
#[track_caller]
fn assert_sole_part(old: &str, new: &str, expected: &str) -> Part {
    let parts = parts_of(old, new);
    assert_eq!(summary(&parts), [expected]);
    assert_eq!(undone(&parts[0]), [Some(old.to_owned())]);
    parts[0].clone()
}

#[test]
fn what_cannot_change_behaviour_is_no_part() {
    let old =
        "import a, b\n__version__ = '1'\n__all__ = []\ndef f(x):\n    y = g(a, b)\n    return y\n";
    let new = "\
'''Docs.'''
import typing as t
import b
import a
from shop.types import Total
__version__ = '2'
__all__ = ['f']
T = t.TypeVar('T')
@t.overload
def f(x: T) -> T: ...
def f(x: Total) -> int:
    '''Docs.'''
    y: int = g(
        a,  # Why.
        b,
    )
    return t.cast(int, y)
";
    assert_eq!(summary(&parts_of(old, new)), [""; 0]);
    assert_eq!(summary(&parts_of(new, old)), [""; 0]);
}

#[test]
fn a_version_is_a_part_if_a_function_reads_it() {
    let reader =
        "from shop import __version__ as v\nAGENT = f'a/{v}'\ndef f():\n    return AGENT\n";
    let files = [
        file("shop.py", "__version__ = '1'\n", "__version__ = '2'\n"),
        file("net.py", reader, reader),
    ];
    assert_eq!(summary(&split(&files)), ["Rewrites 1"]);
}

#[test]
fn an_attribute_named_version_is_no_version_number() {
    assert_sole_part(
        "class A:\n    VERSION = 1\n",
        "class A:\n    VERSION = 2\n",
        "Rewrites 2",
    );
}

#[test]
fn a_statement_that_reads_a_local_before_setting_it_needs_the_earlier_value() {
    let old = "def f():\n    x = None\n    a()\n    if x is None:\n        x = b()\n";
    assert_sole_part(old, "def f():\n    a()\n    x = b()\n", "Rewrites 2-3");
}

#[test]
fn independent_statements_are_undone_apart() {
    let old = "def f(x):\n    if x > 1:\n        log(x)\n    check(x)\n    return x\n";
    let new = "def f(x):\n    if x >= 1:\n        log(x, 2)\n    return x\n";
    let parts = parts_of(old, new);
    assert_eq!(summary(&parts), ["Rewrites 2", "Rewrites 3", "Removes 4"]);
    assert_eq!(undone(&parts[0]), [Some(new.replace(">=", ">"))]);
    assert_eq!(
        undone(&parts[2]),
        [Some(new.replace("    return", "    check(x)\n    return"))]
    );
    assert_eq!(lines(&parts[2].reached_at), "4");
    assert!(
        parts
            .iter()
            .all(|it| it.on_import.is_empty() && !it.is_wholly_new)
    );
}

#[test]
fn wrapping_and_unwrapping_are_one_change() {
    let bare = "def f(x):\n    a(x)\n    b('''\n  text''')\n    c()\n";
    let wrapped = "def f(x):\n    try:\n        a(x)\n        b('''\n  text''')\n    except E:\n        pass\n    c()\n";
    assert_sole_part(bare, wrapped, "Rewrites 2-7");
    assert_sole_part(wrapped, bare, "Rewrites 2-4");
}

#[test]
fn a_clause_is_a_change_of_its_own() {
    let short = "def f(x):\n    if x:\n        a()\n    else:\n        c()\n";
    let long = short.replace("    else", "    elif y:\n        b()\n    else");
    assert_sole_part(short, &long, "Adds 4-5");
    assert_sole_part(&long, short, "Removes 4");
    let one = "match x:\n    case 1:\n        a()\n";
    assert_sole_part(
        &format!("{one}    case _:\n        b()\n"),
        one,
        "Removes 3",
    );
}

#[test]
fn a_negated_condition_goes_with_its_exchanged_branches() {
    assert_sole_part(
        "if x:\n    a()\nelse:\n    b()\n",
        "if not x:\n    b()\nelse:\n    a()\n",
        "Rewrites 1-4",
    );
}

#[test]
fn a_local_stays_with_its_uses() {
    let without = "def f(x):\n    a()\n    return x\n";
    let with = "def f(x):\n    y = g(x)\n    a()\n    return x + y\n";
    assert_sole_part(without, with, "Rewrites 2 4");
    assert_sole_part(with, without, "Rewrites 2-3");
}

#[test]
fn a_helper_and_its_import_go_with_their_use() {
    let old = "def fee(total):\n    return total > 50\n";
    let new = "import math\ndef is_free(total):\n    return math.floor(total) >= 50\ndef fee(total):\n    return is_free(total)\n";
    let part = assert_sole_part(old, new, "Rewrites 5 1-3");
    assert_eq!(lines(&part.reached_at), "5");
    let names: Vec<_> = part.entities.iter().map(|it| &it.name).collect();
    assert_eq!(names, ["fee", "is_free"]);
    assert_sole_part(new, old, "Rewrites 2 1");
}

#[test]
fn sharing_an_import_does_not_join_two_changes() {
    let old = "from m import a\ndef f():\n    return a\ndef g():\n    return 2\n";
    let new = "from m import a, b, c\ndef f():\n    return a + b + c\ndef g():\n    return b\n";
    let parts = parts_of(old, new);
    assert_eq!(summary(&parts), ["Rewrites 3 1", "Rewrites 5 1"]);
    let expected = "from m import a, b\ndef f():\n    return a\ndef g():\n    return b\n";
    assert_eq!(undone(&parts[0]), [Some(expected.to_owned())]);
}

#[test]
fn a_parameter_goes_with_its_uses_and_its_callers() {
    let old = "class A:\n    def __init__(self):\n        a()\n    def f(self):\n        return 1\ndef make():\n    return A()\n";
    let new = "class A:\n    def __init__(self, n=1):\n        a()\n        self.n = n\n    def f(self):\n        return self.n\ndef make():\n    return A(2)\n";
    assert_sole_part(old, new, "Rewrites 2 4 6 8");
}

#[test]
fn a_rename_is_one_part_across_files() {
    let old = [
        "def a(x):\n    return x + 1\n",
        "from shop import a\ndef f():\n    return a(1)\n",
    ];
    let new = [
        "def b(x):\n    return x + 1\n",
        "from shop import b\ndef f():\n    return b(1)\n",
    ];
    let parts = split(&[
        file("shop.py", old[0], new[0]),
        file("use.py", old[1], new[1]),
    ]);
    assert_eq!(parts.len(), 1);
    assert_eq!(undone(&parts[0]), old.map(|it| Some(it.to_owned())));
}

#[test]
fn a_move_to_a_new_file_is_one_part() {
    let function = "def a():\n    return 1\n";
    let created = ChangedFile {
        path: "util.py",
        old: None,
        new: Some(function),
    };
    let parts = split(&[file("shop.py", function, "from util import a\n"), created]);
    assert_eq!(parts.len(), 1);
    assert_eq!(undone(&parts[0]), [Some(function.to_owned()), None]);
}

#[test]
fn a_moved_statement_or_import_is_one_part() {
    let old = "def f():\n    a()\n    b()\n    c()\n";
    assert_sole_part(old, "def f():\n    b()\n    c()\n    a()\n", "Rewrites 2 4");
    let old = "def f():\n    import os\n    return os.sep\n";
    assert_sole_part(
        old,
        "import os\ndef f():\n    return os.sep\n",
        "Rewrites 1 3",
    );
}

#[test]
fn only_code_that_nothing_old_refers_to_is_wholly_new() {
    let old = "class A(B):\n    def f(self):\n        return self.hook()\n";
    let added = |code: &str| parts_of(old, &format!("{old}{code}")).remove(0);
    let new = added("def g():\n    '''Docs.'''\n    return g()\n");
    assert!(new.is_wholly_new && new.on_import.is_empty());
    assert_eq!(lines(&new.reached_at), "6");
    for code in [
        "    def hook(self):\n        a()\n",
        "    def __eq__(self, b):\n        a()\n",
        "@app.route('/')\ndef g():\n    a()\n",
    ] {
        assert!(!added(code).is_wholly_new, "{code}");
    }
}

#[test]
fn new_functions_that_only_call_each_other_are_a_part() {
    assert_sole_part("", "def a():\n    b()\ndef b():\n    a()\n", "Adds 1-2 3-4");
}

#[test]
fn constants_and_defaults_act_on_import() {
    let parts = parts_of(
        "N = 1\nclass A:\n    def f(x=1):\n        a()\n",
        "N = 2\nclass A:\n    def f(x=2):\n        a()\n",
    );
    let names: Vec<_> = parts.iter().flat_map(|it| &it.on_import[0].names).collect();
    assert_eq!(names, ["N", "f"]);
    assert_eq!(lines(&parts[1].reached_at), "4");
}

#[test]
fn undoing_leaves_no_missing_name_in_annotations_or_exports() {
    let old = "from typing import List\ndef f(x: List = 1):\n    a()\n";
    assert_sole_part(old, "def f(x: list = 2):\n    a()\n", "Rewrites 1");
    let old = "class A:\n    n = 1\ndef f(x: A):\n    a()\n";
    assert_sole_part(old, &old.replace('A', "B"), "Rewrites 1");
    let parts = parts_of("__all__ = ()\n", "__all__ = ('f',)\ndef f():\n    a()\n");
    assert_eq!(undone(&parts[0]), [Some("__all__ = (*(),)\n".to_owned())]);
}

#[test]
fn unusual_layouts_are_undone() {
    for (old, new, expected) in [
        (
            "if x: a(); b()\n",
            "if x: a(); c()",
            "if x:\n    a(); b()\n",
        ),
        (
            "def f():\n  a()\n  b()\n",
            "def f():\r\n\ta()\r\n",
            "def f():\r\n\ta()\r\n\tb()\n",
        ),
        (
            "def f():\n    pass\n",
            "def f():\n    a()\n",
            "def f():\n    pass\n",
        ),
        ("\u{FEFF}a()\nb()\n", "\u{FEFF}b()\n", "\u{FEFF}a()\nb()\n"),
    ] {
        assert_eq!(undone(&parts_of(old, new)[0]), [Some(expected.to_owned())]);
    }
}

#[test]
fn a_file_that_is_deleted_or_does_not_parse_is_one_part() {
    let text = "a()\nb()\n";
    assert_sole_part(text, "a(\nc()\n", "Rewrites 1-2");
    assert!(parts_of("a(\n", text)[0].undo().is_err());
    let parts = split(&[ChangedFile {
        path: "shop.py",
        old: Some(text),
        new: None,
    }]);
    assert_eq!(summary(&parts), ["Removes 1"]);
    assert_eq!(undone(&parts[0]), [Some(text.to_owned())]);
}

#[test]
fn a_large_file_can_have_hundreds_of_parts() {
    let function = |number: u32, value: u32| format!("def f{number}():\n    return {value}\n");
    let old: String = (0..3_000).map(|it| function(it, 0)).collect();
    let new: String = (0..3_000)
        .map(|it| function(it, (it % 10 == 0).into()))
        .collect();
    assert_eq!(parts_of(&old, &new).len(), 300);
}
