"""Prints where an interpreter keeps its files, as NUL-separated `key=value` fields.

It runs without `site`, because a .pth file or a sitecustomize module can come from the project
under test.
"""

import os
import site
import sys

site.addsitepackages = lambda known_paths, prefixes=None: known_paths
site.venv(set())
in_venv = sys.prefix != sys.base_prefix
packages = site.getsitepackages()
if not in_venv or sys.base_prefix in site.PREFIXES:
    packages.insert(1 if in_venv else 0, site.getusersitepackages())
extensions = [path for path in sys.path if os.path.basename(path) == "lib-dynload"]

facts = [
    ("version", ".".join(map(str, sys.version_info[:3]))),
    ("executable", sys.executable),
    ("prefix", sys.prefix),
    ("base_prefix", sys.base_prefix),
    *(("library", path) for path in [os.path.dirname(os.__file__), *extensions]),
    *(("packages", path) for path in packages if os.path.isdir(path)),
]
sys.stdout.buffer.write(b"".join(b"\0" + os.fsencode(key + "=" + value) for key, value in facts))
