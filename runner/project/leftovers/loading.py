"""Describes all that importing the project and collecting its tests has made, a global at a time.

The supervisor compares the descriptions with a mutant and without, and so learns which globals the
mutant has had an effect on.
"""

from __future__ import annotations

from collections.abc import Collection
from types import CodeType, FunctionType
from typing import Any

from ...common.errors import text
from ..kinds import about
from .heap import Description, Heap, digest_of

# The functions that a framework calls by name. What they hand it is kept where no look goes.
HOOKS = ("pytest_", "load_tests")
# A global's labels lie in a range of their own, far above those of the looks.
LEAST_RANGE = 1 << 62


class Globals:
    def __init__(self, heap: Heap) -> None:
        self.heap = heap
        # Each global's position in the description, by the range of its labels.
        self.positions: dict[int, int] = {}
        # The type of an object that a global leads to, and that is not looked into.
        self.sealed: str | None = None

    def describe(self) -> list[dict[str, Any]]:
        """An object belongs to the first global that leads to it, and others only refer to it."""
        found = [
            {"module": text(module), "file": text(file), "name": text(name), "value": value}
            for module, namespace in self.heap.project_modules.items()
            if (file := self.heap.name_of(namespace["__file__"]))
            for name, value in namespace.items()
        ]
        roots = {_range_of(it): it.pop("value") for it in found}
        self.positions = {key: position for position, key in enumerate(roots)}
        for facts, description in zip(found, self.heap.describe_apart(roots)):
            facts["digest"] = digest_of(description.marks)
            facts["leads_to"] = self.mentioned_in(description)
            self.sealed = self.sealed or description.sealed
        return found

    def fixtures(self) -> list[str]:
        """The names of those that are fixtures. pytest reads these with no code naming them."""
        namespaces = self.heap.project_modules.values()
        return [text(name) for it in namespaces for name, value in it.items() if _is_fixture(value)]

    def mentioned_in(self, description: Description) -> list[int]:
        return [self.positions[it] for it in description.ranges if it in self.positions]


def _is_fixture(value: Any) -> bool:
    """Before pytest 8.4, a fixture was a function with a mark."""
    if type(value) is FunctionType:
        return "_pytestfixturefunction" in vars(value)
    return bool(about(type(value), "__name__") == "FixtureFunctionDefinition")


def _range_of(facts: dict[str, Any]) -> int:
    """It is the same in every fork, whichever other globals there are."""
    return LEAST_RANGE + hash((facts["module"], facts["name"])) % LEAST_RANGE


def names_in_hooks(codes: Collection[CodeType]) -> list[str]:
    """Those of the hooks among `codes`, and of the others that a hook may have called."""
    names = {code.co_name for code in codes if code.co_name.startswith(HOOKS)}
    known = 0
    while len(names) > known:
        known = len(names)
        for code in codes:
            is_nameless = code.co_name.startswith(("__", "<")) and code.co_name != "<module>"
            if is_nameless or code.co_name in names:
                names.update(code.co_names, [code.co_name])
    return sorted(map(text, names))
