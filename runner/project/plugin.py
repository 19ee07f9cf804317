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
from collections.abc import Callable, Generator
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import pytest

from ..common.checks import Checks
from ..common.errors import describe, text
from ..common.results import Results
from . import items as project_items
from .direct import Direct
from .imports import Files
from .loop import TestLoop
from .main import Steps, peak_memory
from .swap import Swapper
from .warmth import compiled_patterns, warm_up
from .watch import Watch, while_loops


def import_plugins() -> None:
    """pytest's own, what those import on starting, and the installed ones."""
    own = [f"_pytest.{name}" for name in sys.modules["_pytest.config"].default_plugins]
    entries = [entry for it in importlib.metadata.distributions() for entry in it.entry_points]
    installed = [entry.module for entry in entries if entry.group == "pytest11"]
    for module in *own, "_pytest._argcomplete", "faulthandler", "pdb", "tomllib", *installed:
        with contextlib.suppress(Exception):
            importlib.import_module(module)


def run_pytest(steps: Steps, files: Files, settings: dict[str, Any]) -> str:
    """Returns only if pytest stops early, with what is known of the cause."""
    importlib.invalidate_caches()
    # As for `python -m pytest`. Code looks at these to learn whether it runs interactively.
    spec: Any = importlib.util.find_spec("pytest.__main__")
    vars(sys.modules["__main__"]).update(__spec__=spec, __file__=spec.origin)
    sys.argv[:] = ["pytest", "--assert=plain", "--color=no", *settings["arguments"]]
    plugin = _Plugin(steps, files, settings)
    try:
        status = pytest.main(sys.argv[1:], plugins=[plugin, plugin.loop])
    except BaseException:
        if not plugin.has_run_tests:
            raise
        status = 1
    if plugin.has_run_tests:
        # As on any exit, which a thread that is left running holds up.
        threading._shutdown()  # type: ignore[attr-defined]
        plugin.finish(int(status))
    return f"pytest exited with status {int(status)}"


class _Plugin:
    def __init__(self, steps: Steps, files: Files, settings: dict[str, Any]) -> None:
        self.steps, self.files, self.settings, self.channel = steps, files, settings, steps.channel
        self.load = load = steps.now["load"]
        self.watch = Watch(files)
        if load["trace"]:
            self.watch.prepare_tracing()
            self.watch.start_tracing()
        self.loop = TestLoop(
            Results(self.channel, Checks(files.is_test), files.relative),
            self.watch,
            Direct(settings["bystanders"]),
        )
        self.skipped_files: list[tuple[str, str]] = []
        self.deselected: list[pytest.Item] = []
        self.has_run_tests = False
        files.instrumented = load["instrumented"]
        if load["new_names"]:
            files.stand_in_for({*load["new_names"]})
        files.before_loading = self.before_import
        self.narrow()
        signal.signal(signal.SIGPROF, self.report_slowness)

    def hold_at(self, place: str, prepare: Callable[[], None] = lambda: None) -> None:
        """Returns in the process that is to go on from here."""
        step = self.steps.now
        while step["hold"] == place:
            if step["warm"]:
                self.watch.stop_tracing()
                warm_up(step["warm"])
                prepare()
            self.steps.hold()

    def before_import(self) -> None:
        self.files.before_loading = lambda: None
        self.hold_at("before_import")
        self.narrow()
        if self.steps.now["trace"]:
            self.watch.prepare_tracing()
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
        self.loop.direct.config = config
        self.reset_options(config.option)
        for name, marks in self.settings["unloaded"].items():
            if config.pluginmanager.has_plugin(name):
                config.pluginmanager.set_blocked(name)
                for mark in marks:
                    config.addinivalue_line("markers", mark)
        yield

    def narrow(self) -> None:
        """Hooks do it, not arguments, so that the project's settings say what a test is."""
        step = self.steps.now
        folders = {str(folder) for file in step["files"] or () for folder in Path(file).parents}
        self.wanted = None if step["files"] is None else {*step["files"], *folders}
        tests = step["tests"] if step["collect_only_named"] else ()
        functions = {test.partition("::")[2].partition("[")[0] for test, _ in tests}
        self.wanted_names = {name for function in functions for name in function.split("::")}

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        file = self.files.relative(str(collection_path))
        if self.wanted is None or file is None or collection_path.name == "__init__.py":
            return None
        return None if file in self.wanted else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> object:
        """Folders are read before the hold, as far as the first file. So that is narrowed here."""
        if isinstance(collector, pytest.File):
            self.files.before_loading()
            if self.pytest_ignore_collect(collector.path):
                return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> list[Any] | None:
        step = self.steps.now
        if self.wanted_names and name not in self.wanted_names:
            return []
        if not step["bare"]:
            return None
        if not self.loop.run_bare(step, f"{collector.nodeid}::{name}", obj):
            self.finish()
        return []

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

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.files.before_loading()
        signal.setitimer(signal.ITIMER_PROF, 0)
        self.watch.credit(shared=True)
        step, items = self.steps.now, {text(item.nodeid): item for item in session.items}
        if step["hold"] == "collected":
            self.channel.queue("collected", self.collection(items))
            swapper = Swapper(self.files)

            def prepare() -> None:
                swapper.find_functions()
                self.loop.surround(True)

            self.hold_at("collected", prepare)
            try:
                for swap in step["swaps"]:
                    swapper.swap(**swap)
            except Exception as error:
                self.steps.give_up(f"cannot swap: {error!r}")
        if not self.loop.run(step, items) or not step["to_the_end"]:
            self.finish()
        signal.setitimer(signal.ITIMER_PROF, 0)
        self.loop.surround(False)
        self.has_run_tests = True
        return True

    def collection(self, items: dict[str, pytest.Item]) -> dict[str, Any]:
        in_full = self.load["describe"]
        described = [
            project_items.describe(item, self.files, in_full)
            | ({} if in_full else self.loop.direct.describe(item))
            for item in items.values()
        ]
        for item in self.deselected if in_full else ():
            described.append(
                project_items.describe(item, self.files, in_full) | {"is_deselected": True}
            )
        threads = threading.active_count()
        return {"items": described, "skipped": self.skipped_files, "threads": threads}

    def finish(self, exit_status: int = 0) -> NoReturn:
        signal.setitimer(signal.ITIMER_PROF, 0)
        summary: dict[str, Any] = {"exit_status": exit_status}
        if self.steps.now["measure"]:
            summary |= self.watch.shared_by_all() | {
                "memory_bytes": peak_memory(),
                "patterns": compiled_patterns(),
                "shared_seconds": self.loop.shared_seconds,
                "modules": self.files.loaded_modules(),
            }
        self.channel.send("finished", summary)
        os._exit(0)
