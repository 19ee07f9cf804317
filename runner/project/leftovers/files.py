"""Describes how the folders that tests share have changed, whatever has written there."""

from __future__ import annotations

import os
import stat
import zlib
from collections.abc import Iterable, Iterator

MOST_FILES = 2_000
MOST_BYTES = 8 << 20
# pytest keeps each test's `tmp_path` there, but gives no other test its name.
PRIVATE = "pytest-of-"


class TooLargeError(Exception):
    pass


class SharedFolders:
    def __init__(self, home: str, temporary: str) -> None:
        self.roots, self.temporary = {home, temporary}, temporary
        # Each path's mode and checksum.
        self.contents: dict[str, tuple[int, int]] = {}

    def add_those_of_fixtures(self, written: Iterable[str]) -> None:
        """What a shared fixture has made with `tmp_path_factory` is not private."""
        for path in written:
            parts = os.path.relpath(path, self.temporary).split(os.sep)
            if parts[0].startswith(PRIVATE) and len(parts) > 2 and not parts[2].startswith("."):
                self.roots.add(os.path.join(self.temporary, *parts[:3]))

    def describe(self) -> list[object]:
        """What has changed since the last call."""
        before, self.contents, size = self.contents, {}, 0
        for path in (path for root in self.roots for path in _beneath(root)):
            about = os.lstat(path)
            size += about.st_size if stat.S_ISREG(about.st_mode) else 0
            if size > MOST_BYTES or len(self.contents) > MOST_FILES:
                raise TooLargeError("the shared folders hold too much to compare")
            self.contents[path] = about.st_mode, zlib.crc32(_content(path, about.st_mode))
        paths = sorted({path for path, _ in before.items() ^ self.contents.items()})
        return [(path, self.contents.get(path)) for path in paths]


def _beneath(path: str) -> Iterator[str]:
    if os.path.lexists(path):
        yield path
    if os.path.isdir(path) and not os.path.islink(path):
        for name in os.listdir(path):
            if not name.startswith(PRIVATE):
                yield from _beneath(os.path.join(path, name))


def _content(path: str, mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return os.fsencode(os.readlink(path))
    if not stat.S_ISREG(mode):
        return b""
    with open(path, "rb") as file:
        return file.read()
