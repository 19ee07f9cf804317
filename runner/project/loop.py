"""Runs the tests of a step, and reports on each."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Generator
from functools import partial
from time import monotonic, process_time
from typing import TYPE_CHECKING, Any

import pytest

from ..common.errors import text
from ..common.pytest_reports import Reporter
from .direct import call, call_bare, drop_captured_output

if TYPE_CHECKING:
    from ..common.results import Results
    from .direct import Direct
    from .watch import Watch


class TestLoop(Reporter):
    def __init__(self, results: Results, watch: Watch, direct: Direct) -> None:
        super().__init__()
        self.results, self.watch, self.direct = results, watch, direct
        self.shared_seconds = 0.0
        self.surroundings: contextlib.ExitStack[Any] | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        self.watch.credit(to_test=True)
        is_shared, started = fixturedef.scope != "function", monotonic()
        yield
        self.watch.credit(to_test=True, shared=is_shared)
        self.shared_seconds += (monotonic() - started) * is_shared

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.results.note(stderr=text(report.capstderr))

    def run(self, step: dict[str, Any], items: dict[str, pytest.Item]) -> bool:
        """Returns False if it has stopped at a failure."""
        if self.surroundings:
            drop_captured_output()
        if step["trace"]:
            self.watch.start_tracing()
        allowances = dict(step["tests"])
        names = items if step["also_unnamed"] else [name for name in allowances if name in items]
        # pytest tears a fixture down when the next test has no use for it.
        following = iter([items[name] for name in names][1:])
        for name in names:
            is_direct = step["direct"] and self.direct.is_simple(items[name])
            self.surround(is_direct)
            test = partial(call if is_direct else self._hook, items[name], next(following, None))
            passed = self._report(name, allowances.get(name, step["cpu_seconds"]), test)
            if not passed and step["stop_at_failure"]:
                return False
        return True

    def run_bare(self, step: dict[str, Any], function_id: str, function: Any) -> bool:
        """Calls a function for each of its rows that the step names, up to the first failure."""
        self.surround(True)
        if step["trace"]:
            self.watch.start_tracing()
        named = [test for test in step["tests"] if f"{test[0]}[".startswith(f"{function_id}[")]
        return all(
            self._report(name, cpu_seconds, partial(call_bare, name, function, row))
            for (name, cpu_seconds), row in zip(named, self.direct.rows(function))
        )

    def surround(self, is_direct: bool) -> None:
        """Enters the surroundings of direct tests, or leaves them. Forks inherit them."""
        if is_direct and not self.surroundings:
            self.surroundings = contextlib.ExitStack()
            self.surroundings.enter_context(self.direct.surroundings(self._fail))
        elif self.surroundings and not is_direct:
            self.surroundings.close()
            self.surroundings = None

    def _fail(self, error: BaseException) -> None:
        if self.results.running:
            self.results.fail(error)

    def _hook(self, item: pytest.Item, following: pytest.Item | None) -> None:
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        if not isinstance(item, pytest.Function):
            self.results.checks.count()  # a doctest or the like is one check in itself

    def _report(self, name: str, cpu_seconds: float, test: Callable[[], None]) -> bool:
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        self.results.begin(name)
        result, cpu, wall = self.results.running[-1], process_time(), monotonic()
        try:
            test()
        except BaseException as error:
            self.results.settle(error)
        self.results.note(cpu_seconds=process_time() - cpu, wall_seconds=monotonic() - wall)
        self.results.note(**self.watch.end_test())
        self.results.end()
        return "error" not in result
