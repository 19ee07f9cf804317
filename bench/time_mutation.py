"""Times `mutate` end to end beside mutmut and moonbuggy, and `find_gaps`.

A mutant counts only if its tool found a test for it. BENCH_PROJECTS, a list with commas, chooses
among the projects.
"""

import json
import os
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from harness import CLAIMCHECK, StdioClient
from projects import environment, fresh_copy, release, run

TOOLS = ["pytest==8.3.5", "pytest-cov", "mutmut==3.10.0", "moonbuggy==0.2.0"]
# Name, version, the source folder or module, the part of it to mutate, and other packages.
PROJECTS = [
    ("cachetools", "5.5.2", "src/cachetools", "src/cachetools", []),
    ("inflection", "0.5.1", "inflection", "inflection", []),
    ("semver", "3.0.4", "src/semver", "src/semver/version.py", []),
    ("packaging", "24.2", "src/packaging", "src/packaging/utils.py", ["pretend"]),
    ("boltons", "24.1.0", "boltons", "boltons/iterutils.py", []),
    ("more-itertools", "10.5.0", "more_itertools", "more_itertools/recipes.py", []),
    # Nothing was tuned to these. The last one's suite takes over ten seconds.
    ("parse", "1.20.2", "parse.py", "parse.py", []),
    ("pygments", "2.18.0", "pygments", "pygments/modeline.py", ["wcag-contrast-ratio"]),
]
LEFT_OUT = [
    "test_pysemver-cli.py",  # mutmut runs the suite twice in one process, and this fails then
    "test_socketutils.py",  # boltons: it listens on a port
    "test_fileutils.py",  # boltons: it fails if the project's path holds an f
]
FUNCTION = """
def median(values):
    if not values:
        raise ValueError("no values")
    ordered = sorted(values)
    middle = len(ordered) // 2
    if len(ordered) % 2 == 1:
        return ordered[middle]
    return (ordered[middle - 1] + ordered[middle]) / 2
"""


def claimcheck(tree: Path, _: str, target: str) -> int:
    summary = json.loads(run(tree, CLAIMCHECK, "mutate", "--json", target))["summary"]
    return int(summary["killed"] + summary["timeout"] + summary["survived"])


def mutmut(tree: Path, source: str, target: str) -> int:
    pattern = target if target.endswith(".py") else f"{target}/*"
    with (tree / "pyproject.toml").open("a") as settings:
        settings.write(
            f"\n[tool.mutmut]\nsource_paths = [{source!r}]\nonly_mutate = [{pattern!r}]\n"
        )
    output = run(tree, "env", "PYTHONPATH=src:.", "mutmut", "run", check=False)
    done, without_tests = [("0", "0"), *re.findall(r"(\d+)/\d+ +🎉 \d+ 🫥 (\d+)", output)][-1]
    return int(done) - int(without_tests)


def moonbuggy(tree: Path, source: str, target: str) -> int:
    options = [
        "--source",
        source,
        "--include",
        target.removeprefix("src/"),
        "--no-cache",
        "--quiet",
    ]
    run(tree, "env", "PYTHONPATH=src:.", "moonbuggy", *options, "--timeout=5", check=False)
    results = tree / ".moonbuggy" / "results.jsonl"
    lines = results.read_text().splitlines() if results.exists() else []
    return sum(json.loads(line)["status"] not in ("SKIPPED", "NO_COVERAGE") for line in lines)


def rate(tool: Callable[[Path, str, str], int], tree: Path, *paths: str) -> tuple[float, str]:
    copy = fresh_copy(tree, "work")
    # Coverage and doctest settings are beside the point, and some stop the peers.
    (copy / ".pytest.ini").unlink(missing_ok=True)
    (copy / "pytest.ini").write_text(
        "[pytest]\n" + "testpaths = tests\n" * (copy / "tests").exists()
    )
    for name in LEFT_OUT:
        (copy / "tests" / name).unlink(missing_ok=True)
    start = time.perf_counter()
    mutants = tool(copy, *paths)
    seconds = time.perf_counter() - start
    return mutants / seconds, f"{mutants / seconds:.1f} ({mutants} in {seconds:.1f} s)"


def find_gaps() -> None:
    times = []
    with StdioClient([CLAIMCHECK, "stdio"]) as client:
        for number in range(20):
            time.sleep(0.05)
            start = time.perf_counter()
            test = f"assert median([3, 1, {number + 5}]) == 3"
            summary = client.call("find_gaps", code=FUNCTION, test_code=test)["summary"]
            times.append((time.perf_counter() - start) * 1000)
    print(f"\nfind_gaps: {statistics.median(times):.0f} ms for {sum(summary.values())} mutants")


print(
    "\n## Mutants a second\n\n| Project | claimcheck | mutmut | moonbuggy | Ratio |\n"
    + "|---" * 5
    + "|"
)
for name, version, source, target, others in PROJECTS:
    if name in os.environ.get("BENCH_PROJECTS", name):
        tree = release(environment(f"mutate-{name}", TOOLS + others), name, version)
        rates, cells = zip(
            *(rate(tool, tree, source, target) for tool in (claimcheck, mutmut, moonbuggy)),
            strict=True,
        )
        ratio = f"{rates[0] / max(rates[1:]):.1f}x" if any(rates[1:]) else "no peer ran"
        print(f"| {name} {version} |", " | ".join(cells), f"| {ratio} |", flush=True)
find_gaps()
