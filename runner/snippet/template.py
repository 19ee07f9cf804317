"""A warm interpreter that forks one-use children. It never sees a job."""

from __future__ import annotations

import _socket
import _thread
import ctypes
import gc
import os
import resource
import site
import sys

from ..common.channel import Channel, decode
from ..common.errors import text
from . import run as snippet
from .job import run_job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

PR_SET_PDEATHSIG = 1
PR_SET_SECCOMP = 22
SECCOMP_MODE_FILTER = 2
SYS_LANDLOCK_RESTRICT_SELF = 446
SIGKILL = 9
ORDER_BYTES = 32
OWN_PID = b"\xff\xff\xff\xff"
REHEARSAL = r"""{
 "code": "A = 1\ndef f(n):\n if n < 0:\n  return max(n, 0)\n return [x for x in range(n)]",
 "test": "c = __claimcheck__\nassert (c.count() or c.compare((f(-5)), '==', (1)) or c.fails())",
 "aliases": {}, "code_names": [], "definitions": [], "helpers": [], "called_by_hand": [],
 "imports": [], "skip": [], "trace": false, "stop_at_failure": false, "batch": null
}"""

_libc = ctypes.CDLL(None, use_errno=True)
_prctl = _libc.prctl
_prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_void_p]
_syscall = _libc.syscall
_syscall.argtypes = [ctypes.c_long] * 3


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def _require(status: int, step: str) -> None:
    if status:
        raise OSError(ctypes.get_errno(), step)


def _preload_denial_watch() -> None:
    """Spares each child that needs it the compiling."""
    __import__("_claimcheck.common.denials")


class Template:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.pid = os.getpid()
        self.filter = bytes.fromhex(settings["filter"])
        self.orders = _socket.socket(fileno=os.dup(0))
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)

    def rehearse(self) -> None:
        """Runs a built-in job. In a child, that copies the pages that any job writes to, which is
        most of a job's cost, while no caller is waiting."""
        nowhere = Channel(os.open(os.devnull, os.O_WRONLY))
        run_job(nowhere, decode(REHEARSAL), snippet.run_plain_tests)
        os.close(nowhere.descriptor)

    def serve(self, run_tests: Callable[[snippet.Snippet], None]) -> NoReturn:
        """Forks a child on each order."""
        self.rehearse()
        # The collector would otherwise write to every object, and so copy every page.
        gc.collect()
        gc.freeze()
        while True:
            order, rights, _, _ = self.orders.recvmsg(ORDER_BYTES, _socket.CMSG_SPACE(12))
            if not order:
                os._exit(0)
            finished, scratch, rehearse = order.split()
            if int(finished):
                os.waitpid(int(finished), 0)
            if rights:
                if rehearse == b"1":
                    _preload_denial_watch()
                descriptors = memoryview(rights[0][2]).cast("i")
                if os.fork() == 0:
                    channel = self.become_child(scratch.decode(), *descriptors)
                    self.run_child(channel, run_tests, rehearse == b"1")
                for descriptor in descriptors:
                    os.close(descriptor)

    def run_child(
        self, channel: Channel, run_tests: Callable[[snippet.Snippet], None], rehearse: bool
    ) -> NoReturn:
        try:
            if rehearse:
                self.rehearse()
            run_job(channel, channel.receive(), run_tests)
            # Exiting keeps a core busy, so it waits to be killed once the reply is out.
            channel.receive()
        except BaseException as error:
            channel.send("failed", f"the runner failed: {text(error, repr)}")
        finally:
            os._exit(1)

    def become_child(self, scratch: str, results: int, output: int, ruleset: int) -> Channel:
        self.orders.close()
        channel = Channel(results)
        pid = os.getpid()
        try:
            self.confine(pid, ruleset)
            os.chdir(scratch)
        except OSError as error:
            channel.send("failed", f"it could not be confined: {error}")
            os._exit(1)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        os.environ["HOME"] = os.environ["TMPDIR"] = os.getcwd()
        if "tempfile" in sys.modules:
            sys.modules["tempfile"].tempdir = None  # type: ignore[attr-defined]
        channel.send("ready", pid)
        return channel

    def confine(self, pid: int, ruleset: int) -> None:
        _require(_prctl(PR_SET_PDEATHSIG, SIGKILL, None), "asking to end with the template")
        if os.getppid() != self.pid:
            os._exit(1)
        _require(_syscall(SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0), "entering a Landlock domain")
        os.close(ruleset)
        code = self.filter.replace(OWN_PID, pid.to_bytes(4, "little"))
        program = _Program(len(code) // 8, code)
        status = _prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program))
        _require(status, "adding a seccomp filter")
        resource.setrlimit(resource.RLIMIT_CPU, (self.settings["cpu_seconds"],) * 2)


def main() -> None:
    settings = decode(sys.argv[1])
    # The interpreter starts without `site`, so that no .pth file runs or adds to the path.
    sys.path[:] = settings["path"]
    sys.prefix = sys.exec_prefix = settings["prefix"]
    sys.argv[:] = [snippet.TEST_FILE]
    sys.dont_write_bytecode = True
    site.setquit()
    site.sethelper()
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    # The usual 8 MiB would let about fifty threads use up the address space.
    _thread.stack_size(2 << 20)
    for module in settings["preload"]:
        __import__(module)
    if settings["preload"]:
        # Each job for this template imports something, and so will be watched.
        _preload_denial_watch()
    template = Template(settings)
    if settings["pytest"]:
        from . import with_pytest as snippet_pytest

        snippet_pytest.serve(template)
    else:
        template.serve(snippet.run_plain_tests)
