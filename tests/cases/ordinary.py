"""What a project's tests may do. Each test passes under plain pytest, and must pass in the sandbox.

They talk only to sockets that they made themselves.
"""

import array
import asyncio
import contextlib
import ctypes
import errno
import glob
import io
import mmap
import multiprocessing
import os
import select
import shutil
import signal
import socket
import stat
import struct
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import shared_memory

import pytest

LOOPBACK = ("127.0.0.1", 0)


@contextlib.contextmanager
def fails_with(number):
    with pytest.raises(OSError) as caught:
        yield
    assert caught.value.errno == number


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


def udp(address=LOOPBACK, family=socket.AF_INET):
    made = socket.socket(family, socket.SOCK_DGRAM)
    made.bind(address)
    return made


def talk(server, client):
    """Accepts `client`, and checks that the two ends agree."""
    accepted, peer = server.accept()
    with accepted, client:
        client.sendall(b"ping")
        assert accepted.recv(4) == b"ping"
        assert (peer, accepted.getpeername()) == (client.getsockname(), client.getsockname())
        assert accepted.getsockname() == client.getpeername()


def test_tcp_addresses():
    for bound, asked in [
        ("127.0.0.1", "127.0.0.1"),
        ("127.0.0.1", "localhost"),
        ("127.0.0.1", "0.0.0.0"),
        ("127.8.9.10", "127.8.9.10"),
        ("", "127.0.0.2"),
    ]:
        with socket.create_server((bound, 0)) as server:
            assert server.getsockname()[0] == (bound or "0.0.0.0")
            talk(server, socket.create_connection((asked, server.getsockname()[1])))


def test_ipv6():
    if not has_ipv6():
        return
    with socket.create_server(("::1", 0), family=socket.AF_INET6) as server:
        talk(server, socket.create_connection(server.getsockname()[:2]))
        with socket.create_server(("127.0.0.1", server.getsockname()[1])):
            assert server.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY) == 1
    with socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True) as server:
        client = socket.create_connection(("127.0.0.1", server.getsockname()[1]))
        assert server.accept()[1][:2] == ("::ffff:127.0.0.1", client.getsockname()[1])


def test_a_port_is_taken_until_it_is_closed():
    server = socket.create_server(LOOPBACK)
    address, duplicate = server.getsockname(), server.dup()
    talk(server, socket.create_connection(address))
    server.close()
    with fails_with(errno.EADDRINUSE):
        socket.create_server(address)
    duplicate.close()
    with socket.create_server(address) as again:
        assert again.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR) == 1
        talk(again, socket.create_connection(address))


def test_a_shared_port():
    first = socket.create_server(LOOPBACK, reuse_port=True)
    with socket.create_server(first.getsockname(), reuse_port=True) as second:
        first.close()
        talk(second, socket.create_connection(second.getsockname()))


def test_a_closed_port_refuses():
    with socket.socket() as reserved:
        reserved.bind(LOOPBACK)
        client = socket.socket()
        with fails_with(errno.ECONNREFUSED):
            client.connect(reserved.getsockname())
        with fails_with(errno.ENOTCONN):
            client.getpeername()
        impatient = socket.socket()
        impatient.setblocking(False)
        assert impatient.connect_ex(reserved.getsockname()) == errno.EINPROGRESS
        select.select([], [impatient], [])
        assert impatient.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == errno.ECONNREFUSED
        reserved.listen()
        client.connect(reserved.getsockname())
        talk(reserved, client)


def test_closing_reaches_the_other_end():
    with socket.create_server(LOOPBACK) as server:
        socket.create_connection(server.getsockname()).close()
        assert server.accept()[0].recv(1) == b""
        never_accepted = socket.create_connection(server.getsockname())
    with fails_with(errno.ECONNRESET):
        never_accepted.recv(1)


def test_a_full_queue_makes_a_client_wait():
    with socket.create_server(LOOPBACK, backlog=0) as server, ThreadPoolExecutor() as pool:
        first = socket.create_connection(server.getsockname())
        with pytest.raises(socket.timeout):
            socket.create_connection(server.getsockname(), timeout=0.05)
        second = pool.submit(socket.create_connection, server.getsockname())
        time.sleep(0.05)
        talk(server, first)
        talk(server, second.result())


def test_many_connections():
    with socket.create_server(LOOPBACK) as server:
        kept = socket.create_connection(server.getsockname())
        accepted, _ = server.accept()
        for _ in range(2500):
            socket.socket().close()
            talk(server, socket.create_connection(server.getsockname()))
        assert accepted.getpeername() == kept.getsockname()


