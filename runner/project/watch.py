"""Notes which of the project's lines run, whether processes are started, and what loops."""

from __future__ import annotations

import linecache
import sys
import threading
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from .imports import nested_code

if TYPE_CHECKING:
    from .imports import Files

SPAWNING = {"subprocess.Popen", "os.fork", "os.forkpty", "os.system", "os.posix_spawn"}
MONITORING: Any = getattr(sys, "monitoring", None)
TOOL = 4


class _Seen:
    def __init__(self) -> None:
        self.lines: set[tuple[str, int]] = set()
        self.spawned = False


class Watch:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.trace = self.monitors = False
        # Since the last `credit`; by the current test; and for all tests.
        self.recent, self.of_test, self.shared = _Seen(), _Seen(), _Seen()
        sys.addaudithook(self._on_audit)

    def prepare_tracing(self) -> None:
        """Before the project is imported. Until tracing starts, each line costs one call."""
        if MONITORING and not self.monitors:
            self.monitors = True
            MONITORING.use_tool_id(TOOL, "claimcheck")
            MONITORING.register_callback(TOOL, MONITORING.events.LINE, self._on_line)

    def credit(self, to_test: bool = False, shared: bool = False) -> None:
        """Lays what has run since the last call on the current test, on all tests, or on both."""
        if self.trace or self.recent.spawned:
            recent, self.recent = self.recent, _Seen()
            for owner in [self.of_test] * to_test + [self.shared] * shared:
                owner.lines |= recent.lines if self.trace else set()
                owner.spawned |= recent.spawned
            self._resume()

    def end_test(self) -> dict[str, Any]:
        self.credit(to_test=True)
        if not self.of_test.lines and not self.of_test.spawned:
            return {}
        seen, self.of_test = self.of_test, _Seen()
        return {"lines": self._by_file(seen), "spawned": seen.spawned}

    def shared_by_all(self) -> dict[str, Any]:
        return {"shared_lines": self._by_file(self.shared), "shared_spawned": self.shared.spawned}

    def start_tracing(self) -> None:
        self.trace = True
        self.recent.lines.clear()
        self._resume()

    def stop_tracing(self) -> None:
        if self.trace and not self.monitors:
            threading.settrace(None)
            sys.settrace(None)
        self.trace = False

    def _by_file(self, seen: _Seen) -> dict[str, list[int]]:
        lines: dict[str, list[int]] = {}
        for path, line in seen.lines:
            lines.setdefault(self.files.relative(path) or "", []).append(line or 0)
        return lines

    def _resume(self) -> None:
        if self.trace and self.monitors:
            MONITORING.restart_events()
        elif self.trace:
            threading.settrace(self._on_call)
            sys.settrace(self._on_call)

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        # multiprocessing starts its processes without an event of its own.
        if event in SPAWNING or (event == "import" and "multiprocessing.popen" in arguments[0]):
            self.recent.spawned |= not _is_ours(sys._getframe(1))
        # Every module's code passes here before it runs. Only the project's is slowed down.
        elif event == "exec" and self.monitors:
            code = arguments[0]
            if isinstance(code, CodeType) and self.files.relative(code.co_filename):
                for part in code, *nested_code(code):
                    MONITORING.set_local_events(TOOL, part, MONITORING.events.LINE)

    def _on_line(self, code: CodeType, line: int) -> object:
        self.recent.lines.add((code.co_filename, line))
        return MONITORING.DISABLE

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        return self._on_step if self.files.relative(frame.f_code.co_filename) else None

    def _on_step(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            self.recent.lines.add((frame.f_code.co_filename, frame.f_lineno))
        return self._on_step


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__package__")).startswith("_claimcheck")


def while_loops(frame: FrameType | None) -> list[tuple[str, int]]:
    """The file and line of each `while` that the running test is inside."""
    found = []
    while frame and frame.f_globals is globals():  # it was interrupted in one of the hooks above
        frame = frame.f_back
    while frame and not _is_ours(frame):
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
