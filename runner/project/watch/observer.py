"""Gathers what the sensors and the journal tell, and lays it on the right test."""

from __future__ import annotations

import linecache
import os
import sys
import traceback
from collections.abc import Iterable
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from ...common.errors import text
from ...common.hindrances import MOST_DENIALS, Hindrances
from ..identity import identity
from . import journal, modules, withheld
from .children import Children
from .sensors import Listener, Sensors, is_ours
from .trace import Trace

if TYPE_CHECKING:
    from ...common.channel import Channel
    from ..imports import Files
    from ..leftovers.looks import Leftovers
    from .calls import CallWatch
    from .state import State


class Observer(Hindrances, Listener):
    def __init__(self, files: Files, channel: Channel) -> None:
        super().__init__(channel, files.relative)
        self.files = files
        # Since the last `settle`; of the current test; and of the set-up that tests share.
        self.recent, self.of_test, self.shared = Trace(), Trace(), Trace()
        # The part of `shared` that came after loading.
        self.shared_later = Trace()
        self.are_modules_watched = False
        self.all_files: set[str] = set()
        self.import_reads: set[tuple[str, str, int]] = set()
        self.is_loading = True
        self.collecting = ""
        self.missed_variables: set[str] = set()
        self.shared_missed_variables: set[str] = set()
        self.bound_ports: set[int] = set()
        self.called_ports: set[int] = set()
        self.shared_called_ports: set[int] = set()
        self.denials_elsewhere: list[dict[str, Any]] = []
        self.children = Children()
        # The living processes that have run project code, with what they have used. Each reports a
        # use only once, and may serve any later test.
        self.servers: dict[int, Trace] = {}
        self.has_children = False
        # Those that a shared fixture has just started, which may report later in the same test.
        self.awaited_processes = 0
        self.state: State | None = None
        self.calls: CallWatch | None = None
        # The first is made before the fork. It becomes the second in a fork that runs tests.
        self.prepared_leftovers: Leftovers | None = None
        self.leftovers: Leftovers | None = None
        self.journal = journal.JournalReader(os.path.join(files.cache, "journal"))
        self.sensors = Sensors(files.relative, self)
        withheld.watch_missing_files(self._file_missed)
        withheld.watch_missing_variables(files.relative, lambda it: self.missed_variables.add(it))
        os.register_at_fork(after_in_child=self._after_fork)

    def start(self, watch: str) -> None:
        """Begins a step. `watch` is one of the supervisor's `Watch`."""
        self.journal.skip_to_end()
        # The runner's own earlier forks are no test's children.
        self.children.take()
        self.sensors.listener = self
        traces_lines = watch in ("lines", "first_test", "everything", "leftovers")
        if watch == "calls":
            from .calls import CallWatch

            self.calls = CallWatch(self.files)
        settings = [str(int(traces_lines)), self.journal.path, self.files.top.rstrip(os.sep)]
        os.environ[journal.VARIABLE] = os.pathsep.join(settings)
        if watch == "everything" and not self.is_loading:
            from .state import State

            self.state = State(self.files.relative)
            self._forget_sources()
        if watch == "everything":
            self.sensors.watch_inspection()
        if watch == "leftovers" and self.prepared_leftovers:
            self._begin_leftovers(self.prepared_leftovers)
        if traces_lines:
            self.sensors.lines.restart()
        else:
            self.sensors.lines.stop()

    def _begin_leftovers(self, leftovers: Leftovers) -> None:
        if self.is_loading:
            leftovers.begin_loading()
        else:
            leftovers.begin()
            self.leftovers = leftovers
        self.recent, self.shared.lines = Trace(), set()
        # The modules that are in the middle of their import go on where no tracer may follow.
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if self.is_loading and self.files.relative(frame.f_code.co_filename):
                self.recent.code[identity(frame.f_code)] = frame.f_code

    def prepare_for_leftovers(self) -> None:
        """Once in each process that holds."""
        if self.prepared_leftovers and self.prepared_leftovers.maker == os.getpid():
            return
        from ..leftovers.looks import Leftovers

        self.prepared_leftovers = Leftovers(self.files)
        if self.is_loading:
            self.prepared_leftovers.prepare_for_loading()
        else:
            self.prepared_leftovers.prepare_for_tests()

    def describe_loading(self) -> dict[str, Any]:
        """The supervisor's `Loaded`."""
        assert self.prepared_leftovers
        self.sensors.lines.stop()
        names, codes = self.shared.names(), [*self.shared.code.values()]
        return self.prepared_leftovers.describe_loading(names, codes)

    def watch_modules(self) -> None:
        def note(file: str, name: str) -> None:
            self.recent.globals_read.add((file, name))

        self.are_modules_watched = modules.watch(self.files.relative, note)

    # What the sensors report.

    def line_ran(self, code: CodeType, line: int) -> None:
        self.recent.lines.add((code.co_filename, line))
        self.recent.code[identity(code)] = code

    def signature_read(self, code: CodeType) -> None:
        self.recent.signatures_read.add((code.co_filename, code.co_firstlineno))

    def code_read(self, code: CodeType) -> None:
        self.recent.code_read.add((code.co_filename, code.co_firstlineno))

    def source_read(self, path: str) -> None:
        self.recent.sources_read.add(path)

    def file_used(self, path: str, caller: FrameType | None) -> None:
        self.recent.files.add(path)
        self._note_import_read(path, caller)

    def folder_listed(self, path: str, caller: FrameType | None) -> None:
        self.recent.folders.add(path)
        self._note_import_read(path, caller)

    def file_written(self, path: str) -> None:
        self.recent.written.add(path)

    def name_made_up(self, path: str) -> None:
        self.recent.temporaries.add(path)

    def process_started(self) -> None:
        self.recent.spawns += 1
        self.has_children = True

    def port_bound(self, port: int) -> None:
        self.bound_ports.add(port)

    def port_called(self, port: int) -> None:
        self.called_ports.add(port)

    def _file_missed(self, path: object, caller: FrameType) -> None:
        if name := self.sensors.path_in_copy(path):
            self.file_used(name, caller)

    def _note_import_read(self, path: str, frame: FrameType | None) -> None:
        """Finds the top-level statement that is reading, or else the file being collected."""
        # Walking the stack for each file is slow, and only the record asks for this.
        if not (self.is_loading and self.sensors.lines.is_on):
            return
        reader = None
        # The import system's own search for a module is no reading.
        while frame and frame.f_code.co_name != "_find_and_load":
            if file := self.files.relative(frame.f_code.co_filename):
                if frame.f_code.co_name == "<module>":
                    self.import_reads.add((path, file, frame.f_lineno or 0))
                    return
                reader = self.collecting or file
            frame = frame.f_back
        if reader:
            self.import_reads.add((path, reader, 0))

    def _after_fork(self) -> None:
        forker = sys._getframe().f_back
        if not (forker and is_ours(forker)):
            self.sensors.listener = journal.JournalWriter(self.journal.path, self.files.relative)

    # Laying it on tests.

    def end_loading(self) -> None:
        self.end_shared_set_up()
        self.of_test, self.is_loading = Trace(), False

    def begin_set_up(self) -> None:
        self.of_test.add(self._settle())
        if self.leftovers:
            self.leftovers.look()

    def note_shared_fixture(self, name: str, value: object) -> None:
        """It has just been set up, and no test has touched its value yet."""
        if self.state:
            self.state.note_fixture(name, value)
        if self.leftovers:
            self.leftovers.fixtures[name] = value

    def end_shared_set_up(self) -> None:
        """What has run since `begin_set_up` was a fixture that outlives the current test."""
        recent = self._settle()
        self.of_test.add(recent)
        self.shared.add(recent)
        if not self.is_loading:
            self.shared_later.add(recent)
            self.awaited_processes += recent.silent_processes()
        self.keep_for_all_tests()
        self.shared_missed_variables |= self.missed_variables
        self.shared_called_ports |= self.called_ports
        if self.leftovers:
            self.leftovers.skip_set_up(recent.written)

    def begin_tear_down(self) -> None:
        self.of_test.add(self._settle())

    def end_shared_tear_down(self) -> None:
        """It falls to whichever test is last, though that may have had no use for the fixture."""
        recent = self._settle()
        self.of_test.add(recent)
        self.shared_later.add(recent)
        self.shared.lines |= recent.lines
        self.shared.files |= recent.files

    def end_test(self, test: str, fixtures: Iterable[str]) -> dict[str, Any]:
        """The facts to add to the test's result. `take` must follow."""
        trace = self.of_test
        trace.add(self._settle())
        self._account_for_processes(trace)
        if self.calls:
            return {"trace": self.calls.take()}
        if not self.sensors.lines.is_on:
            has_spawned = trace.spawns or trace.reporters
            return {"trace": {"processes": trace.processes()}} if has_spawned else {}
        if self.leftovers:
            self._tell_leftovers(self.leftovers, test, fixtures)
            return {"trace": {"lines": self._by_file(trace.lines), "processes": trace.processes()}}
        names = trace.names().union(fixtures)
        facts = self._describe(trace) | {"reads": sorted(names)}
        return {"trace": facts | (self._writes(self.state, names, trace) if self.state else {})}

    def _account_for_processes(self, trace: Trace) -> None:
        if self.awaited_processes and not trace.silent_processes():
            self.shared.spawns -= self.awaited_processes
        self.awaited_processes = 0
        for pid, of_server in [*self.servers.items()]:
            trace.add(of_server)
            if not os.access(f"/proc/{pid}", os.F_OK):
                del self.servers[pid]

    def _tell_leftovers(self, leftovers: Leftovers, test: str, fixtures: Iterable[str]) -> None:
        leftovers.end_test(test, self.of_test, fixtures)
        if leftovers.is_setting_up:
            self.shared.lines |= self.of_test.lines
        if self.servers:
            leftovers.doubt = f"a process still runs after {test}"

    def _writes(self, state: State, names: set[str], trace: Trace) -> dict[str, Any]:
        changes = state.changes(names)
        if written := next(filter(self._outlives_the_test, sorted(trace.written)), None):
            changes.writes |= {"*", f"the file {text(os.path.basename(written))}"}
        # Taking the digests has set off the sensors.
        self.recent = Trace()
        self._forget_sources()
        return {
            "writes": sorted(changes.writes),
            "fills_a_cache": changes.fills_a_cache,
            "caches": sorted(changes.caches),
        }

    def _forget_sources(self) -> None:
        """The next test that reads one of the project's sources must open it, and so be seen."""
        for path in [it for it in linecache.cache if self.files.relative(str(it))]:
            del linecache.cache[path]

    def finish_leftovers(self) -> dict[str, Any]:
        """The supervisor's `Leftovers`."""
        assert self.leftovers
        self.leftovers.used.add(self._settle())
        names = sorted(self.leftovers.names_used())
        return self.leftovers.finish() | {
            "trace": self._describe(self.leftovers.used) | {"reads": names},
            "lines_of_set_up": self._by_file(self.shared.lines),
        }

    def _outlives_the_test(self, written: str) -> bool:
        """Whether a later test could meet a file that was written, moved or removed."""
        if written.startswith(self.files.top):
            return True
        # No other test knows the name of this one's `tmp_path`, or of its own temporary files.
        own = "/dev/", self.files.cache, *(self.of_test.temporaries - self.shared.temporaries)
        # A file with no name is made by opening its folder.
        is_nameless = written == os.path.join(os.path.dirname(self.files.cache), "tmp")
        is_private = is_nameless or "/pytest-of-" in written or written.startswith(own)
        return not is_private and os.access(written, os.F_OK)

    def take(self, has_failed: bool) -> dict[str, Any]:
        facts = super().take(has_failed)
        if self.denials_elsewhere:
            facts["denials"] = facts.get("denials", []) + self.denials_elsewhere[:MOST_DENIALS]
        of_children = self.children.take()
        if has_failed:
            facts |= of_children
            looked_for = self.of_test.files | self.shared.files | self.recent.files
            missed = [it for it in looked_for if not os.access(self.files.top + it, os.F_OK)]
            facts["missed_files"] = [text(it) for it in missed[:500]]
            variables = self.missed_variables | self.shared_missed_variables
            facts["missed_variables"] = [text(it) for it in variables]
            facts["called_ports"] = sorted(self.called_ports | self.shared_called_ports)
            facts["bound_ports"] = sorted(self.bound_ports)
        self.called_ports = set()
        self.of_test, self.denials_elsewhere = Trace(), []
        self.missed_variables = set()
        return facts

    def summary(self) -> dict[str, Any]:
        # What has run after the last test, as the session ends, is no one test's either.
        recent = self._settle()
        self.shared.add(recent)
        self.shared_later.add(recent)
        later = self._describe(self.shared_later) | {"reads": sorted(self.shared_later.names())}
        return {
            "shared": self._describe(self.shared) | {"reads": sorted(self.shared.names())},
            "shared_after_loading": later if self.are_modules_watched else None,
            "files": [text(it) for it in self.all_files],
            "import_reads": [
                {"path": text(path), "file": text(file), "line": line}
                for path, file, line in self.import_reads
            ],
        }

    def _settle(self) -> Trace:
        """Takes all that has happened since the last call, in this process and in its children."""
        # multiprocessing starts some of its processes with no audit event.
        if self.has_children or _has_multiprocessing():
            for kind, process, detail in self.journal.new_entries():
                self._add_entry(kind, process, detail)
        recent, self.recent = self.recent, Trace()
        self.all_files |= recent.files
        if self.sensors.lines.is_on:
            self.sensors.lines.restart()
        return recent

    def _add_entry(self, kind: str, process: int, detail: Any) -> None:
        if kind == "started":
            self.recent.reporters[process] = detail
        elif kind == "wrote":
            self.recent.written.add(detail)
        elif kind == "temporary":
            self.recent.temporaries.add(detail)
        elif kind == "signalling":
            self.has_signalled = True
        elif kind == "spawned":
            self.recent.spawns += 1
        elif kind == "denial":
            self.denials_elsewhere.append(detail)
        else:
            self._add_use(self.recent, kind, detail)
            # What every import runs is known to bear on all tests, and is most of the lines.
            if kind != "line" or self._place(detail) not in self.shared.lines:
                self._add_use(self.servers.setdefault(process, Trace()), kind, detail)

    def _add_use(self, trace: Trace, kind: str, detail: Any) -> None:
        if kind == "line":
            trace.lines.add(self._place(detail))
        elif kind == "signature":
            trace.signatures_read.add(self._place(detail))
        elif kind == "code":
            trace.code_read.add(self._place(detail))
        elif kind == "source":
            trace.sources_read.add(detail)
        elif kind == "file":
            trace.files.add(detail)
        elif kind == "folder":
            trace.folders.add(detail)

    def _place(self, detail: Any) -> tuple[str, int]:
        return self.files.top + detail[0], detail[1]

    def _by_file(self, places: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
        lines: dict[str, list[int]] = {}
        for path, line in places:
            lines.setdefault(self.files.relative(path) or "", []).append(line or 0)
        return lines

    def _globals_named_in_strings(self, trace: Trace) -> set[tuple[str, str]]:
        if not (self.state and self.are_modules_watched):
            return set()
        return {
            (self.files.relative(code.co_filename) or "", word)
            for code in trace.code.values()
            for word in modules.words_in_strings(code)
            if self.state.by_name.get(word)
        }

    def _describe(self, trace: Trace) -> dict[str, Any]:
        globals_read: dict[str, list[str]] = {}
        for file, name in trace.globals_read | self._globals_named_in_strings(trace):
            globals_read.setdefault(text(file), []).append(text(name))
        return {
            "globals_read": globals_read,
            "lines": self._by_file(trace.lines),
            "signatures_read": self._by_file(trace.signatures_read),
            "code_read": self._by_file(trace.code_read),
            "sources_read": [text(it) for it in trace.sources_read],
            "files": [text(it) for it in trace.files],
            "folders": [text(it) for it in trace.folders],
            "processes": trace.processes(),
        }


def _has_multiprocessing() -> bool:
    return "multiprocessing.popen_fork" in sys.modules
