//! Which mutants are made, and `find_gaps`.

use std::process::Command;

use serde_json::{Value, json};

use crate::mutate;
use crate::support::project::*;
use crate::support::*;

pub fn find_gaps(client: &mut Client, code: &str, test: &str) -> Value {
    client
        .call(
            "find_gaps",
            json!({"code": code, "test_code": test, "whole": true}),
        )
        .unwrap()
}

#[test]
fn find_gaps_says_which_test_to_write() {
    let mut client = Client::start();
    let code = "def fee(age):\n    if age < 18:\n        return 0\n    return 10\n";
    let report = find_gaps(&mut client, code, "assert fee(5) == 0");
    assert_mentions(
        &report["reason"],
        "line 2: No test notices when `<` becomes `<=`. To catch it, try an input for which the two sides are equal",
    );
    assert_eq!(report["gaps"][2]["status"], "uncovered");
    assert_eq!(
        find_gaps(&mut client, code, "assert (fee(17), fee(18)) == (0, 10)")["gaps"],
        json!([])
    );
    assert_eq!(
        find_gaps(&mut client, code, "assert fee(5) == 1")["verdict"],
        "BROKEN_TEST"
    );
    assert_mentions(
        &find_gaps(&mut client, "def f(:", "pass")["reason"],
        "code line 1",
    );
    let looping = "def f(n):\n    while n:\n        n -= 1\n    return n\n";
    assert_eq!(
        find_gaps(&mut client, looping, "assert f(3) == 0")["summary"]["timeout"],
        2
    );
}

#[test]
fn what_nobody_should_test_is_left_alone() {
    let code = "\"Doc.\"\nimport logging\nfrom typing import TYPE_CHECKING, Literal\n__all__ = ['f']\nlog = logging.getLogger('x')\n\
        if TYPE_CHECKING:\n    A = 1\nMode = Literal['a', 1]\n\
        def f(n: Literal[1]) -> 'int':\n    'Doc.'\n    log.info('n is %d', n + 1)\n    g(n + 1)  # pragma: no mutate\n    raise ValueError('too low')\n\
        def g(n):  # claimcheck: ignore\n    return n + 1\nif __name__ == '__main__':\n    f(1)\n";
    let report = find_gaps(&mut Client::start(), code, "pass");
    assert_eq!(
        report["gaps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|gap| &gap["after"])
            .collect::<Vec<_>>(),
        ["    pass"]
    );
}

/// On real code of every style: a seeded sample of the interpreter's own library.
#[test]
fn every_mutant_compiles_and_differs() {
    let project = Project::new(&[("odd.py", include_str!("../cases/odd_layouts.txt"))]);
    let copy = "import glob, os, random, shutil\nfiles = sorted(f for f in glob.glob(os.path.dirname(os.__file__) + '/*.py') if os.path.getsize(f) < 12000)\n\
        for n, file in enumerate(random.Random(1).sample(files, 25)): shutil.copy(file, f'sample_{n}.py')";
    assert_eq!(
        run(Command::new(python())
            .args(["-c", copy])
            .current_dir(&project.top))
        .code,
        0
    );
    let report = write(
        project.home.path(),
        "report.json",
        mutate(&project, &["--budget", "0"]).stdout,
    );
    let check = "import ast, functools, json, sys\nread = functools.cache(lambda file: open(file, 'rb').read())\n\
        tree = functools.cache(lambda file: ast.dump(ast.parse(read(file))))\nmutants = json.load(open(sys.argv[1]))['mutants']\n\
        for m in mutants:\n    text = read(m['file'])[:m['start']] + m['to'].encode() + read(m['file'])[m['end']:]\n\
        \x20   compile(text, str(m), 'exec')\n    assert ast.dump(ast.parse(text)) != tree(m['file']), m\n\
        assert len({m['id'] for m in mutants}) == len(mutants) > 1000";
    let finished = run(Command::new(python())
        .args(["-W", "ignore", "-c", check, &report])
        .current_dir(&project.top));
    assert_eq!(finished.code, 0, "{}", finished.stderr);
}

/// Snippets whose mutants share a process, in the shapes that a batch must take apart or clear up after.
const BATCHED: &[(&str, &str)] = &[
    // State in the module, a class with a closure, and statements that share a line.
    (
        "from __future__ import annotations\n'Doc.'\nA = 1; B = 2\n'Not the doc.'\nseen = []\n\
         class Base:\n    def size(self, extra: Unknown = 1):\n        return A + extra\n\
         class Box(Base):\n    def __init__(self):\n        super().__init__()\n        self.n = B\n\
         \x20   @property\n    def twice(self):\n        seen.append(self.n)\n        return self.size() * 2 + len(seen)\n",
        "def test_first():\n    assert Box().twice == 5\ndef test_second():\n    assert Box().twice > 5 and __doc__ is None\n",
    ),
    // The code is imported under another name, and some mutants never end.
    (
        "import math\ndef steps(n):\n    count = 0\n    while n > 0:\n        n -= 1\n        count += 1\n    return math.floor(count / 2)\n",
        "import unittest\nfrom pkg.solution import steps\nclass Steps(unittest.TestCase):\n    def test_four(self):\n        self.assertEqual(steps(4), 2)\nunittest.main()\n",
    ),
    // The first mutants change a library, which would fail the test of each later one.
    (
        "import json, math\ndef f(n):\n    if n > 5:\n        math.tau = 0\n    if n > 6:\n        json.JSONEncoder.item_separator = ';'\n    return n + 1 + 0 * 7\n",
        "import json, math\nassert math.tau and json.dumps([1, 2]) == '[1, 2]'\nf(1)\n",
    ),
    // A set makes each kill repeat.
    (
        "def count(items):\n    return len(set(items)) + 1\n",
        "def test_count():\n    assert count([1, 1]) >= 2\ntest_count()\n",
    ),
];

#[test]
fn mutants_that_share_a_process_get_the_statuses_that_they_get_alone() {
    let mut client = Client::start();
    for (code, test) in BATCHED {
        let together = find_gaps(&mut client, code, test);
        // A module that keeps state means a process for each mutant.
        let alone = find_gaps(&mut client, code, &format!("{test}import warnings\n"));
        assert_eq!(together, alone, "{code}");
        assert_ne!(together["summary"]["survived"], 0, "{together}");
    }
}

#[test]
fn one_mutant_can_be_accepted_until_its_line_changes() {
    let code = "def tidy(text):\n    return text.strip().lower()\n";
    let test = "import lib\ndef test(): assert lib.tidy('A') == 'a'";
    let project = Project::new(&[("lib.py", code), ("test_lib.py", test)]);
    let report = mutate(&project, &[]).json();
    let survivor = &report["mutants"][1];
    assert_mentions(&survivor["reason"], "when `.strip()` is left out");

    let id = survivor["id"].as_str().unwrap();
    let marked = format!(
        "\n{}  # claimcheck: accept {id} callers strip\n",
        code.trim_end()
    );
    let summary = &mutate(project.write(&[("lib.py", &marked)]), &[]).json()["summary"];
    assert_eq!([&summary["killed"], &summary["survived"]], [2, 0]);
    assert_eq!(findings(&project.pr(&[])), "warning:exemption");

    project.commit("Accept a mutant");
    project.write(&[("lib.py", &marked.replace("lower", "casefold"))]);
    let stale = "The mark at lib.py:3 accepts nothing";
    assert_mentions(&mutate(&project, &[]).json()["notes"], stale);
    assert_mentions(project.pr(&[]).stdout, stale);
}