def test_a_blocked_accept_can_be_ended():
    def interrupt(*_):
        raise InterruptedError

    with socket.create_server(LOOPBACK) as server, ThreadPoolExecutor() as pool:
        previous = signal.signal(signal.SIGALRM, interrupt)
        # First alone, and then beside another thread.
        for _ in range(2):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            with pytest.raises(InterruptedError):
                server.accept()
            pool.submit(int)
        signal.signal(signal.SIGALRM, previous)
        blocked = pool.submit(server.accept)
        time.sleep(0.05)
        server.shutdown(socket.SHUT_RDWR)
        assert blocked.exception().errno == errno.EINVAL
    with socket.create_server(LOOPBACK) as server, fails_with(errno.EAGAIN):
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 30_000))
        server.accept()


def test_a_server_in_another_process_inherits_its_socket():
    serve = "import socket, sys; socket.socket(fileno=int(sys.argv[1])).accept()[0].send(b'hi')"
    with socket.create_server(LOOPBACK) as server:
        address, number = server.getsockname(), server.fileno()
        child = subprocess.Popen([sys.executable, "-c", serve, str(number)], pass_fds=[number])
    assert socket.create_connection(address).recv(2) == b"hi"
    assert child.wait() == 0


def test_a_process_uses_sockets_before_and_after_it_runs_another_program():
    use = "import socket; assert socket.create_server(('127.0.0.1', 0)).getsockname()[1]"
    again = f"import os, sys; os.execv(sys.executable, [sys.executable, '-c', {use!r}])"
    assert subprocess.call([sys.executable, "-c", f"{use}; {again}"]) == 0


def test_a_listener_survives_being_passed():
    sender, receiver = socket.socketpair()
    with socket.create_server(LOOPBACK) as server:
        address = server.getsockname()
        socket.send_fds(sender, [b"x"], [server.fileno()])
    time.sleep(0.3)
    client = socket.create_connection(address)
    talk(socket.socket(fileno=socket.recv_fds(receiver, 1, 1)[1][0]), client)


def test_asyncio():
    async def echo(reader, writer):
        writer.writelines([await reader.readexactly(1 << 20), b"!"])
        await writer.drain()
        writer.close()

    async def ask(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(bytes(1 << 20))
        answer = await reader.read()
        writer.close()
        return len(answer)

    async def main():
        async with await asyncio.start_server(echo, *LOOPBACK) as server:
            port = server.sockets[0].getsockname()[1]
            assert await asyncio.gather(*(ask(port) for _ in range(20))) == [(1 << 20) + 1] * 20

    asyncio.run(main())


def test_udp():
    server, client = udp(), socket.socket(type=socket.SOCK_DGRAM)
    assert socket.socket(fileno=os.dup(server.fileno())).type == socket.SOCK_DGRAM
    client.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 5)
    for message in b"first", b"", b"too long":
        client.sendto(message, server.getsockname())
    sender = ("127.0.0.1", client.getsockname()[1])
    assert server.recvfrom(9, socket.MSG_PEEK) == server.recvfrom(9) == (b"first", sender)
    assert server.recvfrom(9) == (b"", sender)
    assert server.recvmsg(3) == (b"too", [], socket.MSG_TRUNC, sender)
    with fails_with(errno.EMSGSIZE):
        client.sendto(bytes(70_000), server.getsockname())
    with fails_with(errno.EADDRINUSE):
        udp(server.getsockname())
    with ThreadPoolExecutor() as pool:
        blocked = pool.submit(client.recvfrom, 9)
        time.sleep(0.05)
        server.sendmsg([b"a", b"b"], [], 0, sender)
        assert blocked.result() == (b"ab", server.getsockname())


def test_connected_udp():
    server, first, second = udp(), udp(), udp()
    first.connect(server.getsockname())
    first.send(b"1")
    assert server.recv(1) == b"1"
    second.sendto(b"ignored", first.getsockname())
    second.sendto(b"2", server.getsockname())
    assert server.recvfrom(1) == (b"2", second.getsockname())
    server.sendto(b"3", first.getsockname())
    assert first.recv(9) == b"3"
    second.connect(server.getsockname())
    second.send(b"last words")
    second.close()
    assert server.recv(10) == b"last words"
    server.close()
    time.sleep(0.5)  # With the network opened, the sandbox frees a real port a moment late.
    first.send(b"anyone?")
    with fails_with(errno.ECONNREFUSED):
        first.recvfrom(1)


def test_unix_sockets(tmp_path):
    path = str(tmp_path / "sock")
    for kind, name in [
        (socket.SOCK_STREAM, path),
        (socket.SOCK_SEQPACKET, f"{path}2"),
        (socket.SOCK_STREAM, f"\0{path}"),
    ]:
        with socket.socket(socket.AF_UNIX, kind) as server:
            server.bind(name)
            server.listen()
            client = socket.socket(socket.AF_UNIX, kind)
            client.connect(name)
            talk(server, client)
    assert stat.S_ISSOCK(os.stat(path).st_mode)
    with fails_with(errno.EADDRINUSE):
        socket.socket(socket.AF_UNIX).bind(path)
    with fails_with(errno.ECONNREFUSED):
        socket.socket(socket.AF_UNIX).connect(path)
    os.unlink(path)
    with fails_with(errno.ENOENT):
        socket.socket(socket.AF_UNIX).connect(path)


