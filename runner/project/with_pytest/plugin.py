"""Starts the project's pytest, narrows its collection, and hands its test loop to the driver."""

from __future__ import annotations

import contextlib
import importlib
import importlib.metadata
import importlib.util
import os
import sys
import threading
from collections.abc import Collection, Generator
from pathlib import Path
from typing import Any

import pytest

from ..driver import Driver
from ..steps import with_folders
from .direct import Direct
from .items import id_of
from .tests import PytestTests


def import_plugins() -> None:
    """pytest's own, what those import on starting, and the installed ones."""
    own = [f"_pytest.{name}" for name in sys.modules["_pytest.config"].default_plugins]
    entries = [entry for it in importlib.metadata.distributions() for entry in it.entry_points]
    installed = [entry.module for entry in entries if entry.group == "pytest11"]
    for module in *own, "_pytest._argcomplete", "faulthandler", "pdb", "tomllib", *installed:
        with contextlib.suppress(Exception):
            importlib.import_module(module)


def run_pytest(driver: Driver, settings: dict[str, Any]) -> str:
    """Returns only if pytest stops early, with what is known of the cause."""
    importlib.invalidate_caches()
    # As for `python -m pytest`. Code looks at these to learn whether it runs interactively.
    spec: Any = importlib.util.find_spec("pytest.__main__")
    vars(sys.modules["__main__"]).update(__spec__=spec, __file__=spec.origin)
    given = driver.load["arguments"]
    if given is None:
        given = settings["arguments"]
    sys.argv[:] = [spec.origin, *given]
    _stand_in_for_warnings(driver.load["new_names"])
    plugin = _Plugin(driver, settings)
    try:
        arguments = ["--assert=plain", "--color=no", *given]
        status = pytest.main(arguments, plugins=[plugin, plugin.tests])
    except BaseException:
        if not plugin.has_run_tests:
            raise
        status = 1
    if plugin.has_run_tests:
        # As on any exit, which a thread that is left running holds up.
        threading._shutdown()  # type: ignore[attr-defined]
        driver.finish(int(status))
    return f"pytest exited with status {int(status)}"


def _stand_in_for_warnings(new_names: Collection[str]) -> None:
    """pytest does not start if `filterwarnings` names a class that only the change defines."""
    config: Any = sys.modules["_pytest.config"]
    resolve = config._resolve_warning_category

    def resolve_or_stand_in(category: str) -> object:
        try:
            return resolve(category)
        except (AttributeError, ImportError):
            if not any(part in new_names for part in category.split(".")):
                raise
            return type(category, (Warning,), {})

    if new_names:
        config._resolve_warning_category = resolve_or_stand_in


class _Plugin:
    def __init__(self, driver: Driver, settings: dict[str, Any]) -> None:
        self.driver, self.files, self.settings = driver, driver.files, settings
        self.tests = PytestTests(driver, Direct(settings["bystanders"]))
        self.has_run_tests = False
        self.wanted_paths = with_folders(driver.step["files"])
        self.wanted_names: set[str] = set()
        driver.on_collect = self._narrow

    def _narrow(self) -> None:
        """Hooks do it, not arguments, so that the project's settings still say what a test is."""
        collect = self.driver.step["collect"]
        self.wanted_paths = with_folders(collect["files"])
        functions = {test.partition("::")[2].partition("[")[0] for test in collect["only"]}
        self.wanted_names = {name for function in functions for name in function.split("::")}

    def _reset_options(self, options: Any) -> None:
        if getattr(options, "numprocesses", None):
            # The tests run in one process, as if that were xdist's only worker.
            os.environ.update(PYTEST_XDIST_WORKER="gw0", PYTEST_XDIST_WORKER_COUNT="1")
        for name, value in self.settings["options"].items():
            if hasattr(options, name):
                setattr(options, name, value)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        self._reset_options(early_config.known_args_namespace)
        outcome = yield
        if outcome.excinfo and self.driver.step["kind"] != "configure":
            error = outcome.excinfo[1]
            self.driver.report_load_error("", error.__cause__ or error)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        self.tests.direct.config = config
        self._reset_options(config.option)
        # A folder of the project's choosing may be outside the sandbox.
        config.option.basetemp = None
        for name, marks in self.settings["unloaded"].items():
            if config.pluginmanager.has_plugin(name):
                config.pluginmanager.set_blocked(name)
                for mark in marks:
                    config.addinivalue_line("markers", mark)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        file = self.files.relative(str(collection_path))
        if self.wanted_paths is None or file is None or collection_path.name == "__init__.py":
            return None
        return None if file in self.wanted_paths else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> object:
        """Folders are read before the hold, as far as the first file. So that is narrowed here."""
        if isinstance(collector, pytest.File):
            self.files.before_loading()
            if self.pytest_ignore_collect(collector.path):
                return pytest.CollectReport(collector.nodeid, "passed", None, [])
            self.driver.observer.collecting = self.files.relative(str(collector.path)) or ""
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> list[Any] | None:
        if self.wanted_names and name not in self.wanted_names:
            return []
        if self.driver.step["kind"] != "call_bare":
            return None
        if self.driver.observer.is_loading:
            self.driver.observer.end_loading()
            self.driver.observer.start(self.driver.step["run"]["watch"])
        if not self.tests.call_rows(f"{collector.nodeid}::{name}", obj):
            self.driver.finish()
        return []

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type is KeyboardInterrupt and self.driver.step["kind"] != "configure":
            self.driver.report_load_error("", excinfo.value)

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[Any]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            if isinstance(error, node.CollectError):
                error = error.__cause__ or error.__context__ or error
            self.driver.report_load_error(self.files.relative(str(node.path)) or "", error)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.tests.items = {id_of(item, self.files): item for item in session.items}
        self.driver.after_collection(self.tests)
        self.tests.leave_surroundings()
        self.has_run_tests = True
        return True
