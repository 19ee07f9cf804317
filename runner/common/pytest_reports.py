"""Turns pytest's reports into results, for snippets and projects alike."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from .errors import text

if TYPE_CHECKING:
    from .results import Results


class Reporter:
    """A pytest plugin. Whoever runs the tests begins and ends each in `results`.

    A plugin such as pytest-forked runs a test in another process, from which only the reports come
    back. So the facts travel on the report, and are read when pytest logs it.
    """

    results: Results
    fixture_advice = ""

    def __init__(self) -> None:
        self.in_test_body = False
        self.reporting_process = 0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, None]:
        self.reporting_process = os.getpid()
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self.in_test_body = True
        try:
            yield
        finally:
            self.in_test_body = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        # Formatting a traceback parses every file in it, and nobody would read the text.
        item.repr_failure = item._repr_failure_py = lambda *_, **__: ""  # type: ignore[method-assign,assignment]
        report = (yield).get_result()
        if report.failed and call.excinfo:
            report.claimcheck_error = self.results.describe(self._cause(call.excinfo.value))
        if os.getpid() != self.reporting_process:
            report.claimcheck_assertions = self.results.checks.take_count()

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if not self.results.running:
            return
        self.results.checks.counted += getattr(report, "claimcheck_assertions", 0)
        if report.failed:
            if hasattr(report, "claimcheck_error"):
                self.results.fail_with(report.claimcheck_error)
            else:
                self.results.fail(AssertionError(str(report.longrepr)))
            self.results.note(stderr=text(report.capstderr))
        # A report made during the body is a subtest's, and the rest of its test still stands.
        elif report.skipped and not self.in_test_body:
            if hasattr(report, "wasxfail"):
                self.results.skip("expected failure")
            else:
                self.results.skip(report.longrepr[2].removeprefix("Skipped: "))

    def _cause(self, error: BaseException) -> BaseException:
        if isinstance(error, pytest.FixtureLookupError):
            missing = f"fixture {error.argname!r} not found{self.fixture_advice}"
            return LookupError(error.msg or missing)
        cause: BaseException = _of_doctest(error)
        return cause


def _of_doctest(error: Any) -> Any:
    """doctest wraps what has gone wrong in errors whose text says nothing."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if "MultipleDoctestFailures" in kinds:
        return _of_doctest(error.failures[0])
    if "UnexpectedException" in kinds:
        return error.exc_info[1]
    if "DocTestFailure" in kinds:
        source, got, want = error.example.source, error.got, error.example.want
        return AssertionError(f"{source.strip()} gives {got.strip()}, not {want.strip()}")
    return error
