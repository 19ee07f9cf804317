"""Asks about an object without setting off its own code, or the runner's hooks."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

# A quicker `id`, which would raise an audit event.
# It is made from the object's address alone, whatever its class says about hashing.
identity: Callable[[object], int] = object.__hash__


def is_module(value: object) -> bool:
    return issubclass(type(value), ModuleType)


def namespace_of(module: object) -> dict[str, Any]:
    """Not `vars`, which would make a lazy module load."""
    namespace: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return namespace
