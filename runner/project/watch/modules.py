"""Notes which globals of the project's modules are read from outside those modules.

The names in a test's code do not show that: a library may be told a name in a string, or go
through all that a module has. So each module gets a class that reports its attributes as they are
read. Code that `eval` or a doctest compiles is reported too, since it may be given any globals.
"""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from ..identity import identity, is_module, namespace_of
from .lines import nested_code

__claimcheck_hide__ = __tracebackhide__ = True

# In place of a file, it stands for every module.
ANY_FILE = "*"
WORD = re.compile(r"\w+")


def watch(name_of: Callable[[str], str | None], note: Callable[[str, str], None]) -> bool:
    """`note` is given a file and a name. Returns False if a module has a class of its own."""
    files: dict[int, str] = {}

    def __getattribute__(module: ModuleType, name: str) -> Any:
        if name == "__class__":
            return ModuleType
        note(files.get(identity(module), ANY_FILE), name)
        return ModuleType.__getattribute__(module, name)

    def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and type(code := arguments[0]) is CodeType and _is_of_no_module(code):
            for part in code, *nested_code(code):
                for name in part.co_names:
                    note(ANY_FILE, name)

    attributes = {"__getattribute__": __getattribute__, "__module__": "builtins", "__slots__": ()}
    watched = type("module", (ModuleType,), attributes)
    are_all_plain = True
    for module in [*filter(is_module, sys.modules.values())]:
        path = namespace_of(module).get("__file__")
        if type(path) is str and (file := name_of(path)):
            files[identity(module)] = file
            if type(module) is ModuleType:
                module.__class__ = watched
            are_all_plain &= type(module) is watched
    sys.addaudithook(on_audit)
    return are_all_plain


@functools.cache
def words_in_strings(code: CodeType) -> frozenset[str]:
    """A library may look one up in its caller's frame, as pandas does for `query("a > @LIMIT")`."""
    strings = (it for it in code.co_consts if type(it) is str)
    return frozenset(word for it in strings for word in WORD.findall(it))


def _is_of_no_module(code: CodeType) -> bool:
    return not code.co_filename.endswith(".py") and not code.co_filename.startswith("<frozen")
