"""Finds where in the project a function, a class or a doctest is defined."""

from __future__ import annotations

import inspect
import sys
from typing import Any

from ..common.errors import text
from .imports import Files


def describe_doctest(doctest: Any) -> dict[str, Any]:
    """A doctest is made of its examples alone."""
    return {
        "parameters": text([(it.source, it.want, it.options) for it in doctest.examples]),
        "line": (doctest.lineno or 0) + 1,
    }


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
