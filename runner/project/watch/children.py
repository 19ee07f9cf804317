"""Notes how the processes that a test starts come to an end.

A test often sees only an exit status or missing output. The cause may be a signal from outside,
or a denial that the program has reported on a pipe which nobody prints.
"""

from __future__ import annotations

import functools
import os
import subprocess
from typing import Any

from ...common.errors import text

__claimcheck_hide__ = __tracebackhide__ = True

MOST_CHARACTERS = 2_000


class Children:
    def __init__(self) -> None:
        self.signals: set[int] = set()
        self.errors = ""
        self._watch_waiting()
        self._watch_subprocess()

    def take(self) -> dict[str, Any]:
        """The facts since the last call."""
        facts = {"subprocess_signals": [*self.signals], "captured_errors": self.errors}
        self.signals, self.errors = set(), ""
        return {name: found for name, found in facts.items() if found}

    def _note_status(self, status: object) -> None:
        if type(status) is int and os.WIFSIGNALED(status):
            self.signals.add(os.WTERMSIG(status))

    def _note_errors(self, printed: object) -> None:
        if isinstance(printed, bytes):
            printed = printed[-MOST_CHARACTERS:].decode(errors="replace")
        if isinstance(printed, str):
            self.errors = text(f"{self.errors}\n{printed}"[-MOST_CHARACTERS:])

    def _watch_waiting(self) -> None:
        """multiprocessing and asyncio wait in this way."""
        usual = os.waitpid

        def waitpid(pid: int, options: int, /) -> tuple[int, int]:
            ended, status = usual(pid, options)
            self._note_status(status)
            return ended, status

        os.waitpid = waitpid

    def _watch_subprocess(self) -> None:
        popen: Any = subprocess.Popen
        usual_handle, usual_communicate = popen._handle_exitstatus, popen.communicate

        @functools.wraps(usual_handle)
        def handle_status(process: Any, status: int, *more: Any, **options: Any) -> None:
            self._note_status(status)
            usual_handle(process, status, *more, **options)

        @functools.wraps(usual_communicate)
        def communicate(process: Any, *arguments: Any, **options: Any) -> Any:
            output, errors = usual_communicate(process, *arguments, **options)
            if process.returncode:
                self._note_errors(errors or output)
            return output, errors

        popen._handle_exitstatus, popen.communicate = handle_status, communicate
