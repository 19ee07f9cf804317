"""Describes how the objects that outlive a test have changed.

Every object that can be reached from a module gets a label. A description gives the contents of
each object that has changed or is new, in terms of plain values and labels. It holds no address,
so two forks of one process that have done the same things give the same description.

The project's objects are kept apart from the libraries', which are many more. Among those, a
function is taken to stay as it is, and an object that cannot be read counts only if it is named.
"""

from __future__ import annotations

import functools
import logging
import marshal
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from importlib.util import source_hash
from itertools import chain
from operator import is_
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..identity import identity, is_module, namespace_of
from ..kinds import RUNNERS, VALUES, Kind, Kinds, Nature, about, module_of
from ..watch.lines import nested_code
from .changes import Watched, references
from .sets import in_a_steady_order, with_sets_last

# These modules hold only what would be made again in the same way, or names that are never reused.
CACHING_MODULES = {"linecache", "re", "tempfile", "importlib.metadata"}
CACHE = type(functools.cache(len))
METHODS = BuiltinMethodType, MethodType
SEALED = Kind(Nature.SEALED)
# In a description, it stands before a label.
LABEL = ...
LABELS_IN_A_RANGE = 1 << 32

Namespace = dict[str, Any]


@dataclass
class Region:
    watched: Watched = field(default_factory=Watched)
    # The objects that have come to belong here, and have not been described yet.
    arrivals: list[Any] = field(default_factory=list)
    has_opaque_objects: bool = False


@dataclass
class Description:
    marks: list[Any] = field(default_factory=list)
    # The type of a new object whose state could not be read.
    unreadable: str | None = None
    # The type of an object that is not looked into: the framework's, or a module's namespace.
    sealed: str | None = None
    # The ranges of the labels that it mentions, other than as the globals of a project's module.
    ranges: set[int] = field(default_factory=set)


def digest_of(marks: object) -> str:
    return source_hash(marshal.dumps(marks, 2)).hex()  # type: ignore[arg-type]


