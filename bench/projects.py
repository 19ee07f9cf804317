"""Published source releases of real projects, each unpacked beneath target/ with an environment."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HOME = Path(__file__).parent.parent / "target" / "bench-projects"
# moonbuggy needs 3.12.
PYTHON = os.environ.get("BENCH_PYTHON", "python3.12")


def run(folder: Path, *command: str | Path, check: bool = True) -> str:
    """As in a fresh CI job, no run leaves bytecode for the next."""
    venv = next(it / "venv" for it in (folder, *folder.parents) if it.parent == HOME)
    path = f"{venv}/bin:{os.environ['PATH']}"
    env = os.environ | {
        "PATH": path,
        "CLAIMCHECK_PYTHON": str(venv),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if check and done.returncode:
        sys.exit(f"{command} failed in {folder}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def environment(name: str, packages: list[str]) -> Path:
    """Returns the folder that holds it, as `venv`."""
    folder = HOME / name
    if not (folder / "ready").exists():
        folder.mkdir(parents=True, exist_ok=True)
        run(folder, PYTHON, "-m", "venv", "--clear", "venv")
        run(folder, "pip", "install", *packages)
        (folder / "ready").touch()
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
