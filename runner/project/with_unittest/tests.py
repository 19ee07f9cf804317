"""unittest's tests, offered to the driver as its `Tests`."""

from __future__ import annotations

import contextlib
import os
import unittest
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from ...common.errors import MOST_CHARACTERS
from ...common.unittest_reports import Recorder, Tee
from ..driver import Driver
from .cases import Case, doctest_of
from .fixtures import SharedFixtures


class UnittestTests:
    def __init__(
        self,
        driver: Driver,
        cases: dict[str, Case],
        skipped_files: list[dict[str, str]],
        their_result: unittest.TestResult,
        set_up_run: Callable[[], None],
    ) -> None:
        self.driver, self.cases, self.skipped_files = driver, cases, skipped_files
        self.result: Any = Tee(their_result, Recorder(driver.results))
        self.shared = SharedFixtures(driver, self.result, set_up_run)
        self.last_class: type = object

    def ids(self) -> Collection[str]:
        return self.cases

    def describe(self, detail: str) -> dict[str, Any]:
        files = self.driver.files

        def details(case: Case) -> dict[str, Any]:
            if detail == "needs":
                return {"shares_a_fixture": case.shares_a_fixture(files)}
            return case.ingredients(files)

        items = [case.identify() | details(case) for case in self.cases.values()]
        return {"items": items, "skipped": self.skipped_files}

    def fixtures(self, test: str) -> Iterable[str]:
        """A test reaches its class's attributes through `self`, without naming the class."""
        return [kind.__name__ for kind in type(self.cases[test].test).__mro__]

    def prepare_for_forks(self) -> None:
        pass

    def run(self, test: str, following: str | None, protocol: str) -> None:
        # As unittest does, let go of a test that has run, and so of all that it has kept on `self`.
        case = self.cases.pop(test)
        self.last_class = type(case.test)
        with self._noting_stderr():
            try:
                if self.shared.set_up(case.test):
                    case.test(self.result)
            finally:
                self.tear_down_for(following)
        if "error" in self.driver.results.running[-1]:
            self.cases[test] = case  # unittest keeps a failed one too, and it may be run again.
        if doctest_of(case.test):
            self.driver.results.checks.count()  # A doctest is one check in itself.

    def tear_down_for(self, test: str | None) -> None:
        self.shared.tear_down(self.last_class, self.cases[test].test if test else None)

    @contextlib.contextmanager
    def _noting_stderr(self) -> Iterator[None]:
        """What a failed test's subprocesses have printed may show that the sandbox denied them."""
        flags = os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
        capture = os.open(os.path.join(self.driver.files.cache, "stderr"), flags)
        usual = os.dup(2)
        os.dup2(capture, 2)
        try:
            yield
        finally:
            os.dup2(usual, 2)
            if "error" in self.driver.results.running[-1]:
                start = max(os.fstat(capture).st_size - MOST_CHARACTERS, 0)
                printed = os.pread(capture, MOST_CHARACTERS, start)
                self.driver.results.note(stderr=printed.decode(errors="replace"))
            os.close(usual)
            os.close(capture)
