"""Starts the runner for a project: it imports the test framework once, and waits for a step."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from ..common.channel import Channel, decode
from ..common.errors import text
from . import bytecode, seeding
from .children import keep_import_path
from .driver import Driver
from .imports import Files
from .steps import give_up, hold

# Set when the runner starts over, to how much it may import ahead of time.
RESUME = "_CLAIMCHECK_RESUME"
NOTHING, FRAMEWORK, PLUGINS = range(3)


def _import_adapter(framework: str) -> Callable[[Driver, dict[str, Any]], str]:
    """The function that runs the framework. It returns only if that stops early, with the cause."""
    if framework == "django":
        from .with_unittest.manage import run_django

        return run_django
    if framework == "unittest":
        from .with_unittest.command import run_unittest

        return run_unittest
    from .with_pytest.plugin import run_pytest

    return run_pytest


def _preload(files: Files, framework: str, level: int, restart: list[str]) -> None:
    """Imports the framework and its plugins once, for every fork to share.

    They may import the project, whose files change between forks. Then it starts over with less.
    """

    def start_over() -> NoReturn:
        os.environ[RESUME] = str(level - 1)
        os.execv(sys.executable, restart)

    files.before_loading = start_over
    with contextlib.suppress(Exception):
        if level > NOTHING:
            _import_adapter(framework)
        if level >= PLUGINS and framework == "pytest":
            from .with_pytest.plugin import import_plugins

            import_plugins()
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
    bytecode.keep_in(settings["cache"])
    files = Files(settings["copy"], settings["cache"])
    framework = settings["framework"]["name"]
    seeding.watch()
    _preload(files, framework, int(resumed or PLUGINS), [sys.executable, "-c", start, saved])
    channel.descriptor = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    startup = os.path.join(runner, "_claimcheck", "startup")
    os.environ["PYTHONPATH"] = startup + os.pathsep + os.environ["PYTHONPATH"]
    keep_import_path()

    step = hold(channel)
    try:
        run = _import_adapter(framework)
        give_up(channel, run(Driver(channel, files, step), settings))
    except BaseException as error:
        give_up(channel, f"{type(error).__name__}: {text(error)}")
