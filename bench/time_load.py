"""Puts the HTTP service under load, on loopback, for about two minutes. Fails on a wrong answer."""

import asyncio
import hashlib
import json
import os
import secrets
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from harness import CLAIMCHECK, PROTOCOL, StdioClient, memory_mb

CLIENTS = 64
TOKENS = [secrets.token_hex(32) for _ in range(8)]
CASES = [
    ("assert n == 1", "KILLED"),
    ("assert n > 0", "DECORATIVE"),
    ("assert n == 2", "BROKEN_TEST"),
    ("print(n)", "NO_ASSERTIONS"),
]
ENDLESS = ("while True: pass", "BROKEN_TEST")
ORDERLY = {"429", "503"}


def request(test: str) -> bytes:
    """Different on every call, so that no cache could help."""
    tag = f"TAG = '{secrets.token_hex(8)}'\n"
    code = {"fixed_code": f"{tag}n = 1", "broken_code": f"{tag}n = 2", "test_code": test}
    params = {"name": "verify_guard", "arguments": code}
    message = {"jsonrpc": "2.0", "id": tag, "method": "tools/call", "params": params}
    return json.dumps(message).encode()


def judge(reply: bytes, wanted: str) -> str:
    verdict = json.loads(reply).get("result", {}).get("structuredContent", {}).get("verdict")
    return "right" if verdict == wanted else "wrong"


class Server:
    def __init__(self, folder: Path) -> None:
        hashes = [hashlib.sha256(token.encode()).hexdigest() for token in TOKENS]
        (folder / "tokens").write_text("".join(f"t{n} sha256:{h}\n" for n, h in enumerate(hashes)))
        self.log = folder / "log"
        command = [CLAIMCHECK, "streamable-http", "--bind=127.0.0.1:0", "--no-claims"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*command, f"--tokens={folder}/tokens"], stderr=log)
        while '"ready"' not in self.log.read_text():
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.02)
        self.port = int(self.log.read_text().split("127.0.0.1:")[1].split("/")[0])


@asynccontextmanager
async def serving() -> AsyncIterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        try:
            yield server
        finally:
            server.process.terminate()
            server.process.wait()


