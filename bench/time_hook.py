"""Times the hook as an assistant runs it, beside one plain run of the whole suite.

In a real project it times a stop with nothing new, and one after an edit to one function with a
warm cache. It also times a stop with nothing new in a generated repository of many files.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from catalogue import WITH_A_FIX
from checkout import Checkout
from harness import CLAIMCHECK, add_choice, beside_goal, cells, columns
from projects import HOME, git, variables

NOTHING_NEW_GOAL_MS = 100
EDIT_GOAL_SECONDS = 3
REPEATS = 9
OTHER_EDITS = 7
# The hook reads this for a claim, as it would any last message.
SAID = "I changed the function, as you asked. The old value is no longer needed there. " * 3


class Assistant:
    def __init__(self, tree: Path, cache: Path, conversation: str = "bench") -> None:
        self.tree, self.conversation = tree, conversation
        self.env = variables(tree) | {"XDG_CACHE_HOME": str(cache), "XDG_STATE_HOME": str(cache)}

    def send(self, name: str) -> float:
        """Returns the seconds that the hook took."""
        event = {"hook_event_name": name, "session_id": self.conversation, "cwd": str(self.tree)}
        text = json.dumps(event | {"last_assistant_message": SAID})
        start = time.perf_counter()
        said = subprocess.check_output(
            [CLAIMCHECK, "hook", "claude"], input=text, env=self.env, text=True
        )
        seconds = time.perf_counter() - start
        if "could not check" in said:
            raise SystemExit(said)
        return seconds

    def time_nothing_new(self) -> str:
        ms = statistics.median(self.send("Stop") for _ in range(REPEATS)) * 1000
        return beside_goal(f"{ms:.0f} ms", f"under {NOTHING_NEW_GOAL_MS}", ms < NOTHING_NEW_GOAL_MS)


def time_suite(checkout: Checkout) -> str:
    start = time.perf_counter()
    # A suite with a few failures has still run.
    checkout.run("sh", "-c", "python -m pytest -q || [ $? = 1 ]")
    return f"{time.perf_counter() - start:.1f} s"


def in_a_project(checkout: Checkout) -> None:
    """The assistant makes the project's real fix, stops, edits one function, and stops again."""
    project = checkout.project
    assert project.fix
    checkout.start_afresh("hook")
    suite = time_suite(checkout)
    assistant = Assistant(checkout.tree, checkout.cache)
    git(checkout.tree, "restore", "--source=main", "--", *project.fix.files)
    assistant.send("SessionStart")
    git(checkout.tree, "restore", "--", *project.fix.files)
    cells(project.name, "A fix, with no cache", f"{assistant.send('Stop'):.1f} s", suite)
    cells(project.name, "Nothing new", assistant.time_nothing_new(), suite)
    checkout.edit_one_function(project.fix.files[0])
    seconds = assistant.send("Stop")
    figure = beside_goal(
        f"{seconds:.1f} s", f"under {EDIT_GOAL_SECONDS}", seconds < EDIT_GOAL_SECONDS
    )
    cells(project.name, "After an edit to the fixed file", figure, suite)
    after_other_edits(checkout, suite)


def after_other_edits(checkout: Checkout, suite: str) -> None:
    """What an edit costs depends on which tests run the function, so this tries several."""
    tree, project = checkout.tree, checkout.project
    paths = sorted((tree / project.source).rglob("*.py"))
    files = [path for path in paths if "\n    return " in path.read_text()]
    times = []
    for path in files[:: len(files) // OTHER_EDITS][:OTHER_EDITS]:
        assistant = Assistant(tree, checkout.cache, conversation=str(path))
        assistant.send("SessionStart")
        checkout.edit_one_function(str(path.relative_to(tree)))
        times.append(assistant.send("Stop"))
    median = statistics.median(times)
    figure = f"{median:.1f} s ({', '.join(f'{it:.1f}' for it in sorted(times))})"
    figure = beside_goal(figure, f"under {EDIT_GOAL_SECONDS}", median < EDIT_GOAL_SECONDS)
    cells(project.name, f"The median of {OTHER_EDITS} edits, each in another file", figure, suite)


def in_a_large_repository(files: int) -> None:
    tree = HOME / "hook" / "repository"
    shutil.rmtree(tree, ignore_errors=True)
    for number in range(files):
        module = tree / f"package{number // 1000}" / f"part{number // 10}" / f"module{number}.py"
        module.parent.mkdir(parents=True, exist_ok=True)
        module.write_text(f"NUMBER = {number}\n")
    (tree / "pyproject.toml").write_text("")
    # Git reads a file again each time if it is no older than the index.
    time.sleep(1)
    git(tree, "init", "--initial-branch=main")
    git(tree, "add", "--all")
    git(tree, "commit", "--message=Start")
    with tempfile.TemporaryDirectory() as cache:
        assistant = Assistant(tree, Path(cache))
        assistant.send("SessionStart")
        (tree / "README.md").write_text("Edited\n")
        assistant.send("Stop")
        cells(f"{files:,} files", "Nothing new", assistant.time_nothing_new(), "")
    shutil.rmtree(tree)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_choice(parser, "--projects", {it.name: it for it in WITH_A_FIX}, "werkzeug")
    parser.add_argument("--files", type=int, default=20_000, help="in the generated repository")
    options = parser.parse_args()
    checkouts = [Checkout(project) for project in options.projects]
    columns("The hook, beside the suite", "Project", "At a stop", "claimcheck", "pytest")
    for checkout in checkouts:
        in_a_project(checkout)
    in_a_large_repository(options.files)


main()
