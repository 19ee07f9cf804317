"""Reports the calls of the code's public functions, however the tests have come to make them."""

from __future__ import annotations

from collections import Counter
from types import CodeType, FrameType
from typing import Any

from .calls import Definition, arguments_of, definitions
from .values import Values

COROUTINE = 0x80
MOST_OF_A_FUNCTION, MOST_OF_A_TEST = 3, 60


class Uses:
    def __init__(self) -> None:
        # For each file.
        self.definitions: dict[str, dict[CodeType, Definition]] = {}
        self.times_seen: Counter[CodeType] = Counter()
        self.reported = 0

    def begin_test(self) -> None:
        self.times_seen.clear()
        self.reported = 0

    def describe(self, frame: FrameType, values: Values) -> dict[str, Any] | None:
        """The supervisor's `Use`, without its test and its lines. `frame` has just begun."""
        code = frame.f_code
        is_public = code.co_name[0].isalpha() or code.co_name in ("__init__", "__call__")
        if not is_public or self.reported >= MOST_OF_A_TEST:
            return None
        self.times_seen[code] += 1
        if self.times_seen[code] > MOST_OF_A_FUNCTION:
            return None
        if code.co_filename not in self.definitions:
            self.definitions[code.co_filename] = definitions(frame.f_globals)
        definition = self.definitions[code.co_filename].get(code)
        found = definition and _describe(definition, frame, values)
        self.reported += found is not None
        return found and found | {"is_async": bool(code.co_flags & COROUTINE)}


def _describe(definition: Definition, frame: FrameType, values: Values) -> dict[str, Any] | None:
    function, owner, member = definition
    code, variables = frame.f_code, frame.f_locals
    if owner is None:
        receiver, skipped = member, 0
    elif type(member) is staticmethod:
        receiver, skipped = owner, 0
    elif code.co_argcount:
        receiver, skipped = variables.get(code.co_varnames[0]), 1
    else:
        return None
    if code.co_name == "__init__":
        return {"receiver": values.plain(receiver), "attribute": None, "arguments": None}
    arguments = values.arguments(arguments_of(function, variables, skipped))
    return arguments and {
        "receiver": values.plain(receiver),
        "attribute": code.co_name if owner and code.co_name != "__call__" else None,
        "arguments": None if type(member) is property else arguments,
    }
