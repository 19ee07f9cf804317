"""Lets a test import the code under whatever module name its author had in mind."""

from __future__ import annotations

import sys

from ..common import missing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any
else:
    ModuleType = type(sys)

IMPORT_MACHINERY = ("importlib", "_frozen_importlib")
PATCHERS = ("unittest.mock", "pkgutil", "_pytest.monkeypatch")


def _load(name: str) -> ModuleType | None:
    try:
        __import__(name)
    except ImportError:
        return None
    return sys.modules[name]


def _alias(
    name: str, hidden: ModuleType | None, code: ModuleType, wanted: list[str], known: list[str]
) -> ModuleType:
    """A module whose names are the code's. A real one that it hides shows through."""

    def home(attribute: str) -> ModuleType:
        return hidden if hidden and attribute not in wanted and hasattr(hidden, attribute) else code

    class Alias(ModuleType):
        @property
        def __dict__(self) -> dict[str, object]:  # type: ignore[override]
            # Patchers look here to learn whether to restore a name or to delete it.
            return vars(code)

        def __getattr__(self, attribute: str) -> object:
            source = home(attribute)
            if attribute == "__all__" and not hasattr(source, attribute):
                return [public for public in vars(source) if not public.startswith("_")]
            if attribute in known and attribute not in vars(code) and missing.is_being_imported():
                return missing.stand_in(attribute)
            return getattr(source, attribute)

        def __setattr__(self, attribute: str, value: object) -> None:
            # What the import system sets on a package is the alias's own.
            if attribute.startswith("__") or type(value).__qualname__ == Alias.__qualname__:
                super().__setattr__(attribute, value)
            else:
                setattr(home(attribute), attribute, value)

        def __delattr__(self, attribute: str) -> None:
            delattr(home(attribute), attribute)

        def __dir__(self) -> list[str]:
            return dir(code)

    alias = Alias(name)
    alias.__path__ = getattr(hidden, "__path__", [])
    return alias


def _register(name: str, module: ModuleType) -> None:
    sys.modules[name] = module
    parent_name, _, child = name.rpartition(".")
    if parent_name:
        parent = _load(parent_name)
        if parent is None:
            parent = ModuleType(parent_name)
            _register(parent_name, parent)
        ModuleType.__setattr__(parent, child, module)


class Aliases:
    """Also an import hook, for modules that a test names only in the strings that it patches."""

    def __init__(
        self, candidates: dict[str, list[str]], code: ModuleType, known: list[str]
    ) -> None:
        self.candidates, self.code, self.known = candidates, code, known
        self.installed: list[str] = []

    def install(self, hide_real_modules: bool) -> None:
        """Makes each candidate that lacks a name wanted of it stand for the code."""
        for name, wanted in self.candidates.items():
            if name in self.installed:
                continue
            real = _load(name)
            is_lacking = real is self.code or not all(hasattr(real, each) for each in wanted)
            if real is None or (hide_real_modules and is_lacking):
                _register(name, _alias(name, real, self.code, wanted, self.known))
                self.installed.append(name)

    def find_spec(self, name: str, *_: object) -> object:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(IMPORT_MACHINERY):
            importer, frame = frame, frame.f_back
        is_by_test = (
            frame.f_globals.get("__name__") == "__main__"
            and importer.f_code.co_name == "import_module"
        )
        is_wanted = is_by_test or frame.f_globals.get("__name__") in PATCHERS
        is_child = name.rpartition(".")[0] in ("", *self.installed)
        if not is_wanted or not is_child or ("." in name and name.rpartition(".")[2] in self.known):
            return None
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: Any) -> ModuleType:
        self.installed.append(spec.name)
        return _alias(spec.name, None, self.code, [], self.known)

    def exec_module(self, _: ModuleType) -> None:
        pass
