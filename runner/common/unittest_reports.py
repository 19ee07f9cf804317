"""Turns unittest's reports into results, for snippets and projects alike."""

from __future__ import annotations

import unittest
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .results import Results

REPORTS = {
    "startTest",
    "stopTest",
    "addError",
    "addFailure",
    "addSubTest",
    "addSkip",
    "addExpectedFailure",
    "addUnexpectedSuccess",
}


class Recorder(unittest.TestResult):
    """Whoever runs the tests begins and ends each in `results`."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        for _ in self.affected(test):
            self.results.fail(err[1])

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.results.fail(err[1])

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        # A skipped subtest leaves the rest of its test standing.
        if not hasattr(test, "test_case"):
            for _ in self.affected(test):
                self.results.skip(reason)

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.results.skip("expected failure")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self.results.fail(AssertionError("unexpected success"))

    def affected(self, test: object) -> Iterator[None]:
        """Enters each test that a report is about. Here, that is the one that is running."""
        yield


class Tee:
    """Passes a test's reports to the result object of the user's own runner, and to ours."""

    def __init__(self, theirs: unittest.TestResult, ours: Recorder) -> None:
        self.theirs = theirs
        self.ours = ours

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.theirs, name)
        if name not in REPORTS:
            return attribute
        # Ours comes first, because theirs may cut frames from the traceback.
        return lambda *report: (getattr(self.ours, name)(*report), attribute(*report))
