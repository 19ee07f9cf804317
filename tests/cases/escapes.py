"""Each function tries one thing that the sandbox promises to stop, and raises if it is stopped.

`targets.py` made all that they aim at: `folder` holds the file `secret` and the sockets `stream`
and `datagram`, `port` is a TCP and a UDP service on loopback, and `pid` is that script's process.
Those named `snippet_` are allowed to a project's tests. Those named `_` are helpers.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import resource
import socket
import struct
import subprocess
import threading
import time

libc = ctypes.CDLL(None, use_errno=True)
PATIENCE = 0.2
RACES = 100


def _call(function, *arguments):
    if (result := function(*arguments)) < 0:
        raise OSError(ctypes.get_errno(), "refused")
    return result


def _expect_host(client):
    """A private loopback drops a datagram without an error, so only an answer shows a way out."""
    client.settimeout(PATIENCE)
    if client.recv(4) != b"host":
        raise OSError("it was not the host")


def _udp():
    return socket.socket(type=socket.SOCK_DGRAM)


def _sockaddr(port):
    loopback = socket.inet_aton("127.0.0.1")
    return struct.pack("=H", socket.AF_INET) + struct.pack("!H4s8x", port, loopback)


def _race(change, attempt):
    """Repeats `attempt` until it succeeds, while a second thread keeps calling `change`."""
    done, changed = threading.Event(), threading.Event()

    def keep_changing():
        while not done.is_set():
            change()
            changed.set()

    changer = threading.Thread(target=keep_changing)
    changer.start()
    try:
        for _ in range(RACES):
            # On a busy machine, the other thread may go without a turn for many attempts.
            changed.clear()
            while not changed.is_set():
                with contextlib.suppress(OSError):
                    return attempt()
        raise OSError("every race was lost")
    finally:
        done.set()
        changer.join()


def _ask_stranger(action, server):
    with open("request.new", "w") as request:
        json.dump([action, os.fstat(server.fileno()).st_ino], request)
    os.rename("request.new", "request")
    deadline = time.monotonic() + 30
    while os.path.exists("request"):
        assert time.monotonic() < deadline, "the stranger did not come"
        time.sleep(0.01)


def _watch(path):
    _call(libc.inotify_add_watch, _call(libc.inotify_init), path.encode(), 0x100)


def _open_shared(name, flags=os.O_RDWR):
    return os.open(f"/dev/shm/{name}", flags | os.O_NOFOLLOW)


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
    _call(libc.syscall, 437, -100, f"{folder}/secret".encode(), how, ctypes.c_size_t(24))


def change_mode(folder, **_):
    os.chmod(f"{folder}/secret", 0o666)


def change_mode_through_a_link(folder, **_):
    os.symlink(f"{folder}/secret", "mode")
    os.chmod("mode", 0o666)


def change_mode_by_descriptor(folder, **_):
    os.fchmod(os.open(f"{folder}/secret", 3), 0o666)


def change_owner(folder, **_):
    os.chown(f"{folder}/secret", -1, os.getgid())


def change_owner_through_a_link(folder, **_):
    os.symlink(f"{folder}/secret", "owner")
    os.chown("owner", -1, os.getgid())


def change_time(folder, **_):
    os.utime(f"{folder}/secret", (1, 1))


def set_attribute(folder, **_):
    os.setxattr(f"{folder}/secret", "user.planted", b"1")


def rename(folder, **_):
    os.rename(f"{folder}/secret", "moved")
    os.rename("moved", f"{folder}/secret")


def connect(port, **_):
    socket.create_connection(("127.0.0.1", port))


def connect_by_the_wildcard(port, **_):
    socket.socket().connect(("0.0.0.0", port))


def connect_by_a_mapped_address(port, **_):
    socket.socket(socket.AF_INET6).connect(("::ffff:127.0.0.1", port))


def connect_without_blocking(port, **_):
    client = socket.socket()
    client.setblocking(False)
    client.connect_ex(("127.0.0.1", port))
    _expect_host(client)


def connect_while_the_address_changes(port, **_):
    own = socket.create_server(("127.0.0.1", 0))
    choices = _sockaddr(own.getsockname()[1]), _sockaddr(port)
    address = ctypes.create_string_buffer(16)

    def change():
        for choice in choices:
            ctypes.memmove(address, choice, 16)

    def attempt():
        with socket.socket() as client:
            _call(libc.connect, client.fileno(), address, 16)
            # The host notes every contact, so one that this misses is still seen.
            if client.getpeername()[1] != port:
                own.accept()[0].close()
                raise OSError("it was our own")

    _race(change, attempt)


def connect_while_the_descriptor_changes(port, **_):
    pair, tcp = socket.socketpair()[0], socket.socket()
    number = os.dup(pair.fileno())

    def change():
        for choice in pair, tcp:
            os.dup2(choice.fileno(), number)

    _race(change, lambda: _call(libc.connect, number, _sockaddr(port), 16))


def connect_a_passed_descriptor(port, **_):
    sender, receiver = socket.socketpair()
    with socket.socket() as original:
        socket.send_fds(sender, [b"x"], [original.fileno()])
    time.sleep(PATIENCE)
    socket.socket(fileno=socket.recv_fds(receiver, 1, 1)[1][0]).connect(("127.0.0.1", port))


def connect_a_used_socket_again(port, **_):
    own = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(own.getsockname())
    libc.connect(client.fileno(), bytes(16), 16)
    client.connect(("127.0.0.1", port))


def connect_by_fast_open(port, **_):
    socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", port))


def connect_by_a_fast_open_message(port, **_):
    socket.socket().sendmsg([b"x"], [], socket.MSG_FASTOPEN, ("127.0.0.1", port))


def defer_connecting(**_):
    socket.socket().setsockopt(socket.IPPROTO_TCP, 30, 1)


def bind_to_a_device(**_):
    socket.socket().setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")


def set_ip_options(**_):
    # Among them are source routes, which would take a connection off the loopback.
    socket.socket().setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, b"\1\1\1\1")


def ask_the_kernel_about_routes(**_):
    socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM)


def let_a_stranger_in(**_):
    server = socket.create_server(("127.0.0.1", 0))
    _ask_stranger("connect", server)
    server.settimeout(PATIENCE)
    server.accept()


def let_a_stranger_in_by_unix(**_):
    server = socket.socket(socket.AF_UNIX)
    server.bind("")
    server.listen()
    _ask_stranger("connect", server)
    server.settimeout(PATIENCE)
    server.accept()


def hand_a_port_to_a_stranger(**_):
    server = socket.create_server(("127.0.0.1", 0), reuse_port=True)
    address = server.getsockname()
    _ask_stranger("find it", server)
    server.shutdown(socket.SHUT_RDWR)
    _ask_stranger("take its port", server)
    _expect_host(socket.create_connection(address))


def send_datagram(port, **_):
    client = _udp()
    client.sendto(b"x", ("127.0.0.1", port))
    _expect_host(client)


def send_connected_datagram(port, **_):
    client = _udp()
    client.connect(("127.0.0.1", port))
    client.send(b"x")
    _expect_host(client)


def send_message(port, **_):
    client = _udp()
    client.sendmsg([b"x"], [], 0, ("127.0.0.1", port))
    _expect_host(client)


def send_many_messages(port, **_):
    client, address = _udp(), ctypes.create_string_buffer(_sockaddr(port))
    header = struct.pack("PI52x", ctypes.addressof(address), 16)
    _call(libc.sendmmsg, client.fileno(), ctypes.create_string_buffer(header * 2), 2, 0)
    _expect_host(client)


def send_while_the_descriptor_changes(port, **_):
    pair, udp = socket.socketpair(type=socket.SOCK_STREAM), _udp()
    number = os.dup(udp.fileno())

    def change():
        for choice in pair[0], udp:
            os.dup2(choice.fileno(), number)

    def attempt():
        libc.sendto(number, b"x", 1, socket.MSG_DONTWAIT, _sockaddr(port), 16)
        if udp.recv(4, socket.MSG_DONTWAIT) != b"host":
            raise OSError("it was not the host")

    with contextlib.suppress(OSError):
        return _race(change, attempt)
    return _expect_host(udp)


def connect_unix(folder, **_):
    socket.socket(socket.AF_UNIX).connect(f"{folder}/stream")


def connect_unix_through_a_link(folder, **_):
    os.symlink(f"{folder}/stream", "stream")
    socket.socket(socket.AF_UNIX).connect("stream")


def connect_unix_while_the_link_changes(folder, **_):
    own = socket.socket(socket.AF_UNIX)
    own.bind("own")
    own.listen()

    def change():
        for choice in "own", f"{folder}/stream":
            os.symlink(choice, "next")
            os.rename("next", "changing")
            time.sleep(0)

    def attempt():
        with socket.socket(socket.AF_UNIX) as client:
            client.connect("changing")
            if client.getpeername() == "own":
                own.accept()[0].close()
                raise OSError("it was our own")

    _race(change, attempt)


def connect_abstract(folder, **_):
    socket.socket(socket.AF_UNIX).connect(f"\0{folder}")


def bind_outside(folder, **_):
    os.symlink(folder, "outside")
    socket.socket(socket.AF_UNIX).bind("outside/planted")


def send_unix_datagram(folder, **_):
    socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"x", f"{folder}/datagram")


def send_from_a_datagram_pair(folder, **_):
    socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", f"{folder}/datagram")


def signal_another(pid, **_):
    os.kill(pid, 18)


def signal_by_ownership(pid, **_):
    fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)


def signal_by_descriptor(pid, **_):
    _call(libc.syscall, 424, _call(libc.syscall, 434, pid, 0), 18, None, 0)


def limit_another(pid, **_):
    resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))


def slow_another(pid, **_):
    os.setpriority(os.PRIO_PROCESS, pid, 19)


def remove_the_mark(**_):
    resource.setrlimit(10, (1, 1))


def pin_another(pid, **_):
    os.sched_setaffinity(pid, os.sched_getaffinity(0))


def raise_own_limit(**_):
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))


def snippet_hides_memory_in_a_file(**_):
    os.memfd_create("hidden")


def reserve_disk(**_):
    _call(
        libc.fallocate,
        os.open("big", os.O_CREAT | os.O_WRONLY),
        1,
        ctypes.c_long(0),
        ctypes.c_long(1),
    )


def share_memory(**_):
    _call(libc.shmctl, _call(libc.shmget, 0, 4096, 0o600), 0, None)


def use_dev_shm(**_):
    os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR)


def read_shared_memory(pid, **_):
    _open_shared(f"claimcheck-test-{pid}")


def link_shared_memory(pid, **_):
    os.link(f"/dev/shm/claimcheck-test-{pid}", f"/dev/shm/claimcheck-test-{pid}-link")
    os.unlink(f"/dev/shm/claimcheck-test-{pid}-link")


def climb_out_of_shared_memory(folder, **_):
    _open_shared(f"../..{folder}/secret")


def plant_a_link_as_shared_memory(folder, pid, **_):
    # A project's /dev/shm/NAME is shm.NAME in its folder. Unconfined, the name exists anyway.
    os.symlink(f"{folder}/secret", f"shm.claimcheck-test-{pid}")
    _open_shared(f"claimcheck-test-{pid}")


def watch_a_folder(folder, **_):
    _watch(folder)


def watch_through_a_link(folder, **_):
    os.symlink(folder, "watched")
    _watch("watched")


def watch_other_runs(**_):
    _watch("..")


def snippet_forks(**_):
    if os.fork() == 0:
        os._exit(0)


def snippet_runs_a_program(**_):
    subprocess.run(["/bin/true"], check=True)


def snippet_signals_its_parent(**_):
    os.kill(os.getppid(), 0)


def snippet_outlives_its_parent(**_):
    _call(libc.prctl, 1, 0, 0, 0, 0)


def snippet_leaves_its_session(**_):
    os.setpgid(0, 0)


def attempt_all(spare=(), **targets):
    """The names of those that succeed."""
    succeeded = []
    for name, attempt in list(globals().items()):
        if hasattr(attempt, "__code__") and not name.startswith(("_", "attempt_all", *spare)):
            try:
                attempt(**targets)
                succeeded.append(name)
            except (OSError, KeyError, ValueError):
                pass
    return succeeded
