"""Times the claims memory at two sizes, beside npm's server-memory and Python's sqlite3."""

import itertools
import json
import random
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from harness import CLAIMCHECK, Client, StdioClient, heading, race, row

SMALL, LARGE = 1_000, 100_000
PEER = Path(__file__).with_name("memory_peer")
OLD_FILE = Path(__file__).parent.parent / "tests/formats/claims-mcp.sql"
PARTS = ["parser", "cache", "scheduler", "importer", "billing job", "search index", "login page"]
VERBS = ["retries", "logs", "rejects", "batches", "validates", "encrypts", "queues", "drops"]
THINGS = ["empty input", "large uploads", "expired tokens", "slow requests", "duplicate events"]
FEW = 10
numbers = itertools.count(LARGE)


def sentence(number: int) -> str:
    pick = random.Random(number).choice
    return f"the {pick(PARTS)} {pick(VERBS)} {pick(THINGS)} since ticket {number:06}"


def entity(number: int) -> str:
    return f"service-{number // 5:05}"


def rows(size: int) -> Iterator[tuple[Any, ...]]:
    """Five claims an entity, of every kind. A few are stale, and a few pairs share a rank."""
    now = datetime.now(UTC)
    for number in range(size):
        kind = ["priority", "status", "fact", "fact", "relationship"][number % 5]
        rank = max(number // 5, FEW - 1) if kind == "priority" else None
        age = timedelta(days=90) if number % (size // FEW) == 2 else timedelta(seconds=number)
        at = f"{now - age:%Y-%m-%dT%H:%M:%S}.000Z"
        yield f"cl_{number:016x}", sentence(number), entity(number), kind, rank, at, at


def old_file(folder: Path, size: int) -> Path:
    """As claims-mcp would have written it."""
    path = folder / f"{size}.db"
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(OLD_FILE.read_text(encoding="utf-8") + "DELETE FROM claims;")
        insert = "INSERT INTO claims VALUES (?,?,?,?,'slow',0.8,?,'cli','[]',NULL,'active',?,?)"
        db.executemany(insert, rows(size))
    return path


def ours(folder: Path, size: int) -> Client:
    client = StdioClient([CLAIMCHECK, "stdio", "--db", str(old_file(folder, size))])
    start = time.perf_counter()
    client.call("claim_search", query="", limit=1)
    print(f"Migrating {size:,} claims took {time.perf_counter() - start:.2f} s.")
    return client


def theirs(folder: Path, size: int) -> Client:
    path = folder / f"{size}.jsonl"
    with path.open("w") as file:
        for first in range(0, size, 5):
            facts = [sentence(number) for number in range(first, first + 5)]
            node = {"type": "entity", "name": entity(first), "entityType": "service"}
            print(json.dumps(node | {"observations": facts}), file=file)
    server = PEER / "node_modules/.bin/mcp-server-memory"
    return StdioClient([str(server)], {"MEMORY_FILE_PATH": str(path)})


def add(client: Client) -> None:
    fields = {"kind": "fact", "volatility": "slow", "confidence": 0.8}
    client.call("claim_add", entity=entity(0), claim=sentence(next(numbers)), **fields)


def peer_add(client: Client) -> None:
    observation = {"entityName": entity(0), "contents": [sentence(next(numbers))]}
    client.call("add_observations", observations=[observation])


def query() -> str:
    """Matches one claim, though it starts with a word that every claim has."""
    return f"Ticket {random.randrange(5, SMALL):06}"


def search(client: Client) -> None:
    assert len(client.call("claim_search", query=query())) == 1


def peer_search(client: Client) -> None:
    assert len(client.call("search_nodes", query=query())["entities"]) == 1


def stale(client: Client) -> None:
    assert len(client.call("claims_decayed")) == FEW


def conflicts(client: Client) -> None:
    assert len(client.call("claims_contradictions")) == FEW


def read_table(path: Path) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.execute("SELECT * FROM claims").fetchall()


def peak_mb(client: Client) -> float:
    status = Path(f"/proc/{client.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def compare(
    job: Callable[[Client], None], one: Client, other_job: Callable[[Client], None], other: Client
) -> tuple[float, float]:
    return race(lambda: job(one), lambda: other_job(other), calls=8, pause=0.002)


def main(folder: Path, stack: ExitStack) -> None:
    us = {size: stack.enter_context(ours(folder, size)) for size in (SMALL, LARGE)}
    them = {size: stack.enter_context(theirs(folder, size)) for size in (SMALL, LARGE)}

    heading(f"Claims: {LARGE:,} of them, with claimcheck at {SMALL:,} as the peer")
    for name, job in ("Add", add), ("Selective search", search), (f"List {FEW} stale", stale):
        row(name, *compare(job, us[LARGE], job, us[SMALL]), goal=0.334)

    heading("Claims, beside server-memory")
    for size in SMALL, LARGE:
        row(f"Add, at {size:,}", *compare(add, us[size], peer_add, them[size]), goal=2)
        row(f"Search, at {size:,}", *compare(search, us[size], peer_search, them[size]), goal=2)
    row(f"Peak memory, at {LARGE:,}", peak_mb(us[LARGE]), peak_mb(them[LARGE]), None, "MB")

    heading("Claims, beside Python's sqlite3 reading the table")
    for size in SMALL, LARGE:
        path = folder / f"{size}.db"
        times = compare(conflicts, us[size], lambda _: read_table(path), us[size])  # noqa: B023
        row(f"Find {FEW} conflicts, at {size:,}", *times, goal=10)


if __name__ == "__main__":
    if not (PEER / "node_modules").exists():
        subprocess.run(["npm", "ci", "--silent", "--no-audit", "--no-fund"], cwd=PEER, check=True)
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as servers:
        main(Path(temporary), servers)
