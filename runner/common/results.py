"""Keeps each test's result and reports it."""

from __future__ import annotations

from .errors import describe, is_skip, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .channel import Channel
    from .checks import Checks
    from .hindrances import Hindrances


class Results:
    """Tests nest when one calls another, and an assertion counts for the innermost."""

    def __init__(self, channel: Channel, checks: Checks, hindrances: Hindrances) -> None:
        self.channel = channel
        self.checks = checks
        self.hindrances = hindrances
        self.running: list[dict[str, Any]] = []
        self.unreported: dict[str, dict[str, Any]] = {}
        self.seen: set[str] = set()
        self.has_failure = False

    def begin(self, test: str) -> None:
        self._credit_assertions()
        test = text(test)
        if not self.running:
            # Sent at once, so that a hang or a crash is laid on the right test.
            self.channel.send("started", test)
        self.seen.add(test)
        blank = {"id": test, "assertions": 0, "failed_assertions": 0}
        self.running.append(self.unreported.setdefault(test, blank))

    def describe(self, error: BaseException) -> dict[str, Any]:
        facts = describe(error, self.hindrances.name_of)
        head = facts["chain"][0]
        if values := self.checks.values_behind(error):
            head["message"] = f"{head['message']} ({values})" if head["message"] else values
        return facts

    def fail(self, error: BaseException) -> None:
        self.fail_with(self.describe(error))

    def fail_with(self, described: dict[str, Any]) -> None:
        """A test's first failure stands."""
        self.has_failure = True
        self.running[-1].setdefault("error", described)

    def skip(self, reason: object) -> None:
        self.running[-1]["skipped"] = text(reason)

    def note(self, **facts: object) -> None:
        self.running[-1].update(facts)

    def end(self) -> None:
        self._credit_assertions()
        result = self.running.pop()
        if hindrances := self.hindrances.take(has_failed="error" in result):
            result["hindrances"] = hindrances
        if not self.running:
            for result in self.unreported.values():
                self.channel.queue("ended", result)
            self.unreported.clear()

    def settle(self, error: BaseException) -> None:
        """Records an exception that left a test: a skip, or else a failure."""
        if is_skip(error):
            self.skip(error)
        else:
            self.fail(error)

    def _credit_assertions(self) -> None:
        if self.running:
            self.running[-1]["assertions"] += self.checks.counted
            self.running[-1]["failed_assertions"] += self.checks.failed
        self.checks.counted = self.checks.failed = 0
