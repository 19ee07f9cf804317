"""Times `mutate` beside its peers: from a clean checkout, again, and after one function is edited.

A mutant counts if its tool ran tests on it, now or in a run that it remembers. The time is that of
every command that the tool needs.
"""

import json
import re
import statistics
from functools import cache
from pathlib import Path

from catalogue import TO_MUTATE, Project
from checkout import Checkout, ToolError
from harness import CLAIMCHECK, add_choice, beside_goal, cells, columns
from projects import environment
from stages import Stage, Timing, Timings, Tool, command_line, prepare, time_stages

TRIED = {"killed", "survived", "timeout", "timed_out"}


def claimcheck(checkout: Checkout) -> int:
    report = json.loads(checkout.run(CLAIMCHECK, "mutate", "--json", checkout.project.target))
    return sum(mutant["status"] in TRIED for mutant in report["mutants"])


@cache
def fermut_program() -> Path:
    """It has an environment of its own, so that its pytest plugin slows no other tool."""
    return environment("fermut", ["fermut==0.12.0"]) / "venv/bin/fermut"


def fermut(checkout: Checkout) -> int:
    project, report = checkout.project, checkout.cache / "fermut.json"
    top = Path(project.source).parts[0]
    tests = next(it for it in sorted(checkout.tree.glob("test*")) if is_tests(it))
    source = "." if top.endswith(".py") else top
    checkout.run(fermut_program(), "coverage", f"--source={source}", f"--tests={tests.name}")
    # The type checker's filter only takes mutants away, and takes time to do so.
    flags = [f"--tests={tests.name}", "--no-fail", "--no-ty-filter", f"--json={report}"]
    checkout.run(fermut_program(), "run", project.target, *flags)
    return sum(it["status"] in TRIED for it in json.loads(report.read_text())["outcomes"])


def is_tests(path: Path) -> bool:
    return path.name == "tests" or path.suffix == ".py"


def mutmut(checkout: Checkout) -> int:
    progress = re.findall(r"(\d+)/\d+ +🎉 \d+ 🫥 (\d+)", checkout.run("mutmut", "run"))
    if not progress:
        raise ToolError("Did not run")
    done, without_tests = progress[-1]
    return int(done) - int(without_tests)


def moonbuggy(checkout: Checkout) -> int:
    project, results = checkout.project, checkout.tree / ".moonbuggy/results.jsonl"
    results.unlink(missing_ok=True)
    flags = ["--source", project.source, "--include", project.target.removeprefix("src/")]
    # It fails whenever a mutant survives, so only its results say whether it ran.
    checkout.run("sh", "-c", '"$@" || true', "sh", "moonbuggy", *flags, "--quiet", "--timeout=5")
    if not results.exists():
        raise ToolError("Did not run")
    statuses = [json.loads(line)["status"] for line in results.read_text().splitlines()]
    return sum(status not in ("SKIPPED", "NO_COVERAGE") for status in statuses)


def rate(timing: Timing) -> float:
    return timing.count / timing.seconds


def describe(timing: Timing | ToolError, stage: Stage) -> str:
    if isinstance(timing, ToolError):
        return str(timing)
    total = f"{timing.count} in {timing.seconds:.1f} s"
    return f"{rate(timing):.1f} a second ({total})" if stage is Stage.COLD else total


def lead(project: Project, stage: Stage, timings: dict[Tool, Timings]) -> float | None:
    """How many times better claimcheck did than the peer that the goal names."""
    ran = {tool: timing for tool, it in timings.items() if isinstance(timing := it[stage], Timing)}
    if claimcheck not in ran:
        return None
    if stage is not Stage.COLD:
        return ran[fermut].seconds / ran[claimcheck].seconds if fermut in ran else None
    rivals = [mutmut] if project.is_small else [fermut, mutmut]
    best = max((rate(ran[rival]) for rival in rivals if rival in ran), default=0)
    return rate(ran[claimcheck]) / best if best else None


def main() -> None:
    parser = command_line(__doc__, TO_MUTATE)
    peers = {peer.__name__: peer for peer in (fermut, mutmut, moonbuggy)}
    add_choice(parser, "--peers", peers, default="fermut,mutmut")
    parser.add_argument("--peers-only", action="store_true", help="leave claimcheck out")
    options = parser.parse_args()
    if fermut in options.peers:
        fermut_program()
    checkouts = prepare(options)
    tools = options.peers if options.peers_only else [claimcheck, *options.peers]
    columns("Mutants", "Project", "Stage", *(tool.__name__ for tool in tools), "Lead")
    leads_after_an_edit = []
    for checkout in checkouts:
        project = checkout.project
        timings = {it: time_stages(it, checkout, options.stages, project.target) for it in tools}
        for stage in options.stages:
            verdict = ""
            if (ratio := lead(project, stage, timings)) is not None:
                goal = 4 if project.is_small and stage is Stage.COLD else 2
                verdict = beside_goal(f"{ratio:.1f}x", f"{goal}x", ratio >= goal)
                if stage is Stage.EDIT:
                    leads_after_an_edit.append(ratio)
            figures = (describe(timings[tool][stage], stage) for tool in tools)
            name = f"{project.name} {project.version}, `{Path(project.target).name}`"
            cells(name, stage.value, *figures, verdict)
    print(
        "\nFrom nothing, the lead is in mutants a second: over mutmut on a small library, and",
        "otherwise over the faster of fermut and mutmut. Later, it is in time, over fermut.",
    )
    if leads_after_an_edit:
        median = statistics.median(leads_after_an_edit)
        print("The median lead after an edit:", beside_goal(f"{median:.1f}x", "5x", median >= 5))


main()
