"""Runs the project's own test command, and takes over where it would run its suite.

So the command's arguments, its settings and the project's own runner class all have their usual
effect on which tests there are, on their order, and on what surrounds them.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import threading
import unittest
from collections.abc import Callable
from typing import Any
from unittest import mock

from ..driver import Driver
from .discovery import Discovery
from .tests import UnittestTests


def run_unittest(driver: Driver, settings: dict[str, Any]) -> str:
    """As `python -m unittest`. Returns only if that stops early, with the cause."""
    spec: Any = importlib.util.find_spec("unittest.__main__")
    vars(sys.modules["__main__"]).update(__spec__=spec, __file__=spec.origin)
    sys.argv[:] = [f"{os.path.basename(sys.executable)} -m unittest", *settings["arguments"]]
    # Tests that are usually run with `discover -s tests` import their helpers by bare names.
    sys.path += [os.path.abspath(it) for it in ("tests", "test") if os.path.isdir(it)]
    roots = settings["framework"]["roots"]
    return take_over(driver, settings, "unittest", lambda: _Program(roots))


class _Program(unittest.TestProgram):
    """Unless it is told where to look, it also looks in folders of tests that are no packages."""

    start: str
    pattern: str
    top: str | None
    test: unittest.TestSuite

    def __init__(self, roots: list[str]) -> None:
        self.roots = roots
        super().__init__(module=None)

    def createTests(self, from_discovery: bool = False, Loader: Any = None) -> None:
        if not from_discovery or self.start != "." or self.top:
            super().createTests(from_discovery, Loader)
            return
        suites = []
        for root in filter(os.path.isdir, self.roots):
            self.start = self.top = root
            if os.path.abspath(root) in sys.path[1:]:
                sys.path.remove(os.path.abspath(root))  # Discovery then puts it first.
            super().createTests(from_discovery, Loader)
            suites.append(self.test)
        self.test = unittest.TestSuite(suites)


def take_over(
    driver: Driver,
    settings: dict[str, Any],
    name: str,
    command: Callable[[], object],
    set_up_run: Callable[[], None] = lambda: None,
) -> str:
    """Calls `command`. `set_up_run` is called before the first test, in the process that runs it.

    Returns only if the command stops before it has run its suite, with what is known of the cause.
    """
    importlib.invalidate_caches()
    driver.files.before_loading()
    discovery = Discovery(driver, settings["framework"]["discovery"])
    usual_run = unittest.TestSuite.run
    has_run_tests = False

    def run(suite: unittest.TestSuite, result: unittest.TestResult, debug: bool = False) -> Any:
        nonlocal has_run_tests
        if discovery.is_loading():
            return usual_run(suite, result, debug)
        # The tests themselves may load and run suites.
        interception.stop()
        cases = discovery.finish(suite)
        driver.after_collection(UnittestTests(driver, cases, discovery.skipped, result, set_up_run))
        has_run_tests = True
        return result

    interception = mock.patch.object(unittest.TestSuite, "run", run)
    interception.start()
    status, error = _outcome_of(command)
    if has_run_tests:
        # As on any exit, which a thread that is left running holds up.
        threading._shutdown()  # type: ignore[attr-defined]
        driver.finish(status)
    if error is None:
        return f"{name} exited with status {status}"
    driver.report_load_error("", error)
    return f"{name} stopped with {type(error).__name__}: {error}"


def _outcome_of(command: Callable[[], object]) -> tuple[int, BaseException | None]:
    """Its exit status, and the error behind that, if there is one."""
    try:
        command()
    except SystemExit as stop:
        if isinstance(stop.code, str):
            return 1, stop
        # Before Python 3.12, unittest exits with a boolean.
        return int(stop.code or 0), stop.__context__
    except BaseException as error:
        return 1, error
    return 0, None
