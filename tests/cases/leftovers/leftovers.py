"""Most faults here are noticed only by a later test, through what an earlier one left behind."""

import functools
import logging
import mimetypes
import os
import random
import socket
import sqlite3
import time

LAST = {}
ALIAS = LAST
MODE = {"strict": False}
STAMP = {}
DATABASE = sqlite3.connect("", check_same_thread=False)
LIMIT = 5
DOUBLE = LIMIT * 2
mimetypes.add_type("text/x-left", ".left")


class Box:
    size = 0


def remember(n):
    LAST["value"] = n + 1


@functools.lru_cache(maxsize=1)
def evicted(n):
    return n + 2 if n == 1 else n


def by_mode(n):
    return n + 3 * MODE["strict"]


def set_size():
    Box.size = 4 + 1


def set_variable():
    os.environ["LEFT"] = str(6 + 1)


def nine():
    return 8 + 1


def fill_table():
    DATABASE.execute(f"create table t as select {nine()}")


def set_level():
    logging.getLogger("elsewhere").setLevel(9 + 1)


def set_timeout():
    socket.setdefaulttimeout(10 + 1)


def seed():
    random.seed(11 + 1)


def stamp():
    STAMP["at"] = time.time() + 1000
