"""Carries the state of `random` across the runner's forks, if the project has seeded it.

Python seeds the generator anew in every fork. That is wanted for a test that depends on luck, but
would fail one that relies on a seed which was set on import.
"""

from __future__ import annotations

import os
import random
from types import MethodType
from typing import Any

is_seeded = False


def watch() -> None:
    generator: Any = vars(random)["_inst"]

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        global is_seeded
        is_seeded = a is not None
        self.seed(a, version)

    def setstate(self: random.Random, state: Any) -> None:
        global is_seeded
        is_seeded = True
        self.setstate(state)

    vars(random).update(seed=MethodType(seed, generator), setstate=MethodType(setstate, generator))


def fork() -> int:
    state = random.getstate() if is_seeded else None
    child = os.fork()
    if state and child == 0:
        random.setstate(state)
    return child
