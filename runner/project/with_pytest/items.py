"""Describes a collected test by what it is made of, so the supervisor can tell if it changed."""

from __future__ import annotations

from typing import Any

from ...common.errors import text
from ...common.parameters import spell_parameters
from ..definitions import definition_of, describe_doctest
from ..imports import Files


def id_of(item: Any, files: Files) -> str:
    """A row may be named for a path in the copy, which the supervisor takes out of all it reads."""
    return text(item.nodeid.replace(files.top, ""))


def identify(item: Any, files: Files) -> dict[str, Any]:
    return {"id": id_of(item, files), "file": files.relative(str(item.path)) or ""}


def ingredients(item: Any, files: Files) -> dict[str, Any]:
    """Other plugins' items have nothing to show."""
    if doctest := getattr(item, "dtest", None):
        return describe_doctest(doctest)
    function = getattr(item, "function", None)
    if function is None:
        return {}
    owner = getattr(item, "cls", None)
    classes = [definition_of(kind, files) for kind in (owner.__mro__ if owner else ())]
    definitions = item._fixtureinfo.name2fixturedefs.values()
    fixtures = [definition_of(it.func, files) for each in definitions for it in each]
    return {
        "function": definition_of(function, files),
        "classes": [it for it in classes if it],
        "fixtures": sorted({it for it in fixtures if it}),
        "parameters": text(spell_parameters(item).replace(files.top, "")),
    }
