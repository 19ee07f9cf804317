"""A project as its developer has it: a git checkout, installed as editable in its environment."""

import ast
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from catalogue import Project
from projects import environment, fresh_copy, git, release, run, variables

# These run inside the project's environment. fermut needs only pytest-cov there.
PEERS = ["pytest-cov==7.0.0", "mutmut==3.10.0", "moonbuggy==0.2.0"]


class ToolError(Exception):
    """A tool gave no result. The message fits in a cell of a table."""


class Checkout:
    def __init__(self, project: Project) -> None:
        """Prepares it, unless an earlier run has."""
        self.project = project
        self.home = environment(f"{project.name}-{project.version}", [*project.packages, *PEERS])
        self.tree, self.cache = self.home / "checkout", self.home / "cache"
        self.log = self.home / "log"
        self.seconds_allowed: float | None = None
        stamp = self.home / "checked-out"
        if not stamp.exists() or stamp.read_text() != repr(project):
            fresh_copy(release(self.home, project.name, project.version), self.tree.name)
            run(self.tree, "pip", "install", "--no-deps", "--editable", ".")
            self.adjust_settings()
            self.commit()
            stamp.write_text(repr(project))

    def adjust_settings(self) -> None:
        project, tests = self.project, self.tree / "tests"
        for name in project.left_out:
            (tests / name).unlink()
        if project.is_small:
            (self.tree / ".pytest.ini").unlink(missing_ok=True)
            paths = "testpaths = tests\n" if tests.exists() else ""
            (self.tree / "pytest.ini").write_text(f"[pytest]\n{paths}")
        pattern = project.target if project.target.endswith(".py") else f"{project.target}/*"
        # mutmut runs the tests in a copy, which has only the files that it is told of.
        top = Path(project.source).parts[0]
        others = sorted(it.name for it in self.tree.iterdir() if it.name != top)
        source = top if top == "src" and not project.is_small else project.source
        with (self.tree / "pyproject.toml").open("a") as settings:
            settings.write(f"\n[tool.mutmut]\nsource_paths = [{source!r}]\n")
            settings.write(f"only_mutate = [{pattern!r}]\nalso_copy = {others!r}\n")

    def commit(self) -> None:
        """`main` lacks the project's fix, and the branch that is checked out has it."""
        git(self.tree, "init", "--initial-branch=main")
        git(self.tree, "add", "--all", "--force")
        if fix := self.project.fix:
            earlier = release(self.home, self.project.name, fix.since)
            git(self.tree, f"--work-tree={earlier}", "add", "--", *fix.files)
        git(self.tree, "commit", "--message=Base")
        git(self.tree, "checkout", "-b", "change")
        git(self.tree, "commit", "--all", "--allow-empty", "--message=Fix")

    def start_afresh(self, tool: str) -> None:
        """Removes all that any tool has left, bytecode and caches too."""
        git(self.tree, "reset", "--hard")
        git(self.tree, "clean", "-ffdx")
        shutil.rmtree(self.cache, ignore_errors=True)
        self.cache.mkdir()
        self.log = self.home / f"{tool}.log"
        self.log.write_text("")

    def edit_one_function(self, path: str) -> None:
        """Adds a harmless statement to the middle function of `path`, or of its largest file."""
        place = self.tree / path
        files = sorted(place.rglob("*.py")) if place.is_dir() else [place]
        file = max(files, key=lambda it: it.stat().st_size)
        text = file.read_text()
        endings = [
            node.body[-1]
            for node in ast.walk(ast.parse(text))
            if isinstance(node, ast.FunctionDef) and node.body[-1].lineno > node.lineno
        ]
        ending = sorted(endings, key=lambda it: it.lineno)[len(endings) // 2]
        lines = text.splitlines(keepends=True)
        lines.insert(ending.lineno - 1, " " * ending.col_offset + "_edited = None\n")
        file.write_text("".join(lines))

    def run(self, *command: str | Path) -> str:
        """Runs a tool, which may leave what it likes for its next run. Returns its output."""
        env = variables(self.tree) | {"XDG_CACHE_HOME": str(self.cache)}
        output = self.home / "output"
        with self.log.open("a") as log, output.open("w") as stdout:
            process = subprocess.Popen(
                command,
                cwd=self.tree,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=log,
                start_new_session=True,
            )
            try:
                status = process.wait(self.seconds_allowed)
            except subprocess.TimeoutExpired:
                raise ToolError(f"Over {self.seconds_allowed:g} s") from None
            finally:
                # Anything that it left running would slow the next tool.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                log.write(said := output.read_text(errors="replace"))
        if status:
            raise ToolError("Did not run")
        return said
