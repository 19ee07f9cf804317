"""Runs a snippet's `TestCase`s."""

from __future__ import annotations

import contextlib
import unittest
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..common.results import Results


def _name(case: unittest.TestCase) -> str:
    return f"{type(case).__name__}::{case._testMethodName}"


class _Recorder(unittest.TestResult):
    def __init__(self, results: Results, planned: Iterable[unittest.TestCase] = ()) -> None:
        super().__init__()
        self.results = results
        self.planned = [_name(case) for case in planned]

    def startTest(self, test: unittest.TestCase) -> None:
        self.results.begin(_name(test))

    def stopTest(self, test: unittest.TestCase) -> None:
        self.results.end()

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        for _ in self._affected(test):
            self.results.fail(err[1])

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.results.fail(err[1])

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        # A skipped subtest leaves the rest of its test standing.
        if not hasattr(test, "test_case"):
            for _ in self._affected(test):
                self.results.skip(reason)

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.results.skip("expected failure")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self.results.fail(AssertionError("unexpected success"))

    def _affected(self, test: object) -> Iterator[None]:
        """Enters each test that a report is about: after `setUpClass`, all those of the class."""
        if isinstance(test, unittest.TestCase):
            yield
            return
        owner = str(test).rpartition(".")[2].rstrip(")")
        members = [name for name in self.planned if name.startswith(f"{owner}::")]
        for name in members or self.planned:
            self.results.begin(name)
            yield
            self.results.end()


class _Tee:
    """Passes a test's reports to the result object of the user's own runner, and to ours."""

    def __init__(self, theirs: unittest.TestResult, ours: _Recorder) -> None:
        self.theirs = theirs
        self.ours = ours

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.theirs, name)
        if name not in vars(_Recorder):
            return attribute
        return lambda *report: (getattr(self.ours, name)(*report), attribute(*report))


@contextlib.contextmanager
def watching_cases(results: Results) -> Iterator[None]:
    """Disarms `unittest.main`, and records the cases that the top level runs in other ways."""
    original = unittest.TestCase.run

    def run(case: unittest.TestCase, result: Any = None) -> Any:
        theirs = case.defaultTestResult() if result is None else result
        original(case, _Tee(theirs, _Recorder(results)))  # type: ignore[arg-type]
        return theirs

    def main(*_: object, **__: object) -> Any:
        return type("Program", (), {"result": unittest.TestResult(), "__bool__": lambda _: False})()

    unittest.main = main  # type: ignore[assignment]
    unittest.TestCase.run = run  # type: ignore[assignment,method-assign]
    try:
        yield
    finally:
        unittest.TestCase.run = original  # type: ignore[method-assign]


def run_cases(definitions: Iterable[object], results: Results) -> None:
    cases = [
        case
        for kind in definitions
        if isinstance(kind, type) and issubclass(kind, unittest.TestCase)
        for case in unittest.defaultTestLoader.loadTestsFromTestCase(kind)
        if isinstance(case, unittest.TestCase) and _name(case) not in results.seen
    ]
    unittest.TestSuite(cases).run(_Recorder(results, cases))
