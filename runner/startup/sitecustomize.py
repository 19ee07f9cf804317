"""An interpreter that a test starts imports this first, because its folder leads PYTHONPATH.

It begins reporting to the runner. Then it gives way to the `sitecustomize` that it hides, if there
is one. It must be valid for any version of Python.
"""

import os
import sys

_here = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != _here]

if "_CLAIMCHECK_JOURNAL" in os.environ and sys.version_info >= (3, 9):
    sys.path.insert(0, os.path.dirname(os.path.dirname(_here)))
    try:
        # A program that is told to heed warnings must see those of the compiler too.
        if not sys.warnoptions:
            _cache = os.path.dirname(os.environ["_CLAIMCHECK_JOURNAL"].split(os.pathsep)[1])
            __import__("_claimcheck.project.bytecode", fromlist=["*"]).keep_in(_cache)
        __import__("_claimcheck.project.watch.journal", fromlist=["*"]).report_from_subprocess()
    finally:
        del sys.path[0]

# `site` ignores the ImportError if there is no other.
del sys.modules[__name__]
__import__(__name__)
