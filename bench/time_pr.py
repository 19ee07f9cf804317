"""Times `pr` on real fixes beside one plain run of the whole suite.

The stages are a clean checkout, the same again, and then an edit to one function of the fixed file.
"""

import json
import re
import statistics

from catalogue import WITH_A_FIX
from checkout import Checkout, ToolError
from harness import CLAIMCHECK, beside_goal, cells, columns
from stages import Stage, Timing, command_line, prepare, time_stages

# The most plain runs that `pr` should take: from nothing at the median, and after an edit.
COLD_GOAL = 2
EDIT_GOAL = 0.5
# A shorter suite has no goal after an edit.
LONG_SUITE_SECONDS = 10


def claimcheck(checkout: Checkout) -> int:
    report = json.loads(checkout.run(CLAIMCHECK, "pr", "--json", "--base=main", "--fail-on=never"))
    if not report["tests"]:
        raise ToolError("Judged no test")
    return len(report["tests"])


def pytest(checkout: Checkout) -> int:
    # A suite with a few failures has still run.
    said = checkout.run("sh", "-c", "python -m pytest -q || [ $? = 1 ]")
    return int(re.findall(r"(\d+) passed", said)[-1])


def main() -> None:
    options = command_line(__doc__, WITH_A_FIX).parse_args()
    checkouts = prepare(options)
    columns("`pr`, beside the suite", "Project", "Stage", "claimcheck", "pytest", "Plain runs")
    runs_from_nothing = []
    for checkout in checkouts:
        project = checkout.project
        assert project.fix
        code = project.fix.files[0]
        ours = time_stages(claimcheck, checkout, options.stages, code)
        # A later plain run has its bytecode, and an edit makes no difference to it.
        later = [Stage.AGAIN] if options.stages != [Stage.COLD] else []
        plain = time_stages(pytest, checkout, later, code)
        for stage in options.stages:
            pair = ours[stage], plain[stage if stage is Stage.COLD else Stage.AGAIN]
            verdict = ""
            if isinstance(pair[0], Timing) and isinstance(pair[1], Timing):
                runs = pair[0].seconds / pair[1].seconds
                verdict = f"{runs:.2f}"
                if stage is Stage.COLD:
                    runs_from_nothing.append(runs)
                elif stage is Stage.EDIT and pair[1].seconds >= LONG_SUITE_SECONDS:
                    verdict = beside_goal(verdict, f"under {EDIT_GOAL}", runs < EDIT_GOAL)
            figures = (f"{it.seconds:.1f} s" if isinstance(it, Timing) else str(it) for it in pair)
            name = f"{project.name} {project.fix.since} to {project.version}"
            cells(name, stage.value, *figures, verdict)
    if runs_from_nothing:
        median = statistics.median(runs_from_nothing)
        verdict = beside_goal(f"{median:.2f}", f"at most {COLD_GOAL}", median <= COLD_GOAL)
        print("\nPlain runs from nothing, at the median:", verdict)


main()
