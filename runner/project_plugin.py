"""The pytest plugin that takes over a project's collection and its test loop."""

from __future__ import annotations

import contextlib
import importlib
import importlib.metadata
import importlib.util
import os
import signal
import sys
import threading
from collections.abc import Generator
from pathlib import Path
from time import monotonic, process_time
from types import FrameType
from typing import Any, NoReturn

import pytest

from . import project_items
from .checks import Checks
from .errors import describe, text
from .project import Steps, peak_memory
from .project_direct import call, is_simple
from .project_imports import Files
from .project_swap import Swapper
from .project_warmth import compiled_patterns, warm_up
from .project_watch import Watch, while_loops
from .pytest_reports import Reporter
from .results import Results


def import_plugins() -> None:
    for distribution in importlib.metadata.distributions():
        for entry in distribution.entry_points:
            if entry.group == "pytest11":
                with contextlib.suppress(Exception):
                    importlib.import_module(entry.module)


def run_pytest(steps: Steps, files: Files, settings: dict[str, Any]) -> str:
    """Returns only if pytest stops early, with what is known of the cause."""
    importlib.invalidate_caches()
    # As for `python -m pytest`. Code looks at these to learn whether it runs interactively.
    spec: Any = importlib.util.find_spec("pytest.__main__")
    vars(sys.modules["__main__"]).update(__spec__=spec, __file__=spec.origin)
    sys.argv[:] = ["pytest", "--assert=plain", "--color=no", *settings["arguments"]]
    plugin = _Plugin(steps, files, settings)
    try:
        status = pytest.main(sys.argv[1:], plugins=[plugin])
    except BaseException:
        if not plugin.has_run_tests:
            raise
        status = 1
    if plugin.has_run_tests:
        plugin.finish(int(status))
    return f"pytest exited with status {int(status)}"


