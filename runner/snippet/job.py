"""Does the one job that a child is given, and reports its end."""

from __future__ import annotations

import sys
from resource import RUSAGE_SELF, getrusage

from .run import USER_FILES, Snippet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..common.channel import Channel


def run_job(channel: Channel, job: dict[str, Any], run_tests: Callable[[Snippet], None]) -> None:
    before = getrusage(RUSAGE_SELF)
    snippet = Snippet(channel, job)
    if job["batch"]:
        # Imported only here, since compiling it would slow the start of every template.
        from .batch import run_mutants

        run_mutants(snippet)
    elif test := snippet.load():
        if task := job.get("task"):
            from ..observe.tasks import begin

            begin(task, snippet.results, USER_FILES.get)
        snippet.run_top_level(test)
        run_tests(snippet)
    after = getrusage(RUSAGE_SELF)
    for stream in sys.__stdout__, sys.__stderr__:
        if stream and not stream.closed:
            stream.flush()
    finished = {
        "cpu_seconds": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
        "aliases": snippet.aliases.installed,
        "lines_run": [*snippet.lines_run],
    }
    channel.send("finished", finished)
