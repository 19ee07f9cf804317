"""Published source releases of real projects, each unpacked and kept with an environment."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import CLAIMCHECK

HOME = Path(os.environ["BENCH_HOME"])
# moonbuggy needs 3.12.
PYTHON = os.environ.get("BENCH_PYTHON", "python3.12")


def variables(folder: Path) -> dict[str, str]:
    """Those that activate the environment which `folder` belongs to."""
    venv = next(it / "venv" for it in (folder, *folder.parents) if it.parent == HOME)
    inherited = {key: it for key, it in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    return inherited | {
        "PATH": f"{venv}/bin:{os.environ['PATH']}",
        "VIRTUAL_ENV": str(venv),
        "CLAIMCHECK_PYTHON": str(venv),
    }


def run(folder: Path, *command: str | Path, check: bool = True) -> str:
    """As in a fresh CI job, no run leaves bytecode or a cache for the next."""
    with tempfile.TemporaryDirectory() as cache:
        env = variables(folder) | {"PYTHONDONTWRITEBYTECODE": "1"}
        if CLAIMCHECK in command:
            env["XDG_CACHE_HOME"] = cache
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if check and done.returncode:
        sys.exit(f"{command} failed in {folder}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def git(folder: Path, *arguments: str) -> str:
    who = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    return run(folder, "git", *who, *arguments)


def environment(name: str, packages: Sequence[str]) -> Path:
    """Returns the folder that holds it, as `venv`."""
    folder = HOME / name
    stamp, wanted = folder / "ready", "\n".join(packages)
    if not stamp.exists() or stamp.read_text() != wanted:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        run(folder, PYTHON, "-m", "venv", "venv")
        run(folder, "pip", "install", *packages)
        stamp.write_text(wanted)
    return folder


def release(folder: Path, project: str, version: str) -> Path:
    if not (tree := folder / version).exists():
        with tempfile.TemporaryDirectory(dir=folder) as work:
            wanted = f"{project}=={version}"
            run(Path(work), "pip", "download", "--no-deps", "--no-binary", project, wanted)
            with tarfile.open(next(Path(work).glob("*.tar.gz"))) as archive:
                archive.extractall(f"{work}/tree", filter="data")
            next(Path(work, "tree").iterdir()).rename(tree)
    return tree


def fresh_copy(tree: Path, name: str) -> Path:
    shutil.rmtree(copy := tree.with_name(name), ignore_errors=True)
    shutil.copytree(tree, copy)
    return copy
