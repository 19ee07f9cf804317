"""How to see what an object holds, without running any of the project's code."""

from __future__ import annotations

import struct
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from types import GetSetDescriptorType
from typing import Any

from .identity import identity

# Two of these that are equal can stand for each other.
VALUES = {int, float, complex, str, bytes, bool, type(None)}
POINTER = struct.calcsize("P")
# Their objects record the run itself, with its times, and lead to everything.
RUNNERS = ("_pytest", "pluggy", "_claimcheck", "unittest.runner", "unittest.result")
# Of those, these hold the project's own values, such as a test's parameters.
CARRIERS = {
    *("Mark", "MarkDecorator", "ParameterSet"),
    *("FixtureFunctionMarker", "FixtureFunctionDefinition", "_PytestWrapper"),
    *("ApproxScalar", "ApproxDecimal", "ApproxMapping", "ApproxSequenceLike", "ApproxNumpy"),
    *("RaisesContext", "RaisesExc", "RaisesGroup", "WarningsChecker"),
}


class Nature(Enum):
    # It is not looked into.
    SEALED = auto()
    # It refers to other objects, and always to the same ones.
    FIXED = auto()
    CHANGING = auto()
    # It may have state in C, which cannot be read.
    OPAQUE = auto()


# Is given the type that is written in C, and the object. Returns plain values, or other objects.
Reader = Callable[[Any, Any], list[Any]]


def _as_text(native: Any, value: Any) -> list[Any]:
    return [native.__repr__(value)]


def _as_bytes(_: Any, value: Any) -> list[Any]:
    view = memoryview(value)
    if "O" in view.format:
        raise TypeError("an array of objects holds only their addresses")
    return [view.format, str(view.shape), zlib.crc32(view if view.contiguous else view.tobytes())]


def _as_stream(native: Any, value: Any) -> list[Any]:
    return [] if native.closed.__get__(value) else [native.getvalue(value), native.tell(value)]


def _calling(*methods: str) -> Reader:
    return lambda native, value: [getattr(native, name)(value) for name in methods]


def _getting(*attributes: str) -> Reader:
    return lambda native, value: [vars(native)[name].__get__(value) for name in attributes]


def _named(names: str, nature: Nature, reader: Reader | None = None) -> dict[str, Any]:
    return dict.fromkeys(names.split(), (nature, reader))


# The types that are written in C, by name. The garbage collector can say what each refers to, and a
# reader gives whatever else there is. A type that is not here is opaque.
NATIVE: dict[str, tuple[Nature, Reader | None]] = {
    **_named("frame traceback _abc_data PyCapsule ufunc _ArrayFunctionDispatcher", Nature.SEALED),
    **_named("getset_descriptor member_descriptor _tuplegetter _lru_list_elem", Nature.SEALED),
    **_named("UCD", Nature.SEALED),
    **_named("tuple frozenset method slice mappingproxy staticmethod classmethod", Nature.FIXED),
    **_named("property partial itemgetter attrgetter methodcaller instancemethod", Nature.FIXED),
    **_named("dict_keys dict_values dict_items odict_keys odict_values odict_items", Nature.FIXED),
    **_named("type module GenericAlias UnionType Union TypeAliasType", Nature.FIXED),
    **_named("TypeVar TypeVarTuple ParamSpec ParamSpecArgs ParamSpecKwargs", Nature.FIXED),
    **_named("ContextVar code cython_function_or_method", Nature.FIXED),
    **_named("builtin_function_or_method method-wrapper", Nature.FIXED, _getting("__name__")),
    **_named("builtin_method", Nature.FIXED),
    **_named("method_descriptor wrapper_descriptor", Nature.FIXED, _getting("__qualname__")),
    **_named("classmethod_descriptor", Nature.FIXED, _getting("__qualname__")),
    **_named("int float complex str bytes range Decimal Match", Nature.FIXED, _as_text),
    **_named("date datetime time timedelta timezone ZoneInfo", Nature.FIXED, _as_text),
    **_named("Pattern", Nature.FIXED, _getting("pattern", "flags")),
    **_named("Struct", Nature.FIXED, _getting("format")),
    **_named("dtype", Nature.FIXED, _as_text),
    **_named("weakref ReferenceType", Nature.FIXED, _calling("__call__")),
    **_named("list dict set deque OrderedDict defaultdict SimpleNamespace", Nature.CHANGING),
    **_named("function cell BaseException _local _localdummy", Nature.CHANGING),
    **_named("_lru_cache_wrapper hamt hamt_bitmap_node hamt_array_node", Nature.CHANGING),
    **_named("bytearray array mmap ndarray", Nature.CHANGING, _as_bytes),
    **_named("StringIO BytesIO", Nature.CHANGING, _as_stream),
    **_named("Random", Nature.CHANGING, lambda native, it: [hash(native.getstate(it))]),
    **_named("count Context", Nature.CHANGING, _as_text),
    **_named("lock", Nature.CHANGING, _calling("locked")),
    **_named("RLock", Nature.CHANGING, _calling("_is_owned")),
}
# The names above mean nothing in a package that is not one of these.
KNOWN_PACKAGES = {"numpy", *getattr(sys, "stdlib_module_names", ())} | {
    *("array", "builtins", "collections", "datetime", "decimal", "functools", "itertools"),
    "mmap",
    *("operator", "re", "types", "unicodedata", "weakref", "zoneinfo"),
    *("_abc", "_collections", "_contextvars", "_io", "_random", "_struct", "_thread"),
}


