"""Does once, before the forks, what every run would repeat and no mutant can change."""

from __future__ import annotations

import contextlib
import importlib
import re
import warnings
from typing import Any


def compiled_patterns() -> list[tuple[str, int]]:
    cache: dict[tuple[Any, ...], object] = getattr(re, "_cache", {})
    return [(key[1], int(key[2])) for key in [*cache] if key[0] is str and key[1].isascii()]


def warm_up(warm: dict[str, Any]) -> None:
    # Whatever warns is left for the run itself, where a warning may be an error.
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for module in warm["modules"]:
            with contextlib.suppress(Exception):
                importlib.import_module(module)
        for pattern, flags in warm["patterns"]:
            with contextlib.suppress(Exception):
                re.compile(pattern, flags)