def test_unix_datagrams_are_never_lost(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server, client = udp("server", socket.AF_UNIX), udp("client", socket.AF_UNIX)
    client.connect(server.getsockname())

    def send_all():
        for number in range(1000):
            client.send(b"%d" % number)

    threading.Thread(target=send_all).start()
    time.sleep(0.1)
    for number in range(1000):
        assert server.recvfrom(9) == (b"%d" % number, client.getsockname())
    left, right = socket.socketpair(type=socket.SOCK_DGRAM)
    left.sendmsg([b"x"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [0]))])
    assert len(socket.recv_fds(right, 1, 1)[1]) == 1


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(method):
    context = multiprocessing.get_context(method)
    with context.Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
    with context.Manager() as manager:
        shared = manager.list()
        child = context.Process(target=shared.append, args=[context.Value("i", 3).value])
        child.start()
        child.join()
        assert list(shared) == [3]


def test_many_semaphores_stay_within_the_limits():
    contexts = [multiprocessing.get_context(method) for method in ("fork", "spawn")]
    locks = [context.Lock() for context in contexts for _ in range(150)]
    time.sleep(1)
    assert all(lock.acquire() for lock in locks)


def test_shared_memory():
    made = shared_memory.SharedMemory(create=True, size=10)
    made.buf[0] = 7
    with contextlib.closing(shared_memory.SharedMemory(made.name)) as opened:
        assert opened.buf[0] == 7
    made.close()
    made.unlink()
    with fails_with(errno.ENOENT):
        shared_memory.SharedMemory(made.name)
    nameless = os.memfd_create("nameless")
    os.posix_fallocate(nameless, 0, 100)
    assert len(mmap.mmap(nameless, 0)) == 100


def test_watching_files(tmp_path):
    libc, created = ctypes.CDLL(None), 0x100
    for _ in range(200):
        os.close(libc.inotify_init())
    first, second = libc.inotify_init(), libc.inotify_init1(os.O_NONBLOCK)
    watch = libc.inotify_add_watch(first, bytes(tmp_path), created)
    assert libc.inotify_add_watch(second, os.path.dirname(os.__file__).encode(), created) > 0
    (tmp_path / "new").touch()
    event = os.read(first, 100)
    assert (struct.unpack_from("iI", event), event[16:19]) == ((watch, created), b"new")
    assert libc.inotify_rm_watch(first, watch) == 0


def test_watching_many_folders_with_two_instances(tmp_path):
    libc, created = ctypes.CDLL(None), 0x100
    instances = [libc.inotify_init1(os.O_NONBLOCK) for _ in range(2)]
    for batch in range(4):
        for number in range(150):
            (folder := tmp_path / f"{batch}-{number}").mkdir()
            watch = libc.inotify_add_watch(instances[batch % 2], bytes(folder), created)
        (folder / "new").touch()
        assert struct.unpack_from("i", os.read(instances[batch % 2], 100)) == (watch,)
    os.dup2(0, instances[1])
    assert libc.inotify_add_watch(instances[1], bytes(tmp_path), created) == -1


def test_files_and_tools(tmp_path):
    copy = shutil.copy2(__file__, tmp_path / "copy")
    os.chmod(copy, 0o700)
    os.utime(copy, (1, 1))
    assert (os.stat(copy).st_mode & 0o777, os.stat(copy).st_mtime) == (0o700, 1)
    with tarfile.open(tmp_path / "other.tar", "w") as archive:
        member = tarfile.TarInfo("theirs")
        member.uid = 1234
        archive.addfile(member, io.BytesIO())
    script = "tar xf other.tar && ln -s copy link && mkdir all && nice cp -a copy link theirs all"
    said = subprocess.run(script, shell=True, cwd=tmp_path, capture_output=True)
    assert (said.returncode, said.stderr) == (0, b"")


def test_facts_about_the_machine():
    quotas = glob.glob("/sys/fs/cgroup/cpu.max") + glob.glob("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")
    for path in "/etc/hosts", "/proc/meminfo", "/proc/sys/kernel/random/boot_id", *quotas:
        with open(path) as file:
            assert file.read()


def test_signals_and_terminals():
    child = subprocess.Popen(["sleep", "9"], start_new_session=True)
    os.killpg(child.pid, signal.SIGTERM)
    assert child.wait() == -signal.SIGTERM
    master, terminal = os.openpty()
    os.write(terminal, b"x")
    assert os.read(master, 1) == b"x"
