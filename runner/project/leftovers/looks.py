"""Takes a digest of what has been left behind, wherever a test that is skipped would come next.

The supervisor compares the digests of a run with a mutant and one without. Whatever cannot be
read is reported as a doubt.
"""

from __future__ import annotations

import atexit
import contextlib
import contextvars
import gc
import os
import random
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from types import CodeType
from typing import Any

from ...common.errors import text
from ..imports import Files
from ..watch.settings import chance_state, process_settings
from ..watch.trace import Trace
from .files import SharedFolders
from .heap import Heap, digest_of
from .hidden import compiled_packages, hidden_call
from .loading import Globals, names_in_hooks

Facts = dict[str, Any]


class Leftovers:
    """It is made once, in a process that holds, and used in its forks."""

    def __init__(self, files: Files) -> None:
        self.maker = os.getpid()
        self.own_folder = os.path.dirname(files.cache)
        self.folders = SharedFolders(f"{self.own_folder}/home", f"{self.own_folder}/tmp")
        self.fixtures: dict[str, object] = {}
        # What is kept in C is copied here before each look, to be described as any object is.
        self.settings: list[object] = []
        self.heap = Heap(files.relative, [self.fixtures, self.settings])
        self.globals = Globals(self.heap)
        # The positions of the globals whose objects the looks have met.
        self.globals_met: set[int] = set()
        self.chance = random.getstate()
        self.process: dict[str, object] = {}
        self.looks: list[dict[str, str]] = []
        self.doubt: str | None = None
        # The last test that has met the mutant, until a look has followed it.
        self.unseen_test: str | None = None
        self.is_setting_up = True
        # All that the tests which meet the mutant have used.
        self.used, self.fixtures_used = Trace(), set[str]()

    def prepare_for_tests(self) -> None:
        self.heap.skip()

    def prepare_for_loading(self) -> None:
        self.heap.skip_in_the_libraries()

    def begin_loading(self) -> None:
        random.setstate(self.chance)
        with self.doubting():
            self.folders.describe()
            self.heap.skip_in_the_libraries()

    def describe_loading(self, names: Collection[str], codes: Collection[CodeType]) -> Facts:
        """The supervisor's `Loaded`. `codes` have run since `begin_loading`, and use `names`."""
        facts: Facts = {"names_for_the_framework": names_in_hooks(codes) + self.globals.fixtures()}
        with self.doubting():
            complaints = _collect_garbage()
            libraries = self.heap.describe_the_libraries()
            facts["globals"] = self.globals.describe()
            facts["rest"] = digest_of((libraries.marks, complaints, self._digest("loading")))
            modules = self.heap.project_modules.values()
            kind = libraries.unreadable or self.globals.sealed
            if kind := kind or self.heap.opaque_object_behind(names, {}):
                self.doubt = f"loading uses a {kind}, whose state cannot be read"
            elif name := hidden_call(codes, modules, compiled_packages()):
                self.doubt = f"loading calls {name}, which may change state that cannot be read"
        return facts | {"doubt": self.doubt and text(self.doubt)}

    def begin(self) -> None:
        # After a description of the loading, the looks go on from there.
        if self.globals.positions:
            return
        # A fork seeds `random` anew, which would make every two runs differ.
        random.setstate(self.chance)
        # The swap gets a look of its own, so that its new objects shift no other's label.
        with self.doubting():
            self.heap.skip_in_the_project()

    def begin_test(self, only_sets_up: bool) -> None:
        """A test that only sets up state for later ones does not meet the mutant."""
        if only_sets_up:
            self.look()
        elif self.is_setting_up:
            self.skip_set_up(())
        self.is_setting_up = only_sets_up

    def end_test(self, test: str, used: Trace, fixtures: Iterable[str]) -> None:
        if not self.is_setting_up:
            self.unseen_test = test
            self.used.add(used)
            self.fixtures_used.update(fixtures)

    def names_used(self) -> set[str]:
        return self.used.names() | self.fixtures_used

    def skip_set_up(self, written: Collection[str]) -> None:
        """Set-up has just ended. It does not run the mutant, and is often full of noise."""
        self.folders.add_those_of_fixtures(written)
        with self.doubting():
            self.folders.describe()
            self._note_settings()
            self.heap.skip()

    def look(self) -> None:
        test, self.unseen_test = self.unseen_test, None
        if test is None or self.doubt:
            return
        with self.doubting():
            self.looks.append({"after": text(test), "digest": self._digest(test)})

    def _digest(self, after: str) -> str:
        complaints = _collect_garbage()
        if len(sys._current_frames()) > 1 or _has_children():
            self.doubt = f"a thread or a process still runs after {after}"
        self._note_settings()
        objects = self.heap.describe()
        if objects.unreadable:
            self.doubt = f"a {objects.unreadable} is left after {after}"
        self.globals_met.update(self.globals.mentioned_in(objects))
        return digest_of((objects.marks, self.folders.describe(), complaints))

    def finish(self) -> Facts:
        names, codes = self.names_used(), [*self.used.code.values()]
        self.look()
        with self.doubting():
            if kind := self.heap.opaque_object_behind(names, self.fixtures):
                self.doubt = f"the tests use a {kind}, whose state cannot be read"
            elif name := hidden_call(codes, self.heap.project_modules.values(), ()):
                self.doubt = f"the tests call {name}, which changes state that cannot be read"
        for path in self.used.written:
            if not path.startswith(self.own_folder) and os.path.isfile(path):
                self.doubt = f"the tests write {path}"
        return {
            "looks": self.looks,
            "globals_met": [*self.globals_met],
            "doubt": self.doubt and text(self.doubt),
        }

    def _note_settings(self) -> None:
        before, self.process = self.process, process_settings()
        self.process["descriptors"] = len(os.listdir("/proc/self/fd"))
        self.process["exit"] = atexit._ncallbacks()
        self.process |= chance_state()
        changed = {name: it for name, it in self.process.items() if before.get(name) != it}
        variables = {variable.name: it for variable, it in contextvars.copy_context().items()}
        self.settings[:] = changed, variables

    @contextlib.contextmanager
    def doubting(self) -> Iterator[None]:
        """A test may have left the process in any state at all."""
        try:
            yield
        except Exception as error:
            self.doubt = f"looking has failed with {error!r}"


def _collect_garbage() -> list[str]:
    """Returns what the garbage complains of as it goes, which could fail a later test."""
    complaints: list[str] = []
    usual = sys.unraisablehook
    sys.unraisablehook = lambda it: complaints.append(it.exc_type.__name__)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        gc.collect()
    sys.unraisablehook = usual
    return complaints + [it.category.__name__ for it in warned]


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
