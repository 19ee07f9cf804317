"""Finds the `while` loops that a slow test is in, which tells an endless loop from a slow path."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Iterator
from types import FrameType

from .sensors import is_ours

MOST_LOOPS = 50
SENSOR_PACKAGES = (".watch", ".common")


def while_loops(frame: FrameType | None) -> list[tuple[str, int]]:
    """The file and line of each `while` that the running test is inside."""
    found: list[tuple[str, int]] = []
    while frame and is_ours(frame):
        frame = frame.f_back
    while frame:
        if not is_ours(frame):
            found += _loops_around(frame)
        # The timer may have struck in a library that one of the runner's own sensors had called.
        elif not frame.f_globals["__package__"].endswith(SENSOR_PACKAGES):
            break
        frame = frame.f_back
    return found[:MOST_LOOPS]


def _loops_around(frame: FrameType) -> Iterator[tuple[str, int]]:
    """Reads upwards from the current line. Each line that is indented less opens a block."""
    file, line = frame.f_code.co_filename, frame.f_lineno or 0
    source, indent = linecache.getlines(file, frame.f_globals), sys.maxsize
    if not source and file.startswith("<frozen"):
        source = linecache.getlines(frame.f_globals.get("__file__", ""))
    for number in range(min(line, len(source)), frame.f_code.co_firstlineno, -1):
        text = source[number - 1].lstrip()
        if text and len(source[number - 1]) - len(text) < indent:
            indent = len(source[number - 1]) - len(text)
            if text.startswith("while"):
                yield file, number
