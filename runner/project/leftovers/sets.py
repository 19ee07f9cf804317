"""Puts the members of a set in an order that is the same in every fork.

Most objects are hashed by their address, so the order of a set that holds them is luck. The order
of any other set follows from what was put in it, and a test may depend on that, so it is kept.
"""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Iterator
from typing import Any

from ..identity import identity
from ..kinds import VALUES, about


def with_sets_last(queue: list[Any]) -> Iterator[tuple[int, Any]]:
    """Enumerates `queue`, which may grow meanwhile. A set waits until nothing else is left, since
    by then its members are likely to have been met in some other way, and so to have labels."""
    position, waiting = 0, deque[int]()
    while position < len(queue) or waiting:
        if position == len(queue):
            yield waiting[0], queue[waiting.popleft()]
            continue
        if type(queue[position]) is set or type(queue[position]) is frozenset:
            waiting.append(position)
        else:
            yield position, queue[position]
        position += 1


def in_a_steady_order(members: list[Any], labels: dict[int, int]) -> list[Any]:
    """Members that nothing tells apart stay as they are, which can only make two runs differ."""

    def rank(member: Any) -> tuple[int, str]:
        if type(member) is weakref.ref and identity(member) not in labels:
            member = member()
        if type(member) in VALUES:
            return -1, repr(member)
        owner = member if issubclass(type(member), type) else type(member)
        return labels.get(identity(member), -1), about(owner, "__qualname__")

    return sorted(members, key=rank) if any(map(_is_hashed_by_address, members)) else members


def _is_hashed_by_address(member: Any) -> bool:
    if type(member) is weakref.ref:
        member = member()
    lineage = about(type(member), "__mro__")
    return next(it for it in lineage if "__hash__" in about(it, "__dict__")) is object
