"""What the benchmarks share: light MCP clients, side-by-side timing and the table of results."""

import argparse
import http.client
import json
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

CLAIMCHECK = os.environ["CLAIMCHECK_BINARY"]
PROTOCOL = "2025-11-25"


class Client:
    """Starts a server, and stops it on leaving a `with` block."""

    process: subprocess.Popen[bytes]
    sent = 0

    def exchange(self, message: dict[str, Any]) -> Any:
        raise NotImplementedError

    def greet(self) -> None:
        who = {"name": "bench", "version": "1"}
        self.request("initialize", protocolVersion=PROTOCOL, capabilities={}, clientInfo=who)
        self.exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def request(self, method: str, **params: Any) -> Any:
        self.sent += 1
        reply = self.exchange(
            {"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}
        )
        if "error" in reply or reply["result"].get("isError"):
            raise RuntimeError(reply)
        return reply["result"]

    def call(self, tool: str, **arguments: Any) -> Any:
        result = self.request("tools/call", name=tool, arguments=arguments)
        return json.loads(result["content"][0]["text"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()


class StdioClient(Client):
    def __init__(
        self, command: Sequence[str], env: dict[str, str] | None = None, folder: Path | None = None
    ) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, cwd=folder, env=os.environ | (env or {})
        )
        self.greet()

    def exchange(self, message: dict[str, Any]) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline()) if "id" in message else None


class HttpClient(Client):
    """`{port}` in the command stands for a free port."""

    def __init__(self, command: Sequence[str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [word.replace("{port}", str(port)) for word in command]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": PROTOCOL,
        }
        while self.connection.sock is None and self.process.poll() is None:
            try:
                self.connection.connect()
            except ConnectionRefusedError:
                time.sleep(0.02)
        self.greet()

    def exchange(self, message: dict[str, Any]) -> Any:
        self.connection.request("POST", "/mcp", json.dumps(message).encode(), self.headers)
        response = self.connection.getresponse()
        body = response.read()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        if "event-stream" in response.getheader("Content-Type", ""):
            body = body.rpartition(b"\ndata: ")[2]
        return json.loads(body) if "id" in message else None


def memory_mb(pid: int) -> float:
    """The proportional set size of a process and all beneath it."""
    total = 0.0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(") ")[2].split()[1]) == pid:
                total += memory_mb(int(stat.parent.name))
        except OSError:
            continue
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return total + int(rollup.partition("Pss:")[2].split()[0]) / 1024


def race(
    ours: Callable[[], object],
    theirs: Callable[[], object],
    calls: int,
    pause: float = 0,
    turns: int = 5,
) -> tuple[float, float]:
    """Milliseconds a call for each, taking turns: the median if paced, the mean if back to back."""
    samples: tuple[list[float], list[float]] = ([], [])
    for _ in range(turns):
        for job, times in zip((ours, theirs), samples, strict=True):
            for _ in range(calls):
                time.sleep(pause)
                start = time.perf_counter()
                job()
                times.append((time.perf_counter() - start) * 1000)
    middle = statistics.median if pause else statistics.mean
    return middle(samples[0]), middle(samples[1])


def add_choice(
    parser: argparse.ArgumentParser,
    option: str,
    choices: Mapping[str, object],
    default: str | None = None,
) -> None:
    """Adds an option that takes some of the names of `choices`, with commas between them."""
    known = ",".join(choices)

    def chosen(text: str) -> list[object]:
        names = [name for name in text.split(",") if name]
        if unknown := [name for name in names if name not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]} is not one of {known}")
        return [choices[name] for name in names]

    words = f"any of {known} (default: {default or 'all'})"
    parser.add_argument(option, type=chosen, default=default or known, help=words)


def columns(title: str, *names: str) -> None:
    print(f"\n## {title}\n")
    cells(*names)
    print("|---" * len(names) + "|")


def cells(*texts: str) -> None:
    print("|", " | ".join(texts), "|", flush=True)


def beside_goal(figure: str, goal: str, is_met: bool) -> str:
    return f"{figure} (goal {goal}{'' if is_met else ', missed'})"


def heading(title: str) -> None:
    columns(title, "Measure", "claimcheck", "Peer", "Ratio", "Goal")


def row(measure: str, ours: float, theirs: float, goal: float | None, unit: str = "ms") -> None:
    """Smaller is better, and the ratio says how many times better ours is."""
    ratio = theirs / ours
    verdict = "" if goal is None else f"{goal:g}x" + ("" if ratio >= goal else ", missed")
    figures = (f"{float(f'{it:.3g}'):g} {unit}" for it in (ours, theirs))
    cells(measure, *figures, f"{ratio:.1f}x", verdict)
