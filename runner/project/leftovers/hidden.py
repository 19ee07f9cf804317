"""Finds the calls by which code may have changed state in C, where no object leads to it."""

from __future__ import annotations

import abc
import codecs
import dis
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

from ..identity import identity, is_module, namespace_of
from ..kinds import about

Namespace = dict[str, Any]

# These add to a registry that cannot be read. The standard library's other settings are probed.
REGISTRARS = (
    *(codecs.register, codecs.register_error, abc.ABCMeta.register),
    *(os.register_at_fork, sys.addaudithook),
)
# Its settings are probed too.
PROBED_PACKAGES = {"numpy"}


def compiled_packages() -> set[str]:
    """The packages with an extension module, other than the standard library."""
    standard = os.path.dirname(os.__file__)
    return {
        name.partition(".")[0]
        for name, module in [*sys.modules.items()]
        if is_module(module)
        and type(file := namespace_of(module).get("__file__")) is str
        and file.endswith(tuple(EXTENSION_SUFFIXES))
        and ("-packages/" in file or not file.startswith(standard))
    } - PROBED_PACKAGES


def hidden_call(
    codes: Iterable[CodeType], project: Iterable[Namespace], packages: Collection[str]
) -> str | None:
    """The name of a registrar, or of a function of `packages`, that one of `codes` may call."""
    globals_of = {str(namespace.get("__file__")): namespace for namespace in project}
    for code in codes:
        for name, value in _named_values(code, globals_of.get(code.co_filename, {})):
            is_hidden = any(value is it for it in REGISTRARS) or _is_of(packages, value)
            if is_hidden and _is_used(name, code):
                return name
    return None


def _named_values(code: CodeType, namespace: Namespace) -> Iterator[tuple[str, Any]]:
    """What its names stand for: as globals, as modules, and as attributes of those."""
    names = {*code.co_names}
    found = [(name, it[name]) for it in (namespace, sys.modules) for name in names if name in it]
    seen = set()
    for name, value in found:
        yield name, value
        if identity(value) not in seen:
            seen.add(identity(value))
            found += ((key, it[key]) for it in _attributes(value) for key in names if key in it)


def _attributes(value: Any) -> list[Any]:
    """The mappings in which a module or a class keeps them. None of its own code runs."""
    if is_module(value):
        return [namespace_of(value)]
    if issubclass(type(value), type):
        owners = *about(value, "__mro__"), *about(type(value), "__mro__")
        return [about(owner, "__dict__") for owner in owners]
    return []


def _is_of(packages: Collection[str], value: Any) -> bool:
    if type(value) is staticmethod or type(value) is classmethod:
        value = value.__func__
    is_function = type(value) is FunctionType or type(value) is BuiltinFunctionType
    if not is_function and "cython_function" not in about(type(value), "__name__"):
        return False
    return str(value.__module__).partition(".")[0] in packages


def _is_used(name: str, code: CodeType) -> bool:
    """A module also names whatever it imports for its functions to call later."""
    if code.co_name != "<module>":
        return True
    return any(
        it.argval == name and it.opcode in dis.hasname and it.opname.startswith("LOAD_")
        for it in dis.get_instructions(code)
    )