class _Plugin(Reporter):
    def __init__(self, steps: Steps, files: Files, settings: dict[str, Any]) -> None:
        super().__init__()
        self.steps, self.files, self.settings, self.channel = steps, files, settings, steps.channel
        self.load = load = steps.now["load"]
        self.results = Results(self.channel, Checks(files.is_test), files.relative)
        self.skipped_files: list[tuple[str, str]] = []
        self.shared_lines: dict[str, set[int]] = {}
        self.shared_spawned = False
        self.shared_seconds = 0.0
        self.deselected: list[pytest.Item] = []
        self.has_run_tests = False
        self.test_lines: dict[str, set[int]] = {}
        self.test_spawned = False
        self.watch = Watch(files, load["trace"]) if load.get("describe") else None
        files.instrumented = load.get("instrumented", {})
        if load.get("new_names"):
            files.stand_in_for({*load["new_names"]})
        files.before_loading = self.before_import
        signal.signal(signal.SIGPROF, self.report_slowness)

    def before_import(self) -> None:
        self.files.before_loading = lambda: None
        if self.steps.now["hold"] == "before_import":
            warm_up(self.load["warm"])
            self.steps.hold()
        signal.setitimer(signal.ITIMER_PROF, self.steps.now["cpu_seconds"])

    def report_slowness(self, _: int, frame: FrameType | None) -> None:
        places = [(self.files.relative(file) or file, line) for file, line in while_loops(frame)]
        self.channel.send("slow", places)

    def reset_options(self, namespace: object) -> None:
        for name, value in self.settings["options"].items():
            if hasattr(namespace, name):
                setattr(namespace, name, value)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        self.reset_options(early_config.known_args_namespace)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        self.reset_options(config.option)
        for name, marks in self.settings["unloaded"].items():
            if config.pluginmanager.has_plugin(name):
                config.pluginmanager.set_blocked(name)
                for mark in marks:
                    config.addinivalue_line("markers", mark)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        self.files.before_loading()
        wanted = self.steps.now["files"]
        folders = {str(folder) for file in wanted or () for folder in Path(file).parents}
        tests = self.steps.now["tests"] if self.steps.now["hurried"] else ()
        self.wanted_names = {name for test, _ in tests for name in test.split("[")[0].split("::")}
        self.wanted = None if wanted is None else {*wanted, *folders}

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Narrowing here, not by arguments, leaves it to the project's settings what a test is."""
        file = self.files.relative(str(collection_path))
        if self.wanted is None or file is None or collection_path.name == "__init__.py":
            return None
        return None if file in self.wanted else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str) -> list[Any] | None:
        """A hurried run collects only the classes and functions that it has been asked for."""
        return [] if self.wanted_names and name not in self.wanted_names else None

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected += items

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            self.skipped_files.append((text(report.nodeid), text(report.longrepr[2])))

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[Any]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            if isinstance(error, node.CollectError):
                error = error.__cause__ or error.__context__ or error
            file = self.files.relative(str(node.path)) or ""
            facts = {"file": file, "error": describe(error, self.files.relative)}
            self.channel.send("uncollectable", facts)
            if self.steps.now["stop_at_failure"]:
                self.finish()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        self.credit(to_test=True)
        is_shared, started = fixturedef.scope != "function", monotonic()
        yield
        self.credit(to_test=True, shared=is_shared)
        self.shared_seconds += (monotonic() - started) * is_shared

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed and self.watch:
            self.results.note(stderr=text(report.capstderr))

    def credit(self, to_test: bool = False, shared: bool = False) -> None:
        """Lays what has run since the last call on the current test, on all tests, or on both."""
        if self.watch:
            lines, spawned = self.watch.take()
            for file, numbers in lines.items():
                for owner in [self.test_lines] * to_test + [self.shared_lines] * shared:
                    owner.setdefault(file, set()).update(numbers)
            self.test_spawned |= spawned and to_test
            self.shared_spawned |= spawned and shared

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        signal.setitimer(signal.ITIMER_PROF, 0)
        self.credit(shared=True)
        step, items = self.steps.now, {text(item.nodeid): item for item in session.items}
        if step["hold"] == "collected":
            in_full = self.load.get("describe", False)
            described = [project_items.describe(it, self.files, in_full) for it in items.values()]
            for item in self.deselected if in_full else ():
                described.append(
                    {**project_items.describe(item, self.files, True), "is_deselected": True}
                )
            threads = threading.active_count()
            collection = {"items": described, "skipped": self.skipped_files, "threads": threads}
            self.channel.queue("collected", collection)
            swapper = None if in_full else Swapper(self.files)
            for item in () if in_full else items.values():
                is_simple(item)
            self.steps.hold()
            if swapper and step["swap"]:
                try:
                    swapper.swap(**step["swap"])
                except Exception as error:
                    self.steps.give_up(f"cannot swap: {error!r}")
        allowances = dict(step["tests"])
        names = items if step["also_unnamed"] else [name for name in allowances if name in items]
        direct = {name for name in names if step["hurried"] and is_simple(items[name])}
        # pytest tears a fixture down when the next test that it runs has no use for it.
        following = iter([items[name] for name in names if name not in direct][1:])
        for name in names:
            signal.setitimer(signal.ITIMER_PROF, allowances.get(name, step["cpu_seconds"]))
            if name in direct:
                passed = self.call_test(items[name])
            else:
                passed = self.run_test(items[name], next(following, None))
            if not passed and step["stop_at_failure"]:
                self.finish()
        if not step["to_the_end"]:
            self.finish()
        signal.setitimer(signal.ITIMER_PROF, 0)
        self.has_run_tests = True
        return True

    def run_test(self, item: pytest.Item, following: pytest.Item | None) -> bool:
        self.results.begin(item.nodeid)
        result, cpu, wall = self.results.running[-1], process_time(), monotonic()
        try:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        except BaseException as error:
            self.results.fail(error)
        if not isinstance(item, pytest.Function):
            self.results.checks.count()  # a doctest or the like is one check in itself
        self.credit(to_test=True)
        lines = {file: [*numbers] for file, numbers in self.test_lines.items()}
        self.results.note(cpu_seconds=process_time() - cpu, wall_seconds=monotonic() - wall)
        self.results.note(lines=lines, spawned=self.test_spawned)
        self.test_lines, self.test_spawned = {}, False
        self.results.end()
        return "error" not in result

    def call_test(self, item: pytest.Item) -> bool:
        self.results.begin(item.nodeid)
        result = self.results.running[-1]
        try:
            call(item)
        except BaseException as error:
            self.results.settle(error)
        self.results.end()
        return "error" not in result

    def finish(self, exit_status: int = 0) -> NoReturn:
        signal.setitimer(signal.ITIMER_PROF, 0)
        summary = {
            "exit_status": exit_status,
            "memory_bytes": peak_memory(),
            "shared_lines": {file: [*lines] for file, lines in self.shared_lines.items()},
            "shared_spawned": self.shared_spawned,
            "patterns": compiled_patterns() if self.watch else [],
            "shared_seconds": self.shared_seconds,
            "modules": self.files.loaded_modules() if self.watch else [],
        }
        self.channel.send("finished", summary)
        os._exit(0)
