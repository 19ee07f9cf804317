"""Notices that the code under test sends a signal, so that it is not taken for one from outside."""

from __future__ import annotations

import _signal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__claimcheck_hide__ = __tracebackhide__ = True

SIGNALLING = {"os.kill", "os.killpg", "signal.pthread_kill"}


def audit_raise_signal() -> None:
    """Makes `raise_signal` raise an audit event, as the other ways to send a signal do."""
    usual = _signal.raise_signal

    def raise_signal(number: int, /) -> None:
        sys.audit("signal.pthread_kill", 0, number)
        usual(number)

    for module in _signal, sys.modules.get("signal", _signal):
        vars(module)["raise_signal"] = raise_signal


def watch_for_signals(note: Callable[[], None]) -> None:
    def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
        # Signal 0 only asks whether a process exists.
        if event in SIGNALLING and arguments[1]:
            note()

    audit_raise_signal()
    sys.addaudithook(on_audit)
