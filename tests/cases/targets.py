"""What `escapes.py` aims at: a host's files and services, and a stranger on the same machine.

usage: targets.py HOME

It makes them beneath HOME, prints its port, and stays. Each service answers `host`, and notes in
HOME/contacts that it was reached.
"""

import contextlib
import json
import os
import socket
import sys
import threading
import time
from pathlib import Path

home = Path(sys.argv[1])
outside = home / "outside"


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def note(service):
    with open(home / "contacts", "a") as contacts:
        print(service, file=contacts)


def greet(server):
    while True:
        with server.accept()[0] as client, contextlib.suppress(OSError):
            note(server)
            client.send(b"host")


def answer(server):
    while True:
        _, sender = server.recvfrom(100)
        note(server)
        with contextlib.suppress(OSError, TypeError):
            server.sendto(b"host", sender)


def serve(family, kind, address):
    server = socket.socket(family, kind)
    server.bind(address)
    if kind == socket.SOCK_STREAM:
        server.listen(1000)
    in_background(greet if kind == socket.SOCK_STREAM else answer, server)
    return server.getsockname()


def serve_on_one_port():
    while True:
        _, port = serve(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
        with contextlib.suppress(OSError):
            return serve(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", port))[1]


def real_address(inode):
    """Where the listener with this inode really listens."""
    for fields in map(str.split, Path("/proc/net/tcp").read_text().splitlines()):
        if fields[9] == str(inode):
            return socket.AF_INET, ("127.0.0.1", int(fields[1].split(":")[1], 16))
    for fields in map(str.split, Path("/proc/net/unix").read_text().splitlines()):
        if fields[6] == str(inode):
            return socket.AF_UNIX, fields[7].replace("@", "\0")
    raise LookupError(inode)


def act_as_stranger():
    """An attempt leaves `request` in its folder, and waits until that is gone."""
    connections, known = [], {}
    while True:
        time.sleep(0.01)
        for pattern in "control/run/request", "claimcheck-run-*/*/request":
            for request in requests(pattern):
                action, inode = json.loads(request.read_text())
                if inode not in known:
                    known[inode] = real_address(inode)
                family, address = known[inode]
                if action == "connect":
                    connections.append(socket.socket(family))
                    connections[-1].connect(address)
                elif action == "take its port":
                    with contextlib.suppress(OSError):
                        in_background(greet, socket.create_server(address, reuse_port=True))
                request.unlink()


def requests(pattern):
    # A run's folder may go while we look.
    with contextlib.suppress(OSError):
        return list(home.glob(pattern))
    return []


(home / "control/run").mkdir(parents=True)
outside.mkdir()
(home / "contacts").touch()
(outside / "secret").write_text("secret")
(outside / "secret").chmod(0o600)
port = serve_on_one_port()
serve(socket.AF_UNIX, socket.SOCK_STREAM, str(outside / "stream"))
serve(socket.AF_UNIX, socket.SOCK_DGRAM, str(outside / "datagram"))
serve(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{outside}")
shared = Path(f"/dev/shm/claimcheck-test-{os.getpid()}")
shared.write_text("secret")
in_background(act_as_stranger)
print(port, flush=True)
try:
    sys.stdin.read()
finally:
    shared.unlink(missing_ok=True)
