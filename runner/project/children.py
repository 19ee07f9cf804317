"""Keeps the copy on the import path of the Python programs that a test starts.

They find it through PYTHONPATH. A test that gives one its own value would send it to the project
as installed, which is either unreadable or not the code under test.
"""

from __future__ import annotations

import functools
import os
import subprocess
import sys
from typing import Any


def keep_import_path() -> None:
    ours = os.environ["PYTHONPATH"].split(os.pathsep)
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_with_our_path(self: Any, args: Any, *more: Any, **options: Any) -> None:
        environment = os.environ if options.get("env") is None else options["env"]
        if _is_of_our_environment(options.get("executable") or args):
            theirs = os.fsdecode(environment.get("PYTHONPATH", "")).split(os.pathsep)
            if missing := [entry for entry in ours if entry not in theirs]:
                path = os.pathsep.join([*filter(None, theirs), *missing])
                options["env"] = {**environment, "PYTHONPATH": path}
        start(self, args, *more, **options)

    subprocess.Popen.__init__ = start_with_our_path  # type: ignore[method-assign]


def _is_of_our_environment(command: object) -> bool:
    """Whether the command starts this interpreter, or a script that is installed beside it."""
    program = command[0] if isinstance(command, (list, tuple)) and command else command
    if not isinstance(program, (str, bytes, os.PathLike)):
        return False
    program = os.fsdecode(program)
    is_beside = os.path.dirname(program) == os.path.dirname(sys.executable)
    return program == sys.executable or (is_beside and sys.prefix != sys.base_prefix)
