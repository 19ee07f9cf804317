"""Takes the supervisor's steps, whichever framework finds and runs the tests.

The framework is in charge of the process, and calls in at two points: `before_import`, just before
the first of the project's files is loaded, and `after_collection`.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import signal
import threading
from collections.abc import Callable, Collection, Iterable
from resource import RUSAGE_SELF, getrusage
from time import monotonic, process_time
from types import FrameType
from typing import Any, NoReturn, Protocol

from ..common.channel import Channel
from ..common.checks import Checks
from ..common.errors import describe
from ..common.results import Results
from .imports import Files
from .steps import Step, give_up, hold
from .swap import Swapper
from .warmth import compiled_patterns, warm_up
from .watch.loops import while_loops
from .watch.observer import Observer


class Tests(Protocol):
    """The collected tests, as a framework offers them."""

    def ids(self) -> Collection[str]:
        """In the order in which the framework would run them."""

    def describe(self, detail: str) -> dict[str, Any]:
        """The supervisor's `Collection`, without its count of threads."""

    def fixtures(self, test: str) -> Iterable[str]: ...

    def prepare_for_forks(self) -> None:
        """Does once what every fork would otherwise repeat."""

    def run(self, test: str, following: str | None, protocol: str) -> None:
        """Reports through the driver's `results`, or raises. `following` will run next."""

    def tear_down_for(self, test: str | None) -> None:
        """`test` will run next after all, so the fixtures that it has no use for must go."""