@dataclass(frozen=True)
class Kind:
    """What all the objects of one type have in common."""

    nature: Nature
    native: type = object
    reader: Reader | None = None
    # Gives an object's `__dict__`, which holds the names of its attributes as well.
    attributes: GetSetDescriptorType | None = None

    def is_opaque(self, value: Any) -> bool:
        is_unreadable = self.nature is Nature.CHANGING and self.read(value) is None
        return self.nature is Nature.OPAQUE or is_unreadable

    def read(self, value: Any) -> list[Any] | None:
        """The state that `value` keeps in C. None if that cannot be had."""
        try:
            return self.reader(self.native, value) if self.reader else []
        except (ValueError, TypeError, BufferError, AttributeError):
            return None


class Kinds:
    """Works each type out once. A type is not hashed, which could run its metaclass's code."""

    def __init__(self) -> None:
        self.known: dict[int, tuple[type, Kind]] = {}

    def of(self, owner: type) -> Kind:
        if identity(owner) not in self.known:
            self.known[identity(owner)] = owner, _kind_of(owner)
        return self.known[identity(owner)][1]


def _kind_of(owner: type) -> Kind:
    lineage = about(owner, "__mro__")
    if module_of(owner).startswith(RUNNERS) and about(owner, "__name__") not in CARRIERS:
        return Kind(Nature.SEALED)
    found = (about(it, "__dict__").get("__dict__") for it in lineage)
    attributes = next((it for it in found if type(it) is GetSetDescriptorType), None)
    natives = [it for it in lineage if _has_fields_in_c(it)]
    if not natives:
        return Kind(Nature.CHANGING, attributes=attributes)
    # An exception or a numpy type may add fields of its own to a base that says enough.
    native = next((it for it in natives if it is BaseException or _is_dtype(it)), natives[0])
    is_known = module_of(native).partition(".")[0] in KNOWN_PACKAGES
    nature, reader = NATIVE.get(
        about(native, "__name__") if is_known else "", (Nature.OPAQUE, None)
    )
    # Any attribute would be set in the `__dict__` of these, which is watched by itself.
    if about(native, "__name__") in ("type", "module", "function"):
        return Kind(nature, native)
    return Kind(nature, native, reader, attributes)


def about(owner: type, fact: str) -> Any:
    """A class's own `__name__` or the like, whatever its metaclass would say."""
    return type.__dict__[fact].__get__(owner)


def module_of(owner: type) -> str:
    try:
        module = about(owner, "__module__")
    except AttributeError:
        return ""
    return module if type(module) is str else ""


def _is_dtype(owner: type) -> bool:
    return (module_of(owner), about(owner, "__name__")) == ("numpy", "dtype")


def _has_fields_in_c(owner: type) -> bool:
    """A class that is written in Python adds only slots, a `__dict__` and weak references."""
    base = about(owner, "__base__")
    if base is None or "__slots__" in about(owner, "__dict__"):
        return False
    is_dict_added = about(owner, "__dictoffset__") != 0 and about(base, "__dictoffset__") == 0
    is_weak_added = about(owner, "__weakrefoffset__") > 0 and about(base, "__weakrefoffset__") == 0
    # From 3.11, Python keeps the `__dict__` of most objects in front of them.
    is_dict_in_front = bool(about(owner, "__flags__") & 1 << 4)
    pointers = (is_dict_added and not is_dict_in_front) + is_weak_added
    grown = about(owner, "__basicsize__") - about(base, "__basicsize__")
    return bool(
        grown > pointers * POINTER or about(owner, "__itemsize__") > about(base, "__itemsize__")
    )
