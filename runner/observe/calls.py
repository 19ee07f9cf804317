"""Works out the call that began a frame, or that would make an object again."""

from __future__ import annotations

import functools
import io
import re
from collections.abc import Iterator, Mapping
from types import CodeType, FrameType, FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

TAKES_ARGS, TAKES_KWARGS = 0x4, 0x8
MOST_OBJECTS = 20_000
MISSING = object()


class Arguments(NamedTuple):
    positional: list[object]
    keywords: dict[str, object]


class Definition(NamedTuple):
    """A function as its module offers it."""

    function: FunctionType
    # The class that it is in, if any.
    owner: type | None
    # What the module or the class holds under its name: itself, a property, a decorator's wrapper.
    member: object


def arguments_of(function: FunctionType, values: Mapping[str, Any], skipped: int) -> Arguments:
    """As a person would pass them: optional ones by name, and only if they are not the default.

    `values` are by parameter. The first `skipped` parameters are left out.
    """
    code = function.__code__
    names, count = code.co_varnames, code.co_argcount
    defaults = dict(zip(reversed(names[:count]), reversed(function.__defaults__ or ())))
    defaults |= function.__kwdefaults__ or {}
    named = count + code.co_kwonlyargcount
    others = iter(names[named:])
    more = values.get(next(others), ()) if code.co_flags & TAKES_ARGS else ()
    more_keywords = values.get(next(others), {}) if code.co_flags & TAKES_KWARGS else {}

    found = Arguments([], {})
    for position, name in [*enumerate(names[:named])][skipped:]:
        default = defaults.get(name, MISSING)
        value = values.get(name, default)
        has_no_choice = more or position < code.co_posonlyargcount
        if position < count and (default is MISSING or has_no_choice):
            found.positional.append(value)
        elif value is MISSING or not _is_same(value, default):
            found.keywords[name] = value
    found.positional.extend(more)
    found.keywords.update(more_keywords)
    return found


def _is_same(value: object, default: object) -> bool:
    is_simple = type(value) is type(default) and type(value) in (int, float, str, bytes)
    return value is default or (is_simple and value == default)


def definitions(space: Mapping[str, object]) -> dict[CodeType, Definition]:
    """The functions and methods of the module whose globals are `space`."""
    members: list[tuple[type | None, object]] = [(None, it) for it in [*space.values()]]
    for _, kind in [*members]:
        if issubclass(type(kind), type) and kind.__module__ == space.get("__name__"):
            members += [(kind, it) for it in vars(kind).values()]  # type: ignore[misc]
    return {
        function.__code__: Definition(function, owner, member)
        for owner, member in members
        for function in _unwrapped(member)
    }


def _unwrapped(member: Any) -> Iterator[FunctionType]:
    """The function that the source shows, beneath any decorators."""
    if type(member) is property:
        member = member.fget
    elif type(member) in (staticmethod, classmethod):
        member = member.__func__
    for _ in range(5):
        if type(member) is not FunctionType:
            return
        if "__wrapped__" not in vars(member):
            yield member
            return
        member = vars(member)["__wrapped__"]


def _constructor(kind: type) -> FunctionType | None:
    own = next(vars(it)["__init__"] for it in kind.__mro__ if "__init__" in vars(it))
    return next(_unwrapped(own), None)


class Origins:
    """Remembers how objects were made, so that a script can make them too."""

    def __init__(self) -> None:
        # The object is kept, so that nothing else gets its id.
        self.known: dict[int, tuple[object, Arguments]] = {}

    def note(self, frame: FrameType) -> None:
        """`frame` is that of an `__init__` which has just begun."""
        code, values = frame.f_code, frame.f_locals
        made = values.get(code.co_varnames[0]) if code.co_argcount else None
        constructor = _constructor(type(made))
        if constructor and constructor.__code__ is code and len(self.known) < MOST_OBJECTS:
            self.known.setdefault(id(made), (made, arguments_of(constructor, values, 1)))

    def of(self, value: Any) -> tuple[object, Arguments] | None:
        """What to call, and with what. It is only a guess: the object may have changed since."""
        kind = type(value)
        # A copy of `monkeypatch` or of a mock would never be undone.
        if str(kind.__module__).startswith(("_pytest", "unittest")):
            return None
        if id(value) in self.known:
            return kind, self.known[id(value)][1]
        if kind is functools.partial:
            return kind, Arguments([value.func, *value.args], value.keywords)
        if kind is re.Pattern and value.flags == re.UNICODE:
            return re.compile, Arguments([value.pattern], {})
        if kind in (io.StringIO, io.BytesIO) and not value.closed:
            return kind, Arguments([value.getvalue()] if value.getvalue() else [], {})
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return kind, Arguments([*value], {})
        if constructor := _constructor(kind):
            # It was made as the tests were imported. Most classes keep what they were given.
            takes_more = constructor.__code__.co_flags & (TAKES_ARGS | TAKES_KWARGS)
            return None if takes_more else (kind, arguments_of(constructor, _fields(value), 1))
        is_stateless = kind is not object and not any(
            "__new__" in vars(it) for it in kind.__mro__[:-1]
        )
        return (kind, Arguments([], {})) if is_stateless else None


def _fields(value: object) -> dict[str, object]:
    """Its own attributes, by their names without any leading underscore."""
    found: dict[str, object] = {}
    try:
        for kind in type(value).__mro__:
            slots = [it for it in vars(kind).values() if type(it) is MemberDescriptorType]
            found |= {it.__name__: it.__get__(value) for it in slots if it.__name__[:2] != "__"}
        found |= object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        pass
    return {str(name).lstrip("_"): it for name, it in found.items()}
