"""Describes values as data. `Value` in src/sandbox/observing.rs has the forms."""

from __future__ import annotations

import builtins
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from .calls import Arguments, Origins

OPAQUE, FAILED = "opaque", "failed"
MOST_ITEMS, MOST_CHARACTERS, MOST_ATTRIBUTES = 40, 2000, 24
# For one value with all that is in it.
MOST_NODES = 400
DEEPEST, DEEPEST_OBJECT = 6, 2
CLOCK_FIELDS = "hour", "minute", "second", "microsecond"
# The standard library's values, by the attributes that make them again.
MADE_FROM = {
    ("datetime", "date"): ("year", "month", "day"),
    ("datetime", "time"): CLOCK_FIELDS,
    ("datetime", "datetime"): ("year", "month", "day", *CLOCK_FIELDS),
    ("datetime", "timedelta"): ("days", "seconds", "microseconds"),
    ("fractions", "Fraction"): ("numerator", "denominator"),
}
# Those that are made again from their text.
MADE_FROM_TEXT = {("decimal", "Decimal"), ("uuid", "UUID"), ("pathlib", "PurePosixPath")}


class Values:
    def __init__(self, home: Mapping[str, object], origins: Origins) -> None:
        """`home` holds the globals of the test file, by whose names things are called."""
        self.home, self.origins = home, origins
        # A path within these would mean nothing in another run.
        self.own_folders = [it for it in (os.getcwd(), os.environ.get("TMPDIR", "")) if it[1:]]
        self.names: dict[int, tuple[object, Any]] = {}
        self.fields: dict[type, list[str]] = {}
        self.nodes_left = 0

    def plain(self, value: object) -> Any:
        """Describes an object by the call that made it, and runs none of its code."""
        self.nodes_left = MOST_NODES
        return self._describe(value, DEEPEST, None)

    def arguments(self, given: Arguments) -> Any:
        """Each as `plain` has it. None if one of them is opaque."""
        self.nodes_left = MOST_NODES
        return self._arguments(given, DEEPEST)

    def in_full(self, value: object) -> Any:
        """Reads objects too, which may change them and uses up iterators."""
        self.nodes_left = MOST_NODES
        return self._describe(value, DEEPEST, DEEPEST_OBJECT)

    def _describe(self, value: Any, depth: int, objects: int | None) -> Any:
        """`objects` says how many levels of objects to read. With None, their origins are given."""
        kind = type(value)
        self.nodes_left -= 1
        if value is None:
            return "none"
        if kind is bool:
            return {"bool": value}
        if kind is int:
            return {"int": value} if abs(value) < 1 << 63 else OPAQUE
        if kind is float:
            return {"float": repr(value)}
        if kind is str:
            is_local = any(folder in value for folder in self.own_folders)
            return {"str": value} if _is_sendable(value) and not is_local else OPAQUE
        if kind is bytes:
            return {"bytes": [*value]} if len(value) <= MOST_CHARACTERS else OPAQUE
        if depth == 0 or self.nodes_left < 0:
            return OPAQUE

        def inner(item: object) -> Any:
            return self._describe(item, depth - 1, objects)

        if kind in (list, tuple, set, frozenset, dict):
            if len(value) > MOST_ITEMS:
                return self._object(value, depth, objects) if objects else OPAQUE
            if kind is dict:
                return {"dict": [[inner(key), inner(item)] for key, item in [*value.items()]]}
            items = [*map(inner, [*value])]
            return {kind.__name__: items if kind in (list, tuple) else sorted(items, key=repr)}
        if known := self._made(value) or self._named(value):
            return known
        if objects is None:
            return self._built(value, depth)
        return self._object(value, depth, objects) if objects else OPAQUE

    def _made(self, value: Any) -> Any:
        kind = type(value)
        key = kind.__module__, kind.__name__
        keywords = []
        if key in MADE_FROM_TEXT:
            positional = [self._describe(str(value), 0, 0)]
        elif key in MADE_FROM:
            positional = [self._describe(getattr(value, it), 0, 0) for it in MADE_FROM[key]]
            if (zone := getattr(value, "tzinfo", None)) is not None:
                keywords = [["tzinfo", self._named(zone) or OPAQUE]]
        else:
            return None
        name, arguments = self.name_of(kind), {"positional": positional, "keywords": keywords}
        return name and {"made": {"callee": name, "arguments": arguments}}

    def _built(self, value: object, depth: int) -> Any:
        try:
            callee, given = self.origins.of(value) or (None, None)
            name = given and self.name_of(callee)
            arguments = given and name and self._arguments(given, depth - 1)
        except Exception:
            # It may be half made, or of a class that answers nothing in the usual way.
            return OPAQUE
        return {"built": {"callee": name, "arguments": arguments}} if arguments else OPAQUE

    def _arguments(self, given: Arguments, depth: int) -> Any:
        if not all(name.isidentifier() for name in given.keywords):
            return None
        values = [*given.positional, *given.keywords.values()][: MOST_ITEMS + 1]
        described = [self._describe(it, depth, None) for it in values]
        if OPAQUE in described or len(values) > MOST_ITEMS:
            return None
        count = len(given.positional)
        keywords = [[*pair] for pair in zip(given.keywords, described[count:])]
        return {"positional": described[:count], "keywords": keywords}

    def _named(self, value: Any) -> Any:
        kind = type(value)
        if issubclass(kind, (type, FunctionType, BuiltinFunctionType, ModuleType)):
            name = self.name_of(value)
        elif "enum" in sys.modules and issubclass(kind, sys.modules["enum"].Enum):
            name = self.name_of(kind) if str(value._name_).isidentifier() else None
            name = name and name | {"path": f"{name['path']}.{value._name_}"}
        elif "datetime" in sys.modules and value is sys.modules["datetime"].timezone.utc:
            name = self.name_of(kind)
            name = name and name | {"path": f"{name['path']}.utc"}
        else:
            return None
        return name and {"named": name}

    def name_of(self, value: Any) -> Any:
        """How the test file can name a class, a function or a module, if it can."""
        if id(value) not in self.names:
            # The value is kept, so that nothing else gets its id.
            self.names[id(value)] = value, self._find_name(value)
        return self.names[id(value)][1]

    def _find_name(self, value: Any) -> Any:
        own = str(getattr(value, "__name__", ""))
        for name, it in [*self.home.items()]:
            if it is value and name.isidentifier() and not name.startswith("__"):
                return {"path": name}
        if not own.replace(".", "_").isidentifier():
            return None
        if vars(builtins).get(own) is value and own not in self.home:
            return {"path": own}
        if isinstance(value, ModuleType):
            package, _, last = own.rpartition(".")
            return {"path": last, "import": {"module": package or None}}
        for name, it in [*self.home.items()]:
            if type(it) is ModuleType and vars(it).get(own) is value and name.isidentifier():
                return {"path": f"{name}.{own}"}
        # The outermost package that offers it is the public one.
        parts = str(getattr(value, "__module__", "")).split(".")
        for module in itertools.accumulate(parts, "{}.{}".format):
            if getattr(sys.modules.get(module), "__dict__", {}).get(own) is value:
                return {"path": own, "import": {"module": module}}
        return None

    def _object(self, value: Any, depth: int, objects: int) -> Any:
        def read(reader: Callable[..., object], *arguments: object) -> Any:
            try:
                found = reader(value, *arguments)
            except Exception:
                return FAILED
            return self._describe(found, depth - 1, objects - 1)

        def read_items(reader: Callable[[Any], object]) -> Any:
            try:
                found = reader(value)
            except Exception:
                return FAILED
            return OPAQUE if found is None else self._describe(found, depth - 1, objects)

        kind: Any = type(value)
        views = []
        attributes = [[name, read(getattr, name)] for name in self._attributes(value)]
        if kind.__str__ is not object.__str__:
            views.append(["str", read(str)])
        if kind.__repr__ is not object.__repr__:
            views.append(["repr", read(repr)])
        if hasattr(kind, "__len__"):
            views.append(["len", read(len)])
        if isinstance(value, Mapping):
            views.append(["dict", read_items(_as_dict)])
        elif hasattr(kind, "__iter__") and (objects == DEEPEST_OBJECT or _is_reusable(value)):
            views.append(["list", read_items(_as_list)])
        return {"object": {"class": self.name_of(kind), "attributes": attributes, "views": views}}

    def _attributes(self, value: object) -> list[str]:
        """The public ones that hold data."""
        kind = type(value)
        if kind not in self.fields:
            public = [name for name in dir(kind) if not name.startswith(("_", "gi_"))]
            self.fields[kind] = [it for it in public if not callable(getattr(kind, it, None))]
        own = getattr(value, "__dict__", ())
        names = {*self.fields[kind], *(it for it in own if type(it) is str and it[:1] != "_")}
        return sorted(filter(str.isidentifier, names))[:MOST_ATTRIBUTES]


def _is_sendable(text: str) -> bool:
    """JSON cannot carry half of a surrogate pair."""
    is_whole = text.isascii() or text.encode(errors="replace").decode() == text
    return is_whole and len(text) <= MOST_CHARACTERS


def _is_reusable(value: object) -> bool:
    return not isinstance(value, Iterator)


def _as_list(value: Any) -> list[object] | None:
    items = [*itertools.islice(value, MOST_ITEMS + 1)]
    return items if len(items) <= MOST_ITEMS else None


def _as_dict(value: Any) -> dict[object, object] | None:
    return dict(value) if len(value) <= MOST_ITEMS else None
