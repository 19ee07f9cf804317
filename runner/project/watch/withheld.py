"""Notes the files and variables that the tests look for and do not find.

The sandbox leaves out ignored files and most of the environment. When a test fails, the supervisor
checks whether it left out one of these, and then names the option that would let it in.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

__claimcheck_hide__ = __tracebackhide__ = True

# The frames through which a lookup passes on its way to `os.environ[name]`.
LOOKUPS = {"get", "getenv", "__contains__", "__getitem__"}
# These libraries look up only what the project tells them to.
SETTINGS_READERS = {"decouple", "dj_database_url", "environ.environ", "starlette.config"}


class _Stat:
    """Stands in for `os.stat`. Like a built-in, it does not bind as a method."""

    def __init__(self, note: Callable[[object, FrameType], None]) -> None:
        self.note, self.__wrapped__ = note, os.stat
        self.__name__ = self.__qualname__ = "stat"
        self.__module__ = "os"

    def __call__(self, path: Any, **options: Any) -> os.stat_result:
        try:
            return self.__wrapped__(path, **options)
        except FileNotFoundError:
            self.note(path, sys._getframe(1))
            raise

    def __reduce__(self) -> str:
        return "stat"


def watch_missing_files(note: Callable[[object, FrameType], None]) -> None:
    """`os.path.exists` and its kin raise no audit event, but all of them call `os.stat`."""
    watched: Any = _Stat(note)
    for supporting in os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks:
        if os.stat in supporting:
            supporting.add(watched)
    os.stat = watched


def _passes_a_lookup_on(frame: FrameType) -> bool:
    return frame.f_code.co_name in LOOKUPS or frame.f_globals.get("__name__") in SETTINGS_READERS


def watch_missing_variables(
    name_of: Callable[[str], str | None], note: Callable[[str], None]
) -> None:
    """Only the project's own lookups count. Libraries ask for many variables that nobody needs."""
    environment: Any = type(os.environ)
    usual = environment.__getitem__

    def __getitem__(self: object, name: Any) -> Any:
        try:
            return usual(self, name)
        except KeyError:
            asker: FrameType | None = sys._getframe(1)
            while asker and _passes_a_lookup_on(asker):
                asker = asker.f_back
            if asker and isinstance(name, str) and name_of(asker.f_code.co_filename):
                note(name)
            raise

    environment.__getitem__ = __getitem__
