"""Waits for the supervisor's steps. `Step` in src/sandbox/project/protocol.rs describes them."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, NoReturn

from ..common.channel import Channel
from . import seeding

Step = dict[str, Any]


def hold(channel: Channel, prepare: Callable[[Step], None] = lambda _: None) -> Step:
    """Returns the next step, in the process that is to take it. `prepare` runs before the fork."""
    gc.freeze()
    folder = os.getcwd()
    # A KeyboardInterrupt here would unwind into the framework while a child is running tests.
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_DFL)
    channel.send("holding", os.getpid())
    while order := channel.receive():
        prepare(order["step"])
        child = seeding.fork() if order["process"] == "fork" else 0
        if child == 0:
            # An earlier run may have removed the folder, and the supervisor made it anew.
            with contextlib.suppress(OSError):
                os.chdir(folder)
            signal.signal(signal.SIGINT, on_interrupt)
            channel.send("running", os.getpid())
            step: Step = order["step"]
            return step
        pid, status = os.waitpid(child, 0)
        channel.pending.append("\n")  # The child may have been killed in mid-line.
        channel.send("exited", {"pid": pid, "status": status})
    os._exit(0)


def with_folders(files: list[str] | None) -> set[str] | None:
    """A step's files, with the folders that lead to them. None stands for all."""
    if files is None:
        return None
    return {*files, *(str(folder) for file in files for folder in PurePath(file).parents)}


def give_up(channel: Channel, why: str) -> NoReturn:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            stream.flush()
    channel.send("gave_up", why)
    os._exit(1)
