"""Starts the runner for a project: it imports the test framework once, and waits for a step."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import NoReturn

from ..common.channel import Channel, decode
from ..common.errors import text
from .driver import Driver
from .imports import Files
from .steps import give_up, hold

# Set when the runner starts over, to how much it may import ahead of time.
RESUME = "_CLAIMCHECK_RESUME"
NOTHING, PYTEST, PLUGINS = range(3)


def _preload(files: Files, level: int, restart: list[str]) -> None:
    """Imports pytest and its plugins once, for every fork to share.

    They may import the project, whose files change between forks. Then it starts over with less.
    """

    def start_over() -> NoReturn:
        os.environ[RESUME] = str(level - 1)
        os.execv(sys.executable, restart)

    files.before_loading = start_over
    with contextlib.suppress(Exception):
        if level > NOTHING:
            from .with_pytest import plugin
        if level >= PLUGINS:
            plugin.import_plugins()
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
    _preload(files, int(resumed or PLUGINS), [sys.executable, "-c", start, saved])
    channel.descriptor = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    startup = os.path.join(runner, "_claimcheck", "startup")
    os.environ["PYTHONPATH"] = startup + os.pathsep + os.environ["PYTHONPATH"]

    step = hold(channel)
    try:
        from .with_pytest.plugin import run_pytest

        give_up(channel, run_pytest(Driver(channel, files, step), settings))
    except BaseException as error:
        give_up(channel, f"{type(error).__name__}: {text(error)}")
