"""Describes an exception in facts that the supervisor can classify."""

from __future__ import annotations

from opcode import opmap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType, TracebackType
    from typing import Any

RAISE = opmap["RAISE_VARARGS"]
FORKING = {"fork", "forkpty", "fork_exec", "_fork_exec", "posix_spawn"}
INTERRUPTING = {"raise_signal", "interrupt_main"}
MOST_CHARACTERS = 16_000
MOST_LINKS = 32
# Untouched address space, given back so that running out of memory can still be reported.
_reserve = [bytes(8 << 20)]
# The address family last used by each instruction that has called a socket.
_socket_calls: dict[tuple[CodeType, int], str] = {}


def text(value: object, convert: Callable[[object], str] = str) -> str:
    """`convert(value)`, bounded and valid Unicode, whatever the value's own methods do."""
    try:
        whole = convert(value)
    except Exception:
        whole = f"<unprintable {type(value).__name__}>"
    if len(whole) > MOST_CHARACTERS:
        whole = whole[: MOST_CHARACTERS // 2] + whole[-MOST_CHARACTERS // 2 :]
    return whole.encode(errors="backslashreplace").decode()


def is_skip(error: BaseException) -> bool:
    return type(error).__name__ in ("SkipTest", "Skipped", "XFailed")


def steps(error: BaseException) -> Iterator[TracebackType]:
    step = error.__traceback__
    while step:
        yield step
        step = step.tb_next


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    for link in chain:
        members = link.exceptions if "ExceptionGroup" in type(link).__name__ else ()  # type: ignore[attr-defined]
        for other in (link.__cause__, link.__context__, *members):
            if other is not None and len(chain) < MOST_LINKS and all(other is not e for e in chain):
                chain.append(other)
    return chain


def note_socket_call(frame: FrameType, address: object) -> None:
    """An error from the call that `frame` is making will not say what kind its address was."""
    is_path = isinstance(address, (str, bytes))
    _socket_calls[frame.f_code, frame.f_lasti] = "AF_UNIX" if is_path else "AF_INET"


def _origin(step: TracebackType) -> str:
    frame = step.tb_frame
    if family := _socket_calls.get((frame.f_code, step.tb_lasti)):
        return f"socket {family}"
    module = frame.f_globals.get("__name__")
    return text(f"socket {frame.f_locals.get('family')!r}" if module == "socket" else module)


def forks(frame: FrameType) -> bool:
    """Whether a function starts processes. There, "try again" means that no more are allowed."""
    return not FORKING.isdisjoint(frame.f_code.co_names)


def is_deliberate(error: BaseException, step: TracebackType) -> bool:
    code = step.tb_frame.f_code
    if isinstance(error, KeyboardInterrupt) and not INTERRUPTING.isdisjoint(code.co_names):
        return True
    return code.co_code[step.tb_lasti] == RAISE


def _link(error: BaseException) -> dict[str, Any]:
    # The runner's stand-ins for `os.stat` and the like are not where an error comes from.
    last = [it for it in steps(error) if "__claimcheck_hide__" not in it.tb_frame.f_globals][-1:]
    number = error.errno if isinstance(error, OSError) else None
    return {
        "types": [text(kind.__name__) for kind in type(error).__mro__[:-2]] or ["BaseException"],
        "message": text(error.msg if isinstance(error, SyntaxError) else error),
        "errno": number if type(number) is int and abs(number) < 4096 else None,
        "origin": "".join(_origin(step) for step in last),
        # An exception with no traceback was built by hand, too.
        "by_raise": all(is_deliberate(error, step) for step in last),
        "while_forking": any(forks(step.tb_frame) for step in last),
    }


def describe(error: BaseException, name_of: Callable[[str], str | None]) -> dict[str, Any]:
    """`name_of` gives the name of each of the user's files, and None for others."""
    if isinstance(error, MemoryError):
        _reserve.clear()
    places = [(step.tb_frame.f_code.co_filename, step.tb_lineno) for step in steps(error)]
    if isinstance(error, SyntaxError) and isinstance(error.filename, str):
        places.append((error.filename, error.lineno or 0))
    places = [(text(name), max(line or 0, 0)) for file, line in places if (name := name_of(file))]
    return {
        "chain": [_link(link) for link in _chain(error)],
        "places": places if len(places) <= 16 else places[:8] + places[-8:],
    }
