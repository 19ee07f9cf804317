"""Notices errors from the operating system that the code under test catches.

Code that catches a denial and carries on can fail a test later, with an error that shows no trace
of the sandbox. The supervisor must know of the denial so as not to blame the code.
"""

from __future__ import annotations

import errno
import sys

from .errors import forks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

MONITORING: Any = getattr(sys, "monitoring", None)
MONITORING_TOOL = 3
# Programs meet these all the time, with or without a sandbox.
EVERYDAY = {
    None,
    errno.ENOENT,
    errno.EEXIST,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.EINVAL,
    errno.ENOTTY,
    errno.EINPROGRESS,
    errno.ECONNREFUSED,
}
# The audit events of calls that ask the operating system for something.
SYSTEM_EVENTS = ("open", "os.", "socket.", "subprocess.", "_thread.start", "sqlite3.", "fcntl.")


def _may_be_denial(error: BaseException) -> bool:
    """A rough filter that keeps the reports small. The supervisor decides."""
    if isinstance(error, BlockingIOError):
        return _is_forking()
    if isinstance(error, OSError):
        return error.errno not in EVERYDAY
    if type(error) is RuntimeError:
        return error.args == ("can't start new thread",)
    return type(error).__name__ == "OperationalError"


def _is_forking() -> bool:
    # The frames are this one, the filter's, the callback's, and then the one that raised.
    return forks(sys._getframe(3))


def watch_for_denials(note: Callable[[BaseException], None]) -> None:
    """From now on, calls `note` with each such error, perhaps more than once."""
    if MONITORING:
        _watch_every_exception(note)
    else:
        _watch_system_calls(note)


def _watch_every_exception(note: Callable[[BaseException], None]) -> None:
    def on_raise(_code: object, _offset: int, error: BaseException) -> None:
        if _may_be_denial(error):
            note(error)

    MONITORING.use_tool_id(MONITORING_TOOL, "claimcheck denials")
    MONITORING.register_callback(MONITORING_TOOL, MONITORING.events.RAISE, on_raise)
    MONITORING.set_events(MONITORING_TOOL, MONITORING.events.RAISE)


def _watch_system_calls(note: Callable[[BaseException], None]) -> None:
    """Before Python 3.12, only a trace function sees exceptions, and it slows everything down.

    So one is set just before each call to the system, and removed by the very next instruction.
    """

    def on_audit(event: str, _: object) -> None:
        if event.startswith(SYSTEM_EVENTS) and (caller := sys._getframe().f_back):
            trace_one_instruction(caller)

    def trace_one_instruction(frame: FrameType) -> None:
        if frame.f_trace_opcodes:
            return
        was_tracing, usual = sys.gettrace() is not None, frame.f_trace

        def on_step(frame: FrameType, event: str, detail: Any) -> Any:
            frame.f_trace, frame.f_trace_opcodes = usual, False
            if not was_tracing:
                sys.settrace(None)
            if event == "exception" and _may_be_denial(detail[1]):
                # Python attaches the traceback only when the error is caught.
                note(detail[1].with_traceback(detail[2]))
            return usual(frame, event, detail) if usual and event != "opcode" else None

        frame.f_trace, frame.f_trace_opcodes = on_step, True
        if not was_tracing:
            sys.settrace(_ignore_calls)

    sys.addaudithook(on_audit)


def _ignore_calls(*_: object) -> None:
    return None
