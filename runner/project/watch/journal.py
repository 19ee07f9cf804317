"""How the processes that a test starts report: each appends JSON lines to one shared file.

They write as they go, because a server or a pool's worker is often killed rather than asked to end.
This module is imported by every Python subprocess, so it imports as little as it can.
"""

from __future__ import annotations

import os

# These are bound now, since they are called while a test may have mocked them.
from os import close, getpid
from os import open as open_descriptor

from ...common.channel import Channel, decode
from ...common.errors import describe
from .sensors import Listener, Sensors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType
    from typing import Any

# It holds "1" or "0", for whether to trace lines, then the journal's path and the copy's.
VARIABLE = "_CLAIMCHECK_JOURNAL"


class JournalWriter(Listener):
    def __init__(self, path: str, name_of: Callable[[str], str | None]) -> None:
        self.path = self.own_file = path
        self.name_of = name_of
        self.reported: set[object] = set()
        self._write("started", os.getppid())

    def line_ran(self, code: CodeType, line: int) -> None:
        self._write_once("line", (self.name_of(code.co_filename), line or 0))

    def signature_read(self, code: CodeType) -> None:
        self._write_once("signature", (self.name_of(code.co_filename), code.co_firstlineno))

    def code_read(self, code: CodeType) -> None:
        self._write_once("code", (self.name_of(code.co_filename), code.co_firstlineno))

    def source_read(self, path: str) -> None:
        self._write_once("source", path)

    def file_used(self, path: str, _: object) -> None:
        self._write_once("file", path)

    def folder_listed(self, path: str, _: object) -> None:
        self._write_once("folder", path)

    def file_written(self, path: str) -> None:
        self._write_once("wrote", path)

    def name_made_up(self, path: str) -> None:
        self._write("temporary", path)

    def signal_sent(self) -> None:
        self._write_once("signalling", None)

    def process_started(self) -> None:
        self._write("spawned", None)

    def denied(self, error: BaseException) -> None:
        if str(error) not in self.reported:
            self.reported.add(str(error))
            self._write("denial", describe(error, self.name_of))

    def _write_once(self, kind: str, detail: object) -> None:
        if (kind, detail) not in self.reported:
            self.reported.add((kind, detail))
            self._write(kind, detail)

    def _write(self, kind: str, detail: object) -> None:
        # The file is opened anew each time, since a daemon closes descriptors that it did not make.
        try:
            descriptor = open_descriptor(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            try:
                Channel(descriptor).send(kind, (getpid(), detail))
            finally:
                close(descriptor)
        except OSError:
            pass


class JournalReader:
    def __init__(self, path: str) -> None:
        self.path = path
        self.offset = 0

    def skip_to_end(self) -> None:
        """What is there so far belongs to earlier runs."""
        self.offset = os.path.getsize(self.path) if os.path.exists(self.path) else 0

    def new_entries(self) -> Iterator[tuple[str, int, Any]]:
        """Each entry's kind, the process that wrote it, and its detail."""
        try:
            with open(self.path, "rb") as file:
                file.seek(self.offset)
                lines = [line for line in file if line.endswith(b"\n")]
        except OSError:
            return
        self.offset += sum(map(len, lines))
        for line in lines:
            try:
                [(kind, (process, detail))] = decode(line.decode()).items()
            except Exception:
                continue  # A full disk has cut the line short.
            yield kind, process, detail


def report_from_subprocess() -> None:
    """Called as a new interpreter starts, if a test has started it."""
    traces_lines, journal, top = os.environ[VARIABLE].split(os.pathsep)
    names: dict[str, str | None] = {}

    def name_of(path: str) -> str | None:
        if not path.startswith(os.sep):
            return _name_in(top, path)
        if path not in names:
            names[path] = _name_in(top, path)
        return names[path]

    sensors = Sensors(name_of, JournalWriter(journal, name_of))
    os.register_at_fork(
        after_in_child=lambda: setattr(sensors, "listener", JournalWriter(journal, name_of))
    )
    if traces_lines == "1":
        sensors.watch_inspection()
        sensors.lines.restart()


def _name_in(top: str, path: str) -> str | None:
    # A module may be reached through a link in the folder of import names.
    if path.startswith(os.path.dirname(top)) and not path.startswith(top):
        path = os.path.realpath(path)
    path = os.path.abspath(path) if path[:1] != "<" else path
    return path[len(top) + 1 :] if path.startswith(top + os.sep) else None
