"""Finds the lasting state that each test changes.

A *root* is a value that outlives a test and has a name: a global of one of the project's modules,
or a fixture that tests share. A root's digest covers the objects that it leads to, up to the next
root. After a test, only the roots that its code names are digested again, so the cost follows what
the test uses rather than the size of the project.
"""

from __future__ import annotations

import gc
import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from .. import seeding
from ..identity import identity, is_module, namespace_of
from ..kinds import VALUES, Kinds, Nature
from .settings import chance_state, changed_settings, process_settings

NOT_FOLLOWED = (ModuleType, CodeType, FrameType, BuiltinFunctionType, logging.Logger)
# Their objects lead to everything, and change with every test. One Django model leads to all.
FRAMEWORK_MODULES = (
    "_pytest",
    "pluggy",
    "django.apps",
    "django.db",
    "django.template",
    "django.test",
    "django.urls",
)
# Their state cannot be read, and changes with use. A test that names one is taken to change it.
STATEFUL = {
    *("Connection", "Cursor", "socket", "HASH", "RandomState", "Generator"),
    *("generator", "cycle", "list_iterator", "range_iterator", "tuple_iterator"),
}
CACHE = "_lru_cache_wrapper"
# A larger table is digested only this far.
MOST_OBJECTS = 20_000
# The name under which a change to the whole process is reported, such as to the environment.
EVERYTHING = "*"

Namespace = dict[str, Any]
# A namespace's id, and a name in it.
Root = tuple[int, str]


@dataclass
class _Digest:
    content: int = 0
    cache_misses: int = 0
    # Those of the caches that may hold what the project's code has computed.
    own_cache_misses: int = 0
    is_opaque: bool = False
    # The ids of the other roots' values that it leads to.
    leads_to: set[int] = field(default_factory=set)


@dataclass
class Changes:
    """`writes` holds every name through which changed state can be reached.

    `caches` does the same for results of the project's code that have been kept for later.
    """

    writes: set[str] = field(default_factory=set)
    fills_a_cache: bool = False
    caches: set[str] = field(default_factory=set)


