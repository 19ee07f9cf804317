"""Names and describes unittest's tests in the way that pytest does."""

from __future__ import annotations

import os
import sys
import unittest
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...common.errors import text
from ..definitions import definition_of, describe_doctest
from ..imports import Files

CLASS_FIXTURES = "setUpClass", "setUpTestData"


@dataclass
class Case:
    id: str
    file: str
    test: unittest.TestCase
    # `load_tests` can add one method many times, each with its own values. This counts them from 0.
    row: int

    def identify(self) -> dict[str, Any]:
        return {"id": self.id, "file": self.file}

    def ingredients(self, files: Files) -> dict[str, Any]:
        if doctest := doctest_of(self.test):
            return describe_doctest(doctest)
        classes = [definition_of(kind, files) for kind in type(self.test).__mro__]
        return {
            "function": definition_of(_function_of(self.test), files),
            "classes": [it for it in classes if it],
            "parameters": str(self.row or ""),
        }

    def shares_a_fixture(self, files: Files) -> bool:
        kind = type(self.test)
        fixtures = [getattr(kind, name, None) for name in CLASS_FIXTURES]
        fixtures.append(getattr(sys.modules.get(kind.__module__), "setUpModule", None))
        return any(definition_of(it, files) for it in fixtures if it)


def doctest_of(test: unittest.TestCase) -> Any:
    return getattr(test, "_dt_test", None)


def name_cases(
    tests: Iterable[tuple[unittest.TestCase, str]], top: str, folder: str
) -> dict[str, Case]:
    """Each test comes with its file, relative to `top`. In an id, that is relative to `folder`."""
    cases: dict[str, Case] = {}
    rows: Counter[str] = Counter()
    for test, file in tests:
        name = text(f"{os.path.relpath(top + file, folder)}::{_name_of(test)}")
        row = rows[name]
        rows[name] += 1
        case = Case(f"{name}[{row}]" if row else name, file, test, row)
        cases[case.id] = case
    return cases


def _name_of(test: Any) -> str:
    if doctest := doctest_of(test):
        return str(doctest.name)
    if isinstance(test, unittest.FunctionTestCase):
        return test.id()
    return f"{type(test).__name__}::{getattr(test, '_testMethodName', 'runTest')}"


def _function_of(test: Any) -> object:
    if isinstance(test, unittest.FunctionTestCase):
        return test._testFunc  # type: ignore[attr-defined]
    return getattr(type(test), getattr(test, "_testMethodName", "runTest"), None)
