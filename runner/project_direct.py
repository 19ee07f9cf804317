"""Calls simple tests without pytest's hooks, which cost many times what such a test does."""

from __future__ import annotations

import functools
import inspect
import unittest
from typing import Any

import pytest


@functools.cache
def is_simple(item: Any) -> bool:
    """Whether calling the test does all that pytest would: it has no mark, fixture or set-up."""
    if not isinstance(item, pytest.Function) or inspect.iscoroutinefunction(item.obj):
        return False
    if any(
        mark.name != "parametrize" or mark.kwargs.get("indirect") for mark in item.iter_markers()
    ):
        return False
    definitions = [it for each in item._fixtureinfo.name2fixturedefs.values() for it in each]
    others = [
        it.argname for it in definitions if it.func.__name__ != "get_direct_param_fixture_func"
    ]
    if item.cls is None:
        return not others
    usual = vars(unittest.TestCase)
    return (
        issubclass(item.cls, unittest.TestCase)
        and all(name.startswith("_unittest_") for name in others)
        and all(
            inspect.getattr_static(item.cls, name) is usual[name]
            for name in ("setUpClass", "tearDownClass", "run")
        )
    )


def call(item: Any) -> None:
    """Raises if the test fails."""
    if item.cls:
        outcome = unittest.TestResult()
        outcome._exc_info_to_string = lambda *_: ""  # type: ignore[attr-defined]
        item.cls(item.originalname).run(outcome)
        if not outcome.wasSuccessful():
            raise Exception if outcome.errors else AssertionError
    else:
        given = getattr(getattr(item, "callspec", None), "params", {})
        item.obj(**{name: given[name] for name in item._fixtureinfo.argnames})
