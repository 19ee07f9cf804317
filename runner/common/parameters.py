"""Writes a test's parameters the same way in every process, so that its row can be found again."""

from __future__ import annotations

import inspect
import re

from .errors import text

ADDRESS = re.compile(r" at 0x[0-9a-f]+| id='\d+'")
DEEPEST = 6


def spell_parameters(item: object) -> str:
    """For one of pytest's items."""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    return _spell(sorted(parameters.items()))


def _spell(value: object, depth: int = 0) -> str:
    """Like repr, but without set order, and with the content of what it shows as an address."""
    if depth > DEEPEST:
        return "…"
    if type(value) in (list, tuple, set, frozenset):
        parts = [_spell(part, depth + 1) for part in value]  # type: ignore[attr-defined]
        return f"{type(value).__name__}{parts if type(value) in (list, tuple) else sorted(parts)}"
    if type(value) is dict:
        return _spell([*value.items()], depth)
    if inspect.isfunction(value):
        code = value.__code__
        constants = [it for it in code.co_consts if not inspect.iscode(it)]
        return _spell([code.co_name, code.co_code, code.co_names, constants], depth + 1)
    if type(value).__repr__ is object.__repr__:
        return type(value).__name__ + _spell(getattr(value, "__dict__", {}), depth + 1)
    return ADDRESS.sub("", text(value, repr))
