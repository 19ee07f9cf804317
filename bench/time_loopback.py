"""Times suites that use the loopback, in the sandbox and under plain pytest.

`pr` runs a test several times and on two sides, so its own time would not compare. Instead, one
outer test runs a whole suite once, and fails with the time that this took.
"""

import re
import shutil
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import CLAIMCHECK, heading
from projects import environment, git, run

TURNS = 5
MOST_SLOWDOWN = 1.2

OUTER_TEST = """
import subprocess, sys, time

def test_time():
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "pytest", "-pno:cacheprovider", "suite.py"], check=True)
    assert False, f"took {time.perf_counter() - start:.4f} seconds"
"""

THREADED_SERVER = """
import http.server, threading, pytest, requests

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

@pytest.fixture(scope="module")
def url():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()

@pytest.mark.parametrize("number", range(300))
def test(url, number):
    for _ in range(3):
        assert requests.get(url).ok
"""

SERVER_FOR_EACH_TEST = """
import asyncio, pytest
from aiohttp import test_utils, web

async def greet(request):
    return web.Response(text="hello")

async def ask():
    application = web.Application()
    application.router.add_get("/", greet)
    async with test_utils.TestClient(test_utils.TestServer(application)) as client:
        return await (await client.get("/")).text()

@pytest.mark.parametrize("number", range(500))
def test(number):
    assert asyncio.run(ask()) == "hello"
"""

ONLY_CONNECTIONS = """
import socket

def test():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        for _ in range(10_000):
            with socket.create_connection(address), server.accept()[0]:
                pass
"""

# The last is the worst case, and no suite that anyone would write, so it has no goal.
SUITES = [
    ("900 requests to a threaded server", THREADED_SERVER, MOST_SLOWDOWN),
    ("500 aiohttp tests, each with its own server", SERVER_FOR_EACH_TEST, MOST_SLOWDOWN),
    ("10,000 connections and nothing else", ONLY_CONNECTIONS, None),
]


def repository(home: Path, suite: str) -> Path:
    shutil.rmtree(folder := home / "repository", ignore_errors=True)
    folder.mkdir()
    (folder / "suite.py").write_text(suite)
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Base")
    (folder / "lib.py").write_text("CHANGED = True\n")
    (folder / "test_outer.py").write_text(OUTER_TEST)
    return folder


def seconds(folder: Path, *command: str) -> float:
    said = run(folder, *command, check=False)
    if not (found := re.search(r"took ([\d.]+) seconds", said)):
        raise RuntimeError(said)
    return float(found[1])


def plain_seconds(folder: Path) -> float:
    """`pr` runs two sessions at once, so plain pytest gets the same company."""
    command = ["setsid", "--wait", "python", "-m", "pytest", "-pno:cacheprovider"]
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(seconds, folder, *command) for _ in range(2)]
    return runs[0].result()


def compare(name: str, folder: Path, goal: float | None) -> None:
    (policy := folder.with_name("policy.toml")).write_text("luck.most_rounds = 1\n")
    confined = [CLAIMCHECK, "pr", "--json", "--budget=0", "--base=main", f"--policy={policy}"]
    turns = [(seconds(folder, *confined), plain_seconds(folder)) for _ in range(TURNS)]
    ours, theirs = (statistics.median(times) for times in zip(*turns, strict=True))
    slowdown = ours / theirs
    verdict = "" if goal is None else f"at most {goal}" + ("" if slowdown <= goal else ", missed")
    print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {slowdown:.2f} times as long | {verdict} |")


heading("The private loopback, beside plain pytest")
packages = environment("loopback", ["pytest==8.3.5", "requests==2.32.3", "aiohttp==3.12.15"])
for title, source, most in SUITES:
    compare(title, repository(packages, source), most)
