"""Runs a snippet under real pytest. The template forks from inside a session that has started."""

from __future__ import annotations

import asyncio
import functools
import inspect
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ..common.errors import text
from ..common.parameters import spell_parameters
from ..common.pytest_reports import Reporter
from .run import TEST_FILE, TOP_LEVEL, Snippet

if TYPE_CHECKING:
    from .template import Template

# pytest's own plugins that write reports or keep state. Output is captured by the supervisor.
UNUSED = "cacheprovider faulthandler stepwise pastebin doctest terminal"


class _Module(pytest.Module):
    namespace: Any

    def _getobj(self) -> Any:
        return self.namespace


class _Plugin(Reporter):
    snippet: Snippet

    fixture_advice = " (no third-party plugin is loaded for a snippet)"

    def __init__(self, template: Template) -> None:
        super().__init__()
        self.template = template

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        pytest.main = lambda *_, **__: pytest.ExitCode.OK
        self.template.serve(functools.partial(self.run_tests, session))

    def run_tests(self, session: pytest.Session, loaded: Snippet) -> None:
        self.snippet, self.results = loaded, loaded.results
        module = _Module.from_parent(session, path=session.path / TEST_FILE)
        module.namespace = loaded.module
        items = session.items = [
            item for item in session.genitems(module) if _name(item) not in self.results.seen
        ]
        for item, following in zip(items, [*items[1:], None]):
            if loaded.is_done():
                return
            self.results.begin(_name(item))
            if hasattr(item, "callspec"):
                self.results.note(parameters=text(spell_parameters(item)))
            try:
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            except BaseException as error:
                self.results.fail(error)
            self.results.end()

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: object, name: str, obj: object) -> Any:
        foreign = isinstance(collector, _Module) and not self.snippet.is_own_test(name, obj)
        return [] if foreign else None

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[Any]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            self.results.begin(TOP_LEVEL)
            self.results.fail(call.excinfo.value)
            self.results.end()

    @functools.cached_property
    def loop(self) -> asyncio.AbstractEventLoop:
        """Async tests and fixtures share it. Elsewhere a plugin would run them."""
        return asyncio.new_event_loop()

    def _blocking(self, function: Any) -> Any:
        def call(*arguments: object, **keywords: object) -> object:
            return self.loop.run_until_complete(function(*arguments, **keywords))

        def iterate(*arguments: object, **keywords: object) -> Iterator[object]:
            generator = function(*arguments, **keywords)
            while True:
                try:
                    yield self.loop.run_until_complete(generator.__anext__())
                except StopAsyncIteration:
                    return

        if inspect.isasyncgenfunction(function):
            return iterate
        return call if inspect.iscoroutinefunction(function) else function

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> None:
        if inspect.iscoroutinefunction(pyfuncitem.obj):
            pyfuncitem.obj = self._blocking(pyfuncitem.obj)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> None:
        function = getattr(fixturedef.func, "__func__", fixturedef.func)
        if (blocking := self._blocking(function)) is not function:
            owner = getattr(fixturedef.func, "__self__", None)
            fixturedef.func = blocking if owner is None else blocking.__get__(owner)


def _name(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[2]


def serve(template: Template) -> None:
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = [
        "-c",
        os.devnull,
        "--rootdir",
        str(Path.cwd()),
        "--noconftest",
        "--assert=plain",
        "-s",
    ]
    options += [f"-pno:{plugin}" for plugin in UNUSED.split()]
    options += ["-W", "ignore::pytest.PytestUnknownMarkWarning"]
    raise SystemExit(pytest.main(options, plugins=[_Plugin(template)]))
