"""Finds where in the project a function or a class is defined."""

from __future__ import annotations

import inspect
import sys
from typing import Any

from .imports import Files


def definition_of(value: Any, files: Files) -> tuple[str, str] | None:
    """Its file and its qualified name, unless it comes from outside the project."""
    value = getattr(value, "__func__", value)
    if isinstance(value, type):
        path = getattr(sys.modules.get(value.__module__), "__file__", None)
        name = value.__qualname__
    else:
        value = inspect.unwrap(getattr(getattr(value, "hypothesis", None), "inner_test", value))
        path = getattr(getattr(value, "__code__", None), "co_filename", None)
        name = getattr(value, "__qualname__", "")
    file = files.relative(path) if path else None
    return None if file is None else (file, name)
