"""Runs simple tests without pytest's hooks, which cost many times what such a test does.

The outcome must be the one that pytest would give, so whatever might make it differ is not simple.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from typing import Any

import pytest

from ...common.errors import is_skip

TEST_KINDS = {("_pytest.python", "Function"), ("_pytest.unittest", "TestCaseFunction")}
PHASES = "protocol", "setup", "call", "teardown", "makereport", "logstart", "logreport", "logfinish"
TEST_HOOKS = tuple(f"runtest_{phase}" for phase in PHASES)
COLLECTION_HOOKS = "generate_tests", "itemcollected", "collection_modifyitems", "pyfunc_call"
# pytest's other fixtures, such as caplog and tmp_path, work together with its hooks.
HOOKLESS_FIXTURES = {"python", "unittest", "fixtures", "monkeypatch", "doctest", "recwarn"}


class Direct:
    config: pytest.Config

    def __init__(self, bystanders: Collection[str]) -> None:
        """`bystanders` are the packages whose hooks do nothing to a test that has no marks."""
        self.bystanders = {"_pytest", "_claimcheck", *bystanders}
        self.is_simple = functools.cache(self._is_simple)
        self._is_hooked = functools.cache(self._has_foreign_hooks)

    def describe(self, item: Any) -> dict[str, object]:
        is_simple = self.is_simple(item)
        is_bare = is_simple and not item.cls and {*item.fixturenames} == {*_parameters(item)}
        is_bare = is_bare and not self._is_hooked(item.parent, COLLECTION_HOOKS)
        info = getattr(item, "_fixtureinfo", None)
        return {
            "needs": "nothing" if is_bare else "fixtures" if is_simple else "hooks",
            "shares_a_fixture": any(
                it.scope != "function" and not it.func.__module__.startswith("_pytest.")
                for each in (info.name2fixturedefs.values() if info else ())
                for it in each
            ),
        }

    def rows(self, function: Any) -> Iterator[dict[str, object]]:
        """The arguments that its `parametrize` marks give a function, in pytest's order."""
        from _pytest.mark import ParameterSet

        axes = []
        for mark in getattr(function, "pytestmark", ()):
            given = dict(zip(["argnames", "argvalues"], mark.args), **mark.kwargs)
            names, sets = ParameterSet._for_parametrize(
                given["argnames"], given["argvalues"], function, self.config, ""
            )
            axes.append([[*zip(names, it.values)] for it in sets if not it.marks])
        return (dict(itertools.chain(*row)) for row in itertools.product(*axes))

    def _is_simple(self, item: Any) -> bool:
        if (type(item).__module__, type(item).__name__) not in TEST_KINDS:
            return False
        definitions = item._fixtureinfo.name2fixturedefs.values()
        homes = {it.func.__module__.partition(".") for each in definitions for it in each}
        return not (
            self._is_hooked(item.parent, TEST_HOOKS)
            or hasattr(item.obj, "hypothesis")
            or any(mark.name != "parametrize" for mark in item.iter_markers())
            or any(top == "_pytest" and rest not in HOOKLESS_FIXTURES for top, _, rest in homes)
        )

    def _has_foreign_hooks(self, parent: Any, names: tuple[str, ...]) -> bool:
        callers = [getattr(parent.ihook, f"pytest_{name}") for name in names]
        functions = [it.function for caller in callers for it in caller.get_hookimpls()]
        return any(it.__module__.partition(".")[0] not in self.bystanders for it in functions)

    @contextlib.contextmanager
    def surroundings(self, fail: Callable[[BaseException], None]) -> Iterator[None]:
        """What pytest's own hooks put around a test, and can fail it with."""
        from _pytest.logging import catching_logs
        from _pytest.warnings import catch_warnings_for_item

        def warn(category: type[Warning], _: object) -> None:
            try:
                warnings.warn(category("an exception was ignored"), stacklevel=1)
            except Warning as error:
                fail(error)

        plugins = self.config.pluginmanager
        with contextlib.ExitStack() as stack:
            stack.enter_context(
                catch_warnings_for_item(self.config, self.config.hook, "runtest", None)
            )
            if logging := plugins.get_plugin("logging-plugin"):
                stack.enter_context(catching_logs(logging.caplog_handler, logging.log_level))
                stack.callback(logging.caplog_handler.reset)
            if capture := plugins.get_plugin("capturemanager"):
                capture.resume_global_capture()
                stack.callback(capture.suspend_global_capture)
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            if plugins.has_plugin("unraisableexception"):
                unraisable = pytest.PytestUnraisableExceptionWarning
                patch.setattr(sys, "unraisablehook", functools.partial(warn, unraisable))
            if plugins.has_plugin("threadexception"):
                unhandled = pytest.PytestUnhandledThreadExceptionWarning
                patch.setattr(threading, "excepthook", functools.partial(warn, unhandled))
            yield


def drop_captured_output() -> None:
    """Every fork writes to the same files, which pytest empties only in its hooks."""
    for descriptor in 1, 2:
        with contextlib.suppress(OSError):
            if os.lseek(descriptor, 0, os.SEEK_CUR):
                os.ftruncate(descriptor, os.lseek(descriptor, 0, os.SEEK_SET))


def _parameters(item: Any) -> dict[str, object]:
    """Those that go straight to the test. To pytest, each is a fixture, and a slow one."""
    definitions = item._fixtureinfo.name2fixturedefs
    return {
        name: value
        for name, value in getattr(getattr(item, "callspec", None), "params", {}).items()
        if name in definitions
        and definitions[name][-1].func.__name__ == "get_direct_param_fixture_func"
    }


def _during(test: str) -> warnings.catch_warnings[None]:
    os.environ["PYTEST_CURRENT_TEST"] = f"{test} (call)".replace("\0", "(null)")
    return warnings.catch_warnings()


def call_bare(test: str, function: Callable[..., object], row: dict[str, object]) -> None:
    with _during(test):
        function(**row)


def call(item: Any, following: pytest.Item | None) -> None:
    """Sets a simple test up, runs it and tears it down. Raises if it fails or skips."""
    if not item._request:
        item._initrequest()  # It has run before.
    item.funcargs.update(_parameters(item))
    with _during(item.nodeid):
        try:
            item.session._setupstate.setup(item)
            item.runtest()
        finally:
            try:
                item.session._setupstate.teardown_exact(following)
            finally:
                item._request, item.funcargs = False, None
                if any(mark.name != "parametrize" for mark in item.own_markers):
                    # The baseline then fails, and is taken again with the hooks.
                    raise RuntimeError("the test has marked itself")
    # unittest hands its failures over instead of raising them.
    outcomes = [it.value for it in vars(item).pop("_excinfo", None) or ()]
    for outcome in sorted(outcomes, key=is_skip):
        raise outcome
