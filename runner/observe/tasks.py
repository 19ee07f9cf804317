"""Begins the supervisor's `Task`, for a snippet or a project."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..common.results import Results
from .scripts import Scripts
from .visits import Visits


def begin(task: dict[str, Any], results: Results, name_of: Callable[[str], str | None]) -> None:
    """It is done as the tests run. `name_of` names the user's files, and gives None for others."""
    if task["kind"] == "follow":
        Visits(task, results, name_of).start()
    else:
        # A test that the supervisor has added calls this, with its globals and its fixtures.
        results.checks.run_scripts = Scripts(task, results.channel, name_of).run_all  # type: ignore[attr-defined]
