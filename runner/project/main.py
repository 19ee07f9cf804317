"""Runs a project's tests under its own pytest, in steps that the supervisor sends."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from resource import RUSAGE_SELF, getrusage
from typing import Any, NoReturn

from ..common.channel import Channel, decode
from ..common.errors import text
from .imports import Files

RESUME = "_CLAIMCHECK_RESUME"


class Steps:
    """Takes the supervisor's steps. In `now`, a later one's settings override an earlier one's."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.now: dict[str, Any] = {}

    def hold(self) -> None:
        """Waits for steps. It returns in the process that is to take one."""
        gc.freeze()
        folder = os.getcwd()
        self.channel.send("holding", os.getpid())
        while step := self.channel.receive():
            child = 0 if step["in_place"] else os.fork()
            if child == 0:
                self.now.update(step)
                # An earlier run may have removed it, and the supervisor made it anew.
                with contextlib.suppress(OSError):
                    os.chdir(folder)
                self.channel.send("running", os.getpid())
                return
            ended = os.waitpid(child, 0)
            self.channel.pending.append("\n")  # it may have been killed in mid-line
            self.channel.send("exited", ended)
        os._exit(0)

    def give_up(self, why: str) -> NoReturn:
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(Exception):
                stream.flush()
        self.channel.send("failed", why)
        os._exit(1)


def peak_memory() -> int:
    return getrusage(RUSAGE_SELF).ru_maxrss << 10


def _preload(files: Files, depth: int, restart: list[str]) -> None:
    """Imports pytest (at depth 1) and its plugins (at 2) once, for every fork to share.

    They may import the project, whose files change between forks. Then it starts over with less.
    """

    def start_over() -> NoReturn:
        os.environ[RESUME] = str(depth - 1)
        os.execv(sys.executable, restart)

    files.before_loading = start_over
    with contextlib.suppress(Exception):
        if depth > 0:
            from . import plugin as project_plugin
        if depth > 1:
            project_plugin.import_plugins()
    files.before_loading = lambda: None


def main() -> None:
    runner = sys.path.pop(0)
    start = f"import sys; sys.path.insert(0, {runner!r}); from {__name__} import main; main()"
    # Descriptor 0 stays the channel until the preloading, which may start over, is done.
    channel = Channel(0)
    resumed = os.environ.pop(RESUME, None)
    saved = sys.argv[-1] if resumed else channel.receive_line()
    settings = decode(saved)
    sys.path[0] = os.getcwd()
    files = Files(settings["copy"], settings["cache"])
    _preload(files, int(resumed or 2), [sys.executable, "-c", start, saved])
    channel.descriptor = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    steps = Steps(channel)
    steps.hold()
    try:
        from .plugin import run_pytest

        steps.give_up(run_pytest(steps, files, settings))
    except BaseException as error:
        steps.give_up(f"{type(error).__name__}: {text(error)}")
