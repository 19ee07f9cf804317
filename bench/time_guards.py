"""Times verdicts on snippets through stdio, HTTP and the command. Needs bubblewrap, as a peer."""

import json
import shutil
import subprocess
import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path

from harness import CLAIMCHECK, Client, HttpClient, StdioClient, heading, memory_mb, race, row

PEER = [sys.executable, str(Path(__file__).with_name("unconfined_server.py"))]
CODE = "def mean(xs):\n    return sum(xs) {} len(xs)\n"
PLAIN = "assert mean([1, 2]) == 1.5\n"
UNITTEST = """
import unittest
class MeanTest(unittest.TestCase):
    def test_half(self):
        self.assertEqual(mean([1, 2]), 1.5)
unittest.main()
"""
PYTEST = """
import pytest
@pytest.mark.parametrize("xs, wanted", [([2], 2), ([1, 2], 1.5)])
def test_mean(xs, wanted):
    assert mean(xs) == pytest.approx(wanted)
"""
# Near the limit of 20,000 characters.
BULK = "".join(
    f"def step_{n}(x):\n    return [y * {n} for y in x if y > {n}]\n" for n in range(330)
)


def sources(test: str, bulk: str = "") -> dict[str, str]:
    """Different on every call, so that no cache could help."""
    head = f"TAG = '{uuid.uuid4()}'\n{bulk}"
    fixed, broken = head + CODE.format("/"), head + CODE.format("//")
    return {"fixed_code": fixed, "broken_code": broken, "test_code": test}


def ask(client: Client, test: str = PLAIN, bulk: str = "") -> None:
    assert client.call("verify_guard", **sources(test, bulk))["verdict"] == "KILLED"


def bubblewrap(test: str, *options: str) -> None:
    request = sources(test)
    for side, status in ("fixed_code", 0), ("broken_code", 1):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "test_mean.py").write_text(request[side] + test)
            jail = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev"]
            command = [*jail, "--bind", folder, folder, sys.executable, *options, "test_mean.py"]
            assert subprocess.run(command, cwd=folder, capture_output=True).returncode == status


def command(folder: Path) -> None:
    options = []
    for name, text in sources(PLAIN).items():
        (folder / name).write_text(text)
        options += [f"--{name.removesuffix('_code')}", str(folder / name)]
    subprocess.run([CLAIMCHECK, "verify", *options], check=True, stdout=subprocess.DEVNULL)


def batch(lines: int) -> None:
    text = "".join(json.dumps(sources(PLAIN)) + "\n" for _ in range(lines))
    arguments = [CLAIMCHECK, "verify", "--batch", "-"]
    subprocess.run(arguments, input=text.encode(), check=True, stdout=subprocess.DEVNULL)


def start_up() -> None:
    running: list[Client] = []

    def first_verdict(server: list[str]) -> None:
        running.append(StdioClient(server))
        ask(running[-1])

    ours, theirs = partial(first_verdict, [CLAIMCHECK, "stdio"]), partial(first_verdict, PEER)
    row("Start to first verdict, beside the unconfined server", *race(ours, theirs, 1, 0.1), 10)
    # Others of the same kind would share pages, and shrink each one's share.
    for client in running[:-2]:
        client.__exit__()
    with running[-2] as last, running[-1] as peer:
        sizes = memory_mb(last.process.pid), memory_mb(peer.process.pid)
    row("Memory then, children included", *sizes, 2, "MB")


def main() -> None:
    if not shutil.which("bwrap"):
        sys.exit("Install bubblewrap, which is one of the peers.")
    heading("Verdicts")
    start_up()
    plain = partial(bubblewrap, PLAIN, "-IS")
    with StdioClient([CLAIMCHECK, "stdio"]) as ours, StdioClient(PEER) as peer:
        for test in PLAIN, UNITTEST, PYTEST:
            ask(ours, test)
        times = race(partial(ask, ours), partial(ask, peer), 30, 0.02)
        row("Idle stdio server, beside the unconfined one", *times, 1)
        times = race(partial(ask, ours, bulk=BULK), partial(ask, peer, bulk=BULK), 10, 0.02)
        row("The same, with 20,000 characters of code", *times, 1)
        row("Back to back, beside bubblewrap", *race(partial(ask, ours), plain, 80), 10)
        times = race(partial(ask, ours, UNITTEST), partial(bubblewrap, UNITTEST, "-IS"), 15)
        row("unittest, beside bubblewrap", *times, 10)
        times = race(partial(ask, ours, PYTEST), partial(bubblewrap, PYTEST, "-mpytest"), 6)
        row("pytest, beside bubblewrap", *times, 10)
    served = HttpClient([CLAIMCHECK, "streamable-http", "--bind", "127.0.0.1:{port}"])
    with served, HttpClient([*PEER, "{port}"]) as unconfined:
        times = race(partial(ask, served), partial(ask, unconfined), 30, 0.02)
        row("Idle HTTP server, beside the unconfined one", *times, 2)
    with tempfile.TemporaryDirectory() as folder:
        row(
            "One `verify` command, beside bubblewrap",
            *race(partial(command, Path(folder)), plain, 10),
            None,
        )
    whole, one = race(partial(batch, 2000), plain, 1, turns=3)
    row("A line of `verify --batch`, beside bubblewrap", whole / 2000, one, 10)


main()
