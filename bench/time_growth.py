"""Measures the costs that must not grow faster than their input."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from generated import FUNCTION, TEST, functions
from harness import CLAIMCHECK, StdioClient, add_choice, beside_goal, cells, columns
from projects import environment, git, run, variables

ROWS = 20_000
ROWS_TEST = f"""
import pytest
from shop import fee

@pytest.mark.parametrize("age", range({ROWS}))
def test_fee(age):
    assert fee(age) == (0 if age < 18 else 10)
"""
FEE = "def fee(age):\n    return 0 if age < 18 else 10\n"
# So many functions have 40,000 mutants.
FUNCTIONS = 2500


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def empty_project(name: str) -> Path:
    folder = environment("growth", ["pytest==8.3.5"]) / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    git(folder, "init", "--initial-branch=main")
    return folder


def gaps() -> None:
    """The largest snippet is near the most that the policy takes."""
    with StdioClient([CLAIMCHECK, "stdio"]) as client:
        for count in 1, 10, 40, 80:
            time_gaps(client, functions(FUNCTION, count), functions(TEST, count))


def time_gaps(client: StdioClient, code: str, test: str) -> None:
    def call() -> int:
        return sum(client.call("find_gaps", code=code, test_code=test)["summary"].values())

    mutants, taken = call(), statistics.median(seconds(call) for _ in range(5))
    figure = beside_goal(f"{taken * 1000:.0f} ms", "under 1 s", taken < 1)
    cells(f"`find_gaps` on {len(code):,} characters, with {mutants:,} mutants", figure)


def rows() -> None:
    folder = empty_project("rows")
    (folder / "shop.py").write_text(FEE.replace("<", "<="))
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Base")
    (folder / "shop.py").write_text(FEE)
    (folder / "test_shop.py").write_text(ROWS_TEST)
    plain = seconds(lambda: run(folder, "python", "-m", "pytest", "-q", "-pno:cacheprovider"))
    ours = seconds(lambda: run(folder, CLAIMCHECK, "pr", "--json", "--base=main"))
    figure = f"{ours:.1f} s, or {ours / plain:.1f} times pytest's {plain:.1f} s"
    cells(f"`pr` on a test with {ROWS:,} rows", beside_goal(figure, "3 times", ours <= 3 * plain))


def mutants() -> None:
    """They are in one file, which is the worst case. Only a few functions have a test."""
    folder = empty_project("mutants")
    # The mutants of a default value would all be tried, since importing the file runs them.
    (folder / "shop.py").write_text(functions(FUNCTION.replace("=0", ""), FUNCTIONS))
    (folder / "test_shop.py").write_text("from shop import *\n" + functions(TEST, 3))
    for flags in ["--json"], []:
        taken, megabytes = measure(folder, CLAIMCHECK, "mutate", *flags)
        if flags:
            count = len(json.loads((folder.parent / "output").read_text())["mutants"])
        figure = beside_goal(f"{megabytes:.0f} MB", "100 MB", megabytes <= 100)
        cells(
            f"`{' '.join(['mutate', *flags])}` on {count:,} mutants", f"{figure}, in {taken:.1f} s"
        )


def measure(folder: Path, *command: str) -> tuple[float, float]:
    """The seconds that a command takes, and the most megabytes that its own process holds."""
    shutil.rmtree(cache := folder.with_name("cache"), ignore_errors=True)
    env = variables(folder) | {"XDG_CACHE_HOME": os.fspath(cache)}
    start, kilobytes = time.perf_counter(), 0
    with folder.with_name("output").open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output)
        # `wait4` would count the interpreters beneath it too.
        while process.poll() is None:
            _, found, rest = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")
            kilobytes = int(rest.split()[0]) if found else kilobytes
            time.sleep(0.005)
    if process.returncode:
        sys.exit(f"{command} failed in {folder}")
    return time.perf_counter() - start, kilobytes * 1024 / 1e6


parser = argparse.ArgumentParser(description=__doc__)
add_choice(parser, "--measures", {job.__name__: job for job in (gaps, rows, mutants)})
chosen = parser.parse_args().measures
columns("Large inputs", "Measure", "claimcheck")
for job in chosen:
    job()