class Driver:
    def __init__(self, channel: Channel, files: Files, configure: Step) -> None:
        self.channel, self.files = channel, files
        self.load = configure["load"]
        self.step = configure
        # Tells the framework that `step` now says what to collect.
        self.on_collect: Callable[[], None] = lambda: None
        # Lets it remove what would outlive the sandbox, since most runs do not return to it.
        self.before_finishing: Callable[[], None] = lambda: None
        self.observer = Observer(files, channel)
        self.results = Results(channel, Checks(files.is_test), self.observer)
        self.shared_seconds = 0.0
        self.has_failed = False
        files.instrumented = self.load["instrumented"]
        if self.load["new_names"]:
            files.stand_in_for({*self.load["new_names"]})
        files.before_loading = self.before_import
        files.before_module = self._before_module
        signal.signal(signal.SIGPROF, self._report_slowness)

    def before_import(self) -> None:
        self.files.before_loading = lambda: None
        self._hold_and_load()

    def _before_module(self, file: str) -> None:
        if self.step["kind"] == "import_up_to" and self.step["file"] == file:
            _limit_cpu(0)
            if threading.active_count() > 1:
                give_up(self.channel, "loading has started a thread")
            self._hold_and_load()

    def _hold_and_load(self) -> None:
        def prepare(step: Step) -> None:
            if step["kind"] == "describe":
                self.observer.prepare_for_leftovers()
                gc.freeze()

        self._hold(prepare)
        self.on_collect()
        self.observer.start(self.step["collect"]["watch"])
        _limit_cpu(self.step["collect"]["cpu_seconds"])

    def report_load_error(self, file: str, error: BaseException) -> None:
        """`file` is empty if the error keeps every test from loading."""
        facts = {"file": file, "error": describe(error, self.files.relative)}
        self.observer.end_shared_set_up()
        facts["hindrances"] = self.observer.take(has_failed=True)
        self.channel.send("unloadable", facts)
        if self.step.get("run", {}).get("on_failure") == "stop":
            self.finish()

    def after_collection(self, tests: Tests) -> None:
        """Returns only if the framework is to end its session, and must then call `finish`."""
        self.files.before_loading()
        _limit_cpu(0)
        self.observer.end_loading()
        if self.step["kind"] == "import_up_to":
            give_up(self.channel, "collecting the tests does not import that file")
        if self.step["kind"] == "collect":
            collection = tests.describe(self.step["detail"])
            if self.step["collect"]["watch"] == "everything":
                collection["summary"] = self._survey()
            self.channel.queue("collected", collection | {"threads": threading.active_count()})
            self._hold_collected(tests)
        if self.step["kind"] == "describe":
            loaded = self.observer.describe_loading() | {"tests": [*tests.ids()]}
            self.channel.queue("described", loaded)
            self._hold()
        if self.step["kind"] == "observe":
            from ..observe.tasks import begin

            begin(self.step["task"], self.results, self.files.relative)
        run = self.step["run"]
        if not self._run(tests, run) or run["extent"] == "listed":
            self.finish()
        _limit_cpu(0)

    def _hold(self, prepare: Callable[[Step], None] = lambda _: None) -> None:
        """Returns in the process that is to go on from here."""
        self.observer.sensors.lines.stop()
        self.step = hold(self.channel, prepare)
        while self.step["kind"] == "warm_up":
            warm_up(self.step["warm"])
            self.step = hold(self.channel, prepare)

    def _hold_collected(self, tests: Tests) -> None:
        swapper = Swapper(self.files, self.observer.sensors.lines)

        @functools.cache
        def prepare_for_mutants() -> None:
            swapper.find_functions()
            tests.prepare_for_forks()

        def prepare(step: Step) -> None:
            """Does here, once, what every such fork would otherwise repeat."""
            looks_at_leftovers = step.get("run", {}).get("watch") == "leftovers"
            if step.get("swap") or looks_at_leftovers:
                prepare_for_mutants()
            if looks_at_leftovers:
                self.observer.prepare_for_leftovers()
            gc.freeze()

        self._hold(prepare)
        try:
            if self.step["swap"]:
                swapper.swap(self.step["swap"])
        except Exception as error:
            give_up(self.channel, f"cannot swap: {error!r}")

    def _run(self, tests: Tests, run: Step) -> bool:
        """Returns False if it has stopped at a failure."""
        self.observer.start(run["watch"])
        if run["modules"] == "watched":
            self.observer.watch_modules()
        cpu_seconds = {test["id"]: test["cpu_seconds"] for test in run["tests"]}
        if run["extent"] == "listed":
            chosen = [test for test in cpu_seconds if test in tests.ids()]
        else:
            suite = run["extent"]["suite"]
            left_out = {*suite["left_out"]}
            chosen = [test for test in tests.ids() if test not in left_out]
            cpu_seconds = dict.fromkeys(chosen, suite["cpu_seconds"]) | cpu_seconds
        leftovers = self.observer.leftovers
        # Fixtures must outlast a test as they do in the suite, to be seen as its successor would.
        successors = _successors(tests.ids() if leftovers else chosen)
        for test, next_to_run in _successors(chosen).items():
            if leftovers:
                leftovers.begin_test(only_sets_up=test in run["setting_up"])
            call = functools.partial(tests.run, test, successors[test], run["protocol"])
            has_passed = self.run_test(test, cpu_seconds[test], call, tests.fixtures(test))
            if not has_passed and run["on_failure"] == "stop":
                return False
            if leftovers and successors[test] != next_to_run:
                leftovers.look()
                with leftovers.doubting():
                    tests.tear_down_for(next_to_run)
        if self.observer.state:
            # What the framework writes as its session ends must not be laid on the last test.
            self.channel.send("pausing", None)
            self.channel.receive_line()
        return True

    def run_test(
        self, test: str, cpu_seconds: float, call: Callable[[], None], fixtures: Iterable[str] = ()
    ) -> bool:
        """Returns whether it has passed or was skipped."""
        has_passed = self._run_once(test, cpu_seconds, call, fixtures)
        run = self.step["run"]
        is_traced = run["watch"] == "first_test" and self.observer.sensors.lines.is_on
        if is_traced and test not in run["setting_up"]:
            self.observer.sensors.lines.stop()
            if not has_passed:
                self._run_once(test, cpu_seconds, call, fixtures)
        return has_passed

    def _run_once(
        self, test: str, cpu_seconds: float, call: Callable[[], None], fixtures: Iterable[str]
    ) -> bool:
        self.results.begin(test)
        if self.observer.state:
            # The supervisor watches the files too, and says when it has seen the last test's.
            self.channel.receive_line()
        _limit_cpu(cpu_seconds)
        result, cpu, wall = self.results.running[-1], process_time(), monotonic()
        try:
            call()
        except BaseException as error:
            self.results.settle(error)
        _limit_cpu(0)
        self.results.note(cpu_seconds=process_time() - cpu, wall_seconds=monotonic() - wall)
        self.results.note(**self.observer.end_test(test, fixtures))
        self.results.end()
        self.has_failed |= "error" in result
        return "error" not in result

    def finish(self, exit_status: int = 0) -> NoReturn:
        _limit_cpu(0)
        with contextlib.suppress(Exception):
            self.before_finishing()
        summary: dict[str, Any] = {
            "exit_status": exit_status,
            "memory_bytes": getrusage(RUSAGE_SELF).ru_maxrss << 10,
        }
        survey = self._survey() if self.step.get("run", {}).get("summary") == "full" else {}
        if self.observer.leftovers and not self.has_failed:
            summary["leftovers"] = self.observer.finish_leftovers()
        self.channel.send("finished", summary | survey)
        os._exit(0)

    def _survey(self) -> dict[str, Any]:
        return self.observer.summary() | {
            "patterns": compiled_patterns(),
            "shared_seconds": self.shared_seconds,
            "modules": self.files.loaded_modules(),
        }

    def _report_slowness(self, _: int, frame: FrameType | None) -> None:
        loops = [(self.files.relative(file) or file, line) for file, line in while_loops(frame)]
        self.channel.send("slow", loops)


def _successors(tests: Iterable[str]) -> dict[str, str | None]:
    order = [*tests]
    return dict(zip(order, [*order[1:], None]))


def _limit_cpu(seconds: float) -> None:
    """0 lifts the limit."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
