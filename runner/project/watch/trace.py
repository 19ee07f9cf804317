"""What some stretch of a run has used: a test, a shared fixture, or the loading."""

from __future__ import annotations

import os
from types import CodeType


class Trace:
    def __init__(self) -> None:
        self.lines: set[tuple[str, int]] = set()
        self.code: dict[int, CodeType] = {}
        self.files: set[str] = set()
        self.folders: set[str] = set()
        self.written: set[str] = set()
        # The files and folders to which `tempfile` has given a random name.
        self.temporaries: set[str] = set()
        # The first line of each function whose defaults, or whose code, has been read as data.
        self.signatures_read: set[tuple[str, int]] = set()
        self.code_read: set[tuple[str, int]] = set()
        self.sources_read: set[str] = set()
        # The file and name of each global that was read from outside its module.
        self.globals_read: set[tuple[str, str]] = set()
        self.spawns = 0
        # The processes that have reported, with the parent of each.
        self.reporters: dict[int, int] = {}

    def add(self, other: Trace) -> None:
        self.lines |= other.lines
        self.code |= other.code
        self.files |= other.files
        self.folders |= other.folders
        self.written |= other.written
        self.temporaries |= other.temporaries
        self.signatures_read |= other.signatures_read
        self.code_read |= other.code_read
        self.sources_read |= other.sources_read
        self.globals_read |= other.globals_read
        self.spawns += other.spawns
        self.reporters |= other.reporters

    def silent_processes(self) -> int:
        """How many have not reported. A shell's children do not speak for the shell."""
        parents = {os.getpid(), *self.reporters}
        reports = sum(parent in parents for parent in self.reporters.values())
        return max(self.spawns - reports, 0)

    def processes(self) -> str:
        """One of the supervisor's `Processes`."""
        if self.silent_processes():
            return "untraced"
        return "traced" if self.reporters else "none"

    def names(self) -> set[str]:
        """The globals and attributes that its functions name, as words or in strings."""
        names: set[str] = set()
        for code in self.code.values():
            names.update(code.co_names, [code.co_name])
            names.update(it for it in code.co_consts if type(it) is str and it.isidentifier())
        return names
