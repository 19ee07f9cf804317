"""Describes a collected test by what it is made of, so the supervisor can tell if it changed."""

from __future__ import annotations

import inspect
import re
import sys
from typing import TYPE_CHECKING, Any

from ..common.errors import text

if TYPE_CHECKING:
    import pytest

    from .imports import Files

ADDRESS = re.compile(r" at 0x[0-9a-f]+| id='\d+'")


def _definition(value: Any, files: Files) -> tuple[str, str] | None:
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


def _spelling(value: object, depth: int = 0) -> str:
    """Like repr, but without set order, and with the content of what it shows as an address."""
    if depth > 6:
        return "…"
    if type(value) in (list, tuple, set, frozenset):
        parts = [_spelling(part, depth + 1) for part in value]  # type: ignore[attr-defined]
        return f"{type(value).__name__}{parts if type(value) in (list, tuple) else sorted(parts)}"
    if type(value) is dict:
        return _spelling([*value.items()], depth)
    if inspect.isfunction(value):
        code = value.__code__
        constants = [it for it in code.co_consts if not inspect.iscode(it)]
        return _spelling([code.co_name, code.co_code, code.co_names, constants], depth + 1)
    if type(value).__repr__ is object.__repr__:
        return type(value).__name__ + _spelling(getattr(value, "__dict__", {}), depth + 1)
    return ADDRESS.sub("", text(value, repr))


def describe(item: pytest.Item, files: Files, in_full: bool) -> dict[str, Any]:
    facts: dict[str, Any] = {"id": text(item.nodeid), "file": files.relative(str(item.path)) or ""}
    function = getattr(item, "function", None) if in_full else None
    if function is not None:
        owner = getattr(item, "cls", None)
        classes = [_definition(kind, files) for kind in (owner.__mro__ if owner else ())]
        definitions = item._fixtureinfo.name2fixturedefs.values()  # type: ignore[attr-defined]
        fixtures = [_definition(it.func, files) for each in definitions for it in each]
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        facts["function"] = _definition(function, files)
        facts["classes"] = [it for it in classes if it]
        facts["fixtures"] = sorted({it for it in fixtures if it})
        facts["parameters"] = text(_spelling(sorted(parameters.items())).replace(files.top, ""))
    return facts
