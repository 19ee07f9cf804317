"""Notes which of the project's functions a test runs, and the values that it passes to them."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from ...common.errors import text
from ..imports import Files

# None and booleans are no inputs: most of them are defaults.
PLAIN = (str, bytes, int, float)
CONTAINERS = (list, tuple, set, frozenset)
MOST_INPUTS = 2_000


class CallWatch:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.functions: set[str] = set()
        self.inputs: set[str] = set()
        sys.setprofile(self._on_event)

    def take(self) -> dict[str, list[str]]:
        """The facts about the test that has just ended."""
        facts = {"functions": [*self.functions], "inputs": [*self.inputs]}
        self.functions, self.inputs = set(), set()
        return facts

    def _on_event(self, frame: FrameType, event: str, _: object) -> None:
        code = frame.f_code
        file = self.files.relative(code.co_filename) if event == "call" else None
        if file is None or self.files.is_test(code.co_filename) or code.co_name.startswith("<"):
            return
        self.functions.add(text(f"{file}:{code.co_name}"))
        if self._is_called_by_test(frame):
            for value in [*frame.f_locals.values()]:
                self._add_input(value)

    def _is_called_by_test(self, frame: FrameType) -> bool:
        """Libraries may stand between the two, as `assertRaises` does."""
        caller = frame.f_back
        while caller and not self.files.relative(caller.f_code.co_filename):
            caller = caller.f_back
        return caller is not None and self.files.is_test(caller.f_code.co_filename)

    def _add_input(self, value: Any, depth: int = 0) -> None:
        if depth > 4 or len(self.inputs) >= MOST_INPUTS:
            return
        if type(value) in PLAIN:
            self.inputs.add(text(value, repr))
        elif type(value) in CONTAINERS or type(value) is dict:
            for part in [*(value.values() if type(value) is dict else value)]:
                self._add_input(part, depth + 1)
