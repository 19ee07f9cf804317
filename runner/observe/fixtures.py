"""Gives each script its fixtures, without what earlier scripts have done to them."""

from __future__ import annotations

import copy
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

EMPTY_FOLDERS = "tmp_path", "tmpdir"


class Fixtures:
    def __init__(self, make: Callable[[str], object]) -> None:
        self.make = make
        self.values: dict[str, Any] = {}
        # For each that is the path of a temporary file: what it held at first, or None if nothing.
        self.files: dict[Path, bytes | None] = {}

    def fresh(self, name: str) -> object:
        if name not in self.values:
            value = self.values[name] = self.make(name)
            if (path := _temporary(value)) and not path.is_dir():
                self.files[path] = path.read_bytes() if path.exists() else None
        value = self.values[name]
        if path := _temporary(value):
            self._restore(name, path)
            return value
        try:
            return value if hasattr(value, "assertEqual") else copy.deepcopy(value)
        except Exception:
            return value

    def _restore(self, name: str, path: Path) -> None:
        if name in EMPTY_FOLDERS:
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir(exist_ok=True)
        elif (contents := self.files.get(path)) is not None:
            path.write_bytes(contents)
        elif path in self.files:
            path.unlink(missing_ok=True)


def _temporary(value: object) -> Path | None:
    """None unless it is a path within this run's temporary folder."""
    folder = os.environ.get("TMPDIR")
    if folder and isinstance(value, os.PathLike) and Path(value).is_relative_to(folder):
        return Path(value)
    return None
