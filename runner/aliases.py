"""Lets a test import the code under whatever module name its author had in mind."""

from __future__ import annotations

import sys

from . import missing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
else:
    ModuleType = type(sys)


def _load(name: str) -> ModuleType | None:
    try:
        __import__(name)
    except ImportError:
        return None
    return sys.modules[name]


def _alias(name: str, code: ModuleType, wanted: list[str], known: list[str]) -> ModuleType:
    """A module whose names are the code's. A real one that it hides shows through."""
    hidden = _load(name)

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
            setattr(home(attribute), attribute, value)

        def __delattr__(self, attribute: str) -> None:
            delattr(home(attribute), attribute)

        def __dir__(self) -> list[str]:
            return dir(code)

    return Alias(name)


def _register(name: str, module: ModuleType) -> None:
    sys.modules[name] = module
    parent_name, _, child = name.rpartition(".")
    if parent_name:
        parent = _load(parent_name)
        if parent is None:
            parent = ModuleType(parent_name)
            _register(parent_name, parent)
        ModuleType.__setattr__(parent, child, module)


def install(candidates: dict[str, list[str]], code: ModuleType, known: list[str]) -> bool:
    """Makes each candidate that lacks a name wanted of it stand for the code. True if any does."""
    installed = False
    for name, wanted in candidates.items():
        real = _load(name)
        if real is None or real is code or not all(hasattr(real, each) for each in wanted):
            _register(name, _alias(name, code, wanted, known))
            installed = True
    return installed
