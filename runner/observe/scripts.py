"""Runs short scripts among a test file's globals, and reports what each comes to."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from time import monotonic
from types import CodeType, FrameType
from typing import Any

from ..common.channel import Channel
from ..common.errors import is_deliberate, steps, text
from .calls import Origins
from .fixtures import Fixtures
from .values import Values

SCRIPT_FILE = "<script>"
CPU_SECONDS, WALL_SECONDS = 0.05, 1.0
# Once the slow scripts of a batch have taken this long, the rest are not run.
MOST_SLOW_SECONDS = 3.0
# A loop in C code never lets Python raise, so after this much the process ends.
FATAL_CPU_SECONDS = 0.5
# What gives another answer on another day, or for another user.
SURROUNDINGS = {"now", "utcnow", "today", "time", "time_ns", "localtime", "gmtime", "getcwd"}
SURROUNDINGS |= {"strftime", "ctime", "asctime"}
# A library that reads one of them within this many calls most likely hands it on, as
# `timezone.now()` does. Deeper down it serves the library's own ends, such as the time in a log.
MOST_LIBRARY_CALLS = 3


class _TooSlow(BaseException):
    pass


class _Arguments(list[str]):
    """Stands for `sys.argv`, which depends on how the tests were started."""

    was_read = False

    def __getitem__(self, at: Any) -> Any:
        self.was_read |= at != 0
        return super().__getitem__(at)

    def __iter__(self) -> Iterator[str]:
        self.was_read = True
        return super().__iter__()

    def __len__(self) -> int:
        self.was_read = True
        return super().__len__()


class Scripts:
    def __init__(
        self, task: dict[str, Any], channel: Channel, name_of: Callable[[str], str | None]
    ) -> None:
        self.task, self.channel, self.name_of = task, channel, name_of
        self.has_read_surroundings = self.has_seeded = False
        self.arguments = [*sys.argv]

    def run_all(self, home: dict[str, Any], fixture: Callable[[str], object]) -> None:
        values, fixtures = Values(home, Origins()), Fixtures(fixture)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        for number in signal.SIGVTALRM, signal.SIGALRM:
            signal.signal(number, _interrupt)
        slow_seconds = 0.0
        for script in self.task["scripts"]:
            signal.setitimer(signal.ITIMER_PROF, 0)
            seen = {"ending": "unknown"}
            if slow_seconds < MOST_SLOW_SECONDS:
                started = monotonic()
                seen = self._try(script, home, fixtures, values)
                slow_seconds += max(0.0, monotonic() - started - CPU_SECONDS)
            # At once, so that a script that ends the process is known by its place.
            self.channel.send("observed", {"script": seen})
        signal.setitimer(signal.ITIMER_PROF, 0)

    def _try(
        self, script: dict[str, Any], home: dict[str, Any], fixtures: Fixtures, values: Values
    ) -> Any:
        seen = {"ending": "set_up_failed"}
        with contextlib.suppress(BaseException):
            given = {name: fixtures.fresh(name) for name in script["fixtures"]}
            seen = {"ending": "unknown"}
            seen = self._run_in_time(script, home | given, values)
        return seen

    def _run_in_time(self, script: dict[str, Any], space: dict[str, Any], values: Values) -> Any:
        streams, printed = (sys.stdout, sys.stderr), io.StringIO()
        self.has_read_surroundings = self.has_seeded = False
        sys.argv = arguments = _Arguments(self.arguments)
        signal.setitimer(signal.ITIMER_PROF, FATAL_CPU_SECONDS)
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS, CPU_SECONDS)
            signal.setitimer(signal.ITIMER_REAL, WALL_SECONDS, WALL_SECONDS)
            sys.stdout, sys.stderr = printed, io.StringIO()
            if self.task["watches_surroundings"]:
                sys.setprofile(self._on_call)
            seen = self._run(script, space, values)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            sys.setprofile(None)
            sys.stdout, sys.stderr = streams
        self.has_read_surroundings |= arguments.was_read
        return seen | {
            "printed": text(printed.getvalue()),
            "reads_surroundings": self.has_read_surroundings,
        }

    def _run(self, script: dict[str, Any], space: dict[str, Any], values: Values) -> Any:
        warned: list[dict[str, Any]] = []
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.showwarning = lambda message, *_: warned.append(self._warning(message, values))
            try:
                for statement in script["set_up"]:
                    exec(_compiled(statement, "exec"), space)
            except Exception:
                return {"ending": "set_up_failed"}
            warned.clear()
            mode = "eval" if script["is_expression"] else "exec"
            subject = _compiled(script["subject"], mode)
            try:
                result = eval(subject, space)
            except (_TooSlow, MemoryError):
                raise
            except BaseException as error:
                return {"ending": {"raised": self._error(error, values)}}
            first_warnings = warned[:4]
            returned = values.in_full(result)
            # Reading an iterator would use it up, and the result may be one of the variables.
            names = [it for it in script["variables"] if space.get(it, result) is not result]
            variables = [[name, values.in_full(space[name])] for name in names]
        ending = {"returned": returned}
        return {"ending": ending, "variables": variables, "warnings": first_warnings}

    def _warning(self, message: object, values: Values) -> dict[str, Any]:
        """A warning names its caller's place, so the frames must say who has issued it."""
        issuer: FrameType | None = sys._getframe(2)
        while issuer and str(issuer.f_globals.get("__name__")).endswith("warnings"):
            issuer = issuer.f_back
        file = self.name_of(issuer.f_code.co_filename) if issuer else None
        return _complaint(message, values) | {"raised_in": file}

    def _error(self, error: BaseException, values: Values) -> Any:
        *_, last = steps(error)
        file = self.name_of(last.tb_frame.f_code.co_filename)
        raised_in = file if is_deliberate(error, last) else None
        # Only the code's own errors are ever asserted on.
        fields = {"object": values.in_full(error)} if raised_in else {}
        return _complaint(error, values) | {"raised_in": raised_in} | fields

    def _on_call(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and _is_shared_generator(function.__self__):
            self.has_seeded |= function.__name__ == "seed"
            self.has_read_surroundings |= not self.has_seeded
        elif event == "c_call" and function.__name__ in SURROUNDINGS:
            # Not `moment.time()`, which is a method of a value.
            is_function = isinstance(function.__self__, (type, type(sys)))
            self.has_read_surroundings |= is_function and self._is_near_users_code(frame)

    def _is_near_users_code(self, frame: FrameType) -> bool:
        callers = itertools.islice(traceback.walk_stack(frame), MOST_LIBRARY_CALLS + 1)
        files = (caller.f_code.co_filename for caller, _ in callers)
        return any(it == SCRIPT_FILE or self.name_of(it) is not None for it in files)


def _is_shared_generator(owner: object) -> bool:
    """Whether it is the one behind `random.choice` and the like. Two runs may agree by luck."""
    return owner is not None and owner is getattr(sys.modules.get("random"), "_inst", None)


def _complaint(error: object, values: Values) -> dict[str, Any]:
    """An exception or a warning."""
    kinds = [it.__name__ for it in type(error).__mro__]
    return {"class": values.name_of(type(error)), "kinds": kinds, "message": text(error)}


@functools.cache
def _compiled(source: str, mode: str) -> CodeType:
    code: CodeType = compile(source, SCRIPT_FILE, mode, dont_inherit=True)
    return code


def _interrupt(*_: object) -> None:
    raise _TooSlow
