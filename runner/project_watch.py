"""Notes which of the project's lines run, whether processes are started, and what loops."""

from __future__ import annotations

import linecache
import sys
import threading
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .project_imports import Files

SPAWNING = {"subprocess.Popen", "os.fork", "os.forkpty", "os.system", "os.posix_spawn"}
MONITORING: Any = getattr(sys, "monitoring", None)
TOOL = 4


class Watch:
    def __init__(self, files: Files, trace: bool) -> None:
        self.files = files
        self.lines: set[tuple[str, int]] = set()
        self.spawned = False
        self.trace = trace
        sys.addaudithook(self._on_audit)
        if trace and MONITORING:
            MONITORING.use_tool_id(TOOL, "claimcheck")
            MONITORING.register_callback(TOOL, MONITORING.events.LINE, self._on_line)
            MONITORING.set_events(TOOL, MONITORING.events.LINE)
        self.take()

    def take(self) -> tuple[dict[str, list[int]], bool]:
        """What has happened since the last call."""
        seen, spawned, self.lines, self.spawned = self.lines, self.spawned, set(), False
        lines: dict[str, list[int]] = {}
        for path, line in [*seen]:
            if file := self.files.relative(path):
                lines.setdefault(file, []).append(line or 0)
        if self.trace and MONITORING:
            MONITORING.restart_events()
        elif self.trace:
            threading.settrace(self._on_call)
            sys.settrace(self._on_call)
        return lines, spawned

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        # multiprocessing starts its processes without an event of its own.
        if event in SPAWNING or (event == "import" and "multiprocessing.popen" in arguments[0]):
            self.spawned = True

    def _on_line(self, code: CodeType, line: int) -> object:
        self.lines.add((code.co_filename, line))
        return MONITORING.DISABLE

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        return self._on_step if self.files.relative(frame.f_code.co_filename) else None

    def _on_step(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            self.lines.add((frame.f_code.co_filename, frame.f_lineno))
        return self._on_step


def while_loops(frame: FrameType | None) -> list[tuple[str, int]]:
    """The file and line of each `while` that the running test is inside."""
    found = []
    while frame and frame.f_globals.get("__package__") != __package__:
        file, line = frame.f_code.co_filename, frame.f_lineno or 0
        source, indent = linecache.getlines(file, frame.f_globals), sys.maxsize
        if not source and file.startswith("<frozen"):
            source = linecache.getlines(frame.f_globals.get("__file__", ""))
        for number in range(min(line, len(source)), frame.f_code.co_firstlineno, -1):
            text = source[number - 1].lstrip()
            if text and len(source[number - 1]) - len(text) < indent:
                indent = len(source[number - 1]) - len(text)
                found += [(file, number)] * text.startswith("while")
        frame = frame.f_back
    return found[:50]
