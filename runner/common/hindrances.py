"""What may have got in a test's way, other than the code itself."""

from __future__ import annotations

from .errors import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_DENIALS = 20


class Hindrances:
    """Gathers the denials of the current test, and those met in the set-up that tests share."""

    def __init__(self, name_of: Callable[[str], str | None]) -> None:
        self.name_of = name_of
        # An error is described only later, when its traceback shows how far it got.
        self.errors: dict[str, BaseException] = {}
        self.of_set_up: list[dict[str, Any]] = []

    def note_denial(self, error: BaseException) -> None:
        if len(self.errors) < MOST_DENIALS:
            self.errors[f"{error.args[:1]}{getattr(error, 'filename', '')}"] = error

    def keep_for_all_tests(self) -> None:
        """What has happened so far was shared set-up, so it may bear on any later test."""
        self.of_set_up += self._take_denials()
        del self.of_set_up[MOST_DENIALS:]

    def take(self, has_failed: bool) -> dict[str, Any]:
        """The facts for the test that has just ended."""
        facts = {"denials": self._take_denials(), "denials_in_set_up": self.of_set_up}
        return {name: found for name, found in facts.items() if found}

    def _take_denials(self) -> list[dict[str, Any]]:
        errors, self.errors = self.errors, {}
        return [describe(error, self.name_of) for error in errors.values()]
