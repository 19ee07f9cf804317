"""Turns pytest's reports into results, for snippets and projects alike."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .results import Results


class Reporter:
    """A pytest plugin. Whoever runs the tests begins and ends each in `results`."""

    results: Results
    fixture_advice = ""

    def __init__(self) -> None:
        self.in_test_body = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self.in_test_body = True
        yield
        self.in_test_body = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        # Formatting a traceback parses every file in it, and nobody would read the text.
        item.repr_failure = item._repr_failure_py = lambda *_, **__: ""  # type: ignore[method-assign,assignment]
        report = (yield).get_result()
        if report.failed:
            error = call.excinfo.value if call.excinfo else AssertionError(str(report.longrepr))
            if isinstance(error, pytest.FixtureLookupError):
                missing = f"fixture {error.argname!r} not found{self.fixture_advice}"
                error = LookupError(error.msg or missing)
            self.results.fail(error)
        # A report made during the body is a subtest's, and the rest of its test still stands.
        elif report.skipped and not self.in_test_body:
            if hasattr(report, "wasxfail"):
                self.results.skip("expected failure")
            else:
                self.results.skip(report.longrepr[2].removeprefix("Skipped: "))
