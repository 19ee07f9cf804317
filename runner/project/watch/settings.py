"""The settings of the whole process, which any code may depend on without naming them."""

from __future__ import annotations

import _locale
import _signal
import gc
import logging
import os
import pickle
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

LIMITS = sorted({getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")})
SIGNALS = sorted(number for number in _signal.valid_signals() if number < _signal.SIGRTMIN)


def _decimal_context(decimal: Any) -> object:
    context = decimal.getcontext()
    traps = sorted(signal.__name__ for signal, is_on in context.traps.items() if is_on)
    limits = context.prec, context.Emin, context.Emax, context.clamp
    return limits, context.rounding, context.capitals, traps


def _dialects(csv: Any) -> object:
    dialects = map(csv.get_dialect, csv.list_dialects())
    fields = "delimiter", "doublequote", "escapechar", "lineterminator", "quotechar", "quoting"
    return csv.list_dialects(), [getattr(it, field) for it in dialects for field in fields]


def _stack_size(thread: Any) -> object:
    """Asking for it resets it."""
    thread.stack_size(size := thread.stack_size())
    return size


# A module that is not loaded has its defaults. Each of these keeps a setting in C.
OF_MODULES: dict[str, Callable[[Any], object]] = {
    "_socket": lambda module: module.getdefaulttimeout(),
    "_decimal": _decimal_context,
    "_csv": lambda module: (module.field_size_limit(), _dialects(module)),
    "_sqlite3": lambda module: ([*module.adapters.values()], [*module.converters.items()]),
    "_thread": _stack_size,
    "_tracemalloc": lambda module: module.is_tracing(),
    "faulthandler": lambda module: module.is_enabled(),
    "numpy": lambda module: (module.geterr(), repr(module.get_printoptions())),
    "tempfile": lambda module: module.tempdir or os.environ.get("TMPDIR"),
}


def process_settings() -> dict[str, object]:
    variables: Any = getattr(os.environ, "_data", os.environ)
    loggers = [logging.root, *logging.Logger.manager.loggerDict.values()]
    os.umask(mask := os.umask(0o077))
    return {
        "variables": {name: it for name, it in variables.items() if name != b"PYTEST_CURRENT_TEST"},
        "folder": os.path.realpath("/proc/self/cwd"),
        "process": (mask, os.nice(0), [*map(resource.getrlimit, LIMITS)]),
        "signals": [*map(_signal.getsignal, SIGNALS), *_signal.pthread_sigmask(0, ())],
        "alarm": _signal.getitimer(_signal.ITIMER_REAL) != (0, 0),
        "place": (_locale.setlocale(_locale.LC_ALL), time.tzname, time.timezone),
        "imports": [*sys.path],
        "interpreter": (sys.getrecursionlimit(), sys.getswitchinterval(), sys.getdlopenflags()),
        "digits": getattr(sys, "get_int_max_str_digits", int)(),
        "hooks": (sys.getprofile(), *sys.get_asyncgen_hooks()),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_debug()),
        "logging": (logging.root.manager.disable, [*filter(None, map(_of_logger, loggers))]),
    } | {name: read(sys.modules[name]) for name, read in OF_MODULES.items() if name in sys.modules}


def _of_logger(logger: object) -> object:
    """None for one that is as it was made."""
    if not isinstance(logger, logging.Logger):
        return None
    settings = logger.level, logger.disabled, not logger.propagate, len(logger.filters)
    return (logger.name, settings) if any(settings) else None


def chance_state() -> dict[str, object]:
    """That of the generators which need no object to draw from."""
    states: dict[str, object] = {}
    if generator := getattr(sys.modules.get("random"), "_inst", None):
        states["random"] = hash(generator.getstate())
    if generator := getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None):
        states["numpy.random"] = hash(pickle.dumps(generator.get_state(legacy=False), 2))
    return states


def changed_settings(before: dict[str, object], now: dict[str, object]) -> list[str]:
    """Loading a module is no change."""
    return [name for name, setting in before.items() if now.get(name) != setting]