class Heap:
    def __init__(self, name_of: Callable[[str], str | None], roots: list[Any]) -> None:
        """`roots` belong to the project, besides its modules."""
        self.name_of = name_of
        self.project, self.libraries = Region(arrivals=roots), Region()
        self.labels: dict[int, int] = {
            identity(it): 0 for it in (sys.modules, sys.path_importer_cache)
        }
        self.labelled: list[Any] = []
        self.next_label = 0
        self.kinds = Kinds()
        self.modules: dict[str, ModuleType] = {}
        self.project_modules: dict[str, Namespace] = {}
        self.project_namespaces: set[int] = set()
        self.library_namespaces: set[int] = set()
        # The namespaces of the libraries that have been imported since they were last looked at.
        self.new_libraries: list[Namespace] = []

    def skip(self) -> None:
        """Takes whatever has changed for the way things were from the start."""
        self._look(self.project, None)
        self._look(self.libraries, None)

    def skip_in_the_project(self) -> None:
        self._look(self.project, None)

    def skip_in_the_libraries(self) -> None:
        self._look(self.libraries, None)

    def describe_the_libraries(self) -> Description:
        """Until the project has had a look, they take in any of its objects that they lead to."""
        description = Description()
        self._look(self.libraries, description)
        return description

    def describe_apart(self, roots: dict[int, Any]) -> list[Description]:
        """The project's first look. It describes the value of each global on its own, with labels
        from the range that is its key, so that a difference in one shifts no label of another."""
        usual_label, firsts = self.next_label, set()
        for key, value in roots.items():
            is_new = type(value) not in VALUES and identity(value) not in self.labels
            if is_new and not self._is_of_a_library(value):
                self.next_label = key * LABELS_IN_A_RANGE
                self._label(value)
                firsts.add(key)
        descriptions = [Description() for _ in roots]
        to_watch = [(it, self._kind(it)) for it in self.project_modules.values()]
        for (key, value), description in zip(roots.items(), descriptions):
            self.next_label = key * LABELS_IN_A_RANGE + 1
            starts = [(value,), value] if key in firsts else [(value,)]
            to_watch += self._walk(self.project, [], starts, description)
        self.project.watched.add(to_watch)
        arrivals = self.project.arrivals
        arrivals[:] = [it for it in arrivals if identity(it) not in self.project_namespaces]
        self.next_label = usual_label
        return descriptions

    def describe(self) -> Description:
        """What has changed since the last look."""
        description = Description()
        self._look(self.project, description)
        self._look(self.libraries, description)
        return description

    def opaque_object_behind(self, names: Collection[str], fixtures: Namespace) -> str | None:
        """The type of one that code which uses `names` can get at."""
        reached = chain(self._of_the_project(names, fixtures), self._of_the_libraries(names))
        return next((_name(type(it)) for it in reached if self._kind(it).is_opaque(it)), None)

    def _of_the_project(self, names: Collection[str], fixtures: Namespace) -> Iterator[Any]:
        """All that the globals and fixtures so named lead to."""
        namespaces = [fixtures, *self.project_modules.values()]
        queue = [value for it in namespaces for name, value in it.items() if name in names]
        seen = {*map(identity, namespaces)}
        for value in queue if self.project.has_opaque_objects else ():
            if type(value) in VALUES or identity(value) in seen or self._is_of_a_library(value):
                continue
            seen.add(identity(value))
            yield value
            if self._kind(value).nature is not Nature.SEALED:
                queue += references(value)

    def _of_the_libraries(self, names: Collection[str]) -> Iterator[Any]:
        """What may be named as `module.name`, or whose method may, but for the standard streams."""
        modules = (it for it in self.modules.items() if it[0].rpartition(".")[2] in names)
        for module, namespace in _namespaces(modules):
            if module != "sys" and module not in self.project_modules:
                for value in (namespace[name] for name in names if name in namespace):
                    yield value.__self__ if type(value) in METHODS else value

    def _look(self, region: Region, description: Description | None) -> None:
        # Each look starts a range of its own, so a look that is skipped shifts no later label.
        self.next_label += LABELS_IN_A_RANGE - self.next_label % LABELS_IN_A_RANGE
        changed_modules = self._sort_modules()
        if description:
            description.marks += changed_modules
        if region is self.libraries:
            # A new library's opaque objects are like those of the old ones: no test has named them.
            new_libraries, self.new_libraries = self.new_libraries, []
            unreadable = description.unreadable if description else None
            region.watched.add(self._walk(region, [], new_libraries, description))
            if description:
                description.unreadable = unreadable
        arrivals, region.arrivals = region.arrivals, []
        changed = [*region.watched.take_changed()]
        region.watched.add(self._walk(region, changed, arrivals, description))

    def _walk(
        self, region: Region, changed: list[Any], roots: list[Any], description: Description | None
    ) -> list[tuple[Any, Kind]]:
        """Goes through `changed`, and every new object that they or `roots` lead to. Returns those
        of the new ones that may change."""
        labels, is_project = self.labels, region is self.project
        marks = description.marks if description else []
        queue = [*changed, *roots]
        for root in roots:
            self._label(root)
        to_watch = []
        for position, owner in with_sets_last(queue):
            kind = self._kind(owner)
            parts = self._parts(owner, kind, description)
            region.has_opaque_objects |= is_project and kind.is_opaque(owner)
            # Nothing sets an attribute on a library's functions, and they are half of the heap.
            is_worth_it = kind.native is not FunctionType or is_project or self._is_ours(owner)
            if kind.nature is Nature.CHANGING and position >= len(changed) and is_worth_it:
                to_watch.append((owner, kind))
            marks += LABEL, labels[identity(owner)], len(parts)
            is_mentioned = description and identity(owner) not in self.project_namespaces
            ranges = description.ranges if description and is_mentioned else set()
            for part in parts:
                if type(part) in VALUES:
                    marks.append(part)
                    continue
                if identity(part) not in labels:
                    self._label(part)
                    is_foreign = is_project and self._is_of_a_library(part)
                    (self.libraries.arrivals if is_foreign else queue).append(part)
                marks += LABEL, (label := labels[identity(part)])
                ranges.add(label // LABELS_IN_A_RANGE)
        return to_watch

    def _is_ours(self, function: FunctionType) -> bool:
        return identity(function.__globals__) in self.project_namespaces

    def _parts(self, value: Any, kind: Kind, description: Description | None) -> list[Any]:
        if kind.nature is Nature.SEALED:
            if description and module_of(type(value)).startswith(RUNNERS):
                description.sealed = _name(type(value))
            return []
        if kind.native is CodeType:
            return self._parts_of_code(value) if description else []
        # Asking for the `__dict__` can make it, so that comes before the references.
        parts = [kind.attributes.__get__(value)] if kind.attributes else []
        if kind.native is set or kind.native is frozenset:
            parts += in_a_steady_order(references(value), self.labels)
        else:
            parts += references(value)
        if description:
            state = None if kind.nature is Nature.OPAQUE else kind.read(value)
            if state is None:
                description.unreadable = _name(type(value))
            parts += self._globals_read_unseen(value, parts, description)
            parts += type(value), *(state or ())
            if kind.native is type:
                parts.append(_name(value))
        return parts

    def _globals_read_unseen(
        self, value: Any, parts: list[Any], description: Description
    ) -> list[Any]:
        """The record sees a global being read through its module, or by the code of a file."""
        if type(value) is not FunctionType:
            holds_one = not self.project_namespaces.isdisjoint(map(identity, parts))
            if holds_one and not is_module(value):
                description.sealed = "module's namespace"
            return []
        if not self._is_ours(value) or value.__code__.co_filename.endswith(".py"):
            return []
        codes = value.__code__, *nested_code(value.__code__)
        return [value.__globals__.get(name) for code in codes for name in code.co_names]

    def _parts_of_code(self, code: CodeType) -> list[Any]:
        """The project's own code differs by the mutant itself, which is nothing left behind.
        Lambdas are the exception, since their place does not tell them apart."""
        is_of_a_module = code.co_filename.endswith(".py") and self.name_of(code.co_filename)
        if is_of_a_module and code.co_name != "<lambda>":
            return [code.co_filename, code.co_firstlineno, code.co_name]
        return [marshal.dumps(code, 2)]

    def _label(self, value: Any) -> None:
        if identity(value) not in self.labels:
            self.labels[identity(value)] = self.next_label
            self.next_label += 1
            self.labelled.append(value)

    def _kind(self, value: Any) -> Kind:
        owner = type(value)
        if (owner is FunctionType or owner is CACHE) and _is_of_no_consequence(value):
            return SEALED
        return self.kinds.of(owner)

    def _is_of_a_library(self, value: Any) -> bool:
        owner = type(value)
        if issubclass(owner, type):
            return module_of(value) not in self.project_modules
        # One logger leads to all the others, and to their streams.
        return identity(value) in self.library_namespaces or issubclass(owner, logging.Logger)

    def _sort_modules(self) -> list[str]:
        """Gives each new module to its region, and returns the names that have come or gone."""
        now, before = dict(sys.modules), self.modules
        if len(now) == len(before) and all(map(is_, now.values(), before.values())):
            return []
        self.modules = now
        changed = sorted(it for it in {*now, *before} if now.get(it) is not before.get(it))
        for name, namespace in _namespaces((name, now.get(name)) for name in changed):
            file = namespace.get("__file__")
            if identity(namespace) in self.labels:
                continue
            self._label(namespace)
            if type(file) is str and self.name_of(file):
                self.project_modules[name] = namespace
                self.project_namespaces.add(identity(namespace))
                self.project.arrivals.append(namespace)
            else:
                self.library_namespaces.add(identity(namespace))
                if not name.startswith(RUNNERS) and name not in CACHING_MODULES:
                    self.new_libraries.append(namespace)
        return changed


def _namespaces(modules: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Namespace]]:
    return ((name, namespace_of(module)) for name, module in modules if is_module(module))


def _is_of_no_consequence(value: Any) -> bool:
    """One of the runner's own functions, or a cache of the standard library's. Those hold only
    what depends on nothing but the arguments."""
    if type(value) is FunctionType:
        return str(value.__globals__.get("__name__")).startswith(RUNNERS)
    if type(value) is CACHE and type(function := vars(value).get("__wrapped__")) is FunctionType:
        file = function.__code__.co_filename
        is_standard = file.startswith(os.path.dirname(os.__file__)) and "-packages/" not in file
        return is_standard or _is_of_no_consequence(function)
    return False


def _name(owner: type) -> str:
    return f"{module_of(owner)}.{about(owner, '__qualname__')}"
