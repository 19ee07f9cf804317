"""What may have got in a test's way, other than the code itself."""

from __future__ import annotations

from .channel import Channel
from .errors import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_DENIALS = 20


class Hindrances:
    """Gathers the denials of the current test, and those met in the set-up that tests share."""

    def __init__(self, channel: Channel, name_of: Callable[[str], str | None]) -> None:
        self.name_of = name_of
        self.channel = channel
        # An error is described in full only later, when its traceback shows how far it got.
        self.errors: dict[str, BaseException] = {}
        self.of_set_up: list[dict[str, Any]] = []
        self.has_signalled = False

    def denied(self, error: BaseException) -> None:
        kind = f"{error.args[:1]}{getattr(error, 'filename', '')}"
        if kind in self.errors:
            self.errors[kind] = error
        elif len(self.errors) < MOST_DENIALS:
            self.errors[kind] = error
            self._alert("denied", describe(error, self.name_of))

    def signal_sent(self) -> None:
        if not self.has_signalled:
            self.has_signalled = True
            self._alert("signalling", None)

    def _alert(self, kind: str, detail: object) -> None:
        """Tells the supervisor at once, since the test may hang or die before it has a result."""
        try:
            # Any thread may come here, so it does not share the channel's queue.
            Channel(self.channel.descriptor).send(kind, detail)
        except OSError:
            return  # The test has closed the descriptor. That must not become an error in it.

    def keep_for_all_tests(self) -> None:
        """What has happened so far was shared set-up, so it may bear on any later test."""
        self.of_set_up += self._take_denials()
        del self.of_set_up[MOST_DENIALS:]

    def take(self, has_failed: bool) -> dict[str, Any]:
        """The facts for the test that has just ended."""
        facts = {
            "denials": self._take_denials(),
            "denials_in_set_up": self.of_set_up,
            "has_sent_a_signal": self.has_signalled,
        }
        self.has_signalled = False
        return {name: found for name, found in facts.items() if found}

    def _take_denials(self) -> list[dict[str, Any]]:
        errors, self.errors = self.errors, {}
        return [describe(error, self.name_of) for error in errors.values()]
