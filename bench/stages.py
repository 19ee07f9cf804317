"""Times a tool from nothing, again, and after an edit, as the command line chooses."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

from catalogue import Project
from checkout import Checkout, ToolError
from harness import add_choice


class Stage(Enum):
    COLD = "From nothing"
    AGAIN = "Again"
    EDIT = "After an edit"


@dataclass
class Timing:
    seconds: float
    # How many mutants it tried, or tests it ran.
    count: int


# A tool runs to its end, and returns its count.
Tool = Callable[[Checkout], int]
# What a tool did at each stage, or why it gave no result.
Timings = dict[Stage, Timing | ToolError]


def command_line(description: str | None, projects: Sequence[Project]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add_choice(parser, "--projects", {project.name: project for project in projects})
    add_choice(parser, "--stages", {stage.name.lower(): stage for stage in Stage})
    parser.add_argument(
        "--timeout", type=float, default=300, help="seconds for one command (default: 300)"
    )
    parser.add_argument("--prepare", action="store_true", help="fetch and install, and then stop")
    return parser


def prepare(options: argparse.Namespace) -> list[Checkout]:
    """Prepares every chosen project first, so that nothing is installed between two timings."""
    checkouts = [Checkout(project) for project in options.projects]
    if options.prepare:
        sys.exit()
    for checkout in checkouts:
        checkout.seconds_allowed = options.timeout
    return checkouts


def time_stages(tool: Tool, checkout: Checkout, stages: Sequence[Stage], to_edit: str) -> Timings:
    """The run from nothing is made even if it is not chosen, since the others follow from it."""
    checkout.start_afresh(tool.__name__)
    timings: Timings = {}
    for stage in Stage:
        if stage is not Stage.COLD and stage not in stages:
            continue
        if stage is Stage.EDIT:
            checkout.edit_one_function(to_edit)
        start = time.perf_counter()
        try:
            count = tool(checkout)
        except ToolError as error:
            print(f"{tool.__name__}: {error}. See {checkout.log}", file=sys.stderr)
            return {it: timings.get(it, error) for it in Stage}
        timings[stage] = Timing(time.perf_counter() - start, count)
    return timings
