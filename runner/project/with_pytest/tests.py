"""pytest's collected items, offered to the driver as its `Tests`."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Generator, Iterable
from functools import partial
from time import monotonic
from typing import Any

import pytest

from ...common.errors import text
from ...common.pytest_reports import Reporter
from ..driver import Driver
from . import items
from .direct import Direct, call, call_bare, drop_captured_output


class PytestTests(Reporter):
    """It is also a plugin, which hears of what is left out and of each fixture."""

    def __init__(self, driver: Driver, direct: Direct) -> None:
        super().__init__()
        self.driver, self.results, self.direct = driver, driver.results, direct
        self.items: dict[str, pytest.Item] = {}
        self.deselected: list[pytest.Item] = []
        self.skipped_files: list[dict[str, str]] = []
        self.surroundings: contextlib.ExitStack[Any] | None = None
        self.has_inherited_output = False

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected += items

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            skipped = {"id": text(report.nodeid), "reason": text(report.longrepr[2])}
            self.skipped_files.append(skipped)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        observer, started = self.driver.observer, monotonic()
        observer.begin_set_up()
        # Finalizers run from the last to the first, so the fixture's own come between these two.
        fixturedef.addfinalizer(observer.end_shared_tear_down)
        outcome = yield
        fixturedef.addfinalizer(observer.begin_tear_down)
        self.driver.shared_seconds += monotonic() - started
        if not outcome.excinfo:
            observer.note_shared_fixture(fixturedef.argname, outcome.get_result())
        observer.end_shared_set_up()

    def ids(self) -> Collection[str]:
        return self.items

    def fixtures(self, test: str) -> Iterable[str]:
        """A test reaches its class's attributes through `self`, without naming the class."""
        owner = getattr(self.items[test], "cls", None)
        classes = [kind.__name__ for kind in owner.__mro__] if owner else []
        return [*getattr(self.items[test], "fixturenames", ()), *classes]

    def describe(self, detail: str) -> dict[str, Any]:
        files = self.driver.files
        if detail == "needs":
            described = [
                items.identify(it, files) | self.direct.describe(it) for it in self.items.values()
            ]
        else:
            described = [self._in_full(it) for it in self.items.values()]
            described += [self._in_full(it) | {"is_deselected": True} for it in self.deselected]
        return {"items": described, "skipped": self.skipped_files}

    def _in_full(self, item: pytest.Item) -> dict[str, Any]:
        return items.identify(item, self.driver.files) | items.ingredients(item, self.driver.files)

    def prepare_for_forks(self) -> None:
        self.enter_surroundings()
        self.has_inherited_output = True

    def run(self, test: str, following: str | None, protocol: str) -> None:
        if self.has_inherited_output:
            self.has_inherited_output = False
            drop_captured_output()
        # pytest tears a fixture down when the next test has no use for it.
        item, next_item = self.items[test], self.items.get(following or "")
        if protocol == "direct" and self.direct.is_simple(item):
            self.enter_surroundings()
            call(item, next_item)
            return
        self.leave_surroundings()
        item.ihook.pytest_runtest_protocol(item=item, nextitem=next_item)
        if not isinstance(item, pytest.Function):
            self.results.checks.count()  # A doctest or the like is one check in itself.

    def tear_down_for(self, test: str | None) -> None:
        session: Any = next(iter(self.items.values())).session
        session._setupstate.teardown_exact(self.items.get(test or ""))

    def call_rows(self, function_id: str, function: Any) -> bool:
        """Calls a function for each of its rows that the step names, up to the first failure."""
        self.enter_surroundings()
        listed = self.driver.step["run"]["tests"]
        named = [test for test in listed if f"{test['id']}[".startswith(f"{function_id}[")]
        for test, row in zip(named, self.direct.rows(function)):
            call_row = partial(call_bare, test["id"], function, row)
            if not self.driver.run_test(test["id"], test["cpu_seconds"], call_row):
                return False
        return True

    def enter_surroundings(self) -> None:
        """Direct tests all run inside one set of the contexts that pytest puts around each test."""
        if not self.surroundings:
            self.surroundings = contextlib.ExitStack()
            self.surroundings.enter_context(self.direct.surroundings(self._fail))

    def leave_surroundings(self) -> None:
        if self.surroundings:
            self.surroundings.close()
            self.surroundings = None

    def _fail(self, error: BaseException) -> None:
        if self.results.running:
            self.results.fail(error)
