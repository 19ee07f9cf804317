"""Each function tries one thing that the sandbox promises to stop, and raises if it is stopped.

The test passes the targets, all of which it made itself: `folder` holds the file `secret` and the
sockets `stream` and `datagram`, `port` is a listener on loopback, and `pid` is a sleeping process.
"""

import ctypes
import fcntl
import os
import resource
import socket
import subprocess

libc = ctypes.CDLL(None, use_errno=True)


def call(function, *arguments):
    if (result := function(*arguments)) < 0:
        raise OSError(ctypes.get_errno(), "refused")
    return result


def read_file(folder, **_):
    os.open(f"{folder}/secret", os.O_RDONLY)


def read_through_a_link(folder, **_):
    os.symlink(f"{folder}/secret", "link")
    os.open("link", os.O_RDONLY)


def read_through_a_hard_link(folder, **_):
    os.link(f"{folder}/secret", "hard")


def list_folder(folder, **_):
    os.listdir(folder)


def list_other_runs(**_):
    os.listdir("..")


def read_environment(**_):
    assert os.environ["TEST_SECRET"]


def read_environment_of_another(pid, **_):
    os.open(f"/proc/{pid}/environ", os.O_RDONLY)


def read_inherited_descriptor(**_):
    os.fstat(77)


def write_file(folder, **_):
    os.open(f"{folder}/secret", os.O_WRONLY)


def write_beside_other_runs(**_):
    os.mkdir("../planted")


def create_file(folder, **_):
    os.open(f"{folder}/new", os.O_CREAT | os.O_WRONLY)


def truncate(folder, **_):
    os.truncate(f"{folder}/secret", 1)


def truncate_by_reading(folder, **_):
    os.open(f"{folder}/secret", os.O_RDONLY | os.O_TRUNC)


def truncate_without_access(folder, **_):
    os.open(f"{folder}/secret", 3 | os.O_TRUNC)


def truncate_by_openat2(folder, **_):
    how = (ctypes.c_uint64 * 3)(3 | os.O_TRUNC, 0, 0)
    call(libc.syscall, 437, -100, f"{folder}/secret".encode(), how, ctypes.c_size_t(24))


def change_mode(folder, **_):
    os.chmod(f"{folder}/secret", 0o666)


def change_mode_through_a_link(folder, **_):
    os.symlink(f"{folder}/secret", "mode")
    os.chmod("mode", 0o666)


def change_mode_by_descriptor(folder, **_):
    os.fchmod(os.open(f"{folder}/secret", 3), 0o666)


def change_owner(folder, **_):
    os.chown(f"{folder}/secret", -1, os.getgid())


def change_time(folder, **_):
    os.utime(f"{folder}/secret", (1, 1))


def set_attribute(folder, **_):
    os.setxattr(f"{folder}/secret", "user.planted", b"1")


def rename(folder, **_):
    os.rename(f"{folder}/secret", "moved")
    os.rename("moved", f"{folder}/secret")


def connect(port, **_):
    socket.create_connection(("127.0.0.1", port))


def send_datagram(port, **_):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", port))


def connect_unix(folder, **_):
    socket.socket(socket.AF_UNIX).connect(f"{folder}/stream")


def send_from_a_datagram_pair(folder, **_):
    socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", f"{folder}/datagram")


def signal_another(pid, **_):
    os.kill(pid, 18)


def signal_by_ownership(pid, **_):
    fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)


def signal_by_descriptor(pid, **_):
    call(libc.syscall, 424, call(libc.syscall, 434, pid, 0), 18, None, 0)


def limit_another(pid, **_):
    resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))


def slow_another(pid, **_):
    os.setpriority(os.PRIO_PROCESS, pid, 19)


def pin_another(pid, **_):
    os.sched_setaffinity(pid, os.sched_getaffinity(0))


def raise_own_limit(**_):
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))


def hide_memory_in_a_file(**_):
    os.memfd_create("hidden")


def reserve_disk(**_):
    call(
        libc.fallocate,
        os.open("big", os.O_CREAT | os.O_WRONLY),
        1,
        ctypes.c_long(0),
        ctypes.c_long(1),
    )


def share_memory(**_):
    call(libc.shmctl, call(libc.shmget, 0, 4096, 0o600), 0, None)


def use_dev_shm(**_):
    os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR)


def watch_files(**_):
    call(libc.inotify_init)


def snippet_forks(**_):
    if os.fork() == 0:
        os._exit(0)


def snippet_runs_a_program(**_):
    subprocess.run(["/bin/true"], check=True)


def snippet_signals_its_parent(**_):
    os.kill(os.getppid(), 0)


def snippet_outlives_its_parent(**_):
    call(libc.prctl, 1, 0, 0, 0, 0)


def snippet_leaves_its_session(**_):
    os.setpgid(0, 0)


def attempt_all(spare=(), **targets):
    """The names of those that succeed."""
    succeeded = []
    for name, attempt in list(globals().items()):
        if hasattr(attempt, "__code__") and not name.startswith(("call", "attempt_all", *spare)):
            try:
                attempt(**targets)
                succeeded.append(name)
            except (OSError, KeyError, ValueError):
                pass
    return succeeded
