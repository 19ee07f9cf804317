"""Sets up and tears down what tests share: the whole run's, a module's and a class's fixtures.

`TestSuite` does the work, so that cleanups and skips behave as they do in each version of Python.
"""

from __future__ import annotations

import unittest
from collections.abc import Callable
from time import monotonic
from typing import Any

from ..driver import Driver

SCOPES = "run", "module", "class"


class SharedFixtures:
    def __init__(self, driver: Driver, result: Any, set_up_run: Callable[[], None]) -> None:
        self.driver, self.result, self.set_up_run = driver, result, set_up_run
        self.suite: Any = unittest.TestSuite()
        # For each scope that has been entered, the failure or the skip that came of it, if any.
        self.entered: dict[str, dict[str, Any]] = {}

    def set_up(self, test: unittest.TestCase) -> bool:
        """Returns whether the test can run. If not, its result says why.

        unittest reports a failed `setUpClass` once, under a name that is no test's. Here it is the
        result of each test that it keeps from running.
        """
        for scope in SCOPES:
            if scope not in self.entered:
                self.entered[scope] = self._enter(scope, test)
            if outcome := self.entered[scope]:
                self.driver.results.note(**outcome)
                break
        self.result._previousTestClass = type(test) if "module" in self.entered else None
        return not outcome

    def tear_down(self, last_class: type, following: unittest.TestCase | None) -> None:
        """Leaves the scopes that `following` is not in. A failure here is laid on the last test."""
        if type(following) is last_class:
            return
        self.driver.observer.begin_tear_down()
        if self.entered.pop("class", None) is not None:
            self.suite._tearDownPreviousClass(following, self.result)
        is_last_of_module = type(following).__module__ != last_class.__module__
        if is_last_of_module and self.entered.pop("module", None) is not None:
            self.suite._handleModuleTearDown(self.result)
            self.result._previousTestClass = None
        self.driver.observer.end_shared_tear_down()

    def _enter(self, scope: str, test: unittest.TestCase) -> dict[str, Any]:
        driver, started = self.driver, monotonic()
        driver.observer.begin_set_up()
        try:
            if scope == "run":
                self.set_up_run()
            elif scope == "module":
                self.suite._handleModuleFixture(test, self.result)
            else:
                self.suite._handleClassSetUp(test, self.result)
        except BaseException as error:
            driver.results.settle(error)
        driver.observer.end_shared_set_up()
        driver.shared_seconds += monotonic() - started
        result = driver.results.running[-1]
        return {fact: result[fact] for fact in ("error", "skipped") if fact in result}
