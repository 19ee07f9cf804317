"""Measures how many survivors `mutate --suggest` finds a test for, and the CPU time of each.

The cost of all searches is what the run takes beyond one without `--suggest`, in every process.
Each search gets a share of that by its duration, which `--verbose` gives.
"""

import argparse
import re
import resource
import statistics
from dataclasses import dataclass

from catalogue import SMALL
from checkout import Checkout
from harness import CLAIMCHECK, add_choice, beside_goal, cells, columns

GOAL_SECONDS = 0.3


@dataclass
class Search:
    cpu_seconds: float
    has_found: bool


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def mutate(checkout: Checkout, *flags: str) -> float:
    """Returns the CPU time that it took."""
    before = cpu_of_children()
    checkout.run(CLAIMCHECK, "mutate", "--json", *flags, checkout.project.target)
    return cpu_of_children() - before


def measure(checkout: Checkout) -> list[Search]:
    checkout.start_afresh("suggestions")
    # This fills the cache, so that the two runs below differ in little but the searches.
    mutate(checkout)
    cpu = mutate(checkout, "--suggest", "--verbose") - mutate(checkout)
    lines = re.findall(r"Searched ([\d.]+) s for a test of .*: (.*)", checkout.log.read_text())
    whole = sum(float(seconds) for seconds, _ in lines)
    return [Search(cpu * float(seconds) / whole, result == "found") for seconds, result in lines]


def median(searches: list[Search], has_found: bool) -> float:
    return statistics.median(
        [it.cpu_seconds for it in searches if it.has_found == has_found] or [0]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    projects = {project.name: project for project in SMALL}
    add_choice(parser, "--projects", projects, default="cachetools,inflection,semver,parse")
    checkouts = [Checkout(project) for project in parser.parse_args().projects]
    names = "Project", "Survivors", "With a test", "Median CPU if found", "If not", "CPU in all"
    columns("Suggestions", *names)
    everything = []
    for checkout in checkouts:
        searches, project = measure(checkout), checkout.project
        everything += searches
        counts = len(searches), sum(it.has_found for it in searches)
        total = sum(it.cpu_seconds for it in searches)
        times = median(searches, True), median(searches, False), total
        cells(
            f"{project.name} {project.version}", *map(str, counts), *map("{:.2f} s".format, times)
        )
    cost = median(everything, True)
    verdict = beside_goal(f"{cost:.2f} CPU seconds", f"{GOAL_SECONDS}", cost <= GOAL_SECONDS)
    print(f"\nThe median suggestion: {verdict}")


main()
