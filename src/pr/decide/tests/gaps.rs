//! Which gaps are shown.

use super::*;
use crate::mutation::Status::{self, Survived, Uncovered};
use crate::python::{mutants, with_module};

/// The facts of a change to `a.py`. Each of `gaps` is a line of `new`, the text that a mutant edits there, and
/// that mutant's status.
fn with_gaps(old: &str, new: &str, status: PartStatus, gaps: &[(u32, &str, Status)]) -> Facts {
    let all = with_module(new, mutants::of).unwrap().all;
    let mut facts = Facts {
        parts: parts_of(old, new, status),
        ..Facts::default()
    };
    for &(line, from, status) in gaps {
        let is_it = |it: &&Mutant| it.line == line && new[it.range.clone()] == *from;
        let mutant = all.iter().find(is_it).expect(from);
        let line_of = |text: &str| text.lines().nth(line as usize - 1).unwrap().to_owned();
        let id = format!("{line} {from}");
        facts.gap_mutants.insert(id.clone(), mutant.clone());
        facts.gaps.push(MutantReport {
            id,
            file: "a.py".into(),
            line,
            start: mutant.range.start,
            end: mutant.range.end,
            from: from.into(),
            to: mutant.to.clone(),
            status,
            test: None,
            before: line_of(new),
            after: line_of(&mutants::apply(new, mutant)),
            reason: None,
            suggestion: None,
        });
    }
    facts
}

fn shown_lines(old: &str, new: &str, status: PartStatus, gaps: &[(u32, &str, Status)]) -> Vec<u32> {
    let facts = with_gaps(old, new, status, gaps);
    let shown = Shown::of(&facts, &a_fix().intent);
    shown.gaps.iter().map(|gap| gap.line).collect()
}

#[test]
fn a_gap_in_a_statement_that_was_only_reformatted_is_quiet() {
    let old = "def f(a):\n    g(a,b=a)\n    h(a)\n";
    let new = "def f(a):\n    g(a, b=a)\n    h(a, c=a)\n";
    let gaps = [(2, ", b=a", Survived), (3, ", c=a", Survived)];
    assert_eq!(shown_lines(old, new, PartStatus::Guarded, &gaps), [3]);
}

#[test]
fn an_argument_that_no_test_needs_is_shown_once_for_a_file() {
    let old = "def f(a):\n    g(a)\n    h(a)\n    k(a)\n";
    let new = "def f(a):\n    g(a, b=a)\n    h(b=a, c=1)\n    k(a, c=a)\n";
    let gaps = [(2, ", b=a"), (3, "b=a, "), (4, ", c=a")];
    let gaps = gaps.map(|(line, from)| (line, from, Survived));
    assert_eq!(shown_lines(old, new, PartStatus::Guarded, &gaps), [2, 4]);
}

#[test]
fn a_branch_that_no_test_takes_or_needs_gets_one_warning() {
    let old = "def f(a):\n    h(a)\n";
    let new = "def f(a):\n    if a.strip():\n        g(a)\n    h(a)\n";
    for status in [Uncovered, Survived] {
        let gaps = [(2, ".strip()", Survived), (3, "g(a)", status)];
        assert_eq!(shown_lines(old, new, PartStatus::Guarded, &gaps), [3]);
        // The part has that warning.
        assert_eq!(shown_lines(old, new, PartStatus::Unguarded, &gaps), [0; 0]);
    }
}

#[test]
fn a_statement_gets_the_warning_of_its_most_telling_gap() {
    let new = "SIZES = [\n    1,\n    a or b,\n    3,\n]\n";
    let gaps = [(2, "1", Survived), (3, "or", Survived), (4, "3", Survived)];
    assert_eq!(
        shown_lines("SIZES = []\n", new, PartStatus::Guarded, &gaps),
        [3]
    );
}

#[test]
fn a_minor_fault_is_shown_only_if_no_test_runs_its_line() {
    let old = "class A:\n    def __init__(self, a):\n        g()\n";
    for (statement, from, when_run) in [
        ("self.a = None", "self.a = None", 0),
        ("self.a = a", "self.a = a", 1),
        ("h(a or '')", "''", 0),
        ("h(a in 'abc')", "'abc'", 0),
        ("h([b for b in 'abc'])", "'abc'", 0),
        ("h('abc' in a)", "'abc'", 1),
    ] {
        let new = format!("{old}        {statement}\n");
        let count =
            |status| shown_lines(old, &new, PartStatus::Guarded, &[(4, from, status)]).len();
        assert_eq!(
            [count(Survived), count(Uncovered)],
            [when_run, 1],
            "{statement}"
        );
    }
}

#[test]
fn a_gap_in_a_repr_is_quiet() {
    let old = "class A:\n    def __repr__(self):\n        return 'A'\n";
    let new = old.replace("'A'", "'B'");
    let gaps = [(3, "'B'", Survived)];
    assert_eq!(shown_lines(old, &new, PartStatus::Guarded, &gaps), [0; 0]);
}

#[test]
fn the_warning_on_a_rewrite_speaks_for_its_gap() {
    let (old, new) = ("def f(a):\n    g(a > 1)\n", "def f(a):\n    g(a >= 1)\n");
    let facts = with_gaps(old, new, PartStatus::Unguarded, &[(2, ">=", Survived)]);
    assert_eq!(found(facts, meant_as(Purpose::Unstated)), "Warning Part");
}
