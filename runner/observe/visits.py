"""Follows tests line by line: what their variables hold, and which lines of the code each runs."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Mapping
from types import FrameType, FunctionType
from typing import Any

from ..common.results import Results
from .calls import Origins
from .uses import Uses
from .values import OPAQUE, Values

# Coroutines do not run from top to bottom. A generator is followed until it first yields.
ASYNCHRONOUS = 0x80 | 0x200
MOST_STEPS_OF_A_VISIT, MOST_STEPS_OF_A_TEST, MOST_LINES_OF_A_TEST = 200, 2000, 200_000


class Visits:
    """A visit is one call of a function in a test file: a test, its set-up or a helper."""

    def __init__(
        self, task: dict[str, Any], results: Results, name_of: Callable[[str], str | None]
    ) -> None:
        self.results, self.name_of = results, name_of
        self.home_file, self.test_files = task["home"], {*task["test_files"]}
        self.code_files = {*task["code_files"]}
        self.origins, self.uses = Origins(), Uses()
        self.values: Values | None = None
        self.open: list[_Visit | _Use] = []
        self.test = ""
        self.steps = self.lines = 0

    def start(self) -> None:
        sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        code = frame.f_code
        if not self.results.running:
            return None
        file = self.name_of(code.co_filename)
        if code.co_name == "__init__" and (file or self._is_called_by_the_user(frame)):
            self.origins.note(frame)
        if file is None:
            return None
        if (test := self.results.running[0]["id"]) != self.test:
            self.test, self.steps, self.lines = test, 0, 0
            self.uses.begin_test()
        if self.lines > MOST_LINES_OF_A_TEST:
            return None
        values = self.values = self.values or Values(self._home(frame), self.origins)
        is_resumed = frame.f_trace is not None
        if file in self.code_files:
            if is_resumed or not (use := self.uses.describe(frame, values)):
                return self.on_line_of_code
            self.open.append(_Use(self, use))
            return self.open[-1].on_event
        is_inline = code.co_name.startswith("<") and code.co_name != "<module>"
        is_plain = not (is_inline or is_resumed or code.co_flags & ASYNCHRONOUS)
        if not is_plain or file not in self.test_files or self.steps > MOST_STEPS_OF_A_TEST:
            return None
        self.open.append(_Visit(self, frame, file, values))
        return self.open[-1].on_event

    def _is_called_by_the_user(self, frame: FrameType) -> bool:
        return bool(frame.f_back and self.name_of(frame.f_back.f_code.co_filename))

    def _home(self, frame: FrameType) -> Mapping[str, object]:
        spaces = [frame.f_globals, *(getattr(it, "__dict__", {}) for it in [*sys.modules.values()])]
        for space in spaces:
            path = space.get("__file__")
            if isinstance(path, str) and self.name_of(path) == self.home_file:
                return space
        return {}

    def on_line_of_code(self, frame: FrameType, event: str, _: object) -> Any:
        self.lines += 1
        if event == "line":
            place = frame.f_code.co_filename, frame.f_lineno
            for visit in self.open:
                visit.lines_run.add(place)
        return self.on_line_of_code if self.lines <= MOST_LINES_OF_A_TEST else None

    def by_file(self, places: set[tuple[str, int]]) -> dict[str | None, list[int]]:
        lines: dict[str | None, list[int]] = {}
        for path, line in places:
            lines.setdefault(self.name_of(path), []).append(line or 0)
        return lines


class _Use:
    """A call of a public function. A generator's is reported as it first yields."""

    def __init__(self, visits: Visits, description: dict[str, Any]) -> None:
        self.visits, self.description = visits, description
        self.lines_run: set[tuple[str, int]] = set()

    def on_event(self, frame: FrameType, event: str, _: object) -> Any:
        visits = self.visits
        visits.on_line_of_code(frame, event, None)
        if event != "return":
            return self.on_event
        visits.open.remove(self)
        use = self.description | {"test": visits.test, "lines": visits.by_file(self.lines_run)}
        visits.results.channel.queue("observed", {"use": use})
        return visits.on_line_of_code


class _Visit:
    def __init__(self, visits: Visits, frame: FrameType, file: str, values: Values) -> None:
        self.visits, self.file, self.values = visits, file, values
        self.steps: list[dict[str, Any]] = []
        # Those of the last step. Past the last that is kept, they go nowhere.
        self.lines_run: set[tuple[str, int]] = set()
        self.lines_of_steps: list[set[tuple[str, int]]] = []
        self.last_seen: dict[str, object] = {}
        self.surroundings = self._surroundings(frame)

    def _surroundings(self, frame: FrameType) -> dict[str, Any]:
        """What it takes from `self`, from `request` and, in another file, from its globals."""
        found, names = {}, frame.f_code.co_names
        if self.file != self.visits.home_file:
            space = frame.f_globals
            found = {it: self.values.plain(space[it]) for it in names if it in space}
        with contextlib.suppress(Exception):
            found["request.param"] = self.values.plain(vars(frame.f_locals["request"])["param"])
        if (owner := frame.f_locals.get("self")) is not None:
            spaces = [getattr(owner, "__dict__", {}), *map(vars, type(owner).__mro__)]
            for name in names:
                for value in [space[name] for space in spaces if name in space][:1]:
                    is_method = type(value) is FunctionType
                    value = value.__func__ if type(value) is staticmethod else value
                    found[f"self.{name}"] = OPAQUE if is_method else self.values.plain(value)
        return found

    def on_event(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            self._begin_step(frame)
        elif event == "exception" and self.steps:
            self.steps[-1]["has_raised"] = True
        elif event == "return":
            self.visits.open.remove(self)
            self._report(frame)
            return _ignore
        return self.on_event

    def _begin_step(self, frame: FrameType) -> None:
        self.lines_run = set()
        if len(self.steps) >= MOST_STEPS_OF_A_VISIT:
            return
        self.visits.steps += 1
        changed, self.surroundings = self.surroundings, {}
        is_top_level = frame.f_code.co_name == "<module>"
        for name, value in [*frame.f_locals.items()]:
            is_wanted = not is_top_level or name in frame.f_code.co_names
            if is_wanted and self.last_seen.get(name, self) is not value:
                self.last_seen[name] = value
                changed[name] = self.values.plain(value)
        self.steps.append({"line": frame.f_lineno or 0, "variables": changed})
        self.lines_of_steps.append(self.lines_run)

    def _report(self, frame: FrameType) -> None:
        for step, places in zip(self.steps, self.lines_of_steps):
            step["lines"] = self.visits.by_file(places)
        code = frame.f_code
        visit = {
            "test": self.visits.test,
            "file": self.file,
            "function": code.co_name,
            "line": code.co_firstlineno,
            "steps": self.steps,
        }
        self.visits.results.channel.queue("observed", {"visit": visit})


def _ignore(*_: object) -> Any:
    return _ignore
