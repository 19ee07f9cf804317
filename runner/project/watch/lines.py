"""Notes which of the project's lines run."""

from __future__ import annotations

import sys

from ...common.denials import MONITORING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType
    from typing import Any
else:
    CodeType = type((lambda: None).__code__)

MONITORING_TOOL = 4


def nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_code(constant)


class LineTracer:
    """While it is on, calls `note` at least once for each line that runs after a `restart`."""

    def __init__(
        self, name_of: Callable[[str], str | None], note: Callable[[CodeType, int], None]
    ) -> None:
        self.name_of, self.note = name_of, note
        self.is_on = False
        if MONITORING:
            MONITORING.use_tool_id(MONITORING_TOOL, "claimcheck lines")
            MONITORING.register_callback(MONITORING_TOOL, MONITORING.events.LINE, self._on_line)

    def include(self, code: CodeType) -> None:
        """Must see each module's code before it runs. Only the project's is slowed down."""
        if MONITORING and self.name_of(code.co_filename):
            for part in code, *nested_code(code):
                MONITORING.set_local_events(MONITORING_TOOL, part, MONITORING.events.LINE)

    def restart(self) -> None:
        self.is_on = True
        if MONITORING:
            MONITORING.restart_events()
        else:
            self._set_trace(self._on_call)

    def stop(self) -> None:
        if self.is_on and not MONITORING:
            self._set_trace(None)
        self.is_on = False

    def _set_trace(self, function: Any) -> None:
        import threading

        threading.settrace(function)
        sys.settrace(function)

    def _on_line(self, code: CodeType, line: int) -> object:
        if self.is_on:
            self.note(code, line)
        return MONITORING.DISABLE

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        return self._on_step if self.name_of(frame.f_code.co_filename) else None

    def _on_step(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            self.note(frame.f_code, frame.f_lineno)
        return self._on_step
