"""Times `pr`, without mutants, beside plain pytest on the changed test files, once a side."""

import shutil
from pathlib import Path

from harness import CLAIMCHECK, heading, race, row
from projects import environment, fresh_copy, git, release, run

# Each pair of releases stands in for a pull request: name, base, head, test folder, other packages.
PAIRS = [
    ("cachetools", "5.4.0", "5.5.0", "tests", []),
    ("parse", "1.20.1", "1.20.2", "tests", []),
    ("h11", "0.15.0", "0.16.0", "h11/tests", []),
    ("tomlkit", "0.13.0", "0.13.2", "tests", ["pyyaml"]),
    ("marshmallow", "3.21.0", "3.21.1", "tests", ["simplejson", "pytz"]),
    ("more-itertools", "10.4.0", "10.5.0", "tests", []),
]


def compare(name: str, base: Path, head: Path, tests: str) -> None:
    repository = fresh_copy(base, "repository")
    git(repository, "init", "--initial-branch=main")
    git(repository, "add", "--all")
    git(repository, "commit", "--message=Base")
    git(repository, "checkout", "-b", "change")
    git(repository, f"--work-tree={head}", "add", "--all")
    git(repository, "commit", "--message=Head")
    git(repository, "reset", "--hard")
    git(repository, "clean", "-fd")
    changed = git(
        repository, "diff", "--name-only", "--diff-filter=d", "main", f"{tests}/*test_*.py"
    )
    # Putting this side together by hand is not counted.
    undone = fresh_copy(base, "undone")
    shutil.copytree(head / tests, undone / tests, dirs_exist_ok=True)

    def by_hand() -> None:
        for side in repository, undone:
            pytest = ["python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *changed.split()]
            assert " in " in run(side, "env", "PYTHONPATH=src", *pytest, check=False)

    def ours() -> None:
        command = [CLAIMCHECK, "pr", "--json", "--budget=0", "--base=main", "--fail-on=never"]
        assert '"tests":[{' in run(repository, *command)

    row(name, *race(ours, by_hand, 1, 0.05, turns=5), 2)


def large_repository() -> None:
    """50,000 files in 500 folders, around the change in cachetools."""
    folder = environment("cachetools", ["pytest==8.3.5"])
    releases = [release(folder, "cachetools", version) for version in PAIRS[0][1:3]]
    sides = [fresh_copy(tree, f"large-{tree.name}") for tree in releases]
    for side in sides:
        for number in range(50_000):
            file = side / "assets" / str(number % 500) / f"{number}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(str(number))
    compare("cachetools, among 50,000 other files", sides[0], sides[1], "tests")


heading("pr, beside pytest by hand")
for project, old, new, test_folder, others in PAIRS:
    home = environment(project, ["pytest==8.3.5", "packaging", *others])
    trees = release(home, project, old), release(home, project, new)
    compare(f"{project} {old} to {new}", *trees, test_folder)
large_repository()
