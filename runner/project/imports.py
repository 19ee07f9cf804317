"""Loads a project's files: instrumented, and with stand-ins for missing names."""

from __future__ import annotations

import builtins
import functools
import os
import sys
from collections.abc import Callable, Collection
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from ..common.missing import stand_in
from .identity import is_module, namespace_of


class Files:
    """The project's copy, and every import from it."""

    def __init__(self, copy: str, cache: str) -> None:
        self.top = copy + os.sep
        self.cache = cache
        self.instrumented: dict[str, str] = {}
        self.compiled: dict[str, list[CodeType]] = {}
        self.before_loading: Callable[[], None] = lambda: None
        self.before_module: Callable[[str], None] = lambda _: None
        self.relative = functools.cache(self._relative)
        usual = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            file = self.relative(loader.path)
            if file is None:
                return usual(loader, name)
            self.before_loading()
            self.before_module(file)
            source = self.instrumented.get(file) or loader.get_data(loader.path)
            # An import hook, such as a type checker's, may rewrite what it loads.
            if type(loader).source_to_code is not SourceFileLoader.source_to_code:
                data = source.encode() if isinstance(source, str) else source
                return loader.source_to_code(data, loader.path)
            code = loader.source_to_code(source, loader.path)
            self.compiled.setdefault(file, []).append(code)
            return code

        SourceFileLoader.get_code = get_code  # type: ignore[assignment,method-assign]

    def _relative(self, path: str) -> str | None:
        """The name of a file in the copy, or None for any other."""
        if path.startswith(os.path.dirname(self.cache)) and not path.startswith(self.top):
            path = os.path.realpath(path)  # reached through the folder of import names
        path = os.path.normpath(path)
        return path[len(self.top) :] if path.startswith(self.top) else None

    def is_test(self, path: str) -> bool:
        return self.relative(path) in self.instrumented

    def loaded_modules(self) -> list[dict[str, str]]:
        found = []
        for name, module in list(sys.modules.items()):
            path = namespace_of(module).get("__file__") if is_module(module) else None
            if isinstance(path, str) and path.isprintable():
                found.append({"name": name, "file": self.relative(path) or path})
        return found

    def stand_in_for(self, new_names: Collection[str]) -> None:
        """Lets a test file import what only the change defines, so that its other tests run."""
        usual = builtins.__import__

        def importer(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            __tracebackhide__ = True
            if not self.is_test((globals and globals.get("__file__")) or ""):
                return usual(name, globals, locals, fromlist, level)
            try:
                module = usual(name, globals, locals, fromlist, level)
            except ModuleNotFoundError as error:
                absent = (error.name or "").rpartition(".")[2]
                if absent not in new_names or absent not in name.split("."):
                    raise
                if fromlist:
                    return _WithStandIns(None, fromlist)
                return _WithStandIns(sys.modules.get(name.partition(".")[0]), name.split("."))
            lacking = [it for it in fromlist or () if it in new_names and not hasattr(module, it)]
            return _WithStandIns(module, lacking) if lacking else module

        builtins.__import__ = importer


class _WithStandIns:
    __all__ = ()

    def __init__(self, module: object, names: Collection[str]) -> None:
        self.__module = module
        self.__names = names

    def __getattr__(self, name: str) -> object:
        if name in self.__names and not hasattr(self.__module, name):
            return stand_in(name)
        return getattr(self.__module, name)