class Caller:
    """One connection, opened again whenever the server closes it."""

    def __init__(self, server: Server, identity: int) -> None:
        self.server, self.token = server, TOKENS[identity % len(TOKENS)]
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self.outcomes: Counter[str] = Counter()
        self.milliseconds: list[float] = []

    async def call(self, test: str, wanted: str) -> str:
        self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.server.port)
        (reader, writer), body = self.streams, request(test)
        head = (
            f"POST /mcp HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {self.token}\r\n"
            f"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {PROTOCOL}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        reply = await reader.readexactly(int(head.split("content-length: ")[1].split()[0]))
        if "connection: close" in head:
            self.close()
        status = head.split()[1]
        if status == "200":
            return judge(reply, wanted)
        return status if "retry-after" in head else f"{status} with no Retry-After"

    def close(self) -> None:
        if self.streams:
            self.streams[1].close()
        self.streams = None

    async def repeat(self, cases: list[tuple[str, str]], seconds: float, pause: float = 0) -> None:
        end = time.monotonic() + seconds
        try:
            while (start := time.monotonic()) < end:
                outcome = await self.call(*cases[self.outcomes.total() % len(cases)])
                self.milliseconds.append((time.monotonic() - start) * 1000)
                self.outcomes[outcome] += 1
                await asyncio.sleep(1 if outcome in ORDERLY else pause)
        except ConnectionRefusedError:
            self.outcomes["not listening"] += 1
        except (OSError, asyncio.IncompleteReadError):
            self.outcomes["dropped"] += 1
        finally:
            self.close()


async def crowd(
    callers: list[Caller], cases: list[tuple[str, str]], seconds: float
) -> Counter[str]:
    await asyncio.gather(*(caller.repeat(cases, seconds) for caller in callers))
    return sum((caller.outcomes for caller in callers), Counter())


def show(measure: str, figure: Any, goal: str, is_met: bool) -> None:
    print(f"| {measure} | {figure} | {goal}{'' if is_met else ', missed'} |", flush=True)


def show_outcomes(measure: str, outcomes: Counter[str], *allowed: str) -> None:
    is_met = outcomes["right"] > 0 and set(outcomes) <= {"right", *ORDERLY, *allowed}
    figure = ", ".join(f"{count:,} {name}" for name, count in outcomes.most_common())
    show(measure, figure, "None wrong or dropped", is_met)
    assert is_met


def p99(callers: list[Caller]) -> float:
    return statistics.quantiles((ms for it in callers for ms in it.milliseconds), n=100)[-1]


async def a_minute_of_load() -> None:
    async with serving() as server:
        callers, sizes = [Caller(server, n) for n in range(CLIENTS)], []
        load = asyncio.create_task(crowd(callers, CASES, 60))
        for _ in range(11):
            await asyncio.sleep(5)
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            sizes.append(int(status.split("VmRSS:")[1].split()[0]) / 1024)
        show_outcomes(f"{CLIENTS} clients of {len(TOKENS)} identities for a minute", await load)
        show("Their 99th percentile", f"{p99(callers):.0f} ms", "", True)
        figure = f"{sizes[1]:.1f} MB at 10 s, {sizes[-1]:.1f} MB at 55 s"
        show("The supervisor's resident memory", figure, "Flat", sizes[-1] < sizes[1] * 1.1)
        await asyncio.sleep(0.5)
        show(
            "Memory afterwards, with children", f"{memory_mb(server.process.pid):.0f} MB", "", True
        )


async def beside_endless_loops() -> None:
    async with serving() as server:
        greedy, other = [Caller(server, 0) for _ in range(CLIENTS)], Caller(server, 1)
        async with asyncio.TaskGroup() as group:
            loops = group.create_task(crowd(greedy, [ENDLESS], 20))
            await asyncio.sleep(1)
            await other.repeat(CASES, 15, pause=0.01)
            loops.cancel()
        show_outcomes(
            f"Another identity, while {CLIENTS} clients send endless loops", other.outcomes
        )
        show("Its 99th percentile", f"{p99([other]):.0f} ms", "500 ms", p99([other]) < 500)


def through_stdio(client: StdioClient, in_flight: int, seconds: float) -> int:
    assert client.process.stdin and client.process.stdout
    end, sent, answered = time.monotonic() + seconds, 0, 0
    while answered < sent or time.monotonic() < end:
        while sent - answered < in_flight and (time.monotonic() < end or answered == sent):
            os.write(client.process.stdin.fileno(), request(CASES[0][0]) + b"\n")
            sent += 1
        assert judge(client.process.stdout.readline(), CASES[0][1]) == "right"
        answered += 1
    return answered


async def throughput(in_flight: int, turns: int = 4, seconds: float = 1.5) -> None:
    async with serving() as server:
        with StdioClient([CLAIMCHECK, "stdio"]) as stdio:
            ours = theirs = 0.0
            for _ in range(turns):
                callers, start = [Caller(server, 0) for _ in range(in_flight)], time.monotonic()
                ours += (await crowd(callers, CASES[:1], seconds))["right"] / (
                    time.monotonic() - start
                )
                start = time.monotonic()
                theirs += through_stdio(stdio, in_flight, seconds) / (time.monotonic() - start)
    figure = f"{ours / turns:.0f}, {ours / theirs:.0%} of stdio's {theirs / turns:.0f}"
    measure = f"Verdicts a second with one token, {in_flight} at a time"
    show(measure, figure, "80%", ours >= 0.8 * theirs)


async def stopping_under_load() -> None:
    async with serving() as server:
        load = asyncio.create_task(crowd([Caller(server, n) for n in range(CLIENTS)], CASES, 10))
        await asyncio.sleep(2)
        server.process.terminate()
        outcomes = await load
        assert server.process.wait() == 0
        assert server.log.read_text().count('"tool"') == outcomes["right"]
        show_outcomes("SIGTERM under load", outcomes, "not listening")


async def main() -> None:
    print("\n## The HTTP service under load\n\n| Measure | claimcheck | Goal |\n|---|---|---|")
    await a_minute_of_load()
    await beside_endless_loops()
    await throughput(1)
    await throughput(16)
    await stopping_under_load()


asyncio.run(main())
