"""Tells which of very many objects have changed, in a few milliseconds."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import is_
from typing import Any

from ..kinds import Kind

GROUP_SIZE = 200
# It stands after each object's references, so that none can move to the next object unseen.
END = (...,)


def references(value: Any) -> list[Any]:
    """The garbage collector leaves out a dictionary's keys, if all are strings."""
    if type(value) is dict:
        return [*value, *value.values()]
    if issubclass(type(value), dict):
        return [*dict.keys(value), *gc.get_referents(value)]
    return gc.get_referents(value)


def _are_the_same(now: list[Any], before: list[Any]) -> bool:
    return len(now) == len(before) and all(map(is_, now, before))


class _Group:
    """Objects that are compared all at once, with no Python run for each."""

    def __init__(self, objects: list[Any]) -> None:
        self.objects = objects
        # Dictionaries whose keys are all strings, which are quicker to compare by value.
        self.tables: list[Any] = []
        self.others: list[Any] = []
        self.views: list[Iterable[Any]] = []
        for value in objects:
            self.others += value, END
            if type(value) is dict and all(type(key) is str for key in value):
                self.tables.append(value)
            elif issubclass(type(value), dict):
                self.views += dict.keys(value), END
        self.of_each = [*map(references, objects)]
        self.of_all, self.keys = self._all_references(), self._keys()

    def _all_references(self) -> list[Any]:
        found = gc.get_referents(*self.others)
        found += chain.from_iterable(self.views)
        return found

    def _keys(self) -> list[Any]:
        return [*chain.from_iterable(self.tables)]

    def take_changed(self) -> list[Any]:
        of_all, keys = self._all_references(), self._keys()
        # A key that is no string shows among the references, so none of its code runs here.
        if _are_the_same(of_all, self.of_all) and keys == self.keys:
            return []
        of_each = [*map(references, self.objects)]
        compared = zip(self.objects, of_each, self.of_each)
        self.of_each, self.of_all, self.keys = of_each, of_all, keys
        return [value for value, now, before in compared if not _are_the_same(now, before)]


class Watched:
    """It keeps alive whatever the objects referred to, so no new object can pass for an old one."""

    def __init__(self) -> None:
        self.groups: list[_Group] = []
        # The objects with state in C, each with its kind and that state.
        self.readable: list[tuple[Any, Kind, list[Any] | None]] = []

    def add(self, objects: list[tuple[Any, Kind]]) -> None:
        values = [value for value, _ in objects]
        starts = range(0, len(values), GROUP_SIZE)
        self.groups += (_Group(values[start : start + GROUP_SIZE]) for start in starts)
        self.readable += ((it, kind, kind.read(it)) for it, kind in objects if kind.reader)

    def take_changed(self) -> Iterator[Any]:
        """Those that have changed since the last call."""
        for group in self.groups:
            yield from group.take_changed()
        for position, (value, kind, before) in enumerate(self.readable):
            if (now := kind.read(value)) != before:
                self.readable[position] = value, kind, now
                yield value
