"""Hooks into the interpreter, and tells a listener what the project's code does."""

from __future__ import annotations

import os
import sys

from ...common.denials import watch_for_denials
from ...common.errors import note_socket_call
from ...common.signals import SIGNALLING, audit_raise_signal
from .lines import LineTracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

SPAWNING = {"subprocess.Popen", "os.fork", "os.forkpty", "os.system", "os.posix_spawn", "os.exec"}
# The events that change a folder, each with the position of the path that it changes, and of the
# descriptor that the path may be relative to.
CHANGING = {
    "os.mkdir": (0, 2),
    "os.remove": (0, 1),
    "os.rmdir": (0, 1),
    "os.rename": (1, 3),
    "os.symlink": (1, 2),
}
LISTING = {"os.listdir", "os.scandir"}
# These look at a function's code only for its name, its parameters, its kind or its place.
ASKING_ABOUT_CODE = ("inspect", "asyncio.", "doctest", "unittest.", "_pytest.", "pluggy.", "typing")
READING_FOR_OTHERS = ("linecache", "tokenize", "inspect", "traceback", "warnings", "_py_warnings")
LOADING_OR_REPORTING = (
    *("importlib._bootstrap", "_frozen_importlib", "runpy"),
    *("doctest", "unittest.result", "_pytest.", "_claimcheck."),
)
WRITING = os.O_WRONLY | os.O_RDWR


class Listener:
    """A write is reported anywhere, by its absolute path, and a read only in the copy, by name."""

    # The file that the listener itself opens, which is not reported.
    own_file: str | None = None

    def line_ran(self, code: CodeType, line: int) -> None: ...
    def signature_read(self, code: CodeType) -> None: ...
    def code_read(self, code: CodeType) -> None: ...
    def source_read(self, path: str) -> None: ...
    def file_used(self, path: str, caller: FrameType | None) -> None: ...
    def folder_listed(self, path: str, caller: FrameType | None) -> None: ...
    def file_written(self, path: str) -> None: ...
    def name_made_up(self, path: str) -> None: ...
    def process_started(self) -> None: ...
    def signal_sent(self) -> None: ...
    def port_bound(self, port: int) -> None: ...
    def port_called(self, port: int) -> None: ...
    def denied(self, error: BaseException) -> None: ...


def is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__package__")).startswith("_claimcheck")


def _reads_for_the_tests(caller: FrameType | None) -> bool:
    """Whether a source is opened as data, rather than to be imported or shown in a report."""
    while caller and str(caller.f_globals.get("__name__")).startswith(READING_FOR_OTHERS):
        caller = caller.f_back
    module = str(caller.f_globals.get("__name__")) if caller else ""
    return not module.startswith(LOADING_OR_REPORTING)


def _port_of(address: object) -> int:
    """0 for a Unix socket's address, and for one that the call is about to refuse."""
    port = address[1] if type(address) is tuple and len(address) > 1 else 0
    return port if type(port) is int and 0 < port < 1 << 16 else 0


class Sensors:
    def __init__(self, name_of: Callable[[str], str | None], listener: Listener) -> None:
        self.name_of, self.listener = name_of, listener
        self.lines = LineTracer(name_of, lambda code, line: self.listener.line_ran(code, line))
        self.handlers: dict[str, Callable[[tuple[Any, ...], FrameType | None], None]] = {
            "exec": self._on_exec,
            "open": self._on_open,
            "socket.bind": self._on_bind,
            "socket.connect": self._on_connect,
            "socket.sendto": self._on_send,
            "sqlite3.connect": self._on_database,
            "tempfile.mkdtemp": self._on_temporary,
            "tempfile.mkstemp": self._on_temporary,
            **{event: self._change_handler(*places) for event, places in CHANGING.items()},
            **dict.fromkeys(LISTING, self._on_listing),
            **dict.fromkeys(SPAWNING, self._on_spawn),
            **dict.fromkeys(SIGNALLING, self._on_signal),
        }
        handlers = self.handlers

        def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handlers[event](arguments, sys._getframe().f_back)

        audit_raise_signal()
        sys.addaudithook(on_audit)
        watch_for_denials(lambda error: self.listener.denied(error))

    def watch_inspection(self) -> None:
        """It is off at first, because the event also comes for every frame that is read."""
        self.handlers["object.__getattr__"] = self._on_inspection

    def _on_inspection(self, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        function, attribute = arguments
        if type(function) is not type(is_ours) or not caller or is_ours(caller):
            return
        if not self.name_of((code := function.__code__).co_filename):
            return
        if attribute != "__code__":
            self.listener.signature_read(code)
        elif not str(caller.f_globals.get("__name__")).startswith(ASKING_ABOUT_CODE):
            self.listener.code_read(code)

    def path_in_copy(self, path: object) -> str | None:
        try:
            return self.name_of(os.path.abspath(os.fsdecode(path)))  # type: ignore[arg-type]
        except Exception:
            return None  # It is a descriptor, or a test has replaced one of those functions.

    def _on_exec(self, arguments: tuple[Any, ...], _: object) -> None:
        if hasattr(arguments[0], "co_filename"):
            self.lines.include(arguments[0])

    def _on_open(self, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        if arguments[0] is self.listener.own_file:
            return
        if path := self.path_in_copy(arguments[0]):
            self.listener.file_used(path, caller)
            if path.endswith(".py") and _reads_for_the_tests(caller):
                self.listener.source_read(path)
        if arguments[2] & WRITING:
            self._note_write(arguments[0])

    def _on_database(self, arguments: tuple[Any, ...], _: object) -> None:
        if arguments[0] not in ("", ":memory:"):
            self._note_write(arguments[0])

    def _on_temporary(self, arguments: tuple[Any, ...], _: object) -> None:
        self.listener.name_made_up(os.fsdecode(arguments[0]))

    def _change_handler(self, path_at: int, descriptor_at: int) -> Callable[..., None]:
        def on_change(arguments: tuple[Any, ...], _: object) -> None:
            if arguments[descriptor_at] == -1:
                self._note_write(arguments[path_at])

        return on_change

    def _note_write(self, path: object) -> None:
        try:
            whole = os.path.abspath(os.fsdecode(path))  # type: ignore[arg-type]
        except Exception:
            return
        if type(whole) is str and "__pycache__" not in whole:
            self.listener.file_written(whole)

    def _on_listing(self, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        if path := self.path_in_copy(arguments[0] or "."):
            self.listener.folder_listed(path, caller)

    def _on_bind(self, arguments: tuple[Any, ...], _: object) -> None:
        if port := _port_of(arguments[1]):
            self.listener.port_bound(port)

    def _on_send(self, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        if caller:
            note_socket_call(caller, arguments[1])

    def _on_connect(self, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        self._on_send(arguments, caller)
        if port := _port_of(arguments[1]):
            self.listener.port_called(port)

    def _on_spawn(self, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        # subprocess raises an event of its own before it calls posix_spawn.
        if caller and not is_ours(caller) and caller.f_code.co_name != "_posix_spawn":
            self.listener.process_started()

    def _on_signal(self, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        # Signal 0 only asks whether a process exists.
        if arguments[1]:
            self.listener.signal_sent()