class State:
    def __init__(self, name_of: Callable[[str], str | None]) -> None:
        self.name_of = name_of
        self.kinds = Kinds()
        self.fixtures: Namespace = {}
        self.namespaces: dict[int, Namespace] = {identity(self.fixtures): self.fixtures}
        self.sizes: dict[int, int] = {}
        self.modules_seen = 0
        self.digests: dict[Root, _Digest] = {}
        self.by_name: dict[str, set[Root]] = defaultdict(set)
        self.by_value: dict[int, set[Root]] = defaultdict(set)
        self.referrers: dict[int, set[Root]] = defaultdict(set)
        self.process = process_settings()
        self.chance, self.is_seeded = chance_state(), seeding.is_seeded
        self._add_new_roots()

    def note_fixture(self, name: str, value: object) -> None:
        """A shared fixture has just been set up, and no test has touched its value yet."""
        self.fixtures[name] = value
        self.sizes[identity(self.fixtures)] = len(self.fixtures)
        self._index((identity(self.fixtures), name))
        self._refresh((identity(self.fixtures), name))

    def changes(self, names: Collection[str]) -> Changes:
        """What has changed since the last call, among the roots that `names` lead to."""
        changes = Changes()
        modules = len(self.namespaces)
        changed = set(self._add_new_roots())
        # A module that a test imports is there for the later ones.
        changes.fills_a_cache = len(self.namespaces) > modules
        changes.caches = {EVERYTHING} if changes.fills_a_cache else set()
        filled: set[Root] = set()
        pending = [root for name in names for root in self.by_name.get(name, ())]
        seen = set(pending)
        # Many modules import one value under one name, such as `settings`.
        fresh: dict[int, _Digest] = {}
        while pending:
            root = pending.pop()
            key, old = identity(self._value(root)), self.digests[root]
            new = fresh[key] = self._refresh(root, fresh.get(key))
            if new.content != old.content or new.is_opaque:
                changed.add(root)
            changes.fills_a_cache |= new.cache_misses != old.cache_misses
            if new.own_cache_misses != old.own_cache_misses:
                filled.add(root)
            further = {other for value in new.leads_to for other in self.by_value[value]} - seen
            seen |= further
            pending += further
        changes.writes = {name for _, name in self._with_referrers(changed)}
        changes.caches |= {name for _, name in self._with_referrers(filled)}

        process, chance = process_settings(), chance_state()
        for setting in changed_settings(self.process, process):
            changes.writes |= {EVERYTHING, f"the process's {setting}"}
        # Until something seeds it, one state of the generator is as good as another.
        self.is_seeded = self.is_seeded or any("seed" in it or it == "setstate" for it in names)
        if chance != self.chance and self.is_seeded:
            changes.writes.add("random")
        self.process, self.chance = process, chance
        return changes

    def _with_referrers(self, roots: set[Root]) -> set[Root]:
        pending = [*roots]
        while pending:
            value = self._value(pending.pop())
            if type(value) not in VALUES:
                further = (self.by_value[identity(value)] | self.referrers[identity(value)]) - roots
                roots |= further
                pending += further
        return roots

    def _value(self, root: Root) -> object:
        return self.namespaces[root[0]].get(root[1])

    def _add_new_roots(self) -> list[Root]:
        """Returns the names that were added to modules which were there already."""
        if len(sys.modules) != self.modules_seen:
            self.modules_seen = len(sys.modules)
            self.namespaces.update({identity(it): it for it in self._project_namespaces()})
        added: list[Root] = []
        assigned: list[Root] = []
        for key, namespace in self.namespaces.items():
            if len(namespace) != self.sizes.get(key):
                names = [name for name in [*namespace] if not str(name).startswith("__")]
                new = [(key, name) for name in names if (key, name) not in self.digests]
                added += new
                if key in self.sizes:
                    assigned += [it for it in new if not is_module(self._value(it))]
                self.sizes[key] = len(namespace)
        for root in added:
            self._index(root)
        for root in added:
            self._refresh(root)
        return assigned

    def _project_namespaces(self) -> Iterable[Namespace]:
        for module in [*sys.modules.values()]:
            if is_module(module):
                namespace = namespace_of(module)
                file = namespace.get("__file__")
                if isinstance(file, str) and self.name_of(file):
                    yield namespace

    def _index(self, root: Root) -> None:
        self.by_name[root[1]].add(root)
        if type(value := self._value(root)) not in VALUES:
            self.by_value[identity(value)].add(root)

    def _refresh(self, root: Root, known: _Digest | None = None) -> _Digest:
        self._index(root)
        digest = self.digests[root] = known or self._digest(self._value(root))
        for value in digest.leads_to:
            self.referrers[value].add(root)
        return digest

    def _digest(self, start: object) -> _Digest:
        """It runs none of the project's code. Within one process, an object's id stands for it."""
        digest = _Digest()
        marks: list[int] = []
        pending, seen = [start], set()
        while pending and len(marks) < MOST_OBJECTS:
            value = pending.pop()
            if type(value) in VALUES:
                marks.append(hash((value, value == -1) if type(value) is int else value))
                continue
            key = identity(value)
            marks.append(key)
            if key in seen or key in self.namespaces:
                continue
            seen.add(key)
            if value is not start and self.by_value.get(key):
                digest.leads_to.add(key)
            else:
                pending += self._parts(value, digest)
        digest.content = hash(tuple(marks))
        return digest

    def _parts(self, value: Any, digest: _Digest) -> Iterable[object]:
        kind = type(value)
        if kind is FunctionType:
            # A library's decorator may keep state for the function that it wraps.
            if not self.name_of(value.__code__.co_filename) and not self._wraps_ours(value):
                return ()
            defaults = *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
            return *defaults, *vars(value).values(), *(value.__closure__ or ())
        if issubclass(kind, type):
            return self._class_attributes(value)
        if issubclass(kind, NOT_FOLLOWED) or _is_of_the_framework(kind):
            return ()
        if kind.__name__ == CACHE:
            misses = value.cache_info().misses
            digest.cache_misses += misses
            if not self._is_of_a_library(vars(value).get("__wrapped__")):
                digest.own_cache_misses += misses
            return ()
        digest.is_opaque |= kind.__name__ in STATEFUL
        inside = self.kinds.of(kind)
        in_c = inside.read(value) if inside.nature is Nature.CHANGING else None
        return *gc.get_referents(value), *(in_c or ())

    def _wraps_ours(self, function: FunctionType) -> bool:
        wrapped = vars(function).get("__wrapped__")
        return type(wrapped) is FunctionType and (
            bool(self.name_of(wrapped.__code__.co_filename)) or "__wrapped__" in vars(wrapped)
        )

    def _is_of_a_library(self, function: object) -> bool:
        """One with a closure may be a decorator's, around a function of the project."""
        return (
            type(function) is FunctionType
            and not function.__closure__
            and not self.name_of(function.__code__.co_filename)
        )

    def _class_attributes(self, owner: type) -> Iterable[object]:
        attributes = type.__dict__["__dict__"].__get__(owner)
        module = attributes.get("__module__")
        home = sys.modules.get(module) if isinstance(module, str) else None
        if not is_module(home) or identity(namespace_of(home)) not in self.namespaces:
            return ()
        # Python and unittest keep notes of their own on a class.
        is_note = ("__", "_abc_impl", "_class_cleanups", "_classSetupFailed", "tearDown_exceptions")
        own = [value for name, value in attributes.items() if not str(name).startswith(is_note)]
        return *own, *type.__dict__["__bases__"].__get__(owner)


def _is_of_the_framework(kind: type) -> bool:
    return str(getattr(kind, "__module__", "")).startswith(FRAMEWORK_MODULES)
