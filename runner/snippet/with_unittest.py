"""Runs a snippet's `TestCase`s."""

from __future__ import annotations

import contextlib
import unittest
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ..common.unittest_reports import Recorder, Tee

if TYPE_CHECKING:
    from ..common.results import Results


def _name(case: unittest.TestCase) -> str:
    return f"{type(case).__name__}::{case._testMethodName}"


class _Recorder(Recorder):
    def __init__(self, results: Results, planned: Iterable[unittest.TestCase] = ()) -> None:
        super().__init__(results)
        self.planned = [_name(case) for case in planned]

    def startTest(self, test: unittest.TestCase) -> None:
        self.results.begin(_name(test))

    def stopTest(self, test: unittest.TestCase) -> None:
        self.results.end()

    def affected(self, test: object) -> Iterator[None]:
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


def _main(*_: object, **__: object) -> Any:
    return type("Program", (), {"result": unittest.TestResult(), "__bool__": lambda _: False})()


def disarm_main() -> None:
    unittest.main = _main  # type: ignore[assignment]


@contextlib.contextmanager
def watching_cases(results: Results) -> Iterator[None]:
    """Disarms `unittest.main`, and records the cases that the top level runs in other ways."""
    original = unittest.TestCase.run

    def run(case: unittest.TestCase, result: Any = None) -> Any:
        theirs = case.defaultTestResult() if result is None else result
        original(case, Tee(theirs, _Recorder(results)))  # type: ignore[arg-type]
        return theirs

    disarm_main()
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
