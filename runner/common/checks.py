"""What instrumented tests call as `__claimcheck__`: it counts assertions and notes their values."""

from __future__ import annotations

import _operator
import builtins
import sys

from .errors import steps, text
from .missing import Missing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Each operator, with the words for its being false.
OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "==": (_operator.eq, "!="),
    "!=": (_operator.ne, "=="),
    "<": (_operator.lt, "is not <"),
    "<=": (_operator.le, "is not <="),
    ">": (_operator.gt, "is not >"),
    ">=": (_operator.ge, "is not >="),
    "is": (_operator.is_, "is not"),
    "is not": (_operator.is_not, "is"),
    "in": (lambda item, whole: item in whole, "not in"),
    "not in": (lambda item, whole: item not in whole, "in"),
}
WIDTH = 120


def _show(value: object) -> str:
    return _window(text(value, repr), 0)


def _window(whole: str, start: int) -> str:
    before, after = "…" * (start > 0), "…" * (start + WIDTH < len(whole))
    return before + whole[start : start + WIDTH] + after


def _show_pair(left: object, words: str, right: object) -> str:
    """Long values are shown from just before the place where they differ."""
    first, second = text(left, repr), text(right, repr)
    split = next((at for at, (a, b) in enumerate(zip(first, second)) if a != b), 0)
    start = split - WIDTH // 4 if split > WIDTH * 3 // 4 else 0
    return f"{_window(first, start)} {words} {_window(second, start)}"


class Checks:
    def __init__(self, is_users: Callable[[str], bool]) -> None:
        self.is_users = is_users
        self.counted = 0
        self.failed = 0
        self.values: list[str] = []
        self.last_failure = 0, ""
        builtins.__claimcheck__ = self  # type: ignore[attr-defined]

    def count(self) -> None:
        self.counted += 1
        self.values = []

    def take_count(self) -> int:
        counted, self.counted = self.counted, 0
        return counted

    def compare(self, left: Any, operator: str, right: Any, *rest: Any) -> bool:
        apply, words = OPERATORS[operator]
        if apply(left, right):
            return self.compare(right, *rest) if rest else True
        self.values.append(_show_pair(left, words, right))
        return False

    def truth(self, value: object, wanted: bool) -> bool:
        if (True if value else False) is wanted:  # noqa: SIM210 (tests patch built-ins)
            return True
        self.values.append(f"got {_show(value)}")
        return False

    def predicate(self, function: Callable[..., object]) -> Callable[..., bool]:
        def call(*arguments: object, **keywords: object) -> bool:
            if self.truth(function(*arguments, **keywords), True):
                return True
            if arguments:
                self.values[-1] += f" for ({', '.join(map(_show, arguments[:4]))})"
            return False

        return call

    def fails(self) -> bool:
        """Notes that an `assert` is about to fail. Its message stays as the user wrote it."""
        self.failed += 1
        self.last_failure = id(sys._getframe(1)), "; ".join(self.values[:3])
        return False

    def values_behind(self, error: BaseException) -> str:
        frame, values = self.last_failure
        raised_in = [id(step.tb_frame) for step in steps(error)][-1:]
        return values if isinstance(error, AssertionError) and raised_in == [frame] else ""

    def unbind_missing(self) -> None:
        """After an import: a name that only the fix defines is then simply not there."""
        namespace = sys._getframe(1).f_globals
        for name in [name for name, value in namespace.items() if type(value) is Missing]:
            del namespace[name]

    def helper(self, function: Any) -> Any:
        """Counts a call of an assertion helper, unless the user wrote it: its own checks count."""
        code = getattr(function, "__code__", None)
        if not isinstance(function, type) and (code is None or self.is_users(code.co_filename)):
            return function

        def call(*arguments: object, **keywords: object) -> object:
            self.counted += 1
            try:
                return function(*arguments, **keywords)
            except AssertionError:
                self.failed += 1
                raise

        return call
