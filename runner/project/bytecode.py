"""Compiles each source once for a session, whichever of its processes imports it.

Python writes no .pyc in the sandbox, since one could outlive the source that it was made from. This
cache is keyed by content, so it cannot go stale. It also serves the libraries that were installed
without bytecode, as uv leaves them.

Every Python subprocess imports this module, so it imports as little as it can.
"""

from __future__ import annotations

import sys
from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader
from _imp import source_hash

# These are bound now, since a test may have mocked them by the time that it imports something.
from marshal import dumps, loads
from os import O_CREAT, O_EXCL, O_WRONLY, close, write
from os import open as open_descriptor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

__claimcheck_hide__ = __tracebackhide__ = True

# Another version of Python, or one that leaves out assertions, compiles a source differently.
COMPILER = int.from_bytes(MAGIC_NUMBER, "little") + sys.flags.optimize


def keep_in(folder: str) -> None:
    usual = SourceFileLoader.source_to_code
    # A test that writes a source there may expect the compiler's warnings each time.
    temporary = tuple(f"{folder.rpartition('/')[0]}/{name}/" for name in ("tmp", "home"))

    def source_to_code(loader: Any, data: Any, path: Any, *more: Any, **options: Any) -> CodeType:
        is_usual = not options and type(data) in (bytes, str) and type(path) is str
        if not is_usual or path.startswith(temporary):
            return usual(loader, data, path, *more, **options)
        entry = f"{folder}/{source_hash(COMPILER, dumps((path, data), 2)).hex()}"
        try:
            return loads(_read(loader, entry))  # type: ignore[no-any-return]
        except (OSError, EOFError, ValueError):
            code = usual(loader, data, path, *more)
        _write(entry, code)
        return code

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment,method-assign]


def _read(loader: Any, entry: str) -> bytes:
    """Not through the method of the loader, which a subclass may have made to decrypt."""
    return SourceFileLoader.get_data(loader, entry)


def _write(entry: str, code: CodeType) -> None:
    """Only the first of two processes writes. A reader that is too early finds it cut short."""
    try:
        descriptor = open_descriptor(entry, O_WRONLY | O_CREAT | O_EXCL)
    except OSError:
        return
    try:
        write(descriptor, dumps(code))
    except OSError:
        pass
    finally:
        close(descriptor)
