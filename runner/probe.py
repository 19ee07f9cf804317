"""Prints where an interpreter keeps its files, as NUL-ended `key=value` fields."""

import os
import site
import sys

in_venv = sys.prefix != sys.base_prefix
packages = site.getsitepackages()
# Isolated mode leaves out the user's own packages, which a plain start would see.
if not in_venv or sys.base_prefix in site.PREFIXES:
    packages.insert(1 if in_venv else 0, site.getusersitepackages())
library = os.path.dirname(os.__file__)
extensions = [path for path in sys.path if os.path.basename(path) == "lib-dynload"][:1]

facts = [
    ("version", ".".join(map(str, sys.version_info[:3]))),
    ("executable", sys.executable),
    ("prefix", sys.prefix),
    ("base_prefix", sys.base_prefix),
    *(("library", path) for path in [library, *extensions]),
    *(("packages", path) for path in packages if os.path.isdir(path)),
    *(("path", path) for path in sys.path),
]
sys.stdout.buffer.write(b"".join(b"\0" + os.fsencode(key + "=" + value) for key, value in facts))
