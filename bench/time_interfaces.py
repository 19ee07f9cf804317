"""Times each feature through each interface that offers it, at a usual size and at larger ones."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from generated import FUNCTION, TEST, functions
from harness import CLAIMCHECK, Client, HttpClient, StdioClient
from time_claims import entity, numbers, old_file, query, sentence

STDIO_ONLY = "verify_changes", "claims_recheck"
Job = Callable[[], object]


def milliseconds(job: Job | None) -> str:
    """The median of up to 15 calls to an idle server, after one that is not counted."""
    if job is None:
        return ""
    times: list[float] = []
    while len(times) < 16 and (len(times) < 2 or sum(times) < 2000):
        time.sleep(0.02)
        start = time.perf_counter()
        job()
        times.append((time.perf_counter() - start) * 1000)
    return f"{float(f'{statistics.median(times[1:]):.2g}'):,g}"


class Table:
    def __init__(self, folder: Path, stack: ExitStack, db: Path) -> None:
        self.folder, self.start = folder, [CLAIMCHECK, f"--db={db}"]
        self.stdio = stack.enter_context(StdioClient([*self.start, "stdio"], folder=folder))
        serve = [*self.start, "streamable-http", "--bind=127.0.0.1:{port}"]
        self.http = stack.enter_context(HttpClient(serve))

    def command(self, *arguments: str) -> None:
        done = subprocess.run([*self.start, *arguments], cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done.stderr or done.stdout

    def row(self, name: str, command: list[str] | None, tool: str = "", /, **given: Any) -> None:
        def call(client: Client) -> None:
            client.request("tools/call", name=tool, arguments=given)

        jobs = [
            partial(self.command, *command) if command else None,
            partial(call, self.stdio) if tool else None,
            partial(call, self.http) if tool and tool not in STDIO_ONLY else None,
        ]
        self.http.connection.close()  # it may idle for longer than the server allows
        print(f"| {name} |", " | ".join(map(milliseconds, jobs)), "|", flush=True)

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def git(self, *arguments: str) -> None:
        who = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid"]
        subprocess.run(["git", *who, *arguments], cwd=self.folder, check=True, capture_output=True)


def snippets(table: Table) -> None:
    for count in 1, 10, 80:
        code, test = functions(FUNCTION, count), functions(TEST, count)
        given = {"fixed_code": code, "broken_code": code.replace(">=", ">"), "test_code": test}
        table.write(given)
        flags = [f"--{name.removesuffix('_code')}={name}" for name in given]
        table.row(
            f"A verdict on {len(code):,} characters", ["verify", *flags], "verify_guard", **given
        )
        table.row("Its gaps", None, "find_gaps", code=code, test_code=test)
    for count in 1, 60:
        claim = "The empty input crash is fixed. " * count
        name = f"The shape of {len(claim):,} characters"
        table.row(name, ["shape", claim], "check_claim_shape", claim=claim)
    for size in 100, 100_000:
        given = {"label": "size", "measurement": "x" * size}
        name = f"A digest of {size:,} bytes"
        table.row(name, ["digest", *given.values()], "evidence_digest", **given)


def project(table: Table, count: int) -> None:
    """A change that mends every function, with a test for each."""
    code = functions(FUNCTION, count)
    table.write({"shop.py": code.replace(">=", ">")})
    table.git("init", "--initial-branch=main")
    table.git("add", "--all")
    table.git("commit", "--message=Start")
    table.write({"shop.py": code, "test_shop.py": "from shop import *\n" + functions(TEST, count)})
    claim = {"claim": "discounts start at 100", "entity": "shop"}
    flags = [f"--{name}={value}" for name, value in claim.items()]
    table.row(f"`pr` on {count} functions", ["pr", *flags], "verify_changes", **claim)
    table.row("Proving it again", ["claims", "recheck"], "claims_recheck")
    table.row("`mutate` on them", ["mutate"])
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "saved.json")
        saved.write_bytes(
            subprocess.check_output([CLAIMCHECK, "mutate", "--json"], cwd=table.folder)
        )
        mutants = len(json.loads(saved.read_text())["mutants"])
        formats = [f"--{name}={folder}/{name}" for name in ("html", "markdown", "junit")]
        table.row(f"Every report of those {mutants:,} mutants", ["report", str(saved), *formats])


def memory(table: Table, size: int) -> None:
    table.command("claims", "list", "--limit=1")
    fields = {"entity": entity(0), "kind": "fact", "volatility": "slow", "confidence": 0.8}
    fields["claim"], wanted = sentence(next(numbers)), query()
    add = ["claims", "add", *map(str, fields.values())]
    table.row(f"Assert one of {size:,} claims", add, "claim_add", **fields)
    table.row("Search", ["claims", "search", wanted], "claim_search", query=wanted)
    common = ["claims", "search", "ticket", "--limit=20"]
    table.row("The first 20 of a word in all", common, "claim_search", query="ticket", limit=20)
    short = ["claims", "search", "the", "--limit=20"]
    table.row("The same for a short word", short, "claim_search", query="the", limit=20)
    table.row("List 10 stale", ["claims", "stale"], "claims_decayed")
    table.row("List 10 conflicts", ["claims", "contradictions"], "claims_contradictions")
    table.row("Export", ["claims", "export"])


def measure(job: Callable[[Table], None], claims: int = 0) -> None:
    with ExitStack() as stack:
        home, folder = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in "12")
        job(Table(folder, stack, old_file(home, claims) if claims else home / "claims.db"))


print("\n## Milliseconds a call\n\n| Feature | Command | stdio | HTTP |\n|---|---|---|---|")
measure(snippets)
for count in 3, 30, 300:
    measure(partial(project, count=count))
for size in 1_000, 100_000, 1_000_000:
    measure(partial(memory, size=size), size)
