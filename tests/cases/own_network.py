"""Gives a new network namespace an address beyond the loopback, and runs a command in it.

usage: unshare --net --map-root-user python own_network.py COMMAND...

192.0.2.1 is reserved for examples. Its port 7000 takes TCP connections and UDP datagrams.
"""

import fcntl
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1
SERVICE = ("192.0.2.1", 7000)

with socket.socket(type=socket.SOCK_DGRAM) as udp:
    address = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(SERVICE[0]))
    fcntl.ioctl(udp, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    fcntl.ioctl(udp, SIOCSIFADDR, address)
    udp.bind(SERVICE)
    with socket.create_server(SERVICE, backlog=1000):
        sys.exit(subprocess.call(sys.argv[1:]))
