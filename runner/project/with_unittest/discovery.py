"""Follows unittest's loader: narrows it to the wanted files, and notes where each test is from.

The loader has no hooks, so some of its methods are wrapped while it works.
"""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
import unittest
from collections.abc import Iterator
from types import ModuleType
from typing import Any
from unittest import mock

from ...common.errors import text
from ..driver import Driver
from ..steps import with_folders
from .cases import Case, doctest_of, name_cases


class Discovery:
    def __init__(self, driver: Driver, hints: dict[str, list[str]]) -> None:
        """`Discovery` in src/project/framework.rs describes the hints."""
        self.driver, self.files = driver, driver.files
        self.packages = {*hints["packages"]}
        wanted = driver.step["collect"]["files"]
        self.wanted = with_folders(wanted)
        self.to_load = with_folders(wanted and [*wanted, *hints["doctest_loaders"]])
        self.folder = os.getcwd()
        self.skipped: list[dict[str, str]] = []
        # The files and packages that are being loaded, outermost first.
        self.loading: list[str] = []
        # By each test's `id`, since equal tests can come from two files. The test is kept with its
        # file so that its `id` is not used again.
        self.origins: dict[int, tuple[unittest.TestCase, str]] = {}
        # The loader drops some of these again, as it tries shorter and shorter parts of a name.
        self.failures: dict[unittest.TestCase, tuple[str, BaseException]] = {}
        self.patches = contextlib.ExitStack()
        self._wrap(unittest.TestLoader, "_find_test_path", self._load_path)
        self._wrap(unittest.TestLoader, "loadTestsFromModule", self._load_module)
        self._wrap(unittest.loader, "_make_failed_test", self._note_failure)
        self._wrap(unittest.loader, "_make_skipped_test", self._note_skip)

    def is_loading(self) -> bool:
        return bool(self.loading)

    def finish(self, suite: unittest.TestSuite) -> dict[str, Case]:
        """The wanted tests by their ids, in order. It empties `suite`, as running it would."""
        self.patches.close()
        found = []
        for test in _flatten(suite):
            if type(test).__name__ == "_FailedTest" and test in self.failures:
                self.driver.report_load_error(*self.failures[test])
            elif self._is_wanted(test):
                found.append((test, self._file_of_examples(test) or self._file_of(test)))
        suite._tests.clear()
        self.origins.clear()
        return name_cases(found, self.files.top, self.folder)

    def _wrap(self, owner: object, name: str, wrapper: Any) -> None:
        usual = getattr(owner, name)

        def wrapped(*arguments: object, **keywords: object) -> object:
            return wrapper(usual, *arguments, **keywords)

        self.patches.enter_context(mock.patch.object(owner, name, wrapped))

    def _is_wanted(self, test: unittest.TestCase) -> bool:
        files = self._file_of(test), self._file_of_examples(test)
        return self.wanted is None or not self.wanted.isdisjoint(files)

    def _load_path(self, usual: Any, loader: Any, full_path: str, *rest: object) -> Any:
        """Returns the tests of a file or a package, and whether to look inside it."""
        path = self.files.relative(full_path)
        if path is None:
            return usual(loader, full_path, *rest)
        # A file's `load_tests` may gather other files, whose tests then count as its own.
        is_gathered = any(it.endswith(".py") for it in self.loading)
        if not is_gathered and self.to_load is not None and path not in self.to_load:
            return None, False
        if path in self.packages and not os.path.isfile(os.path.join(full_path, "__init__.py")):
            # The package is new with the change, and its tests must be found without that too.
            return None, True
        self.loading.append(path)
        self.driver.observer.collecting = path
        try:
            return usual(loader, full_path, *rest)
        except Exception as error:
            self.driver.report_load_error(path, error)
            return None, False
        finally:
            self.loading.pop()

    def _load_module(self, usual: Any, loader: Any, module: ModuleType, **keywords: object) -> Any:
        suite = usual(loader, module, **keywords)
        if file := self._file_of_module(module):
            is_package = hasattr(module, "__path__")
            for test in _flatten(suite):
                if not is_package or id(test) not in self.origins:
                    self.origins[id(test)] = test, file
        return suite

    def _note_failure(self, usual: Any, name: str, error: Exception, *rest: object) -> Any:
        """The loader makes up a failing test, which holds only the text of an import error."""
        cause = sys.exc_info()[1] or error
        suite, message = usual(name, error, *rest)
        for test in suite:
            self.failures[test] = self._path_being_loaded(cause), cause
        return suite, message

    def _note_skip(self, _: Any, name: str, skip: Exception, kind: Any) -> Any:
        self.skipped.append({"id": text(self._path_being_loaded(skip)), "reason": text(skip)})
        return kind()

    def _path_being_loaded(self, error: BaseException) -> str:
        if self.loading:
            return self.loading[-1]
        # It was named on the command line.
        frames = traceback.walk_tb(error.__traceback__)
        files = (self.files.relative(frame.f_code.co_filename) for frame, _ in frames)
        return next(filter(None, files), "")

    def _file_of(self, test: unittest.TestCase) -> str:
        if id(test) in self.origins:
            return self.origins[id(test)][1]
        return self._file_of_module(sys.modules.get(type(test).__module__))

    def _file_of_examples(self, test: unittest.TestCase) -> str | None:
        """As under pytest, a doctest belongs to the file that it is written in."""
        path = getattr(doctest_of(test), "filename", None)
        return self.files.relative(os.path.abspath(path)) if path else None

    def _file_of_module(self, module: ModuleType | None) -> str:
        return self.files.relative(getattr(module, "__file__", None) or "") or ""


def _flatten(suite: Any) -> Iterator[unittest.TestCase]:
    if isinstance(suite, unittest.BaseTestSuite):
        for member in suite:
            yield from _flatten(member)
    elif suite is not None:
        yield suite
